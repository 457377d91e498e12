//! The verdicts' error rates, on seeded noise with a known truth.

use halobench_results::statistics::{Contrast, Criteria, History, Sample, Verdict};

const POINTS: usize = 24;
const CRITERIA: Criteria = Criteria { margin: 0.05, points: POINTS };
const TRIALS: usize = 400;

struct Noise(fastrand::Rng);

impl Noise {
    fn normal(&mut self, deviation: f64) -> f64 {
        deviation
            * (-2.0 * (1.0 - self.0.f64()).ln()).sqrt()
            * (std::f64::consts::TAU * self.0.f64()).cos()
    }

    fn launches(&mut self, run: i64, repeats: i64, ratio: f64) -> Sample {
        (1..=repeats).map(|repeat| ((run, repeat), ratio.ln() + self.normal(0.05))).collect()
    }

    /// Paired if `run` is the baseline's, 1.
    fn contrast(&mut self, run: i64, repeats: i64, ratio: f64) -> Contrast {
        Contrast::new(self.launches(1, repeats, 1.0), self.launches(run, repeats, ratio))
    }

    fn nights(&mut self, ratio: impl Fn(usize) -> f64) -> Vec<f64> {
        (0..30).map(|night| ratio(night).ln() + self.normal(0.03)).collect()
    }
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
        let needed = noise.contrast(1, 1, 1.25).repeats_needed(CRITERIA).unwrap();
        noise.contrast(1, needed as i64, 1.25).judge(CRITERIA).verdict == Verdict::Slower
    });
    assert!(settled > 0.5);
}

#[test]
fn a_drift_that_all_points_share_counts_once() {
    let alarms = share(TRIALS, |noise| {
        let contrast = noise.contrast(1, 5, 1.0);
        is_alarm(
            Contrast::overall([&contrast; POINTS].into_iter())
                .judge(Criteria { margin: 0.0, points: 2 })
                .verdict,
        )
    });
    assert!(alarms < 0.08);
}

#[test]
fn clean_nights_pass_and_have_no_shifts() {
    assert!(
        share(TRIALS, |noise| (0..POINTS)
            .all(|_| History::new(&noise.nights(|_| 1.0), CRITERIA).judge().verdict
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
            share(TRIALS, |noise| History::new(&noise.nights(ratio), CRITERIA).judge().verdict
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
                && history.judge().verdict == verdict
        });
        assert!(right >= 0.95, "a step at night {first}");
    }
}
