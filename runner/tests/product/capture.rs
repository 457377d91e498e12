//! `capture`: its counts against Open MPI's own and against a count by hand, and the suite that it writes.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use crate::support::{Lab, MPICH, OPEN_MPI, repository};

/// The messages and bytes from one rank to another.
type Pairs = BTreeMap<[u64; 2], [u64; 2]>;

fn pairs(captured: &Json) -> Pairs {
    let pair = |own: &Json| {
        let [from, to, messages, bytes] =
            ["from", "to", "messages", "bytes"].map(|name| own[name].as_u64().unwrap());
        ([from, to], [messages, bytes])
    };
    captured["programs"][0]["pairs"].as_array().unwrap().iter().map(pair).collect()
}

/// The calls and bytes of all ranks.
fn totals(captured: &Json, function: &str) -> [u64; 2] {
    let calls = captured["programs"][0]["calls"].as_array().unwrap();
    let own = calls.iter().filter(|own| own["function"] == function);
    ["calls", "bytes"].map(|name| own.clone().map(|own| own[name].as_u64().unwrap()).sum())
}

fn monitored_lab() -> Lab {
    let lab = Lab::new();
    let variables = format!(
        "OMPI_MCA_pml_monitoring_enable: 2, OMPI_MCA_pml_monitoring_enable_output: 3, OMPI_MCA_pml_monitoring_filename: {}",
        lab.path("monitored").display()
    );
    lab.write("site.yaml", format!("mpi: {{openmpi: {{{OPEN_MPI}, env: {{{variables}}}}}}}"));
    lab
}

/// Open MPI's lines for the application's own messages read `E 0 1 800 bytes 5 msgs sent`.
fn monitored(lab: &Lab) -> Pairs {
    let pair = |line: &str| {
        let words = Vec::from_iter(line.split_whitespace());
        let [from, to, messages, bytes] = [1, 2, 5, 3].map(|place| words[place].parse().unwrap());
        ([from, to], [messages, bytes])
    };
    lab.shell("grep -h '^E' monitored.*.prof").exits(0).out.lines().map(pair).collect()
}

#[test]
fn lammps_is_counted_exactly_left_unchanged_and_replayed() {
    let (lab, example) = (monitored_lab(), repository().join("examples/lammps/suite.yaml"));
    let line = format!("'{}' --site site.yaml", example.display());
    let captured = lab.run(&format!("capture {line} --format json")).exits(0).json();
    assert_eq!(pairs(&captured), monitored(&lab));
    assert!(pairs(&captured)[&[0, 1]][0] > 8000);
    assert!(captured["cases"].as_u64() <= Some(30), "{captured}");
    assert!(captured["covered"]["bytes"].as_f64() >= Some(0.95), "{captured}");

    assert!(!lab.path("halobench-out/results.db").exists());
    lab.run(&format!("run {line} --set repeats=1 --no-report")).exits(0);
    let energies = "for db in results.db capture/results.db; do
        sqlite3 halobench-out/$db \"SELECT quote(value) FROM metrics WHERE name = 'energy'\"; done";
    let energies = lab.shell(energies).exits(0).out;
    assert!(matches!(Vec::from_iter(energies.lines())[..], [plain, profiled] if plain == profiled));

    lab.write("site.yaml", format!("mpi: {{openmpi: {{{OPEN_MPI}}}}}"));
    let settings = "--set repeats=2 --set sampling=2ms --set env.OMPI_MCA_btl=unset,tcp\\\\,self --set env.OMPI_MCA_btl_tcp_if_include=lo";
    lab.run(&format!("run halobench-out/captured.yaml --site site.yaml {settings}"))
        .exits(0)
        .prints("the application spends");
    lab.none_where("status <> 'ok'");
}

