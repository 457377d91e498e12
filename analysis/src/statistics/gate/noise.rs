//! Estimates a machine's noise from the nights of all its points: how much an ordinary night varies, how
//! strongly it is correlated with the night before, and how high and long past spikes have been.

use std::collections::VecDeque;

use itertools::Itertools;

use super::Gate;
use super::excursions::{Excursions, Heights};
use super::levels::{FREEDOM_A_NIGHT, nightly_noise};
use super::memory::{LAG, MAX_CHANGES, Memory};
use crate::statistics::criteria::t_quantile;
use crate::statistics::pooled_noise::{PooledNoise, Variance};
use crate::statistics::summaries::MIN_NOISE;

/// The chance that ordinary noise takes any point beyond one of its bounds on one night.
pub const FALSE_ALARM: f64 = 5e-4;
/// With few nights, Student's t gives bounds so wide that no real regression would reach them. So the
/// critical value is capped at this multiple of the normal one.
const MAX_DOUBT: f64 = 1.4;
/// The number of a point's latest ordinary nights from which its noise is estimated.
const NOISE_NIGHTS: usize = 100;
/// A prior for the variance. It supplies the degrees of freedom that a point lacks in its first nights.
const USUAL_NOISE: Variance = Variance { value: 0.03 * 0.03, freedom: 2.0 };
/// A point is noisy if it has this many times the typical deviation, as very short times often do. Such
/// noise often has other causes, so noisy points get their own correlation once they have
/// `MIN_NOISY_CHANGES` samples.
const NOISY: f64 = 2.0;
const MIN_NOISY_CHANGES: usize = 200;

/// The least correlation that is assumed between runs of one day.
const RERUN_MEMORY: f64 = 0.7;

/// The noise of one point.
#[derive(Clone, Copy)]
pub struct Spread {
    pub deviation: f64,
    /// This point's deviation divided by a typical point's. Spike heights are assumed to scale with it.
    pub noisiness: f64,
    /// The correlation between one night and the next.
    memory: f64,
    /// A floor for the standard error: the machine's wander moves a quiet point as far as a typical one.
    wander: f64,
    /// The critical value of Student's t, corrected for the number of points, and its normal counterpart.
    critical: f64,
    normal_critical: f64,
    /// The bounds set by past spikes and dips, for a typical point. Multiply them by `noisiness`.
    spikes: Heights,
    dips: Heights,
    log_margin: f64,
}

impl Spread {
    /// The noise for runs that follow each other within minutes. Such runs share their conditions, so they
    /// are more correlated than nights are, and several slow ones in a row say little more than one.
    pub fn of_reruns(self) -> Self {
        let memory = self.memory.max(RERUN_MEMORY);
        Self {
            deviation: self.deviation * ((1.0 - self.memory) / (1.0 - memory)).sqrt(),
            memory,
            ..self
        }
    }

    /// The standard error of the difference between the means of two stretches of nights.
    pub fn error(&self, counts: [usize; 2]) -> f64 {
        let variance = |count: usize| {
            let (n, r) = (count as f64, self.memory);
            ((1.0 + r) / (1.0 - r) - 2.0 * r * (1.0 - r.powf(n)) / (n * (1.0 - r).powi(2))) / n
        };
        (self.deviation * (variance(counts[0]) + variance(counts[1])).sqrt()).max(self.wander)
    }

    /// The smallest significant difference between the means of two stretches of `counts` nights.
    pub fn reach(&self, counts: [usize; 2]) -> f64 {
        self.critical * self.error(counts)
    }

    /// The smallest rise that is both significant and confidently above the margin.
    pub fn bound(&self, counts: [usize; 2]) -> f64 {
        let error = self.error(counts);
        (self.critical * error).max(self.log_margin + self.confidence() * error)
    }

    /// The standard errors by which a rise must exceed the margin: 1.6 for one point, 2.3 for 200.
    pub fn confidence(&self) -> f64 {
        self.normal_critical / 2.0
    }

    /// Like `bound`, but the rise must also be higher than past spikes that lasted `counts[0]` nights.
    pub fn bound_with_spikes(&self, counts: [usize; 2]) -> f64 {
        let spikes = self.spikes.get(counts[0] - 1).map_or(0.0, |height| height * self.noisiness);
        self.bound(counts).max(spikes)
    }

    /// How far `count` nights in a row must fall to be deeper than past dips. If the machine has had any
    /// dips, a single quick night proves nothing.
    pub fn dip(&self, count: usize) -> f64 {
        let depth = self.dips.get(count - 1).map_or(0.0, |depth| depth * self.noisiness);
        if count == 1 && depth > 0.0 { f64::INFINITY } else { depth }
    }

    /// A night further than this from the reference is not ordinary.
    pub fn ordinary(&self) -> f64 {
        (3.0 * self.deviation).max(self.log_margin)
    }

    /// The penalty for a change point: a step counts only if it reduces the squared error by this much.
    pub fn penalty(&self) -> f64 {
        (self.critical * self.deviation).powi(2) * (1.0 + self.memory) / (1.0 - self.memory)
    }
}

/// One point's latest ordinary nights, and the variance estimated from them.
#[derive(Clone, Default)]
struct Sample {
    latest: VecDeque<f64>,
    seen: usize,
    variance: Variance,
}

