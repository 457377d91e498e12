//! Gathers results into curves of time against bytes, and fits a model to each.

use halobench_dataset::Group;
use halobench_model::{Key, Parameters, Size, TIME_US};
use indexmap::IndexMap;
use itertools::Itertools;

use crate::statistics::{Fit, Interval, Reach, mean};

pub struct Model {
    /// The keys that its points share, which are all but the size.
    pub curve: Parameters,
    pub fit: Fit,
    /// The index of each of its groups among those that were given, with its bytes.
    pub groups: Vec<(usize, f64)>,
    pub is_disturbed: bool,
}

pub struct Prediction {
    pub size: Size,
    pub bytes: f64,
    pub time_us: Interval,
    pub reach: Reach,
}

/// The size of a message, or for a halo all that a rank sends. `None` unless the time is all communication.
fn bytes(group: &Group) -> Option<f64> {
    let only_communicates = group.case.workload()?.rules().only_communicates;
    group
        .case
        .message_bytes()
        .or(group.send_bytes)
        .filter(|&bytes| only_communicates && bytes > 0)
        .map(|bytes| bytes as f64)
}

/// For each repeat, the mean logarithm of its times over their groups' medians.
fn levels<'a>(groups: impl Iterator<Item = &'a Group>) -> Vec<f64> {
    let of_group = |group: &'a Group| {
        let median = group.median(TIME_US);
        group.summarised().filter_map(move |row| Some((row.repeat, (row.time_us? / median?).ln())))
    };
    let repeats = groups.flat_map(of_group).filter(|own| own.1.is_finite()).into_group_map();
    repeats.iter().sorted_by_key(|own| own.0).map(|own| mean(own.1)).collect()
}

impl Model {
    /// One for each curve that has enough sizes. A point from another state of the machine is left out,
    /// because it would pass for a change of protocol.
    pub fn of_all(groups: &[Group]) -> Vec<Self> {
        let mut curves = IndexMap::<Parameters, Vec<(usize, f64, f64)>>::new();
        for (index, (group, point)) in groups.iter().zip(Group::points(groups)).enumerate() {
            let time = group.median(TIME_US).filter(|&time| time > 0.0 && !group.is_in_other_state);
            if let Some((bytes, time)) = bytes(group).zip(time) {
                curves.entry(point.curve()).or_default().push((index, bytes, time));
            }
        }
        let model = |(curve, mut all): (Parameters, Vec<(usize, f64, f64)>)| {
            all.sort_by(|a, b| a.1.total_cmp(&b.1));
            // Two shapes of a halo may send the same bytes.
            let alike = all.chunk_by(|a, b| a.1 == b.1);
            let points =
                alike.map(|own| (own[0].1, mean(&own.iter().map(|one| one.2).collect_vec())));
            let own = all.iter().map(|own| &groups[own.0]);
            Some(Self {
                curve,
                fit: Fit::of(&points.collect_vec(), &levels(own.clone()))?,
                groups: all.iter().map(|own| (own.0, own.1)).collect(),
                is_disturbed: own.clone().any(Group::is_mostly_disturbed),
            })
        };
        curves.into_iter().filter_map(model).collect()
    }

    /// For a halo, `size` is cells along an edge, unless it has a unit of bytes. `None` if the curve has no such case.
    pub fn predict(&self, size: Size) -> Option<Prediction> {
        let bytes = match size {
            Size::Bytes(bytes) => bytes,
            Size::Number(bytes) if self.curve.workload()?.sizes_in_bytes() => bytes,
            _ => {
                let keys = self
                    .curve
                    .with(Key::Size, size.first() as i64)
                    .with(Key::Shape, size.to_string().as_str());
                keys.case().ok().filter(|case| case.why_invalid().is_none())?.traffic()?.send_bytes
            }
        } as f64;
        let (time_us, reach) = self.fit.time_us(bytes);
        Some(Prediction { size, bytes, time_us, reach })
    }
}
