//! `check` as a gate that cannot be worn down: drift, shared slowdowns, reruns, `accept` and `expect`.

use jiff::ToSpan;
use jiff::civil::date;
use serde_json::{Value as Json, json};

use crate::support::{Lab, MPICH};
use crate::verdicts::{import, nights, verdicts};

pub fn started(day: u32, minute: u32) -> String {
    format!(
        "{}T{:02}:{:02}:00Z",
        date(2026, 1, 1).checked_add(i64::from(day).days()).unwrap(),
        minute / 60,
        minute % 60
    )
}

/// One run of the sizes 8, 16 and 32, at `ratios` of their usual time.
fn run_at(day: u32, minute: u32, ratios: [f64; 3]) -> Vec<(Json, f64)> {
    let row = |(size, ratio): (u32, f64)| {
        (json!({"started": started(day, minute), "size": size}), 10.0 * ratio)
    };
    [8, 16, 32].into_iter().zip(ratios).map(row).collect()
}

/// 24 points on each of `days`, with 3% noise that is independent for each point and night.
fn noisy_nights(
    machine: &str,
    days: u32,
    random: &mut fastrand::Rng,
    ratio: impl Fn(u32) -> f64,
) -> Vec<(Json, f64)> {
    let mut row = |day, size| {
        let normal = (-2.0 * (1.0 - random.f64()).ln()).sqrt()
            * (std::f64::consts::TAU * random.f64()).cos();
        (
            json!({"machine": machine, "started": started(day, 0), "size": size}),
            ratio(day) * (0.03 * normal).exp(),
        )
    };
    (0..days)
        .flat_map(|day| (8..32).map(move |size| (day, size)))
        .map(|(day, size)| row(day, size))
        .collect()
}

#[test]
fn clean_nights_pass_and_a_small_shared_slowdown_fails_at_once() {
    let (lab, mut random) = (Lab::new(), fastrand::Rng::with_seed(3));
    import(&lab, noisy_nights("clean", 110, &mut random, |_| 1.0));
    let passed =
        (11..=110).filter(|run| lab.run(&format!("check --run {run}")).status == 0).count();
    let machines = Vec::from_iter((0..40).map(|number| format!("m{number}")));
    let slowed = |machine: &String| {
        noisy_nights(machine, 21, &mut random, |day| if day == 20 { 1.08 } else { 1.0 })
    };
    import(&lab, machines.iter().flat_map(slowed));
    let failed = machines
        .iter()
        .filter(|machine| lab.run(&format!("check --machine {machine}")).status == 3)
        .count();
    println!("clean nights that pass: {passed} of 100; slowed nights that fail: {failed} of 40");
    assert!(passed >= 95 && failed >= 38);
    lab.run("check --machine m0").prints("Slower: the points on m0 together, by a step");
    lab.run("check --machine m0 --format junit").prints("<failure");
    lab.run("accept --machine m0").exits(0);
    import(&lab, noisy_nights("m0", 22, &mut random, |_| 1.08).split_off(21 * 24));
    lab.run("check --machine m0").exits(0);
}

#[test]
fn a_drift_fails_for_good_unless_the_history_is_cut() {
    let (lab, mut random) = (Lab::new(), fastrand::Rng::with_seed(4));
    import(
        &lab,
        (0..140).flat_map(|day| run_at(day, 0, [1.003_f64.powi(day.min(70) as i32), 1.0, 1.0])),
    );
    for run in [46, 70, 140] {
        let result = lab.run(&format!("check --run {run} --format json")).exits(3).json();
        assert_eq!(verdicts(&result), ["8 slower", "16 same", "32 same"]);
        assert_eq!(result["points"][0]["cause"], "drift");
    }
    lab.run("check --run 70 --nights 10").exits(0);
    import(&lab, noisy_nights("all", 31, &mut random, |day| 1.003_f64.powi(day as i32)));
    lab.run("check --machine all").exits(3).prints("by a drift");
}

#[test]
fn a_step_fails_until_it_is_accepted_however_often_and_long_it_is_run() {
    let (lab, slow) = (Lab::new(), [1.3, 1.0, 1.0]);
    import(&lab, (0..8).flat_map(|day| run_at(day, 0, [1.0; 3])));
    import(&lab, (0..70).flat_map(|minute| run_at(8, minute, slow)));
    let result = lab.run("check --format json").exits(3).json();
    assert_eq!(result["points"][0]["cause"], "step");
    lab.run("check").prints("halobench accept");
    import(&lab, (9..400).flat_map(|day| run_at(day, 0, slow)));
    lab.run("check").exits(3).prints("slower since run 9 of 2026-01-09");
    lab.run("accept").exits(0);
    lab.run("check").exits(0);
    lab.run("accept --undo").exits(0).prints("no longer the reference for 3 points");
    lab.run("check").exits(3);
    import(&lab, run_at(400, 0, [1.0; 3]));
    lab.run("check").exits(0);
}

