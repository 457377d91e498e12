//! How samples start, and what is stored of them. The delays here are hundreds of times the
//! operations' own, so that no test depends on the machine's speed.

use halobench_model::median;

use crate::faults::with_entries;
use crate::support::{Lab, OPEN_MPI};

pub const HALO: &str = "size: 8, axis: z, method: packed";
pub const BCAST: &str = "workload: collective, op: bcast, dtype: f32, size: 64";

/// With one Open MPI, into which fixtures/uneven.c is preloaded with these variables.
pub fn uneven(variables: &str) -> Lab {
    with_entries(|lab| {
        let library = lab.library("mpicc.openmpi", "uneven.c");
        format!("openmpi: {{{OPEN_MPI}, env: {{LD_PRELOAD: {}, {variables}}}}}", library.display())
    })
}

fn metric(lab: &Lab, name: &str) -> Vec<f64> {
    let values = lab.query(&format!("SELECT value FROM metrics WHERE name = '{name}'"));
    values.iter().map(|value| value.parse().unwrap()).collect()
}

#[test]
fn halos_are_fresh_and_messages_static_unless_a_suite_says_otherwise() {
    let lab = Lab::with_site(&format!("mpi: {{openmpi: {{{OPEN_MPI}}}}}"));
    let blocks =
        "[{size: 8}, {workload: [p2p, collective], size: 8}, {workload: collective, op: barrier}]";
    lab.sweep(&format!("{{repeats: 1, sweep: {blocks}}}")).exits(0).prints(
        "Every timed iteration delivered correct data at 1 point; at 3 more, it was checked before and after the timing.",
    );
    lab.run("run suite.yaml --no-report --set data=fresh").exits(0);
    lab.run("run suite.yaml --no-report --set data=static")
        .exits(0)
        .prints("correct before and after the timing, but not every timed iteration was checked");
    assert_eq!(
        lab.query(
            "SELECT group_concat(data) FROM (SELECT * FROM results ORDER BY workload) GROUP BY run"
        ),
        ["static,fresh,static", "fresh,fresh,fresh", "static,static,static"]
    );
    assert_eq!(
        lab.query("SELECT DISTINCT value FROM provenance WHERE name = 'sample_start'"),
        ["at an agreed time"]
    );
}

#[test]
fn a_rank_that_leaves_barriers_or_reductions_late_is_not_charged() {
    for hold in ["HOLD_BARRIER: 500", "HOLD_REDUCTION: 500"] {
        let lab = uneven(hold);
        let blocks =
            format!("{{{HALO}}}, {{workload: collective, op: [allreduce, alltoall], size: 8}}");
        lab.sweep(&format!("{{repeats: 1, sweep: [{blocks}]}}")).exits(0);
        lab.none_where("time_us > 100 OR disturbed LIKE '%start%'");
    }
}

#[test]
fn a_sample_that_a_rank_began_late_is_taken_again() {
    let lab = uneven("HOLD_REDUCTION: 3000, EVERY: 10");
    let jacobi = "workload: jacobi, size: 16, iters: 200";
    lab.sweep(&format!("{{repeats: 1, sweep: [{{{HALO}, iters: 200}}, {{{jacobi}}}]}}")).exits(0);
    assert_eq!(lab.query("SELECT count(*) FROM samples GROUP BY result"), ["200", "200"]);
    // Twenty samples of each case would be this long.
    assert!(lab.number("SELECT count(*) FROM samples WHERE time_us > 2500") < 8.0);

    let undisturbed = uneven("");
    undisturbed.sweep(&format!("{{repeats: 1, sweep: {{{jacobi}}}}}")).exits(0);
    assert_eq!(metric(&lab, "l2"), metric(&undisturbed, "l2"));
}

#[test]
fn ranks_that_share_cores_start_after_a_barrier() {
    let lab = Lab::with_site(&format!("{{oversubscribe: true, mpi: {{openmpi: {{{OPEN_MPI}}}}}}}"));
    let ranks = std::thread::available_parallelism().unwrap().get() + 1;
    lab.sweep(&format!("{{repeats: 1, sweep: {{{BCAST}, ranks: {ranks}, iters: 20}}}}")).exits(0);
    assert_eq!(lab.query("SELECT iters, disturbed FROM results"), ["20|oversubscribed"]);
    assert_eq!(
        lab.query("SELECT value FROM provenance WHERE name = 'sample_start'"),
        ["after a barrier"]
    );
}

