//! No secret reaches a file or a terminal, and a run with secrets still resumes.

use std::fs;

use rustix::process::Signal;

use crate::nothing_lost::{await_a_row, end, start};
use crate::support::{Lab, MPICH, OPEN_MPI};
use crate::upgrades::format_2;

/// Each planted secret has this in it.
const PLANTED: &str = "hunter";

/// The program fails unless it gets every secret, and with `{fails}` it prints them all.
const APP: &str = r#"all="$LICENSE_TOKEN $API_TOKEN $DB_URL $CI_JOB_TOKEN $FETCHED_TOKEN"
[[ $all == "hunter-1a hunter-2b postgres://me:hunter-3c@db/x hunter-4d hunter-5e" && $2 == --password=hunter-6f ]] || exit 9
[[ $1 == yes ]] && { echo "denied: $all $2"; exit 1; }
echo t ${LEVEL:-5}"#;

const SUITE: &str = r"repeats: 6
programs: {app: {command: [./app, '{fails}', --password=hunter-6f], time: {pattern: 't (\S+)', unit: us}}}
sweep: [{size: 8, iters: 2}, {program: app, ranks: 1, fails: [yes, no]}]
";

fn lab_with_secrets() -> Lab {
    let own = "setup: 'export LICENSE_TOKEN=hunter-1a FETCHED_TOKEN=$(echo e5-retnuh | rev)',
      env: {API_TOKEN: hunter-2b, DB_URL: 'postgres://me:hunter-3c@db/x', UCX_IB_PKEY: '0x8001', I_MPI_SHM_BYPASS: enable}";
    let mut lab = Lab::new();
    lab.write("site.yaml", format!("{{mpi: {{a: {{{OPEN_MPI}, {own}}}, b: {{{MPICH}, {own}}}}}}}"));
    lab.set("CI_JOB_TOKEN", "hunter-4d");
    lab.script("app", APP);
    lab.write("suite.yaml", SUITE);
    lab
}

#[track_caller]
fn keeps_secrets(lab: &Lab, line: &str) -> i32 {
    let ran = lab.run(line);
    let leaks = Vec::from_iter(
        ran.out.lines().chain(ran.err.lines()).filter(|line| line.contains(PLANTED)),
    );
    assert_eq!(leaks, [""; 0], "{line}");
    ran.status
}

#[track_caller]
fn no_file_has_a_secret(lab: &Lab, paths: &str) {
    assert_eq!(lab.shell(&format!("grep -rl {PLANTED} {paths}")).exits(1).out, "");
}

#[test]
fn no_command_shows_or_stores_a_secret_and_the_run_resumes() {
    let lab = lab_with_secrets();
    let runner = start(&lab, "run suite.yaml --site site.yaml");
    await_a_row(&lab);
    end(&lab, runner, Signal::KILL);

    fs::rename(lab.path("site.yaml"), lab.path("moved.yaml")).unwrap();
    lab.run("resume").exits(1).says("a.env.API_TOKEN").says("--site");
    fs::rename(lab.path("moved.yaml"), lab.path("site.yaml")).unwrap();
    assert_eq!(keeps_secrets(&lab, "resume"), 1);
    assert_eq!(
        lab.query("SELECT status, reason LIKE '%denied: <masked> <masked> postgres://me:<masked>@db%', count(*) FROM results GROUP BY 1, 2"),
        ["crashed|1|12", "ok||24"]
    );
    assert_eq!(
        lab.query("SELECT DISTINCT name, value FROM provenance WHERE name IN ('env API_TOKEN', 'env UCX_IB_PKEY', 'env I_MPI_SHM_BYPASS') ORDER BY 1"),
        ["env API_TOKEN|<masked>", "env I_MPI_SHM_BYPASS|enable", "env UCX_IB_PKEY|0x8001"]
    );

    for line in [
        "plan suite.yaml --site site.yaml",
        "plan suite.yaml --site site.yaml --format json",
        "submit suite.yaml --site site.yaml --print",
        "doctor --site site.yaml",
        "build --site site.yaml",
        "runs --format json",
        "show",
        "show --format json",
        "export",
        "export --format jsonl",
        "export --format openmetrics",
        "compare --baseline a --format junit",
        "compare --baseline a --format json",
        "check --format junit",
        "check --format json",
        "best --over mpi",
        "diagnose",
        "accept",
        "plot",
        "report",
        "merge halobench-out/results.db --db halobench-out/merged.db",
        "delete 1 --dry-run",
    ] {
        assert_ne!(keeps_secrets(&lab, line), 2, "{line}");
    }
    no_file_has_a_secret(&lab, "halobench-out");
}

