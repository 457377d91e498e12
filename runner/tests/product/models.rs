//! `fit`, and figures of fitted lines, speedup and efficiency.

use serde_json::{Value as Json, json};

use crate::support::{Lab, OPEN_MPI};
use crate::verdicts::{import, repeated};

fn two_protocols() -> Lab {
    let lab = Lab::new();
    let rows = (3..=22).flat_map(|power| {
        let bytes = f64::from(1 << power);
        let time = if bytes < 8192.0 { 0.4 + bytes / 3e3 } else { 2.5 + bytes / 12e3 };
        repeated(json!({"workload": "p2p", "size": 1 << power}), time, 3)
    });
    import(&lab, rows);
    lab
}

fn is_near(found: &Json, truth: f64) -> bool {
    (found.as_f64().unwrap() / truth - 1.0).abs() < 0.05
}

/// The rows of the figure `f`, without their heading.
fn drawn(lab: &Lab) -> Vec<Vec<String>> {
    let text = lab.read("halobench-out/plots/f.csv");
    text.lines().skip(1).map(|line| line.split(',').map(String::from).collect()).collect()
}

#[test]
fn fit_gives_each_range_and_says_when_it_extrapolates() {
    let lab = two_protocols();
    let curve =
        lab.run("fit --at size=100KiB,8MiB --format json").exits(0).json()["curves"][0].take();
    let [eager, rendezvous] = &curve["segments"].as_array().unwrap()[..] else { panic!("{curve}") };
    assert_eq!(
        [&curve["op"], &eager["to_bytes"], &rendezvous["from_bytes"]],
        [&json!("latency"), &json!(4096), &json!(8192)]
    );
    let [within, beyond] = [0, 1].map(|index| &curve["predictions"][index]);
    for (found, truth) in [
        (&eager["latency_us"], 0.4),
        (&eager["bandwidth_gbps"], 3.0),
        (&rendezvous["latency_us"], 2.5),
        (&rendezvous["bandwidth_gbps"], 12.0),
        (&curve["half_peak_bytes"], 30e3),
        (&beyond["time_us"], 701.6),
    ] {
        assert!(is_near(found, truth), "{found} is not {truth}");
    }
    assert_eq!([&within["extrapolated"], &beyond["extrapolated"]], [false, true]);
    lab.run("fit --at size=8MiB").exits(0).prints("extrapolated: the largest measured is 4 MiB");
    lab.run("fit --at ranks=8").exits(2).says("only a size can be predicted");
    lab.run("fit --where size=8,16").exits(1).says("3 or more sizes");
}

#[test]
fn a_halo_is_predicted_by_its_edge_or_by_its_bytes() {
    let lab = Lab::new();
    let row =
        |edge: u32| (json!({"axis": "z", "size": edge}), 2.0 + f64::from(16 * edge * edge) / 5e3);
    import(&lab, [8, 16, 32, 64, 128, 256].map(row));
    let curve = lab.run("fit --at size=512,4MiB --format json").exits(0).json()["curves"][0].take();
    for prediction in curve["predictions"].as_array().unwrap() {
        assert!(
            prediction["bytes"] == 4 << 20 && is_near(&prediction["time_us"], 841.0),
            "{prediction}"
        );
    }
}

#[test]
fn plot_draws_the_fitted_lines_of_time_and_of_bandwidth() {
    let lab = two_protocols();
    for (y, truth) in [("time_us", 352.0), ("uni_gbps", 11.9)] {
        lab.run(&format!("plot --fit --y {y} --name f")).exits(0);
        let fitted: f64 = drawn(&lab).last().unwrap()[6].parse().unwrap();
        assert!(is_near(&json!(fitted), truth), "{fitted}");
        assert!(lab.read("halobench-out/plots/f.svg").contains("Lines are fitted"));
    }
    lab.run("plot --fit --x mpi").exits(1).says("--fit needs");
}

