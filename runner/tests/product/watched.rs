//! `check` is not green when something is wrong, failing, missing, renamed or long ago.

use jiff::{Timestamp, ToSpan};
use serde_json::{Value as Json, json};

use crate::gate::started;
use crate::support::{Lab, MPICH};
use crate::verdicts::{import, verdicts};

/// Four sizes on each of `days`. `change` may alter a row's keys and time, or return false to drop it.
fn nights(
    lab: &Lab,
    days: std::ops::Range<u32>,
    change: impl Fn(u32, u32, &mut Json, &mut f64) -> bool,
) {
    let row = |(day, size): (u32, u32)| {
        let mut keys = json!({"machine": "lumi", "suite": "nightly", "mpi": "old", "size": size, "started": started(day, 180)});
        let mut time = 10.0;
        change(day, size, &mut keys, &mut time).then_some((keys, time))
    };
    import(lab, days.flat_map(|day| [8, 16, 32, 64].map(|size| (day, size))).filter_map(row));
}

fn with(keys: &mut Json, key: &str, value: impl Into<Json>, condition: bool) -> bool {
    if condition {
        keys[key] = value.into();
    }
    true
}

#[test]
fn wrong_data_fails_from_the_first_night_to_the_last() {
    for (first, status) in [(0, "wrong"), (10, "wrong"), (0, "crashed")] {
        let lab = Lab::new();
        nights(&lab, 0..80, |day, size, keys, _| {
            with(keys, "status", status, size == 8 && day >= first)
        });
        lab.run(&format!("check --run {}", first + 1)).exits(1).prints(status);
        assert_eq!(lab.run("check --format json").exits(1).json()["failures"][0]["status"], status);
        lab.run("accept").exits(0).prints("of 1 point is now acknowledged");
        nights(&lab, 80..82, |_, size, keys, _| with(keys, "status", status, size == 8));
        lab.run("check").exits(0).prints("as was acknowledged: 1 case");
        lab.run("accept --undo").exits(0).prints("no longer acknowledged");
        lab.run("check").exits(1);
        lab.run("accept --undo").exits(1).says("nothing has been accepted");
    }
}

#[test]
fn an_acknowledgement_covers_neither_worse_trouble_nor_a_relapse() {
    for later in [["crashed", "wrong"], ["ok", "crashed"]] {
        let lab = Lab::new();
        nights(&lab, 0..2, |_, size, keys, _| with(keys, "status", "crashed", size == 8));
        lab.run("accept").exits(0);
        nights(&lab, 2..4, |day, size, keys, _| {
            with(keys, "status", later[day as usize - 2], size == 8)
        });
        lab.run("check --run 3").exits(0);
        lab.run("merge halobench-out/results.db --db copy.db").exits(0);
        lab.run("check --run 3 --db copy.db").exits(0);
        lab.run("check").exits(1);
    }
}

#[test]
fn points_that_vanish_fail_until_they_are_back_or_acknowledged() {
    let lab = Lab::new();
    nights(&lab, 0..90, |day, size, _, _| day < 10 || size > 16);
    lab.run("check --run 10").exits(0);
    lab.run("check --run 11").exits(1);
    lab.run("check").exits(1).prints("Missing: 2 points of old, last measured on 2026-01-10");
    assert_eq!(lab.run("check --format junit").exits(1).out.matches("<error").count(), 2);
    lab.run("report").exits(0);
    assert!(lab.read("halobench-out/report.html").contains("Missing: 2 points"));
    lab.run("accept --where size=8").exits(0).prints("The absence of 1 point");
    lab.run("check").exits(1).prints("Missing: 1 point");
    nights(&lab, 90..91, |_, size, _, _| size > 8);
    lab.run("check").exits(0);
}

#[test]
fn a_young_point_may_go_and_a_part_may_be_run_again() {
    let lab = Lab::new();
    nights(&lab, 0..8, |day, size, _, _| size > 8 || (4..7).contains(&day));
    lab.run("check").exits(0).prints("No longer in the suite: 1 point");
    nights(&lab, 7..8, |_, size, keys, _| {
        with(keys, "started", started(7, 1200), true) && size == 16
    });
    assert_eq!(verdicts(&lab.run("check --format json").exits(0).json()).len(), 3);
}

#[test]
fn a_run_that_a_condition_rules_out_misses_nothing() {
    let lab = Lab::new();
    nights(&lab, 0..10, |day, size, keys, _| {
        with(keys, "label", "usual", day < 8) && (day < 8 || size == 8)
    });
    lab.run("check").exits(1);
    lab.run("check --where label=usual").exits(0).prints("Run 8 of");
}

