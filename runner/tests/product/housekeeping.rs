//! `delete` and `prune`.

use rustix::process::Signal;

use crate::nothing_lost::{await_a_row, end, start};
use crate::support::{Lab, MPICH, eventually};

fn lab_with_two_runs() -> Lab {
    let lab = Lab::with_site(&format!("mpi: {{a: {{{MPICH}}}}}"));
    for _ in 0..2 {
        lab.sweep("{repeats: 1, sweep: {size: [8, 9], method: packed}}").exits(0);
    }
    lab
}

fn logs(lab: &Lab) -> String {
    lab.shell("ls halobench-out/logs | cut -c1-5 | xargs").out
}

#[test]
fn delete_removes_all_of_a_run_or_nothing() {
    let lab = lab_with_two_runs();
    lab.run("accept 2").exits(0);
    lab.run("delete 2 7").exits(1).says("no run `7`");
    assert_eq!(logs(&lab), "run-1 run-2\n");
    lab.run("delete 2").exits(0).says("accepted reference");
    assert_eq!(logs(&lab), "run-1\n");
    let left =
        "SELECT run FROM results UNION SELECT run FROM launches UNION SELECT run FROM accepted
                UNION SELECT (SELECT run FROM results WHERE id = result) FROM samples";
    assert_eq!(lab.query(left), ["1"]);

    let runner = start(&lab, "run suite.yaml --set repeats=9000 --db live.db");
    lab.shell("until $halobench runs --db live.db | grep -q unfinished; do sleep 0.1; done")
        .exits(0);
    lab.run("delete latest --db live.db").exits(1).says("still being measured");
    await_a_row(&lab);
    end(&lab, runner, Signal::TERM);
    lab.run("delete latest --db live.db").exits(0);
}

#[test]
fn prune_keeps_the_rows_and_their_verdicts() {
    let lab = lab_with_two_runs();
    let old = "run-1-2020-01-01T000000Z";
    lab.database()
        .execute("UPDATE runs SET started = '2020-01-01T00:00:00Z' WHERE id = 1", [])
        .unwrap();
    lab.shell(&format!(
        "cd halobench-out/logs; mv run-1-* {old}; mkdir 6.OU; touch -d 2020-01-01 notes slurm-5.log 6.OU {old}/2020-notes.log"
    ))
    .exits(0);
    let before = ["export --format jsonl", "check --format json"].map(|line| lab.run(line).out);
    ["90", "3m", "soon"]
        .iter()
        .for_each(|age| drop(lab.run(&format!("prune --older-than {age}")).exits(2)));
    let files = || lab.shell("find halobench-out -type f | sort | xargs cksum").out;
    let untouched = files();
    lab.run("prune --older-than 90d --dry-run").exits(0).prints("Would prune 1 run").prints(old);
    assert_eq!(files(), untouched);
    lab.run("prune --older-than 90d")
        .exits(0)
        .prints("1 run: the samples of 2 rows, and the logs of 1 run");
    assert_eq!(
        ["export --format jsonl", "check --format json"].map(|line| lab.run(line).out),
        before
    );
    assert_eq!(lab.query("SELECT DISTINCT run FROM results JOIN samples ON result = id"), ["2"]);
    assert_eq!(logs(&lab), "6.OU notes run-1 run-2 slurm\n");
    assert_eq!(lab.shell(&format!("ls halobench-out/logs/{old}")).out, "2020-notes.log\n");
}

#[test]
fn delete_refuses_what_can_be_read_in_two_ways() {
    let lab = Lab::new();
    let row = |(day, label)| {
        format!(
            "{{\"started\": \"2024-03-0{day}\", \"label\": \"{label}\", \"size\": 8, \"time_us\": 1}}\n"
        )
    };
    lab.write(
        "rows.jsonl",
        [(1, "4"), (2, "4"), (3, "latest"), (4, "a"), (5, "a"), (6, "b")].map(row).concat(),
    );
    lab.run("import rows.jsonl").exits(0);
    let left = || lab.query("SELECT id FROM runs ORDER BY id").join(" ");
    for word in ["4", "6,4", "latest", "all", "6,all"] {
        lab.run(&format!("delete {word}")).exits(2);
    }
    lab.run("delete a --dry-run").exits(0).prints("Would delete: Run 4 (a)").prints("Run 5 (a)");
    assert_eq!(left(), "1 2 3 4 5 6");
    lab.run("delete --number 4").exits(0).prints("with 1 row");
    lab.run("delete 4").exits(2).says("the label of run 1, 2");
    lab.run("delete --label 4 b").exits(0);
    assert_eq!(left(), "3 5");
}

#[test]
fn a_run_whose_failures_are_being_retried_is_left_alone() {
    let lab = Lab::with_site(&format!("mpi: {{a: {{{MPICH}}}}}"));
    lab.script("app", &format!("test -e {} && sleep 50; exit 1", lab.path("slow").display()));
    lab.sweep(
        "{repeats: 1, programs: {app: {command: ./app}}, sweep: [{program: app}, {size: 8}]}",
    )
    .exits(1);
    lab.write("slow", "");
    let runner = start(&lab, "resume --retry-failed");
    eventually("the retry", 30, || !lab.processes_with("sleep").is_empty());
    lab.run("delete 1").exits(1).says("still being measured");
    lab.run("prune --older-than 1s").exits(0).says("still being measured").prints("Pruned 0 runs");
    end(&lab, runner, Signal::TERM);
    assert_eq!(logs(&lab), "run-1\n");
}

/// Two runs, the first of them with about 2 MB of samples.
fn lab_with_a_large_run() -> Lab {
    let lab = lab_with_two_runs();
    let sql = "UPDATE outcome_samples SET times_us = '[' || replace(hex(zeroblob(500000)), '00', '1,') || '1]' WHERE result <= 2";
    lab.database().execute_batch(sql).unwrap();
    lab.shell("sleep 1").exits(0);
    lab
}

fn size(lab: &Lab) -> u64 {
    lab.path("halobench-out/results.db").metadata().unwrap().len()
}

#[test]
fn removal_frees_room_on_a_full_disk_and_with_a_small_temporary_folder() {
    for (line, room) in [
        ("delete 1", "size=4m"),
        ("prune --older-than 1s", "size=4m"),
        ("delete 1", "size=4m,nr_inodes=20"),
    ] {
        let lab = lab_with_a_large_run();
        let script = format!(
            "mkdir disk tiny; mount -t tmpfs -o {room} none disk; mount -t tmpfs -o size=4k none tiny
             cp halobench-out/results.db disk; cat /dev/zero > disk/rest; touch disk/{{1..20}}
             SQLITE_TMPDIR=tiny $halobench {line} --out disk && cp disk/results.db halobench-out"
        );
        lab.shell(&format!("unshare -rm bash -c '{script}'")).exits(0);
        assert!(size(&lab) < 500_000, "{line}: {}", size(&lab));
        assert_eq!(lab.query("SELECT count(*), integrity_check FROM results, pragma_integrity_check WHERE run = 2"), ["2|ok"]);
    }
}

#[test]
fn prune_shrinks_a_file_whose_data_an_interrupted_one_removed() {
    let lab = lab_with_a_large_run();
    lab.database().execute_batch("DELETE FROM outcome_samples").unwrap();
    assert!(size(&lab) > 2_000_000);
    lab.run("prune --older-than 90d").exits(0);
    assert!(size(&lab) < 500_000);
}
