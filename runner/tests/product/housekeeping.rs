//! `delete` and `prune`.

use rustix::process::Signal;

use crate::nothing_lost::{await_a_row, end, start};
use crate::support::{Lab, MPICH};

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
        "cd halobench-out/logs; mv run-1-* {old}; touch -d 2020-01-01 notes slurm-5.log"
    ))
    .exits(0);
    let before = ["export --format jsonl", "check --format json"].map(|line| lab.run(line).out);
    ["90", "3m", "soon"]
        .iter()
        .for_each(|age| drop(lab.run(&format!("prune --older-than {age}")).exits(2)));
    lab.run("prune --older-than 90d").exits(0).prints("1 run: the samples of 2 rows, and 1 folder");
    assert_eq!(
        ["export --format jsonl", "check --format json"].map(|line| lab.run(line).out),
        before
    );
    assert_eq!(lab.query("SELECT DISTINCT run FROM results JOIN samples ON result = id"), ["2"]);
    assert_eq!(logs(&lab), "notes run-2\n");
}
