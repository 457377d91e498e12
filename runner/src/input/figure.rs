//! What a figure should show, from `plot`'s flags or a suite's `figures`.

use anyhow::Result;
use halobench_model::Key;
use halobench_results::{Column, Filter};

use super::yaml::{Field, Node};

pub const FIGURE: &[Field] = &[
    ("name", "The name of its files."),
    ("title", "The line above it."),
    ("x", "A key, or send_bytes."),
    ("y", "time_us, uni_gbps, duplex_gbps, or the name of a metric."),
    ("by", "The keys whose values make the curves of a panel."),
    ("facet", "The keys whose values make the panels."),
    ("where", "Conditions on the rows, such as axis=x or size>=128."),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Horizontal {
    SendBytes,
    Column(Column),
}

impl Horizontal {
    pub const SIZE: Self = Self::Column(Column::Key(Key::Size));

    /// The key that varies along the axis.
    pub fn column(self) -> Column {
        match self {
            Self::SendBytes => Column::Key(Key::Size),
            Self::Column(column) => column,
        }
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        match text.to_lowercase().as_str() {
            "send_bytes" | "bytes" => Ok(Self::SendBytes),
            _ => Column::named(text).map(Self::Column),
        }
    }
}

/// What is left out is chosen to suit the rows.
#[derive(Clone, Debug, Default)]
pub struct FigureSpec {
    pub name: Option<String>,
    pub title: Option<String>,
    pub x: Option<Horizontal>,
    pub y: Option<String>,
    pub by: Vec<Column>,
    pub facet: Vec<Column>,
    pub filter: Filter,
}

impl FigureSpec {
    /// The columns that `y` can name. Any other name is a metric's.
    pub const COLUMNS: [&str; 3] = ["time_us", "uni_gbps", "duplex_gbps"];

    pub fn parse_y(text: &str) -> Result<String, String> {
        match text.trim().to_lowercase() {
            name if name == "time" => Ok(Self::COLUMNS[0].into()),
            name if name == "bandwidth" => Ok(Self::COLUMNS[1].into()),
            name if name.is_empty() => Err("it is empty".into()),
            name => Ok(name),
        }
    }

    /// Both kinds of file are always written, so an ending says nothing.
    pub fn parse_name(text: &str) -> Result<String, String> {
        let stem = text.strip_suffix(".png").or(text.strip_suffix(".svg")).unwrap_or(text);
        if stem.is_empty() { Err("it is empty".into()) } else { Ok(stem.to_owned()) }
    }

    pub(super) fn parse(node: Node) -> Result<Self> {
        let fields = node.fields(FIGURE)?;
        let items = |name| fields.get(name).map(Node::items).unwrap_or_default().into_iter();
        let columns = |name| {
            let each = items(name).map(|item| {
                item.parse(|text| text.split(',').map(Column::named).collect::<Result<Vec<_>, _>>())
            });
            each.collect::<Result<Vec<_>>>().map(|lists| lists.concat())
        };
        let mut filter = Filter::default();
        for item in items("where") {
            if !item.is_map() {
                filter.0.push(item.parse(str::parse)?);
                continue;
            }
            for (key, node) in item.entries()? {
                let values =
                    node.items().into_iter().map(Node::text).collect::<Result<Vec<_>>>()?.join(",");
                filter
                    .0
                    .push(format!("{key}={values}").parse().map_err(|error| node.error(error))?);
            }
        }
        Ok(Self {
            name: fields.parse("name", Self::parse_name)?,
            title: fields.text("title")?,
            x: fields.parse("x", Horizontal::parse)?,
            y: fields.parse("y", Self::parse_y)?,
            by: columns("by")?,
            facet: columns("facet")?,
            filter,
        })
    }
}
