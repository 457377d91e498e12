//! What medians, wild launches and states leave out is itself compared. Disturbed launches are no reference.

use serde_json::{Value as Json, json};

use crate::gate::started;
use crate::support::{Lab, OPEN_MPI};
use crate::timing::uneven;
use crate::verdicts::import;

/// Twelve sizes on each of `days`, each with `repeats`. `row` takes the day and the repeat.
fn nights(days: u32, repeats: u32, mut row: impl FnMut(u32, u32) -> (Json, f64)) -> Lab {
    let places = (0..days).flat_map(|day| {
        (8..20).flat_map(move |size| (0..repeats).map(move |repeat| (day, size, repeat)))
    });
    let lab = Lab::new();
    import(
        &lab,
        places.map(|(day, size, repeat)| {
            let (mut keys, time) = row(day, repeat);
            (keys["started"], keys["size"]) = (started(day, 0).into(), size.into());
            (keys, time)
        }),
    );
    lab
}

/// Two MPIs in one run, with 20 repeats. `row` is told whether it is the candidate's.
fn sides(mut row: impl FnMut(bool) -> (Json, f64)) -> Lab {
    nights(1, 40, |_, repeat| {
        let (mut keys, time) = row(repeat >= 20);
        keys["mpi"] = ["old", "new"][repeat as usize / 20].into();
        (keys, time)
    })
}

#[track_caller]
fn has_cause(lab: &Lab, command: &str, cause: &str) {
    let result = lab.run(&format!("{command} --format json")).exits(3).json();
    let slower = Vec::from_iter(
        result["points"].as_array().unwrap().iter().filter(|own| own["verdict"] == "slower"),
    );
    assert!(!slower.is_empty() && slower.iter().all(|own| own["cause"] == cause), "{result}");
    lab.run(command).prints(cause);
    lab.run(&format!("{command} --format junit")).prints(&format!("cause: {cause}"));
}

const COMPARE: &str = "compare --baseline old";

fn stalling(stalls: bool) -> (Json, f64) {
    (
        json!({"metrics": {"mean_us": {"value": if stalls { 30.0 } else { 10.5 }, "unit": "us"}}}),
        10.0,
    )
}

fn in_state(is_slow: bool) -> (Json, f64) {
    (json!({"core_latency_ns": if is_slow { 400 } else { 100 }}), if is_slow { 25.0 } else { 10.0 })
}

fn slow_if(is_slow: bool) -> (Json, f64) {
    (json!({}), if is_slow { 50.0 } else { 10.0 })
}

#[test]
fn stalls_are_slower_with_the_cause_tail() {
    has_cause(&sides(stalling), COMPARE, "tail");
    let lab = nights(30, 3, |day, _| stalling(day >= 10));
    lab.run("check --run 10").exits(0);
    has_cause(&lab, "check --run 11", "tail");
    has_cause(&lab, "check", "tail");
}

#[test]
fn a_quicker_median_with_the_same_stalls_is_no_regression() {
    nights(30, 3, |day, _| (stalling(true).0, if day >= 10 { 5.0 } else { 10.0 }))
        .run("check")
        .exits(0);
}

#[test]
fn a_real_stall_in_one_exchange_of_50_is_a_tail() {
    // A halo sends twice in each exchange. The wide margin keeps the machine's own noise out of it.
    let lab = uneven("STALL: 1000, EVERY: 100");
    lab.write(
        "site.yaml",
        lab.read("site.yaml").replacen("{", &format!("{{plain: {{{OPEN_MPI}}}, "), 1),
    );
    lab.sweep("{repeats: 12, sweep: {axis: z, method: packed, size: 8}}").exits(0);
    has_cause(&lab, "compare --baseline plain --margin 200%", "tail");
}

#[test]
fn some_slow_launches_are_erratic() {
    let mut random = fastrand::Rng::with_seed(1);
    has_cause(&sides(|is_new| slow_if(is_new && random.f64() < 0.1)), COMPARE, "erratic");
    sides(|_| slow_if(random.f64() < 0.1)).run(COMPARE).exits(0);
    has_cause(&nights(40, 5, |day, repeat| slow_if(day >= 20 && repeat < 2)), "check", "erratic");
    has_cause(
        &nights(40, 5, |day, _| slow_if(day >= 20 && random.f64() < 0.1)),
        "check",
        "erratic",
    );
    nights(21, 5, |day, repeat| slow_if((day, repeat) == (20, 0))).run("check").exits(0);
}

#[test]
fn a_side_that_is_mostly_in_the_slow_state_is_erratic() {
    let mut random = fastrand::Rng::with_seed(2);
    has_cause(
        &sides(|is_new| in_state(random.f64() < if is_new { 0.8 } else { 0.2 })),
        COMPARE,
        "erratic",
    );
    sides(|_| in_state(random.f64() < 0.4)).run(COMPARE).exits(0);
    has_cause(
        &nights(30, 5, |day, repeat| in_state(repeat < if day >= 20 { 4 } else { 1 })),
        "check",
        "erratic",
    );
    has_cause(&nights(21, 5, |day, _| in_state(day == 20)), "check", "erratic");
}

#[test]
fn a_nights_time_is_the_median_of_all_its_repeats() {
    let tonight = [(100, 167.0), (400, 307.0), (100, 4660.0)];
    let lab = nights(11, 3, |day, repeat| {
        let (latency, time) = tonight[if day == 10 { repeat } else { repeat % 2 } as usize];
        (json!({"core_latency_ns": latency}), time)
    });
    let result = lab.run("check --format json").exits(0).json();
    let [time, ratio] =
        ["time_us", "ratio"].map(|name| result["points"][0][name].as_f64().unwrap());
    assert!((time / 310.0 - 1.0).abs() < 0.02 && (ratio - 1.0).abs() < 0.05, "{result}");
}

#[test]
fn disturbed_launches_are_no_reference() {
    let disturbed =
        |time: f64| (json!({"disturbed": "ranks lost their cores to another process"}), time);
    let lab = nights(12, 1, |day, _| match day {
        1 | 2 | 4 | 7 => disturbed(10.0 * 7_f64.powi(day as i32 % 3 + 1)),
        11 => disturbed(90.0),
        _ => (json!({}), if day == 10 { 13.0 } else { 10.0 }),
    });
    let point = &lab.run("check --run 11 --format json").exits(3).json()["points"][0];
    assert!(
        point["low"].as_f64() > Some(1.1)
            && point["high"].as_f64() < Some(1.5)
            && point["disturbed"].is_null()
    );
    lab.run("check").exits(3).prints("this run: ranks lost their cores");
    lab.run("accept").exits(1).says("12 points of which every launch was disturbed");

    // A disturbance that is always there is how the points are measured.
    let lab = nights(10, 1, |day, _| disturbed(if day == 9 { 20.0 } else { 10.0 }));
    lab.run("check").exits(3);
    lab.run("accept").exits(0);
    lab.run("check").exits(0);
}
