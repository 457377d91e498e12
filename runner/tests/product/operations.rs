//! Every row of the table of operations calls its own function, and notices when that does harm.

use halobench_model::{Op, Workload};

use crate::support::{Lab, MPICH, OPEN_MPI};

/// A lab whose one MPI has fixtures/operations.c preloaded with `variables`.
fn wrapped(tools: &str, variables: &str) -> Lab {
    let mut lab = Lab::new();
    let library =
        lab.library(if tools == MPICH { "mpicc.mpich" } else { "mpicc.openmpi" }, "operations.c");
    let env = format!(
        "LD_PRELOAD: {}, CALLS: {}, {variables}",
        library.display(),
        lab.path("calls").display()
    );
    lab.set(
        "HALOBENCH_SITE",
        lab.write("site.yaml", format!("mpi: {{x: {{{tools}, env: {{{env}}}}}}}")).display(),
    );
    lab
}

/// Measures `blocks` with damage, which every row must notice. Returns the functions that were called
/// after the launch's start, in their order.
fn damaged(lab: &Lab, blocks: &[&str]) -> Vec<String> {
    let blocks =
        Vec::from_iter(blocks.iter().map(|block| format!("{{iters: 2, warmup: 0, {block}}}")));
    lab.sweep(&format!("{{repeats: 1, timeout: 10s, sweep: [{}]}}", blocks.join(", "))).exits(1);
    lab.none_where("status <> 'wrong'");
    let calls = lab.read("calls");
    calls
        .lines()
        .filter(|name| !["MPI_Init", "MPI_Sendrecv"].contains(name))
        .map(String::from)
        .collect()
}

fn function(op: &Op) -> String {
    let name = op.name().replace("neighborhood", "neighbor");
    format!("MPI_{}{}", name[..1].to_uppercase(), &name[1..])
}

fn ops_of(workload: Workload) -> impl Iterator<Item = &'static Op> {
    Op::ALL.iter().filter(move |op| op.workload() == workload)
}

#[test]
fn every_collective_calls_its_function_and_notices_damage() {
    let all = "workload: collective, op: all, dtype: f32, size: 64";
    let called =
        damaged(&wrapped(MPICH, "DAMAGE: 1"), &[&format!("{all}, exclude: {{op: barrier}}")]);
    assert_eq!(called, Vec::from_iter(ops_of(Workload::Collective).skip(1).map(function)));
    let called = damaged(
        &wrapped(MPICH, "DAMAGE: 1, ALL_BARRIERS: 1"),
        &["workload: collective, op: barrier"],
    );
    assert_eq!(called.last().unwrap(), "MPI_Barrier");
}

#[test]
fn every_persistent_collective_calls_its_function_and_notices_damage() {
    let ops = Vec::from_iter(ops_of(Workload::Collective).filter(|op| op.can_persist()));
    assert_eq!(ops.len(), 22);
    let names = Vec::from_iter(ops.iter().map(|op| op.name())).join(", ");
    let block =
        format!("workload: collective, op: [{names}], calls: persistent, dtype: f32, size: 64");
    for (tools, prefix) in [(MPICH, "MPI_"), (OPEN_MPI, "MPIX_")] {
        let expected = ops.iter().map(|op| function(op).replace("MPI_", prefix) + "_init");
        assert_eq!(damaged(&wrapped(tools, "DAMAGE: 1"), &[&block]), Vec::from_iter(expected));
    }
}

#[test]
fn every_point_to_point_operation_calls_its_function_and_notices_damage() {
    let expected = |op: &Op| match op.name() {
        "latency" | "multi_latency" | "threaded_latency" => "MPI_Send",
        "bandwidth" | "bibandwidth" | "multi_bandwidth" => "MPI_Isend",
        "partitioned_latency" => "MPI_Precv_init",
        "put_latency" | "put_bandwidth" | "put_bi_directional_bandwidth" => "MPI_Put",
        "get_latency" | "get_bandwidth" => "MPI_Get",
        "accumulate_latency" => "MPI_Accumulate",
        "get_accumulate_latency" => "MPI_Get_accumulate",
        "fetch_and_op_latency" => "MPI_Fetch_and_op",
        "compare_and_swap_latency" => "MPI_Compare_and_swap",
        other => panic!("name the function of {other}"),
    };
    let lab = wrapped(MPICH, "DAMAGE: 1");
    for op in ops_of(Workload::P2p) {
        lab.write("calls", "");
        let block = format!("workload: p2p, op: {op}, size: [1, 64], data: [static, fresh]");
        assert_eq!(damaged(&lab, &[&block]), [expected(op)]);
    }
    lab.write("calls", "");
    let persistent = "workload: p2p, op: [latency, bandwidth, bibandwidth, multi_latency, multi_bandwidth], calls: persistent, size: 64";
    assert_eq!(damaged(&lab, &[persistent]), ["MPI_Send_init"]);
}

