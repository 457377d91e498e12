//! `best` on made-up rows, and `tune` with real launches.

use rustix::process::Signal;
use serde_json::json;

use crate::nothing_lost::{await_a_row, end, start};
use crate::support::{Lab, MPICH, OPEN_MPI, TIMED_APP};
use crate::verdicts::{import, repeated};

#[test]
fn best_names_the_winner_its_ties_and_where_it_loses() {
    let lab = Lab::new();
    let methods = [
        ("packed", [5.0, 5.0, 13.0]),
        ("datatype", [10.0; 3]),
        ("put", [5.0, 5.0, 13.1]),
        ("copy", [1.0; 3]),
        ("direct", [1.0; 3]),
    ];
    let rows = |(method, times): (&str, [f64; 3])| {
        let rows = [8, 16, 32]
            .into_iter()
            .zip(times)
            .map(|(size, time)| repeated(json!({"method": method, "size": size}), time, 6));
        rows.collect::<Vec<_>>().concat()
    };
    let wrong = repeated(
        json!({"method": "direct", "size": 8, "status": "wrong", "reason": "bad ghosts"}),
        1.0,
        1,
    );
    import(&lab, [methods.map(rows).concat(), wrong].concat());

    let result = lab.run("best --over method --format json").exits(0).json();
    let overall = &result["overall"];
    let mut leaders =
        [&overall["best"], &overall["tied"][0]].map(|one| one["method"].as_str().unwrap());
    leaders.sort_unstable();
    assert_eq!((leaders, overall["tied"].as_array().unwrap().len()), (["packed", "put"], 1));
    assert!(
        overall["verdict"] == "faster" && (overall["ratio"].as_f64().unwrap() - 0.69).abs() < 0.01
    );
    assert_eq!(
        (&result["points"][2]["size"], &result["points"][2]["best"]),
        (&json!(32), &json!({"method": "datatype"}))
    );
    lab.run("best --over method")
        .prints("It loses at 1 point: size=32")
        .prints("Ruled out: direct (wrong)");
    lab.run("best --over method --where size=32 --where method!=direct")
        .prints("Keep the default, method=datatype");
    lab.run("best --over method --where size=16 --metric uni_gbps").prints("Best: method=direct");
    lab.run("best --over halo").exits(1).says("nothing to rank");
    lab.run("best --over metod").exits(2).says("did you mean `method`");
}

#[test]
fn the_default_is_the_keys_own_or_else_the_first_one_written() {
    let lab = Lab::new();
    let row = |grid, solver| {
        repeated(
            json!({"ranks": 4, "size": 64, "axis": "z", "grid": grid, "parameters": {"solver": solver}}),
            5.0,
            3,
        )
    };
    import(
        &lab,
        [row("1x2x2", "mg"), row("1x2x2", "cg"), row("1x1x4", "mg"), row("1x1x4", "cg")].concat(),
    );
    let overall = &lab.run("best --over grid,solver --format json").json()["overall"];
    assert_eq!(
        (&overall["best"], &overall["verdict"]),
        (&json!({"grid": "1x1x4", "solver": "mg"}), &json!("same"))
    );
    assert_eq!(overall["tied"].as_array().unwrap().len(), 3);
}

#[test]
fn a_candidate_is_not_called_the_default_that_was_skipped() {
    let lab = Lab::new();
    let row = |method, size, time| repeated(json!({"method": method, "size": size}), time, 6);
    let skipped = |size| {
        let row =
            json!({"method": "datatype", "size": size, "status": "skipped", "reason": "no time"});
        repeated(row, 1.0, 1)
    };
    let rows = [
        [skipped(8), row("packed", 8, 10.0), row("put", 8, 5.0)],
        [skipped(16), row("packed", 16, 10.0), row("put", 16, 10.0)],
        [row("datatype", 32, 10.0), row("packed", 32, 10.0), row("put", 32, 10.0)],
    ];
    import(&lab, rows.concat().concat());
    lab.run("best --over method --where size=8")
        .prints("as long as packed, which stands for the skipped default");
    lab.run("best --over method --where size=16").prints("The default was skipped. Of the others");
    lab.run("best --over method").prints("The default was skipped at 2 points");
    assert_eq!(lab.run("best --over method --format json").json()["default_skipped"], 2);
}

