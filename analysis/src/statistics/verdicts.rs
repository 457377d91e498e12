//! The verdicts on some candidates against a baseline, at each point and over all points. `compare`,
//! `best`, `tune` and `repeats: auto` all get theirs here.

use std::hash::Hash;

use indexmap::IndexMap;
use itertools::Itertools;

use super::pooled_noise::judge_together;
use super::{Criteria, Estimate, Judgement};

#[derive(Clone)]
pub struct Judged {
    pub estimate: Estimate,
    pub judgement: Judgement,
    pub criteria: Criteria,
    /// The number of points that it sums up.
    pub points: usize,
}

/// `C` names a candidate, and a number names a point.
pub struct Verdicts<C> {
    pub points: IndexMap<(C, usize), Judged>,
    pub overall: IndexMap<C, Judged>,
}

impl<C: Copy + Eq + Hash> Verdicts<C> {
    pub fn of(estimates: Vec<((C, usize), Estimate)>, margin: f64, is_sequential: bool) -> Self {
        let criteria = Criteria { margin, points: estimates.len(), is_sequential };
        let judgements =
            judge_together(&estimates.iter().map(|one| &one.1).collect_vec(), criteria);
        let judged = |((place, estimate), judgement)| {
            (place, Judged { estimate, judgement, criteria, points: 1 })
        };
        let points: IndexMap<(C, usize), _> =
            estimates.into_iter().zip(judgements).map(judged).collect();
        let mut candidates = IndexMap::<C, Vec<&Judged>>::new();
        points.iter().for_each(|(place, own)| candidates.entry(place.0).or_default().push(own));
        // The overall verdicts get half of the error rate, since the points have theirs too.
        let criteria = Criteria { points: 2 * candidates.len(), ..criteria };
        let overall = |(candidate, own): (C, Vec<&Judged>)| {
            let estimate =
                Estimate::overall(&own.iter().map(|point| &point.estimate).collect_vec());
            let (judgement, points) = (estimate.judge(criteria), own.len());
            let all = Judged { judgement, estimate, criteria, points };
            // A single point must not get a second, different interval.
            (candidate, if let [only] = own[..] { only.clone() } else { all })
        };
        Self { overall: candidates.into_iter().map(overall).collect(), points }
    }
}
