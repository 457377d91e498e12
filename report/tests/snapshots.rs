//! The sentences and tables that users read. `UPDATE_EXPECT=1 make test-quick` rewrites the files in
//! `snapshots`, and the diff is then what a reviewer reads.

mod support;

use expect_test::expect_file;
use halobench_analysis::{Conclusions, Decision, Question};
use halobench_dataset::Dataset;
use halobench_model::{Key, TIME_US};
use halobench_report::formats::{json, junit, latex::latex, openmetrics, text};
use halobench_report::{Section, checks, ranking, results, summary, verdicts};
use serde_json::{Value as Json, json};
use support::{Stored, row};

fn holds(name: &str, text: impl ToString) {
    expect_file![format!("snapshots/{name}")].assert_eq(&(text.to_string() + "\n"));
}

fn shows(name: &str, sections: &[Section]) {
    holds(name, console::strip_ansi_codes(&text::terminal(sections)));
}

/// Up to 2% of noise, without a generator whose values a new release could change.
fn noisy(time: f64, seed: u32) -> f64 {
    time * (1.0 + f64::from(seed * 37 % 11) / 500.0)
}

fn two_builds() -> Stored {
    let points = [
        ("old", 64, 10.0),
        ("new", 64, 10.0),
        ("old", 128, 40.0),
        ("new", 128, 52.0),
        ("old", 256, 160.0),
        ("old", 512, 700.0),
    ];
    let repeat = |repeat: u32| {
        let timed = (1..).zip(points).map(move |(place, (mpi, size, time))| {
            let disturbed =
                (mpi == "new" && size == 128 && repeat == 2).then_some("oversubscribed");
            row(
                1,
                mpi,
                size,
                noisy(time, repeat * place),
                json!({"disturbed": disturbed, "mpi_version": mpi}),
            )
        });
        timed.chain([row(
            1,
            "new",
            256,
            0.0,
            json!({"time_us": null, "status": "crashed", "reason": "signal 11"}),
        )])
    };
    Stored::of((1..=6).flat_map(repeat))
}

#[test]
fn two_builds_of_which_one_is_slower_and_crashes() {
    let stored = two_builds();
    let (conclusions, comparison) = (stored.conclusions(), stored.compare(Key::Mpi, "old"));
    let (run, groups) = (conclusions.question.latest(), &conclusions.question.groups);
    let table =
        results::sections(run, &stored.database.status_counts(run.id).unwrap(), groups, &[]);
    shows("show.txt", &table);
    holds("show.md", text::markdown(&table));
    holds("show.tex", latex(&table));
    shows("builds-summary.txt", &[summary(&conclusions, None)]);
    shows("compare.txt", &verdicts::sections(&comparison));
    holds("compare.xml", junit::xml(&comparison.findings, None).unwrap());
    let metrics = openmetrics::text(&conclusions, "2026-03-01T03:00:00Z".parse().unwrap()).unwrap();
    assert!(
        metrics.contains("halobench_run_age_seconds{machine=\"lumi\",suite=\"nightly\"} 3600\n")
    );
    assert_eq!(json::comparison(&comparison)["broken"], 1);
}

/// The summary of a sign-off, in which `new` gives the candidate's row for an operation and a size.
fn signed(repeats: u32, new: impl Fn(&str, u32, f64) -> Json) -> Section {
    let cases = [
        ("bcast", 8),
        ("bcast", 2048),
        ("iscan", 8),
        ("iscan", 2048),
        ("gather", 8),
        ("alltoall", 8),
    ];
    let point = |(repeat, (place, (op, size))): (u32, (u32, (&str, u32)))| {
        ["old", "new"].map(|mpi| {
            let time = noisy(10.0, repeat * place + mpi.as_bytes()[0] as u32);
            let mut keys = json!({"workload": "collective", "axis": null, "op": op, "mpi_version": format!("MPI {mpi}")});
            let more = match (op, mpi) {
                ("alltoall", _) => json!({"time_us": null, "status": "wrong"}),
                (_, "new") => new(op, size, time),
                _ => json!({}),
            };
            keys.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap());
            row(1, mpi, size, time, keys)
        })
    };
    let stored = Stored::of(
        (1..=repeats)
            .flat_map(|repeat| (1..).zip(cases).map(move |case| (repeat, case)))
            .flat_map(point),
    );
    let question = Question { signs_off: true, ..stored.question() };
    summary(&Conclusions::of(&stored.database, question).unwrap(), None)
}

#[test]
fn a_sign_off_is_safe_only_if_every_point_is_cleared() {
    let changed = |op: &str, size, time: f64| match (op, size) {
        ("iscan", _) => json!({"time_us": 2.0 * time}),
        ("bcast", 2048) => json!({"time_us": time / 3.0}),
        ("gather", _) => json!({"time_us": null, "status": "crashed"}),
        _ => json!({}),
    };
    let lacking = |op: &str, _, _| match op {
        "gather" => json!({"time_us": null, "status": "skipped", "reason": "it has none"}),
        _ => json!({}),
    };
    let near_the_margin = |op: &str, _, time: f64| json!({"time_us": if op == "gather" { 1.05 * time } else { time }});
    let mostly = |op: &str, _, time: f64| match op {
        "bcast" => json!({"time_us": 3.0 * time}),
        "gather" => json!({"time_us": 1.2 * time}),
        _ => json!({}),
    };
    let same = |_: &str, _, _| json!({});
    shows(
        "sign-off.txt",
        &[
            signed(6, same),
            signed(2, same),
            signed(6, near_the_margin),
            signed(6, lacking),
            signed(6, changed),
            signed(6, mostly),
        ],
    );
}

