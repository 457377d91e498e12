//! The figures of docs/performance.md. `make bench` runs every part but the GPU's; name parts to
//! run only those. Each ratio comes from one run in which both sides take turns.

mod capture;
mod exchanges;
mod libraries;
mod models;
mod qualify;
mod rules;
mod scale;
mod shapes;
mod starts;
mod verdicts;
mod workloads;

#[path = "../../tests/support/mod.rs"]
mod support;

use std::env;

use support::{Lab, MPICH, OPEN_MPI};

const PARTS: [(&str, fn()); 24] = [
    ("host", exchanges::host),
    ("petsc", shapes::petsc),
    ("packed", shapes::packed),
    ("fields", shapes::fields),
    ("grids", shapes::grids),
    ("memory", exchanges::memory),
    ("launches", exchanges::launches),
    ("jacobi", workloads::jacobi),
    ("pingpong", workloads::pingpong),
    ("latency", workloads::latency),
    ("starts", starts::starts),
    ("osu", qualify::osu),
    ("qualify", qualify::speed),
    ("slowed", qualify::sureness),
    ("settling", verdicts::settling),
    ("tuning", verdicts::tuning),
    ("rules", rules::rules),
    ("capture", capture::capture),
    ("fit", models::eager_limit),
    ("plan", scale::plan),
    ("database", scale::database),
    ("gpu", exchanges::gpu),
    ("gpu-libraries", libraries::libraries),
    ("gpu-queues", libraries::queues),
];

/// The MPI builds of HALOBENCH_SITE, or else Debian's two.
fn lab() -> Lab {
    match env::var_os("HALOBENCH_SITE") {
        Some(_) => Lab::new(),
        None => Lab::with_site(&format!("mpi: {{openmpi: {{{OPEN_MPI}}}, mpich: {{{MPICH}}}}}")),
    }
}

fn setting(name: &str, usual: &str) -> String {
    env::var(name).unwrap_or(usual.into())
}

fn show(heading: &str, rows: Vec<String>) {
    println!("\n{heading}");
    rows.iter().for_each(|row| println!("  {}", row.replace('|', "  ")));
}

fn main() {
    let named: Vec<String> = env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    assert!(
        named.iter().all(|name| PARTS.iter().any(|part| part.0 == name)),
        "the parts are {:?}",
        PARTS.map(|part| part.0)
    );
    let wanted = |name: &str| {
        named.iter().any(|word| word == name) || (named.is_empty() && !name.starts_with("gpu"))
    };
    PARTS.iter().filter(|part| wanted(part.0)).for_each(|part| part.1());
}
