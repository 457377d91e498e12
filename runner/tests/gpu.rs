//! The tests that need a real GPU. `make test-gpu` runs them; elsewhere they show as ignored.
//!
//! GPU names the backend (cuda or hip), and HALOBENCH_SITE the MPI builds, which must allow four ranks.

mod support;

use std::env;

use support::{Lab, coverage};

fn backend() -> String {
    env::var("GPU").unwrap_or("cuda".into())
}

#[test]
#[ignore = "needs a GPU: make test-gpu"]
fn gpu_halos() {
    coverage::halos(&Lab::new(), &backend(), "[1, 2, 3]");
}

#[test]
#[ignore = "needs a GPU: make test-gpu"]
fn gpu_jacobi() {
    coverage::jacobi(&Lab::new(), &backend(), "[1, 2, 4]");
}

#[test]
#[ignore = "needs a GPU: make test-gpu"]
fn gpu_messages() {
    coverage::messages(&Lab::new(), &backend(), "[1, 2, 3]");
}

#[test]
#[ignore = "needs a GPU: make test-gpu"]
fn gpu_tile_put() {
    let lab = Lab::new();
    lab.run(&format!("run tile-put --set backend={} --set repeats=1 --no-report", backend()))
        .exits(0);
    lab.none_where("status <> 'ok'");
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
