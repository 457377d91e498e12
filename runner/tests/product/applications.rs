//! Programs as people have them: with threads, scripts, many ranks' output, files and answers.

use crate::support::{Lab, MPICH, OPEN_MPI};

const RANK: &str = "rank=${OMPI_COMM_WORLD_RANK:-$PMI_RANK}";

fn cores_of_threads(lab: &Lab) {
    lab.script("cores", "echo cores $(env -u OMP_NUM_THREADS nproc)");
    let suite = r"{repeats: 1,
        programs: {app: {command: ./cores, time: {pattern: 'cores (\d+)', unit: us}}},
        sweep: {program: app, ranks: 1, env: {OMP_NUM_THREADS: [1, 2]}}}";
    lab.sweep(suite).exits(0);
    let cores = "SELECT DISTINCT cores_per_rank, time_us / (SELECT min(time_us) FROM results) FROM results ORDER BY 1";
    assert_eq!(lab.query(cores), ["1|1", "2|2"]);
}

#[test]
fn each_thread_gets_a_core() {
    let lab = Lab::with_both_mpis();
    cores_of_threads(&lab);
    let compared = lab.run("compare --by env.OMP_NUM_THREADS --baseline 1 --format json").json();
    assert_eq!(compared["points"].as_array().unwrap().len(), 2);

    lab.run("run suite.yaml --no-report --set cores_per_rank=1").exits(0);
    assert_eq!(lab.number("SELECT count(DISTINCT time_us) FROM results WHERE run = 2"), 1.0);
    lab.run("run suite.yaml --no-report --set env.OMP_NUM_THREADS=1,4096");
    let skipped = "SELECT DISTINCT cores_per_rank FROM results WHERE status = 'skipped'";
    assert_eq!(lab.query(skipped), ["4096"]);
}

#[test]
fn threads_from_the_site_get_cores_and_inherited_ones_share_none() {
    let suite = r"{repeats: 1, sweep: {program: app, ranks: 1}, programs: {app: {command: ./cores, metrics: {
        cores: {pattern: 'cores (\d+)'}, threads: {pattern: 'threads (\d+)'}}}}}";
    let of = |entry: &str, options: &str| {
        let lab = Lab::with_site(&format!("mpi: {{openmpi: {{{entry}}}}}"));
        lab.script("cores", "echo cores $(env -u OMP_NUM_THREADS nproc) threads $OMP_NUM_THREADS");
        lab.write("suite.yaml", suite);
        let ran = lab.run(&format!("run suite.yaml --no-report {options}")).exits(0);
        let value = |name| lab.number(&format!("SELECT value FROM metrics WHERE name = '{name}'"));
        (lab.number("SELECT cores_per_rank FROM results"), value("threads"), value("cores"), ran)
    };
    let (stored, threads, one_core, ran) = of("setup: export OMP_NUM_THREADS=2", "");
    assert_eq!((stored, threads), (1.0, 1.0));
    ran.says("in place of the inherited 2");
    let site = "env: {OMP_NUM_THREADS: 2}";
    for (options, expected) in [
        ("", (2.0, 2.0, 2.0)),
        ("--set env.OMP_NUM_THREADS=1", (1.0, 1.0, 1.0)),
        ("--set cores_per_rank=1", (1.0, 2.0, 1.0)),
    ] {
        let (stored, threads, cores, _) = of(site, options);
        assert_eq!((stored, threads, cores / one_core), expected, "{options}");
    }
}

fn two_ranks(lab: &Lab) {
    let body = r#"if [ $rank = 0 ]; then echo t=5000; echo t=900; echo rate 2; echo $1
        else sleep 0.2; echo t=10; echo rate 70; echo PASSED; fi"#;
    lab.script("app", &format!("{RANK}\n{body}"));
    let suite = r"{repeats: 1,
        programs: {app: {command: './app {word}', time: {pattern: '^t=(\S+)$', unit: us}, success: PASSED, failure: ^FAILED,
          metrics: {rate: {pattern: 'rate (\S+)', unit: GB/s}, last: {pattern: 't=(\S+)', unit: us, match: last}}}},
        sweep: {program: app, ranks: 2, word: [PASSED, FAILED]}}";
    lab.sweep(suite).exits(1).says("the worst counts");
    let rows = "SELECT DISTINCT parameters ->> 'word', status, time_us, name, value
        FROM results LEFT JOIN metrics ON result = id ORDER BY 1, 4";
    assert_eq!(
        lab.query(rows),
        ["FAILED|wrong|||", "PASSED|ok|900|last|10", "PASSED|ok|900|rate|2"]
    );
}

#[test]
fn the_worst_rank_counts_and_any_ranks_failure() {
    two_ranks(&Lab::with_both_mpis());
    two_ranks(&Lab::with_site("mpi: {mpich: {template: '-n {ranks}'}}"));
}