#[test]
fn a_rise_like_the_passing_spikes_waits_one_night_and_a_higher_one_does_not() {
    let lab = Lab::new();
    let ratio = |day: u32| if day >= 60 || (day % 8 == 7 && day < 58) { 2.0 } else { 1.0 };
    import(
        &lab,
        (0..100)
            .flat_map(|day| run_at(day, 0, [ratio(day), if day == 60 { 5.0 } else { 1.0 }, 1.0])),
    );
    let first = "check --run 61 --where size!=16";
    assert_eq!(
        lab.run(&format!("{first} --format json")).exits(0).json()["points"][0]["pending"],
        true
    );
    lab.run(first).prints("Pending: 1 point");
    let result = lab.run("check --run 61 --format json").exits(3).json();
    assert_eq!(verdicts(&result), ["8 inconclusive", "16 slower", "32 same"]);
    (62..=100).for_each(|run| drop(lab.run(&format!("check --run {run}")).exits(3)));
}

#[test]
fn a_doubling_every_third_night_is_erratic() {
    let lab = Lab::new();
    import(
        &lab,
        (0..70).flat_map(|day| {
            run_at(day, 0, [if day >= 30 && day % 3 == 0 { 2.0 } else { 1.0 }, 1.0, 1.0])
        }),
    );
    for run in 43..=70 {
        assert_eq!(
            lab.run(&format!("check --run {run} --format json")).exits(3).json()["points"][0]["cause"],
            "erratic"
        );
    }
}

#[test]
fn a_listed_step_of_a_tenth_fails_and_opposite_shifts_are_listed_apart() {
    let (lab, mut random) = (Lab::new(), fastrand::Rng::with_seed(5));
    let mut rows = noisy_nights("m", 50, &mut random, |_| 1.0);
    for night in rows.chunks_mut(24).skip(30) {
        night[0].1 *= 1.1;
        night[1].1 *= 1.4;
        night[2].1 /= 1.4;
    }
    import(&lab, rows);
    let result = lab.run("check --format json").exits(3).json();
    assert_eq!(verdicts(&result)[..3], ["8 slower", "9 slower", "10 same"]);
    let shifts = result["change_points"].as_array().unwrap();
    let ratio_of = |point: u32| {
        shifts.iter().find(|own| own["points"].as_array().unwrap().contains(&point.into())).unwrap()
            ["ratio"]
            .as_f64()
            .unwrap()
    };
    assert!(ratio_of(0) > 1.05 && ratio_of(1) > 1.2 && ratio_of(2) < 0.75, "{result}");
}

#[test]
fn a_noisy_timer_that_goes_from_7_to_36_seconds_fails() {
    let (lab, mut random) = (Lab::new(), fastrand::Rng::with_seed(6));
    let seconds = |day: u32| match day {
        ..40 => 7.0 * (1.0 + 0.3 * random.f64()) * if day % 6 == 2 { 6.0 } else { 1.0 },
        _ => 36.0 + 60.0 * random.f64(),
    };
    import(
        &lab,
        (0..50)
            .map(seconds)
            .zip(0..)
            .map(|(time, day)| (json!({"started": started(day, 0), "size": 8}), 1e6 * time)),
    );
    for run in 42..=50 {
        lab.run(&format!("check --run {run}")).exits(3).prints(" s  ");
    }
}

#[test]
fn what_changed_on_the_first_night_is_shown_first_on_every_later_one() {
    let lab = Lab::new();
    let night = |day: u32| {
        let (library, ratios) = if day < 10 {
            ("v1", [1.0; 3])
        } else {
            (if day < 14 { "v2" } else { "v3" }, [1.5, 1.0, 0.6])
        };
        run_at(day, 0, ratios).into_iter().map(move |(mut keys, time)| {
            keys["mpi_version"] = library.into();
            (keys, time)
        })
    };
    import(&lab, (0..90).flat_map(night));
    let change = "since run 11 of 2026-01-11, when `library` changed from v1 to v2";
    lab.run("check --run 11").exits(3).prints(&format!("faster {change}"));
    for run in [11, 12, 30, 90] {
        let lines = lab.run(&format!("check --run {run}")).exits(3).out;
        assert!(
            lines.lines().take(4).any(|line| line.ends_with(&format!("slower {change}"))),
            "{lines}"
        );
        lab.run(&format!("check --run {run} --format junit"))
            .prints("message=\"slower since 2026-01-11; library went from v1 to v2;");
        lab.run(&format!("report --run {run}")).exits(0);
        let page = lab.read("halobench-out/report.html");
        let answer = page.split("<h1").nth(1).unwrap().split("</ul>").next().unwrap();
        assert!(
            answer.contains("v1 to v2") && answer.contains("faster since") == (run < 20),
            "{answer}"
        );
        assert_eq!(answer.contains("less time, when"), run == 30, "{answer}");
    }
}

