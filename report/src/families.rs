//! Names some points of one family by their operations and their sizes, and lists a sign-off's changes.

use halobench_analysis::{FamilyPoints, Gap, SignOff, Verdict};
use halobench_model::{Family, Key, KeyValue, Parameters, Topology, Value, human_bytes};
use itertools::Itertools;

use crate::cells::ratio_cell;
use crate::{Cell, Section, Table, cells, section, words};

/// What a point measures, such as `iallreduce`, `persistent bcast` or `x faces`.
pub fn operation(point: &Parameters) -> String {
    match (point.get(Key::Op), point.get(Key::Axis).to_string()) {
        (_, axis) if point.family() == Family::Halos && axis.len() == 1 => format!("{axis} faces"),
        (Value::Null, _) => point.subject(),
        (op, _) if point.is_persistent() => format!("persistent {op}"),
        (op, _) => op.to_string(),
    }
}

/// Such as `8 B to 2 KiB` or `edge 64`, unless the points have no sizes.
pub fn sizes<'a>(points: impl Iterator<Item = &'a Parameters>) -> Option<String> {
    let sized = points.filter_map(|point| {
        Some((point.get(Key::Size).integer()?, point.message_bytes().is_some()))
    });
    let (least, most) = sized.minmax().into_option()?;
    let spell = |(size, is_bytes): (i64, bool)| {
        if is_bytes { human_bytes(size as u64) } else { size.to_string() }
    };
    let range = [least, most].map(spell).iter().dedup().join(" to ");
    Some(if least.1 { range } else { format!("edge {range}") })
}

pub fn subjects(own: &FamilyPoints) -> impl Iterator<Item = &Parameters> + Clone {
    own.points.iter().map(|point| &point.subject)
}

/// The first few operations that `gaps` are of.
pub fn operations_of(gaps: &[Gap]) -> String {
    let is_on_grid = |gap: &Gap| *gap.subject.get(Key::Topology) == Topology::Cartesian.value();
    let are_alike =
        gaps.iter().filter(|gap| is_on_grid(gap)).map(|gap| operation(&gap.subject)).all_equal();
    let name = |gap: &Gap| match is_on_grid(gap) {
        true if are_alike => format!("{} on a Cartesian grid", operation(&gap.subject)),
        true => "neighbourhood collectives on a Cartesian grid".into(),
        false => operation(&gap.subject),
    };
    words::some_of(gaps.iter().map(name), 3, ", ")
}

/// A row for each operation that is slower or faster.
pub fn changes(sign_off: &SignOff) -> Option<Section> {
    let changed = [Verdict::Slower, Verdict::Faster]
        .into_iter()
        .flat_map(|verdict| sign_off.with_verdict(verdict));
    let row = |(name, own): (String, FamilyPoints)| {
        let verdict = Cell::text(own.verdict).toned(words::tone(own.verdict));
        let [least, _, most] = own.ratios().map(|ratio| ratio_cell(Some(ratio)));
        let [before, after] =
            own.points[0].evidence.values.map(|time| words::duration(time.unwrap_or(f64::NAN), 3));
        cells![
            verdict,
            own.family.to_string(),
            name,
            sizes(subjects(&own)),
            own.points.len(),
            least,
            most,
            format!("{before} to {after}")
        ]
    };
    let rows = changed.flat_map(|own| own.parted_by(operation)).map(row).collect_vec();
    let columns = [
        "verdict",
        "family",
        "operation",
        "sizes",
        "points",
        "least ratio",
        "greatest ratio",
        "largest change",
    ];
    (!rows.is_empty()).then(|| {
        section(&format!("What changes with {}", sign_off.candidate), [Table::block(columns, rows)])
    })
}
