//! A database of an earlier format, and the histories that span an upgrade.

use std::fs;

use serde_json::json;

use crate::support::Lab;
use crate::verdicts::{import, nights};

/// The released fixture, and an imported run whose row shares a case with the measured ones.
fn format_1() -> Lab {
    let lab = Lab::new();
    fs::create_dir(lab.path("halobench-out")).unwrap();
    lab.database().execute_batch(include_str!("../fixtures/format_1.sql")).unwrap();
    let imported = "INSERT INTO runs (id, uid, machine, started, suite) VALUES (2, 'u', 'example', '2020-01-01T00:00:00Z', 'old.jsonl');
        INSERT INTO outcomes (run, case_id, mpi, repeat, status, time_us) VALUES (2, 1, 'mpich', 1, 'ok', 4.0)";
    lab.database().execute_batch(imported).unwrap();
    lab
}

fn migrate(lab: &Lab) {
    lab.run("merge halobench-out/results.db").exits(0).says("migrated");
}

#[test]
fn only_a_command_that_writes_migrates_and_it_keeps_a_copy() {
    for (format, lab) in [(1, format_1()), (2, format_2())] {
        let dump = |name: &str| {
            lab.shell(&format!("sqlite3 halobench-out/{name} .dump 'PRAGMA user_version'"))
                .exits(0)
                .out
        };
        let (bytes, contents) =
            (fs::read(lab.path("halobench-out/results.db")).unwrap(), dump("results.db"));
        for line in [
            "runs",
            "show",
            "export",
            "report",
            "plot --run 1",
            "check",
            "prune --older-than 1s --dry-run",
        ] {
            assert_eq!(lab.run(line).err, "");
        }
        assert!(fs::read(lab.path("halobench-out/results.db")).unwrap() == bytes);
        migrate(&lab);
        assert_eq!(dump(&format!("results.db.format-{format}")), contents);
        lab.run("accept 1").exits(0);
        // Debian 12's own SQLite misjudges some table layouts.
        assert_eq!(
            lab.shell("sqlite3 halobench-out/results.db 'PRAGMA integrity_check'").out,
            "ok\n"
        );
    }
}

#[test]
fn the_migrations_change_only_what_the_docs_say() {
    let lab = format_1();
    let names = lab.query("SELECT name FROM pragma_table_info('results')");
    let kept = |name: &String| match name.as_str() {
        "duplex_gbps" => "iif(op = 'latency', NULL, duplex_gbps)".into(),
        "data" => "coalesce(data, 'static')".into(),
        "method" => "coalesce(method, 'mpi')".into(),
        name => format!("\"{name}\""),
    };
    let results = format!(
        "SELECT {} FROM results ORDER BY id",
        Vec::from_iter(names.iter().map(kept)).join(", ")
    );
    let views =
        [&results, "SELECT * FROM metrics", "SELECT * FROM samples", "SELECT * FROM provenance"];
    let before = views.map(|sql| lab.query(sql));
    migrate(&lab);
    assert_eq!(views.map(|sql| lab.query(sql)), before);
    assert!(lab.query("SELECT name FROM pragma_table_info('results')").starts_with(&names));
    assert_eq!(
        lab.query("SELECT run, pages, count(*) FROM results GROUP BY 1, 2"),
        ["1|huge|6", "2||1"]
    );
    lab.none_where("op = 'latency' AND duplex_gbps IS NOT NULL");
    assert_eq!(lab.query("PRAGMA foreign_key_check"), [""; 0]);
}

#[test]
fn an_unfinished_run_of_format_1_resumes_with_its_own_cases() {
    let lab = format_1();
    // The library that measured the fixture may have been built again since.
    lab.database().execute("DELETE FROM outcomes WHERE run = 1 AND status = 'ok'", []).unwrap();
    migrate(&lab);
    let cases = lab.query("SELECT count(*) FROM cases");
    lab.write(
        "site.yaml",
        "machine: example\nmpi: {mpich: {mpicc: mpicc.mpich, launcher: mpirun.mpich}}",
    );
    lab.run("resume --site site.yaml --no-report").exits(0);
    assert_eq!(lab.query("SELECT count(*) FROM cases"), cases);
    assert_eq!(
        lab.query("SELECT workload, method, pages, suite, count(*) FROM results WHERE run = 1 AND status = 'ok' GROUP BY 1"),
        ["halo|packed|huge|format-1|2", "p2p|mpi|huge|format-1|2"]
    );
}

pub fn format_2() -> Lab {
    let lab = Lab::new();
    fs::create_dir(lab.path("halobench-out")).unwrap();
    lab.database().execute_batch(include_str!("../fixtures/format_2.sql")).unwrap();
    lab
}

