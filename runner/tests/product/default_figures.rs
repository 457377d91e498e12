//! What a run draws unasked, and what its figures say of odd and missing points.

use serde_json::{Value as Json, json};

use crate::support::{Lab, MPICH};
use crate::verdicts::{import, repeated};

fn with_mpich() -> Lab {
    Lab::with_site(&format!("mpi: {{mpich: {{{MPICH}}}}}"))
}

fn pictures(lab: &Lab, suite: &str) -> String {
    lab.write("suite.yaml", suite);
    lab.shell("rm -rf halobench-out; $halobench run suite.yaml >&2 && cd halobench-out/plots && echo *.svg").exits(0).out
}

#[test]
fn a_run_draws_few_figures_and_plot_draws_the_rest() {
    let lab = with_mpich();
    let blocks = "{workload: [halo, p2p, collective], size: [8, 16, 32], iters: 2}, {workload: collective, op: barrier}";
    let suite = format!("repeats: 1\nsweep: [{blocks}]");
    assert_eq!(pictures(&lab, &suite), "collective-time.svg halo-time.svg p2p-time.svg\n");
    lab.run("plot").exits(0).prints("barrier-time.svg").prints("p2p-bandwidth.svg");
    let own = "default_figures: false\nfigures: {name: mine, y: time_us, where: workload=p2p}";
    assert_eq!(pictures(&lab, &format!("{suite}\n{own}")), "mine.svg\n");
}

#[test]
fn a_method_without_a_route_is_seen_beside_each_route_and_a_skipped_one_is_named() {
    let lab = Lab::new();
    let cases = [
        json!({"method": "packed", "route": "staged"}),
        json!({"method": "packed", "route": "aware", "disturbed": "another process uses the GPU"}),
        json!({"method": "nccl"}),
        json!({"method": "shmem", "status": "skipped", "reason": "no NVSHMEM"}),
    ];
    let sized = |(mut keys, size): (Json, u32)| {
        (keys["backend"], keys["size"]) = (json!("cuda"), json!(size));
        (keys, f64::from(size))
    };
    import(
        &lab,
        cases.iter().flat_map(|keys| [16, 32, 64].map(|size| sized((keys.clone(), size)))),
    );
    lab.run("plot --y time_us --facet route --name f").exits(0);
    let curves =
        lab.shell("tail -n +2 halobench-out/plots/f.csv | cut -d, -f1,2 | sort -u | xargs").out;
    assert_eq!(
        curves,
        "route=aware,nccl route=aware,packed route=staged,nccl route=staged,packed\n"
    );
    let svg = lab.read("halobench-out/plots/f.svg");
    for note in [
        "Not drawn: method=shmem (skipped: no NVSHMEM).",
        "× marks a disturbed point: another process uses the GPU.",
    ] {
        assert!(svg.contains(note), "{svg}");
    }
}

#[test]
fn many_skips_of_one_kind_share_a_line_and_failures_do_not() {
    let lab = Lab::new();
    let rows = |(status, cause, count): (&str, &str, u32)| {
        let row = |size: u32| {
            let reason = format!("{cause}: case {size}");
            repeated(
                json!({"size": size, "mpi": cause, "status": status, "reason": reason}),
                1.0,
                1,
            )
        };
        Vec::from_iter((1..=count).flat_map(row))
    };
    let kinds = [("skipped", "many", 5), ("skipped", "few", 3), ("wrong", "bad", 5)];
    import(&lab, kinds.map(rows).concat());
    let shown = lab.run("show").prints("many: case 1 (and 4 reasons like it)").out;
    assert_eq!(
        ["many: case", "few: case", "bad: case"].map(|text| shown.matches(text).count()),
        [1, 3, 5],
        "{shown}"
    );
}

#[test]
fn among_many_ratios_the_changed_points_keep_their_labels() {
    let lab = Lab::new();
    let rows = (1..=100).flat_map(|size| {
        let time = |mpi| if mpi == "new" && size == 77 { 20.0 } else { 10.0 };
        ["old", "new"]
            .map(|mpi| repeated(json!({"mpi": mpi, "workload": "p2p", "size": size}), time(mpi), 6))
            .concat()
    });
    import(&lab, rows);
    lab.run("report").exits(0);
    let page = lab.read("halobench-out/report.html");
    let picture = &page[page.find("<svg").unwrap()..page.find("</svg>").unwrap()];
    assert!(
        picture.contains("size=77") && picture.contains("range of 76 other points"),
        "{picture}"
    );
}
