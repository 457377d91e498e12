//! Reads a suite's `figures`, and the conditions of a `where`.

use anyhow::Result;
use clap::ValueEnum;
use halobench_model::{InvalidInput, Key, KeyValue, unknown};
use halobench_report::figures::style::{FileFormat, Rename, range, rename, width};
use halobench_report::figures::{FigureSpec, FigureStyle, XAxis};
use halobench_results::Filter;

use crate::yaml::{Field, Fields, Node};

pub const FIGURE: &[Field] = &[
    ("name", "The name of its files."),
    ("title", "The line above it."),
    ("x", "A key, or send_bytes."),
    (
        "y",
        "time_us, uni_gbps, duplex_gbps, speedup, efficiency, or a metric such as mean_us or p99_us.",
    ),
    ("by", "The keys whose values make the curves of a panel."),
    ("facet", "The keys whose values make the panels."),
    ("fit", "Whether the lines are those of `halobench fit`."),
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

fn choice<T: ValueEnum>(text: &str) -> Result<T, InvalidInput> {
    let names = Vec::from_iter(T::value_variants().iter().filter_map(T::to_possible_value));
    T::from_str(text.trim(), true)
        .map_err(|_| unknown("value", text, names.iter().map(|name| name.get_name())))
}

fn style(fields: &Fields) -> Result<FigureStyle> {
    let items = |name| fields.get(name).map(|node| node.items()).unwrap_or_default();
    let mut style = FigureStyle {
        width: fields.parse("width", width)?,
        medium: fields.parse("style", choice)?,
        x_label: fields.text("x_label")?,
        y_label: fields.text("y_label")?,
        x_scale: fields.parse("x_scale", choice)?,
        y_scale: fields.parse("y_scale", choice)?,
        ..FigureStyle::default()
    };
    for (name, own) in [("x_range", &mut style.x_range), ("y_range", &mut style.y_range)] {
        let Some(node) = fields.get(name) else { continue };
        let ends =
            node.items().into_iter().map(|end| if end.is_null() { Ok("") } else { end.text() });
        *own = Some(
            range(&ends.collect::<Result<Vec<_>>>()?.join(":"))
                .map_err(|error| node.error(error))?,
        );
    }
    for item in items("format") {
        style.format.extend(
            item.parse(|text| text.split(',').map(choice).collect::<Result<Vec<FileFormat>, _>>())?,
        );
    }
    for item in items("rename") {
        if !item.is_map() {
            style.renames.push(item.parse(rename)?);
            continue;
        }
        for (old, new) in item.entries()? {
            style.renames.push(Rename { old: old.into(), new: new.text()?.into() });
        }
    }
    Ok(style)
}

/// A figure, and the conditions on its rows.
pub(super) fn figure(node: Node, open_keys: Option<&[Key]>) -> Result<(FigureSpec, Filter)> {
    let fields = node.fields(FIGURE)?;
    let items = |name| fields.get(name).map(Node::items).unwrap_or_default().into_iter();
    let columns = |name| {
        let each = items(name)
            .map(|item| item.parse(|text| Ok(Vec::from_iter(text.split(',').map(Key::any)))));
        each.collect::<Result<Vec<_>>>().map(|lists| lists.concat())
    };
    let spec = FigureSpec {
        name: fields.parse("name", FigureSpec::parse_name)?,
        title: fields.text("title")?,
        x: fields.parse("x", XAxis::parse)?,
        y: fields.parse("y", FigureSpec::parse_y)?,
        by: columns("by")?,
        facet: columns("facet")?,
        fit: fields.parse("fit", bool::parse)?.unwrap_or(false),
        style: style(&fields)?,
    };
    let (filter, _) = conditions(fields.get("where"))?;
    if let Some(known) = open_keys {
        let checked =
            check_keys(spec.keys().chain(filter.keys()), known).and(filter.check_values(known));
        checked.map_err(|error| node.error(error))?;
    }
    Ok((spec, filter))
}
