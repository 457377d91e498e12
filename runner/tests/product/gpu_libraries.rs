//! `method: nccl` and `method: shmem` without a GPU: RCCL's stand-in, the real libraries as `doctor`
//! finds them, and the cases that are skipped.

use serde_json::json;

use crate::backends::stand_in;
use crate::support::{Lab, OPEN_MPI, coverage, repository};

fn nvidia_folder(name: &str) -> String {
    repository().join("target/nvidia/nvidia").join(name).display().to_string()
}

pub fn with_rccl() -> Lab {
    let mut lab = stand_in(false);
    let [nccl, cuda] = ["nccl", "cu13"].map(nvidia_folder);
    let hip = lab.path("libhip_stand_in.cpp.so");
    let compiler = format!(
        "mpicc.openmpi '-I{nccl}/include' '-I{cuda}/include' -Wl,--no-as-needed {}",
        hip.display()
    );
    let built = lab.library(&compiler, "rccl_stand_in.c");
    lab.shell(&format!("install -D {} rocm/lib/librccl.so.1", built.display())).exits(0);
    lab.set("ROCM_PATH", lab.path("rocm").display());
    // The stand-in reduces with MPI, and Open MPI 4.1.4's vector code saturates 8-bit sums.
    lab.set("OMPI_MCA_op", "^avx");
    lab
}

#[test]
fn rccl_verifies_fields() {
    let lab = with_rccl();
    coverage::library_fields(&lab, "hip", "nccl", "[1, 2]");
    assert_eq!(lab.query("SELECT DISTINCT value FROM provenance WHERE name = 'rccl'"), ["2.20.5"]);
    assert!(lab.number("SELECT min(value) FROM metrics WHERE name = 'pack_us'") > 0.0);
}

#[test]
fn rccl_verifies_messages() {
    let mut lab = with_rccl();
    lab.set("LD_PRELOAD", lab.library("cc", "own_host_id.c").display());
    coverage::nccl_messages(&lab, "hip", "[1, 3]");
}

#[test]
fn one_block_sweeps_mpi_and_rccl_and_every_command_tells_them_apart() {
    let lab = with_rccl();
    let block =
        "workload: collective, backend: hip, method: [mpi, nccl], size: [1KiB, 8KiB], iters: 5";
    lab.write("suite.yaml", format!("{{repeats: 3, sweep: {{{block}}}}}"));
    lab.run("run suite.yaml").exits(0);
    assert_eq!(
        lab.query("SELECT method, route, count(*) FROM results GROUP BY 1"),
        ["mpi|auto|6", "nccl||6"]
    );
    for (condition, rows) in [("method=mpi", 6), ("method!=mpi", 6), ("method=mpi,nccl", 12)] {
        let exported = lab.run(&format!("export --format jsonl --where {condition}")).exits(0);
        assert_eq!(exported.out.lines().count(), rows, "{condition}");
    }
    lab.run("show").exits(0).prints(" mpi ").prints(" nccl ");
    let compared = lab.run("compare --by method --baseline mpi --format json").exits(0).json();
    assert_eq!(compared["points"].as_array().unwrap().len(), 2);
    let best = lab.run("best --over method --format json").exits(0).json();
    assert!([json!("mpi"), json!("nccl")].contains(&best["overall"]["best"]["method"]), "{best}");
    lab.run("plot --y busbw_gbps --name bus --format svg").exits(0);
    let curves = lab.read("halobench-out/plots/bus.csv");
    assert!(curves.contains(",mpi,1024,") && curves.contains(",nccl,1024,"), "{curves}");
}

#[test]
fn a_library_meets_the_other_methods_on_each_of_their_routes() {
    let lab = with_rccl();
    let block =
        "backend: hip, method: [packed, nccl], route: [staged, pageable], size: 8, iters: 2";
    lab.sweep(&format!("{{repeats: 2, sweep: {{{block}}}}}")).exits(0);
    let against = ["nccl", "packed"].map(|name| format!("compare --by method --baseline {name}"));
    for line in ["best --over method", &against[0], &against[1]] {
        let result = lab.run(&format!("{line} --format json")).exits(0).json();
        assert_eq!(result["points"].as_array().unwrap().len(), 2, "{line}");
    }
}

#[test]
fn bus_bandwidth_is_that_of_nccl_tests() {
    let lab = Lab::with_site(&format!("oversubscribe: true\nmpi: {{openmpi: {{{OPEN_MPI}}}}}"));
    let ops = "[barrier, bcast, allreduce, alltoall, allgatherv, sendrecv_replace]";
    lab.sweep(&format!("{{repeats: 1, sweep: {{workload: collective, op: {ops}, counts: uneven, ranks: [1, 4], size: 800, iters: 3}}}}")).exits(0);
    let sql = "SELECT op, ranks, round(value * time_us * 1000) FROM results JOIN metrics ON result = id WHERE name = 'busbw_gbps' ORDER BY op";
    // The parts of `allgatherv` are 800, 1200, 1600 and 800 bytes.
    assert_eq!(
        lab.query(sql),
        [
            "allgatherv|4|3300",
            "allreduce|4|1200",
            "alltoall|4|2400",
            "bcast|4|800",
            "sendrecv_replace|4|800"
        ]
    );
}

