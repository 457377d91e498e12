//! `bisect`: how often it names the right one of 64 values, and how many it has to build.

use std::collections::HashSet;

use halobench_analysis::{Bisected, Search};
use halobench_dataset::{Bisection, Step};

use super::*;

/// Searches 64 values with 6% noise. Returns the outcome, and the number of values that were launched.
fn searched(seed: usize, time: impl Fn(usize) -> f64) -> (Bisected, usize) {
    let cases = &candidates(64, 1)[1..];
    let values = cases.iter().map(|case| case.value(setting()).to_string()).collect();
    let mut run = Simulated::new(2000, &[]);
    run.adaptive.required_cases = Some(0);
    run.adaptive.bisection =
        Some(Bisection { key: setting().to_string(), values, ..Bisection::default() });
    let (mut noise, mut built) = (Noise(fastrand::Rng::with_seed(seed as u64)), HashSet::new());
    // The first run is killed and resumed after every launch.
    let most = if seed == 0 { 1 } else { usize::MAX };
    while run.launches == 0 || run.adaptive.missing_rows > 0 {
        run.run(Bisect, cases, &["m"], most, |(value, _), _| {
            built.insert(value);
            timed(time(value) * noise.launch(0.06))
        });
    }
    let state = run.adaptive.bisection.as_ref().unwrap();
    (Search::of(&run.groups().unwrap(), state, MARGIN).outcome(), built.len())
}

#[test]
fn a_step_of_15_percent_is_found_with_ten_builds() {
    let is_right = |seed| {
        let first_slower = 1 + seed * 37 % 63;
        let (found, builds) = searched(seed, |value| if value < first_slower { 1.0 } else { 1.15 });
        found.state.step == Step::Found
            && found.state.slow.last() == Some(&first_slower)
            && builds <= 10
            && found.before.or(found.after).is_none()
    };
    assert!(share(is_right) >= 0.95);
}

#[test]
fn no_value_is_blamed_where_none_is_slower() {
    assert!(share(|seed| searched(seed, |_| 1.0).0.state.step == Step::NothingSlower) >= 0.95);
}

#[test]
fn a_second_step_is_reported() {
    let is_right = |seed| {
        let time = |value| [1.0, 1.15, 1.5][usize::from(value >= 20) + usize::from(value >= 50)];
        let found = searched(seed, time).0;
        found.state.slow.last() == Some(&20) && found.after.is_some()
    };
    assert!(share(is_right) >= 0.9);
}
