//! PBS, through stand-ins for `qsub` and `qstat` that answer as OpenPBS's manual says.

use crate::support::{Lab, MPICH, OPEN_MPI};

/// Runs the job at once, on the hosts n1 and n2, in another folder, as PBS does.
const QSUB: &str = r#"echo "$@" > qsub.arguments; cat > job.sh
echo '3 days to maintenance'; echo 71.pbs-01.example.org
printf 'n1\nn1\nn2\nn2\n' > nodes
export PBS_JOBID=71.pbs-01.example.org PBS_NODEFILE=$PWD/nodes
sleep 3; cd /; exec bash "$OLDPWD/job.sh""#;

fn with_qstat(lab: &mut Lab, attributes: &str) {
    let listing = lab.write("qstat.txt", format!("Job Id: 71.pbs-01.example.org\n{attributes}"));
    lab.script("bin/qstat", &format!("cat {}", listing.display()));
    lab.set("PATH", format!("{}:{}", lab.path("bin").display(), std::env::var("PATH").unwrap()));
}

fn directives(site: &str, suite: &str) -> Vec<String> {
    let lab = Lab::with_site(site);
    lab.write("suite.yaml", suite);
    let script = lab.run("submit suite.yaml --print").exits(0).out;
    script.lines().filter_map(|line| line.strip_prefix("#PBS ")).map(String::from).collect()
}

#[test]
fn the_job_is_sized_from_the_plan_unless_the_site_selects_its_own() {
    let suite =
        "{name: night, sweep: [{size: 512, nodes: 4, ranks_per_node: 8}, {size: 512, ranks: 64}]}";
    let site =
        "pbs: {queue: prod, account: a b, time: 90m, chunk: ngpus=4, args: -l filesystems=home}";
    let lines = directives(site, suite);
    assert_eq!(lines[..4], ["-N halobench-night", "-S /bin/bash", "-V", "-j oe"]);
    let expected = [
        "-l select=4:ncpus=16:mpiprocs=16:ompthreads=1:ngpus=4",
        "-l place=scatter",
        "-q prod",
        "-A \"a b\"",
        "-l walltime=01:30:00",
        "-l filesystems=home",
    ];
    assert_eq!(lines[5..], expected);

    let threaded = "sweep: {size: 64, nodes: 2, ranks_per_node: 4, cores_per_rank: 3}";
    assert_eq!(directives("pbs: {}", threaded)[5], "-l select=2:ncpus=12:mpiprocs=4:ompthreads=3");

    let own = directives("pbs: {chunk: 'ompthreads=2'}", threaded);
    assert_eq!(own[5], "-l select=2:ncpus=12:mpiprocs=4:ompthreads=2");

    let adaptive = "{repeats: auto, budget: 1h, timeout: 1m, sweep: {size: 64}}";
    assert_eq!(
        directives("pbs: {args: '-l select=2:system=x,walltime=00:10:00'}", adaptive)[5..],
        ["-l place=scatter", "-l select=2:system=x,walltime=01:08:00"]
    );
    Lab::with_site("pbs: {time: 90}").run("submit quick --print").exits(2).says("has no unit");
}

#[test]
fn submit_measures_on_the_jobs_hosts_under_the_servers_name() {
    let site = format!("pbs: {{queue: prod}}\nmpi: {{x: {{{OPEN_MPI}, args: 'OVER_SSH'}}}}");
    let Some(mut lab) = Lab::with_four_hosts(&site) else { return };
    lab.script("bin/qsub", QSUB);
    with_qstat(
        &mut lab,
        "    job_state = Q\n    comment = Not Running: Not enough fr\n\tee nodes\n",
    );
    lab.write("suite.yaml", "{repeats: 1, sweep: [{size: 12, iters: 2, bind: none, ranks: [2, 4]}, {size: 12, nodes: 3}]}");
    lab.run("build").exits(0);
    let ran = lab.on_network("$halobench submit suite.yaml --wait --no-report --out 'a: b'");
    let ran = ran.says("is pending: Not Running: Not enough free nodes").says("2 ok");
    assert_eq!(ran.exits(0).out, "71.pbs-01.example.org\n");
    assert_eq!(lab.read("qsub.arguments"), "-Wblock=true\n");
    lab.shell("mv 'a: b' halobench-out").exits(0);
    assert_eq!(
        lab.query("SELECT machine, ranks, nodes, substr(reason, 1, 23) FROM results ORDER BY 2"),
        ["pbs-01|2|1|", "pbs-01|3|3|needs 3 nodes and has 2", "pbs-01|4|2|"]
    );

    let conf = lab.write("pbs.conf", "PBS_EXEC=/opt/pbs\nPBS_SERVER=pbs-01.example.org\n");
    lab.set("PBS_CONF_FILE", conf.display());
    lab.run("doctor").prints("pbs-01, ").prints("bin/qsub");
}

