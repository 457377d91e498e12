//! `method: nccl`, `method: shmem` and `enqueue` against minimal programs that make the same calls.

use crate::shapes::{lines, ratios};
use crate::support::{Lab, ON_ONE_NODE, repository};
use crate::{lab, setting, show};

/// Needs `nvcc`, and NVSHMEM under NVSHMEM_HOME.
pub fn libraries() {
    let mut lab = lab();
    for (name, value) in ON_ONE_NODE {
        lab.set(name, value);
    }
    let source = repository().join("runner/benches/speed/library_halo.cu");
    let nvcc = format!("nvcc -O2 -arch=native -ccbin $MPICC '{}' -lstdc++ -lm", source.display());
    let shmem = "-DSHMEM -rdc=true -I$NVSHMEM_HOME/include -L$NVSHMEM_HOME/lib -Xlinker -rpath=$NVSHMEM_HOME/lib -lnvshmem_device -l:libnvshmem_host.so.3";
    let points = "axis: [x, z], size: [64, 256, 1024]";
    lab.sweep(&format!(
        r#"repeats: {}
programs:
  nccl:
    build: {nvcc} -lnccl -o nccl
    command: [./nccl]
    format: jsonl
  shmem:
    build: {nvcc} {shmem} -o shmem
    command: [./shmem]
    format: jsonl
sweep:
  - {{program: nccl, ranks: 1}}
  - {{backend: cuda, method: nccl, ranks: 1, data: static, warmup: 20, iters: 200, {points}}}
  - {{program: shmem, ranks: 2}}
  - {{backend: cuda, method: shmem, ranks: 2, data: static, warmup: 20, iters: 200, {points}}}"#,
        setting("REPEATS", "3"),
    ))
    .exits(0);
    against_the_program(&lab, "printf('%s %s n=%4d', coalesce(program, method), axis, size)");
}

/// Needs `nvcc`.
pub fn queues() {
    let (lab, source) = (lab(), repository().join("runner/benches/speed/six_faces.cu"));
    lab.sweep(&format!(
        r#"repeats: {}
programs:
  kernel:
    build: nvcc -O2 -arch=native '{}' -o kernel
    command: [./kernel]
    format: jsonl
sweep:
  - {{program: kernel, ranks: 1}}
  - {{backend: cuda, ranks: 1, size: [64, 256, 1024], enqueue: [stream, graph]}}"#,
        setting("REPEATS", "3"),
        source.display(),
    ))
    .exits(0);
    against_the_program(&lab, "printf('%s n=%4d', enqueue, size)");
}

/// `point` is an SQL expression that names what both sides measure.
fn against_the_program(lab: &Lab, point: &str) {
    show(
        "Our time over the minimal program's",
        lines(&ratios(lab, point, "program IS NULL", "program IS NOT NULL")),
    );
    show(
        "Our time in µs",
        lab.query(&format!("SELECT {point}, round(median(time_us), 2) FROM results WHERE program IS NULL GROUP BY 1")),
    );
}
