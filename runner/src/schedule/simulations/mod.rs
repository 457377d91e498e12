//! The error rates and the costs of `repeats: auto` and `tune`, with the real schedulers and seeded
//! noise in place of launches. `SIMULATED_RUNS` sets the number of runs behind each figure.

mod bisection;
mod rules;

use std::collections::BTreeMap;
use std::env;
use std::rc::Rc;

use anyhow::Result;
use halobench_analysis::statistics::Verdict;
use halobench_analysis::{Ranking, Settling, rank};
use halobench_dataset::{Adaptive, Group, Row, Run};
use halobench_model::{Case, Key, Setting, Status, TIME_US, Value};

use super::adaptive::Strategy;
use super::*;

const POINTS: usize = 24;
const MARGIN: f64 = 0.05;

struct Noise(fastrand::Rng);

impl Noise {
    /// A factor with the given deviation, which in 2% of launches is 1.5 to 5 times larger.
    fn launch(&mut self, deviation: f64) -> f64 {
        let normal = (-2.0 * (1.0 - self.0.f64()).ln()).sqrt()
            * (std::f64::consts::TAU * self.0.f64()).cos();
        (deviation * normal).exp()
            * if self.0.f64() < 0.02 { 1.5 + 3.5 * self.0.f64() } else { 1.0 }
    }
}

/// A run in memory, in which every launch takes one second.
#[derive(Default)]
struct Simulated {
    groups: BTreeMap<Place, Group>,
    done: DoneRows,
    launches: usize,
    /// The launches before the scheduler was last started.
    earlier_launches: usize,
    adaptive: Adaptive,
}

impl StoredResults for Simulated {
    fn done(&self) -> &DoneRows {
        &self.done
    }

    fn groups(&self) -> Result<Vec<Group>> {
        let run = Rc::new(Run { adaptive: Some(self.adaptive.clone()), ..Run::default() });
        Ok(self
            .groups
            .values()
            .map(|group| Group { run: Rc::clone(&run), ..group.clone() })
            .collect())
    }

    fn seconds_spent(&self) -> f64 {
        (self.launches - self.earlier_launches) as f64
    }
}

impl Simulated {
    fn new(launches: usize, over: &[Key]) -> Self {
        let over = over.iter().map(Key::to_string).collect();
        Self {
            adaptive: Adaptive {
                budget_s: launches as f64,
                margin: MARGIN,
                over,
                ..Adaptive::default()
            },
            ..Self::default()
        }
    }

    /// Launches until the run is finished, or is killed after `most` launches.
    fn run(
        &mut self,
        strategy: impl Strategy,
        cases: &[Case],
        mpis: &[&str],
        most: usize,
        mut row: impl FnMut(Place, usize) -> Row,
    ) {
        let mpis = Vec::from_iter(mpis.iter().map(|&name| name.to_owned()));
        let mut scheduler =
            AdaptiveScheduler::new(strategy, cases, &mpis, 1, self.adaptive.clone());
        self.earlier_launches = self.launches;
        loop {
            let spec = scheduler.next(self).unwrap();
            self.adaptive = scheduler.status().unwrap().adaptive.clone();
            let Some(spec) = spec.filter(|_| self.launches - self.earlier_launches < most) else {
                return;
            };
            self.launches += usize::from(spec.placement.is_some());
            for case in spec.cases {
                let place = (case, spec.repeat.mpi);
                let row = if spec.placement.is_some() {
                    row(place, self.launches)
                } else {
                    failed(Status::Skipped)
                };
                let new = || Group {
                    case_id: case as i64,
                    case: cases[case].parameters().into(),
                    mpi: mpis[place.1].clone(),
                    ..Group::default()
                };
                let group = self.groups.entry(place).or_insert_with(new);
                group.is_wrong |= row.status == Status::Wrong;
                group.rows.push(Row { repeat: spec.repeat.number.into(), ..row });
                assert!(self.done.insert((case, spec.repeat)), "measured twice");
            }
        }
    }

    fn settling(&self) -> Settling {
        Settling::of(&self.groups().unwrap(), &against_a().baselines, MARGIN)
    }

    fn rows(&self) -> usize {
        self.done.len()
    }

    fn ranking(&self) -> Ranking {
        rank(&self.groups().unwrap(), &[setting()], TIME_US, MARGIN).unwrap()
    }
}

fn timed(time_us: f64) -> Row {
    Row { time_us: Some(time_us), ..Row::default() }
}

