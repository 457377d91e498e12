//! Models a curve of time against bytes as a few ranges, each with a latency and a bandwidth. A library
//! changes its protocol between two ranges, or the data outgrows a cache.

use itertools::Itertools;
use statrs::distribution::{ContinuousCDF, StudentsT};

use super::line::{Line, Sums};
use super::summaries::{in_quadrature, squares_about_mean};

/// The fewest sizes of a range. A line through two would have no check.
pub const MIN_SIZES: usize = 3;
const MAX_SEGMENTS: usize = 5;
/// A range begins only at so many of a long curve's sizes, which bounds the time of the search.
const MAX_STARTS: usize = 200;
/// No real curve is straighter than this, so a smaller error is no reason for another range.
const LEAST_MISFIT: f64 = 0.02;

/// An estimate with its 95% interval.
#[derive(Clone, Copy, Debug)]
pub struct Interval {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

#[derive(Clone, Debug)]
pub struct Segment {
    /// Its first and its last measured size.
    pub bytes: [f64; 2],
    pub latency_us: Interval,
    /// It is infinite, or its upper end is, where the time is not shown to grow with the size.
    pub bandwidth_gbps: Interval,
    line: Line,
    sums: Sums,
    points: Vec<(f64, f64)>,
}

#[derive(Clone, Debug)]
pub struct Fit {
    pub segments: Vec<Segment>,
    /// The largest relative distance of a point from its line.
    pub worst_error: f64,
    noise: Noise,
}

/// The half widths of two relative 95% intervals.
#[derive(Clone, Copy, Debug)]
struct Noise {
    /// Of one size about its line.
    of_size: f64,
    /// Of the whole curve. A launch is slow or quick at all sizes alike, which the lines cannot show.
    of_level: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Within,
    /// The size lies where the curve changes from one range to the next, and may belong to either.
    BetweenRanges,
    Extrapolated,
}

fn half_width(variance: f64, freedom: usize) -> f64 {
    StudentsT::new(0.0, 1.0, freedom as f64).map_or(0.0, |t| t.inverse_cdf(0.975) * variance.sqrt())
}

impl Noise {
    /// `error` is that of [`Sums::error_of`].
    fn around(self, value: f64, error: f64) -> Interval {
        let reach = in_quadrature(self.of_size * error, self.of_level * value);
        Interval { value, low: (value - reach).max(0.0), high: value + reach }
    }
}

/// The index at which each range begins, and last the number of points. For each number of ranges, dynamic
/// programming finds the best cuts. The number is then chosen as by the Bayesian information criterion, with a
/// penalty for a range's two parameters, for its cut, and for having searched for that cut.
fn cuts(points: &[(f64, f64)]) -> Vec<usize> {
    let (count, stride) = (points.len(), points.len().div_ceil(MAX_STARTS));
    let places = (0..count).step_by(stride).chain([count]).collect_vec();
    let squares_from = |first: usize| {
        let mut sums = Sums::default();
        let to_next = |(&start, &end): (&usize, &usize)| {
            sums = points[start..end].iter().fold(sums, Sums::with);
            if end - places[first] < MIN_SIZES { f64::INFINITY } else { sums.line().squares }
        };
        places[first..].iter().tuple_windows().map(to_next).collect_vec()
    };
    let squares = (0..places.len()).map(squares_from).collect_vec();
    let (size, mut ways) = (count as f64, Vec::new());
    // For each place, the least squares of the points before it, and the cuts that give them.
    let mut best = Vec::from_iter(
        places.iter().map(|&place| (if place == 0 { 0.0 } else { f64::INFINITY }, vec![0])),
    );
    for ranges in 1..=MAX_SEGMENTS.min(count / MIN_SIZES) {
        let ending_at = |end: usize| {
            let options =
                (0..end).map(|start| (best[start].0 + squares[start][end - start - 1], start));
            let (least, start) =
                options.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or((f64::INFINITY, 0));
            (least, [&best[start].1[..], &[places[end]]].concat())
        };
        best = (0..places.len()).map(ending_at).collect();
        let (least, cuts) = best[places.len() - 1].clone();
        let variance = least / (count - 2 * ranges) as f64 + LEAST_MISFIT.powi(2);
        ways.push((size * variance.ln() + ranges as f64 * 4.0 * size.ln(), cuts));
    }
    ways.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).expect("one range is always possible").1
}