#[test]
fn parameters_that_have_become_keys_move_to_their_columns() {
    let lab = format_2();
    let rows = [
        (
            901,
            "'p2p', 'put_latency', NULL",
            r#"'{"synchronization":"fence","window_creation":"allocate"}'"#,
        ),
        (902, "'p2p', 'latency', NULL", r#"'{"calls":"persistent","topology":"ring"}'"#),
        (903, "'collective', 'gatherv', 'single'", "NULL"),
        (904, "'collective', 'ireduce_scatter', NULL", r#"'{"transport":"mine"}'"#),
        (905, "'p2p', 'uniband', NULL", "NULL"),
    ];
    for (id, keys, parameters) in rows {
        let sql = format!(
            "INSERT INTO cases (id, workload, op, threads, ranks, size, shape, backend, parameters) VALUES ({id}, {keys}, 2, 8, '8', 'host', {parameters});
             INSERT INTO outcomes (run, case_id, mpi, repeat, status, time_us) VALUES (1, {id}, 'old', 1, 'ok', 4.0)"
        );
        lab.database().execute_batch(&sql).unwrap();
    }
    lab.shell("sqlite3 -json halobench-out/results.db \"SELECT * FROM results WHERE mpi = 'old'\" > old.json").exits(0);
    migrate(&lab);
    let keys = "SELECT op, calls, synchronization, window_creation, counts, parameters FROM results WHERE mpi = 'old' ORDER BY op";
    let expected = [
        "gatherv|plain|||uneven|",
        r#"ireduce_scatter||||equal|{"transport":"mine"}"#,
        r#"latency|persistent||||{"program.topology":"ring"}"#,
        "put_latency||fence|allocate||",
        "uniband|||||",
    ];
    assert_eq!(lab.query(keys), expected);
    assert_eq!(
        lab.run("show 1 --where transport=mine --format json").exits(0).json()["points"][0]["reduce"],
        "sum"
    );

    // What the earlier release exported gives the same rows.
    let (fresh, mut lines) = (Lab::new(), String::new());
    for mut row in serde_json::from_str::<Vec<serde_json::Value>>(&lab.read("old.json")).unwrap() {
        row["parameters"] =
            serde_json::from_str(row["parameters"].as_str().unwrap_or("null")).unwrap();
        lines += &format!("{row}\n");
    }
    fresh.write("old.jsonl", lines);
    fresh.run("import old.jsonl").exits(0);
    assert_eq!(fresh.query(keys), expected);
}

#[test]
fn rows_of_format_2_stay_static_and_their_run_resumes() {
    let lab = format_2();
    let views =
        ["id, run, time_us FROM results", "* FROM metrics", "* FROM samples", "* FROM accepted"];
    let contents = || views.map(|view| lab.query(&format!("SELECT {view}")));
    let before = contents();
    lab.write("osu.log", "# OSU MPI Latency Test v5.6.3\n# Size Latency (us)\n8 0.25\n16 0.27\n");
    lab.run("import osu.log --mpi osu --machine example --date 2024-03-31")
        .exits(0)
        .prints(" 0 new");
    assert_eq!(contents(), before);
    // The library that measured the fixture may have been built again since.
    lab.database().execute("DELETE FROM outcomes WHERE run = 1 AND status = 'ok'", []).unwrap();
    lab.run("resume --no-report").exits(0);
    assert_eq!(
        lab.query("SELECT run, workload, op, data, count(*) FROM results WHERE status = 'ok' GROUP BY 1, 2, 3, 4"),
        ["1|collective|barrier||2", "1|collective|bcast|static|2", "1|halo||static|2", "1|p2p|latency|static|2", "2|p2p|latency|static|2"]
    );
}

#[test]
fn imported_rows_that_do_not_say_are_static() {
    let lab = Lab::new();
    let exported =
        r#""nodes_asked": null, "iters_asked": null, "warmup_asked": null, "data": null"#;
    let rows = [
        "",
        r#""data": "fresh","#,
        r#""workload": "p2p","#,
        &format!(r#""workload": "collective", {exported},"#),
    ];
    lab.write(
        "rows.jsonl",
        String::from_iter(rows.map(|keys| format!("{{{keys} \"size\": 8, \"time_us\": 1}}\n"))),
    );
    lab.write("osu.log", "# OSU MPI Latency Test v5.6.3\n# Size Latency (us)\n8 0.25\n");
    lab.run("import rows.jsonl osu.log").exits(0);
    lab.run("import osu.log --set data=fresh").exits(0);
    assert_eq!(
        lab.query("SELECT data FROM results ORDER BY id"),
        ["static", "fresh", "static", "static", "static", "fresh"]
    );
}

#[test]
fn every_command_and_json_key_of_format_1_still_works() {
    fn paths(value: &serde_json::Value, path: &str) -> Vec<String> {
        match value {
            serde_json::Value::Object(fields) => fields
                .iter()
                .flat_map(|(name, value)| paths(value, &format!("{path}.{name}")))
                .collect(),
            serde_json::Value::Array(items) => {
                items.iter().flat_map(|item| paths(item, &format!("{path}[]"))).collect()
            }
            _ => vec![path.to_owned()],
        }
    }
    for line in include_str!("../fixtures/format_1_commands.txt")
        .lines()
        .filter(|line| !line.starts_with('#'))
    {
        let [status, command, keys] = line.split('|').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let lab = format_1();
        let ran = lab.run(command).exits(status.parse().unwrap());
        if !keys.is_empty() {
            let first =
                serde_json::Deserializer::from_str(&ran.out).into_iter().next().unwrap().unwrap();
            let found = paths(&first, "");
            keys.split(' ')
                .for_each(|key| assert!(found.iter().any(|path| path == key), "{command}: {key}"));
        }
    }
}

#[test]
fn merging_an_old_database_leaves_it_as_it_is() {
    let lab = format_1();
    let before = fs::read(lab.path("halobench-out/results.db")).unwrap();
    lab.run("merge halobench-out/results.db --db all.db").exits(0).prints("2 new runs, 7 new rows");
    assert_eq!(fs::read(lab.path("halobench-out/results.db")).unwrap(), before);
    // A read-only archive opens too, and takes no rows that it would lose.
    let archive = "mount --bind -o ro halobench-out halobench-out";
    lab.write("row", r#"{"size": 8, "time_us": 1}"#);
    lab.shell(&format!(
        "unshare -rm bash -c '{archive} && $halobench show && ! $halobench import row'"
    ))
    .exits(0);
}

#[test]
fn an_export_of_format_2_adds_nothing_after_the_upgrade() {
    let lab = format_2();
    let old_row = |line: &str| {
        let mut row: serde_json::Value = serde_json::from_str(line).unwrap();
        if row["workload"] != "halo" {
            (row["method"], row["data"]) = (json!(null), json!(null));
        }
        row.as_object_mut().unwrap().remove("suite");
        format!("{row}\n")
    };
    lab.write(
        "old.jsonl",
        String::from_iter(lab.run("export --format jsonl").out.lines().map(old_row)),
    );
    lab.run("import old.jsonl").exits(0).prints(" 0 new");
    lab.run("import old.jsonl --db copy.db").exits(0);
    lab.run("merge halobench-out/results.db --db copy.db")
        .exits(0)
        .prints("0 new runs, 0 new rows");
}

#[test]
fn a_history_of_unknown_pages_goes_on_and_one_of_other_pages_is_missed() {
    for (earlier, status, nights_read, absent) in [(json!(null), 3, 8, 0), (json!("huge"), 1, 0, 3)]
    {
        let lab = Lab::new();
        nights(&lab, 9, |night, size| match night {
            9 => (json!({"pages": "normal"}), if size == 8 { 15.0 } else { 10.0 }),
            _ => (json!({"pages": earlier}), 10.0),
        });
        let result = lab.run("check --format json").exits(status).json();
        assert_eq!(result["points"][0]["nights"], nights_read);
        assert_eq!(result["absent"].as_array().unwrap().len(), absent);
        let compared = lab.run("compare --by run --baseline previous --format json").json();
        assert_eq!(compared["points"].as_array().unwrap().len(), 3);
        assert_eq!(compared["overall"][0]["differences"][0]["after"], "normal");
    }
}

#[test]
fn unknown_pages_pair_and_plot_with_any_and_known_ones_stay_apart() {
    let lab = Lab::new();
    let row = |mpi: &str, pages: Option<&str>, size: u32, time| {
        (json!({"mpi": mpi, "pages": pages, "size": size, "axis": "z"}), time)
    };
    let rows = |size| {
        [
            row("log", None, size, 10.0),
            row("ours", Some("normal"), size, 10.0),
            row("ours", Some("huge"), size, 5.0),
        ]
    };
    import(&lab, [8, 16].map(rows).concat());
    let pairs = |line: &str| {
        let points =
            lab.run(&format!("compare {line} --where size=8 --format json")).json()["points"]
                .clone();
        Vec::from_iter(
            points
                .as_array()
                .unwrap()
                .iter()
                .map(|point| format!("{:.1}", point["ratio"].as_f64().unwrap())),
        )
    };
    assert_eq!(pairs("--baseline log"), ["1.0", "0.5"]);
    assert_eq!(pairs("--baseline ours"), ["1.0"]);
    assert_eq!(pairs("--by pages --baseline normal"), ["0.5"]);
    lab.run("plot --y time_us --name all").exits(0);
    let svg = lab.read("halobench-out/plots/all.svg");
    assert!(
        svg.contains("\nlog\n") && svg.contains("ours, pages=huge") && !svg.contains("\npages=")
    );
}

#[test]
fn retries_survive_when_two_copies_of_an_imported_run_are_joined() {
    let lab = Lab::new();
    let row =
        |outcome| format!(r#"{{"started": "2024-03-31", "size": 8, "repeat": 1, {outcome}}}"#);
    let wrong = row(r#""status": "wrong", "reason": "cell 3""#);
    lab.write("both.jsonl", format!("{}\n{wrong}\n", row(r#""time_us": 2.5"#)));
    lab.write("wrong.jsonl", format!("{wrong}\n"));
    lab.run("import both.jsonl --db both.db").exits(0);
    lab.run("import wrong.jsonl").exits(0);
    lab.run("merge both.db").exits(0);
    let sql = "SELECT results.status, retries.status, retries.time_us FROM results LEFT JOIN retries ON result = id";
    assert_eq!(lab.query(sql), ["wrong|ok|2.5"]);
}
