//! What must not change a time: a barrier that releases its ranks unevenly, and hosts whose clocks
//! differ. And collectives beside those of OSU.

use itertools::Itertools;

use crate::support::{Lab, OPEN_MPI};
use crate::{setting, show};

const SMALL: &str = "{workload: collective, op: [bcast, allreduce, alltoall], size: 8, PLACE}, {axis: z, size: 16, method: [datatype, direct], PLACE}";

/// The ratios of `compare`, which pairs launches by the state of the machine.
fn compared(lab: &Lab, arguments: &str) -> Vec<String> {
    let result = lab.run(&format!("compare {arguments} --format json")).json();
    let line = |point: &serde_json::Value| {
        let [ratio, low, high] =
            ["ratio", "low", "high"].map(|name| point[name].as_f64().unwrap_or(f64::NAN));
        let keys = ["mpi", "op", "method"].iter().filter_map(|&key| point[key].as_str()).join(" ");
        format!("{keys}|{ratio:.2} ({low:.2} to {high:.2})")
    };
    result["points"].as_array().unwrap().iter().map(line).collect()
}

pub fn starts() {
    let (lab, repeats) = (Lab::new(), setting("REPEATS", "15"));
    let library = lab.library("mpicc.openmpi", "uneven.c");
    let entry = |(name, more): (&str, &str)| {
        format!("{name}: {{{OPEN_MPI}, env: {{LD_PRELOAD: {}, {more}}}}}", library.display())
    };
    let entries = [
        ("plain", ""),
        ("held", "HOLD_BARRIER: 5"),
        (
            "linear",
            "OMPI_MCA_coll_tuned_use_dynamic_rules: 1, OMPI_MCA_coll_tuned_barrier_algorithm: 1",
        ),
    ];
    lab.write("site.yaml", format!("mpi: {{{}}}", entries.map(entry).join(", ")));
    lab.write(
        "suite.yaml",
        format!("{{repeats: {repeats}, sweep: [{}]}}", SMALL.replace("PLACE", "ranks: 2")),
    );
    lab.run("run suite.yaml --site site.yaml --no-report").exits(0);
    show(
        "One rank held for 5 µs after each barrier, and a linear barrier, over the plain MPI",
        compared(&lab, "--baseline plain"),
    );

    let Some(lab) = Lab::with_two_hosts(&[("steady", ""), ("drifting", "DRIFT: 100")]) else {
        return;
    };
    lab.write(
        "suite.yaml",
        format!("{{repeats: 1, sweep: [{}]}}", SMALL.replace("PLACE", "nodes: 2, bind: none")),
    );
    for _ in 0..repeats.parse().unwrap() {
        for (seconds, mpi, label) in [(0, "steady", "agree"), (1000, "drifting", "differ")] {
            lab.set_second_clock_ahead(seconds);
            lab.on_network(&format!(
                "$halobench run suite.yaml --no-report --mpi {mpi} --label {label}"
            ))
            .exits(0);
        }
    }
    show(
        "Two hosts whose clocks are 1000 s and 100 ppm apart, over two whose clocks agree",
        compared(&lab, "--by label --baseline agree --ignore mpi --run all"),
    );
}
