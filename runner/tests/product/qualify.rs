//! Qualifying an MPI: the suite, what carried the bytes, and the page to sign.

use crate::support::coverage::KNOWN_FAULTS;
use crate::support::{Lab, OPEN_MPI};

#[test]
fn a_slower_function_is_named_on_the_first_screen_beside_the_faults_of_both() {
    let mut lab = Lab::new();
    let env = format!(
        "LD_PRELOAD: {}, TWICE: MPI_Scan, OMPI_MCA_btl_gone: 1",
        lab.library("mpicc.openmpi", "operations.c").display()
    );
    let site = format!("mpi: {{old: {{{OPEN_MPI}}}, new: {{{OPEN_MPI}, env: {{{env}}}}}}}");
    lab.set("HALOBENCH_SITE", lab.write("site.yaml", site).display());
    let sweep = "{workload: collective, op: [scan, ineighborhood_alltoall], topology: cartesian, size: [8, 64, 2KiB], data: fresh}";
    lab.write("suite.yaml", format!("{{sign_off: true, repeats: auto, budget: 90s, margin: 10%, sampling: 4ms, sweep: {sweep}}}"));
    let summary = lab.run("run suite.yaml").exits(1).out;
    let bottom = "Math.max(...[...document.querySelectorAll('header li, header svg')].map(own => own.getBoundingClientRect().bottom))";
    assert!(lab.in_browser(bottom).parse::<f64>().unwrap() < 768.0);
    assert!(
        lab.in_browser("document.querySelector('header svg').textContent")
            .contains("scan, 8 B to 2 KiB")
    );
    for text in [summary, lab.printed_pages().remove(0)] {
        for part in [
            "Not safe to move from old (Open MPI v4",
            "Slower: blocking collectives (scan at 8 B to 2 KiB)",
            "Every slower point calls MPI_Scan.",
            "has no setting OMPI_MCA_btl_gone",
            "Known faults of both: wrong data from ineighborhood_alltoall on a Cartesian grid.",
            "Not tested: a second node, more than two ranks, GPUs,",
        ] {
            assert!(text.contains(part), "no `{part}` in:\n{text}");
        }
    }
    lab.none_where(
        "status = 'wrong' AND reason NOT LIKE '%faces along an axis of the grid were swapped%'",
    );
}

#[test]
fn qualify_covers_every_operation_with_fresh_data() {
    let lab = Lab::with_both_mpis();
    let mut command = lab.program("taskset");
    command.args(["-c", "0,1"]).arg(crate::support::binary()).args([
        "run",
        "qualify",
        "--set",
        "repeats=1",
        "--no-report",
    ]);
    crate::support::Ran::of(&mut command)
        .exits(1)
        .prints("Not tested: a second node, more than two ranks, GPUs, MPI-IO");
    lab.none_where(&format!(
        "status <> 'ok' AND NOT ({KNOWN_FAULTS}) AND reason NOT LIKE 'this MPI has no partitioned%'"
    ));
    lab.none_where("data = 'static' OR (status = 'ok' AND transport IS NOT 'shm' AND op NOT IN ('init', 'first_contact'))");
    assert_eq!(
        lab.number("SELECT count(DISTINCT op) FROM results") as usize,
        halobench_model::Op::ALL.len()
    );
}

