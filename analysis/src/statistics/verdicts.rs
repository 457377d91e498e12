//! The verdicts on some candidates against a baseline, at each point and over all points. `compare`,
//! `best`, `tune` and `repeats: auto` all get theirs here.

use std::hash::Hash;

use indexmap::IndexMap;
use itertools::Itertools;

use super::pooled_noise::judge_together;
use super::{AddedTime, Cause, Contrast, Criteria, Judgement, Verdict};

#[derive(Clone)]
pub struct Judged {
    pub contrast: Contrast,
    pub judgement: Judgement,
    pub cause: Option<Cause>,
    pub criteria: Criteria,
    /// The number of points that it sums up.
    pub points: usize,
    /// The time added to the application. Only an overall verdict on points with weights has it.
    pub application: Option<AddedTime>,
}

impl Judged {
    /// `usual` is the judgement of the contrast's estimate.
    fn new(contrast: Contrast, usual: Judgement, criteria: Criteria, points: usize) -> Self {
        let (judgement, cause) = contrast.revised(usual, criteria);
        Self { contrast, judgement, cause, criteria, points, application: None }
    }

    /// Marks this point as erratic if slow launches take it beyond the margin. This is for a candidate that
    /// is erratic over all points together, since one point alone seldom has enough launches to show that.
    fn share_slow_launches(&mut self) {
        let slower = self.contrast.among_slow_launches(self.criteria);
        if let Some(slower) = slower.filter(|_| self.judgement.verdict != Verdict::Slower) {
            (self.judgement, self.cause) = (slower, Some(Cause::Erratic));
        }
    }
}

/// `C` names a candidate, and a number names a point.
pub struct Verdicts<C> {
    pub points: IndexMap<(C, usize), Judged>,
    pub overall: IndexMap<C, Judged>,
}

impl<C: Copy + Eq + Hash> Verdicts<C> {
    pub fn of(contrasts: Vec<((C, usize), Contrast)>, margin: f64, is_sequential: bool) -> Self {
        let criteria = Criteria { margin, points: contrasts.len(), is_sequential };
        let judgements =
            judge_together(&contrasts.iter().map(|one| &one.1.estimate).collect_vec(), criteria);
        let judged =
            |((place, contrast), usual)| (place, Judged::new(contrast, usual, criteria, 1));
        let mut points: IndexMap<(C, usize), _> =
            contrasts.into_iter().zip(judgements).map(judged).collect();
        let mut candidates = IndexMap::<C, Vec<&Judged>>::new();
        points.iter().for_each(|(place, own)| candidates.entry(place.0).or_default().push(own));
        // The overall verdicts get half of the error rate, since the points have theirs too.
        let criteria = Criteria { points: 2 * candidates.len(), ..criteria };
        let overall = |(candidate, own): (C, Vec<&Judged>)| {
            let contrasts = own.iter().map(|point| &point.contrast).collect_vec();
            let contrast = Contrast::overall(&contrasts);
            let usual = contrast.estimate.judge(criteria);
            let all = Judged::new(contrast, usual, criteria, own.len());
            // A single point must not get a second, different interval.
            let all = if let [only] = own[..] { only.clone() } else { all };
            let application = Contrast::added_time(&contrasts, &all.judgement, all.criteria);
            (candidate, Judged { application, ..all })
        };
        let overall: IndexMap<C, Judged> = candidates.into_iter().map(overall).collect();
        let erratic =
            points.iter_mut().filter(|(place, _)| overall[&place.0].cause == Some(Cause::Erratic));
        erratic.for_each(|(_, point)| point.share_slow_launches());
        Self { overall, points }
    }
}
