//! Reading never changes a database, even where a writer's locks cannot be seen or the writer is dead.

use std::fs;
use std::io::Write;
use std::process::{Child, Stdio};

use rustix::process::Signal;

use crate::nothing_lost::{await_a_row, end, start};
use crate::support::{Lab, MPICH, eventually};

fn on_another_node(lab: &Lab) -> String {
    format!("LD_PRELOAD={} $halobench", lab.library("cc", "hidden_locks.c").display())
}

fn files(lab: &Lab) -> [Option<Vec<u8>>; 2] {
    ["db", "db-journal"]
        .map(|ending| fs::read(lab.path(&format!("halobench-out/results.{ending}"))).ok())
}

/// A lab with one row, and a writer in the middle of a transaction that has already changed the file.
fn with_open_transaction() -> (Lab, Child) {
    let lab = Lab::new();
    lab.write("row.jsonl", r#"{"size": 8, "time_us": 1}"#);
    lab.run("import row.jsonl").exits(0);
    let mut writer = lab
        .program("sqlite3")
        .arg("halobench-out/results.db")
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    let sql = "PRAGMA cache_size = 1; BEGIN; UPDATE outcomes SET time_us = 2; UPDATE runs SET label = hex(zeroblob(99000));";
    writeln!(writer.stdin.as_mut().unwrap(), "{sql}\n.shell touch begun").unwrap();
    eventually("the transaction is open", 20, || lab.path("begun").exists());
    (lab, writer)
}

#[test]
fn a_reader_leaves_a_live_writers_journal_alone_and_sees_the_last_commit() {
    let (lab, mut writer) = with_open_transaction();
    let (before, halobench) = (files(&lab), on_another_node(&lab));
    for line in [
        "runs",
        "show",
        "check",
        "report",
        "delete 1 --dry-run",
        "merge halobench-out/results.db --db all.db",
    ] {
        lab.shell(&format!("{halobench} {line}")).exits(0);
    }
    lab.shell(&format!("{halobench} export --format jsonl")).prints(r#""time_us":1.0"#);
    assert!(before[1].is_some() && files(&lab) == before);
    writeln!(writer.stdin.take().unwrap(), "COMMIT;").unwrap();
    assert!(writer.wait().unwrap().success());
    assert_eq!(
        lab.query("SELECT time_us, integrity_check FROM results, pragma_integrity_check"),
        ["2|ok"]
    );
}

#[test]
fn a_read_only_user_can_read_after_a_writer_was_killed() {
    let (lab, mut writer) = with_open_transaction();
    writer.kill().and_then(|()| writer.wait()).unwrap();
    let archive = "mount --bind -o ro halobench-out halobench-out";
    lab.shell(&format!("unshare -rm bash -c '{archive} && $halobench export --format jsonl'"))
        .exits(0)
        .prints(r#""time_us":1.0"#);
}

#[test]
fn nothing_writes_beside_a_job_whose_locks_are_hidden_and_readers_cost_it_no_row() {
    let lab = Lab::with_site(&format!("mpi: {{a: {{{MPICH}}}}}"));
    lab.write(
        "suite.yaml",
        "{repeats: 900, sweep: {ranks: 1, axis: [x, y, z], size: [8, 9, 10, 11], iters: 2}}",
    );
    lab.write("row.jsonl", r#"{"size": 8, "time_us": 1}"#);
    let (halobench, runner) = (on_another_node(&lab), start(&lab, "run suite.yaml"));
    await_a_row(&lab);
    for line in [
        "import row.jsonl",
        "accept",
        "resume",
        "delete 1",
        "prune --older-than 1s",
        "run suite.yaml",
    ] {
        lab.shell(&format!("{halobench} {line}")).exits(1).says("may be writing to it");
    }
    let rows = || lab.shell(&format!("{halobench} export")).exits(0).out.lines().count();
    let counts = Vec::from_iter((0..60).map(|_| rows()));
    assert!(counts.is_sorted(), "{counts:?}");
    assert_eq!(end(&lab, runner, Signal::KILL), None);
    assert_eq!(lab.query("SELECT count(*) = max(id) FROM results"), ["1"]);
    lab.shell(&format!("{halobench} import row.jsonl")).exits(0);
}

#[test]
fn a_sweep_that_cannot_open_the_database_yet_waits_and_says_so() {
    let lab = Lab::with_site(&format!("mpi: {{a: {{{MPICH}}}}}"));
    lab.sweep("{repeats: 1, sweep: {size: 8}}").exits(0);
    let holder = lab.database();
    holder.execute_batch("BEGIN EXCLUSIVE").unwrap();
    let log = fs::File::create(lab.path("log")).unwrap();
    let mut runner = lab
        .command("run suite.yaml --no-report")
        .stdout(Stdio::null())
        .stderr(log)
        .spawn()
        .unwrap();
    eventually("the patient handler speaks", 60, || {
        lab.read("log").contains("waiting for another process")
    });
    drop(holder);
    assert!(runner.wait().unwrap().success());
}