#[test]
fn hpcc_is_counted_exactly() {
    let lab = monitored_lab();
    // Two ranks in one row, and a smaller matrix.
    let input = "sed -e 's/^2  *Ps/1 Ps/' -e 's/^1000  *Ns/400 Ns/' /usr/share/doc/hpcc/examples/_hpccinf.txt";
    lab.shell(&format!("{input} > hpccinf.txt")).exits(0);
    let program =
        "{inputs: [hpccinf.txt], command: hpcc, output: hpccoutf.txt, success: ^Success=1}";
    lab.write("suite.yaml", format!("{{programs: {{hpcc: {program}}}, sweep: {{program: hpcc}}}}"));
    let captured = lab.run("capture suite.yaml --site site.yaml --format json").exits(0).json();
    assert_eq!(pairs(&captured), monitored(&lab));
    assert!(totals(&captured, "MPI_Alltoall")[0] > 0);
    lab.run("run halobench-out/captured.yaml --site site.yaml --set repeats=1 --set sampling=1ms --no-report").exits(0);
    lab.none_where("status <> 'ok'");
}

/// Writes a suite that builds a fixture with `compiler`, and runs it with the block's `keys`.
fn fixture_suite(lab: &Lab, compiler: &str, source: &str, program: &str, keys: &str) {
    let source = repository().join("runner/tests/fixtures").join(source);
    let build = format!("{compiler} '{}' -o app", source.display());
    lab.write(
        "suite.yaml",
        format!(
            "programs: {{app: {{build: \"{build}\", {program}}}}}\nsweep: {{program: app, {keys}}}"
        ),
    );
}

fn blocks(lab: &Lab) -> Vec<String> {
    let suite = lab.read("halobench-out/captured.yaml");
    suite.lines().filter_map(|line| Some(line.trim().strip_prefix("- ")?.into())).collect()
}

fn fortran(lab: &Lab, mpi: &str) {
    for binding in ["mpi", "mpi_f08 -DTYPED"] {
        let compiler = format!("$MPIFC -ffree-line-length-none -DBINDING={binding}");
        fixture_suite(lab, &compiler, "counted.F90", "command: ./app, success: PASSED", "ranks: 2");
        let captured =
            lab.run(&format!("capture suite.yaml --mpi {mpi} --format json")).exits(0).json();
        assert_eq!(pairs(&captured), [([0, 1], [40, 320_000]), ([1, 0], [40, 160_000])].into());
        let functions = ["MPI_Allreduce", "MPI_Bcast", "MPI_Waitall"];
        assert_eq!(functions.map(|name| totals(&captured, name)), [[20, 160], [2, 4800], [80, 0]]);
        assert_eq!(captured["covered"], json!({"calls": 1.0, "bytes": 1.0}));
        assert_eq!(
            blocks(lab),
            [
                "{messages: of_8KiB, ranks: 2, data: fresh, weight: 40}",
                "{workload: collective, op: allreduce, size: 8, ranks: 2, data: fresh, weight: 10}",
                "{workload: collective, op: bcast, size: 2400, ranks: 2, data: fresh, weight: 1}",
                "{from: 0, to: 1, bytes: 8000}",
                "{from: 1, to: 0, bytes: 4000}",
            ]
        );
    }
}

#[test]
fn fortran_is_counted_as_by_hand() {
    for mpi in ["openmpi", "mpich"] {
        fortran(&Lab::with_both_mpis(), mpi);
    }
}

fn threads_and_subcommunicators(lab: &Lab, mpi: &str) {
    let capture = |keys| {
        fixture_suite(lab, "$MPICXX -pthread", "captured.cpp", "command: './app {part}'", keys);
        lab.run(&format!("capture suite.yaml --mpi {mpi} --format json")).exits(0).json()
    };
    let captured = capture("part: threads, ranks: 2, bind: none");
    assert_eq!(pairs(&captured), [([0, 1], [100, 10_000]), ([1, 0], [100, 10_000])].into());

    let captured = capture("part: halves, ranks: 4");
    assert_eq!(pairs(&captured), [([2, 0], [10, 1280]), ([3, 1], [10, 1280])].into());
    assert_eq!(captured["left_out"], json!([{"why": "one_sided", "calls": 4, "bytes": 256}]));
    assert_eq!(
        blocks(lab),
        [
            "{workload: collective, op: allreduce, size: 32, ranks: 2, data: fresh, weight: 10}",
            "{messages: of_128B, ranks: 4, data: fresh, weight: 10}",
            "{workload: collective, op: barrier, ranks: 4, data: fresh, weight: 1}",
            "{from: 2, to: 0, bytes: 128}",
            "{from: 3, to: 1, bytes: 128}",
        ]
    );
    assert!(lab.read("halobench-out/captured.yaml").contains("# Left out: 4 one-sided calls"));
    let run = format!("run halobench-out/captured.yaml --mpi {mpi} --set repeats=1 --set iters=2");
    lab.run(&run).exits(0).prints("Rows: 3 ok");
}