#[test]
fn each_synchronization_ends_its_epochs_with_its_own_call() {
    let lab = wrapped(MPICH, "SYNCHRONIZATIONS: 1");
    for (name, stored, call) in [
        ("flush", "flush", "flush"),
        ("flush_local", "flush_local", "flush_local"),
        ("lock", "lock/unlock", "unlock"),
        ("lock_all", "lock_all/unlock_all", "unlock_all"),
        ("fence", "fence", "fence"),
        ("pscw", "post/start/complete/wait", "complete"),
    ] {
        lab.write("calls", "");
        lab.sweep(&format!("{{repeats: 1, sweep: {{workload: p2p, op: put_latency, synchronization: {name}, size: 8, iters: 1}}}}")).exits(0);
        let calls = lab.read("calls");
        let after_puts = Vec::from_iter(
            calls.split("MPI_Put\n").skip(1).map(|rest| rest.lines().next().unwrap()),
        );
        assert!(
            after_puts.len() > 64 && after_puts.iter().all(|own| *own == format!("MPI_Win_{call}")),
            "{name}: {calls:.300}"
        );
        assert_eq!(
            lab.query("SELECT synchronization FROM results ORDER BY id DESC LIMIT 1"),
            [stored]
        );
    }
}

#[test]
fn start_up_notices_damage_and_reports_memory() {
    assert_eq!(ops_of(Workload::Startup).count(), 4);
    let lab = wrapped(MPICH, "DAMAGE: 1, COMMUNICATORS: 1");
    let called = damaged(&lab, &["workload: startup, op: all"]);
    assert!(lab.read("calls").starts_with("MPI_Init\nMPI_Sendrecv\n"));
    assert!(called.ends_with(&["MPI_Comm_dup".into(), "MPI_Comm_split".into()]), "{called:?}");

    let lab = Lab::with_both_mpis();
    lab.sweep("{repeats: 1, sweep: {workload: startup, op: all}}").exits(0);
    let memory = "SELECT count(*) FROM results JOIN metrics ON result = id WHERE name = 'memory_mib' AND value BETWEEN 1 AND 500";
    assert_eq!(lab.number(memory), 8.0);
    lab.none_where("op = 'init' AND NOT (time_us > 1000 AND iters = 1)");
}

#[test]
fn what_does_not_block_reports_its_overlap() {
    let lab = Lab::with_site(&format!("mpi: {{x: {{{OPEN_MPI}}}}}"));
    lab.sweep("{repeats: 1, sweep: {workload: collective, op: [bcast, ibcast], calls: [plain, persistent], size: 64KiB}}").exits(0);
    let metric =
        |name| format!("(SELECT value FROM metrics WHERE result = id AND name = '{name}')");
    let [overall, compute, overlap] = ["overall_us", "compute_us", "overlap_percent"].map(metric);
    let agrees = format!(
        "{compute} >= time_us AND abs({overlap} - max(0, 100 - 100 * ({overall} - {compute}) / time_us)) < 1e-6"
    );
    assert_eq!(
        lab.query(&format!("SELECT op, calls, {agrees} FROM results ORDER BY 1, 2")),
        ["bcast|persistent|1", "bcast|plain|", "ibcast||1"]
    );
}

#[test]
fn the_suite_osu_has_a_counterpart_for_each_kind_of_its_logs() {
    let table = "# Datatype: MPI_CHAR.\n# Size Latency (us)\n8 1.25\n";
    let one_sided = |title, creation, synchronization| {
        format!(
            "# OSU MPI_{title} Test v7.5\n# Window creation: MPI_Win_{creation}\n# Synchronization: MPI_Win_{synchronization}\n{table}"
        )
    };
    let collective = |title: &str| {
        format!(
            "# OSU MPI {title} Latency Test v7.5\n{}",
            table.replace("Latency (us)", "Avg Latency(us)")
        )
    };
    let log = [
        "# OSU MPI Init Test v7.5\nnprocs: 2, min: 11 ms, max: 13 ms, avg: 12 ms\n".into(),
        format!(
            "# Number of Sender threads: 1\n# Number of Receiver threads: 2\n# OSU MPI Multi-threaded Latency Test v7.5\n{table}"
        ),
        format!("# OSU MPI Latency Persistent Test v7.5\n{table}"),
        one_sided("Put Latency", "allocate", "flush"),
        one_sided("Get_accumulate latency", "create", "lock/unlock"),
        collective("Gatherv"),
        collective("Non-blocking Neighborhood All-to-Allv"),
        collective("Reduce_scatter").replace("CHAR", "INT"),
        format!(
            "Time took to create topology graph:8.19 us.\n{}",
            collective("All-to-Allw Personalized Exchange")
        ),
        collective("All-to-Allw Personalized Exchange"),
    ];
    let lab = Lab::with_site(&format!("mpi: {{mpich: {{{MPICH}}}}}"));
    lab.write("osu.log", log.concat());
    lab.run("run osu --set size=8 --set iters=2 --set repeats=1 --label ours --no-report").exits(0);
    lab.run("import osu.log --mpi mpich --label osu --set ranks=2").exits(0);
    let compared = lab.run("compare --by label --baseline osu --run all --format json").json();
    let mut ops = Vec::from_iter(
        compared["points"].as_array().unwrap().iter().map(|point| point["op"].as_str().unwrap()),
    );
    ops.sort_unstable();
    let expected = "alltoallw gatherv get_accumulate_latency ineighborhood_alltoallv init latency neighborhood_alltoallw put_latency reduce_scatter threaded_latency";
    assert_eq!(ops.join(" "), expected);
    assert_eq!(
        lab.query("SELECT time_us FROM results WHERE label = 'osu' AND op = 'init'"),
        ["13000"]
    );
}
