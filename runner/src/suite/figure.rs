//! What a figure should show, from `plot`'s flags or a suite's `figures`.

use anyhow::Result;
use halobench_model::{InvalidInput, Key, TIME_US, UNI_GBPS, unknown};
use halobench_results::Filter;

use super::FigureStyle;
use crate::yaml::{Field, Node};

pub const FIGURE: &[Field] = &[
    ("name", "The name of its files."),
    ("title", "The line above it."),
    ("x", "A key, or send_bytes."),
    ("y", "time_us, uni_gbps, duplex_gbps, or a metric such as mean_us, p99_us or first_us."),
    ("by", "The keys whose values make the curves of a panel."),
    ("facet", "The keys whose values make the panels."),
    ("where", "Conditions on the rows, such as axis=x or size>=128."),
    ("format", "The kinds of file: svg, png and pdf."),
    ("width", "The width on paper, such as 8.5cm."),
    ("style", "screen, or print for black and grey."),
    ("rename", "Other names for values and keys, as a map."),
    ("x_label", "The text below the x axis."),
    ("y_label", "The text beside the y axis."),
    ("x_range", "The ends of the x axis, as [LOW, HIGH]."),
    ("y_range", "The ends of the y axis."),
    ("x_scale", "linear or log."),
    ("y_scale", "linear or log."),
];

/// Rejects a key in `named` that is neither built in nor in `known`, since it must be misspelt.
/// `known` lists the valid open keys: those of a suite, or those of the stored rows.
pub fn check_keys(named: impl IntoIterator<Item = Key>, known: &[Key]) -> Result<(), InvalidInput> {
    let all = Key::built_in()
        .chain(known.iter().copied())
        .map(Key::name)
        .chain(Filter::outcome_columns());
    let unknown_key =
        named.into_iter().find(|key| matches!(key, Key::Open(_)) && !known.contains(key));
    unknown_key.map_or(Ok(()), |key| {
        Err(unknown("key", key.name(), all.filter(|&name| name != key.name())))
    })
}

/// Reads a `where`, which has conditions as on the command line, or maps from keys to values. Each
/// condition is returned with its text in the first form.
pub(super) fn conditions(node: Option<Node>) -> Result<(Filter, Vec<String>)> {
    let mut texts = Vec::new();
    for item in node.map(Node::items).unwrap_or_default() {
        if !item.is_map() {
            texts.push((item.text()?.to_owned(), item));
            continue;
        }
        for (name, node) in item.entries()? {
            let is_exact = matches!(Key::any(name), Key::Open(_));
            let value = |item: Node| {
                item.text().map(|text| text.replace(',', if is_exact { "\\," } else { "," }))
            };
            let values = node.items().into_iter().map(value).collect::<Result<Vec<_>>>()?.join(",");
            texts.push((format!("{name}={values}"), node));
        }
    }
    let parsed = texts.iter().map(|(text, node)| text.parse().map_err(|error| node.error(error)));
    Ok((Filter(parsed.collect::<Result<_>>()?), texts.into_iter().map(|one| one.0).collect()))
}

/// What a figure's x axis shows: the bytes that a rank sends, or the values of a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum XAxis {
    SendBytes,
    Key(Key),
}

impl XAxis {
    pub const SIZE: Self = Self::Key(Key::X_AXIS_KEYS[0]);

    /// The key that varies along the axis.
    pub fn column(self) -> Key {
        match self {
            Self::SendBytes => Key::X_AXIS_KEYS[0],
            Self::Key(column) => column,
        }
    }

    pub fn parse(text: &str) -> Result<Self, InvalidInput> {
        match text.to_lowercase().as_str() {
            "send_bytes" | "bytes" => Ok(Self::SendBytes),
            _ => Ok(Self::Key(Key::any(text))),
        }
    }
}

/// The description of a figure. Each field that is not given is chosen to suit the rows.
#[derive(Clone, Debug, Default)]
pub struct FigureSpec {
    pub name: Option<String>,
    pub title: Option<String>,
    pub x: Option<XAxis>,
    pub y: Option<String>,
    pub by: Vec<Key>,
    pub facet: Vec<Key>,
    pub filter: Filter,
    pub style: FigureStyle,
}

impl FigureSpec {
    pub fn parse_y(text: &str) -> Result<String, InvalidInput> {
        match text.trim().to_lowercase() {
            name if name == "time" => Ok(TIME_US.into()),
            name if name == "bandwidth" => Ok(UNI_GBPS.into()),
            name if name.is_empty() => Err("it is empty".into()),
            name => Ok(name),
        }
    }

    /// Drops an extension from the name, because each kind of file gets its own.
    pub fn parse_name(text: &str) -> Result<String, InvalidInput> {
        let stem = [".png", ".svg", ".pdf"]
            .iter()
            .find_map(|ending| text.strip_suffix(ending))
            .unwrap_or(text);
        if stem.is_empty() { Err("it is empty".into()) } else { Ok(stem.to_owned()) }
    }

    pub(super) fn parse(node: Node, open_keys: Option<&[Key]>) -> Result<Self> {
        let fields = node.fields(FIGURE)?;
        let items = |name| fields.get(name).map(Node::items).unwrap_or_default().into_iter();
        let columns = |name| {
            let each = items(name)
                .map(|item| item.parse(|text| Ok(Vec::from_iter(text.split(',').map(Key::any)))));
            each.collect::<Result<Vec<_>>>().map(|lists| lists.concat())
        };
        let spec = Self {
            name: fields.parse("name", Self::parse_name)?,
            title: fields.text("title")?,
            x: fields.parse("x", XAxis::parse)?,
            y: fields.parse("y", Self::parse_y)?,
            by: columns("by")?,
            facet: columns("facet")?,
            filter: conditions(fields.get("where"))?.0,
            style: FigureStyle::parse(&fields)?,
        };
        if let Some(known) = open_keys {
            let checked = check_keys(spec.keys(), known).and(spec.filter.check_values(known));
            checked.map_err(|error| node.error(error))?;
        }
        Ok(spec)
    }

    /// Every key that the figure names.
    pub fn keys(&self) -> impl Iterator<Item = Key> {
        let drawn = self.by.iter().chain(&self.facet).copied();
        drawn.chain(self.x.map(XAxis::column)).chain(self.filter.keys())
    }
}