#[test]
fn tune_resumes_confirms_its_winner_and_writes_a_site_file_that_has_it() {
    let lab = Lab::with_site(&format!(
        "{{machine: here, slurm: {{time: 1h, args: [-C, 'a b']}}, expect: {{where: size=1, time_us: {{max: 1e9}}}},
          mpi: {{'my mpi': {{{MPICH}, args: [-genv, A, 'b c'], env: {{KEPT: 'no', LEVEL: site}}}}}}}}"
    ));
    lab.script("app", r#"case ${LEVEL-unset} in "it's: fast") echo t 50;; slow) echo t 300;; broken) echo t 1; exit 3;; *) echo t 100;; esac"#);
    lab.write("suite.yaml", format!("{{{TIMED_APP}, sweep: {{program: app, ranks: 1, env: {{LEVEL: [slow, \"it's: fast\", broken]}}}}}}"));
    let runner = start(&lab, "tune suite.yaml --over env.LEVEL");
    await_a_row(&lab);
    end(&lab, runner, Signal::KILL);
    let result = lab.run("resume --format json").exits(1).says("confirming").json();
    assert_eq!(
        (&result["overall"]["best"], &result["overall"]["verdict"]),
        (&json!({"env.LEVEL": "it's: fast"}), &json!("faster"))
    );
    assert_eq!(result["overall"]["ranking"][0]["repeats"], 6, "only new launches count");
    assert_eq!(
        lab.query("SELECT value, count(*) FROM parameters GROUP BY 1"),
        ["broken|2", "it's: fast|8", "site|2", "slow|2", "unset|8"]
    );
    assert_eq!(lab.run("best --over env.LEVEL --format json").json(), result);
    assert!(lab.read("halobench-out/report.html").contains("Best: env.LEVEL"));

    lab.write("plain.yaml", format!("{{repeats: 1, {TIMED_APP}, sweep: {{program: app}}}}"));
    lab.run("run plain.yaml --site halobench-out/tuned.yaml --no-report").exits(0);
    assert_eq!(
        lab.query("SELECT machine, mpi, time_us FROM results WHERE run = 2"),
        ["here|my mpi|50"]
    );
    let sites = lab.query("SELECT replace(json_remove(settings ->> 'site', '$.file', '$.extends'), ',\"LEVEL\":\"it''s: fast\"', ',\"LEVEL\":\"site\"') FROM runs");
    assert_eq!(sites[0], sites[1]);

    lab.run("tune suite.yaml --over env.LEVEL --set env.LEVEL=slow,other --no-report")
        .exits(0)
        .prints("Keep the default");
    assert!(!lab.read("halobench-out/tuned.yaml").contains("\"LEVEL\": \"s"));
    lab.run("tune suite.yaml --over env.LEVLE").exits(2).says("did you mean `env.LEVEL`");
    lab.run("tune plain.yaml --over bind").exits(2).says("no alternative");
}

#[test]
fn the_value_in_force_is_raced_and_an_earlier_tuning_is_kept() {
    let of_site = Lab::with_site(&format!("mpi: {{m: {{{MPICH}, env: {{LEVEL: best}}}}}}"));
    let mut of_shell = Lab::with_site(&format!("mpi: {{m: {{{MPICH}}}}}"));
    of_shell.set("LEVEL", "best");
    let of_setup = Lab::with_site(&format!("mpi: {{m: {{{MPICH}, setup: export LEVEL=best}}}}"));
    for lab in [of_site, of_shell, of_setup] {
        lab.script(
            "app",
            "case ${LEVEL-} in best) echo t 50;; good) echo t 70;; *) echo t 100;; esac",
        );
        lab.write("suite.yaml", format!("{{{TIMED_APP}, sweep: {{program: app, ranks: 1}}}}"));
        let tune = "tune suite.yaml --no-report --over";
        let first = lab.run(&format!("{tune} env.LEVEL --set env.LEVEL=good")).exits(0);
        assert!(!first.prints("Best: env.LEVEL=best").out.contains("earlier tuning"));
        assert!(!lab.run("resume --no-report").exits(0).out.contains("earlier tuning"));

        lab.run(&format!("{tune} env.OTHER --set env.OTHER=1")).exits(0).prints("earlier tuning");
        lab.run("resume 1 --no-report").exits(0).prints("earlier-tuning-1");
        lab.run("resume 2 --no-report").exits(0).prints("earlier-tuning-2");
        let kept =
            lab.shell("tail -n 1 halobench-out/logs/run-2-*/earlier-tuning-1/tuned/m/env.sh");
        assert_eq!(kept.out, "export LEVEL=best\n");
    }
}

