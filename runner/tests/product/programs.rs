//! Users' own programs: building, launching, reading their output, and their failures.

use std::env;

use rustix::process::Signal;

use crate::imports::IMB;
use crate::nothing_lost::{await_a_row, end, start};
use crate::support::{Lab, MPICH, OPEN_MPI, repository};

pub fn example() -> String {
    shlex::try_quote(repository().join("examples/stencil/suite.yaml").to_str().unwrap())
        .unwrap()
        .into()
}

fn mpich_lab() -> Lab {
    Lab::with_site(&format!("mpi: {{mpich: {{{MPICH}}}}}"))
}

#[test]
fn the_example_is_built_resumed_and_compared_under_both_mpis() {
    let lab = Lab::with_both_mpis();
    assert!(include_str!("../../../examples/stencil/suite.yaml").lines().count() <= 15);
    lab.run(&format!("plan {}", example())).exits(0).prints("stencil.c").prints("--cells 512");
    assert!(!lab.path("halobench-out").exists());

    let runner = start(&lab, &format!("run {} --set repeats=3", example()));
    await_a_row(&lab);
    end(&lab, runner, Signal::KILL);
    let kept = lab.query("SELECT id, time_us FROM results ORDER BY id");
    assert!(!lab.run("resume").exits(0).err.contains("building stencil"));
    assert!(
        kept.len() < 24
            && lab.query("SELECT id, time_us FROM results ORDER BY id").starts_with(&kept)
    );
    let counts = "SELECT count(*), count(DISTINCT mpi || size || parameters || repeat), sum(status = 'ok') FROM results";
    assert_eq!(lab.query(counts), ["24|24|24"]);
    // The program derives both figures from one time, so their product is known.
    lab.none_where("abs((SELECT value FROM metrics WHERE result = id) * time_us / (0.004 * size * size) - 1) > 0.02");

    let libraries = "SELECT DISTINCT mpi, value LIKE '%libmpich%' FROM provenance WHERE name = 'binary_library' ORDER BY 1";
    assert_eq!(lab.query(libraries), ["mpich|1", "openmpi|0"]);
    assert_eq!(
        lab.number("SELECT count(DISTINCT value) FROM provenance WHERE name = 'binary_checksum'"),
        2.0
    );
    let ratios = ["time_us", "gflops"].map(|metric| {
        let result =
            lab.run(&format!("compare --baseline openmpi --metric {metric} --format json")).json();
        assert_eq!(result["points"].as_array().unwrap().len(), 4);
        result["overall"][0]["ratio"].as_f64().unwrap()
    });
    assert!((ratios[0] / ratios[1] - 1.0).abs() < 0.02, "above 1 is worse for both: {ratios:?}");
    lab.run("check --metric gflops").exits(0);
    lab.run("check --metric gflop").exits(2).says("did you mean `gflops`");
    lab.run("plot --y gflops --name speed").exits(0);
    assert!(lab.read("halobench-out/plots/speed.svg").contains("GFLOP/s"));
}

#[test]
fn a_value_is_one_argument_and_survives_export_import_and_merge() {
    let lab = Lab::with_both_mpis();
    lab.script(
        "echo",
        r#"printf '%s|' "$#" "$2" >> "$1/seen"; echo "t 1.5 ms; t 2.5 ms"; echo "score 7""#,
    );
    let suite = r#"
repeats: 1
programs:
  echo:
    command: [./echo, "{suite_dir}", "{method}"]
    time: {pattern: 't (\S+) ms', unit: ms}
    metrics: {score: {pattern: 'score (\S+)', unit: points, better: higher}}
sweep: {program: echo, ranks: 1, method: "a b; $(x)"}"#;
    lab.sweep(suite).exits(0);
    assert_eq!(lab.read("seen"), "2|a b; $(x)|".repeat(2));

    lab.write("rows.jsonl", lab.run("export --format jsonl").out);
    lab.run("import rows.jsonl --db imported.db").exits(0);
    lab.run("merge imported.db --db merged.db").exits(0);
    lab.shell("mv merged.db halobench-out/results.db").exits(0);
    let sql = "SELECT DISTINCT program, parameters, time_us, name, value, unit FROM results JOIN metrics ON result = id";
    assert_eq!(lab.query(sql), [r#"echo|{"method":"a b; $(x)"}|2500|score|7|points"#]);
    lab.run("compare --baseline openmpi --metric score").exits(0);
}

#[test]
fn each_failure_has_its_status_and_shows_the_output() {
    let lab = mpich_lab();
    lab.script(
        "app",
        "case $1 in
           exit) echo 'time 1'; echo PASSED; echo 'no such mesh' >&2; exit 7;;
           fail) echo 'time 1'; echo 'residual too large';;
           hang) sleep 600;;
           silent) echo PASSED; echo 'the last words';;
           word) echo 'time nan'; echo PASSED;;
           zero) echo 'time 0.000'; echo PASSED;;
           large) yes 'step done' | head -c 30M; echo; echo 'time 3'; echo PASSED; yes | head -c 2M;;
         esac",
    );
    let suite = r"{repeats: 1, timeout: 8s,
        programs: {app: {command: './app {how}', time: {pattern: 'time (\S+)', unit: s}, success: PASSED}},
        sweep: {program: app, ranks: 1, how: [exit, fail, hang, silent, word, zero]}}";
    lab.sweep(suite).exits(1);
    // Reading the large output takes seconds on a slow machine, so it gets a longer timeout.
    lab.run("run suite.yaml --no-report --set how=large --set timeout=2m").exits(0);
    for (how, outcome, reason) in [
        ("exit", "crashed|", "no such mesh"),
        ("fail", "wrong|", "residual too large"),
        ("hang", "timeout|", ""),
        ("silent", "crashed|", "the last words"),
        ("word", "crashed|", "not a number"),
        ("zero", "crashed|", "the time is 0"),
        ("large", "ok|3000000|", ""),
    ] {
        let row = &lab.query(&format!(
            "SELECT status, time_us, reason FROM results WHERE parameters ->> 'how' = '{how}'"
        ))[0];
        assert!(row.starts_with(outcome) && row.contains(reason), "{how}: {row}");
    }
    assert_eq!(lab.shell("find halobench-out/logs -size +2M").out, "");
    assert_eq!(lab.processes(), [""; 0]);
}

