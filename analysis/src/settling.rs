//! Which points of a run with `repeats: auto` still need repeats.

use std::collections::BTreeSet;

use halobench_dataset::Group;
use halobench_model::{Key, TIME_US, Value};

use crate::sides::{Sides, judge, sample_of};
use crate::statistics::{Criteria, Estimate, Verdict};

/// How far the points of a run are settled.
#[derive(Clone, Debug, Default)]
pub struct Settling {
    /// The baseline of the verdicts, if the run has two sides.
    pub baseline: Option<(Key, Value)>,
    pub points: usize,
    /// The verdict on each point that has a counterpart.
    pub verdicts: Vec<Verdict>,
    /// For each point that is not settled, the indices of the groups that it rests on.
    pub open: Vec<Vec<usize>>,
    /// The indices among `open` of the points whose ratio so far is beyond the margin.
    pub suspects: BTreeSet<usize>,
}

impl Settling {
    /// Uses the first of `baselines` that any point can be compared with. A point is settled once its
    /// verdict is not `inconclusive`. A point with no counterpart is settled once its time is known within
    /// the margin.
    pub fn of(groups: &[Group], baselines: &[(Key, Value)], margin: f64) -> Self {
        let (mut settling, mut compared) = (Self::default(), BTreeSet::<usize>::new());
        for (by, baseline) in baselines {
            let mut sides = Sides::default();
            for group in groups {
                sides.add(group, *by, &[], TIME_US);
            }
            let matched = sides.matched(*by, baseline);
            for ((_, index), point) in judge(&matched, margin, true).points {
                let own = Vec::from_iter(
                    matched[index].entries.iter().flatten().map(|entry| entry.first_group),
                );
                compared.extend(own.clone());
                settling.verdicts.push(point.judgement.verdict);
                let is_settled = point.judgement.verdict != Verdict::Inconclusive;
                let is_beyond = point.judgement.is_beyond(margin);
                settling.suspects.extend((is_beyond && !is_settled).then_some(settling.open.len()));
                settling.add(is_settled, &own);
            }
            if settling.points > 0 {
                settling.baseline = Some((*by, baseline.clone()));
                break;
            }
        }
        let criteria = Criteria { margin, points: 1, is_sequential: true };
        for (index, group) in
            groups.iter().enumerate().filter(|(index, _)| !compared.contains(index))
        {
            let sample = sample_of(group, TIME_US);
            if !sample.is_empty() {
                settling.add(Estimate::of_one_side(&sample).is_precise(criteria), &[index]);
            }
        }
        settling
    }

    fn add(&mut self, is_settled: bool, groups: &[usize]) {
        self.points += 1;
        self.open.extend((!is_settled).then(|| groups.to_vec()));
    }
}
