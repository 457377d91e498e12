//! The main path: a suite becomes verified rows, provenance and pictures.

use crate::support::{Lab, MPICH, OPEN_MPI};

#[test]
fn quick_finds_both_mpis_and_stores_what_it_measured() {
    let mut lab = Lab::new();
    lab.set("MY_SECRET_TOKEN", "hunter2");
    lab.set("UCX_LOG_LEVEL", "error");
    let ran = lab
        .run("run quick --set size=16,32 --set repeats=2 --label first")
        .exits(0)
        .prints("report.html");
    assert!(!ran.out.contains('\x1b') && !ran.err.contains('\r'), "a log gets plain lines");
    assert_eq!(
        lab.query(
            "SELECT mpi, status, count(*), substr(mpi_version, 1, 5) FROM results GROUP BY 1, 2"
        ),
        ["mpich|ok|24|MPICH", "openmpi|ok|24|Open "]
    );
    assert_eq!(
        lab.number("SELECT count(*) FROM launches"),
        4.0,
        "cases share launches, and repeats do not"
    );
    assert_eq!(
        lab.query("SELECT DISTINCT label, grid, shape, send_bytes, remote_faces, self_faces, offnode_faces, nodes FROM results WHERE axis = 'y' AND size = 32"),
        ["first|1x2x1|32x32x32|16384|2|0|0|1"]
    );
    lab.none_where(
        "abs(uni_gbps - send_bytes / time_us / 1e3) > 1e-9 OR duplex_gbps <> 2 * uni_gbps",
    );
    lab.none_where("(iters, time_us) <> (SELECT count(*), median(samples.time_us) FROM samples WHERE result = id)");
    assert_eq!(
        lab.query("SELECT DISTINCT value FROM provenance WHERE name = 'env UCX_LOG_LEVEL'"),
        ["error"]
    );
    assert!(
        lab.query("SELECT DISTINCT value FROM provenance WHERE name = 'affinity'")
            .iter()
            .all(|affinity| affinity.contains(" | "))
    );
    assert!(lab.query("SELECT suite_text FROM runs")[0].contains("name: quick"));
    lab.shell("grep -r hunter2 halobench-out").exits(1);
    assert!(
        std::fs::read(lab.path("halobench-out/plots/halo-time.png"))
            .unwrap()
            .starts_with(b"\x89PNG")
    );
    assert!(lab.read("halobench-out/plots/halo-bandwidth.svg").contains("16 KiB"));
    assert!(lab.read("halobench-out/report.html").contains("times as long as mpi=openmpi"));
    assert_eq!(lab.run("show --format json").json()["points"].as_array().unwrap().len(), 24);
    lab.run("show").exits(0).prints("library_path");
    assert_eq!(
        lab.run("export --format csv --where mpi=mpich --where 'size>16'").out.lines().count(),
        13
    );
}

#[test]
fn what_cannot_run_is_skipped_with_its_reason() {
    let lab = Lab::with_site(&format!("mpi: {{mpich: {{{MPICH}}}}}"));
    let blocks = [
        "{axis: z, size: [4, 8], halo: 3}",
        "{size: 30000}",
        "{size: 8, backend: [cuda, hip]}",
        "{size: 8, ranks: 4096, scaling: weak}",
        "{size: 8, nodes: 2}",
        "{workload: collective, size: 8, dtype: bool}",
    ];
    lab.sweep(&format!("{{repeats: 1, sweep: [{}]}}", blocks.join(", "))).exits(0);
    let reasons = lab
        .query("SELECT reason FROM results WHERE status = 'skipped' AND time_us IS NULL")
        .join("\n");
    for cause in [
        "halo (3) is wider",
        "does not fit",
        "oversubscribe: true",
        "needs 2 nodes",
        "no arithmetic on bool",
        "no HIP",
    ] {
        assert!(reasons.contains(cause), "no `{cause}` in {reasons}");
    }
    lab.sweep("sweep: {axis: z, size: 4, halo: 3}").exits(1).says("nothing was measured");
}

#[test]
fn a_self_face_sends_nothing_and_phases_are_stored() {
    let lab = Lab::with_site(&format!("mpi: {{mpich: {{{MPICH}}}}}"));
    lab.sweep(
        "{repeats: 1, sweep: {ranks: [1, 2], size: 12, method: packed, iters: 7, warmup: 2}}",
    )
    .exits(0);
    let columns = "ranks, send_bytes, remote_faces, self_faces, uni_gbps IS NULL, iters, warmup";
    assert_eq!(
        lab.query(&format!("SELECT {columns} FROM results ORDER BY ranks")),
        ["1|0|0|6|1|7|2", "2|2304|2|4|0|7|2"]
    );
    assert_eq!(
        lab.query(
            "SELECT name FROM results JOIN metrics ON result = id WHERE ranks = 2 ORDER BY 1"
        ),
        ["first_us", "mean_us", "p99_us", "pack_us", "transfer_us", "unpack_us"]
    );
}

#[test]
fn oversubscribed_rows_are_marked() {
    let lab = Lab::with_site(&format!("oversubscribe: true\nmpi: {{openmpi: {{{OPEN_MPI}}}}}"));
    let crowd = std::thread::available_parallelism().unwrap().get() + 1;
    lab.sweep(&format!(
        "{{repeats: 1, sweep: {{ranks: [1, {crowd}], size: 4, scaling: weak, iters: 2}}}}"
    ))
    .exits(0);
    assert_eq!(lab.query("SELECT oversubscribed FROM results ORDER BY ranks"), ["0", "1"]);
}

#[test]
fn faces_of_2_gib_travel_whole() {
    let lab = Lab::with_site(&format!("mpi: {{openmpi: {{{OPEN_MPI}}}}}"));
    // A face wraps onto its own rank through MPI, in an array of three such planes: 6 GiB.
    lab.sweep("{repeats: 1, timeout: 5m, sweep: {ranks: 1, axis: z, size: 16384x16385x1, iters: 1, warmup: 0}}").exits(0);
    assert_eq!(lab.query("SELECT status FROM results"), ["ok"]);
}

#[test]
fn entries_that_differ_only_in_launching_share_a_worker() {
    let lab = Lab::with_site(&format!(
        "mpi: {{a: {{{OPEN_MPI}}}, b: {{{OPEN_MPI}, env: {{X: 1}}, args: [--mca, pml, ob1]}}, c: {{{MPICH}}}}}"
    ));
    let built = lab.run("build").exits(0);
    let paths: Vec<&str> = built.out.lines().collect();
    assert!(paths.len() == 3 && paths[0] == paths[1] && paths[0] != paths[2], "{paths:?}");
}

#[test]
fn paths_with_spaces_quotes_and_accents_work() {
    let lab = Lab::new();
    let folder = "résultats \"x\" l'été $HOME";
    lab.write(&format!("{folder}/my suite.yaml"), "{repeats: 1, sweep: {size: 8}}");
    let worker = lab.run("build --mpi openmpi").out;
    std::os::unix::fs::symlink(worker.trim(), lab.path(folder).join("the worker")).unwrap();
    lab.write(
        &format!("{folder}/site.yaml"),
        "mpi: {\"a/b c\": {worker: ./the worker, launcher: mpirun.openmpi}, mpich: {}}",
    );
    let quoted = shlex::try_quote(folder).unwrap();
    lab.run(&format!("run {quoted}/'my suite.yaml' --site {quoted}/site.yaml --out {quoted}/out"))
        .exits(0)
        .prints("2 ok");
}
