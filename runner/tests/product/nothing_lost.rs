//! Interruptions, resuming, full disks, and many writers.

use std::process::{Child, Stdio};
use std::time::Duration;
use std::{fs, thread};

use rustix::process::{Pid, Signal, kill_process};

use crate::faults::faulty;
use crate::support::{Lab, MPICH, eventually};

const LONG: &str = "{repeats: 12, sweep: {axis: [x, z], size: [48, 64, 80], halo: [1, 99]}}";

fn lab_with(suite: &str) -> Lab {
    let lab = Lab::with_both_mpis();
    lab.write("suite.yaml", suite);
    lab.run("build").exits(0);
    lab
}

/// The workers are built first, so that no wait for the run includes their build.
pub fn start(lab: &Lab, line: &str) -> Child {
    lab.run("build");
    lab.command(line).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

pub fn await_a_row(lab: &Lab) {
    eventually("a first row", 60, || {
        lab.run("export --format jsonl --where status=ok").out.lines().count() > 0
    });
}

pub fn end(lab: &Lab, mut runner: Child, signal: Signal) -> Option<i32> {
    kill_process(Pid::from_child(&runner), signal).unwrap();
    let status = runner.wait().unwrap().code();
    eventually("no rank is left", 6, || lab.processes().is_empty());
    assert_eq!(lab.query("PRAGMA integrity_check"), ["ok"]);
    status
}

#[track_caller]
fn each_row_once(lab: &Lab, rows: usize) {
    let sql = "SELECT count(*), count(DISTINCT run || mpi || ranks || axis || size || '/' || halo || '/' || repeat), sum(status IN ('ok', 'skipped')) FROM results";
    assert_eq!(lab.query(sql), [format!("{rows}|{rows}|{rows}")]);
}

#[test]
fn twenty_kills_lose_and_double_nothing() {
    let (lab, mut random) = (lab_with(LONG), fastrand::Rng::with_seed(20));
    let mut runner = start(&lab, "run suite.yaml --no-report");
    await_a_row(&lab);
    fs::remove_file(lab.path("suite.yaml")).unwrap();
    let mut kept = Vec::new();
    for _ in 0..20 {
        thread::sleep(Duration::from_millis(random.u64(0..550)));
        end(&lab, runner, Signal::KILL);
        lab.run("runs").prints("unfinished");
        let rows = lab.query("SELECT id, time_us FROM results ORDER BY id");
        assert!(rows.starts_with(&kept));
        (kept, runner) = (rows, start(&lab, "resume --no-report"));
    }
    assert!(runner.wait().unwrap().success());
    each_row_once(&lab, 288);
    lab.run("resume --no-report").exits(0).says("nothing is missing");
    each_row_once(&lab, 288);
}

#[test]
fn a_signal_stops_cleanly_and_a_live_run_cannot_be_resumed() {
    let lab = lab_with(&LONG.replace("12", "100"));
    let runner = start(&lab, "run suite.yaml");
    await_a_row(&lab);
    lab.run("resume").exits(1).says("still being measured");
    assert_eq!(end(&lab, runner, Signal::INT), Some(130));
    let runner = start(&lab, "resume");
    eventually("a launch", 30, || lab.processes().iter().any(|line| line.contains("--job")));
    assert_eq!(end(&lab, runner, Signal::TERM), Some(143));
    lab.none_where("status NOT IN ('ok', 'skipped')");
    lab.run("check").exits(1).prints("unfinished");
    lab.run("resume --deadline 2s --no-report").exits(1).says("the deadline is near");
    assert_eq!(lab.processes(), [""; 0]);
}

#[test]
fn ranks_that_ignore_sigterm_do_not_outlive_a_killed_runner() {
    let lab = Lab::new();
    lab.write("site.yaml", format!("mpi: {{{}}}", faulty(&lab, "mpich", "hang")));
    lab.write("suite.yaml", "sweep: {axis: z, method: packed, size: [6, 8]}");
    let runner = start(&lab, "run suite.yaml --site site.yaml");
    await_a_row(&lab);
    end(&lab, runner, Signal::KILL);
}

#[test]
fn failures_are_retried_only_when_asked() {
    let lab = Lab::with_site("mpi: {a: {mpicc: mpicc.mpihc, launcher: mpirun.mpich}}");
    lab.sweep("{repeats: 2, sweep: {size: 8}}").exits(1);
    lab.write("site.yaml", format!("mpi: {{a: {{{MPICH}}}}}"));
    lab.run("resume --no-report").exits(1);
    lab.run("resume --retry-failed --no-report").exits(0);
    each_row_once(&lab, 2);
}

#[test]
fn resuming_with_fewer_cores_leaves_what_does_not_fit() {
    let lab = Lab::with_site(&format!("mpi: {{a: {{{MPICH}}}}}"));
    lab.sweep("{repeats: 2, sweep: {size: 8, ranks: [1, 2]}}").exits(0);
    lab.database().execute("DELETE FROM outcomes WHERE repeat = 2", []).unwrap();
    lab.shell("SLURM_JOB_NUM_NODES=1 SLURM_JOB_CPUS_PER_NODE=1 $halobench resume --no-report")
        .exits(1)
        .says("2 ranks on 1 core");
    each_row_once(&lab, 3);
    lab.run("resume --no-report").exits(0);
    each_row_once(&lab, 4);
}

#[test]
fn skipped_rows_can_be_retried_where_there_is_room() {
    let lab = Lab::with_site(&format!("mpi: {{a: {{{MPICH}}}}}"));
    lab.write("suite.yaml", "{repeats: 1, sweep: {size: 8}}");
    lab.shell(
        "SLURM_JOB_NUM_NODES=1 SLURM_JOB_CPUS_PER_NODE=1 $halobench run suite.yaml --no-report",
    )
    .exits(1);
    assert_eq!(lab.query("SELECT status FROM results"), ["skipped"]);
    lab.run("resume --retry-failed --no-report").exits(0);
    each_row_once(&lab, 1);
}

#[test]
fn resume_refuses_a_changed_library() {
    let lab = Lab::new();
    lab.shell("mkdir lib && cp -L $(mpicc.mpich -print-file-name=libmpich.so.12) lib/").exits(0);
    lab.write(
        "site.yaml",
        format!("mpi: {{a: {{{MPICH}, env: {{LD_LIBRARY_PATH: {}}}}}}}", lab.path("lib").display()),
    );
    lab.write("suite.yaml", LONG);
    let runner = start(&lab, "run suite.yaml --site site.yaml");
    await_a_row(&lab);
    end(&lab, runner, Signal::TERM);
    let measured = lab.number("SELECT count(time_us) FROM results");
    lab.shell("echo rebuilt >> lib/libmpich.so.12").exits(0);
    lab.run("resume").exits(1).says("the MPI library of a has changed");
    assert_eq!(lab.number("SELECT count(time_us) FROM results"), measured);
}

#[test]
fn a_full_disk_is_an_error_that_loses_nothing() {
    let lab = lab_with(LONG);
    let script = "mkdir small; mount -t tmpfs -o size=300k none small
                  $halobench run suite.yaml --out small; status=$?; cp -r small halobench-out; exit $status";
    let ran = lab.shell(&format!("unshare -rm bash -c '{script}'")).exits(1);
    assert!(
        ["disk is full", "No space left", "disk may be full"]
            .iter()
            .any(|cause| ran.err.contains(cause)),
        "{}",
        ran.err
    );
    assert!(lab.number("SELECT count(time_us) FROM results") > 0.0);
    lab.run("resume --no-report").exits(0);
    each_row_once(&lab, 288);
}

#[test]
fn four_sweeps_and_a_reader_share_a_database() {
    let lab = lab_with(
        "{repeats: 4, sweep: {ranks: 1, bind: none, axis: [x, z], size: [8, 12, 16], iters: 3}}",
    );
    let runners: Vec<Child> = (0..4).map(|_| start(&lab, "run suite.yaml")).collect();
    await_a_row(&lab);
    let reader = lab.database();
    reader.execute_batch("BEGIN; SELECT count(*) FROM results").unwrap();
    thread::sleep(Duration::from_secs(6));
    drop(reader);
    assert!(runners.into_iter().all(|mut runner| runner.wait().unwrap().success()));
    each_row_once(&lab, 4 * 48);
    assert_eq!(lab.query("PRAGMA journal_mode"), ["delete"]);
}

#[test]
fn without_locks_the_way_out_is_merge() {
    let lab = lab_with("{repeats: 1, sweep: {size: 8, method: packed}}");
    let without = format!("LD_PRELOAD={} $halobench", lab.library("cc", "no_locks.c").display());
    let refused = lab
        .shell(&format!("{without} run suite.yaml"))
        .exits(1)
        .says("locking does not work")
        .says("halobench merge");
    assert!(!refused.err.contains("repeat 1"), "nothing is launched");
    for job in ["a", "b"] {
        lab.shell(&format!("{without} run suite.yaml --db {job}.db --no-locking --no-report"))
            .exits(0);
    }
    lab.run("merge a.db b.db").exits(0).prints("1 new run, 2 new rows");
    lab.run("merge b.db a.db halobench-out/results.db").exits(0).prints("0 new runs, 0 new rows");
    let merged = lab.database();
    merged.execute("ATTACH ? AS a", [lab.path("a.db").to_str()]).unwrap();
    for view in ["results", "samples", "metrics", "provenance"] {
        let sql = format!(
            "SELECT (SELECT count(*) > 0 FROM a.{view}), (SELECT count(*) FROM (SELECT * FROM a.{view} EXCEPT SELECT * FROM {view}))"
        );
        assert_eq!(
            merged.query_row(&sql, [], |row| <(i64, i64)>::try_from(row)).unwrap(),
            (1, 0),
            "{view}"
        );
    }
    each_row_once(&lab, 4);
}

#[test]
fn other_files_are_refused_untouched() {
    let lab = lab_with("sweep: {size: 8}");
    lab.write("rows.jsonl", r#"{"size": 8, "time_us": 1}"#);
    lab.run("import rows.jsonl --db newer.db").exits(0);
    let change =
        |name, sql| rusqlite::Connection::open(lab.path(name)).unwrap().execute_batch(sql).unwrap();
    change("newer.db", "PRAGMA user_version = 999");
    change("theirs.db", "CREATE TABLE results (a)");
    lab.write("notes.db", "my notes, which are not a database at all");
    for (name, cause) in [
        ("newer.db", "a newer halobench"),
        ("theirs.db", "not a halobench database"),
        ("notes.db", "not a halobench database"),
    ] {
        let before = fs::read(lab.path(name)).unwrap();
        for command in ["run suite.yaml --db", "runs --db", "import rows.jsonl --db", "merge"] {
            lab.run(&format!("{command} {name}")).exits(1).says(cause);
        }
        assert_eq!(fs::read(lab.path(name)).unwrap(), before);
    }
}

#[test]
fn ranks_do_not_outlive_a_runner_and_a_guard_that_are_killed_together() {
    for mpi in ["mpich", "openmpi"] {
        let lab = Lab::new();
        lab.write("site.yaml", format!("mpi: {{{}}}", faulty(&lab, mpi, "hang")));
        lab.write("suite.yaml", "sweep: {axis: z, method: packed, size: [6, 8]}");
        let runner = start(&lab, "run suite.yaml --site site.yaml");
        await_a_row(&lab);
        thread::sleep(Duration::from_secs(1));
        kill_process(Pid::from_child(&runner), Signal::STOP).unwrap();
        let guards = lab.processes_with("\0guard\0");
        assert_eq!(guards.len(), 1);
        kill_process(guards[0], Signal::KILL).unwrap();
        end(&lab, runner, Signal::KILL);
    }
}