/// The median, in microseconds, of the time between the two ranks' entries into one broadcast.
fn skew_us(lab: &Lab, file: &str) -> f64 {
    let [first, second] = [0, 1].map(|rank| lab.read(&format!("{file}.{rank}")));
    let nanoseconds = |line: &str| line.parse::<i64>().unwrap();
    let skews =
        first.lines().zip(second.lines()).map(|(a, b)| (nanoseconds(a) - nanoseconds(b)).abs());
    assert!(first.lines().count() > 2000);
    median(&Vec::from_iter(skews.map(|skew| skew as f64 / 1e3)))
}

#[test]
fn hosts_start_together_though_their_clocks_differ_and_drift() {
    // Left alone, this drift would part the clocks by 100 µs between two measurements of their offset.
    let Some(lab) = Lab::with_two_hosts(&[("openmpi", "DRIFT: 2000, ENTRIES: entries")]) else {
        return;
    };
    lab.write(
        "site.yaml",
        lab.read("site.yaml").replace(": entries", &format!(": {}", lab.path("entries").display())),
    );
    lab.set_second_clock_ahead(1000);
    lab.write(
        "suite.yaml",
        format!("{{repeats: 1, sweep: {{{BCAST}, nodes: 2, bind: none, iters: 2000}}}}"),
    );
    lab.on_network("$halobench run suite.yaml --no-report").exits(0);
    lab.none_where("nodes <> 2 OR iters <> 2000 OR disturbed LIKE '%start%'");
    assert!(skew_us(&lab, "entries") < 10.0);
}

#[test]
fn ranks_of_one_host_start_together_though_their_clocks_differ() {
    let lab = uneven("ENTRIES: entries");
    let worker = lab.run("build").exits(0).out;
    let shifted = format!(
        "exec unshare -r --time --fork --monotonic $((OMPI_COMM_WORLD_RANK * 1000)) '{}' \"$@\"",
        worker.trim()
    );
    let entry = format!(
        "worker: {}, args: --mca btl_vader_single_copy_mechanism none, env",
        lab.script("shifted", &shifted).display()
    );
    lab.write("site.yaml", lab.read("site.yaml").replace("env", &entry));
    lab.sweep(&format!("{{repeats: 1, timeout: 20s, sweep: {{{BCAST}, iters: 2000}}}}")).exits(0);
    assert!(skew_us(&lab, "entries") < 10.0);
}

#[test]
fn one_stall_in_a_hundred_and_a_slow_first_call_have_their_metrics() {
    // A halo sends twice in each exchange.
    for (block, every) in [(HALO, 200), (BCAST, 100)] {
        let lab = uneven(&format!("STALL: 1000, EVERY: {every}, FIRST: 300000"));
        lab.sweep(&format!("{{repeats: 1, sweep: {{{block}}}}}")).exits(0);
        lab.none_where("time_us > 100 OR iters < 100");
        let [mean, p99, first] =
            ["mean_us", "p99_us", "first_us"].map(|name| metric(&lab, name)[0]);
        assert!((mean / lab.number("SELECT avg(time_us) FROM samples") - 1.0).abs() < 1e-9);
        assert!(p99 >= 1000.0 && first >= 300_000.0, "{p99} {first}");
        lab.run("show --metric mean_us,p99_us,first_us")
            .exits(0)
            .prints("p99_us ")
            .prints(" first ");
        lab.run("plot --y p99_us --name tail").exits(0);
        assert!(lab.read("halobench-out/plots/tail.svg").contains("p99_us"));
    }
}

#[test]
fn every_workload_times_its_first_call() {
    for block in [
        "size: 8, axis: z, method: auto",
        "workload: jacobi, size: 16",
        "workload: p2p, size: 8",
        "workload: p2p, op: bibandwidth, size: 8, data: fresh",
        "workload: links",
    ] {
        let lab = uneven("FIRST: 100000");
        lab.sweep(&format!("{{repeats: 1, sweep: {{{block}}}}}")).exits(0);
        assert!(metric(&lab, "first_us")[0] >= 100_000.0, "{block}");
        assert!(metric(&lab, "mean_us")[0] < 1000.0 && metric(&lab, "p99_us")[0] > 0.0, "{block}");
    }
}