#[test]
fn each_launcher_keeps_ranks_on_as_few_of_the_jobs_nodes_as_they_fit() {
    for (family, fitting, spread) in [
        ("openmpi", "--map-by ppr:2:node --bind-to core --hostfile", "--map-by ppr:3:node"),
        ("mpich", "-ppn 2 -bind-to core -f", "-ppn 3"),
        ("intel", "-ppn 2 -genv I_MPI_PIN_DOMAIN core -genv I_MPI_PIN_ORDER compact -f", "-ppn 3"),
        ("pals", "--ppn 2 --cpu-bind core /bin/true", "--ppn 3"),
    ] {
        let mut lab = Lab::with_site(&format!(
            "mpi: {{x: {{worker: /bin/true, launcher: /bin/true, family: {family}}}}}"
        ));
        lab.set("PBS_JOBID", "71.pbs-01");
        lab.set(
            "PBS_NODEFILE",
            lab.write("nodes", ["a\n", "b\n", "c\n"].map(|host| host.repeat(4)).concat()).display(),
        );
        lab.write("suite.yaml", "sweep: {size: 64, ranks: [2, 6]}");
        lab.run("plan suite.yaml --format json").exits(0).prints(fitting).prints(spread);
    }
}

#[test]
fn only_a_real_list_of_hosts_turns_placement_off_and_plan_agrees_with_run() {
    let placed = "--map-by ppr:3:node --bind-to core --hostfile";
    for (entry, block, is_placed) in [
        (
            "env: {FI_CXI_DISABLE_HOST_REGISTER: 1}, args: --mca orte_keep_fqdn_hostnames 1",
            "",
            true,
        ),
        ("", "env.NCCL_CUMEM_HOST_ENABLE: 0", true),
        ("args: '--host a:6'", "", false),
        ("", "env.OMPI_MCA_orte_default_hostfile: nodes", false),
    ] {
        let mut lab = Lab::with_site(&format!(
            "mpi: {{x: {{worker: /bin/true, launcher: ./launch, family: openmpi, {entry}}}}}"
        ));
        lab.script("launch", "echo \"$@\" >> launched");
        lab.set("PBS_JOBID", "71.pbs-01");
        lab.set("PBS_NODEFILE", lab.write("nodes", "a\n".repeat(4) + &"b\n".repeat(4)).display());
        lab.sweep(&format!("{{repeats: 1, sweep: {{size: 64, ranks: 6, {block}}}}}"));
        let planned = lab.run("plan suite.yaml --format json").exits(0).out;
        for command in [planned, lab.read("launched")] {
            assert_eq!(command.contains(placed), is_placed, "{command}");
        }
    }
}

#[test]
fn a_job_stops_before_its_walltime_and_resumes_when_it_is_run_again() {
    let mut lab = Lab::with_site(&format!("mpi: {{mpich: {{{MPICH}}}}}"));
    lab.set("PBS_JOBID", "71.pbs-01");
    lab.run("build").exits(0);
    let started = lab.shell("LC_ALL=C date -d '-598 seconds' '+%a %b %e %T %Y'").out;
    let limit = "    job_state = R\n    resources_used.walltime = 00:08:00\n    Resource_List.walltime = 00:10:00\n";
    with_qstat(&mut lab, &format!("{limit}    run_count = 1\n    stime = {started}"));
    let suite = "{repeats: 3, sweep: {size: 8, iters: 2}}";
    lab.sweep(suite).exits(1).says("walltime is near");
    with_qstat(&mut lab, &format!("{limit}    run_count = 2\n"));
    lab.sweep(suite).exits(0).says("resumes run 1");
    assert_eq!(lab.query("SELECT run, status, count(*) FROM results GROUP BY 1, 2"), ["1|ok|3"]);
}