#[test]
fn threads_and_subcommunicators_are_counted_by_world_rank() {
    let mpis = format!("{{openmpi: {{{OPEN_MPI}}}, mpich: {{{MPICH}}}}}");
    for mpi in ["openmpi", "mpich"] {
        let lab = Lab::with_site(&format!("{{oversubscribe: true, mpi: {mpis}}}"));
        threads_and_subcommunicators(&lab, mpi);
        let kept = "grep -l 'bind: none' halobench-out/capture/logs/*/earlier-captured.yaml";
        lab.shell(kept).exits(0);
    }
}

#[test]
fn an_uneven_collective_has_the_size_of_what_goes_to_other_ranks() {
    let lab = Lab::with_both_mpis();
    fixture_suite(&lab, "$MPICXX -pthread", "captured.cpp", "command: ./app uneven", "ranks: 2");
    lab.run("capture suite.yaml").exits(0);
    let block = |(op, size)| {
        format!(
            "{{workload: collective, op: {op}, size: {size}, ranks: 2, data: fresh, weight: 10}}"
        )
    };
    assert_eq!(blocks(&lab), [("scatterv", 800), ("alltoallv", 240), ("gatherv", 160)].map(block));
}

#[test]
#[ignore = "needs the MPIs of `make test-more-mpis`"]
fn more_mpis_are_captured() {
    let site = format!("{{oversubscribe: true, extends: {}}}", std::env::var("MORE_MPIS").unwrap());
    for mpi in ["openmpi-5", "mpich-5", "intel"] {
        threads_and_subcommunicators(&Lab::with_site(&site), mpi);
    }
}

#[test]
fn the_profiler_does_not_grow_with_the_run() {
    let lab = Lab::with_both_mpis();
    let program = r"command: ./app growth, metrics: {grown: {pattern: 'grown (\S+)', unit: KiB, better: lower}}";
    fixture_suite(&lab, "$MPICXX -pthread", "captured.cpp", program, "ranks: 2");
    let captured = lab.run("capture suite.yaml --format json").exits(0).json();
    assert_eq!(pairs(&captured).values().map(|own| own[0]).sum::<u64>(), 2 * 8 * 55_000);
    assert!(captured["cases"].as_u64() <= Some(30));
    // Even a byte for each of the last 1.8 million calls would be more.
    let grown =
        "sqlite3 halobench-out/capture/results.db \"SELECT value < 1000, value FROM metrics\"";
    assert!(lab.shell(grown).exits(0).out.starts_with("1|"));
}

#[test]
fn what_cannot_be_captured_says_why() {
    let lab = Lab::with_both_mpis();
    lab.run("capture quick").exits(2).says("runs no `program`");
    for (command, cause) in [("'true'", "left no profile"), ("'false'", "crashed")] {
        lab.write(
            "suite.yaml",
            format!("{{programs: {{app: {{command: {command}}}}}, sweep: {{program: app}}}}"),
        );
        lab.run("capture suite.yaml").exits(1).says(cause);
    }
    lab.run("capture suite.yaml --mpi openmpi,mpich").exits(2).says("name one");
    fixture_suite(&lab, "$MPICXX -pthread", "captured.cpp", "command: ./app silent", "ranks: 2");
    lab.run("capture suite.yaml").exits(1).says("no suite was written");
    assert!(!lab.path("halobench-out/captured.yaml").exists());
}
