//! Failures that must not look like success, or like another failure.

use serde_json::json;

use crate::support::{Lab, MPICH, OPEN_MPI};
use crate::verdicts::{import, repeated};

fn with_tools(lab: &mut Lab, tools: &[(&str, &str)]) {
    tools.iter().for_each(|(name, body)| drop(lab.script(&format!("bin/{name}"), body)));
    lab.set("PATH", format!("{}:{}", lab.path("bin").display(), std::env::var("PATH").unwrap()));
}

#[test]
fn submit_fails_if_sbatch_does_not_even_read_the_script() {
    // The script is longer than a pipe holds, so writing it always fails.
    let mut lab = Lab::with_site(&format!(
        "{{slurm: {{account: {}}}, mpi: {{a: {{{MPICH}}}}}}}",
        "a".repeat(99_000)
    ));
    with_tools(&mut lab, &[("sbatch", "exit 1")]);
    lab.run("submit quick").exits(1).says("sbatch refused the job");
}

#[test]
fn submit_gives_up_on_a_qstat_that_hangs() {
    let mut lab = Lab::with_site(&format!("{{pbs: {{queue: a}}, mpi: {{a: {{{MPICH}}}}}}}"));
    with_tools(&mut lab, &[("qsub", "cat > job.sh; echo 7.pbs"), ("qstat", "exec sleep 900")]);
    lab.shell("timeout 600 $halobench submit quick --wait")
        .exits(1)
        .says("job 7.pbs has ended, and it stored no run");
}

#[test]
fn a_setting_that_the_site_file_misspells_is_named_and_marks_its_rows() {
    let lab = Lab::with_site(&format!(
        "mpi:
  env: {{{OPEN_MPI}, env: {{OMPI_MCA_btl_vader_eager_limt: 8k}}}}
  args: {{{OPEN_MPI}, args: --mca btl_vader_single_copy_mechansim none}}
  setup: {{{MPICH}, setup: export MPIR_CVAR_ASYNC_PROGRES=1}}
  right: {{{OPEN_MPI}, args: --mca plm_rsh_agent ssh --mca pml ob1, env: {{OMPI_MCA_btl_vader_eager_limit: 8k, MPIR_CVAR_NOLOCAL: 1, UCX_TLS: all}}}}"
    ));
    let findings = lab.run("doctor --format json").exits(1).json()["findings"].clone();
    let problems = findings.as_array().unwrap().iter().filter(|finding| finding["ok"] == false);
    assert_eq!(
        Vec::from_iter(problems.map(|finding| finding["mpi"].as_str().unwrap())),
        ["env", "args", "setup"]
    );
    lab.sweep("{repeats: 1, sweep: {size: 8, iters: 2}}")
        .says("did you mean OMPI_MCA_btl_vader_eager_limit?")
        .says("no setting OMPI_MCA_btl_vader_single_copy_mechansim")
        .says("did you mean MPIR_CVAR_ASYNC_PROGRESS?");
    assert_eq!(
        lab.query("SELECT mpi FROM results WHERE disturbed LIKE '%ignores a setting%' ORDER BY 1"),
        ["args", "env", "setup"]
    );
}

#[test]
fn compare_fails_when_both_sides_deliver_wrong_data() {
    let lab = Lab::new();
    let rows = |mpi: &str| {
        let wrong = json!({"mpi": mpi, "size": 16, "status": "wrong", "reason": "cell 3"});
        [repeated(json!({"mpi": mpi, "size": 8}), 5.0, 5), repeated(wrong, 5.0, 5)].concat()
    };
    import(&lab, ["old", "new"].map(rows).concat());
    lab.run("compare --baseline old --where size=8").exits(0);
    lab.run("compare --baseline old").exits(1);
}

#[test]
fn a_baseline_that_nothing_has_is_refused_unless_the_command_line_left_it_out() {
    let lab = Lab::with_both_mpis();
    for baseline in ["mpi=openmpl", "method=shift"] {
        let suite =
            format!("{{baseline: {baseline}, sweep: {{size: 8, method: [packed, datatype]}}}}");
        lab.sweep(&suite).exits(2).says(baseline);
        lab.run("plan suite.yaml").exits(2);
    }
    lab.write("suite.yaml", "{baseline: mpi=openmpi, sweep: {size: 8}}");
    lab.run("plan suite.yaml").exits(0);
    lab.run("plan suite.yaml --mpi mpich").exits(0).says("warning: the suite's `baseline`");
}

/// A site whose launcher runs `script`, with the worker's job file in `$job`.
fn with_launcher(script: &str) -> Lab {
    let lab = Lab::with_site(
        "mpi: {a: {launcher: ./launcher, template: ['{ranks}'], worker: /bin/true}}",
    );
    lab.script("launcher", &format!("job=$4\n{script}"));
    lab
}

#[test]
fn an_event_that_does_not_parse_fails_the_launch_with_that_reason() {
    let lab = with_launcher(r#"echo '{"greeting": 1}' >> "${job%.job}.events""#);
    lab.sweep("{repeats: 1, sweep: {size: 8}}")
        .exits(1)
        .says("an event that cannot be read")
        .says("greeting");
}

#[test]
fn only_a_lack_of_room_is_diagnosed_as_a_full_dev_shm() {
    for (line, is_full) in [
        ("session directory is /dev/shm/ompi.1; host n7 is unknown", false),
        ("cannot start the daemon on n7", false),
        ("posix_fallocate(/dev/shm/segment): No space left on device", true),
    ] {
        let ran = with_launcher(&format!("echo launching; echo '{line}'; exit 1"))
            .sweep("{repeats: 1, sweep: {size: 8}}")
            .exits(1);
        assert_eq!(ran.err.contains("/dev/shm is full"), is_full, "{}", ran.err);
        assert_eq!(ran.err.contains("the launch never started"), !is_full, "{}", ran.err);
    }
}

#[test]
fn junit_has_no_character_that_xml_forbids() {
    let lab = Lab::new();
    let rows = |mpi: &str| {
        repeated(json!({"mpi": mpi, "machine": mpi.replace("new", "old"), "size": 8}), 5.0, 3)
    };
    import(&lab, ["old\u{fffe}\u{1}\u{ffff}", "new\u{fffe}\u{1}\u{ffff}"].map(rows).concat());
    for line in ["check", "compare --baseline 'old\u{fffe}\u{1}\u{ffff}'"] {
        let xml = lab.run(&format!("{line} --format junit")).prints("new").out;
        assert!(!xml.contains(['\u{1}', '\u{fffe}', '\u{ffff}']), "{xml}");
    }
}