fn failed(status: Status) -> Row {
    Row { status, ..Row::default() }
}

fn against_a() -> SettlePoints {
    SettlePoints { baselines: vec![(Key::Mpi, "a".into())] }
}

fn sizes(count: usize) -> Vec<Case> {
    (0..count)
        .map(|index| Case::resolve(&[Key::Size.parse(&(8 + index).to_string()).unwrap()]).unwrap())
        .collect()
}

fn runs() -> usize {
    env::var("SIMULATED_RUNS").map_or(100, |count| count.parse().unwrap())
}

fn share(holds: impl Fn(usize) -> bool) -> f64 {
    let share = (0..runs()).filter(|&seed| holds(seed)).count() as f64 / runs() as f64;
    println!("{share}");
    share
}

/// The outcome of many comparisons of two builds.
#[derive(Debug, Default)]
struct Rates {
    runs_with_a_difference: f64,
    points_same: f64,
    points_slower: f64,
    repeats: f64,
}

/// Simulates many comparisons of two builds. `row` gets the noise, the case and MPI, and the launch's number.
fn compare(
    name: &str,
    points: usize,
    repeats: usize,
    mut row: impl FnMut(&mut Noise, Place, usize) -> Row,
) -> Rates {
    let (cases, mut noise, mut rates) =
        (sizes(points), Noise(fastrand::Rng::with_seed(13)), Rates::default());
    for _ in 0..runs() {
        let mut run = Simulated::new(2 * repeats, &[]);
        run.run(against_a(), &cases, &["a", "b"], usize::MAX, |place, launch| {
            row(&mut noise, place, launch)
        });
        let verdicts = run.settling().verdicts;
        let share = |verdict| {
            verdicts.iter().filter(|&&own| own == verdict).count() as f64 / (points * runs()) as f64
        };
        rates.runs_with_a_difference +=
            f64::from(share(Verdict::Slower) + share(Verdict::Faster) > 0.0) / runs() as f64;
        rates.points_same += share(Verdict::Same);
        rates.points_slower += share(Verdict::Slower);
        rates.repeats += run.rows() as f64 / (2 * points * runs()) as f64;
    }
    println!("{name}: {rates:.3?}");
    rates
}

fn slowed_by(ratio: f64, deviation: f64) -> impl FnMut(&mut Noise, Place, usize) -> Row {
    move |noise, (_, mpi), _| timed(ratio.powi(mpi as i32) * noise.launch(deviation))
}

#[test]
fn identical_builds_are_the_same() {
    let rates = compare("identical", POINTS, 60, slowed_by(1.0, 0.06));
    assert!(rates.runs_with_a_difference <= 0.05 && rates.points_same >= 0.8);
}

#[test]
fn a_slowdown_on_the_margin_is_seldom_called_same_or_slower() {
    for (deviation, repeats) in [(0.06, 60), (0.02, 60)] {
        let rates = compare("5% slower", POINTS, repeats, slowed_by(1.0 + MARGIN, deviation));
        assert!(rates.points_same <= 0.05 && rates.runs_with_a_difference <= 0.05);
    }
}

#[test]
fn a_slowdown_of_15_percent_is_found_quickly() {
    let rates = compare("15% slower", POINTS, 60, slowed_by(1.15, 0.06));
    assert!(rates.points_slower >= 0.95 && rates.repeats <= 16.0);
}

#[test]
fn among_many_points_those_that_look_different_get_the_repeats() {
    let (cases, mut noise) = (sizes(3 * 60), Noise(fastrand::Rng::with_seed(13)));
    let mut run = Simulated::new(2 * 18, &[]);
    // The first point is too noisy to settle soon, although its slowdown is far beyond the margin.
    run.run(against_a(), &cases, &["a", "b"], usize::MAX, |(case, mpi), launch| match case {
        0 => timed(
            (1.0 + 0.3 * mpi as f64)
                * [1.0, 1.0 + 0.4 * mpi as f64, 1.0 - 0.3 * mpi as f64][(launch - 1) / 2 % 3],
        ),
        _ => timed(noise.launch(0.04)),
    });
    let repeats =
        Vec::from_iter((0..cases.len()).map(|case| run.groups[&(case, 1)].rows.len() as f64));
    assert_eq!((repeats[0], halobench_model::median(&repeats)), (18.0, 10.0));
}

