//! The parts that the sentences are made of.

use halobench_model::{Key, Parameters};
use halobench_plots::{Cell, Tone};
use halobench_results::statistics::Judgement;
use itertools::Itertools;

use crate::present::cells::described;

/// The most sentences of one kind, and the most names in one sentence.
pub const FEW: usize = 3;

pub fn sentence(text: String, tone: Tone) -> Cell {
    Cell::text(text).toned(tone)
}

pub fn few(names: impl Iterator<Item = String>) -> String {
    let names = names.unique().collect_vec();
    let more = names.len().checked_sub(FEW + 1).map(|more| format!("and {} more", more + 1));
    names.into_iter().take(FEW).chain(more).join("; ")
}

pub fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

/// Such as `23% longer (18% to 29%)` or `40% less time (35% to 44%)`.
pub fn amount(judgement: &Judgement) -> String {
    let (ratio, ends) = (judgement.ratio.unwrap_or(1.0), judgement.low.zip(judgement.high));
    let (main, interval) = match ends {
        _ if ratio >= 2.0 => (
            format!("{ratio:.1} times as long"),
            ends.map(|(low, high)| format!("{low:.1} to {high:.1}")),
        ),
        Some((low, high)) if low >= 1.0 => (
            format!("{} longer", percent(ratio - 1.0)),
            Some(format!("{} to {}", percent(low - 1.0), percent(high - 1.0))),
        ),
        Some((low, high)) if high <= 1.0 => (
            format!("{} less time", percent(1.0 - ratio)),
            Some(format!("{} to {}", percent(1.0 - high), percent(1.0 - low))),
        ),
        _ => (
            format!("{ratio:.2} times as long"),
            ends.map(|(low, high)| format!("{low:.2} to {high:.2}")),
        ),
    };
    main + &interval.map(|text| format!(" ({text})")).unwrap_or_default()
}

/// Names points by the keys that tell those of a whole run apart.
pub struct Namer(pub Vec<Key>);

impl Namer {
    pub fn name(&self, point: &Parameters, but: Key) -> String {
        let name = described(&point.without(&[but]), &self.0);
        if name.is_empty() { point.subject() } else { name }
    }
}
