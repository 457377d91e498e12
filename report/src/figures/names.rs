//! The names of curves, panels and points.

use halobench_model::{Key, Parameters};
use itertools::Itertools;

use super::FigureStyle;
use crate::cells::{SELF_EXPLANATORY, is_worth_showing, spelled};

/// One key's part of a name. In a legend a value such as `openmpi` stands alone, while a number needs
/// its key, as in `halo=2`. A value that the user has renamed always stands alone.
pub fn name_part(key: &str, value: &str, is_bare: bool, style: &FigureStyle) -> String {
    match style.renamed(&format!("{key}={value}")).or(style.renamed(value)) {
        Some(new) => new.into(),
        None if is_bare || value.is_empty() => value.into(),
        None => format!("{}={value}", style.renamed(key).unwrap_or(key)),
    }
}

pub fn legend_name(point: &Parameters, columns: &[Key], style: &FigureStyle) -> String {
    let part = |&key: &Key| {
        let value = spelled(point, key);
        // A bare `auto` would be read as the method of that name.
        let is_bare = SELF_EXPLANATORY.contains(&key) && (key == Key::Method || value != "auto");
        name_part(key.name(), &value, is_bare, style)
    };
    let name = columns.iter().map(part).filter(|part| !part.is_empty()).join(", ");
    if name.is_empty() && !columns.is_empty() { format!("no {}", columns[0]) } else { name }
}

pub fn panel_title(point: &Parameters, columns: &[Key], style: &FigureStyle) -> String {
    let part = |&key: &Key| name_part(key.name(), &spelled(point, key), false, style);
    columns.iter().map(part).filter(|part| !part.is_empty()).join(" ")
}

/// Such as `datatype axis=x size=64`. Among many keys, those at their defaults are left out.
pub fn short_name(point: &Parameters, columns: &[Key]) -> String {
    let is_needed = |key: &&Key| {
        columns.len() <= 4 || (**key != Key::Workload && is_worth_showing(point, **key))
    };
    let name = legend_name(
        point,
        &columns.iter().filter(is_needed).copied().collect_vec(),
        &FigureStyle::default(),
    );
    if columns.is_empty() { point.subject() } else { name }
}

/// Shortens timestamps to the day, or else to the minute, if they can still be told apart.
pub fn shortened(times: Vec<String>) -> Vec<String> {
    let cut = |length: usize| {
        Vec::from_iter(times.iter().map(|time| format!("{time:.length$}").replace('T', " ")))
    };
    let apart = |names: &Vec<String>| names.windows(2).all(|pair| pair[0] != pair[1]);
    [10, 16].map(cut).into_iter().find(apart).unwrap_or(times)
}
