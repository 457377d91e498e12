//! `links`, `diagnose` and each rank's own time, on four hosts that are network namespaces.

use serde_json::{Value as Json, json};

use crate::support::{Lab, OPEN_MPI, Ran};

/// Measures `runs` times on two ranks of each host. `slow` is as in fixtures/slow_links.c.
fn on_four_hosts(slow: &str, runs: usize) -> Option<Lab> {
    let lab = Lab::with_four_hosts(&format!(
        "oversubscribe: true
mpi:
  openmpi: {{{OPEN_MPI}, hosts: [n1, n2, n3, n4], env: {{LD_PRELOAD: LIBRARY, SLOW: '{slow}'}}, args: 'OVER_SSH'}}"
    ))?;
    let library = lab.library("mpicc.openmpi", "slow_links.c");
    lab.write("site.yaml", lab.read("site.yaml").replace("LIBRARY", library.to_str().unwrap()));
    lab.write(
        "suite.yaml",
        "{repeats: 2, sweep: {workload: links, nodes: 4, ranks_per_node: 2, bind: none, iters: 5}}",
    );
    lab.run("build").exits(0);
    for _ in 0..runs {
        lab.on_network("$halobench run suite.yaml").exits(0);
    }
    Some(lab)
}

fn the_suspect(diagnosis: Ran) -> Json {
    let suspects = diagnosis.exits(3).json()["suspects"].take();
    assert_eq!(suspects.as_array().unwrap().len(), 1, "{suspects}");
    json!([suspects[0]["kind"], suspects[0]["hosts"], suspects[0]["ranks"]])
}

#[test]
fn a_slow_link_is_named() {
    let Some(lab) = on_four_hosts("2 5", 1) else { return };
    assert_eq!(
        the_suspect(lab.run("diagnose --format json")),
        json!(["link", ["n2", "n3"], [2, 5]])
    );
    assert_eq!(lab.query("SELECT count(*) FROM links GROUP BY result"), ["28", "28"]);
    assert_eq!(
        lab.query("SELECT DISTINCT host, peer_host, alone_us > 1000 FROM links WHERE rank = 2 AND peer = 5"),
        ["n2|n3|1"]
    );
    assert!(lab.read("halobench-out/report.html").contains("Pair matrix"));
}

#[test]
fn a_slow_host_is_named() {
    let Some(lab) = on_four_hosts("4 -1", 1) else { return };
    assert_eq!(the_suspect(lab.run("diagnose --format json")), json!(["node", ["n3"], [4, 5]]));
    lab.run("diagnose").exits(3).prints("--exclude=n3\n");
}

/// `HEALTHY_RUNS` asks for more runs.
#[test]
fn a_healthy_network_accuses_nobody() {
    let runs = std::env::var("HEALTHY_RUNS").map_or(2, |runs| runs.parse().unwrap());
    let Some(lab) = on_four_hosts("", runs) else { return };
    for run in 1..=runs {
        lab.run(&format!("diagnose {run}")).exits(0).prints("among 28 pairs");
    }
}

#[test]
fn each_rank_keeps_its_own_time_and_its_host() {
    let lab = Lab::with_site(&format!("mpi: {{openmpi: {{{OPEN_MPI}}}}}"));
    lab.sweep("{repeats: 1, sweep: [{workload: [halo, jacobi, collective], size: 64, iters: 5}]}")
        .exits(0);
    lab.run("diagnose").exits(1).says("halobench run health");
    let host = lab.shell("hostname").out;
    let each = "SELECT group_concat(rank), host, max(t.time_us) <= r.time_us, min(t.time_us) > 0
                FROM rank_times t JOIN results r ON r.id = result GROUP BY result, host";
    assert_eq!(lab.query(each), vec![format!("0,1|{}|1|1", host.trim()); 3]);
}

#[test]
fn check_names_the_host_that_the_slow_nights_share() {
    let lab = Lab::with_site(&format!("mpi: {{openmpi: {{{OPEN_MPI}}}}}"));
    for _ in 0..12 {
        lab.sweep("{repeats: 1, sweep: {size: 8, iters: 2}}").exits(0);
    }
    let named = |hosts_of_slow_nights: &str| {
        let nights = format!(
            "UPDATE runs SET started = printf('2026-01-%02dT02:00:00Z', id);
             UPDATE outcomes SET time_us = iif(run IN (6, 9, 12), 20, 10) + run % 3 / 10.0, disturbed = NULL, core_latency_ns = NULL;
             UPDATE launch_facts SET value = iif(
                 (SELECT run FROM launches WHERE id = launch) IN (6, 9, 12), '{hosts_of_slow_nights}', 'n1, n2'
             ) WHERE name = 'hosts'"
        );
        lab.database().execute_batch(&nights).unwrap();
        lab.run("check --format json").json()["suspect_hosts"].take()
    };
    assert_eq!(named("n1, n7"), json!([{"host": "n7", "points": 1, "slow_nights": 3}]));
    lab.run("check").prints("all ran on n7");
    assert_eq!(named("n1, n2"), json!([]));
}