#[test]
fn a_launcher_that_quietly_forces_tcp_is_found_out() {
    let mut lab = Lab::new();
    // Nothing of this shows in the site file, and nothing in the ranks' variables either.
    lab.write(
        "quiet/.openmpi/mca-params.conf",
        "pml = ob1\nbtl = self,tcp\nbtl_tcp_if_include = lo\n",
    );
    let launcher = lab.script(
        "launcher",
        &format!("HOME={} exec mpirun.openmpi \"$@\"", lab.path("quiet").display()),
    );
    let site = format!(
        "mpi: {{good: {{{OPEN_MPI}}}, bad: {{mpicc: mpicc.openmpi, launcher: {}}}}}",
        launcher.display()
    );
    lab.set("HALOBENCH_SITE", lab.write("site.yaml", site).display());
    let blocks = "{workload: p2p, size: [1, 64KiB]}, {workload: collective, op: [barrier, ibcast], size: 8}, {workload: links},
                  {workload: jacobi, size: 32}, {size: 16, method: [datatype, direct, copy]}";
    let ran = lab.sweep(&format!("{{repeats: 1, sampling: 4ms, sweep: [{blocks}]}}")).exits(0);
    ran.prints("The likely cause: the transport went from shm to tcp.");
    assert_eq!(
        lab.query("SELECT mpi, transport, group_concat(DISTINCT iif(method IN ('direct', 'copy'), method, 'MPI')) FROM results WHERE mpi = 'bad' GROUP BY 2"),
        ["bad||copy", "bad|shm|direct", "bad|tcp|MPI"]
    );
    lab.none_where("mpi = 'good' AND method IS NOT 'copy' AND transport IS NOT 'shm'");
    let differences =
        &lab.run("compare --baseline good --format json").json()["overall"][0]["differences"];
    assert_eq!(
        differences[0],
        serde_json::json!({"name": "transport", "before": "shm", "after": "tcp"})
    );
    assert!(!differences.to_string().contains("mca_files"));
    assert_eq!(
        lab.run("show --where transport=tcp --format json").json()["points"]
            .as_array()
            .unwrap()
            .len(),
        7
    );
}

#[test]
fn bytes_within_and_between_hosts_are_told_apart() {
    let site = format!(
        "oversubscribe: true\nmpi: {{x: {{{OPEN_MPI}, hosts: [n1, n2], args: 'OVER_SSH'}}}}"
    );
    let Some(lab) = Lab::with_four_hosts(&site) else { return };
    let block = "workload: [collective, p2p], op: [alltoall, latency], size: 1KiB, iters: 2, bind: none, nodes: 2, ranks: 4";
    lab.write("suite.yaml", format!("{{repeats: 1, sweep: {{{block}}}}}"));
    lab.run("build").exits(0);
    lab.on_network("$halobench run suite.yaml --no-report").exits(0);
    assert_eq!(
        lab.query("SELECT op, transport FROM results WHERE status = 'ok' ORDER BY 1"),
        ["alltoall|shm+tcp", "latency|tcp"]
    );
}

#[test]
fn another_ucx_under_the_same_mpi_and_a_denied_single_copy_are_differences() {
    let mut lab = Lab::new();
    let denial = "long process_vm_readv(void) { extern int *__errno_location(void); *__errno_location() = 1; return -1; }";
    let entry = |(version, more): (&str, &str)| {
        lab.write(
            &format!("{version}/ucp.c"),
            format!("const char *ucp_get_version_string(void) {{ return \"{version}\"; }}\n{more}"),
        );
        lab.shell(&format!("cc -shared -fPIC {version}/ucp.c -o {version}/libucp.so.0")).exits(0);
        format!(
            "'{version}': {{{OPEN_MPI}, env: {{LD_PRELOAD: {}/libucp.so.0}}}}",
            lab.path(version).display()
        )
    };
    let site = format!("mpi: {{{}}}", [("1.18.0", ""), ("1.19.0", denial)].map(entry).join(", "));
    lab.set("HALOBENCH_SITE", lab.write("site.yaml", site).display());
    lab.sweep("{repeats: 1, sweep: {workload: p2p, size: 8, iters: 2}}").exits(0);
    let differences =
        &lab.run("compare --baseline 1.18.0 --format json").json()["overall"][0]["differences"];
    let after = |name: &str| {
        let own = differences.as_array().unwrap().iter().find(|own| own["name"] == name);
        own.map(|own| own["after"].as_str().unwrap().to_owned()).unwrap_or_default()
    };
    assert!(after("library ucx").starts_with("1.19.0 (build "), "{differences}");
    let single_copy = lab.query(
        "SELECT DISTINCT value FROM provenance WHERE name = 'single_copy' AND mpi = '1.19.0'",
    );
    assert_eq!(single_copy, ["none (permission denied)"]);
}