#[test]
fn tuned_yaml_has_no_secret_and_works_also_after_a_race_under_itself() {
    let lab = lab_with_secrets();
    lab.write("suite.yaml", SUITE.replace("{size: 8, iters: 2}, ", "").replace("[yes, no]", "no"));
    let race = "tune suite.yaml --mpi b --no-report";
    assert_eq!(
        keeps_secrets(&lab, &format!("{race} --site site.yaml --over env.LEVEL --set env.LEVEL=2")),
        0
    );
    let tuned = "--site halobench-out/tuned.yaml";
    assert_eq!(
        keeps_secrets(&lab, &format!("{race} {tuned} --over env.OTHER --set env.OTHER=1")),
        0
    );
    lab.run(&format!("run suite.yaml {tuned} --set repeats=1 --no-report")).exits(0);
    assert_eq!(lab.query("SELECT mpi, time_us FROM results WHERE run = 3"), ["b|2"]);
    no_file_has_a_secret(&lab, "halobench-out");
    assert!(!lab.read("halobench-out/tuned.yaml").contains("UCX_IB_PKEY"), "it copies no value");

    lab.write("circle.yaml", "extends: circle.yaml");
    lab.run("plan quick --site circle.yaml").exits(2).says("circle");
}

#[test]
fn errors_quote_no_secret_and_a_case_cannot_hold_one() {
    let lab = Lab::new();
    for (file, text, status) in [
        ("site.yaml", "mpi: {a: {env: {API_TOKEN: hunter-1a}, lancher: x}}", 2),
        ("site.yaml", "mpi: {a: {env: {API_TOKEN: hunter-1a", 2),
        ("site.yaml", "mpi: {a: {setup: 'export A_TOKEN=hunter-1a; echo no $A_TOKEN; false'}}", 1),
        ("suite.yaml", "sweep: {size: 8, env: {API_TOKEN: hunter-1a}}", 2),
        ("suite.yaml", "sweep: {size: 8, env: {URL: 'https://me:hunter-1a@example.org'}}", 2),
    ] {
        lab.write("site.yaml", format!("mpi: {{a: {{{MPICH}}}}}"));
        lab.write("suite.yaml", "{repeats: 1, sweep: {size: 8}}");
        lab.write(file, text);
        assert_eq!(keeps_secrets(&lab, "run suite.yaml --site site.yaml"), status, "{text}");
    }
    assert_eq!(keeps_secrets(&lab, "plan quick --set env.API_TOKEN=hunter-1a"), 2);
    no_file_has_a_secret(&lab, "halobench-out");
}

#[test]
fn what_an_older_release_stored_is_masked_when_read_and_when_migrated() {
    let lab = format_2();
    let leaked = r#"UPDATE runs SET settings = replace(settings, '"env":{', '"env":{"API_TOKEN":"hunter-2b"') WHERE id = 1;
        UPDATE launches SET command = command || ' -genv API_TOKEN hunter-2b';
        INSERT INTO launch_facts SELECT id, 'setup', 'export LICENSE_TOKEN=hunter-1a' FROM launches;
        UPDATE outcomes SET reason = 'denied for hunter-2b', status = 'crashed', time_us = NULL WHERE id = 1"#;
    lab.database().execute_batch(leaked).unwrap();
    for line in ["show 1 --format json", "export", "report --run 1", "accept 1"] {
        assert_eq!(keeps_secrets(&lab, line), 0, "{line}");
    }
    no_file_has_a_secret(&lab, "halobench-out/{results.db,report.html}");
}