#[test]
fn labelling_the_ranks_loses_and_splits_no_line() {
    let template = "{mpicc: mpicc.openmpi, launcher: mpirun.openmpi, template: '--allow-run-as-root -n {ranks}'}";
    let lab = Lab::with_site(&format!(
        "mpi: {{openmpi: {{{OPEN_MPI}}}, mpich: {{{MPICH}}}, other: {template}}}"
    ));
    // One rank prints a burst of short lines, whose last one is cut by a line on the other stream.
    let body = r#"[ $rank = $1 ] || exit 0
        seq -f 't %g' 2000; printf 't 1234'; [ $1 = 0 ] || echo note >&2; echo 56789"#;
    lab.script("app", &format!("{RANK}\n{body}"));
    lab.script("hang", &format!("{RANK}\n[ $rank = 0 ] || echo stuck in $rank; exec sleep 60"));
    let time = r"time: {pattern: '^t (\S+)', unit: us}";
    let suite = |program: &str, keys: &str| {
        format!(
            "{{repeats: 1, timeout: 3s, programs: {{app: {{command: '{program}', {time}}}}}, sweep: {{program: app, {keys}}}}}"
        )
    };
    lab.sweep(&suite("./hang", "ranks: 2")).exits(1);
    lab.none_where("reason NOT LIKE '%stuck in 1%'");
    lab.write("suite.yaml", suite("./app {printer}", "printer: [0, 1]"));
    lab.run("run suite.yaml --mpi openmpi,other --no-report").exits(0);
    assert_eq!(lab.query("SELECT DISTINCT time_us FROM results WHERE run = 2"), ["123456789"]);
}

#[test]
#[ignore = "needs the MPIs of `make test-more-mpis`"]
fn more_mpis_give_threads_their_cores_and_tell_ranks_apart() {
    let site = format!("extends: {}", std::env::var("MORE_MPIS").unwrap());
    cores_of_threads(&Lab::with_site(&site));
    two_ranks(&Lab::with_site(&site));
}

#[test]
fn a_script_that_starts_another_mpis_binary_is_found_out() {
    let lab = Lab::with_both_mpis();
    lab.write(
        "hello.c",
        "#include <mpi.h>\nint main(void) { MPI_Init(0, 0); return MPI_Finalize(); }",
    );
    lab.shell("mpicc.mpich hello.c -o hello").exits(0);
    lab.script("start", r#"exec "$(dirname "$0")/hello""#);
    lab.sweep("{repeats: 1, programs: {app: {command: ./start}}, sweep: {program: app}}").exits(1);
    let rows = lab.query("SELECT mpi, status, reason FROM results ORDER BY mpi");
    assert_eq!(rows[0], "mpich|ok|");
    assert!(
        rows[1].starts_with("openmpi|crashed|")
            && rows[1].contains("another MPI")
            && rows[1].contains("libmpich"),
        "{rows:?}"
    );
}

#[test]
fn inputs_are_copied_and_the_output_file_is_read() {
    let lab = Lab::with_site(&format!("mpi: {{mpich: {{{MPICH}}}}}"));
    lab.write("in small.txt", "7");
    lab.write("in large.txt", "90");
    lab.write("tables/unit", "ms");
    lab.script(
        "app",
        r#"echo "took $(cat in*.txt) $(cat tables/unit)" >> out.txt; echo 0 > "$(ls in*)""#,
    );
    let suite = r"{repeats: 2,
        programs: {app: {command: ./app, inputs: ['in {deck}.txt', tables], output: out.txt, time: {pattern: 'took (\S+) ms', unit: ms, match: sum}}},
        sweep: {program: app, ranks: 1, deck: [small, large, absent]}}";
    lab.sweep(suite).exits(1);
    let times = "SELECT DISTINCT time_us FROM results WHERE status = 'ok' ORDER BY 1";
    assert_eq!(lab.query(times), ["7000", "90000"]);
    lab.none_where("status != 'ok' AND reason NOT LIKE '%in absent.txt cannot be read%'");
    assert_eq!(lab.read("in small.txt"), "7");
    assert_eq!(lab.shell("find halobench-out -name unit").out, "");

    lab.sweep(
        &suite.replace("output: out.txt", "output: other.txt").replace(", large, absent", ""),
    )
    .exits(1)
    .says("other.txt cannot be read");
}

#[test]
fn a_program_is_built_for_each_value_and_gets_it_as_text() {
    let lab = Lab::with_site(&format!("mpi: {{mpich: {{{MPICH}}}}}"));
    let suite = r#"
repeats: 2
programs:
  app:
    build: |
      echo "$flags" >> "$SUITE_DIR/built"
      printf '#!/bin/sh\necho t=%s\n' "${#flags}" > app; chmod +x app
    build_per: [flags]
    command: ./app
    time: {pattern: 't=(\S+)', unit: us}
sweep: {program: app, ranks: 1, flags: ['-O2', '1.5', '1.25', '-O3 $(x); y']}"#;
    lab.sweep(suite).exits(0);
    assert_eq!(lab.read("built"), "-O2\n1.5\n1.25\n-O3 $(x); y\n");
    lab.none_where("time_us != length(parameters ->> 'flags')");
}

