//! Each fault ends with the right status and reason, and the sweep goes on.

use crate::support::{Lab, MPICH, OPEN_MPI};

/// Of these sizes the faults strike only the middle one, whose faces have 64 cells.
const THREE: &str =
    "{repeats: 1, timeout: 2s, sweep: {axis: z, method: packed, size: [6, 8, 10], iters: 5}}";

pub fn faulty(lab: &Lab, name: &str, fault: &str) -> String {
    let (tools, compiler) = if name.starts_with("mpich") {
        (MPICH, "mpicc.mpich")
    } else {
        (OPEN_MPI, "mpicc.openmpi")
    };
    let library = lab.path(&format!("{name}.so"));
    std::fs::rename(lab.library(compiler, "faults.c"), &library).unwrap();
    format!(
        "{name}: {{{tools}, env: {{LD_PRELOAD: {}, FAULT: {fault}, FAULT_COUNT: 64}}}}",
        library.display()
    )
}

pub fn with_entries(entries: impl Fn(&Lab) -> String) -> Lab {
    let mut lab = Lab::new();
    lab.set(
        "HALOBENCH_SITE",
        lab.write("site.yaml", format!("mpi: {{{}}}", entries(&lab))).display(),
    );
    lab
}

#[track_caller]
fn one_case_is_blamed(fault: &str, status: &str, reason: &str) {
    let lab = with_entries(|lab| {
        format!("{}, {}", faulty(lab, "openmpi", fault), faulty(lab, "mpich", fault))
    });
    lab.sweep(THREE).exits(1);
    assert_eq!(
        lab.query("SELECT DISTINCT size, status FROM results ORDER BY size"),
        ["6|ok".into(), format!("8|{status}"), "10|ok".into()]
    );
    lab.none_where(&format!("size = 8 AND (time_us IS NOT NULL OR reason NOT LIKE '%{reason}%')"));
    assert_eq!(lab.number("SELECT count(*) FROM results"), 6.0);
    assert_eq!(lab.processes(), [""; 0]);
}

#[test]
fn a_shifted_face_is_wrong() {
    one_case_is_blamed(
        "shift",
        "wrong",
        "before the timing, rank 0 cell (1, 1, 0)%expected%global cell 0, 0, 7%found%global cell 1, 0, 7",
    );
}

#[test]
fn swapped_neighbours_are_wrong() {
    one_case_is_blamed("swap", "wrong", "global cell 0, 0, 7%found%global cell 0, 0, 4");
}

#[test]
fn a_face_that_stops_arriving_is_wrong() {
    one_case_is_blamed("stop", "wrong", "during the timing");
}

#[test]
fn a_crash_is_one_cases_fault() {
    one_case_is_blamed("segv", "crashed", "segmentation fault");
}

#[test]
fn a_killed_rank_is_one_cases_fault() {
    one_case_is_blamed("kill", "crashed", "killed or ran out of memory");
}

#[test]
fn a_panic_is_one_cases_fault() {
    one_case_is_blamed("panic", "crashed", "a rank panicked%MPI_Isend failed");
}

#[test]
fn a_hang_that_ignores_sigterm_times_out_and_leaves_nothing() {
    one_case_is_blamed("hang", "timeout", "the case hung");
}

#[test]
fn a_half_written_event_is_no_result() {
    one_case_is_blamed("half", "crashed", "killed");
}

#[test]
fn a_signed_type_for_an_unsigned_one_is_wrong() {
    let lab =
        with_entries(|lab| format!("{}, honest: {{{OPEN_MPI}}}", faulty(lab, "openmpi", "signed")));
    lab.sweep("{repeats: 1, sweep: {workload: collective, size: 64, reduce: [min, max], dtype: [u32, u8], iters: 2}}").exits(1);
    assert_eq!(
        lab.query("SELECT mpi, dtype, count(*) FROM results WHERE status = 'wrong' GROUP BY 1, 2"),
        ["openmpi|u32|2"]
    );
}

#[test]
fn a_lower_thread_level_is_skipped() {
    let lab =
        with_entries(|lab| format!("{}, honest: {{{OPEN_MPI}}}", faulty(lab, "openmpi", "single")));
    lab.sweep("{repeats: 1, sweep: {size: 6, threads: multiple}}").exits(0);
    assert_eq!(
        lab.query("SELECT mpi, status, threads_granted FROM results ORDER BY 1"),
        ["honest|ok|multiple", "openmpi|skipped|single"]
    );
}

#[test]
fn gigabytes_of_noise_change_no_result() {
    let noise = r#"printf '{"finished":[0,\xff\xfe'; yes $'\xff\xfe 64 1.0' | head -c 2G; read -t 1 typed; echo "end:$typed""#;
    let lab = with_entries(|lab| {
        let launcher = lab.script("noisy", &format!("{noise}\nexec mpirun.mpich \"$@\""));
        format!("noisy: {{mpicc: mpicc.mpich, launcher: {}, family: mpich}}", launcher.display())
    });
    lab.write("suite.yaml", "{repeats: 1, sweep: {size: [6, 8]}}");
    let ran = lab
        .shell("echo typed | { $halobench run suite.yaml --no-report > /dev/null && cat; }")
        .exits(0);
    assert_eq!(ran.out, "typed\n", "standard input is left alone");
    let log = std::fs::read(&lab.query("SELECT log FROM launches")[0]).unwrap();
    assert!(log.len() < 1_100_000 && log.ends_with(b"end:\n"));
}

