//! Every method and workload, on the host and on the HIP stand-in.

use std::env;

use crate::support::{Lab, MPICH, OPEN_MPI, coverage};

const SPAWN_ARGS: &str = "args: [--mca, pml, ob1, --mca, btl_tcp_if_include, lo]";

/// Debian's two builds, or those of the site file that MORE_MPIS names.
pub fn host_lab() -> Lab {
    let mut lab = Lab::new();
    let site = env::var("MORE_MPIS").unwrap_or_else(|_| {
        lab.write(
            "site.yaml",
            format!("oversubscribe: true\nmpi: {{openmpi: {{{OPEN_MPI}}}, mpich: {{{MPICH}}}}}"),
        )
        .display()
        .to_string()
    });
    lab.set("HALOBENCH_SITE", site);
    lab
}

pub fn stand_in(aware: bool) -> Lab {
    let mut lab = Lab::new();
    let library = lab.library("c++ -D__HIP_PLATFORM_AMD__", "hip_stand_in.cpp");
    let mut env = format!("HALOBENCH_HIP_LIBRARY: {}", library.display());
    if aware {
        env += ", STAND_IN_READABLE: 1";
        lab.set("LD_PRELOAD", lab.library("cc", "gpu_query.c").display());
    }
    lab.set(
        "HALOBENCH_SITE",
        lab.write(
            "site.yaml",
            format!("oversubscribe: true\nmpi: {{openmpi: {{{OPEN_MPI}, env: {{{env}}}}}}}"),
        )
        .display(),
    );
    lab
}

#[test]
fn host_halos() {
    coverage::halos(&host_lab(), "host", "[1, 2, 3, 4, 8]");
}

#[test]
fn host_shapes() {
    let lab = host_lab();
    coverage::shapes(&lab, "host", "[1, 2, 3, 4, 8]");
    lab.none_where("status <> 'ok' AND mpi_version LIKE 'MPICH%'");
}

#[test]
fn hip_shapes() {
    coverage::shapes(&stand_in(true), "hip", "[1, 2]");
}

#[test]
fn host_jacobi() {
    coverage::jacobi(&host_lab(), "host", "[1, 2, 3, 4]");
}

#[test]
fn host_jacobi_on_blocks_that_are_prefetched() {
    let lab = host_lab();
    let block = "workload: jacobi, ranks: 1, size: 10501x200, dtype: [f32, f64], iters: 2";
    lab.sweep(&format!("{{repeats: 1, sweep: {{{block}}}}}")).exits(0);
    lab.none_where("status <> 'ok'");
}

#[test]
fn host_patterns() {
    coverage::patterns(&host_lab(), "host");
}

#[test]
fn host_messages() {
    coverage::messages(&host_lab(), "host", "[1, 2, 3, 4]");
}

#[test]
fn host_operations() {
    let lab = host_lab();
    coverage::operations(&lab, "[1, 2, 3, 8]", "data: fresh");
    coverage::operations(&lab, "2", "data: static");
    lab.sweep("{repeats: 1, sweep: {workload: p2p, op: all, window_creation: create, size: [1, 4, 8], iters: 2, data: [static, fresh]}}").exits(0);
}

#[test]
fn hip_operations() {
    for aware in [false, true] {
        let lab = stand_in(aware);
        coverage::operations(&lab, "2", "backend: hip, data: fresh");
        lab.none_where(&format!(
            "synchronization NOT NULL AND status <> '{}'",
            if aware { "ok" } else { "skipped" }
        ));
    }
}

#[test]
fn hip_halos_with_an_mpi_that_is_not_gpu_aware() {
    let lab = stand_in(false);
    coverage::halos(&lab, "hip", "[1, 2]");
    lab.none_where("(route = 'aware' OR method = 'datatype') AND status <> 'skipped'");
    let routed = "coalesce(chosen LIKE '%route=staged', 0)";
    lab.none_where(&format!(
        "route = 'auto' AND status = 'ok' AND method = 'packed' AND {routed} <> (remote_faces > 0)"
    ));
    lab.none_where(&format!("method = 'direct' AND {routed}"));
    assert_eq!(
        lab.query("SELECT DISTINCT value FROM provenance WHERE name = 'gpu_aware hip'"),
        ["no: a trial exchange of device pointers ended as crashed"]
    );
    assert_eq!(
        lab.number("SELECT max(length(value)) FROM provenance WHERE name = 'gpu_uuid'"),
        66.0,
        "two ranks choose two GPUs"
    );
}

