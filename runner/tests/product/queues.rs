//! `enqueue` on the stand-ins for HIP and RCCL.

use crate::backends::stand_in;
use crate::gpu_libraries::with_rccl;
use crate::support::{Lab, coverage, repository};

#[test]
fn one_ranks_faces_are_verified_on_a_stream_and_in_a_graph() {
    coverage::queued_fields(&stand_in(false), "hip", "ranks: 1, method: packed");
}

#[test]
fn queued_rccl_is_verified() {
    coverage::queued_fields(&with_rccl(), "hip", "ranks: 2, method: nccl");
    coverage::queued_collectives(&with_rccl(), "hip", "[1, 2]");
}

#[test]
fn a_library_in_a_graph_has_a_launch_of_its_own() {
    let lab = with_rccl();
    lab.sweep("{repeats: 1, sweep: {backend: hip, method: nccl, size: 8, iters: 2, enqueue: [single, stream, graph]}}").exits(0);
    let launches = "SELECT count(*), max(enqueue = 'graph') FROM results JOIN outcomes USING (id) GROUP BY outcomes.launch ORDER BY 1";
    assert_eq!(lab.query(launches), ["1|1", "2|0"]);
}

#[test]
fn a_graph_that_lacks_work_is_wrong() {
    let lab = with_rccl();
    lab.sweep(
        "repeats: 1
sweep:
  - {backend: hip, enqueue: graph, iters: 2, size: 8, method: nccl, env.STAND_IN_SHORT_GRAPH: 2}
  - {backend: hip, enqueue: graph, iters: 2, size: 8, method: nccl, workload: collective, env.STAND_IN_SHORT_GRAPH: 0}
  - {backend: hip, enqueue: graph, iters: 2, size: 8, ranks: 1, workload: jacobi, env.STAND_IN_SHORT_GRAPH: 2}",
    )
    .exits(1);
    assert_eq!(lab.query("SELECT status, count(*) FROM results GROUP BY 1"), ["wrong|3"]);
}

#[test]
fn a_queued_time_is_that_of_one_exchange() {
    let lab = stand_in(false);
    lab.sweep(
        "{repeats: 3, sweep: {backend: hip, ranks: 1, size: 16, enqueue: [single, stream, graph]}}",
    )
    .exits(0);
    lab.none_where("data <> 'static'");
    let time = |enqueue| {
        lab.number(&format!("SELECT min(time_us) FROM results WHERE enqueue = '{enqueue}'"))
    };
    let length = lab.number("SELECT min(value) FROM metrics WHERE name = 'queued'");
    for queued in ["stream", "graph"].map(time) {
        assert!((queued / time("single")).ln().abs() < length.ln() * 0.75, "{queued} of {length}");
    }
}

#[test]
fn what_needs_the_host_is_skipped_with_the_reason() {
    for (block, reason) in [
        ("method: [packed, direct, auto]", "needs the host between its steps"),
        ("method: [datatype, shift], ranks: 1", "needs the host between its steps"),
        ("workload: collective", "suits `method: nccl`"),
        ("workload: p2p, method: nccl", "p2p waits on the host"),
        ("method: nccl, data: fresh", "use `data: static`"),
        ("workload: jacobi, ranks: 1, order: [8, 16]", "other meshes"),
    ] {
        let lab = stand_in(false);
        lab.sweep(&format!(
            "{{repeats: 1, sweep: {{backend: hip, enqueue: stream, size: 8, {block}}}}}"
        ));
        assert!(lab.number("SELECT count(*) FROM results") > 0.0);
        lab.none_where(&format!("NOT (status = 'skipped' AND reason LIKE '%{reason}%')"));
    }
}

fn nccl_log() -> String {
    std::fs::read_to_string(repository().join("results/tests/fixtures/nccl.log")).unwrap()
}

#[test]
fn a_log_of_nccl_tests_tells_how_it_queued() {
    let log = nccl_log();
    for (text, enqueue) in [
        (log.clone(), "stream"),
        (log.replace("graph: 0", "graph: 10"), "graph"),
        (log.replace("graph: 0", "graph: 0\n# Blocking Enabled: wait for completion"), "single"),
    ] {
        let lab = Lab::new();
        lab.write("nccl.log", text);
        lab.run("import nccl.log").exits(0);
        let sql =
            "SELECT enqueue, parameters ->> 'graph', calls IS 'blocking' FROM results WHERE id = 1";
        assert_eq!(lab.query(sql), [format!("{enqueue}||0")]);
    }
}

#[test]
fn stored_rows_of_nccl_tests_get_their_way_of_queueing() {
    let lab = crate::upgrades::format_2();
    let rows = [
        ("NULL", true),
        (r#"'{"graph":"10"}'"#, true),
        (r#"'{"calls":"blocking"}'"#, true),
        ("NULL", false),
    ];
    for (id, (parameters, is_of_nccl_tests)) in (900..).zip(rows) {
        let metric = if is_of_nccl_tests { "algbw_gbps" } else { "other" };
        lab.database().execute_batch(&format!(
            "INSERT INTO cases (id, workload, op, backend, method, size, shape, parameters)
                 VALUES ({id}, 'collective', 'bcast', 'cuda', 'nccl', {id}, '{id}', {parameters});
             INSERT INTO outcomes (id, run, case_id, mpi, repeat, status, time_us) VALUES ({id}, 1, {id}, 'log', 1, 'ok', 5);
             INSERT INTO outcome_metrics (result, name, value, unit) VALUES ({id}, '{metric}', 1, 'GB/s')"
        )).unwrap();
    }
    lab.write("nccl.log", nccl_log());
    lab.run("import nccl.log").exits(0);
    assert_eq!(
        lab.query("SELECT enqueue, calls, parameters FROM results WHERE mpi = 'log' ORDER BY id"),
        ["stream|plain|", "graph|plain|", "single|plain|", "single|plain|"]
    );
}