#[test]
fn noise_that_a_whole_launch_shares_raises_no_alarm() {
    let mut shared = (0, 1.0);
    let rates = compare("identical, shared noise", POINTS, 60, |noise, _, launch| {
        shared = if shared.0 == launch { shared } else { (launch, noise.launch(0.06)) };
        timed(shared.1)
    });
    assert!(rates.runs_with_a_difference <= 0.05 && rates.points_same >= 0.8);
}

#[test]
fn one_noisy_point_does_not_borrow_the_calm_of_the_others() {
    let rates = compare("identical, uneven noise", POINTS, 30, |noise, (case, _), _| {
        timed(noise.launch(if case < 2 { 0.3 } else { 0.02 }))
    });
    assert!(rates.runs_with_a_difference <= 0.05);
}

#[test]
fn states_are_compared_like_with_like() {
    let in_state = |noise: &mut Noise, is_slow: bool| Row {
        core_latency_ns: Some(if is_slow { 330.0 } else { 80.0 }),
        ..timed(if is_slow { 3.7 } else { 1.0 } * noise.launch(0.03))
    };
    let rates = compare("identical, two states", POINTS, 60, |noise, _, _| {
        let is_slow = noise.0.bool();
        in_state(noise, is_slow)
    });
    assert!(rates.runs_with_a_difference <= 0.05 && rates.points_same >= 0.95);
    let rates =
        compare("always another state", 2, 60, |noise, (_, mpi), _| in_state(noise, mpi == 1));
    assert!(rates.points_slower >= 0.99);
}

/// Other tenants make a launch 28% quicker or slower, at the same core latency.
#[test]
fn three_levels_within_one_state_settle_and_raise_no_alarm() {
    let rates = |ratio: f64| {
        compare("three levels", POINTS, 60, |noise, (_, mpi), _| {
            let level = [-1, 0, 0, 0, 0, 0, 1][noise.0.usize(..7)];
            timed(ratio.powi(mpi as i32) * 1.28_f64.powi(level) * noise.launch(0.02))
        })
    };
    let [identical, on_the_margin] = [1.0, 1.0 + MARGIN].map(rates);
    assert!(identical.runs_with_a_difference <= 0.05 && identical.points_same >= 0.6);
    assert!(on_the_margin.runs_with_a_difference <= 0.05 && on_the_margin.points_same <= 0.05);
}

#[test]
fn a_candidate_that_is_often_much_slower_is_not_the_same() {
    let rates = compare("slow in 30% of launches", POINTS, 60, |noise, (_, mpi), _| {
        timed(if mpi == 1 && noise.0.f64() < 0.3 { 2.0 } else { 1.0 } * noise.launch(0.06))
    });
    assert!(rates.points_same <= 0.2);
}

#[test]
fn one_side_alone_is_measured_until_its_time_is_known() {
    let (mut run, mut noise) = (Simulated::new(500, &[]), Noise(fastrand::Rng::with_seed(1)));
    run.run(against_a(), &sizes(2), &["a"], usize::MAX, |(case, _), _| {
        timed(noise.launch([0.01, 0.15][case]))
    });
    let [calm, noisy] = [0, 1].map(|case| run.groups[&(case, 0)].rows.len());
    assert!(calm <= 8 && (30..200).contains(&noisy), "{calm} and {noisy}");
    assert!(run.settling().open.is_empty() && run.adaptive.missing_rows == 0);
}

#[test]
fn failing_cases_are_given_up_and_unreached_ones_are_skipped() {
    let mut run = Simulated::new(500, &[]);
    let statuses = [Status::Ok, Status::Wrong, Status::Crashed, Status::Skipped];
    run.run(against_a(), &sizes(4), &["a", "b"], usize::MAX, |(case, mpi), _| match mpi * case {
        0 => timed(1.0),
        _ => failed(statuses[case]),
    });
    assert_eq!([0, 1, 2, 3].map(|case| run.groups[&(case, 1)].rows.len()), [6, 1, 2, 1]);

    let mut run = Simulated::new(1, &[]);
    run.run(against_a(), &sizes(1), &["a", "b"], usize::MAX, |_, _| timed(1.0));
    assert_eq!((run.launches, run.rows(), run.adaptive.missing_rows), (1, 2, 0));
}

fn setting() -> Key {
    Key::any("env.SETTING")
}

/// The default, and then `count` other values, at each of `points` sizes.
fn candidates(count: usize, points: usize) -> Vec<Case> {
    let values = (0..=count as i64)
        .map(|value| if value == 0 { "unset".into() } else { Value::Integer(value) });
    let case = |(value, size): (Value, usize)| {
        Case::resolve(&[
            Key::Size.parse(&(8 + size).to_string()).unwrap(),
            Setting::Open(setting(), value),
        ])
        .unwrap()
    };
    itertools::iproduct!(values, 0..points).map(case).collect()
}

