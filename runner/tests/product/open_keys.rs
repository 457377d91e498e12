//! The model is open: a key needs no code in the store, the filters, the verdicts or the plots.

use halobench_analysis::{CompareOptions, compare};
use halobench_dataset::{Dataset, Detail, Run};
use halobench_model::{Better, Measurement, Scope};
use halobench_results::{Access, Database, Record};
use serde_json::json;

use crate::support::Lab;
use crate::verdicts::import;

#[test]
fn a_parameter_that_no_crate_names_is_stored_filtered_compared_and_drawn() {
    let lab = Lab::new();
    let rows = |(smoother, levels, time): (&str, u32, f64)| {
        vec![
            (
                json!({"size": 8, "parameters": {"smoother": smoother, "it's \"levels\"": levels}}),
                time
            );
            4
        ]
    };
    import(
        &lab,
        [("ilu", 2, 10.0), ("ilu", 10, 20.0), ("sor,2", 2, 15.0), ("sor,2", 10, 20.0)]
            .map(rows)
            .concat(),
    );

    assert_eq!(
        lab.query("SELECT value, count(*) FROM parameters WHERE name = 'smoother' GROUP BY 1"),
        ["ilu|8", "sor,2|8"]
    );
    let exported = lab.run("export --format jsonl").out;
    assert!(exported.contains(r#""parameters":{"it's \"levels\"":"2","smoother":"ilu"}"#));
    lab.write("rows.jsonl", &exported);
    lab.run("import rows.jsonl --db imported.db").exits(0);
    lab.run("merge imported.db --db merged.db").exits(0);
    assert_eq!(lab.run("export --format jsonl --db merged.db").out, exported);

    let levels = r#"'it'"'"'s "levels"'"#;
    for (condition, rows) in [
        ("smoother=sor,2".into(), 8),
        ("smoother!=ilu".into(), 8),
        (format!("{levels}'>9'"), 8),
        (format!("{levels}=2"), 8),
    ] {
        assert_eq!(
            lab.run(&format!("export --format jsonl --where {condition}"))
                .exits(0)
                .out
                .lines()
                .count(),
            rows
        );
    }
    lab.run("show --where smother=ilu").exits(2).says("did you mean `smoother`");

    let points =
        lab.run("compare --by smoother --baseline ilu --format json").exits(3).json()["points"]
            .clone();
    assert_eq!([&points[0]["verdict"], &points[1]["verdict"]], ["slower", "same"]);
    assert_eq!(points[0]["parameters"], json!({"smoother": "sor,2", "it's \"levels\"": "2"}));

    lab.run(&format!("plot --x {levels} --y time_us --by smoother --name levels")).exits(0);
    let svg = lab.read("halobench-out/plots/levels.svg");
    assert!(
        svg.contains("\nsmoother=ilu\n")
            && svg.contains("\nsmoother=sor,2\n")
            && svg.contains("levels")
    );
}

/// Dropping a key's column gives the database that a release from before that key would have left.
#[test]
fn a_newly_declared_key_gets_its_column_and_its_default_with_no_migration() {
    let lab = Lab::new();
    import(
        &lab,
        [json!({"size": 8}), json!({"size": 8, "backend": "cuda"})].map(|keys| (keys, 5.0)),
    );
    let older = "DROP VIEW results; ALTER TABLE cases DROP COLUMN pages; CREATE VIEW results AS SELECT id FROM outcomes";
    lab.database().execute_batch(older).unwrap();
    assert_eq!(
        lab.run("export --format jsonl --where pages=normal").exits(0).out.lines().count(),
        1
    );
    lab.run("accept").exits(0);
    assert_eq!(
        lab.query("SELECT backend, pages FROM results ORDER BY id"),
        ["host|normal", "cuda|"]
    );
}

#[test]
fn a_measurement_keeps_its_direction_and_scope_and_is_compared_by_them() {
    let lab = Lab::new();
    let mut database = Database::create(&lab.path("own.db"), Access::PRIVATE).unwrap();
    let measurements = |rate| {
        let of = |scope, value| Measurement { scope, ..Measurement::new("solves", value, "1/s") };
        vec![of(Scope::World, rate), of(Scope::Rank(1), 3.0), of(Scope::Pair(1, 0), 4.0)]
    };
    let case = serde_json::from_value(json!({"workload": "halo", "size": 8})).unwrap();
    let rows = (1..=4).flat_map(|repeat| [("old", 100.0, repeat), ("new", 50.0, repeat)]);
    let template = Record::new(case, "", 0);
    let stored = database.write(|writer| {
        let (run, _) = writer.run(&Run::new("m", jiff::Timestamp::now(), None, "s"))?;
        let record = |(mpi, rate, repeat): (&str, f64, i64)| Record {
            mpi: mpi.into(),
            repeat,
            measurements: measurements(rate),
            ..template.clone()
        };
        rows.map(record).try_for_each(|record| writer.record(run, &record, false).map(drop))
    });
    stored.unwrap();

    let runs = database.runs().unwrap();
    let row = &database.groups(&runs[0], Detail::Metrics).unwrap()[1].rows[0];
    assert_eq!(
        (&row.measurements, row.measurements[0].better),
        (&measurements(50.0)[..1].to_vec(), Some(Better::Higher))
    );
    lab.run("merge own.db").exits(0);
    assert_eq!(
        lab.query("SELECT DISTINCT rank, peer, value FROM outcome_metrics WHERE rank >= 0"),
        ["1|-1|3", "1|0|4"]
    );
    let (by, baseline, metric) = (halobench_model::Key::Mpi, "old".into(), "solves".into());
    let options = CompareOptions { by, baseline, metric, margin: 0.05, ignore: vec![] };
    let judgement = compare(&database, &runs, &options).unwrap().findings.points[0].judgement;
    assert_eq!(
        (judgement.verdict.to_string(), judgement.ratio.map(f64::round)),
        ("slower".into(), Some(2.0))
    );
}

#[test]
fn a_bound_on_a_parameter_takes_only_numbers() {
    let lab = Lab::new();
    let row = |levels| (json!({"size": 8, "parameters": {"levels": levels}}), 5.0);
    import(&lab, ["2", "2.50", "7", "auto"].map(row));
    assert_eq!(lab.run("export --format jsonl --where 'levels<5'").exits(0).out.lines().count(), 2);
    lab.run("show --where 'levels<few'").exits(2).says("not a number");
}

#[test]
fn a_log_that_was_imported_before_a_key_was_declared_is_not_imported_twice() {
    let lab = Lab::new();
    lab.write("osu.log", "# OSU MPI Latency Test v7.4\n# Size Latency (us)\n8 1.50\n");
    lab.run("import osu.log").exits(0).prints("1 new");
    let older = "DROP VIEW results; ALTER TABLE cases DROP COLUMN pages; CREATE VIEW results AS SELECT id FROM outcomes";
    lab.database().execute_batch(older).unwrap();
    lab.run("import osu.log").exits(0).prints(" 0 new");
    assert_eq!(lab.query("SELECT count(*), count(pages) FROM results"), ["1|0"]);
}
