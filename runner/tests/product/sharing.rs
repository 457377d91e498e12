//! Giving results to someone else: part of a database, or an export that is judged as the database is.

use serde_json::Value as Json;

use crate::support::{Lab, MPICH, OPEN_MPI};

/// The output of `line` on the database, and on an import of its export.
fn here_and_there(lab: &Lab, line: &str) -> [(i32, Json); 2] {
    ["halobench-out", "there"].map(|out| {
        let ran = lab.run(&format!("{line} --format json --out {out}"));
        (ran.status, ran.json())
    })
}

#[test]
fn an_export_gives_the_verdicts_of_its_database() {
    let lab = Lab::with_site(&format!(
        "oversubscribe: true\nmpi: {{openmpi: {{{OPEN_MPI}}}, mpich: {{{MPICH}}}}}"
    ));
    lab.sweep("{repeats: 1, sweep: {workload: links, ranks: 3, iters: 2}}").exits(0);
    lab.sweep(
        "repeats: auto\nbudget: 6s\nmargin: 20%\nsampling: 2ms\napplication_time: 1
sweep: {workload: p2p, size: [8, 64KiB], weight: 1000}
expect: {where: size=8, time_us: {max: 0.001}}",
    )
    .exits(0);
    lab.run("accept --note agreed").exits(0);
    lab.shell("$halobench export --format jsonl > all.jsonl").exits(0);
    assert_eq!(lab.run("import all.jsonl --out there").exits(0).err, "");
    for line in ["compare --baseline openmpi", "check", "diagnose 1", "best --over mpi"] {
        let [here, there] = here_and_there(&lab, line);
        assert_eq!(here, there, "{line}");
    }
    let [(_, compared), _] = here_and_there(&lab, "compare --baseline openmpi");
    assert!(compared["sequential"] == true && compared["overall"][0]["application"].is_object());
    assert!(compared["overall"][0]["differences"].to_string().contains("mca_settings"));
    assert_eq!(
        lab.shell("sqlite3 there/results.db 'SELECT DISTINCT note FROM accepted'").out,
        "agreed\n"
    );

    lab.shell("$halobench export --run 2 | $halobench import - --out table").exits(0);
    let of_table = lab.run("compare --baseline openmpi --format json --out table").json();
    let bounds = |all: &Json| {
        Vec::from_iter(all["points"].as_array().unwrap().iter().map(|own| own["high"].clone()))
    };
    assert_eq!((bounds(&of_table), &of_table["margin"]), (bounds(&compared), &compared["margin"]));

    let last: Json = lab.read("all.jsonl").lines().last().unwrap().parse().unwrap();
    assert!(last["provenance"]["cpu"].is_string());
    lab.run("import all.jsonl").exits(0).prints(" 0 new");
    lab.shell("$halobench export --format jsonl --where size=8 | $halobench import - --out part")
        .exits(0);
    assert!(!lab.run("runs --out part").exits(0).out.contains("unfinished"));
}

#[test]
fn csv_has_the_metrics_and_gives_them_back() {
    let lab = Lab::new();
    let metrics = r#"{"p99_us": {"value": 7.5, "unit": "us"}, "gflops": {"value": 3, "unit": "GFLOP/s"}, "score": {"value": 2, "better": "higher"}}"#;
    lab.write("rows.jsonl", format!("{{\"size\": 8, \"time_us\": 5, \"metrics\": {metrics}}}\n{{\"size\": 16, \"time_us\": 6}}"));
    lab.run("import rows.jsonl").exits(0);
    let table = lab.run("export").exits(0).out;
    let ends = [",gflops (GFLOP/s),p99_us,score () higher", ",3.0,7.5,2.0", ",,,"];
    assert!(table.lines().zip(ends).all(|(line, end)| line.ends_with(end)), "{table}");
    lab.write("rows.csv", table);
    assert_eq!(lab.run("import rows.csv --out there").exits(0).err, "");
    let [here, there] =
        ["halobench-out", "there"].map(|out| lab.run(&format!("export --out {out}")).out);
    assert_eq!(here, there);
}

#[test]
fn merge_takes_only_the_runs_that_are_named() {
    let lab = Lab::new();
    for label in ["one", "two", "three"] {
        lab.write("rows.jsonl", format!(r#"{{"label": "{label}", "size": 8, "time_us": 5}}"#));
        lab.run("import rows.jsonl --db all.db").exits(0);
    }
    lab.run("merge all.db --run 1,three")
        .exits(0)
        .prints("2 new runs")
        .prints("they are runs 1 to 2 here");
    assert_eq!(lab.query("SELECT label FROM results ORDER BY run"), ["one", "three"]);
    lab.run("merge all.db --run 7").exits(1).says("there is no run `7`");
}
