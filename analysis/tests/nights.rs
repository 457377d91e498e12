//! The error rates of `check`, on seeded nights with a known truth. `YEARS=20` simulates more years.

mod noise;

use halobench_analysis::statistics::{Cause, Gate, Night, Standing, shared_nights};
use itertools::Itertools;
use noise::{Noise, share};

const POINTS: usize = 24;
const TRIALS: usize = 200;

/// The standing of each point, and last that of all together. `logs` has a row for each night.
fn judged(logs: &[Vec<f64>], accepted: Option<usize>) -> Vec<Standing> {
    let night = |point: usize, night: usize| Night {
        is_accepted: accepted == Some(night),
        ..Night::new(night as u32, night as u32, logs[night][point])
    };
    let series =
        (0..logs[0].len()).map(|point| (0..logs.len()).map(|own| night(point, own)).collect_vec());
    let (series, gate) = (series.collect_vec(), Gate::new(0.05));
    let mut all = gate.judge(&series.iter().map(Vec::as_slice).collect_vec());
    let shared = shared_nights(
        &series.iter().zip(&all).map(|(nights, own)| (&nights[..], own, None)).collect_vec(),
    );
    all.extend(Gate { averaged: series.len(), ..gate }.judge(&[&shared]));
    all
}

fn red_nights(all: &[Standing]) -> usize {
    (0..all[0].was_slower.len())
        .filter(|&night| all.iter().any(|own| own.was_slower[night]))
        .count()
}

impl Noise {
    fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * self.0.f64()
    }

    /// With 3% of Gaussian noise. `ratio` takes the night and the point.
    fn nights(
        &mut self,
        count: usize,
        points: usize,
        ratio: impl Fn(usize, usize) -> f64,
    ) -> Vec<Vec<f64>> {
        let night =
            |night| (0..points).map(|point| ratio(night, point).ln() + self.normal(0.03)).collect();
        (0..count).map(night).collect()
    }

    /// The standing of a point with these ratios, among others that do not change.
    fn one(&mut self, count: usize, ratio: impl Fn(usize) -> f64) -> Standing {
        let nights =
            self.nights(count, POINTS, |night, point| if point == 0 { ratio(night) } else { 1.0 });
        judged(&nights, None).swap_remove(0)
    }

    fn clean_year(&mut self, kind: &str) -> Vec<Vec<f64>> {
        let wander = if kind == "wide wandering" { 0.05 } else { 0.03 };
        let is_wandering = f64::from(kind != "unequal wandering");
        let mut before = (0..200).map(|_| self.normal(wander) * is_wandering).collect_vec();
        let night = |_| {
            let (luck, worst, shared) = (self.0.f64(), self.between(0.1, 0.4), self.normal(0.04));
            let point = |(point, &before): (usize, &f64)| {
                let slowed = |is_slow: bool, ratio: f64| if is_slow { ratio.ln() } else { 0.0 };
                match kind {
                    "Gaussian" => self.normal(0.03),
                    "heavy tails" => self.student(0.02),
                    "rare spikes" => {
                        self.normal(0.02) + slowed(self.happens(0.002), self.between(1.2, 2.0))
                    }
                    "wandering" | "wide wandering" => 0.8 * before + self.normal(0.6 * wander),
                    "bad nights" => {
                        self.normal(0.02) + slowed(luck < 0.03, 1.0 + self.between(0.0, worst))
                    }
                    "half slow" => self.normal(0.02) + slowed(luck < 0.15 && point < 100, 1.2),
                    "any half slow" => {
                        self.normal(0.02) + slowed(luck < 0.15 && self.happens(0.5), 1.2)
                    }
                    "shared" => self.normal(0.02) + shared,
                    "unequal" => self.student(0.005 * 1.015_f64.powi(point as i32)),
                    "unequal wandering" => {
                        0.8 * before + self.normal(0.003 * 1.015_f64.powi(point as i32))
                    }
                    _ => unreachable!(),
                }
            };
            before = before.iter().enumerate().map(point).collect();
            before.clone()
        };
        (0..365).map(night).collect()
    }
}

