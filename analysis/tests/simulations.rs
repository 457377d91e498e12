//! The verdicts' error rates, on seeded noise with a known truth.

use halobench_analysis::statistics::{
    Cause, Criteria, Estimate, History, Night, Observation, Reference, Sample, Verdict,
};

const POINTS: usize = 24;
const CRITERIA: Criteria = Criteria { margin: 0.05, points: POINTS, is_sequential: false };
const TRIALS: usize = 400;

struct Noise(fastrand::Rng);

impl Noise {
    fn normal(&mut self, deviation: f64) -> f64 {
        deviation
            * (-2.0 * (1.0 - self.0.f64()).ln()).sqrt()
            * (std::f64::consts::TAU * self.0.f64()).cos()
    }

    fn launches(&mut self, run: i64, repeats: i64, ratio: f64) -> Sample {
        let mut launch =
            || Observation { log: ratio.ln() + self.normal(0.05), core_latency_ns: None };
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

    fn series(&mut self, count: usize, ratio: impl Fn(usize) -> f64) -> Vec<Night> {
        (0..count)
            .map(|night| Night { log: ratio(night).ln() + self.normal(0.03), day: night as u32 })
            .collect()
    }

    fn nights(&mut self, ratio: impl Fn(usize) -> f64) -> Vec<Night> {
        self.series(30, ratio)
    }
}

/// The cause of the verdict `slower` on the last of `nights`, with the usual window of 60 before it.
fn cause(nights: &[Night]) -> Option<Cause> {
    History::new(&nights[nights.len().saturating_sub(61)..], CRITERIA).judge().1
}

fn share(trials: usize, mut happens: impl FnMut(&mut Noise) -> bool) -> f64 {
    let mut noise = Noise(fastrand::Rng::with_seed(5));
    let share = (0..trials).filter(|_| happens(&mut noise)).count() as f64 / trials as f64;
    println!("{share}");
    share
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
fn clean_nights_pass_and_have_no_shifts() {
    assert!(
        share(TRIALS, |noise| (0..POINTS).all(|_| History::new(&noise.nights(|_| 1.0), CRITERIA)
            .judge()
            .0
            .verdict
            != Verdict::Slower))
            >= 0.95
    );
    assert!(
        share(TRIALS, |noise| (0..POINTS)
            .all(|_| History::new(&noise.nights(|_| 1.0), CRITERIA).steps().is_empty()))
            >= 0.95
    );
}

#[test]
fn a_slow_night_is_flagged_even_after_a_blip() {
    for blip in [1.0, 3.0] {
        let ratio = |night| {
            [(29, 1.3), (11, blip)]
                .into_iter()
                .find(|slow| slow.0 == night)
                .map_or(1.0, |slow| slow.1)
        };
        assert!(
            share(TRIALS, |noise| History::new(&noise.nights(ratio), CRITERIA).judge().0.verdict
                == Verdict::Slower)
                >= 0.99
        );
    }
}

#[test]
fn a_step_is_dated_and_in_time_accepted() {
    for (first, ratio, verdict) in [
        (6, 1.3, Verdict::Same),
        (15, 1.15, Verdict::Same),
        (24, 1.3, Verdict::Same),
        (27, 1.3, Verdict::Slower),
    ] {
        let right = share(TRIALS, |noise| {
            let nights = noise.nights(|night| if night >= first { ratio } else { 1.0 });
            let history = History::new(&nights, CRITERIA);
            matches!(history.steps()[..], [step] if step.night.abs_diff(first) <= 1)
                && history.judge().0.verdict == verdict
        });
        assert!(right >= 0.95, "a step at night {first}");
    }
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

#[test]
fn a_slow_drift_fails_before_it_reaches_15_percent_and_goes_on_failing() {
    for start in [0, 60] {
        let drift = |night: usize| 1.003_f64.powi(night.saturating_sub(start) as i32);
        let found = share(TRIALS, |noise| {
            let nights = noise.series(start + 47, drift);
            (start + 10..=nights.len()).any(|end| cause(&nights[..end]).is_some())
        });
        assert!(found >= 0.95);
        assert!(
            share(TRIALS, |noise| cause(&noise.series(start + 76, drift)) == Some(Cause::Drift))
                >= 0.95
        );
    }
    let then = |level: f64| {
        move |night: usize| if night < 50 { 1.005_f64.powi(night as i32) } else { level }
    };
    assert!(
        share(TRIALS, |noise| cause(&noise.series(61, then(1.28))) == Some(Cause::Drift)) >= 0.95
    );
    assert!(share(TRIALS, |noise| cause(&noise.series(51, then(1.0))).is_none()) >= 0.9, "mended");
}

#[test]
fn a_step_that_has_aged_is_no_drift() {
    for (first, ratio) in [(30, 1.08), (20, 1.1), (45, 1.15), (30, 1.3)] {
        let step = |night| if night >= first { ratio } else { 1.0 };
        assert!(share(TRIALS * 4, |noise| cause(&noise.series(61, step)).is_some()) <= 0.01);
    }
}

#[test]
fn an_accepted_level_holds_for_good() {
    let judge = |noise: &mut Noise, ratio: f64| {
        let nights = noise.series(60, |night| if night >= 30 { ratio } else { 1.0 });
        let reference = Reference::of(
            &Vec::from_iter(nights[..20].iter().map(|night| night.log)),
            40,
            CRITERIA,
        );
        History::new(&nights, CRITERIA).judge_against(reference).0.verdict
    };
    assert!(
        share(TRIALS, |noise| (0..POINTS).all(|_| judge(noise, 1.0) != Verdict::Slower)) >= 0.95
    );
    assert!(share(TRIALS, |noise| judge(noise, 1.25) == Verdict::Slower) >= 0.95);
}
