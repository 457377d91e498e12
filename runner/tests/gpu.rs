//! The tests that need a real GPU. `make test-gpu` runs them; elsewhere they show as ignored.
//!
//! GPU names the backend (cuda or hip), and HALOBENCH_SITE the MPI builds, which must allow eight ranks.
//! NCCL and NVSHMEM must be where the worker finds them.

mod support;

use std::env;

use rustix::process::{Pid, Signal, kill_process};
use support::{Lab, ON_ONE_NODE, coverage, eventually};

fn backend() -> String {
    env::var("GPU").unwrap_or("cuda".into())
}

/// A lab whose ranks can use NCCL and NVSHMEM on one shared GPU, with `fixtures` preloaded too.
fn library_lab(fixtures: &[&str]) -> Lab {
    let mut lab = Lab::new();
    let sources = fixtures.iter().chain(&["own_host_id.c"]);
    let preloaded =
        Vec::from_iter(sources.map(|source| lab.library("cc -O2", source).display().to_string()));
    lab.set("LD_PRELOAD", preloaded.join(":"));
    for (name, value) in ON_ONE_NODE {
        lab.set(name, value);
    }
    lab
}

#[test]
#[ignore = "needs a GPU: make test-gpu"]
fn gpu_nccl_fields() {
    coverage::library_fields(&library_lab(&[]), &backend(), "nccl", "[1, 2, 4]");
}

#[test]
#[ignore = "needs a GPU: make test-gpu"]
fn gpu_nccl_messages() {
    let lab = library_lab(&[]);
    coverage::nccl_messages(&lab, &backend(), "[1, 2, 4]");
    // These ranks pass for hosts of their own, between which NCCL has only sockets.
    lab.none_where("ranks > 1 AND (transport IS NOT 'tcp' OR chosen NOT LIKE 'nccl=NET/Socket%' OR chosen IS NULL)");
}

#[test]
#[ignore = "needs a GPU: make test-gpu"]
fn gpu_shmem_fields() {
    coverage::library_fields(&library_lab(&[]), "cuda", "shmem", "[1, 2, 4]");
}

#[test]
#[ignore = "needs a GPU: make test-gpu"]
fn gpu_queues_on_one_rank() {
    coverage::queued_fields(&Lab::new(), &backend(), "ranks: 1, method: [packed, auto]");
}

#[test]
#[ignore = "needs a GPU: make test-gpu"]
fn gpu_nccl_queues() {
    coverage::queued_fields(&library_lab(&[]), &backend(), "ranks: [1, 2], method: nccl");
    coverage::queued_collectives(&library_lab(&[]), &backend(), "[1, 2]");
}

#[test]
#[ignore = "needs a GPU: make test-gpu"]
fn gpu_shmem_queues() {
    let keys = "ranks: [1, 2], method: shmem, exclude: {ranks: 2, enqueue: graph}";
    coverage::queued_fields(&library_lab(&[]), "cuda", keys);

    let mut lab = library_lab(&[]);
    lab.set("CUDA_VISIBLE_DEVICES", "0");
    lab.sweep("{repeats: 1, sweep: {backend: cuda, method: shmem, ranks: 2, size: 8, enqueue: [stream, graph]}}").exits(0);
    let rows =
        "SELECT DISTINCT enqueue, status, reason LIKE '%share a GPU%' FROM results ORDER BY 1";
    assert_eq!(lab.query(rows), ["graph|skipped|1", "stream|ok|"]);
}

#[test]
#[ignore = "needs a GPU: make test-gpu"]
fn gpu_shmem_that_cannot_start_is_skipped() {
    let mut lab = library_lab(&[]);
    lab.set("NVSHMEM_BOOTSTRAP_UID_SOCK_IFNAME", "absent");
    lab.sweep("{repeats: 1, sweep: {backend: cuda, method: [shmem, packed], size: 8}}").exits(0);
    lab.none_where(
        "method = 'shmem' AND NOT (status = 'skipped' AND reason LIKE 'NVSHMEM cannot start%')",
    );
}

