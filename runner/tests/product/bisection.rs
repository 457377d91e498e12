//! `bisect` on a real git repository.

use rustix::process::Signal;

use crate::nothing_lost::{await_a_row, end, start};
use crate::support::{Lab, MPICH};

/// A repository with the tags `c1`, `c2` and so on, each of whose programs sleeps for its `milliseconds`.
/// One with 0 does not compile.
fn history(milliseconds: &[u32]) -> Lab {
    let lab = Lab::with_site(&format!("mpi: {{mpich: {{{MPICH}}}}}"));
    lab.shell("git init -q solver").exits(0);
    for (number, time) in (1..).zip(milliseconds) {
        let work = if *time == 0 { "not C".into() } else { format!("usleep({time}000)") };
        let main = format!(
            r#"MPI_Init(0, 0); double start = MPI_Wtime(); {work}; printf("t=%f\n", MPI_Wtime() - start); return MPI_Finalize();"#
        );
        let headers = "#include <mpi.h>\n#include <stdio.h>\n#include <unistd.h>";
        lab.write("solver/main.c", format!("{headers}\nint main(void) {{ {main} }} // {number}\n"));
        lab.shell(&format!(
            "cd solver; git add .; git -c user.name=test -c user.email=test@localhost commit -qm work; git tag c{number}"
        ))
        .exits(0);
    }
    let commits = Vec::from_iter((1..=milliseconds.len()).map(|number| format!("c{number}")));
    let program = r#"
programs:
  solver:
    build: |
      echo "$commit" >> "$SUITE_DIR/built"
      git -C "$SUITE_DIR/solver" archive "$commit" | tar x
      $MPICC main.c -o solver
    build_per: [commit]
    command: ./solver
    time: {pattern: 't=(\S+)', unit: s}"#;
    let sweep = format!("sweep: {{program: solver, ranks: 1, commit: [{}]}}", commits.join(", "));
    lab.write("suite.yaml", format!("{program}\n{sweep}"));
    lab
}

const BISECT: &str = "bisect suite.yaml --over commit --no-report";

#[test]
fn the_slower_of_64_commits_is_found_after_a_kill_with_few_builds() {
    let mut times = [[40; 41].as_slice(), &[46; 23]].concat();
    times[32] = 0;
    let lab = history(&times);
    let runner = start(&lab, BISECT);
    await_a_row(&lab);
    end(&lab, runner, Signal::KILL);
    let found = lab.run("resume --no-report --format json").exits(3).json();
    let names = [&found["last_good"], &found["first_slower"], &found["failed"][0]];
    assert_eq!(names.map(|own| own["commit"].as_str().unwrap()), ["c41", "c42", "c33"], "{found}");
    assert!((found["ratio"].as_f64().unwrap() - 1.15).abs() < 0.05, "{found}");
    assert!(lab.read("built").lines().count() <= 10, "{}", lab.read("built"));
    lab.run("report").exits(0);
}

#[test]
fn several_steps_a_hidden_boundary_and_no_slowdown_are_each_said() {
    let lab = history(&[20, 20, 0, 30, 30, 60]);
    lab.run(BISECT)
        .exits(3)
        .prints("it is commit=c4")
        .prints("or one of c3")
        .prints("several steps: commit=c6");
    lab.run(&format!("{BISECT} --set commit=c4,c5,c1")).exits(0).prints("nothing to bisect");
    lab.run(&format!("{BISECT} --set commit=c4,c5,c3")).exits(1).prints("nothing to bisect");
    lab.run(&format!("{BISECT} --set commit=c1,c3")).exits(1).prints("Cannot tell");
    lab.run(&format!("{BISECT} --set commit=c1")).exits(2).says("several values");
}

#[test]
fn a_search_that_spends_its_budget_is_resumed() {
    let lab = history(&[20, 20, 20, 40, 40]);
    let mut ran =
        lab.run(&format!("{BISECT} --set budget=200ms")).exits(1).prints("Cannot tell yet");
    assert!(!ran.err.contains("a budget applies only"));
    lab.run("run suite.yaml --set commit=c1 --set repeats=1 --no-report").exits(0);
    // Each time it gets as long again.
    for _ in 0..10 {
        if ran.out.contains("Cannot tell yet") {
            ran = lab.run("resume --no-report");
        }
    }
    ran.exits(3).prints("The first slower value is commit=c4");
}

#[test]
fn mpi_builds_are_searched_in_the_site_files_order() {
    let entry = |(name, pause)| format!("{name}: {{{MPICH}, env: {{PAUSE: {pause}}}}}");
    let entries = [("z", 0.05), ("y", 0.05), ("x", 0.1), ("w", 0.1)].map(entry);
    let lab = Lab::with_site(&format!("mpi: {{{}}}", entries.join(", ")));
    lab.script("app", "sleep $PAUSE");
    lab.write("suite.yaml", "{programs: {app: {command: ./app}}, sweep: {program: app, ranks: 1}}");
    let found = lab.run("bisect suite.yaml --over mpi --margin 30% --no-report --format json");
    assert_eq!(found.exits(3).json()["first_slower"]["mpi"], "x");
}
