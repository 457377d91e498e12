//! `repeats: auto`, with real launches. A script with known times stands in for the exchanges where
//! the test needs to know which points settle.

use rustix::process::Signal;

use crate::faults::faulty;
use crate::nothing_lost::{await_a_row, end, start};
use crate::support::{Lab, MPICH};
use crate::verdicts::verdicts;

/// Under `new`, size 1 takes the same time, size 2 twice as long, and size 3 a time that jumps about.
fn scripted_lab(top: &str) -> Lab {
    let lab =
        Lab::with_site(&format!("mpi: {{old: {{{MPICH}}}, new: {{{MPICH}, env: {{NEW: 1}}}}}}"));
    lab.script("app", "case $1$NEW in 21) echo t 200;; 31) echo . >> $2/n; echo t $((60 + $(wc -l < $2/n) % 5 * 22));; *) echo t 100;; esac");
    let program =
        r"{command: [./app, '{size}', '{suite_dir}'], time: {pattern: 't (\S+)', unit: us}}";
    lab.write("suite.yaml", format!("{{{top}, programs: {{app: {program}}}, sweep: {{program: app, ranks: 1, size: [1, 2, 3]}}}}"));
    lab
}

#[test]
fn launches_go_to_open_points_until_the_budget_ends() {
    let lab = scripted_lab("repeats: auto, budget: 1h");
    assert!(lab.run("plan suite.yaml --format json").json()["repeats"].is_number());
    lab.run("run suite.yaml --set budget=8s")
        .exits(0)
        .says("2 of 3 points settled against mpi=old; at most")
        .says("the budget is spent");
    assert_eq!(
        lab.query("SELECT count(*) FROM results WHERE size < 3 GROUP BY size, mpi"),
        ["6"; 4]
    );
    assert!(lab.number("SELECT count(*) FROM results WHERE size = 3") > 12.0);
    assert_eq!(lab.run("runs --format json").json()["runs"][0]["state"], "finished");
    let rows = lab.number("SELECT count(*) FROM results");
    lab.run("resume --no-report").exits(0).says("nothing is missing");
    assert_eq!(lab.number("SELECT count(*) FROM results"), rows);

    lab.run("merge halobench-out/results.db --db copy.db").exits(0);
    let result = lab.run("compare --baseline old --db copy.db --format json").exits(3).json();
    assert_eq!(verdicts(&result), ["1 same", "2 slower", "3 inconclusive"]);
    assert_eq!(result["sequential"], true);
}

#[test]
fn a_killed_run_resumes_with_the_suites_own_baseline_and_margin() {
    let lab = scripted_lab("repeats: auto, baseline: mpi=new, margin: 150%");
    let runner = start(&lab, "run suite.yaml --set size=1,2");
    await_a_row(&lab);
    end(&lab, runner, Signal::KILL);
    lab.run("runs").prints("unfinished");
    lab.run("resume --no-report").exits(0).says("2 of 2 points settled against mpi=new");
    assert_eq!(
        lab.query("SELECT count(*), max(repeat) FROM results GROUP BY size, mpi"),
        ["6|6"; 4]
    );
    assert_eq!(
        verdicts(&lab.run("compare --baseline new --format json").json()),
        ["1 same", "2 same"]
    );
}

#[test]
fn real_delayed_sends_settle_as_slower_and_a_broken_mpi_is_given_up() {
    let lab = Lab::new();
    let delayed = faulty(&lab, "mpich-delayed", "delay");
    lab.write(
        "site.yaml",
        format!("mpi: {{broken: {{mpicc: nothing}}, base: {{{MPICH}}}, {delayed}}}"),
    );
    lab.write(
        "suite.yaml",
        "{repeats: auto, sweep: {axis: z, size: [16, 32], iters: 10, warmup: 1}}",
    );
    lab.run("run suite.yaml --site site.yaml --no-report")
        .exits(1)
        .says("2 of 2 points settled against mpi=base");
    assert_eq!(lab.number("SELECT count(*) FROM results WHERE mpi = 'broken'"), 4.0);
    assert_eq!(
        verdicts(&lab.run("compare --baseline base --format json").exits(3).json()),
        ["16 slower", "32 slower"]
    );
}

#[test]
fn what_does_not_fit_is_left_for_a_later_resume() {
    let lab = scripted_lab("repeats: auto");
    let runner = start(&lab, "run suite.yaml --set size=1 --set ranks=1,2");
    await_a_row(&lab);
    end(&lab, runner, Signal::TERM);
    lab.shell("SLURM_JOB_NUM_NODES=1 SLURM_JOB_CPUS_PER_NODE=1 $halobench resume --no-report")
        .exits(1)
        .says("too little room");
    lab.run("resume --no-report").exits(0).says("2 of 2 points settled");
}

#[test]
fn submit_asks_for_the_budget() {
    let lab = Lab::with_site("{}");
    let script = |site: &str, flags: &str| {
        lab.write("site.yaml", site);
        lab.run(&format!("submit compare-mpi --set budget=100m {flags} --print")).exits(0)
    };
    script("{}", "").prints("--time=01:52:00");
    script("slurm: {time: '30'}", "").prints("--time=01:52:00").says("less than the budget");
    script("slurm: {time: 1-0}", "--over method").prints("--time=1-0").prints(" tune compare-mpi ");
    assert!(
        !script("{}", "--set repeats=3")
            .says("only with --set repeats=auto")
            .out
            .contains("--time")
    );
}