#[test]
fn an_mpi_that_is_skipped_for_weeks_fails_every_night() {
    let lab = Lab::new();
    nights(&lab, 0..30, |day, size, keys, _| {
        with(keys, "mpi", "gpu", size > 16)
            && with(keys, "status", "skipped", size == 64 || (size == 32 && day >= 10))
    });
    for run in [11, 17, 30] {
        let result = lab.run(&format!("check --run {run} --format json")).exits(1).json();
        assert_eq!(result["failures"].as_array().unwrap().len(), 1, "what never ran is not missed");
    }
    lab.run("accept").exits(0);
    lab.run("check").exits(0);
}

#[test]
fn a_rename_is_named_and_does_not_hide_a_doubling() {
    for (key, before, after) in
        [("mpi", "old", "new"), ("machine", "lumi", "lumi2"), ("data", "static", "fresh")]
    {
        let lab = Lab::new();
        nights(&lab, 0..30, |day, _, keys, time| {
            *time *= if day >= 10 { 2.0 } else { 1.0 };
            with(keys, key, after, day >= 10)
        });
        for run in ["--run 11", "--run 30", ""] {
            lab.run(&format!("check {run}"))
                .exits(1)
                .prints(&format!("probably `{key}` went from {before} to {after}"));
        }
        lab.run("accept").exits(0);
        lab.run("check").exits(0);
    }
}

#[test]
fn a_host_name_that_changes_every_night_fails_until_the_machine_has_a_name() {
    let lab = Lab::new();
    nights(&lab, 0..12, |day, _, keys, _| with(keys, "machine", format!("runner-{day}"), day < 10));
    lab.run("check --run 3").exits(0).prints("has also run on");
    for run in [6, 10] {
        lab.run(&format!("check --run {run}")).exits(1).prints("Give it one with `machine:`");
    }
    lab.run("check").exits(0);
}

#[test]
fn both_jobs_around_midnight_are_judged() {
    for second in ["nightly", "other"] {
        let lab = Lab::new();
        nights(&lab, 0..10, |day, size, keys, time| {
            *time *= if (day, size) == (9, 8) { 2.0 } else { 1.0 };
            with(keys, "started", started(day, 1430), true)
                && with(keys, "started", started(day + 1, 10), size > 16)
                && with(keys, "suite", second, size > 16)
        });
        let result = lab.run("check --format json").exits(3).json();
        assert_eq!(verdicts(&result), ["8 slower", "16 same", "32 same", "64 same"]);
        lab.run("check").prints("of 2026-01-10 to 2026-01-11");
    }
}

#[test]
fn an_unrelated_log_neither_hides_a_regression_nor_makes_one() {
    for (ratio, status) in [(2.0, 3), (1.0, 0)] {
        let lab = Lab::new();
        // Each night's log has its date in its name.
        for day in 1..10 {
            let time = if day == 9 { 10.0 * ratio } else { 10.0 };
            let name = format!("osu-2026-01-0{day}.jsonl");
            lab.write(
                &name,
                json!({"size": 8, "time_us": time, "started": started(day, 0)}).to_string(),
            );
            lab.run(&format!("import {name}")).exits(0);
        }
        lab.write("other.jsonl", r#"{"size": 9, "time_us": 1, "started": "2026-03-01"}"#);
        lab.run("import other.jsonl").exits(0);
        lab.run("check").exits(status).prints("2026-01-10");
    }
}

#[test]
fn a_suite_that_has_stopped_running_is_stale() {
    let lab = Lab::with_site(&format!("mpi: {{a: {{{MPICH}}}}}"));
    let sweep = |name: &str, size| {
        lab.sweep(&format!("{{name: {name}, repeats: 1, sweep: {{axis: z, size: {size}}}}}"))
            .exits(0)
    };
    (0..6).for_each(|_| drop(sweep("nightly", 8)));
    let last_ran = |hours: i64| {
        for run in 1..=6 {
            let start = Timestamp::now() - (hours + 24 * (6 - run)).hours();
            lab.database()
                .execute("UPDATE runs SET started = ? WHERE id = ?", (format!("{start:.0}"), run))
                .unwrap();
        }
    };
    let without_noise = "UPDATE outcomes SET time_us = 5, core_latency_ns = NULL, disturbed = NULL; DELETE FROM outcome_metrics";
    lab.database().execute_batch(without_noise).unwrap();
    let check = |more: &str| lab.run(&format!("check {more}"));
    last_ran(60);
    check("").exits(0);
    last_ran(80);
    check("").exits(1).prints("Stale: nightly has not run");
    check("--run latest").exits(0);
    lab.run("accept");
    check("").exits(1);
    sweep("successor", 16);
    check("").exits(1);
    lab.run("accept").exits(0).prints("The absence of 1 point");
    check("").exits(0);
}
