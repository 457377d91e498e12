//! The rules of docs/architecture.md that a compiler does not hold.

use halobench_model::Key;

use crate::support::{Lab, repository};

#[test]
fn the_runner_links_neither_mpi_nor_a_gpu_library() {
    let libraries = Lab::new().shell("ldd $halobench").exits(0).out;
    assert!(
        libraries.contains("libc.so")
            && !["mpi", "cuda", "hip", "ccl", "shmem"].iter().any(|name| libraries.contains(name)),
        "{libraries}"
    );
}

#[test]
fn unsafe_code_is_allowed_only_in_two_modules() {
    let found = |lint| {
        Lab::new()
            .shell(&format!(
                "cd '{}' && grep -rlF '{lint}(unsafe_code)' */src | sort",
                repository().display()
            ))
            .out
    };
    assert_eq!(found("allow"), "worker/src/memory/mod.rs\nworker/src/transport/mod.rs\n");
    assert_eq!(found("deny"), "worker/src/main.rs\n");
    assert_eq!(
        found("forbid"),
        "analysis/src/lib.rs\ndataset/src/lib.rs\nmodel/src/lib.rs\nplots/src/lib.rs\nreport/src/lib.rs\nresults/src/lib.rs\nrunner/src/main.rs\n"
    );
}

#[test]
fn every_suite_key_is_a_column_and_a_filter() {
    let lab = Lab::new();
    lab.write("rows.jsonl", r#"{"size": 8, "time_us": 1}"#);
    lab.run("import rows.jsonl").exits(0);
    let columns = lab.query("SELECT name FROM pragma_table_info('results')");
    assert!(Key::ALL.iter().all(|key| columns.contains(&key.name().to_owned())));
    lab.run(
        &columns
            .iter()
            .fold("export".to_owned(), |line, column| format!("{line} --where {column}=")),
    )
    .exits(0);
}

/// Each released format has a dump in `fixtures`, which must go on opening whole.
#[test]
fn databases_of_every_format_open() {
    let lab = Lab::new();
    std::fs::create_dir(lab.path("halobench-out")).unwrap();
    lab.database().execute_batch(include_str!("../fixtures/format_1.sql")).unwrap();
    let counts = "SELECT (SELECT count(*) FROM results), (SELECT count(*) FROM samples), (SELECT count(*) FROM metrics)";
    let before = lab.query(counts);
    lab.run("show").exits(0).prints("MPICH");
    lab.run("report").exits(0);
    assert_eq!(lab.query(counts), before);
    lab.write("site.yaml", "mpi: {mpich: {}}");
    lab.run("resume --site site.yaml --no-report").exits(0).says("nothing is missing");
}

#[test]
fn storage_pairing_and_estimation_name_no_suite_key() {
    let names = Vec::from_iter(Key::ALL.iter().map(|key| format!("{key:?}"))).join("|");
    let search = |folders: &str| {
        let source = "sed '/^#\\[cfg(test)\\]/,$d'";
        let files = format!(
            "cd '{}' && find {folders} -name '*.rs' | xargs -n1 {source}",
            repository().display()
        );
        Lab::new().shell(&format!("{files} | grep -E '\\bKey::(\\*|\\{{|({names})\\b)'"))
    };
    let folders = "results/src/{store,rows} analysis/src/{pairing.rs,sides.rs,statistics,tuning} plots/src runner/src/schedule/scheduler.rs";
    let found = search(folders).exits(1);
    assert_eq!((&*found.out, &*found.err), ("", ""));
    // The readers of other tools' logs must name the keys that they find, and so must the rules.
    search("results/src/formats").exits(0);
    search("analysis/src/rules.rs").exits(0);
}

#[test]
fn analysis_and_report_reach_neither_sql_nor_files() {
    let search = |folders: &str| {
        let pattern = r"rusqlite|halobench_results|\b(fs|io|process|env)::|println!";
        Lab::new()
            .shell(&format!("cd '{}' && grep -rnE '{pattern}' {folders}", repository().display()))
    };
    assert_eq!(search("{analysis,dataset,plots,report}/src").exits(1).out, "");
    search("results/src").exits(0);
}