pub struct Noise {
    gate: Gate,
    samples: Vec<Sample>,
    /// How many of the points have had a night so far.
    points: usize,
    normal_critical: f64,
    pooled: Option<PooledNoise>,
    /// The correlation between nights, estimated from all points and from the noisy ones alone.
    memories: [Memory; 2],
    /// The number of measurements (one point on one night) since `pooled` was estimated.
    unpooled: usize,
    pub spikes: Excursions,
    pub dips: Excursions,
    /// For each night: its index, and the running totals of spikes and of measurements.
    totals: Vec<(u32, [usize; 2])>,
}

impl Noise {
    pub fn new(points: usize, gate: Gate) -> Self {
        Self {
            gate,
            points: 0,
            normal_critical: 0.0,
            samples: vec![Sample::default(); points],
            pooled: None,
            memories: Default::default(),
            unpooled: 0,
            spikes: Excursions::default(),
            dips: Excursions::default(),
            totals: Vec::new(),
        }
    }

    pub fn points(&self) -> usize {
        self.points
    }

    /// Points count towards the Bonferroni correction only from their first night, so that a new point does
    /// not change the verdicts on earlier nights.
    pub fn add_points(&mut self, count: usize) {
        self.points += count;
        self.normal_critical = t_quantile(FALSE_ALARM / self.points as f64, 1e4);
    }

    pub fn add_ordinary(&mut self, point: usize, log: f64) {
        let (variance, most) = (self.variance(point), NOISE_NIGHTS * self.points);
        // With very many points, each adds only every n-th change, so that the buffer still spans many nights.
        let turns = most.div_ceil(MAX_CHANGES);
        let (is_noisy, own) = (self.is_noisy(variance), &mut self.samples[point]);
        if let Some(&far) =
            own.latest.iter().nth_back(LAG - 1).filter(|_| (point + own.seen).is_multiple_of(turns))
        {
            let changes = [own.latest[own.latest.len() - 1], far]
                .map(|earlier| (log - earlier) / variance.value.sqrt());
            self.memories[..=usize::from(is_noisy)]
                .iter_mut()
                .for_each(|memory| memory.add(changes, most / turns));
        }
        own.latest.push_back(log);
        own.latest.drain(..own.latest.len().saturating_sub(NOISE_NIGHTS));
        own.seen += 1;
        // Estimating every night would take most of the run time, and one more night among many changes little.
        if own.seen >= 3 && (own.seen <= 20 || own.seen.is_multiple_of(5)) {
            let deviation = nightly_noise(own.latest.make_contiguous()).max(MIN_NOISE / 10.0);
            let freedom = FREEDOM_A_NIGHT * (own.latest.len() - 1) as f64;
            own.variance = Variance { value: deviation * deviation, freedom };
        }
    }

    /// Updates the shared estimates after a night that measured `points` points. They stay fixed during a
    /// night, so that the order in which the points are judged does not matter.
    pub fn end_night(&mut self, index: u32, points: usize) {
        let nights = self.totals.last().map_or(0, |last| last.1[1]);
        self.totals.push((index, [self.spikes.count, nights + points]));
        self.spikes.end_night();
        self.dips.end_night();
        self.memories.iter_mut().for_each(Memory::end_night);
        self.unpooled += points;
        if self.unpooled >= self.points / 2 {
            self.unpooled = 0;
            let known = self.samples.iter().map(|own| own.variance).filter(|own| own.freedom > 0.0);
            self.pooled = PooledNoise::of(&known.collect_vec());
        }
    }

    fn is_noisy(&self, own: Variance) -> bool {
        self.pooled.as_ref().is_some_and(|pooled| own.value > NOISY * NOISY * pooled.0.value)
    }

    /// The number of spikes per point and night, over all nights before the one with `index`.
    pub fn spike_rate_before(&self, index: u32) -> f64 {
        let earlier = &self.totals[..self.totals.partition_point(|total| total.0 < index)];
        earlier.last().map_or(0.0, |(_, [spikes, nights])| *spikes as f64 / *nights as f64)
    }

    /// How many times less variance a series has than a single point.
    fn steadier(&self) -> f64 {
        (self.gate.averaged as f64).min(9.0)
    }

    /// The point's night-to-night variance, moderated by the pooled variance of all points.
    fn variance(&self, point: usize) -> Variance {
        let own = self.samples[point].variance;
        let own = self.pooled.as_ref().map_or(own, |pooled| pooled.moderated(own));
        let lacking = (USUAL_NOISE.freedom - own.freedom).max(0.0);
        own.with(Variance { value: USUAL_NOISE.value / self.steadier(), freedom: lacking })
    }

    /// The noise of `point`, with a deviation of at least `least`.
    pub fn of(&self, point: usize, least: f64) -> Spread {
        let own = self.variance(point);
        let [usual, noisy] = &self.memories;
        let memory =
            if self.is_noisy(own) && noisy.changes() >= MIN_NOISY_CHANGES { noisy } else { usual };
        let deviation = |variance: Variance, memory: &Memory| {
            (variance.value / (1.0 - memory.correlation))
                .max(MIN_NOISE.powi(2) / self.steadier())
                .sqrt()
        };
        let typical = deviation(self.pooled.as_ref().map_or(own, |pooled| pooled.0), usual);
        let tail = FALSE_ALARM / self.points as f64;
        Spread {
            deviation: deviation(own, memory).max(least),
            noisiness: deviation(own, memory) / typical,
            memory: memory.correlation,
            wander: typical * usual.correlation.sqrt(),
            critical: t_quantile(tail, own.freedom).min(MAX_DOUBT * self.normal_critical),
            normal_critical: self.normal_critical,
            spikes: self.spikes.bounds,
            dips: self.dips.bounds,
            log_margin: self.gate.log_margin,
        }
    }
}