#[test]
fn a_fault_of_the_baseline_excuses_only_the_same_fault() {
    let decision = |old: &[Json], new: Json| {
        let steady = (1..=6).flat_map(|repeat| {
            ["old", "new"].map(|mpi| row(1, mpi, 64, noisy(10.0, repeat), Json::Null))
        });
        let olds = old.iter().map(|keys| row(1, "old", 128, 20.0, keys.clone()));
        let stored = Stored::of(steady.chain(olds).chain([row(1, "new", 128, 20.0, new)]));
        let question = Question { signs_off: true, ..stored.question() };
        Conclusions::of(&stored.database, question).unwrap().sign_offs[0].decision
    };
    let failed = |status: &str, reason: &str| json!({"status": status, "reason": reason});
    let (hang, skip) = (|| failed("timeout", "it hung"), || failed("skipped", "it has none"));
    let wrong = |reason| failed("wrong", reason);
    assert_eq!(decision(&[hang()], hang()), Decision::Safe);
    assert_eq!(decision(&[hang()], skip()), Decision::Safe);
    assert_eq!(
        decision(
            &[wrong("before the timing, rank 0 element 3")],
            wrong("after the timing, rank 1 element 9")
        ),
        Decision::Safe
    );
    assert_eq!(
        decision(
            &[wrong("before the timing, faces were swapped")],
            wrong("before the timing, rank 1 element 9")
        ),
        Decision::NotSafe
    );
    assert_eq!(decision(&[hang()], wrong("at once, all of it")), Decision::NotSafe);
    assert_eq!(decision(&[Json::Null, hang()], hang()), Decision::NotSafe);
    assert_eq!(decision(&[Json::Null, hang()], skip()), Decision::NotYetKnown);
}

#[test]
fn a_night_with_a_step_and_a_new_failure() {
    let night = |night: u32| {
        let failure = json!({"time_us": null, "status": "timeout", "reason": "no answer in 60 s"});
        let point = move |(size, time): (u32, f64)| match (night, size) {
            (12, 128) => row(night, "old", size, noisy(1.4 * time, night), Json::Null),
            (12, 256) => row(night, "old", size, time, failure.clone()),
            _ => row(night, "old", size, noisy(time, night + size), Json::Null),
        };
        [(64, 10.0), (128, 40.0), (256, 160.0)].map(point)
    };
    let stored = Stored::of((1..=12).flat_map(night));
    shows("nights-summary.txt", &[summary(&stored.conclusions(), None)]);
    shows("check.txt", &checks::sections(&stored.check()));
    holds("check.xml", junit::xml(&stored.check().findings, Some(&stored.check().run)).unwrap());
}

fn methods(repeats: u32) -> Stored {
    let point = |repeat: u32, size: u32| {
        let times = (1..).zip([("datatype", 10.0), ("packed", 8.0), ("auto", 3.0)]);
        times.map(move |(place, (method, time))| {
            row(1, "old", size, noisy(time, place * repeat + size), json!({"method": method}))
        })
    };
    Stored::of((1..=repeats).flat_map(|repeat| point(repeat, 64).chain(point(repeat, 128))))
}

#[test]
fn a_best_method_is_named_only_with_enough_repeats() {
    shows("methods-unconfirmed.txt", &[summary(&methods(2).conclusions(), None)]);
    shows("methods-summary.txt", &[summary(&methods(6).conclusions(), None)]);
    let ranked =
        halobench_analysis::rank(&methods(6).question().groups, &[Key::Method], TIME_US, 0.05);
    shows("best.txt", &ranking::sections(&ranked.unwrap()));
}

#[test]
fn names_keep_their_written_order_and_numbers_go_by_size() {
    let point =
        |commit: &str, size| row(1, "old", size, 5.0, json!({"parameters": {"commit": commit}}));
    let stored = Stored::of(
        ["f00d", "0ba1", "c0de"].into_iter().flat_map(|own| [point(own, 128), point(own, 16)]),
    );
    let groups = stored.question().groups;
    shows("order.txt", &[halobench_report::section("", results::table(&groups, &[]))]);
    let spec = halobench_report::figures::FigureSpec::default();
    let figure = &halobench_report::figures::of_results(&groups, &spec)[0].figure;
    let curves = figure.panels[0].curves.iter().map(|curve| &curve.name);
    assert_eq!(Vec::from_iter(curves), ["commit=f00d", "commit=0ba1", "commit=c0de"]);
}

#[test]
fn a_regression_gets_no_advice_on_methods_and_long_times_get_units() {
    let night = |night: u32| {
        let step = if night > 8 { 1.5 } else { 1.0 };
        let repeat = move |(repeat, (method, time)): (u32, (&str, f64))| {
            let keys =
                json!({"method": method, "mpi_version": if night > 8 { "4.2" } else { "4.1" }});
            row(night, "old", 64, noisy(step * time, night + repeat), keys)
        };
        (0..12).zip([("datatype", 7e6), ("packed", 3e4)].into_iter().cycle()).map(repeat)
    };
    shows(
        "regression-summary.txt",
        &[summary(&Stored::of((1..=12).flat_map(night)).conclusions(), None)],
    );
}

#[test]
fn a_certain_difference_near_the_margin_is_not_called_unconfirmed() {
    let repeat = |repeat: u32| {
        [("old", 10.0), ("new", 9.5)]
            .map(|(mpi, time)| row(1, mpi, 64, noisy(time, repeat * time as u32), Json::Null))
    };
    shows(
        "near-margin-summary.txt",
        &[summary(&Stored::of((1..=6).flat_map(repeat)).conclusions(), None)],
    );
}
