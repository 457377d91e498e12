//! `compare` and `check`, on made-up rows and on real launches.

use serde_json::{Value as Json, json};

use crate::faults::faulty;
use crate::support::{Lab, MPICH};

/// Imports rows that hold `keys`, each a time of `time` with a little noise.
pub fn import(lab: &Lab, rows: impl IntoIterator<Item = (Json, f64)>) {
    let mut random = fastrand::Rng::with_seed(7);
    let line = |(mut keys, time): (Json, f64)| {
        keys["time_us"] = (time * (1.0 + 0.02 * random.f64())).into();
        format!("{keys}\n")
    };
    lab.write("rows.jsonl", rows.into_iter().map(line).collect::<String>());
    lab.run("import rows.jsonl").exits(0);
}

pub fn repeated(keys: Json, time: f64, repeats: usize) -> Vec<(Json, f64)> {
    vec![(keys, time); repeats]
}

pub fn verdicts(result: &Json) -> Vec<String> {
    result["points"]
        .as_array()
        .unwrap()
        .iter()
        .map(|point| format!("{} {}", point["size"], point["verdict"].as_str().unwrap()))
        .collect()
}

#[test]
fn compare_gives_each_verdict_and_lists_the_rest() {
    let lab = Lab::new();
    let rows = |mpi: &str, size: u32, time, repeats| {
        repeated(
            json!({"mpi": mpi, "mpi_version": format!("{mpi} 1"), "size": size}),
            time,
            repeats,
        )
    };
    let crashed = repeated(
        json!({"mpi": "new", "size": 128, "status": "crashed", "reason": "it broke"}),
        0.0,
        1,
    );
    let old = [8, 16, 32, 64, 128, 256].map(|size| rows("old", size, 10.0, 10)).concat();
    import(
        &lab,
        [
            old,
            rows("new", 8, 13.0, 10),
            rows("new", 16, 7.0, 10),
            rows("new", 32, 10.0, 10),
            rows("new", 64, 20.0, 1),
            crashed,
        ]
        .concat(),
    );

    let result = lab.run("compare --by mpi --baseline old --format json").exits(3).json();
    assert_eq!(verdicts(&result), ["8 slower", "16 faster", "32 same", "64 inconclusive"]);
    let [ratio, low, high] =
        ["ratio", "low", "high"].map(|name| result["points"][0][name].as_f64().unwrap());
    assert!(
        low < ratio
            && ratio < high
            && (ratio - 1.3).abs() < 0.02
            && result["points"][0]["paired"] == true
    );
    lab.run("compare --by mpi --baseline old")
        .prints("it broke")
        .prints("mpi=new lacks this point")
        .prints("new 1")
        .prints("repeats would settle");
    lab.run("compare --by mpi --baseline old --format markdown").prints("| **slower** |");
    lab.run("compare --by mpi --baseline old --margin 40%").exits(1).prints("Failing: 1 point");
    lab.run("compare --by mpi --baseline old --margin 40% --where size!=128").exits(0);
    lab.run("compare --by mpi --baseline old --where size=16,32").exits(0);
    lab.run("compare --by mpi --baseline olde").exits(1).says("nothing to compare");
    lab.run("compare --by method --baseline datatype").exits(1).says("nothing to compare");
    lab.run("compare --by mip --baseline old").exits(2).says("did you mean `mpi`");
}

#[test]
fn compare_works_over_runs_labels_and_keys_that_others_follow() {
    let lab = Lab::new();
    let rows = |run: u32, label: &str, backend: &str, time| {
        repeated(
            json!({"run": run, "label": label, "mpi": "m", "backend": backend, "size": 8}),
            time,
            5,
        )
    };
    import(
        &lab,
        [
            rows(1, "before", "host", 10.0),
            rows(2, "after", "host", 15.0),
            rows(2, "after", "cuda", 5.0),
        ]
        .concat(),
    );
    for by in ["run --baseline 1", "run --baseline previous", "label --baseline before"] {
        let result = lab.run(&format!("compare --by {by} --format json")).exits(3).json();
        assert_eq!(
            (verdicts(&result), &result["points"][0]["paired"]),
            (vec!["8 slower".into()], &json!(false))
        );
    }
    lab.run("compare --by backend --baseline HOST").exits(0).prints("faster").prints("packed");

    import(&lab, repeated(json!({"run": 3, "mpi": "other", "size": 8}), 10.0, 5));
    lab.run("compare --by run --baseline 1").exits(1).says("--ignore mpi");
    lab.run("compare --by run --baseline 1 --ignore mpi").exits(0).prints("same");
}

pub fn nights(lab: &Lab, count: u32, row: impl Fn(u32, u32) -> (Json, f64)) {
    let rows =
        (1..=count).flat_map(|night| [8, 16, 32].map(|size| (night, size))).map(|(night, size)| {
            let (mut keys, time) = row(night, size);
            (keys["run"], keys["size"], keys["started"]) =
                (night.into(), size.into(), format!("2026-01-{night:02}T03:00:00Z").into());
            (keys, time)
        });
    import(lab, rows);
}