fn from(first: usize, ratio: f64) -> impl Fn(usize) -> f64 {
    move |night| if night >= first { ratio } else { 1.0 }
}

fn all(nights: &[bool]) -> bool {
    nights.iter().all(|&is_red| is_red)
}

#[test]
fn a_clean_year_has_few_red_nights_whatever_the_noise() {
    let years = std::env::var("YEARS").map_or(2, |years| years.parse().unwrap());
    let kinds = [
        "Gaussian",
        "heavy tails",
        "rare spikes",
        "wandering",
        "bad nights",
        "half slow",
        "any half slow",
        "wide wandering",
        "shared",
        "unequal",
        "unequal wandering",
    ];
    let reds = kinds.map(|kind| {
        let mut noise = Noise(fastrand::Rng::with_seed(1));
        let reds =
            (0..years).map(|_| red_nights(&judged(&noise.clean_year(kind), None))).collect_vec();
        println!(
            "{kind}: {:.1} a year, {reds:?}",
            reds.iter().sum::<usize>() as f64 / years as f64
        );
        reds
    });
    // Where some points are 20 times as noisy as others, a year is now and then worse.
    assert!(reds[..kinds.len() - 2].iter().flatten().all(|&nights| nights <= 12));
    assert!(reds.iter().flatten().sum::<usize>() <= 6 * years * kinds.len());
}

#[test]
fn a_slow_night_fails_at_once_even_after_a_blip_and_passes_with_the_next() {
    for (night, points, blip) in
        [(10, POINTS, 1.0), (30, POINTS, 3.0), (60, 200, 1.0), (30, 1, 1.0)]
    {
        let ratio = |own, point| match (own, point) {
            (7, 0) => blip,
            (_, 0) if own == night => 1.3,
            _ => 1.0,
        };
        let is_right = |noise: &mut Noise| {
            judged(&noise.nights(night + 2, points, ratio), None)[0]
                .was_slower
                .ends_with(&[true, false])
        };
        assert!(share(TRIALS, is_right) >= 0.95);
    }
}

#[test]
fn a_step_of_a_tenth_is_found_within_15_nights_and_stays_red() {
    for (first, points) in [(20, POINTS), (60, 200), (30, 1)] {
        let step = |night, point| if point == 0 { from(first, 1.1)(night) } else { 1.0 };
        let found = |noise: &mut Noise| {
            judged(&noise.nights(first + 15, points, step), None)[0].was_slower[first + 14]
        };
        assert!(share(TRIALS, found) >= 0.9);
    }
    assert!(share(TRIALS / 4, |noise| all(&noise.one(400, from(30, 1.1)).was_slower[60..])) >= 0.9);
}

#[test]
fn a_step_is_dated_and_is_no_drift() {
    for (first, ratio) in [(6, 1.3), (15, 1.15), (27, 1.3), (20, 1.2)] {
        let is_right = |noise: &mut Noise| {
            let own = noise.one(2 * first + 10, from(first, ratio));
            own.cause == Some(Cause::Step)
                && matches!(own.steps[..], [step] if step.night.abs_diff(first) <= 1)
        };
        assert!(share(TRIALS, is_right) >= 0.95);
    }
}

#[test]
fn a_mended_step_passes_and_a_lost_gain_fails() {
    for (ratio, nights) in [(1.3, 1), (1.1, 6)] {
        let mended = |night| if (20..50).contains(&night) { ratio } else { 1.0 };
        assert!(
            share(TRIALS, |noise| !noise.one(70, mended).was_slower[49 + nights..].contains(&true))
                >= 0.9
        );
    }
    let lost = |night| if (20..35).contains(&night) { 0.8 } else { 1.0 };
    assert!(share(TRIALS, |noise| all(&noise.one(60, lost).was_slower[37..])) >= 0.95);
    let brief = |night| if (20..25).contains(&night) { 0.8 } else { 1.0 };
    assert!(share(TRIALS, |noise| noise.one(60, brief).was_slower.contains(&true)) <= 0.02);
}