/// Beside a healthy MPI, `entry` fails all its rows for `reason`, which is told once.
#[track_caller]
fn reported_once(reason: &str, launches: f64, entry: impl Fn(&Lab) -> String) {
    let lab = with_entries(|lab| format!("{}, healthy: {{{MPICH}}}", entry(lab)));
    let ran = lab.sweep("{repeats: 3, sweep: {size: [6, 8], iters: 2}}").exits(1);
    assert_eq!(ran.err.matches(reason).count(), 1, "{}", ran.err);
    assert_eq!(
        lab.query("SELECT mpi = 'healthy', status, count(*) FROM results GROUP BY 1, 2"),
        ["0|crashed|6", "1|ok|6"]
    );
    assert!(
        lab.query("SELECT reason FROM results WHERE mpi <> 'healthy'")
            .iter()
            .all(|stored| stored.contains(reason))
    );
    assert_eq!(lab.number("SELECT count(*) FROM launches WHERE mpi <> 'healthy'"), launches);
}

#[test]
fn faults_of_a_whole_mpi_are_reported_once() {
    reported_once("the launcher mpirun.missing was not found", 0.0, |_| {
        "a: {mpicc: mpicc.mpich, launcher: mpirun.missing}".into()
    });
    reported_once("the wrapper mpicc.mpihc was not found", 0.0, |_| {
        "a: {mpicc: mpicc.mpihc, launcher: mpirun.mpich}".into()
    });
    reported_once("is not an MPI's C wrapper", 0.0, |_| {
        "a: {mpicc: gcc, launcher: mpirun.mpich}".into()
    });
    reported_once("launcher and library do not match", 1.0, |_| {
        "a: {mpicc: mpicc.openmpi, launcher: mpirun.mpich}".into()
    });
    reported_once("launcher and library do not match", 1.0, |_| {
        "a: {mpicc: mpicc.mpich, launcher: mpirun.openmpi}".into()
    });
    reported_once("load the craype-accel module", 1.0, |lab| faulty(lab, "mpich", "gtl"));
}

#[test]
fn a_launcher_that_drops_variables_is_caught() {
    reported_once("did not pass HB_WANTED on", 1.0, |_| {
        "a: {mpicc: mpicc.mpich, launcher: mpirun.mpich, template: '-n {ranks} env -u HB_WANTED', env: {HB_WANTED: 1}}".into()
    });
}

#[test]
fn a_launch_that_never_starts_is_told_from_a_hang() {
    let lab = with_entries(|lab| {
        format!(
            "a: {{mpicc: mpicc.mpich, launcher: {}, family: mpich}}",
            lab.script("stuck", "trap '' TERM; sleep 1000").display()
        )
    });
    lab.sweep(THREE).exits(1);
    assert_eq!(lab.query("SELECT status, count(*) FROM results WHERE reason LIKE 'the launch never started%' GROUP BY 1"), ["timeout|3"]);
    assert_eq!((lab.number("SELECT count(*) FROM launches"), lab.processes()), (2.0, vec![]));
}

#[test]
fn one_bad_start_costs_no_case() {
    let lab = with_entries(|lab| {
        let flaky = lab
            .script("flaky", "mkdir failed-once 2> /dev/null && exit 1; exec mpirun.mpich \"$@\"");
        format!("a: {{mpicc: mpicc.mpich, launcher: {}, family: mpich}}", flaky.display())
    });
    lab.sweep(THREE).exits(0).says("trying once more");
    assert_eq!(lab.query("SELECT status, count(*) FROM results GROUP BY 1"), ["ok|3"]);
}

#[test]
fn put_opens_no_epoch_in_a_stage_in_which_a_rank_has_no_face() {
    let mut lab = crate::backends::stand_in(false);
    lab.set("LD_PRELOAD", lab.library("mpicc.openmpi", "faults.c").display());
    lab.set("FAULT", "empty-epoch");
    // Only the wider blocks have faces of 4 MiB, which make a second stage.
    let block = "backend: hip, method: put, route: staged, axis: z, grid: 2x1x2, size: 1023x1024x2";
    lab.sweep(&format!("{{repeats: 1, sweep: {{{block}, iters: 1, warmup: 0}}}}")).exits(0);
    lab.none_where("status <> 'ok'");
}

#[test]
fn put_needs_no_dev_shm_with_one_rank_on_each_node() {
    let site =
        format!("mpi: {{x: {{{OPEN_MPI}, hosts: [n1, n2], args: 'OVER_SSH --mca osc pt2pt'}}}}");
    let Some(lab) = Lab::with_four_hosts(&site) else { return };
    lab.write(
        "suite.yaml",
        "{repeats: 1, sweep: {method: put, axis: z, size: 400x400x4, bind: none, iters: 1}}",
    );
    lab.run("build").exits(0);
    let small = "mount -t tmpfs -o size=1m none /dev/shm";
    lab.on_network(&format!("bash -c '{small} && $halobench run suite.yaml --no-report'")).exits(0);
    assert_eq!(lab.query("SELECT status, nodes FROM results"), ["ok|2"]);
}

