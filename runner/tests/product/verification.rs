//! Faults that only some operands or some iterations reveal, and the memory that checking takes.

use crate::support::{Lab, OPEN_MPI, repository};
use crate::timing::{BCAST, HALO, uneven};

#[test]
fn one_damaged_call_in_400_is_wrong_with_fresh_data() {
    let p2p = ["latency", "bandwidth", "bibandwidth"]
        .map(|op| format!("workload: p2p, op: {op}, size: 64"));
    for block in [HALO, BCAST].into_iter().chain(p2p.iter().map(String::as_str)) {
        let lab = uneven("DAMAGE: 1, EVERY: 400, RANK: 0");
        lab.sweep(&format!("{{repeats: 1, sweep: {{{block}, data: fresh, iters: 500}}}}")).exits(1);
        lab.none_where("status <> 'wrong' OR reason NOT LIKE 'during the timing%'");
    }
}

/// Debian's Open MPI 4.1.4 saturates such sums, if the processor has AVX.
#[test]
fn a_sum_of_bytes_is_wrong_where_the_library_saturates_it() {
    let lab = Lab::with_both_mpis();
    lab.sweep("{repeats: 1, sweep: {workload: collective, dtype: u8, size: 256, iters: 2}}");
    let source = repository().join("runner/tests/fixtures/sum_of_bytes.c");
    for (mpi, option) in [("openmpi", "--allow-run-as-root"), ("mpich", "")] {
        let line = format!(
            "mpicc.{mpi} '{}' -o sum && mpirun.{mpi} {option} -n 2 ./sum",
            source.display()
        );
        let wraps = lab.shell(&line).exits(0).out == "144\n144\n";
        let status = lab.query(&format!("SELECT status FROM results WHERE mpi = '{mpi}'"));
        assert_eq!(status, [if wraps { "ok" } else { "wrong" }], "{mpi}");
    }
}

#[test]
fn a_case_takes_no_more_memory_than_its_check_allows_for() {
    let mut lab = Lab::new();
    let timed = "template: '--allow-run-as-root -n {ranks} /usr/bin/time -f %M -a -o peaks'";
    lab.set(
        "HALOBENCH_SITE",
        lab.write("site.yaml", format!("mpi: {{a: {{{OPEN_MPI}, {timed}}}}}")).display(),
    );
    let peak = |block: &str| {
        lab.write("peaks", "");
        lab.sweep(&format!("{{repeats: 1, sweep: {{{block}, iters: 2, warmup: 0}}}}")).exits(0);
        1024 * lab
            .read("peaks")
            .lines()
            .map(|kibibytes| kibibytes.parse::<u64>().unwrap())
            .max()
            .unwrap()
    };
    let idle = peak("workload: collective, op: barrier");
    for block in [
        "workload: collective, op: bcast, size: 64MiB",
        "workload: collective, op: alltoall, size: 32MiB",
        "workload: collective, op: allreduce, size: 64MiB",
        "workload: p2p, size: 64MiB",
        "workload: p2p, op: bibandwidth, size: 1MiB, data: fresh",
        "workload: jacobi, problem: laplace, dtype: f32, size: 200000x32, grid: ring",
    ] {
        let taken = peak(block) - idle;
        let planned =
            lab.run("plan suite.yaml --format json").json()["cases"][0]["host_bytes"].as_u64();
        assert!(taken <= planned.unwrap(), "{block}: {taken} > {planned:?}");
    }
}
