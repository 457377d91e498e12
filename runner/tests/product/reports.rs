//! Figures, and the report in a real browser.

use serde_json::json;

use crate::support::Lab;
use crate::verdicts::{import, nights};

fn curves(lab: &Lab, mpis: usize, halos: usize) {
    let keys = (0..mpis * halos).flat_map(|curve| [8, 16, 128].map(|size| (curve, size)));
    let row = |(curve, size): (usize, usize)| {
        let keys = json!({"mpi": format!("mpi-{}", curve % mpis), "halo": curve / mpis + 1, "axis": "z", "size": size * 16});
        vec![(keys, (size * size + 9 * curve) as f64); 3]
    };
    import(lab, keys.flat_map(row));
}

#[test]
fn one_curve_and_two_hundred_fit_their_figures() {
    let overflowing = "[...document.querySelectorAll('svg text')].filter(text => {
        const a = text.getBoundingClientRect(), b = text.closest('svg').getBoundingClientRect();
        return a.left < b.left - 1 || a.right > b.right + 1 || a.top < b.top - 1 || a.bottom > b.bottom + 1 }).length";
    for (mpis, halos, figures) in [(1, 1, 2), (10, 20, 11)] {
        let lab = Lab::new();
        curves(&lab, mpis, halos);
        lab.run("report").exits(0);
        assert_eq!(
            lab.in_browser(&format!("[document.querySelectorAll('svg').length, {overflowing}]")),
            format!("{figures},0")
        );
    }
}

#[test]
fn tables_sort_by_number() {
    let lab = Lab::new();
    curves(&lab, 1, 1);
    lab.run("report").exits(0);
    let probe = "(header => { header.click(); header.click(); return [...header.closest('table').tBodies[0].rows].map(row => row.cells[0].textContent) })
                 ([...document.querySelectorAll('th')].find(header => header.textContent == 'size'))";
    assert_eq!(lab.in_browser(probe), "2048,256,128");
}

#[test]
fn hostile_names_stay_text() {
    let lab = Lab::new();
    let names = [
        "<script>document.title='owned'</script>",
        "'; DROP TABLE runs; --",
        "=1+1",
        "</text>&|\u{1b}[2J",
    ];
    nights(&lab, 8, |night, _| {
        (
            json!({"mpi": names[0], "label": names[night as usize % 4], "machine": names[3], "mpi_version": names[0]}),
            5.0,
        )
    });
    lab.run("report --run all").exits(0);
    assert_eq!(lab.in_browser("[document.title == 'owned', document.scripts.length]"), "false,2");
    let plotted = lab.run("plot --by label --y time_us").exits(0);
    let svg = lab.read(plotted.out.lines().next().unwrap());
    assert!(svg.contains("&lt;script&gt;") && !svg.contains("<script") && !svg.contains('\u{1b}'));
    assert_eq!(
        lab.run(&format!("export --where \"label={}\"", names[1])).exits(0).out.lines().count(),
        7
    );
    assert!(lab.run("export").out.contains(",'=1+1,"));
    for command in ["show", "runs --format markdown", "check --format junit"] {
        let out = lab.run(command).exits(0).out;
        assert!(
            !out.contains('\u{1b}') && (command == "show" || !out.contains("<script")),
            "{out}"
        );
    }
}

#[test]
fn every_category_is_named_and_a_barrier_is_drawn() {
    let lab = Lab::new();
    let ops = [
        "allreduce",
        "bcast",
        "alltoall",
        "ialltoallv",
        "gatherv",
        "allgatherv",
        "sendrecv_replace",
        "barrier",
    ];
    import(&lab, ops.map(|op| (json!({"workload": "collective", "op": op, "size": 8}), 5.0)));
    lab.run("plot --x op --y time_us --name ops.png").exits(0);
    let svg = lab.read("halobench-out/plots/ops.svg");
    assert!(ops.iter().all(|op| svg.lines().any(|line| line == *op)));
    lab.run("plot").exits(0).prints("barrier-time.svg").prints("collective-time.svg");
}

#[test]
fn a_scaling_curve_is_one_command() {
    let lab = Lab::new();
    let keys = [2, 4, 8, 16].into_iter().flat_map(|ranks| {
        ["a", "b"].map(|mpi| {
            ["x", "z"].map(|axis| json!({"ranks": ranks, "mpi": mpi, "axis": axis, "size": 64}))
        })
    });
    import(&lab, keys.flatten().map(|keys| (keys, 5.0)));
    lab.run("plot --x ranks --y time_us --by mpi --facet axis --where size=64 --name scaling")
        .exits(0)
        .prints("plots/scaling.png");
    let svg = lab.read("halobench-out/plots/scaling.svg");
    let texts: Vec<&str> = svg.lines().filter(|line| !line.starts_with('<')).collect();
    assert!(
        texts.contains(&"axis=z")
            && texts.ends_with(&["a", "b", "ideal strong scaling"])
            && !svg.contains("grid="),
        "{texts:?}"
    );
    lab.run("plot --y time_su").exits(2).says("did you mean `time_us`");
    lab.run("plot --where size=65").exits(1);
}
