//! The worker on its own, in place of OpenPFC's halo bandwidth program.

use crate::support::{Lab, Ran};

fn worker(lab: &Lab, variables: &str, ranks: usize, flags: &str) -> Ran {
    lab.shell(&format!(
        "{variables} mpirun.mpich -n {ranks} \"$($halobench build --mpi mpich)\" {flags}"
    ))
}

#[test]
fn prints_the_table_that_scripts_read() {
    let lab = Lab::new();
    let ran =
        worker(&lab, "OPENPFC_FD_PROC_GRID=2X1,1", 2, "--faces --halo 2 --iters 3 --sizes 9,30000")
            .exits(0);
    let lines: Vec<&str> = ran.out.lines().collect();
    assert_eq!(
        lines[1..5],
        [
            "# backend host device host",
            "# ranks 2 nodes 1 grid 2x1x1 directions faces halo 2 iters 3 warmup 5",
            "# gpu_aware n/a",
            "# rank_device 0:-1 1:-1"
        ]
    );
    assert_eq!(
        lines[6],
        "# N Send_B Time_us Uni_GBps Duplex_GBps RemoteFaces SelfFaces OffNodeFaces"
    );
    let shape = |word: &str| {
        word.split_once('.').map_or(word.to_owned(), |(_, decimals)| format!(".{}", decimals.len()))
    };
    assert_eq!(
        lines[7].split(' ').map(shape).collect::<Vec<_>>(),
        ["9", "2592", ".1", ".3", ".3", "2", "4", "0"]
    );
    assert!(lines[8].starts_with("# skip n=30000 ("));

    worker(&lab, "OPENPFC_FD_PROC_GRID=", 2, "--sizes 8")
        .exits(0)
        .prints("grid 1x1x2 directions x halo 1 iters 50")
        .says("no bytes");
    worker(&lab, "", 4, "--faces --sizes 9 --iters 1 --warmup 0").exits(0).prints(" send_min=1152");
    worker(&lab, "", 2, "--mpi-info").exits(0).prints("# mpi_library MPICH");
    for misuse in ["--axis w", "--sizes 0", "--halo", "--bogus"] {
        worker(&lab, "", 1, misuse).exits(2);
    }
    worker(&lab, "OPENPFC_FD_PROC_GRID=2x2x1", 2, "").exits(2).says("has 4 ranks");
}

#[test]
fn its_table_imports_with_all_its_keys() {
    let lab = Lab::new();
    worker(
        &lab,
        "",
        2,
        "--axis z --sizes 8 --method direct --set dtype=f32 --set periodic=false > table",
    )
    .exits(0);
    lab.run("import table").exits(0);
    assert_eq!(
        lab.query("SELECT method, dtype, periodic, send_bytes FROM results"),
        ["direct|f32|0|256"]
    );
}

#[test]
fn prints_a_small_field_before_and_after() {
    let flags =
        "--faces --sizes 2x2 --method direct --set dtype=f32 --set periodic=false --print-field";
    let ran = worker(&Lab::new(), "", 2, flags).exits(0);
    let rows = |title: &str| {
        ran.out
            .split(title)
            .nth(1)
            .unwrap()
            .lines()
            .skip(1)
            .take(2)
            .map(|row| row.replace(' ', ""))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        (rows("rank 0 before"), rows("rank 0 after")),
        (vec!["#....".into(), "#.01.".into()], vec!["#.23.".to_owned(), "#.01.".into()])
    );
}
