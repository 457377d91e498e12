//! What every backend must get right. The host, the HIP stand-in and real GPUs all run this.

use super::Lab;

/// From a plain solver in another language: fixtures/jacobi_norms.py.
const POISSON_L2: f64 = 5.225833069818238;
const LAPLACE_L2: f64 = 21.526764078915175;

/// Runs `blocks` once, with few iterations, and holds every row to `ok`. Where the MPI takes no
/// device pointers or has no partitioned messages, the cases that need them may be skipped for that reason.
fn verified(lab: &Lab, backend: &str, blocks: &[String]) {
    let lines: String = blocks
        .iter()
        .map(|block| format!("  - {{backend: {backend}, warmup: 1, {block}}}\n"))
        .collect();
    lab.sweep(&format!("repeats: 1\ntimeout: 3m\nsweep:\n{lines}")).exits(0);
    lab.none_where("status <> 'ok' AND reason NOT LIKE 'this MPI is not GPU-aware%' AND reason NOT LIKE 'this MPI has no partitioned%'");
    lab.none_where("status = 'ok' AND NOT time_us > 0");
}

fn routes(backend: &str) -> &'static str {
    if backend == "host" { "auto" } else { "[staged, pageable, aware]" }
}

/// `ranks` is a YAML list.
pub fn halos(lab: &Lab, backend: &str, ranks: &str) {
    let (routes, own) =
        (routes(backend), "[packed, persistent, neighbor, put, direct, copy, shift, partitioned]");
    let not_puts = "exclude: {method: put, route: aware}";
    verified(
        lab,
        backend,
        &[
            format!(
                "ranks: {ranks}, iters: 2, method: {own}, route: {routes}, axis: [x, all], size: 19x17x18, halo: 2, {not_puts}"
            ),
            format!(
                "ranks: {ranks}, iters: 2, method: {own}, axis: [y, z, faces], size: 17, dtype: f32, periodic: false, data: static"
            ),
            format!("ranks: {ranks}, iters: 2, method: {own}, axis: all, size: 5x3, scaling: weak"),
            format!(
                "ranks: {ranks}, iters: 2, method: datatype, axis: [x, y, z, all], size: 9, dtype: [f64, f32]"
            ),
            format!("ranks: {ranks}, iters: 2, method: auto, axis: [x, faces], size: 9"),
            // Enough bytes for a GPU's staging to be pipelined.
            format!(
                "ranks: {ranks}, iters: 2, method: [packed, persistent, neighbor, put, partitioned], route: staged, axis: z, size: 750x749x1, scaling: weak"
            ),
            // Enough rows for several chunks of the ring, and on a GPU for the ring at all.
            format!(
                "ranks: {ranks}, iters: 3, method: direct, axis: x, size: 2x370x370, scaling: weak"
            ),
        ],
    );
    assert!(lab.number("SELECT count(DISTINCT method) FROM results WHERE status = 'ok'") >= 7.0);
    lab.none_where("method = 'auto' AND chosen NOT LIKE '%=%'");
}

/// Several fields in both layouts, and axes that differ in their halo and in being periodic.
pub fn shapes(lab: &Lab, backend: &str, ranks: &str) {
    let all =
        "method: [datatype, packed, persistent, neighbor, put, direct, copy, shift, partitioned]";
    let common = format!("ranks: {ranks}, iters: 1, layout: [separate, interleaved]");
    verified(
        lab,
        backend,
        &[
            format!(
                "{common}, {all}, fields: 3, axis: all, size: 11x9x10, halo: 2x1x3, periodic: xz"
            ),
            format!(
                "{common}, {all}, fields: 5, dtype: f32, size: 41x7x9, halo: 3x0x1, periodic: y, data: static"
            ),
            format!(
                "{common}, method: auto, fields: 2, axis: all, size: 9x8, halo: 1x2, periodic: x"
            ),
            // Enough cells for stages, partitions and the ring's chunks.
            format!(
                "{common}, method: [packed, direct, partitioned], fields: 3, axis: x, size: 9x61x67, scaling: weak"
            ),
        ],
    );
    lab.none_where("method = 'shift' AND remote_faces + self_faces > 6");
}

pub fn jacobi(lab: &Lab, backend: &str, ranks: &str) {
    let tiles = if backend == "host" { "auto" } else { "[auto, 16, 24, 32]" };
    let common = format!(
        "workload: jacobi, ranks: {ranks}, iters: 6, problem: [poisson, laplace], size: 37x29"
    );
    verified(
        lab,
        backend,
        &[
            format!(
                "{common}, method: [packed, put, direct], overlap: [false, true], dtype: [f64, f32]"
            ),
            format!("{common}, method: [datatype, persistent, neighbor, auto], grid: ring"),
            format!("{common}, method: [shift, partitioned], overlap: true, halo: 2x1"),
            format!(
                "workload: jacobi, ranks: {ranks}, iters: 6, problem: laplace, size: 20, grid: ring, method: shift, overlap: true"
            ),
            format!("{common}, method: packed, tile: {tiles}, overlap: true"),
            format!(
                "workload: jacobi, ranks: {ranks}, iters: 6, problem: laplace, size: 20, order: [24, 20, 16], method: packed"
            ),
        ],
    );
    norms_match_the_reference(lab);
}