#[test]
fn a_full_dev_shm_is_named_once() {
    let lab = with_entries(|_| format!("mpich: {{{MPICH}}}"));
    lab.write("suite.yaml", "{repeats: 3, timeout: 10s, sweep: {size: [6, 8]}}");
    let full =
        "mount -t tmpfs -o size=64k none /dev/shm; cat /dev/zero > /dev/shm/filler 2> /dev/null";
    lab.shell(&format!("unshare -rm bash -c '{full}; $halobench run suite.yaml --no-report'"))
        .exits(1)
        .says("/dev/shm is full");
    lab.none_where("status <> 'crashed' OR reason NOT LIKE '/dev/shm is full%'");
    assert_eq!(lab.number("SELECT count(*) FROM launches"), 1.0);
}

#[test]
fn a_window_that_fails_on_one_rank_is_skipped_on_all() {
    let lab = with_entries(|lab| faulty(lab, "openmpi", "window"));
    lab.sweep("{repeats: 1, timeout: 5s, sweep: {axis: z, size: 8, method: [put, auto]}}").exits(0);
    assert_eq!(
        lab.query("SELECT method, status FROM results ORDER BY 1"),
        ["auto|ok", "put|skipped"]
    );
}

/// Every row of `blocks` is `ok` as it is, and `wrong` under fixtures/damage.c with `variables`.
#[track_caller]
fn damage_is_found(variables: &str, blocks: &str, cases: usize) {
    let lab = with_entries(|lab| {
        let library = lab.library("mpicc.openmpi", "damage.c");
        format!(
            "sound: {{{OPEN_MPI}}}, damaged: {{{OPEN_MPI}, env: {{LD_PRELOAD: {}, {variables}}}}}",
            library.display()
        )
    });
    lab.sweep(&format!("{{repeats: 1, timeout: 10s, sweep: [{blocks}]}}")).exits(1);
    lab.none_where("status <> iif(mpi = 'sound', 'ok', 'wrong')");
    assert_eq!(
        lab.number("SELECT count(*) FROM results WHERE status = 'wrong' AND time_us IS NULL"),
        cases as f64
    );
}

const METHODS: &str = "method: [datatype, packed, persistent, neighbor, put, direct, auto, shift], dtype: f32, iters: 2";

#[test]
fn damaged_data_is_wrong_with_every_method() {
    damage_is_found("", &format!("{{axis: [x, y, z], size: 9, {METHODS}}}"), 24);
    damage_is_found(
        "BAD_COPY: 1",
        "{method: copy, axis: [y, z], size: 11x5x5, scaling: weak, dtype: f32}",
        2,
    );
}

#[test]
fn damaged_data_is_wrong_in_jacobi() {
    let block = format!(
        "{{workload: jacobi, problem: [poisson, laplace], overlap: [false, true], size: 12, {METHODS}}}"
    );
    damage_is_found("", &block, 32);
}

#[test]
fn damaged_data_is_wrong_in_links() {
    damage_is_found("", "{workload: links, op: [latency, bandwidth], size: 64, iters: 2}", 2);
}

#[test]
fn a_wrong_result_survives_retries_merges_and_filters() {
    let lab =
        with_entries(|lab| format!("{}, sound: {{{OPEN_MPI}}}", faulty(lab, "openmpi", "shift")));
    lab.sweep(&THREE.replace("repeats: 1", "repeats: 3")).exits(1);
    // As if the corruption had struck only the first repeat.
    lab.database()
        .execute("DELETE FROM outcomes WHERE status = 'wrong' AND repeat > 1", [])
        .unwrap();
    lab.write("site.yaml", format!("mpi: {{openmpi: {{{OPEN_MPI}}}}}"));
    lab.run("resume --retry-failed --no-report").exits(1);
    lab.shell("mv halobench-out/results.db first.db").exits(0);
    lab.run("merge first.db first.db").exits(0);

    let rows = "SELECT repeat, status FROM results WHERE mpi = 'openmpi' AND size = 8 ORDER BY 1";
    assert_eq!(lab.query(rows), ["1|wrong", "2|ok", "3|ok"]);
    assert_eq!(lab.query("SELECT attempt, status, time_us > 0 FROM retries"), ["2|ok|1"]);
    lab.run("show").prints("(retried: ok)");
    for filter in ["", "--where status=ok"] {
        let point = &lab
            .run(&format!("show --where mpi=openmpi --where size=8 {filter} --format json"))
            .json()["points"][0];
        assert!(
            point["status"] == "wrong" && point["time_us"].is_null() && point["uni_gbps"].is_null(),
            "{point}"
        );
        let compared = lab.run(&format!("compare --baseline sound {filter} --format json")).json();
        assert!(compared["points"].as_array().unwrap().iter().all(|point| point["size"] != 8));
    }
}
