//! Analyses one point's time over a series of nights (runs): it finds lasting shifts, and judges
//! the last night. A level is a stretch of nights over which the time is steady.

use std::ops::Range;

use halobench_model::median;

use super::{Criteria, Judgement, MIN_NOISE, Verdict, mean, squares_about_mean};

/// The number of earlier nights that a level needs before it serves as the baseline. Until a shift
/// has lasted that long, the last night is compared with the level before the shift.
pub const LEVEL_NIGHTS: usize = 5;
/// The fewest nights that a change must last to count as a shift. Shorter ones are outliers.
const LASTING_NIGHTS: usize = 3;
/// The largest change that may be called `same` on account of noise, as a multiple of the margin.
const MARGINS_OF_NOISE: f64 = 3.0;

/// A lasting shift.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step {
    /// The index of the first night on the new level.
    pub night: usize,
    pub ratio: f64,
}

/// One point's nightly times, divided into levels.
pub struct History<'a> {
    /// The logarithm of each night's time, oldest first. The last is the night to judge.
    nights: &'a [f64],
    /// The indices of the nights in each level, oldest first. Outliers belong to no level.
    levels: Vec<Vec<usize>>,
    criteria: Criteria,
}

/// Estimates the standard deviation of one night from the differences between consecutive nights.
/// The largest tenth of the differences is left out, because shifts and outliers are among them.
fn noise(nights: &[f64]) -> f64 {
    /// The variance of a normal distribution without its outer tenth.
    const TRIMMED_VARIANCE: f64 = 0.623;
    let mut squares: Vec<f64> = nights.windows(2).map(|pair| (pair[1] - pair[0]).powi(2)).collect();
    squares.sort_by(f64::total_cmp);
    squares.truncate(squares.len() - squares.len().div_ceil(10));
    (mean(&squares) / TRIMMED_VARIANCE / 2.0).sqrt().max(MIN_NOISE)
}

/// Splits the nights into consecutive segments so as to minimise the squared error about each
/// segment's mean plus `penalty` for each segment (optimal partitioning).
fn partition(nights: &[f64], penalty: f64) -> Vec<Range<usize>> {
    let mut best = vec![(0.0, 0)];
    for end in 1..=nights.len() {
        let (mut sum, mut squares, mut choice) = (0.0, 0.0, (f64::INFINITY, 0));
        for start in (0..end).rev() {
            (sum, squares) = (sum + nights[start], squares + nights[start].powi(2));
            let cost = best[start].0 + penalty + squares - sum * sum / (end - start) as f64;
            if cost < choice.0 {
                choice = (cost, start);
            }
        }
        best.push(choice);
    }
    let (mut parts, mut end) = (Vec::new(), nights.len());
    while end > 0 {
        parts.insert(0, best[end].1..end);
        end = best[end].1;
    }
    parts
}

impl<'a> History<'a> {
    pub fn new(nights: &'a [f64], criteria: Criteria) -> Self {
        let mut history = Self { nights, levels: Vec::new(), criteria };
        if nights.len() <= LEVEL_NIGHTS {
            return history;
        }
        // A shift could begin on any night of any point, so Bonferroni's correction counts them
        // all.
        let everywhere = Criteria { points: criteria.points * nights.len(), ..criteria };
        let penalty =
            (everywhere.critical_value(nights.len() as f64 / 2.0 + 1.0) * noise(nights)).powi(2);
        for part in
            partition(nights, penalty).into_iter().filter(|part| part.len() >= LASTING_NIGHTS)
        {
            let is_new = history.levels.last().is_none_or(|last| {
                let change = mean(&nights[part.clone()]) - mean(&history.values(last));
                let weight = (part.len() * last.len()) as f64 / (part.len() + last.len()) as f64;
                change.abs() > criteria.log_margin() && change * change * weight > penalty
            });
            if is_new {
                history.levels.push(Vec::new());
            }
            history.levels.last_mut().expect("the first is new").extend(part);
        }
        history
    }

    fn values(&self, nights: &[usize]) -> Vec<f64> {
        nights.iter().map(|&night| self.nights[night]).collect()
    }

    pub fn steps(&self) -> Vec<Step> {
        let level = |nights: &[usize]| mean(&self.values(nights));
        let step = |pair: &[Vec<usize>]| Step {
            night: pair[1][0],
            ratio: (level(&pair[1]) - level(&pair[0])).exp(),
        };
        self.levels.windows(2).map(step).collect()
    }

    /// Judges the last night against the latest established level.
    ///
    /// A single night can never be shown to lie within a margin that is narrower than the noise. So
    /// here `same` means that the change is within the margin or within the noise. Noise excuses at
    /// most `MARGINS_OF_NOISE` times the margin: a larger change that is still within the noise is
    /// `inconclusive`.
    pub fn judge(&self) -> Judgement {
        let (&tonight, earlier) = self.nights.split_last().expect("a night to judge");
        if earlier.len() < LEVEL_NIGHTS {
            return Judgement::undecided((!earlier.is_empty()).then(|| tonight - mean(earlier)));
        }
        let before_tonight =
            |level: &Vec<usize>| self.values(level.strip_suffix(&[earlier.len()]).unwrap_or(level));
        let mut levels: Vec<Vec<f64>> = self.levels.iter().map(before_tonight).collect();
        // Frequent outliers are part of the machine's normal noise, and must widen the interval.
        let outliers = earlier.len() - levels.iter().map(Vec::len).sum::<usize>();
        let frequent = outliers > (earlier.len() / 10).max(LASTING_NIGHTS);
        if frequent || levels.iter().all(|level| level.len() < LEVEL_NIGHTS) {
            let since =
                self.levels.last().filter(|_| self.levels.len() > 1).map_or(0, |level| level[0]);
            levels = vec![
                earlier[if earlier.len() - since >= LEVEL_NIGHTS { since } else { 0 }..].to_vec(),
            ];
        }
        let level =
            levels.iter().rfind(|level| level.len() >= LEVEL_NIGHTS).expect("ensured above");
        let freedom = levels.iter().map(|level| level.len() - 1).sum::<usize>() as f64;
        let variance = levels.iter().map(|level| squares_about_mean(level)).sum::<f64>() / freedom;
        let error = variance.sqrt().max(MIN_NOISE) * (1.0 + 1.0 / level.len() as f64).sqrt();
        // Frequent outliers were included in the level above. They would pull a mean towards them,
        // so the median is used instead.
        let centre = if frequent { median(level) } else { mean(level) };
        let (change, half_width) =
            (tonight - centre, error * self.criteria.critical_value(freedom));
        let mut judgement = Judgement::of(change, half_width, self.criteria);
        let margin = self.criteria.log_margin();
        if change.abs() <= half_width.clamp(margin, MARGINS_OF_NOISE * margin) {
            judgement.verdict = Verdict::Same;
        }
        judgement
    }
}