fn norms_match_the_reference(lab: &Lab) {
    for (problem, l2) in [("poisson", POISSON_L2), ("laplace", LAPLACE_L2)] {
        let norms = format!(
            "FROM results JOIN metrics ON result = id WHERE name = 'l2' AND shape = '37x29' AND problem = '{problem}'"
        );
        assert!(
            lab.number(&format!("SELECT max(abs(value / {l2} - 1)) {norms} AND dtype = 'f64'"))
                < 1e-12
        );
        assert!(
            lab.number(&format!("SELECT max(abs(value / {l2} - 1)) {norms} AND dtype = 'f32'"))
                < 1e-6
        );
    }
}

pub fn messages(lab: &Lab, backend: &str, ranks: &str) {
    let (common, routes) =
        (format!("workload: collective, ranks: {ranks}, iters: 2"), routes(backend));
    let moves = "[barrier, bcast, alltoall, ialltoallv, gatherv, allgatherv, sendrecv_replace]";
    // Open MPI 5.0 crashes when a rank replaces a large device buffer with its own.
    let to_itself = "{op: sendrecv_replace, ranks: 1, route: aware}";
    verified(
        lab,
        backend,
        &[
            format!(
                "{common}, op: {moves}, counts: uneven, dtype: [f64, i8, bool], size: [8, 40KiB], route: {routes}, exclude: {to_itself}"
            ),
            format!(
                "{common}, op: allreduce, reduce: [sum, min, max, prod], dtype: [f64, f32, i64, i32, i8], size: 2KiB"
            ),
            // MPICH 4.0 takes unsigned for signed in min and max, and Open MPI 4.1 saturates sums
            // of bytes, so those end as `wrong` there.
            format!(
                "{common}, op: allreduce, reduce: [sum, prod], dtype: [u64, u32, u8], size: 2KiB, route: {routes}, exclude: {{reduce: sum, dtype: u8}}"
            ),
            format!(
                "{common}, op: [bcast, allreduce, ialltoallv, gatherv, sendrecv_replace], dtype: f32, size: [4, 1200KiB], data: fresh, route: {routes}, exclude: {to_itself}"
            ),
            format!(
                "{common}, op: [reduce, reduce_scatter, reduce_scatter_block, scan, exscan], reduce: [min, prod], dtype: [f32, i8], size: [4, 1004], counts: [equal, uneven]"
            ),
            format!(
                "workload: p2p, ranks: 2, iters: 2, op: [latency, bandwidth, bibandwidth], size: [1, 70KiB], route: {routes}, data: [static, fresh]"
            ),
            format!(
                "workload: links, ranks: [2, 3], iters: 2, op: [latency, bandwidth], size: 9KiB, route: {routes}"
            ),
        ],
    );
}

/// Uneven, one-way, empty and repeated messages, one of them to the rank itself.
pub const PATTERNS: &str = "patterns:
  mesh:
    - {from: 0, to: 1, bytes: 13}
    - {from: 1, to: 0, bytes: 70KiB}
    - {from: 0, to: 1, bytes: 13}
    - {from: 2, to: 1, bytes: 1200KiB}
    - {from: 0, to: 2, bytes: 0}
    - {from: 2, to: 2, bytes: 8}
  pair: [{from: 1, to: 0, bytes: 8KiB}]";

pub fn patterns(lab: &Lab, backend: &str) {
    let keys = format!(
        "messages: [mesh, pair], ranks: 3, iters: 2, calls: [plain, persistent], data: [fresh, static], backend: {backend}, route: {}",
        routes(backend)
    );
    lab.sweep(&format!("repeats: 1\n{PATTERNS}\nsweep: {{{keys}}}")).exits(0);
    lab.none_where("status != 'ok' AND reason NOT LIKE '%not GPU-aware%'");
    assert!(
        lab.number("SELECT count(*) FROM results WHERE status = 'ok' AND workload = 'pattern'")
            >= 8.0
    );
}

/// The rows that fail by a fault of their library, as docs/operations.md lists them.
pub const KNOWN_FAULTS: &str = "coalesce(topology = 'cartesian' AND reason LIKE '%were swapped%'
    OR calls = 'persistent' AND op IN ('gather', 'scatter', 'allgather') AND (mpi_version LIKE 'MPICH 4%' OR mpi_version LIKE 'Intel%')
    OR op = 'compare_and_swap_latency' AND size = 8 AND window_creation = 'allocate' AND mpi_version LIKE 'Open MPI v4%'
    OR backend = 'cuda' AND status = 'crashed' AND mpi_version LIKE 'Open MPI%'
        AND (reduce NOT NULL AND calls IS NOT 'plain' OR op LIKE '%accumulate%' OR op GLOB '*_and_*'), 0)";