#[test]
#[ignore = "needs a GPU: make test-gpu"]
fn gpu_damage_in_nccl_and_shmem_gives_wrong() {
    let lab = library_lab(&["library_damage.c"]);
    let blocks = "[{backend: cuda, method: [nccl, shmem], axis: [x, z], size: 40}, {backend: cuda, method: [nccl, shmem], workload: jacobi, size: 80}]";
    lab.sweep(&format!("{{repeats: 1, sweep: {blocks}}}")).exits(1);
    assert_eq!(lab.query("SELECT status, count(*) FROM results GROUP BY 1"), ["wrong|6"]);
}

#[test]
#[ignore = "needs a GPU: make test-gpu"]
fn gpu_nccl_skips_ranks_that_share_a_card() {
    let mut lab = Lab::new();
    lab.set("CUDA_VISIBLE_DEVICES", 0);
    lab.sweep("{repeats: 1, sweep: {backend: cuda, method: nccl, size: 8}}");
    assert_eq!(
        lab.query("SELECT status, substr(reason, 1, 33) FROM results"),
        ["skipped|NCCL refuses two ranks on one GPU"]
    );
}

#[test]
#[ignore = "needs a GPU: make test-gpu"]
fn gpu_halos() {
    coverage::halos(&Lab::new(), &backend(), "[1, 2, 3]");
}

#[test]
#[ignore = "needs a GPU: make test-gpu"]
fn gpu_shapes() {
    coverage::shapes(&Lab::new(), &backend(), "[1, 2, 3, 4, 8]");
}

#[test]
#[ignore = "needs a GPU: make test-gpu"]
fn gpu_jacobi() {
    coverage::jacobi(&Lab::new(), &backend(), "[1, 2, 4]");
}

#[test]
#[ignore = "needs a GPU: make test-gpu"]
fn gpu_patterns() {
    coverage::patterns(&Lab::new(), &backend());
}

#[test]
#[ignore = "needs a GPU: make test-gpu"]
fn gpu_messages() {
    coverage::messages(&Lab::new(), &backend(), "[1, 2, 3]");
}

#[test]
#[ignore = "needs a GPU: make test-gpu"]
fn gpu_operations() {
    coverage::operations(
        &Lab::new(),
        "[2, 3]",
        &format!("backend: {}, route: auto, data: fresh", backend()),
    );
}

#[test]
#[ignore = "needs a GPU: make test-gpu"]
fn gpu_tile_put() {
    let lab = library_lab(&[]);
    lab.run(&format!(
        "run tile-put --set backend={} --set repeats=1 --set iters=5 --no-report",
        backend()
    ))
    .exits(0);
    lab.none_where("status <> 'ok' AND reason NOT LIKE '%rocSHMEM%'");
    assert!(lab.number("SELECT count(*) FROM provenance WHERE name = 'gpu_uuid'") > 0.0);
}

#[test]
#[ignore = "needs a GPU: make test-gpu"]
fn gpu_faces_of_2_gib_and_fields_that_do_not_fit() {
    let lab = Lab::new();
    let block = format!("backend: {}, axis: z, iters: 1, warmup: 0, route: staged", backend());
    lab.sweep(&format!("repeats: 1\ntimeout: 3m\nsweep: {{{block}, size: [16384x16384x2, 8192], method: [packed, direct]}}")).exits(0);
    lab.none_where("size = 16384 AND NOT (status = 'ok' AND send_bytes = 4294967296)");
    lab.none_where("size = 8192 AND NOT (status = 'skipped' AND reason LIKE '%GPU memory%')");
}

#[test]
#[ignore = "needs a GPU: make test-gpu"]
fn gpu_that_is_shared_is_marked() {
    let (lab, backend) = (Lab::new(), backend());
    let suite = |iters| {
        format!(
            "{{repeats: 1, timeout: 5m, sweep: {{backend: {backend}, ranks: 1, bind: none, size: 1024, iters: {iters}}}}}"
        )
    };
    lab.sweep(&suite(10)).exits(0);
    lab.write("long.yaml", suite(1_000_000));
    let mut other = lab.command("run long.yaml --out other --no-report").spawn().unwrap();
    eventually("the other job has its GPU", 60, || {
        lab.shell("grep -rq started other/logs").status == 0
    });
    let ran = lab.sweep(&suite(10));
    kill_process(Pid::from_child(&other), Signal::TERM).unwrap();
    other.wait().unwrap();
    ran.exits(0);
    assert_eq!(
        lab.query("SELECT disturbed FROM results ORDER BY run"),
        ["", "another process uses the GPU"]
    );
}