#[test]
fn a_slow_drift_fails_before_it_reaches_15_percent_and_goes_on_failing() {
    for start in [0, 60] {
        let drift = |night: usize| 1.003_f64.powi(night.saturating_sub(start) as i32);
        assert!(share(TRIALS, |noise| noise.one(start + 47, drift).cause.is_some()) >= 0.95);
        assert!(
            share(TRIALS, |noise| noise.one(start + 76, drift).cause == Some(Cause::Drift)) >= 0.9
        );
    }
    let then = |level: f64| {
        move |night: usize| if night < 50 { 1.005_f64.powi(night as i32) } else { level }
    };
    assert!(share(TRIALS, |noise| noise.one(150, then(1.28)).cause == Some(Cause::Drift)) >= 0.95);
    assert!(share(TRIALS, |noise| noise.one(52, then(1.0)).cause.is_none()) >= 0.9, "mended");
}

#[test]
fn a_small_slowdown_that_the_points_share_fails_at_once() {
    let shared = |noise: &mut Noise| {
        judged(&noise.nights(21, POINTS, |night, _| from(20, 1.08)(night)), None)
    };
    assert!(share(TRIALS, |noise| shared(noise)[POINTS].cause.is_some()) >= 0.95);
}

#[test]
fn a_change_well_within_the_margin_passes() {
    let year = |noise: &mut Noise| {
        judged(&noise.nights(365, POINTS, |night, _| from(30, 1.02)(night)), None)
    };
    assert!(share(10, |noise| red_nights(&year(noise)) <= 12) >= 0.9);
}

#[test]
fn spikes_delay_a_doubling_by_one_night() {
    let doubling =
        |night: usize| if night >= 60 || (night % 8 == 7 && night < 58) { 2.0 } else { 1.0 };
    assert!(share(TRIALS, |noise| noise.one(61, doubling).is_pending) >= 0.95);
    assert!(share(TRIALS, |noise| all(&noise.one(100, doubling).was_slower[61..])) >= 0.99);
}

#[test]
fn a_doubling_every_third_night_is_erratic_until_it_ends() {
    for (first, affected) in [(30, 1), (30, POINTS), (15, POINTS)] {
        let ratio = |night: usize, point| {
            if point < affected && (first..90).contains(&night) && night.is_multiple_of(3) {
                2.0
            } else {
                1.0
            }
        };
        let is_right = |noise: &mut Noise| {
            let nights = noise.nights(110, POINTS, ratio);
            let (during, after) = (&judged(&nights[..80], None)[0], &judged(&nights, None)[0]);
            during.cause == Some(Cause::Erratic)
                && all(&after.was_slower[first + 15..90])
                && after.cause.is_none()
        };
        assert!(share(TRIALS / 2, is_right) >= 0.95);
    }
}

#[test]
fn one_point_is_told_from_a_night_that_slows_them_all() {
    let found = |noise: &mut Noise| {
        let mut nights = noise
            .nights(41, POINTS, |night, point| if (night, point) == (40, 0) { 1.3 } else { 1.0 });
        for night in &mut nights[..40] {
            let shared = noise.normal(0.08);
            night.iter_mut().for_each(|log| *log += shared);
        }
        judged(&nights, None)[0].cause.is_some()
    };
    assert!(share(TRIALS, found) >= 0.9);
}

#[test]
fn an_accepted_level_holds_for_good() {
    let judge = |noise: &mut Noise, accepted, later: f64| {
        let ratio = |night, _| from(20, 1.3)(night) * from(60, later)(night);
        judged(&noise.nights(80, POINTS, ratio), Some(accepted))
    };
    for accepted in [20, 35] {
        let is_green = |own: &Standing| !own.was_slower[accepted..].contains(&true);
        assert!(share(TRIALS, |noise| judge(noise, accepted, 1.0).iter().all(is_green)) >= 0.9);
        assert!(share(TRIALS, |noise| judge(noise, accepted, 1.12)[0].cause.is_some()) >= 0.95);
    }
}
