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
            name: fields.text("name")?,
            title: fields.text("title")?,
            x: fields.parse("x", Horizontal::parse)?,
            y: fields.text("y")?,
            by: columns("by")?,
            facet: columns("facet")?,
            filter,
        })
    }
}
