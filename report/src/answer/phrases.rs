//! The parts that the sentences are made of.

use halobench_analysis::Judgement;
use halobench_model::{Key, Parameters};

use crate::cells::described;
use crate::{Cell, Tone, words};

/// The most sentences of one kind, and the most names in one sentence.
pub const FEW: usize = 3;

pub fn sentence(text: String, tone: Tone) -> Cell {
    Cell::text(text).toned(tone)
}

pub fn few(names: impl Iterator<Item = String>) -> String {
    words::some_of(names, FEW, "; ")
}

pub fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

/// Such as `23% longer (18% to 29%)` or `40% less time (35% to 44%)`.
pub fn amount(judgement: &Judgement) -> String {
    let ratio = judgement.ratio.unwrap_or(1.0);
    let change = |word: &str, ratios: [f64; 3]| {
        let [main, least, most] = ratios.map(|ratio| percent((ratio - 1.0).abs()));
        format!("{main} {word} ({least} to {most})")
    };
    let digits = if ratio >= 2.0 { 1 } else { words::ratio_decimals(ratio) };
    match judgement.low.zip(judgement.high) {
        Some((low, high)) if low >= 1.0 && ratio < 2.0 => change("longer", [ratio, low, high]),
        Some((low, high)) if high <= 1.0 && ratio >= 0.1 => change("less time", [ratio, high, low]),
        Some((low, high)) => {
            format!("{ratio:.digits$} times as long ({low:.digits$} to {high:.digits$})")
        }
        None => format!("{ratio:.digits$} times as long"),
    }
}

/// Names points by the keys that tell those of a whole run apart.
pub struct Namer(pub Vec<Key>);

impl Namer {
    pub fn name(&self, point: &Parameters, but: Key) -> String {
        let name = described(&point.without(&[but]), &self.0);
        if name.is_empty() { point.subject() } else { name }
    }
}
