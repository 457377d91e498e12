//! Every stored figure is what its name says.

use serde_json::json;

use crate::faults::{faulty, with_entries};
use crate::support::{Lab, MPICH};
use crate::verdicts::import;

fn lab() -> Lab {
    Lab::with_site(&format!("mpi: {{mpich: {{{MPICH}}}}}"))
}

const LARGE: &str = "[{workload: p2p, size: 8MiB, iters: 2}, {workload: collective, size: 8MiB, iters: 2}, {axis: z, size: 128, method: [packed, direct], iters: 2}, {workload: jacobi, size: 1400, iters: 2}]";

#[test]
fn the_applications_memory_gets_huge_pages_only_if_asked() {
    let lab = lab();
    lab.write("suite.yaml", format!("{{repeats: 1, sweep: {LARGE}}}"));
    lab.run("run suite.yaml --no-report").exits(0);
    lab.run("run suite.yaml --no-report --set pages=huge").exits(0);
    let setting = lab
        .query("SELECT DISTINCT value FROM provenance WHERE name = 'transparent_hugepage'")
        .concat();
    let kernel = std::fs::read_to_string("/sys/kernel/mm/transparent_hugepage/enabled").unwrap();
    assert!(kernel.contains(&format!("[{}]", setting.split(' ').next().unwrap())), "{setting}");
    assert_eq!(
        lab.query("SELECT DISTINCT status, pages, pages_granted FROM results WHERE run = 2"),
        ["ok|huge|huge"]
    );
    // Where the kernel gives every program huge pages, `normal` gets them too, and says so.
    let granted = if setting.starts_with("always") { "pages_granted" } else { "'normal'" };
    lab.none_where(&format!("run = 1 AND (pages, pages_granted) IS NOT ('normal', {granted})"));
}

#[test]
fn huge_pages_that_are_not_granted_are_skipped() {
    let lab = with_entries(|lab| faulty(lab, "mpich", "no-huge-pages"));
    lab.write("suite.yaml", format!("{{repeats: 1, sweep: {LARGE}}}"));
    lab.run("run suite.yaml --no-report --set pages=normal,huge").exits(0);
    assert_eq!(
        lab.query(
            "SELECT pages, status, substr(reason, 1, 27), count(*) FROM results GROUP BY 1, 2, 3"
        ),
        ["huge|skipped|huge pages were not granted|5", "normal|ok||5"]
    );
}

#[test]
fn nothing_is_hidden_without_overlap_and_one_norm_ignores_the_iterations() {
    let lab = lab();
    lab.sweep("{repeats: 2, sweep: {workload: jacobi, size: [37x29, 128], iters: [6, 10, 31]}}")
        .exits(0);
    let metrics = "FROM results JOIN metrics ON result = id";
    assert_eq!(
        lab.query(&format!("SELECT DISTINCT value {metrics} WHERE name = 'hidden_percent'")),
        ["0"]
    );
    let norms = |name: &str| {
        lab.query(&format!(
            "SELECT DISTINCT value {metrics} WHERE name = '{name}' AND size = 37 ORDER BY iters"
        ))
    };
    assert_eq!(norms("l2").len(), 3);
    assert_eq!(norms("l2_at_10"), norms("l2")[1..2]);
}

#[test]
fn only_data_that_travels_both_ways_has_a_duplex_rate() {
    let lab = lab();
    lab.sweep("{repeats: 1, sweep: {workload: p2p, op: [latency, bandwidth, bibandwidth], size: [64, 128]}}").exits(0);
    assert_eq!(
        lab.query(
            "SELECT DISTINCT op, uni_gbps > 0, duplex_gbps / uni_gbps FROM results ORDER BY 1"
        ),
        ["bandwidth|1|", "bibandwidth|1|2", "latency|1|"]
    );
    assert!(
        lab.run("show --where op=latency --format json").json()["points"][0]["duplex_gbps"]
            .is_null()
    );
    lab.run("plot --y duplex_gbps --where op=latency").exits(1);
}

#[test]
fn chosen_names_only_what_ran() {
    let lab = lab();
    lab.sweep("{repeats: 1, sweep: {ranks: [1, 2], size: 12, method: direct}}").exits(0);
    assert_eq!(
        lab.query("SELECT chosen FROM results ORDER BY ranks"),
        ["x=copy y=copy z=copy", "x=copy y=copy z=direct"]
    );
}

#[test]
fn show_gives_the_choice_and_the_phases_of_the_median_time() {
    let lab = Lab::new();
    let repeats = [("z=put", 90.0), ("z=packed", 20.0), ("z=direct", 10.0)];
    import(
        &lab,
        repeats
            .map(|(chosen, time)| (json!({"size": 8, "method": "auto", "chosen": chosen}), time)),
    );
    lab.database()
        .execute_batch(
            "INSERT INTO outcome_metrics (result, name, value, unit) VALUES (1, 'pack_us', 50, 'us'), (2, 'pack_us', 7, 'us')",
        )
        .unwrap();
    let point = &lab.run("show --format json").json()["points"][0];
    assert_eq!((&point["chosen"], &point["metrics"]["pack_us"]), (&json!("z=packed"), &json!(7.0)));
    lab.run("show").prints("z=packed (1 of 3)");
}