#[test]
fn without_a_pattern_the_time_is_the_launchs() {
    let lab = mpich_lab();
    lab.sweep("{repeats: 1, programs: {wait: {command: sleep 0.3}}, sweep: {program: wait}}")
        .exits(0);
    assert!(lab.number("SELECT time_us FROM results") >= 3e5);
}

#[test]
fn a_failed_build_stops_only_its_mpi() {
    let lab = Lab::with_both_mpis();
    let build = r#"'[[ $MPICC != *mpich* ]] || { echo no mpi.h here; false; }; cp /bin/true app'"#;
    lab.sweep(&format!("{{repeats: 2, programs: {{app: {{build: {build}, command: ./app}}}}, sweep: {{program: app}}}}"))
        .exits(1)
        .says("no mpi.h here");
    assert_eq!(
        lab.query("SELECT mpi, status, count(*) FROM results GROUP BY 1, 2"),
        ["mpich|crashed|2", "openmpi|ok|2"]
    );
}

#[test]
fn a_program_that_would_run_as_separate_worlds_gives_no_ok_row() {
    let lab = Lab::with_site(&format!(
        "mpi: {{right: {{{MPICH}}}, library: {{{OPEN_MPI}}}, launcher: {{mpicc: mpicc.mpich, launcher: mpirun.openmpi}}}}"
    ));
    let source = repository().join("examples/stencil/stencil.c");
    lab.shell(&format!("mpicc.mpich '{}' -o stencil", source.display())).exits(0);
    lab.sweep("{repeats: 1, programs: {app: {command: ./stencil}}, sweep: {program: app}}")
        .exits(1)
        .says("linked to another MPI");
    assert_eq!(
        lab.query("SELECT mpi, status FROM results ORDER BY 1"),
        ["launcher|crashed", "library|crashed", "right|ok"]
    );
}

#[test]
fn keys_and_placeholders_must_match() {
    let lab = Lab::new();
    for (block, cause) in [
        ("program: app, solver: cg, sovler: mg", "did you mean `solver`"),
        ("program: app, solver: cg, size: 8", "no placeholder"),
        ("program: app", "gives `solver` no value"),
        ("program: ap, solver: cg", "did you mean `app`"),
    ] {
        lab.sweep(&format!(
            "{{programs: {{app: {{command: [./app, '{{solver}}']}}}}, sweep: {{{block}}}}}"
        ))
        .exits(2)
        .says(cause);
    }
}

/// Runs `suite`, which has one launch of IMB, and then imports that launch's log.
fn assert_rows_equal_those_of_the_log(lab: &Lab, arguments: &str) {
    lab.run(&format!("run {arguments} --set repeats=1 --no-report"));
    let log = lab.query("SELECT log FROM launches").pop().unwrap();
    lab.run(&format!("import '{log}'")).exits(0);
    let rows = |run| {
        lab.query(&format!(
            "SELECT workload, op, ranks, size, status, time_us, uni_gbps, duplex_gbps,
                (SELECT group_concat(name || value) FROM metrics WHERE result = id)
             FROM results WHERE run = {run} ORDER BY op, size"
        ))
    };
    assert!(rows(1).len() >= 5);
    assert_eq!(rows(1), rows(2));
    assert_eq!(
        lab.run("runs --format json").json()["runs"].to_string().matches("unfinished").count(),
        0
    );
}

#[test]
fn a_table_gives_the_rows_that_importing_it_gives() {
    let lab = mpich_lab();
    lab.write("table", IMB);
    lab.write(
        "suite.yaml",
        "{programs: {imb: {command: [cat, '{suite_dir}/table'], format: imb}}, sweep: {program: imb, ranks: 1}}",
    );
    assert_rows_equal_those_of_the_log(&lab, "suite.yaml");
}

#[test]
#[ignore = "needs Intel MPI; `make test-more-mpis` runs it"]
fn the_real_imb_gives_the_rows_of_its_log() {
    let mut lab = Lab::new();
    lab.set("HALOBENCH_SITE", env::var("MORE_MPIS").unwrap());
    assert_rows_equal_those_of_the_log(&lab, "imb --mpi intel --set benchmark=Exchange");
}