fn race() -> RaceCandidates {
    RaceCandidates { over: vec![setting()] }
}

#[test]
fn a_run_that_is_killed_after_every_launch_ends_as_an_uninterrupted_one() {
    let row = |(case, mpi): Place, launch: usize| {
        timed(
            if case + mpi == 3 { 0.8 } else { 1.0 }
                * Noise(fastrand::Rng::with_seed((launch * 99 + case) as u64)).launch(0.03),
        )
    };
    for over in [&[][..], &[setting()]] {
        let ends = [1, usize::MAX].map(|most| {
            let mut run = Simulated::new(90, over);
            while run.launches == 0 || run.adaptive.missing_rows > 0 {
                match over.is_empty() {
                    true => run.run(against_a(), &sizes(5), &["a", "b"], most, row),
                    false => run.run(race(), &candidates(5, 1), &["a"], most, row),
                }
            }
            (run.done, run.adaptive)
        });
        assert!(ends[0] == ends[1] && ends[0].0.len() > 20);
    }
}

/// Races 30 candidates and the default. Returns each winner, its stated ratio, and the launches.
fn tune(name: &str, points: usize, ratio_of_seventh: f64) -> Vec<(String, f64, usize)> {
    let (cases, mut noise) = (candidates(30, points), Noise(fastrand::Rng::with_seed(14)));
    let once = |_| {
        let mut run = Simulated::new(1000, &[setting()]);
        run.run(race(), &cases, &["a"], usize::MAX, |(case, _), _| {
            timed(if case / points == 7 { ratio_of_seventh } else { 1.0 } * noise.launch(0.06))
        });
        let overall = run.ranking().overall;
        (
            overall.best.subject.get(setting()).to_string(),
            overall.best.judgement.ratio.unwrap(),
            run.launches,
        )
    };
    let all = Vec::from_iter((0..runs()).map(once));
    let mean = |value: &dyn Fn(&(String, f64, usize)) -> f64| {
        all.iter().map(value).sum::<f64>() / all.len() as f64
    };
    println!(
        "{name}: default {:.3}, seventh within 150 launches {:.3}, launches {:.0}, ratio {:.3}",
        mean(&|one| f64::from(one.0 == "unset")),
        mean(&|one| f64::from(one.0 == "7" && one.2 <= 150)),
        mean(&|one| one.2 as f64),
        mean(&|one| one.1),
    );
    all
}

#[test]
fn among_equal_candidates_the_default_is_kept() {
    let kept = tune("equal", 1, 1.0).iter().filter(|one| one.0 == "unset").count();
    assert!(kept * 100 >= 95 * runs());
}

#[test]
fn a_candidate_that_is_15_percent_better_is_found_and_not_overrated() {
    for points in [1, 4] {
        let all = tune("one better", points, 1.0 / 1.15);
        let found = Vec::from_iter(all.iter().filter(|one| one.0 == "7" && one.2 <= 150));
        let stated = found.iter().map(|one| one.1).sum::<f64>() / found.len() as f64;
        assert!(found.len() * 100 >= 90 * runs() && (stated * 1.15 - 1.0).abs() < 0.02);
    }
}

#[test]
fn a_setting_that_fails_never_wins_and_a_local_loss_is_named() {
    let mut run = Simulated::new(1000, &[setting()]);
    run.run(race(), &candidates(4, 3), &["a"], usize::MAX, |(case, _), launch| {
        match (case / 3, case % 3) {
            (1, 0) if launch > 16 => failed(Status::Wrong),
            (2, 2) => failed(Status::Crashed),
            (1 | 2, _) => timed(0.1),
            (3, size) => timed([0.3, 0.3, 1.5][size]),
            (4, 2) => timed(0.7),
            _ => timed(1.0),
        }
    });
    let ranking = run.ranking();
    let best = |choice: &halobench_analysis::Choice| choice.best.subject.get(setting()).to_string();
    assert_eq!((best(&ranking.overall), ranking.disqualified.len()), ("3".into(), 2));
    assert_eq!(Vec::from_iter(ranking.points.iter().map(|at| best(&at.1))), ["3", "3", "4"]);
    assert_eq!(
        Vec::from_iter(ranking.losses.iter().map(|loss| loss.point.get(Key::Size).to_string())),
        ["10"]
    );
}