#[test]
fn hip_halos_with_a_gpu_aware_mpi() {
    let lab = stand_in(true);
    coverage::halos(&lab, "hip", "[2, 3]");
    lab.none_where("status <> 'ok' AND method <> 'partitioned'");
    lab.run(
        "run tile-put --set backend=hip --set size=40 --set repeats=1 --set iters=2 --no-report",
    )
    .exits(0);
    lab.sweep("{repeats: 1, sweep: {backend: hip, size: 1024}}").exits(1).prints("GPU memory");
}

#[test]
fn memory_is_not_freed_under_a_neighbour_when_one_rank_cannot_map() {
    let mut lab = stand_in(false);
    lab.set("STAND_IN_NO_IMPORT", 1);
    lab.sweep("{repeats: 1, sweep: {backend: hip, route: staged, method: direct, axis: x, size: 2x370x370, scaling: weak}}");
    assert_eq!(
        lab.query("SELECT status, substr(reason, 1, 35) FROM results"),
        ["skipped|cannot map a neighbour's GPU memory"]
    );
}

#[test]
fn hip_jacobi() {
    coverage::jacobi(&stand_in(false), "hip", "[1, 2]");
}

#[test]
fn hip_patterns() {
    coverage::patterns(&stand_in(true), "hip");
}

#[test]
fn hip_messages() {
    coverage::messages(&stand_in(true), "hip", "[1, 3]");
}

#[test]
fn poisson_converges_to_the_analytic_solution() {
    let lab = Lab::with_site(&format!("mpi: {{mpich: {{{MPICH}}}}}"));
    lab.sweep("{repeats: 1, sweep: {workload: jacobi, size: [23x11, 47x23], iters: 12000, method: direct}}").exits(0);
    let error = |size| {
        lab.number(&format!("SELECT value FROM results JOIN metrics ON result = id WHERE name = 'max_error' AND size = {size}"))
    };
    assert!(
        error(47) < 2e-3 && (error(23) / error(47) - 4.0).abs() < 0.2,
        "second order: {} then {}",
        error(23),
        error(47)
    );
    assert!(lab.number("SELECT max(value) FROM metrics WHERE name = 'residual'") < 1e-12);
}

#[test]
fn spawn_on_a_listed_host_needs_no_oversubscribing() {
    let lab = Lab::with_site(&format!(
        "mpi: {{openmpi: {{{OPEN_MPI}, {SPAWN_ARGS}, hosts: [localhost]}}}}"
    ));
    lab.sweep("{repeats: 1, timeout: 20s, sweep: {workload: spawn, ranks: 2}}").exits(0);
    assert_eq!(lab.number("SELECT count(*) FROM results WHERE status = 'ok'"), 1.0);
}

#[test]
fn spawned_ranks_that_outnumber_a_hosts_cores_are_skipped_or_marked() {
    let crowd = std::thread::available_parallelism().unwrap().get() + 1;
    let rows_with = |allowed: bool| {
        let lab = Lab::with_site(&format!(
            "oversubscribe: {allowed}\nmpi: {{openmpi: {{{OPEN_MPI}, {SPAWN_ARGS}, hosts: [localhost]}}}}"
        ));
        lab.sweep(&format!("{{repeats: 1, sweep: {{workload: spawn, ranks: {crowd}}}}}"));
        lab.query("SELECT status, coalesce(substr(reason, 1, 32), oversubscribed) FROM results")
    };
    assert_eq!(rows_with(false), ["skipped|a node has more ranks than cores"]);
    assert_eq!(rows_with(true), ["ok|1"]);
}

#[test]
fn spawn_is_measured_or_says_why_not() {
    let lab = Lab::with_site(&format!(
        "oversubscribe: true\nmpi: {{openmpi: {{{OPEN_MPI}, {SPAWN_ARGS}}}, mpich: {{{MPICH}}}}}"
    ));
    lab.sweep("{repeats: 1, timeout: 20s, sweep: [{workload: spawn, ranks: [2, 4]}, {workload: spawn, hosts: localhost}]}");
    assert_eq!(lab.number("SELECT count(*) FROM results"), 6.0);
    lab.none_where("mpi = 'openmpi' AND status <> 'ok'");
    lab.none_where("status NOT IN ('ok', 'skipped', 'crashed')");
    assert!(
        lab.number(
            "SELECT count(*) FROM metrics WHERE name IN ('spawn_us', 'merge_us') AND value > 0"
        ) >= 6.0
    );
}
