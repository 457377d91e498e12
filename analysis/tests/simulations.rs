//! The error rates of `compare`, on seeded noise with a known truth.

mod noise;

use std::rc::Rc;

use halobench_analysis::statistics::{
    AddedTime, Cause, Contrast, Criteria, Estimate, Observation, Sample, Verdict, Verdicts,
};
use halobench_dataset::{Application, Call, Weight};
use itertools::Itertools;
use noise::{Noise, share};

const POINTS: usize = 24;
const CRITERIA: Criteria = Criteria { margin: 0.05, points: POINTS, is_sequential: false };
const TRIALS: usize = 400;

impl Noise {
    fn launches(&mut self, run: i64, repeats: i64, ratio: f64) -> Sample {
        let mut launch =
            || Observation { log: ratio.ln() + self.normal(0.05), ..Observation::default() };
        (1..=repeats).map(|repeat| ((run, repeat), launch())).collect()
    }

    /// Paired if `run` is the baseline's, 1.
    fn contrast(&mut self, run: i64, repeats: i64, ratio: f64) -> Estimate {
        Estimate::between(
            &self.launches(1, repeats, 1.0),
            &self.launches(run, repeats, ratio),
            false,
        )
        .unwrap()
    }
}

fn is_alarm(verdict: Verdict) -> bool {
    matches!(verdict, Verdict::Slower | Verdict::Faster)
}

#[test]
fn identical_builds_rarely_differ_and_a_fifth_slower_is_found() {
    for run in [1, 2] {
        assert!(
            share(TRIALS, |noise| (0..POINTS)
                .any(|_| is_alarm(noise.contrast(run, 10, 1.0).judge(CRITERIA).verdict)))
                <= 0.05
        );
        assert!(
            share(TRIALS * POINTS, |noise| noise.contrast(run, 10, 1.2).judge(CRITERIA).verdict
                == Verdict::Slower)
                >= 0.9
        );
    }
}

#[test]
fn the_repeats_asked_for_mostly_settle_a_point() {
    let settled = share(TRIALS, |noise| {
        let first = noise.contrast(1, 1, 1.25);
        let needed = first.repeats_needed(&first.judge(CRITERIA), CRITERIA).unwrap();
        noise.contrast(1, needed as i64, 1.25).judge(CRITERIA).verdict == Verdict::Slower
    });
    assert!(settled > 0.5);
}

#[test]
fn a_drift_that_all_points_share_counts_once() {
    let alarms = share(TRIALS, |noise| {
        let contrast = noise.contrast(1, 5, 1.0);
        is_alarm(Estimate::overall(&[&contrast; POINTS]).judge(Criteria::fixed(0.0, 2)).verdict)
    });
    assert!(alarms < 0.08);
}

#[test]
fn one_wild_launch_ruins_nothing() {
    for (run, repeats) in [(1, 10), (2, 10), (1, 3)] {
        let unharmed = share(TRIALS, |noise| {
            let mut baseline = noise.launches(1, repeats, 1.0);
            baseline.get_mut(&(1, 2)).unwrap().log += 3.0;
            let judgement = Estimate::between(&baseline, &noise.launches(run, repeats, 1.3), false)
                .unwrap()
                .judge(CRITERIA);
            (judgement.verdict == Verdict::Slower || repeats == 3)
                && (judgement.ratio.unwrap() - 1.3).abs() < 0.2
        });
        assert!(unharmed >= 0.95);
    }
}

#[test]
fn the_bounds_hold_for_all_points_together() {
    for repeats in [3, 5, 10, 30] {
        let missed = share(TRIALS, |noise| {
            (0..POINTS).any(|_| noise.contrast(1, repeats, 1.0).judge(CRITERIA).low > Some(1.0))
        });
        assert!(missed <= 0.07);
    }
}

/// The overall verdict, and those on the points, if `change` makes each launch of a side what it is.
fn compared(
    noise: &mut Noise,
    repeats: i64,
    change: impl Fn(&mut Noise, usize, &mut Observation),
) -> Vec<(Verdict, Option<Cause>)> {
    let estimate = |point| {
        let [baseline, candidate] = [0, 1].map(|side| {
            let mut sample = noise.launches(1, repeats, 1.0);
            sample.values_mut().for_each(|launch| change(noise, side, launch));
            sample
        });
        (((), point), Contrast::between(&baseline, &candidate, false).unwrap())
    };
    let Verdicts { points, overall } =
        Verdicts::of((0..POINTS).map(estimate).collect(), 0.05, false);
    overall.values().chain(points.values()).map(|own| (own.judgement.verdict, own.cause)).collect()
}