#[test]
fn the_librarys_variables_can_be_swept() {
    let lab = with_rccl();
    lab.sweep("{repeats: 1, sweep: {backend: hip, method: nccl, size: 8, iters: 2, env.NCCL_PROTO: [LL, Simple]}}").exits(0);
    assert_eq!(
        lab.query("SELECT value FROM provenance WHERE name = 'env NCCL_PROTO' ORDER BY 1"),
        ["LL", "Simple"]
    );
}

#[test]
fn damage_errors_and_hangs_are_named() {
    let lab = with_rccl();
    let common = "backend: hip, method: nccl, iters: 2";
    let faults = "env.STAND_IN_FAULT: [short, error, late error]";
    lab.sweep(&format!(
        "repeats: 1
sweep:
  - {{{common}, size: 8, {faults}}}
  - {{{common}, workload: collective, op: [bcast, allreduce, alltoall], size: 64, env.STAND_IN_FAULT: short}}
  - {{{common}, workload: p2p, op: [latency, bandwidth], size: 64, env.STAND_IN_FAULT: short}}"
    ))
    .exits(1);
    lab.sweep(&format!(
        "{{repeats: 1, timeout: 10s, sweep: {{{common}, size: 8, env.STAND_IN_FAULT: hang}}}}"
    ))
    .exits(1);
    for (fault, status, reason) in [
        ("short", "wrong", "before the timing, %"),
        (
            "error",
            "crashed",
            "with RCCL, %RCCL failed: group_end: unhandled system error. The cable is cut%",
        ),
        (
            "late error",
            "crashed",
            "with RCCL, %RCCL failed: a queued operation: remote process exited%",
        ),
        ("hang", "timeout", "with RCCL, the case hung%"),
    ] {
        let has_fault = format!("parameters ->> '$.\"env.STAND_IN_FAULT\"' = '{fault}'");
        assert!(lab.number(&format!("SELECT count(*) FROM results WHERE {has_fault}")) > 0.0);
        lab.none_where(&format!(
            "{has_fault} AND NOT (status = '{status}' AND reason LIKE '{reason}')"
        ));
    }
}

#[test]
fn cases_that_a_library_cannot_run_are_skipped_with_the_reason() {
    let lab = with_rccl();
    for (block, reason) in [
        ("method: nccl", "`nccl` moves GPU memory"),
        ("method: shmem, backend: hip", "would be rocSHMEM"),
        ("method: shmem, backend: cuda, workload: p2p", "halo and jacobi only"),
        (
            "method: nccl, backend: hip, workload: collective, op: [barrier, gatherv]",
            "NCCL has no `",
        ),
        ("method: nccl, backend: hip, ranks: 3", "RCCL refuses two ranks on one GPU"),
        ("method: nccl, backend: hip, env.STAND_IN_VERSION: 2708", "RCCL 2.7.8 is not supported"),
        ("method: nccl, backend: hip, env.STAND_IN_VERSION: 30000", "RCCL 3.0.0 is not supported"),
        ("method: nccl, backend: hip, env.ROCM_PATH: /nowhere", "no RCCL (the package rccl)"),
    ] {
        lab.sweep(&format!("{{repeats: 1, sweep: {{size: 8, {block}}}}}"));
        let latest = "SELECT status || ': ' || reason FROM results WHERE run = (SELECT max(run) FROM results)";
        let rows = lab.query(latest);
        assert!(
            rows.iter().all(|row| row.starts_with("skipped") && row.contains(reason)),
            "{rows:?}"
        );
    }
    assert_eq!(lab.number("SELECT count(*) FROM results"), 9.0);
    lab.sweep("sweep: {workload: p2p, size: 8, method: packed}")
        .exits(2)
        .says("belongs to the workload halo");
}

#[test]
fn doctor_shows_the_real_libraries_and_their_versions() {
    let mut lab = stand_in(false);
    lab.set("NCCL_HOME", nvidia_folder("nccl"));
    lab.set("NVSHMEM_HOME", nvidia_folder("nvshmem"));
    let found = lab.run("doctor --format json").exits(0).json();
    for (name, start) in [("NCCL", "2.28.3 (/"), ("NVSHMEM", "3.4.5 (/"), ("RCCL", "none: no RCCL")]
    {
        let finding = found["findings"].as_array().unwrap().iter().find(|one| one["name"] == name);
        assert!(finding.unwrap()["found"].as_str().unwrap().starts_with(start), "{finding:?}");
    }
    lab.write("site.yaml", format!("mpi: {{openmpi: {{{OPEN_MPI}}}}}"));
    let without_gpu = lab.run("doctor").exits(0).out;
    assert!(!without_gpu.contains("CCL") && !without_gpu.contains("NVSHMEM"), "{without_gpu}");
}
