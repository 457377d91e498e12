//! Several fields, halos and boundaries that differ by axis, and the search among grids.

use serde_json::json;

use crate::faults::{faulty, with_entries};
use crate::support::{Lab, MPICH};

#[test]
fn swapped_fields_are_wrong_in_both_layouts() {
    for (fault, layout) in [("halves", "separate"), ("pairs", "interleaved")] {
        let lab = with_entries(|lab| faulty(lab, "mpich", fault));
        lab.sweep(&format!("{{repeats: 1, sweep: {{axis: z, method: packed, size: 8x4x4, fields: 2, layout: {layout}}}}}")).exits(1);
        let reason = "%cell (1, 1, 0) of field 0%global cell 0, 0, 3 of field 0%found%global cell 0, 0, 3 of field 1%";
        lab.none_where(&format!("status <> 'wrong' OR reason NOT LIKE '{reason}'"));
    }
}

#[test]
fn partitioned_messages_are_verified_or_skipped() {
    let lab = with_entries(|lab| {
        ["openmpi", "mpich"].map(|mpi| faulty(lab, mpi, "short-parts")).join(", ")
    });
    lab.sweep("{repeats: 1, sweep: {axis: z, method: partitioned, size: 128, iters: 2}}").exits(1);
    assert_eq!(
        lab.query(
            "SELECT mpi, status, reason LIKE '%no partitioned messages%' FROM results ORDER BY 1"
        ),
        ["mpich|wrong|0", "openmpi|skipped|1"]
    );
}

#[test]
fn shapes_are_stored_filtered_and_exported() {
    let lab = Lab::with_site(&format!("mpi: {{mpich: {{{MPICH}}}}}"));
    let blocks = "{size: 8, fields: 3, halo: [2x2x2, 1x0x1], periodic: xyz}, {size: 8, periodic: [[true, true, false]]}";
    lab.sweep(&format!("{{repeats: 1, sweep: [{blocks}]}}")).exits(0);
    assert_eq!(
        lab.query("SELECT quote(halo), quote(periodic), fields, layout, send_bytes FROM results ORDER BY 1"),
        ["'1x0x1'|1|3|separate|3072", "1|'xy'|1|separate|512", "2|1|3|separate|6144"]
    );
    for condition in ["halo=1x0x1", "periodic=yx", "'halo>=2'"] {
        assert_eq!(lab.run(&format!("export --where {condition}")).exits(0).out.lines().count(), 2);
    }
    for format in ["csv", "jsonl"] {
        let rows = lab.run(&format!("export --format {format}")).out;
        lab.write("rows", &rows);
        lab.run(&format!("import rows --db {format}.db")).exits(0);
        assert_eq!(lab.run(&format!("export --format {format} --db {format}.db")).out, rows);
    }
}

#[test]
fn tune_avoids_the_grid_whose_faces_are_far_larger() {
    let lab = Lab::with_site(&format!("mpi: {{mpich: {{{MPICH}}}}}"));
    let small = "--set ranks=2 --set size=4x200x200 --set periodic=false --set budget=8s";
    let tuned = lab
        .run(&format!("tune decompose --over grid,method {small} --no-report --format json"))
        .exits(0)
        .json();
    assert_eq!(lab.number("SELECT count(DISTINCT grid || method) FROM results"), 12.0);
    assert_eq!(tuned["overall"]["default"], json!({"grid": "1x1x2", "method": "datatype"}));
    assert_ne!(tuned["overall"]["best"]["grid"], "2x1x1");
}

#[test]
fn widths_that_say_too_little_are_not_guessed() {
    let lab = Lab::with_both_mpis();
    lab.write(
        "suite.yaml",
        "sweep: [{size: 8, halo: 2x2}, {size: 8, axis: z, halo: 1x1x0}, {size: 8}]",
    );
    lab.run("plan suite.yaml")
        .exits(0)
        .prints("does not have 3 dimensions")
        .prints("nothing to exchange");
    lab.run("plan suite.yaml --set 'halo=[[2,2,1]]'").exits(2).says("halo=2x2x1");
}
