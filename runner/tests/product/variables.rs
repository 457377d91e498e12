//! Environment variables as keys of a sweep, and the check that an MPI knows them.

use crate::support::{Lab, MPICH, OPEN_MPI};

const EAGER: &str = "OMPI_MCA_btl_vader_eager_limit";

#[test]
fn one_block_sweeps_the_eager_limit() {
    let lab = Lab::with_both_mpis();
    let block =
        format!("workload: p2p, size: 8KiB, env: {{{EAGER}: [unset, 8k, 16384, 32768, 65536]}}");
    lab.sweep(&format!("{{repeats: 3, sweep: {{{block}}}}}"))
        .exits(0)
        .prints(&format!("{EAGER}=unset"));
    assert_eq!(
        lab.query("SELECT mpi, status, count(*) FROM results GROUP BY 1, 2"),
        ["mpich|skipped|15", "openmpi|ok|15"]
    );
    lab.none_where("mpi = 'mpich' AND reason NOT LIKE '%is a setting of Open MPI%'");
    let asked_and_in_effect = format!(
        "SELECT DISTINCT a.value, p.value FROM parameters a JOIN provenance p USING (result)
         WHERE p.name = 'setting {EAGER}' ORDER BY 1"
    );
    assert_eq!(
        lab.query(&asked_and_in_effect),
        ["16384|16384", "32768|32768", "65536|65536", "8k|8192", "unset|4096"]
    );
    let repeats = "SELECT repeat FROM outcomes WHERE status = 'ok' ORDER BY launch";
    assert!(lab.query(repeats).is_sorted(), "every value is launched before any is repeated");

    let compared =
        lab.run(&format!("compare --by env.{EAGER} --baseline unset --format json")).json();
    let points = compared["points"].as_array().unwrap();
    assert!(points.len() == 4 && points.iter().all(|point| point["paired"] == true));
    assert_eq!(points[0]["parameters"][format!("env.{EAGER}")], "8k");
    lab.run(&format!("plot --x env.{EAGER} --y time_us --name eager")).exits(0);
    let svg = lab.read("halobench-out/plots/eager.svg");
    assert!(svg.contains("unset") && svg.contains("65536"));
    let large =
        lab.run(&format!("export --format jsonl --where 'env.{EAGER}>20000' --where status=ok"));
    assert_eq!(large.out.lines().count(), 6);
}

#[test]
fn a_setting_that_does_nothing_gives_no_ok_row() {
    let lab = Lab::with_both_mpis();
    for (mpi, setting, reason) in [
        (
            "openmpi",
            "OMPI_MCA_btl_vader_eagre_limit: [unset, 8192]",
            &*format!("did you mean {EAGER}"),
        ),
        ("openmpi", "OMPI_MAC_btl_vader_eager_limit: 8192", &format!("did you mean {EAGER}")),
        ("openmpi", &format!("{EAGER}: plenty"), "has no effect"),
        ("openmpi", "MPIR_CVAR_BCAST_MIN_PROCS: 4", "is a setting of MPICH"),
        (
            "mpich",
            "MPIR_CVAR_BCAST_MIN_PORCS: [unset, 4]",
            "did you mean MPIR_CVAR_BCAST_MIN_PROCS",
        ),
    ] {
        lab.write("suite.yaml", format!("{{repeats: 1, sweep: {{size: 8, env: {{{setting}}}}}}}"));
        lab.run(&format!("run suite.yaml --mpi {mpi} --no-report")).exits(1).says(reason);
    }
    lab.none_where("status <> 'skipped'");
    lab.run("run suite.yaml --mpi mpich --no-report --db other.db --set env.MPIR_CVAR_BCAST_MIN_PORCS=7")
        .exits(1);
    lab.sweep("{repeats: 1, sweep: {size: 8, env: {MPIR_CVAR_BCAST_MIN_PROCS: [unset, 4]}}}")
        .exits(0);
    assert_eq!(
        lab.query("SELECT value FROM provenance WHERE name LIKE 'setting %' ORDER BY 1"),
        ["4", "8"]
    );
}

#[test]
fn a_swept_value_outranks_the_site_and_unset_removes_it() {
    let mut lab = Lab::with_site(&format!(
        "mpi: {{openmpi: {{{OPEN_MPI}, env: {{COLOUR: site}}}}, mpich: {{{MPICH}, env: {{COLOUR: site}}}}}}"
    ));
    lab.set("COLOUR", "inherited");
    lab.script("show", r#"printf '%s\n' "${COLOUR-none}" >> "$1/seen""#);
    let suite = "{repeats: 1, programs: {show: {command: [./show, '{suite_dir}']}},
        sweep: [{program: show, env: {COLOUR: [unset, 'Red,a b', '']}}, {size: 8, env: {COLOUR: [unset, x]}}]}";
    let ran = lab.sweep(suite).exits(0);
    assert_eq!(ran.err.matches("cannot check its spelling").count(), 1);
    let seen = lab.shell("sort seen | uniq -c | tr -s ' '").out;
    assert_eq!(seen, " 4 \n 4 Red,a b\n 4 none\n");
    let rows = |condition| {
        lab.run(&format!("export --format jsonl --where {condition}")).out.lines().count()
    };
    assert_eq!([r"'env.COLOUR=Red\,a b'", "env.COLOUR=unset", "env.COLOUR=X"].map(rows), [2, 4, 0]);
}

#[test]
fn a_variable_is_a_key_in_ranges_exclusions_and_overrides() {
    let lab = Lab::new();
    lab.write(
        "suite.yaml",
        "{baseline: env.A=1, sweep: {size: [8, 9], env: {A: {from: 1, to: 4, times: 2}}, exclude: {size: 9, env: {A: 2}}}}",
    );
    let values = |flags: &str| {
        let plan = lab.run(&format!("plan suite.yaml {flags} --format json")).exits(0).json();
        let cases = plan["cases"].as_array().unwrap().iter();
        Vec::from_iter(cases.map(|case| case["parameters"]["env.A"].as_str().unwrap().to_owned()))
    };
    assert_eq!(values(""), ["1", "1", "2", "4", "4"]);
    assert_eq!(values(r"--set size=8 --set 'env.A=rc\,sm,TCP'"), ["rc,sm", "TCP"]);
    lab.sweep("{baseline: env.B=1, sweep: {size: 8, env: {A: 1}}}").exits(2).says("env.A");
    lab.sweep("sweep: {size: 8, env: {A B: 1}}").exits(2).says("not a variable's name");
}

#[test]
fn doctor_lists_an_mpis_settings() {
    let lab = Lab::with_both_mpis();
    lab.run("doctor --settings eager").exits(0).prints(EAGER).prints("4096").prints("MPIR_CVAR_");
}

#[test]
fn ranks_can_be_bound_to_a_numa_domain() {
    let lab = Lab::with_both_mpis();
    lab.sweep("{repeats: 1, sweep: {size: 8, bind: numa}}").exits(0);
    assert_eq!(
        lab.query("SELECT bind, status, count(*) FROM results GROUP BY 1, 2"),
        ["numa|ok|2"]
    );
}