#[test]
fn every_log_of_the_latest_day_is_checked() {
    let lab = Lab::new();
    let log =
        |day, minute, size, time| (json!({"started": started(day, minute), "size": size}), time);
    import(
        &lab,
        (0..8).flat_map(|day| {
            [log(day, 0, 8, if day == 7 { 80.0 } else { 10.0 }), log(day, 1, 16, 10.0)]
        }),
    );
    let result = lab.run("check --format json").exits(3).json();
    assert_eq!(verdicts(&result), ["8 slower", "16 same"]);
    assert_eq!(
        [&result["points"][0]["run"], &result["points"][1]["run"], &result["run"]],
        [15, 16, 16]
    );
    assert_eq!(result["absent"], json!([]));
    import(&lab, [log(7, 2, 8, 10.0)]);
    lab.run("check").exits(0);
}

#[test]
fn an_accepted_level_holds_until_another_is_accepted() {
    let lab = Lab::new();
    import(
        &lab,
        (0..100).flat_map(|day| run_at(day, 0, if day < 10 { [1.0; 3] } else { [1.3, 1.3, 1.0] })),
    );
    let note = "the <b>good</b> state'; --";
    lab.run(&format!("accept 9 --note \"{note}\""))
        .exits(0)
        .prints("Run 9 is now the reference for 3 points");
    let result = lab.run("check --format json").exits(3).json();
    assert_eq!(verdicts(&result), ["8 slower", "16 slower", "32 same"]);
    assert_eq!(
        (&result["points"][0]["accepted_run"], &result["accepted"][0]["note"]),
        (&json!(9), &json!(note))
    );
    lab.run("check --run 8").exits(0);
    lab.run("report").exits(0);
    assert!(lab.read("halobench-out/report.html").contains("the &lt;b&gt;good"));

    lab.run("accept --where size=8").exits(0).prints("1 point");
    import(&lab, run_at(100, 0, [1.3, 1.3, 1.0]));
    lab.run("merge halobench-out/results.db --db copy.db").exits(0);
    let result = lab.run("check --db copy.db --format json").exits(3).json();
    assert_eq!(verdicts(&result), ["8 same", "16 slower", "32 same"]);
    import(&lab, run_at(101, 0, [1.3, 1.0, 1.0]));
    lab.run("check").exits(0);
    lab.run("accept --where size=9").exits(1).says("nothing to accept");
    assert_eq!(lab.query("SELECT run, points FROM accepted"), ["9|3", "100|1"]);
}

#[test]
fn an_accepted_run_needs_no_further_history() {
    let lab = Lab::new();
    import(&lab, run_at(0, 0, [1.0; 3]));
    lab.run("accept").exits(0);
    lab.run("check").exits(0);
    import(&lab, run_at(1, 0, [1.3, 1.0, 1.0]));
    assert_eq!(
        verdicts(&lab.run("check --format json").exits(3).json()),
        ["8 slower", "16 same", "32 same"]
    );
}

#[test]
fn a_sites_limits_apply_to_any_run_and_need_not_match() {
    let lab = Lab::with_site(
        "expect: [{where: size>=16, time_us: {max: 20}}, {where: op=latency, time_us: {max: 1}}]",
    );
    nights(&lab, 1, |_, size| (json!({}), f64::from(size)));
    let result = lab.run("check --format json").exits(3).json();
    assert_eq!(
        (&verdicts(&result)[2], &result["points"][2]["cause"]),
        (&"32 slower".into(), &json!("expect"))
    );
    lab.run("check").prints("above the max of 20");
    lab.run("check --where size=16").exits(0).prints("matches no measured row");
    lab.write("site.yaml", "{machine: elsewhere, expect: {time_us: {max: 1}}}");
    lab.run("check").exits(0);
}

#[test]
fn a_suites_limits_must_hold_and_must_match() {
    let lab = Lab::with_site(&format!("mpi: {{a: {{{MPICH}}}}}"));
    let sweep = |rules: &str| {
        lab.sweep(&format!("{{repeats: 1, sweep: {{axis: z, size: [8, 16]}}, expect: [{rules}]}}"))
    };
    sweep("{where: [axis=z, size>=16], uni_gbps: {min: 1e-6}, time_us: {max: 1e9}}").exits(0);
    lab.run("check --where size=8").exits(0);
    sweep("{where: {size: 16}, uni_gbps: {min: 1e6}}").exits(0);
    lab.run("check").exits(3).prints("below the min");
    sweep("{where: axis=x, time_us: {max: 1e9}}").exits(0);
    lab.run("check").exits(1).prints("matches no measured row");
    for (rule, cause) in [
        ("{where: axsi=z, time_us: {max: 2}}", "did you mean `axis`"),
        ("{time_su: {max: 2}}", "did you mean `time_us`"),
        ("{time_us: {max: 2us}}", "not a number"),
        ("{time_us: 2}", "takes limits"),
        ("{time_us: {min: 3, max: 2}}", "nothing could pass"),
        ("{where: axis=z}", "no limit"),
    ] {
        sweep(rule).exits(2).says(cause);
    }
}