#[test]
fn speedup_and_efficiency_follow_the_kind_of_scaling() {
    let lab = Lab::new();
    let row = |scaling: &str, size: u32, ranks: u32, time_us: f64| {
        format!(
            "{}\n",
            json!({"workload": "jacobi", "scaling": scaling, "size": size, "ranks": ranks, "time_us": time_us})
        )
    };
    let strong =
        [(2, 80.0), (4, 50.0), (8, 40.0)].map(|(ranks, time)| row("strong", 512, ranks, time));
    let weak = [(2, 10.0), (4, 10.0), (8, 20.0)].map(|(ranks, time)| row("weak", 64, ranks, time));
    lab.write("rows.jsonl", [strong, weak].concat().concat());
    lab.run("import rows.jsonl").exits(0);
    let values = |y: &str| {
        let files = lab.run(&format!("plot --y {y} --name f --format svg")).exits(0).out;
        assert_eq!(files.lines().count(), 1);
        Vec::from_iter(drawn(&lab).iter().map(|row| row[row.len() - 3].parse::<f64>().unwrap()))
    };
    assert_eq!(values("efficiency"), [1.0, 0.8, 0.5, 1.0, 1.0, 0.5]);
    assert_eq!(
        values("speedup"),
        [1.0, 1.6, 2.0, 1.0, 2.0, 2.0, 1.0, 2.0, 4.0],
        "the last three are ideal"
    );
    lab.run("plot --y efficiency --where ranks=2").exits(1).says("several numbers of ranks");
}

#[test]
fn a_programs_scaling_counts_in_its_table_and_in_its_suite() {
    let lab = Lab::with_site(&format!("mpi: {{openmpi: {{{OPEN_MPI}}}}}"));
    let rows =
        "s,weak,1,100\ns,weak,2,100\ns,weak,4,125\ns,strong,1,100\ns,strong,2,100\ns,strong,4,50";
    lab.write("times.csv", format!("program,scaling,nodes,time_us\n{rows}"));
    lab.run("import times.csv").exits(0);
    let efficiencies = |x: &str| {
        lab.run(&format!("plot --y efficiency --x {x} --name f")).exits(0);
        Vec::from_iter(drawn(&lab).iter().map(|row| row[row.len() - 3].parse::<f64>().unwrap()))
    };
    assert_eq!(efficiencies("nodes"), [1.0, 1.0, 0.8, 1.0, 0.5, 0.5]);
    lab.run("plot --y speedup --x size").exits(1);

    let program = "s: {command: [echo, t=5], time: {pattern: 't=(.*)', unit: s}}";
    lab.sweep(&format!("{{repeats: 1, programs: {{{program}}}, sweep: {{program: s, ranks: [1, 2], scaling: weak}}}}")).exits(0);
    assert_eq!(efficiencies("ranks"), [1.0, 1.0]);
}

#[test]
fn a_curve_of_efficiency_spans_nodes_but_not_other_work_or_cores() {
    let plotted = |key: &str, rows: &str| {
        let lab = Lab::new();
        let rows = String::from_iter(rows.split(' ').map(|row| format!("s,{row}\n")));
        lab.write("times.csv", format!("program,ranks,{key},time_us\n{rows}"));
        lab.run("import times.csv").exits(0);
        (lab.run("plot --y efficiency --name f"), lab)
    };
    let (ran, lab) = plotted("nodes", "64,1,800 128,1,400 256,2,250 512,4,200");
    ran.exits(0);
    let values = drawn(&lab).into_iter().map(|row| row[row.len() - 3].parse::<f64>().unwrap());
    assert_eq!(Vec::from_iter(values), [1.0, 1.0, 0.8, 0.5]);
    plotted("cores_per_rank", "1,4,9 2,2,9 4,1,9").0.exits(1).says("the same `cores_per_rank`");
    plotted("size", "1,10,9 2,20,9 4,40,9").0.exits(1).says("`scaling: weak`");
    plotted("size,scaling", "1,10,weak,9 2,20,weak,9").0.exits(0);
}

#[test]
fn the_scaling_suite_ends_in_a_figure_of_efficiency() {
    let lab = Lab::with_site(&format!("mpi: {{openmpi: {{{OPEN_MPI}}}}}"));
    lab.run("run scaling --set ranks=1,2,4096 --set size=64 --set repeats=1").exits(0);
    let svg = lab.read("halobench-out/plots/efficiency.svg");
    assert!(
        ["scaling=strong", "scaling=weak", "Not drawn: ranks=4096"]
            .iter()
            .all(|text| svg.contains(text)),
        "{svg}"
    );
}