#[test]
fn check_flags_a_regression_and_dates_an_old_one() {
    let lab = Lab::new();
    nights(&lab, 30, |night, size| {
        let slow = (size == 8 && night >= 12) || (size == 16 && night == 30);
        (
            json!({"mpi_version": if night >= 12 { "v2" } else { "v1" }}),
            if slow { 14.0 } else { 10.0 },
        )
    });
    let result = lab.run("check --format json").exits(3).json();
    assert_eq!(verdicts(&result), ["8 slower", "16 slower", "32 same"]);
    assert_eq!(
        (&result["change_points"][0]["run"], result["change_points"].as_array().unwrap().len()),
        (&json!(12), 1)
    );
    lab.run("check").prints("2026-01-12").prints("library: v1 → v2");
    assert_eq!(lab.run("check --format junit").exits(3).out.matches("<failure").count(), 3);
    lab.run("check --run 11").exits(0);
    lab.run("check --run 14").exits(3);
    lab.run("check --run 3").exits(0).prints("history is too short");
}

#[test]
fn check_fails_when_a_case_stops_passing_and_keeps_machines_apart() {
    let lab = Lab::new();
    nights(&lab, 8, |night, size| {
        (
            if (night, size) == (8, 8) {
                json!({"status": "timeout", "reason": "hung"})
            } else {
                json!({})
            },
            10.0,
        )
    });
    lab.run("check").exits(1).prints("No longer passing").prints("hung");
    import(&lab, [(json!({"machine": "other", "started": "2026-02-01", "size": 8}), 99.0)]);
    lab.run("check --machine other").exits(0).prints("history is too short");
}

#[test]
fn nothing_is_the_same_amid_large_noise() {
    let lab = Lab::new();
    nights(&lab, 7, |night, size| {
        (
            json!({}),
            if (night, size) == (7, 8) { 14.0 } else { [10.0, 8.0, 12.0][night as usize % 7 % 3] },
        )
    });
    let result = lab.run("check --format json").exits(0).json();
    assert_eq!(verdicts(&result), ["8 inconclusive", "16 inconclusive", "32 inconclusive"]);
    lab.run("check --nights 4").exits(2).says("5 or more");
    lab.run("check --where size=9").exits(1).says("meets --where");
}

#[test]
fn check_names_what_has_lost_its_history() {
    let lab = Lab::new();
    nights(&lab, 8, |night, _| {
        (
            json!({"machine": if night == 8 { "login2" } else { "login1" }, "mpi": if night == 7 { "renamed" } else { "usual" }}),
            10.0,
        )
    });
    lab.run("check --machine login2").exits(0).prints("has also run on login1");
    lab.run("check --machine login1").exits(1).prints("3 points of usual");
    lab.write("other.jsonl", r#"{"size": 8, "time_us": 1, "started": "2026-03-01"}"#);
    lab.run("import other.jsonl").exits(0);
    lab.run("check --suite rows.jsonl --machine login2").prints("Run 8 of 2026-01-08");
}

#[test]
fn real_delayed_sends_are_slower_and_a_twin_is_not() {
    let lab = Lab::new();
    lab.write(
        "site.yaml",
        format!(
            "mpi: {{base: {{{MPICH}}}, twin: {{{MPICH}}}, {}}}",
            faulty(&lab, "mpich-delayed", "delay")
        ),
    );
    lab.write("suite.yaml", "{repeats: 8, sweep: {axis: z, size: [16, 32], iters: 20}}");
    lab.run("run suite.yaml --site site.yaml --no-report").exits(0);
    let delayed =
        lab.run("compare --by mpi --baseline base --where mpi!=twin --format json").exits(3).json();
    assert_eq!(verdicts(&delayed), ["16 slower", "32 slower"]);
    assert!(delayed["overall"][0]["differences"].to_string().contains("LD_PRELOAD"));
    lab.run("compare --by mpi --baseline base --where mpi=base,twin").exits(0);
    let orders = lab.query("SELECT DISTINCT group_concat(mpi) FROM (SELECT * FROM launches ORDER BY id) GROUP BY (id - 1) / 3");
    assert!(
        orders.len() > 1
            && orders.iter().all(|order| order.len() == "base,twin,mpich-delayed".len()),
        "interleaved at random: {orders:?}"
    );
}

#[test]
fn a_wrong_candidate_is_the_answer_of_compare() {
    let lab = Lab::new();
    let wrong = json!({"mpi": "new", "size": 8, "status": "wrong", "reason": "bad ghosts"});
    import(
        &lab,
        [repeated(json!({"mpi": "old", "size": 8}), 5.0, 3), repeated(wrong, 5.0, 3)].concat(),
    );
    let ran = lab.run("compare --baseline old").exits(1).prints("bad ghosts").prints("Failing");
    assert_eq!(ran.err, "");
    assert_eq!(
        lab.run("compare --baseline new --format json").exits(1).json()["left_out"][0]["status"],
        "wrong"
    );
}

#[test]
fn one_point_has_one_interval_and_a_doubtful_margin_a_warning() {
    let lab = Lab::new();
    import(
        &lab,
        ["old", "new"].map(|mpi| repeated(json!({"mpi": mpi, "size": 8}), 5.0, 4)).concat(),
    );
    let result =
        lab.run("compare --baseline old --margin 0.5 --format json").says("0.5 means 50%").json();
    assert_eq!(result["margin"], 0.5);
    for name in ["ratio", "low", "high", "verdict"] {
        assert_eq!(result["overall"][0][name], result["points"][0][name]);
    }
    assert_eq!(
        ["0.05", "50%"]
            .map(|margin| lab.run(&format!("compare --baseline old --margin {margin}")).err),
        ["", ""]
    );
}
