//! `check` as a gate that cannot be worn down: drift, shared slowdowns, reruns, `accept` and `expect`.

use jiff::ToSpan;
use jiff::civil::date;
use serde_json::{Value as Json, json};

use crate::support::{Lab, MPICH};
use crate::verdicts::{import, nights, verdicts};

fn started(day: u32, minute: u32) -> String {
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
fn a_drift_fails_while_it_is_beyond_the_start_of_the_window() {
    let (lab, mut random) = (Lab::new(), fastrand::Rng::with_seed(4));
    import(
        &lab,
        (0..140).flat_map(|day| run_at(day, 0, [1.003_f64.powi(day.min(70) as i32), 1.0, 1.0])),
    );
    for run in [46, 70, 90] {
        let result = lab.run(&format!("check --run {run} --format json")).exits(3).json();
        assert_eq!(verdicts(&result), ["8 slower", "16 same", "32 same"]);
        assert_eq!(result["points"][0]["cause"], "drift");
    }
    lab.run("check --run 70 --nights 10").exits(0);
    lab.run("check").exits(0);
    import(&lab, noisy_nights("all", 31, &mut random, |day| 1.003_f64.powi(day as i32)));
    lab.run("check --machine all").exits(3).prints("by a drift");
}

#[test]
fn running_again_on_one_day_does_not_age_a_slowdown() {
    let (lab, slow) = (Lab::new(), [1.3, 1.0, 1.0]);
    import(&lab, (0..8).flat_map(|day| run_at(day, 0, [1.0; 3])));
    import(&lab, (0..70).flat_map(|minute| run_at(8, minute, slow)));
    let result = lab.run("check --format json").exits(3).json();
    assert_eq!(result["points"][0]["cause"], "step");
    lab.run("check").prints("halobench accept");
    import(&lab, (9..13).flat_map(|day| [run_at(day, 0, slow), run_at(day, 1, slow)].concat()));
    lab.run("check").exits(3);
    import(&lab, run_at(13, 0, slow));
    lab.run("check").exits(0).prints("halobench accept");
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
    lab.run("check").exits(0);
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