impl Fit {
    /// `points` are bytes and microseconds, in ascending order of distinct bytes. `levels` has for each launch
    /// the mean logarithm of its times over those of `points`.
    pub fn of(points: &[(f64, f64)], levels: &[f64]) -> Option<Self> {
        if points.len() < MIN_SIZES {
            return None;
        }
        let ranges =
            cuts(points).into_iter().tuple_windows().map(|(start, end)| &points[start..end]);
        let ranges =
            ranges.map(|own| (own, own.iter().fold(Sums::default(), Sums::with))).collect_vec();
        let (freedom, launches) = (points.len() - 2 * ranges.len(), levels.len().max(1));
        let squares: f64 = ranges.iter().map(|own| own.1.line().squares).sum();
        let noise = Noise {
            of_size: half_width(squares / freedom as f64, freedom),
            of_level: half_width(
                squares_about_mean(levels) / (launches * (launches - 1)) as f64,
                launches - 1,
            ),
        };
        let errors = ranges.iter().flat_map(|(own, sums)| {
            own.iter().map(|&(bytes, time)| (sums.line().time_us(bytes) / time - 1.0).abs())
        });
        let worst_error = errors.fold(0.0, f64::max);
        let segment = |(own, sums): (&[(f64, f64)], Sums)| {
            let line = sums.line();
            let slope = noise.around(line.us_per_byte, sums.error_of(0.0, 1.0));
            Segment {
                bytes: [own[0].0, own[own.len() - 1].0],
                latency_us: noise.around(line.latency_us, sums.error_of(1.0, 0.0)),
                bandwidth_gbps: Interval {
                    value: 1e-3 / slope.value,
                    low: 1e-3 / slope.high,
                    high: 1e-3 / slope.low,
                },
                line,
                sums,
                points: own.to_vec(),
            }
        };
        Some(Self { segments: ranges.into_iter().map(segment).collect(), worst_error, noise })
    }

    /// The time at which range `index` begins, over what the one before would give there. A change of
    /// protocol is a step, and the end of a cache only a bend.
    pub fn step(&self, index: usize) -> Option<f64> {
        let (before, own) = (&self.segments[index.checked_sub(1)?], &self.segments[index]);
        Some(own.line.time_us(own.bytes[0]) / before.line.time_us(own.bytes[0]))
    }

    /// The index of the last range that begins at or below `bytes`, or else of the first.
    pub fn segment_of(&self, bytes: f64) -> usize {
        self.segments.partition_point(|own| own.bytes[0] <= bytes).saturating_sub(1)
    }

    /// The time that a measurement of this size would give.
    pub fn time_us(&self, bytes: f64) -> (Interval, Reach) {
        let by = |Segment { line, sums, points, .. }: &Segment| {
            let value = line.time_us(bytes);
            let mut own = self.noise.around(value, in_quadrature(sums.error_of(1.0, bytes), value));
            // The line may miss a few sizes by far, as where a cache ends too late for a range of its own. So
            // the interval also covers its errors at the measured sizes on either side.
            let (below, above) = points.split_at(points.partition_point(|own| own.0 < bytes));
            for &(size, time) in below.last().into_iter().chain(above.first()) {
                let scaled = value * time / line.time_us(size);
                (own.low, own.high) = (own.low.min(scaled), own.high.max(scaled));
            }
            own
        };
        let index = self.segment_of(bytes);
        let ([first, last], own) = (self.segments[index].bytes, by(&self.segments[index]));
        match self.segments.get(index + 1) {
            _ if (first..=last).contains(&bytes) => (own, Reach::Within),
            Some(next) if bytes > last => {
                let (low, high) = (own.low.min(by(next).low), own.high.max(by(next).high));
                (Interval { low, high, ..own }, Reach::BetweenRanges)
            }
            _ => (own, Reach::Extrapolated),
        }
    }

    /// The bandwidth that the last range tends to, or the highest that an earlier size reaches. `None` if
    /// the sizes are too small to tell.
    pub fn peak_gbps(&self) -> Option<f64> {
        let limit =
            Some(self.segments.last()?.bandwidth_gbps).filter(|own| own.high.is_finite())?;
        let at_end = |own: &Segment| own.bytes[1] / own.line.time_us(own.bytes[1]) / 1e3;
        Some(self.segments.iter().map(at_end).fold(limit.value, f64::max))
    }

    /// The size at which the bandwidth last rises past half its peak, which is Hockney's n½. Eager messages may
    /// pass it earlier, and fall back at the change of protocol. `None` if there is no latency to speak of.
    pub fn half_peak_bytes(&self) -> Option<f64> {
        let half = self.peak_gbps()? * 1e3 / 2.0;
        // The size from which a range's line is above that, if it comes before the next range.
        let above_from = |index: usize| {
            let line = self.segments[index].line;
            let room = Some(1.0 - line.us_per_byte * half).filter(|&room| room > 0.0)?;
            Some(line.latency_us * half / room).filter(|&least| {
                self.segments.get(index + 1).is_none_or(|next| least < next.bytes[0])
            })
        };
        let rise_in = |index: usize| match (above_from(index)?, self.segments[index].bytes[0]) {
            (least, first) if index == 0 || least > first => Some(least),
            (_, first) => above_from(index - 1).is_none().then_some(first),
        };
        (0..self.segments.len()).rev().find_map(rise_in).filter(|&bytes| bytes > 0.0)
    }
}