/// Every operation in every form, on each of `ranks`. `more` has further keys for those with data.
pub fn operations(lab: &Lab, ranks: &str, more: &str) {
    let common = format!("ranks: {ranks}, iters: 1, warmup: 0, op: all");
    let forms = format!("{common}, {more}, calls: [plain, persistent]");
    let synchronizations = "[flush, flush_local, lock, lock_all, fence, pscw]";
    lab.sweep(&format!(
        "repeats: 1\ntimeout: 3m\nsweep:
  - {{{forms}, workload: collective, topology: [graph, cartesian], size: 2008}}
  - {{{forms}, workload: p2p, synchronization: {synchronizations}, size: 17KiB, exclude: {{ranks: 1}}}}
  - {{{common}, workload: startup}}"
    ));
    let lacks = [
        "this MPI is not GPU-aware%",
        "this MPI has no partitioned%",
        "%is for host memory",
        "MPI_Win_create failed%",
    ];
    let lacks = lacks.map(|reason| format!("reason LIKE '{reason}'")).join(" OR ");
    lab.none_where(&format!("status <> 'ok' AND NOT {KNOWN_FAULTS} AND NOT ({lacks})"));
    assert_eq!(
        lab.number("SELECT count(DISTINCT op) FROM results") as usize,
        halobench_model::Op::ALL.len()
    );
}

/// `method` is `nccl` or `shmem`. No size divides evenly among two or four ranks.
pub fn library_fields(lab: &Lab, backend: &str, method: &str, ranks: &str) {
    let common = format!("method: {method}, ranks: {ranks}, iters: 2");
    let jacobi =
        "workload: jacobi, problem: [poisson, laplace], size: 37x29, overlap: [false, true]";
    verified(
        lab,
        backend,
        &[
            // Rows of 19 cells are gathered into tiles, and those of 141 are put one by one.
            format!(
                "{common}, axis: [x, y, z, faces, all], dtype: [f64, f32], size: [19x17x15, 141x9x11]"
            ),
            format!(
                "{common}, fields: 3, layout: [separate, interleaved], axis: all, size: 75x9x11, halo: 2x1x2, periodic: xz, data: static"
            ),
            format!("{common}, axis: [faces, all], size: 2501x9, halo: 2, periodic: [true, false]"),
            format!("{common}, axis: x, size: 9x61x67, fields: 2"),
            format!("method: {method}, ranks: {ranks}, iters: 6, {jacobi}, dtype: [f64, f32]"),
            format!("{common}, workload: jacobi, problem: laplace, size: 200, order: [240, 200]"),
        ],
    );
    lab.none_where("status <> 'ok' OR route IS NOT NULL");
    norms_match_the_reference(lab);
}

pub fn nccl_messages(lab: &Lab, backend: &str, ranks: &str) {
    let common = format!("method: nccl, workload: collective, ranks: {ranks}, iters: 2");
    verified(
        lab,
        backend,
        &[
            format!("{common}, op: [bcast, alltoall], dtype: [f64, i8, bool], size: [8, 40KiB], data: [static, fresh]"),
            format!(
                "{common}, op: allreduce, reduce: [sum, min, max, prod], dtype: [f64, f32, i64, i32, i8, u64, u32, u8], size: 2KiB"
            ),
            "method: nccl, workload: p2p, iters: 1, op: [latency, bandwidth, bibandwidth, multi_bandwidth], size: [1, 70KiB], data: [static, fresh]".into(),
        ],
    );
    lab.none_where("status <> 'ok' OR method IS NOT 'nccl'");
}

const QUEUES: &str = "enqueue: [stream, graph], iters: 2";

/// Halos and sweeps on a stream and in a graph. `keys` name the methods and the ranks.
pub fn queued_fields(lab: &Lab, backend: &str, keys: &str) {
    let jacobi =
        "workload: jacobi, problem: [poisson, laplace], size: 37x29, overlap: [false, true]";
    verified(
        lab,
        backend,
        &[
            format!("{keys}, {QUEUES}, axis: [faces, all], size: 11x9x7, fields: 2"),
            format!("{keys}, enqueue: [stream, graph], iters: 6, {jacobi}, dtype: [f64, f32]"),
        ],
    );
    were_queued(lab);
    norms_match_the_reference(lab);
}

pub fn queued_collectives(lab: &Lab, backend: &str, ranks: &str) {
    let common =
        format!("workload: collective, method: nccl, ranks: {ranks}, {QUEUES}, size: [8, 40KiB]");
    verified(
        lab,
        backend,
        &[
            format!("{common}, op: [bcast, alltoall]"),
            format!("{common}, op: allreduce, reduce: [sum, prod], dtype: [f64, i32]"),
        ],
    );
    were_queued(lab);
}

fn were_queued(lab: &Lab) {
    lab.none_where("id NOT IN (SELECT result FROM metrics WHERE name = 'queued' AND value >= 4)");
}