#[test]
fn an_answer_that_differs_from_the_baselines_is_wrong() {
    let lab = Lab::with_site(&format!(
        "mpi: {{new: {{{OPEN_MPI}, env: {{DIGITS: '01'}}}}, old: {{{MPICH}}}, close: {{{MPICH}, env: {{DIGITS: '000000000001'}}}}}}"
    ));
    lab.script("app", r#"echo "E = -$1.5${DIGITS:-0}""#);
    let suite = r"{repeats: 2, baseline: old,
        programs: {app: {command: './app {atoms}', metrics: {energy: {pattern: 'E = (\S+)', agree: 1e-9}}}},
        sweep: {program: app, ranks: 1, atoms: [1, 2]}}";
    lab.sweep(suite).exits(1).says("the answer energy is -1.501, but -1.5");
    let rows = "SELECT mpi, status, count(*), count(time_us) FROM results GROUP BY 1, 2";
    assert_eq!(lab.query(rows), ["close|ok|4|4", "new|wrong|4|0", "old|ok|4|4"]);
}

#[test]
fn each_ranks_answer_is_held_against_the_same_ranks() {
    let lab = Lab::with_site(&format!("mpi: {{mpich: {{{MPICH}}}}}"));
    lab.script("app", &format!("{RANK}\necho E = $((1 + rank * ${{FACTOR:-1}}))"));
    let suite = r"{repeats: 2, programs: {app: {command: ./app, metrics: {energy: {pattern: 'E = (\S+)', agree: 1e-9}}}},
        sweep: {program: app, ranks: 2, env: {FACTOR: [unset, 0, 1, 9]}}}";
    lab.sweep(suite).exits(1).says("the answer energy of rank 1 is 10.0, but 2.0");
    let rows = "SELECT DISTINCT parameters ->> '$.\"env.FACTOR\"', status FROM results ORDER BY 1";
    assert_eq!(lab.query(rows), ["0|wrong", "1|ok", "9|wrong", "unset|ok"]);
    assert!(!lab.run("show").prints("of rank 1").out.contains("retried"));
}

#[test]
fn alternatives_must_give_the_same_answer() {
    let lab = Lab::with_site(&format!("mpi: {{mpich: {{{MPICH}}}}}"));
    lab.script(
        "app",
        "case $1 in O2) echo t 9 E 1;; O3) echo t 6 E 1;; fast) echo t 3 E 42;; esac",
    );
    let suite = r"programs: {app: {command: './app {flag}', time: {pattern: 't (\S+)', unit: us},
  metrics: {energy: {pattern: 'E (\S+)', agree: 1e-9}}}}
sweep: {program: app, ranks: 1, flag: [O2, fast, O3]}";
    lab.write("suite.yaml", suite);
    lab.run("tune suite.yaml --over flag --no-report").exits(1).prints("Best: flag=O3");
    lab.sweep(&format!("{suite}\nrepeats: 1\nbaseline: flag=O3")).exits(1);
    let wrong = "SELECT DISTINCT run, parameters ->> 'flag' FROM results WHERE status = 'wrong'";
    assert_eq!(lab.query(wrong), ["1|fast", "2|fast"]);
}

#[test]
fn an_old_output_among_the_inputs_is_no_result() {
    let lab = Lab::with_site(&format!("mpi: {{mpich: {{{MPICH}}}}}"));
    lab.write("case/out.txt", "t 99");
    let suite = r"{repeats: 1, sweep: {program: app, ranks: 1},
        programs: {app: {command: 'true', inputs: [case], output: case/out.txt, time: {pattern: 't (\S+)', unit: ms}}}}";
    lab.sweep(suite).exits(1).says("case/out.txt cannot be read");
    assert_eq!(lab.read("case/out.txt"), "t 99");
}

#[test]
fn one_run_does_not_mix_two_inputs() {
    let lab = Lab::with_site(&format!("mpi: {{mpich: {{{MPICH}}}}}"));
    lab.write("case/deck", "small");
    lab.script("app", r#"echo large > "$(dirname "$0")/case/deck""#);
    let suite = "{repeats: 2, sweep: {program: app, ranks: 1}, programs: {app: {command: ./app, inputs: [case]}}}";
    lab.sweep(suite).exits(1).says("an input of");
    lab.write("case/deck", "small");
    lab.run("resume --no-report").exits(0);
    assert_eq!(lab.query("SELECT status, count(*) FROM results"), ["ok|2"]);
}
