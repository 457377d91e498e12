//! `links`, `diagnose` and each rank's own time, on four hosts that are network namespaces.

use serde_json::{Value as Json, json};

use crate::support::{Lab, OPEN_MPI, Ran};

/// Makes the hosts n1 to n4, joined by a bridge, and then runs its arguments.
const NETWORK: &str = "set -e
mount -t tmpfs none /run
ip link set lo up
ip link add switch type bridge
ip address add 10.77.0.9/24 dev switch
ip link set switch up
for n in 1 2 3 4; do
    ip netns add n$n
    ip link add port$n type veth peer name eth0 netns n$n
    ip link set port$n master switch up
    ip -n n$n address add 10.77.0.$n/24 dev eth0
    ip -n n$n link set eth0 up
    ip -n n$n link set lo up
done
exec \"$@\"";

/// Stands in for ssh.
const AGENT: &str = r#"while [[ $1 == -* ]]; do shift; done
host=$1; shift
exec ip netns exec $host unshare --uts bash -c "hostname $host; $*""#;

/// Measures `runs` times on two ranks of each host. `slow` is as in fixtures/slow_links.c.
fn on_four_hosts(slow: &str, runs: usize) -> Option<Lab> {
    let mut lab = Lab::new();
    let isolated = "PATH=$PATH:/usr/sbin unshare --net --mount";
    lab.script("network", NETWORK);
    let trial = lab.shell(&format!("{isolated} ./network true"));
    if trial.err.contains("not permitted") {
        eprintln!("skipped: this user may not make network namespaces");
        return None;
    }
    trial.exits(0);
    let (agent, library) =
        (lab.script("agent", AGENT), lab.library("mpicc.openmpi", "slow_links.c"));
    let site = format!(
        "oversubscribe: true
mpi:
  openmpi:
    {{{OPEN_MPI}, hosts: [n1, n2, n3, n4], env: {{LD_PRELOAD: {}, SLOW: '{slow}'}},
     args: '--mca plm_rsh_agent {} --mca pml ob1 --mca btl self,vader,tcp --mca mpi_yield_when_idle 1'}}",
        library.display(),
        agent.display()
    );
    lab.set("HALOBENCH_SITE", lab.write("site.yaml", site).display());
    lab.write(
        "suite.yaml",
        "{repeats: 2, sweep: {workload: links, nodes: 4, ranks_per_node: 2, bind: none, iters: 5}}",
    );
    lab.run("build").exits(0);
    for _ in 0..runs {
        lab.shell(&format!("{isolated} ./network $halobench run suite.yaml")).exits(0);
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
