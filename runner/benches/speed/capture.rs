//! What the profiler costs LAMMPS, and how well its captured suite foretells the cost of TCP.

use halobench_model::median;

use crate::support::{Lab, OPEN_MPI, repository};
use crate::{setting, show};

/// What the profiler adds to a call, in nanoseconds.
fn cost_of_call(lab: &Lab) -> f64 {
    lab.write("calls.c", include_str!("calls.c"));
    let program = r#"{build: '$MPICC -O2 "$SUITE_DIR/calls.c" -o calls', command: ./calls, time: {pattern: 'call: (\S+)', unit: ns}}"#;
    lab.write(
        "calls.yaml",
        format!(
            "{{repeats: 1, programs: {{calls: {program}}}, sweep: {{program: calls, ranks: 1}}}}"
        ),
    );
    let latest = |database: &str| -> f64 {
        let query = "SELECT 1000 * time_us FROM results ORDER BY id DESC LIMIT 1";
        lab.shell(&format!("sqlite3 calls/{database} '{query}'"))
            .exits(0)
            .out
            .trim()
            .parse()
            .unwrap()
    };
    let added = |_| {
        lab.run("run calls.yaml --out calls --no-report").exits(0);
        lab.run("capture calls.yaml --out calls").exits(0);
        latest("capture/results.db") - latest("results.db")
    };
    median(&Vec::from_iter((0..9).map(added)))
}

pub fn capture() {
    let site =
        format!("mpi: {{openmpi: {{{OPEN_MPI}, env: {{OMPI_MCA_btl_tcp_if_include: lo}}}}}}");
    let (lab, example) = (Lab::with_site(&site), repository().join("examples/lammps/suite.yaml"));
    let example = format!("'{}'", example.display());
    let cost_ns = cost_of_call(&lab);
    let captured = lab.run(&format!("capture {example} --format json")).exits(0).json();
    let lammps = &captured["programs"][0];
    let calls =
        lammps["calls"].as_array().unwrap().iter().map(|own| own["calls"].as_f64().unwrap());
    let (calls, time_s) = (calls.sum::<f64>() / 2.0, lammps["time_s"].as_f64().unwrap());
    show(
        "The profiler: ns for a call, calls of a LAMMPS rank, its seconds, the share; cases, and the share of bytes that they cover",
        vec![format!(
            "{cost_ns:.0}|{calls}|{time_s:.3}|{:.2}%|{}|{:.1}%",
            cost_ns * calls / time_s / 1e7,
            captured["cases"],
            100.0 * captured["covered"]["bytes"].as_f64().unwrap()
        )],
    );

    let overall = |suite: &str| {
        let sets = r"--set 'env.OMPI_MCA_btl=unset,tcp\,self' --set repeats=";
        lab.run(&format!("run {suite} --no-report {sets}{}", setting("REPEATS", "10"))).exits(0);
        lab.run("compare --by env.OMPI_MCA_btl --baseline unset --format json").json()
    };
    let row = |_| {
        let (measured, foretold) = (overall(&example), overall("halobench-out/captured.yaml"));
        let [before, after] = ["baseline_us", "candidate_us"]
            .map(|name| measured["points"][0][name].as_f64().unwrap());
        let [added, low, high] = ["added_s", "low_s", "high_s"]
            .map(|name| foretold["overall"][0]["application"][name].as_f64().unwrap());
        let measured = (after - before) / 1e6;
        format!("{measured:.3}|{added:.3} ({low:.3} to {high:.3})|{:.2}", added / measured)
    };
    show(
        "Seconds that TCP adds to LAMMPS: measured, foretold, and their ratio",
        (0..3).map(row).collect(),
    );
}
