//! The states of a virtual machine: how they are recorded, shown and compared.

use serde_json::{Value as Json, json};

use crate::support::{Lab, MPICH};
use crate::verdicts::{import, nights, verdicts};

/// A row that takes four times as long in the slow state.
fn row(mpi: &str, size: u32, is_slow: bool, time: f64) -> (Json, f64) {
    let latency = if is_slow { 330 } else { 80 };
    (
        json!({"mpi": mpi, "size": size, "axis": "z", "core_latency_ns": latency}),
        if is_slow { 4.0 * time } else { time },
    )
}

#[test]
fn two_ranks_record_their_core_latency_and_one_has_none() {
    let lab = Lab::with_site(&format!("mpi: {{a: {{{MPICH}}}}}"));
    lab.sweep("{repeats: 3, sweep: [{size: 8, ranks: [1, 2]}, {workload: p2p, size: 8}, {workload: jacobi, size: 16}]}").exits(0);
    assert_eq!(
        lab.query("SELECT ranks, count(DISTINCT workload) FROM results WHERE core_latency_ns BETWEEN 5 AND 1e5 GROUP BY 1"),
        ["2|3"]
    );
}

#[test]
fn states_are_never_averaged_and_like_is_compared_with_like() {
    let lab = Lab::new();
    let repeat = |number: u32| {
        let (old, new) = (number.is_multiple_of(2), number.is_multiple_of(3));
        [
            row("old", 8, old, 10.0),
            row("new", 8, new, 10.0),
            row("old", 16, old, 20.0),
            row("new", 16, new, 24.0),
        ]
    };
    import(&lab, (0..12).flat_map(repeat));
    let result = lab.run("compare --baseline old --format json").exits(3).json();
    assert_eq!(verdicts(&result), ["8 same", "16 slower"]);
    assert!(
        (result["points"][1]["ratio"].as_f64().unwrap() - 1.2).abs() < 0.02
            && result["points"][1]["disturbed"].is_null()
    );

    let point = &lab.run("show --where mpi=old --format json").json()["points"][0];
    let times = [&point["time_us"], &point["states"][0]["time_us"], &point["states"][1]["time_us"]];
    assert_eq!(times.map(|time| time.as_f64().unwrap().floor()), [10.0, 10.0, 40.0]);
    lab.run("show").prints("The machine changed between states").prints("12/12");
}

#[test]
fn a_curve_keeps_a_point_that_has_only_another_state_and_rings_it() {
    let lab = Lab::new();
    let at = |ranks: u32, is_slow| {
        let (mut keys, time) = row("a", 8, is_slow, 80.0 / f64::from(ranks));
        keys["ranks"] = ranks.into();
        (keys, time)
    };
    import(&lab, (0..4).flat_map(|repeat| [at(2, true), at(4, repeat == 0), at(8, false)]));
    lab.run("plot --y time_us --name time").exits(0);
    let data = lab.read("halobench-out/plots/time.csv");
    let times = data
        .lines()
        .filter(|line| line.starts_with(",,"))
        .map(|line| line.split('.').next().unwrap());
    assert_eq!(Vec::from_iter(times.map(|own| &own[..6])), [",,2,16", ",,4,20", ",,8,10"]);
    let svg = lab.read("halobench-out/plots/time.svg");
    assert!(svg.matches("<circle").count() == 1 && svg.contains("ringed"));
    lab.run("show").prints("another state");
}

#[test]
fn a_side_that_is_always_in_another_state_is_a_finding() {
    let lab = Lab::new();
    import(&lab, (0..5).flat_map(|_| [row("old", 8, false, 10.0), row("new", 8, true, 10.0)]));
    lab.run("compare --baseline old").exits(3).prints("different states of the machine");
}

#[test]
fn a_night_is_compared_with_earlier_nights_in_its_own_state() {
    let lab = Lab::new();
    nights(&lab, 20, |night, size| {
        row("a", size, if size == 8 { night % 2 == 0 } else { size == 16 && night == 20 }, 10.0)
    });
    let result = lab.run("check --format json").exits(3).json();
    assert_eq!(verdicts(&result), ["8 same", "16 slower", "32 same"]);
    assert!(result["points"][1]["disturbed"].as_str().unwrap().contains("different states"));
}

#[test]
fn a_new_state_does_not_hide_a_slowdown_that_it_cannot_explain() {
    for (before, after, time, status) in
        [(80, 330, 30.0, 0), (80, 330, 350.0, 3), (330, 80, 100.0, 3)]
    {
        let lab = Lab::new();
        // The history is too short to call the state itself a change.
        nights(&lab, 6, |night, _| match night {
            5.. => (json!({"core_latency_ns": after}), time),
            _ => (json!({"core_latency_ns": before}), 10.0),
        });
        lab.run("check").exits(status);
    }
}
