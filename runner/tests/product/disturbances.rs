//! A measurement that something else disturbed says so: in its row, in `show`, and beside verdicts.

use std::process::{Child, Stdio};
use std::time::Duration;
use std::{fs, thread};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::faults::{faulty, with_entries};
use crate::support::{Lab, MPICH, OPEN_MPI, eventually};
use crate::verdicts::{import, nights};

const COUNTED: &str = "{repeats: 1, sweep: {axis: z, size: 8, iters: 40, warmup: 0}}";

/// Late samples are taken again, so the sends would not tell. A measurement makes four datatypes.
fn times_measured(lab: &Lab) -> f64 {
    lab.read("types").len() as f64 / 4.0
}

fn start(lab: &Lab, line: &str) -> Child {
    lab.command(line).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

fn signal_all(processes: &[Pid], signal: Signal) {
    assert!(!processes.is_empty());
    for &process in processes {
        let _ = kill_process(process, signal);
    }
}

#[test]
fn ranks_that_lose_their_cores_are_measured_three_times_and_marked() {
    let lab = with_entries(|lab| faulty(lab, "mpich", "counted-work"));
    lab.run("build").exits(0);
    let spin = |_| {
        lab.program("timeout").args(["60", "bash", "-c", "while :; do :; done"]).spawn().unwrap()
    };
    let competitors =
        Vec::from_iter((0..2 * thread::available_parallelism().unwrap().get()).map(spin));
    let ran = lab.sweep(COUNTED);
    for mut competitor in competitors {
        signal_all(&[Pid::from_child(&competitor)], Signal::TERM);
        competitor.wait().unwrap();
    }
    ran.exits(0).prints("lost their cores");
    assert_eq!(
        lab.query("SELECT status, disturbed FROM results"),
        ["ok|ranks lost their cores to another process"]
    );
    assert_eq!(times_measured(&lab), 3.0);
    assert!(lab.run("show --format json").json()["points"][0]["disturbed"].is_string());
}

#[test]
fn sleeping_by_choice_is_no_disturbance() {
    let lab = with_entries(|lab| faulty(lab, "mpich", "counted-delay"));
    lab.sweep(COUNTED).exits(0);
    assert_eq!(lab.query("SELECT status, disturbed IS NULL FROM results"), ["ok|1"]);
}

#[test]
fn declared_oversubscription_is_marked_and_measured_once() {
    let lab = with_entries(|lab| faulty(lab, "openmpi", "counted-work"));
    lab.write("site.yaml", lab.read("site.yaml") + "\noversubscribe: true");
    let crowd = 2 * thread::available_parallelism().unwrap().get();
    lab.sweep(&COUNTED.replace("size: 8", &format!("size: 8, scaling: weak, ranks: {crowd}")))
        .exits(0);
    assert_eq!(lab.query("SELECT disturbed FROM results"), ["oversubscribed"]);
    assert_eq!(times_measured(&lab), 1.0);
}

#[test]
fn a_small_dev_shm_is_marked() {
    let lab = Lab::with_site(&format!(
        "mpi: {{openmpi: {{{OPEN_MPI}, args: [--mca, btl_tcp_if_include, lo]}}}}"
    ));
    lab.write("suite.yaml", "{repeats: 1, sweep: {size: 8, ranks: [1, 2]}}");
    let small = "mount -t tmpfs -o size=64k none /dev/shm";
    lab.shell(&format!("unshare -rm bash -c '{small}; $halobench run suite.yaml --no-report'"))
        .exits(0);
    assert_eq!(
        lab.query("SELECT ranks, substr(disturbed, 1, 21) FROM results ORDER BY 1"),
        ["1|", "2|/dev/shm is too small"]
    );
}

#[test]
fn a_fault_in_mpi_finalize_keeps_the_rows_and_fails_the_run() {
    for (fault, cause) in
        [("finalize-crash", "crashed in MPI_Finalize"), ("finalize-hang", "hung in MPI_Finalize")]
    {
        let lab = with_entries(|lab| faulty(lab, "mpich", fault));
        lab.sweep("{repeats: 1, timeout: 5s, sweep: {size: [6, 8]}}").exits(1).says(cause);
        assert_eq!(
            lab.query("SELECT status, disturbed, count(time_us) FROM results"),
            [format!("ok|the launch {cause}|2")]
        );
        assert!(lab.query("SELECT value FROM provenance WHERE name = 'fault'")[0].contains(cause));
        lab.run("show").prints("1 launch crashed or hung");
        assert_eq!(lab.processes(), [""; 0]);
    }
}

#[test]
fn a_suspended_job_is_not_hung_and_measures_its_case_again() {
    // The whole job, as in a batch script; and only the ranks, as under `salloc`.
    for stopped in ["", "--job"] {
        let lab = with_entries(|lab| faulty(lab, "mpich", "counted-delay"));
        lab.write(
            "suite.yaml",
            "{repeats: 1, timeout: 5s, sweep: {axis: z, size: 8, iters: 300, warmup: 0}}",
        );
        let mut runner = start(&lab, "run suite.yaml --no-report");
        eventually("the case has begun", 200, || lab.path("sends").exists());
        let processes = lab.processes_with(stopped);
        signal_all(&processes, Signal::STOP);
        thread::sleep(Duration::from_secs(7));
        signal_all(&processes, Signal::CONT);
        assert!(runner.wait().unwrap().success());
        assert_eq!(lab.query("SELECT status, disturbed IS NULL FROM results"), ["ok|1"]);
        assert!(
            lab.number("SELECT max(time_us) FROM samples") < 1e6 && times_measured(&lab) >= 2.0
        );
    }
}

/// Kills the one process with `victim` in its command line while a case is under way.
fn kill_during_a_case(victim: &str) -> Lab {
    let lab = with_entries(|lab| faulty(lab, "openmpi", "counted-delay"));
    lab.write("suite.yaml", "{repeats: 1, sweep: {axis: z, size: 8, iters: 20000, warmup: 0}}");
    let mut runner = start(&lab, "run suite.yaml --no-report");
    eventually("the case has begun", 200, || lab.path("sends").exists());
    signal_all(&lab.processes_with(victim), Signal::KILL);
    assert_eq!(runner.wait().unwrap().code(), Some(1));
    lab
}

#[test]
fn a_killed_guard_or_launcher_leaves_no_rank_and_no_shared_memory() {
    let segments =
        || Vec::from_iter(fs::read_dir("/dev/shm").unwrap().map(|file| file.unwrap().file_name()));
    for victim in ["\0guard\0", "mpirun"] {
        let before = segments();
        let lab = kill_during_a_case(victim);
        assert_eq!(lab.processes(), [""; 0], "{victim}");
        assert_eq!(segments(), before, "{victim}");
    }
}

#[test]
fn sides_that_were_not_measured_alike_are_named_beside_the_verdict() {
    for (baseline, candidate, caveat) in [
        (json!({}), json!({"oversubscribed": 1}), "candidate: oversubscribed"),
        (
            json!({"disturbed": "another process uses the GPU"}),
            json!({}),
            "baseline: another process uses the GPU",
        ),
        (
            json!({"nodes": 1, "nodes_asked": null}),
            json!({"nodes": 2, "nodes_asked": null}),
            "different nodes: 1 against 2",
        ),
        (json!({"iters": 5}), json!({}), "different iters: 5 against unset"),
        (json!({"warmup": 0}), json!({"warmup": 9}), "different warmup: 0 against 9"),
    ] {
        let lab = Lab::new();
        let side = |(mut keys, mpi): (serde_json::Value, &str)| {
            (keys["mpi"], keys["size"]) = (mpi.into(), 8.into());
            vec![(keys, 5.0); 4]
        };
        import(&lab, [(baseline, "old"), (candidate, "new")].map(side).concat());
        let result = lab.run("compare --baseline old --format json").exits(0).json();
        assert_eq!(
            [&result["points"][0]["disturbed"], &result["overall"][0]["disturbed"]],
            [caveat; 2]
        );
        lab.run("compare --baseline old").prints(&format!("Disturbed: {caveat}"));
    }
}

#[test]
fn check_names_a_disturbed_night() {
    let lab = Lab::new();
    nights(&lab, 8, |night, size| (json!({"oversubscribed": (night, size) == (8, 16)}), 10.0));
    let points = lab.run("check --format json").json()["points"].clone();
    assert!(
        points[0]["disturbed"].is_null() && points[1]["disturbed"] == "this run: oversubscribed"
    );
    lab.run("check").prints("Disturbed at 1 point: this run: oversubscribed");
    lab.run("check --format junit").exits(0);
}

#[test]
fn mca_parameter_files_are_provenance_and_a_caveat() {
    let lab = with_entries(|lab| {
        lab.write(
            "home/.openmpi/mca-params.conf",
            "# Mine.\nbtl_vader_eager_limit = 32768\nmy_token = hunter2\n",
        );
        format!(
            "usual: {{{OPEN_MPI}}}, mpich: {{{MPICH}}}, tuned: {{{OPEN_MPI}, env: {{HOME: {}}}}}",
            lab.path("home").display()
        )
    });
    lab.sweep("{repeats: 1, sweep: {size: 8}}").exits(0);
    let fact = |name| {
        lab.query(&format!("SELECT value FROM provenance WHERE mpi = 'tuned' AND name = '{name}'"))
            .concat()
    };
    assert!(fact("mca_files").contains("home/.openmpi/mca-params.conf"));
    assert!(
        fact("mca_settings").contains("btl_vader_eager_limit=32768")
            && !fact("mca_settings").contains("hunter2")
    );
    let points = lab.run("compare --baseline usual --format json").json()["points"].clone();
    let has_caveat = |index: usize| {
        points[index]["disturbed"].to_string().contains("different MCA parameter files")
    };
    assert_eq!(
        [(&points[0]["mpi"], has_caveat(0)), (&points[1]["mpi"], has_caveat(1))],
        [(&json!("mpich"), false), (&json!("tuned"), true)]
    );
}