/// A lab whose program takes as many microseconds as `KNOB` says, by default 100, but only 10 if that
/// equals `OTHER`.
fn with_knob(entries: &str) -> Lab {
    let lab = Lab::with_site(&format!("mpi: {{{entries}}}"));
    lab.script("app", "knob=${KNOB:-100}; echo t $((${OTHER:-0} == knob ? 10 : knob))");
    lab.write(
        "suite.yaml",
        format!("{{{TIMED_APP}, repeats: 1, sweep: {{program: app, ranks: 1}}}}"),
    );
    lab
}

const TUNE_KNOB: &str = "tune suite.yaml --no-report --over env.KNOB --set env.KNOB=";

fn times_as_tuned(lab: &Lab) -> Vec<String> {
    lab.run("run suite.yaml --no-report --site halobench-out/tuned.yaml").exits(0);
    lab.query("SELECT time_us FROM results WHERE run = (SELECT max(id) FROM runs) ORDER BY mpi")
}

#[test]
fn a_value_in_force_gives_way_only_to_a_better_one() {
    for (given, candidates, time) in [
        ("args: [-genv, KNOB, 50]", "75,50", "50"),
        ("args: [-genv, KNOB, 200]", "75", "75"),
        ("setup: export KNOB=200", "300", "100"),
        ("env: {KNOB: 50}", "75,80,90 --set budget=1ms", "50"),
    ] {
        let lab = with_knob(&format!("m: {{{MPICH}, {given}}}"));
        lab.run(&format!("{TUNE_KNOB}{candidates}"));
        lab.none_where("status NOT IN ('ok', 'skipped')");
        assert_eq!(times_as_tuned(&lab), [time], "{given}");
        let script = lab.read("halobench-out/tuned/m/env.sh");
        assert_eq!(script.ends_with("\nunset KNOB\n"), time == "100", "{script}");
    }
}

#[test]
fn each_build_has_its_own_answer_and_keeps_it_through_a_race_of_another() {
    let lab = with_knob(&format!(
        "a: {{{MPICH}, env: {{OTHER: 2000}}}}, b: {{{MPICH}, env: {{OTHER: 3000}}}}"
    ));
    lab.run(&format!("{TUNE_KNOB}2000,3000"))
        .exits(0)
        .prints("b has an answer of its own. Best: env.KNOB=3000");
    lab.run("tune suite.yaml --no-report --over env.NEW --set env.NEW=1 --mpi b --site halobench-out/tuned.yaml").exits(0);
    assert_eq!(times_as_tuned(&lab), ["10", "10"]);
}

#[test]
fn tune_races_methods_with_the_default_among_them() {
    let lab = Lab::with_site(&format!("mpi: {{a: {{{OPEN_MPI}}}}}"));
    lab.write(
        "suite.yaml",
        "{budget: 3s, sweep: {axis: x, size: 32, method: [packed, direct, copy]}}",
    );
    let result = lab.run("tune suite.yaml --over method --format json --no-report").exits(0).json();
    assert_eq!(result["overall"]["default"], json!({"method": "datatype"}));
    assert_eq!(
        lab.query("SELECT DISTINCT method FROM results ORDER BY 1"),
        ["datatype", "direct", "packed"]
    );
    assert!(!lab.path("halobench-out/tuned.yaml").exists());
}