/// How often the overall verdict has `cause`, and how often anything is slower, if the sides are as
/// `rates` says in `change`.
fn shares(
    repeats: i64,
    cause: Cause,
    change: impl Fn(&mut Noise, usize, &mut Observation),
) -> [f64; 2] {
    let is_slower = |own: &(Verdict, _)| own.0 == Verdict::Slower;
    [
        share(TRIALS, |noise| compared(noise, repeats, &change)[0].1 == Some(cause)),
        share(TRIALS, |noise| compared(noise, repeats, &change).iter().any(is_slower)),
    ]
}

#[test]
fn slow_launches_are_erratic_unless_both_sides_have_them() {
    let slow = |rates: [f64; 2]| {
        move |noise: &mut Noise, side: usize, launch: &mut Observation| {
            launch.log += if noise.happens(rates[side]) { 5_f64.ln() } else { 0.0 };
        }
    };
    assert!(shares(10, Cause::Erratic, slow([0.0, 0.1]))[0] >= 0.95);
    assert!(shares(30, Cause::Erratic, slow([0.02, 0.12]))[0] >= 0.95);
    for rate in [0.01, 0.1] {
        assert!(shares(10, Cause::Erratic, slow([rate; 2]))[1] <= 0.05);
    }
}

#[test]
fn a_side_that_is_mostly_in_the_slow_state_is_erratic() {
    let states = |rates: [f64; 2]| {
        move |noise: &mut Noise, side: usize, launch: &mut Observation| {
            let (factor, latency_ns) =
                if noise.happens(rates[side]) { (2_f64, 400.0) } else { (1.0, 100.0) };
            (launch.log, launch.core_latency_ns) = (launch.log + factor.ln(), Some(latency_ns));
        }
    };
    assert!(shares(10, Cause::Erratic, states([0.3, 0.7]))[1] >= 0.95);
    assert!(shares(20, Cause::Erratic, states([0.3, 0.7]))[0] >= 0.95);
    assert!(shares(20, Cause::Erratic, states([0.3, 0.3]))[1] <= 0.05);
}

#[test]
fn stalls_are_a_tail_unless_a_quicker_median_makes_up_for_them() {
    // Even a healthy launch's mean is often well above its median.
    let stalls = |median: f64, tail: f64| {
        move |noise: &mut Noise, side: usize, launch: &mut Observation| {
            launch.log += side as f64 * median.ln();
            launch.tail = Some(side as f64 * tail.ln() + noise.student(0.04).abs());
        }
    };
    assert!(shares(6, Cause::Tail, stalls(1.0, 2.0))[0] >= 0.99);
    assert!(shares(6, Cause::Tail, stalls(1.0, 1.0))[1] <= 0.05);
    assert!(shares(6, Cause::Tail, stalls(0.5, 2.0))[1] <= 0.05);
    assert!(
        share(TRIALS, |noise| compared(noise, 6, stalls(0.5, 2.0))[0].0 == Verdict::Faster) <= 0.05
    );
}

/// What a candidate adds to an application with eight kinds of call, and the truth.
fn added_time(noise: &mut Noise, run: i64, ratios: [f64; 8]) -> (AddedTime, f64) {
    const COUNTS: [f64; 8] = [9e4, 4e4, 2e4, 8e3, 3e3, 900.0, 100.0, 5.0];
    let application = Rc::new(Application { suite: "app".into(), calls: 8, time_s: None });
    // The calls of one launch are slow together.
    let shared = [1, run].map(|run| noise.launches(run, 10, 1.0));
    let contrast = |point: usize| {
        let [baseline, candidate] = [(0, 1.0), (1, ratios[point])].map(|(side, ratio)| {
            let mut sample = shared[side].clone();
            sample
                .values_mut()
                .for_each(|own| own.log += (10.0 * ratio).ln() + noise.student(0.04));
            sample
        });
        let call = Call { number: point as u32, count: COUNTS[point] };
        let weight = Weight { call, case: Rc::default(), run, application: application.clone() };
        let contrast = Contrast::between(&baseline, &candidate, false).unwrap();
        (((), point), contrast.weighted(Some(&weight), &baseline))
    };
    let verdicts = Verdicts::of((0..8).map(contrast).collect(), 0.05, false);
    let truth = COUNTS.iter().zip(ratios).map(|(count, ratio)| count * 1e-5 * (ratio - 1.0)).sum();
    (verdicts.overall[&()].application.clone().unwrap(), truth)
}

#[test]
fn the_interval_of_an_applications_added_time_holds_the_truth() {
    let mixed = [0.7, 1.0, 3.0, 1.0, 0.5, 10.0, 1.0, 40.0];
    for (run, ratios) in [1, 2].into_iter().cartesian_product([[1.0; 8], [5.0; 8], [0.3; 8], mixed])
    {
        let held = share(TRIALS, |noise| {
            let (added, truth) = added_time(noise, run, ratios);
            let [low, high] = added.interval_s.unwrap();
            (low..high).contains(&truth) && high - low < 0.4 * (added.baseline_s + truth.max(0.0))
        });
        assert!(held >= 0.92, "{run} {ratios:?}");
    }
}
