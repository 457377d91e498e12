//! A real Slurm with two nodes, both on this host's loopback interface.

use std::net::TcpListener;
use std::process::{Child, Stdio};
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Lab, eventually};

struct Cluster {
    daemons: Vec<Child>,
    lab: Lab,
}

impl Cluster {
    fn start() -> Self {
        Self::with_nodes("CPUs=2", None)
    }

    /// `hardware` is what each node declares. With a `topology` in hwloc's notation, the nodes
    /// believe that they have it, and work out each task's binding.
    fn with_nodes(hardware: &str, topology: Option<&str>) -> Self {
        let mut lab = Lab::with_site(
            "slurm: {partition: main, time: 10m}
mpi:
  openmpi: {mpicc: mpicc.openmpi, launcher: srun --mpi=pmix, env: {OMPI_MCA_pml: ob1, OMPI_MCA_btl: 'self,tcp', OMPI_MCA_btl_tcp_if_include: lo}}
  mpich: {mpicc: mpicc.mpich, launcher: srun, args: [--mpi=pmi2], env: {UCX_TLS: 'posix,self'}}",
        );
        let (home, user) =
            (lab.path("slurm").display().to_string(), lab.shell("id -un").out.trim().to_owned());
        let [controller, first, second] = [(); 3]
            .map(|()| TcpListener::bind("127.0.0.1:0").unwrap())
            .map(|socket| socket.local_addr().unwrap().port());
        let tasks = if topology.is_some() { "affinity" } else { "none" };
        let imitation = topology.map_or(String::new(), |topology| {
            let library = lab.library("cc", "any_affinity.c");
            format!("env HWLOC_SYNTHETIC='{topology}' LD_PRELOAD={} ", library.display())
        });
        let configuration = format!(
            "ClusterName=pair
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={controller}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={home}/munge.socket,cred_expire=5
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/{tasks}
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
ReturnToService=2
TopologyPlugin=topology/tree
StateSaveLocation={home}/state
SlurmctldPidFile={home}/controller.pid
SlurmdSpoolDir={home}/spool-%n
SlurmdPidFile={home}/%n.pid
TmpFS={home}/tmp-%n
NodeName=one NodeHostname=localhost NodeAddr=127.0.0.1 Port={first} {hardware}
NodeName=two NodeHostname=localhost NodeAddr=127.0.0.1 Port={second} {hardware}
PartitionName=main Nodes=one,two Default=YES
"
        );
        lab.set("SLURM_CONF", lab.write("slurm/slurm.conf", configuration).display());
        lab.write("slurm/topology.conf", "SwitchName=left Nodes=one\nSwitchName=right Nodes=two\nSwitchName=top Switches=left,right\n");
        lab.write("slurm/cgroup.conf", "CgroupPlugin=cgroup/v1\n");
        lab.shell("cd slurm; mkdir state {spool,tmp}-{one,two}; head -c 128 /dev/urandom > key; chmod 600 key").exits(0);

        let mut cluster = Self { daemons: Vec::new(), lab };
        cluster.daemon(&format!("munged -F -f --key-file={home}/key --socket={home}/munge.socket --pid-file={home}/munge.pid --seed-file={home}/seed"));
        eventually("munged listens", 20, || cluster.lab.path("slurm/munge.socket").exists());
        cluster.daemon("slurmctld -D");
        ["one", "two"]
            .iter()
            .for_each(|node| cluster.daemon(&format!("{imitation}slurmd -D -N {node}")));
        eventually("both nodes are idle", 60, || {
            cluster.lab.shell("sinfo --noheader --format=%D/%t").out.trim() == "2/idle"
        });
        cluster
    }

    fn daemon(&mut self, line: &str) {
        let mut command = self.lab.program("bash");
        command
            .args(["-c", &format!("PATH=$PATH:/usr/sbin exec {line}")])
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        self.daemons.push(command.spawn().unwrap());
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.lab.shell("timeout 5 scancel --partition=main");
        for mut daemon in self.daemons.drain(..).rev() {
            let _ = kill_process(Pid::from_child(&daemon), Signal::TERM);
            let _ = daemon.wait();
        }
    }
}

#[test]
fn submit_measures_across_two_nodes() {
    let cluster = Cluster::start();
    let lab = &cluster.lab;
    // Four ranks share this host's cores, however many the nodes claim to have.
    lab.write("site.yaml", lab.read("site.yaml") + "\noversubscribe: true");
    lab.write("suite.yaml", "{repeats: 1, sweep: [{nodes: 2, ranks_per_node: 2, grid: 2x1x2, size: 12, method: [direct, datatype], iters: 3}, {size: 12, iters: 3}]}");
    lab.run("submit suite.yaml --wait --label \"it's 100%\"").exits(0).says("6 ok");
    let columns = "machine, label, nodes, remote_faces, offnode_faces, status, count(*)";
    assert_eq!(
        lab.query(&format!("SELECT {columns} FROM results GROUP BY 1, 2, 3, 4, 5, 6")),
        ["pair|it's 100%|1|2|0|ok|2", "pair|it's 100%|2|4|2|ok|4"]
    );
    assert_eq!(
        lab.number("SELECT count(DISTINCT value) FROM provenance WHERE name = 'slurm_job'"),
        1.0
    );

    lab.write("site.yaml", "mpi: {mpich: {mpicc: mpicc.mpich, launcher: srun --mpi=pmix}}");
    lab.write("suite.yaml", "{repeats: 1, sweep: {size: 12}}");
    let out = "\"a b\" l'é %j #1";
    lab.run(&format!("submit suite.yaml --wait --out {}", shlex::try_quote(out).unwrap()))
        .exits(1)
        .says("--mpi=pmi2");
    assert!(lab.path(out).join("report.html").exists());
}

#[test]
fn a_suite_without_nodes_gets_the_same_few_nodes_however_busy_the_cluster_is() {
    let cluster = Cluster::with_nodes("CPUs=4", None);
    let lab = &cluster.lab;
    let size = |ranks: usize, args: &str| {
        lab.write("size.yaml", format!("slurm: {{args: '{args}'}}"));
        lab.write("suite.yaml", format!("{{repeats: 1, sweep: {{size: 12, ranks: {ranks}}}}}"));
        let script = lab.run("submit suite.yaml --site size.yaml --print").exits(0).out;
        let options = script.lines().filter_map(|line| line.strip_prefix("#SBATCH "));
        Vec::from_iter(options.skip(2).take(2)).join(" ")
    };
    assert_eq!(size(6, ""), "--nodes=2 --ntasks-per-node=3");
    assert_eq!(size(4, "--cpus-per-task=2"), "--nodes=2 --ntasks-per-node=2");
    assert_eq!(size(4, "--nodes=2"), "--nodes=2 --ntasks-per-node=2");

    // Another job takes half of each node. Four tasks could start at once, but only by being scattered.
    let starts = |options: &str| {
        let line = format!(
            "salloc --nodes=2 --ntasks-per-node=2 env -i PATH=$PATH SLURM_CONF=$SLURM_CONF salloc --immediate=2 {options} true"
        );
        lab.shell(&line).status == 0
    };
    assert_eq!([starts("--ntasks=4"), starts(&size(4, ""))], [true, false]);
}

#[test]
fn diagnose_excludes_by_slurms_name_and_knows_its_switches() {
    let cluster = Cluster::start();
    let lab = &cluster.lab;
    let library = lab.library("mpicc.openmpi", "slow_links.c");
    let worker = lab.run("build --mpi openmpi").exits(0).out;
    let renamed = format!(
        "hostname host-$SLURMD_NODENAME; LD_PRELOAD={} exec {} \"$@\"",
        library.display(),
        worker.trim()
    );
    lab.script(
        "worker",
        &format!("exec unshare --map-root-user --uts bash -c '{renamed}' worker \"$@\""),
    );
    let site = lab
        .read("site.yaml")
        .replace("mpicc: mpicc.openmpi", "worker: ./worker")
        .replace("env: {OMPI", "env: {SLOW: 1 2, OMPI_MCA_mpi_yield_when_idle: 1, OMPI");
    lab.write("site.yaml", site + "\noversubscribe: true");
    lab.write(
        "suite.yaml",
        "{repeats: 2, sweep: {workload: links, nodes: 2, ranks_per_node: 2, iters: 5}}",
    );
    lab.run("submit suite.yaml --mpi openmpi --wait --no-report").exits(0);
    lab.run("diagnose").exits(3).prints("host-one, host-two").prints("--exclude=one,two\n");
    assert_eq!(
        lab.query("SELECT DISTINCT value FROM provenance WHERE name = 'switches'"),
        ["top.left, top.right"]
    );
}

#[test]
fn all_ranks_are_the_cores_that_the_site_file_gives_the_job() {
    let cluster = Cluster::start();
    let lab = &cluster.lab;
    lab.run("submit qualify --print").exits(0).says("`ranks: all` is as many as the job gets");
    let site = lab
        .read("site.yaml")
        .replace("time: 10m", "time: 10m, args: [--nodes=2, --ntasks=4, --exclusive]");
    lab.write("site.yaml", site + "\noversubscribe: true");
    lab.write("suite.yaml", "{repeats: 1, sweep: {workload: startup, ranks: [2, all]}}");
    lab.run("submit suite.yaml --wait --no-report").exits(0);
    assert_eq!(lab.query("SELECT DISTINCT ranks, nodes FROM results ORDER BY 1"), ["2|1", "4|2"]);
}

#[test]
fn run_stops_before_the_allocation_ends() {
    let cluster = Cluster::start();
    let lab = &cluster.lab;
    lab.write("suite.yaml", "{repeats: 2000, sweep: [{size: 12, iters: 3}, {size: 12, nodes: 3}]}");
    lab.run("build").exits(0);
    // Slurm's shortest limit is a minute, so most of it is slept away first.
    let job = "salloc --nodes=2 --ntasks-per-node=2 --time=1 bash -c 'sleep 48; $halobench run suite.yaml --mpi mpich --no-report'";
    lab.shell(job).exits(1).says("Slurm's time limit is near");
    assert_eq!(
        lab.query("SELECT DISTINCT status, substr(reason, 1, 23) FROM results ORDER BY 1"),
        ["ok|", "skipped|needs 3 nodes and has 2"]
    );
}

#[test]
fn the_allocation_is_sized_from_the_plan() {
    let lab = Lab::with_site("slurm: {partition: gpu, time: 90m, args: [--exclusive, -C, 'a b']}");
    lab.write("suite.yaml", "{name: night, sweep: [{size: 512, nodes: [2, 4], ranks_per_node: 8}, {size: 512, ranks: 64}]}");
    let script = lab.run("submit suite.yaml --print --deadline 1h").exits(0).out;
    let options: Vec<&str> =
        script.lines().filter_map(|line| line.strip_prefix("#SBATCH ")).skip(2).collect();
    assert_eq!(
        options,
        [
            "--nodes=4",
            "--ntasks-per-node=16",
            "--ntasks-per-core=1",
            "--distribution=block:block",
            "--open-mode=append",
            "--partition=gpu",
            "--time=01:30:00",
            "--exclusive",
            "-C \"a b\""
        ]
    );
    assert!(
        script.ends_with(" run suite.yaml --deadline 1h\n") && !lab.path("halobench-out").exists()
    );
}

#[test]
fn a_job_that_slurm_suspends_is_not_hung() {
    let cluster = Cluster::start();
    let lab = &cluster.lab;
    let library = lab.library("mpicc.mpich", "faults.c");
    let env = format!("LD_PRELOAD: {}, FAULT: counted-delay", library.display());
    lab.write(
        "site.yaml",
        format!(
            "mpi: {{mpich: {{mpicc: mpicc.mpich, launcher: srun --mpi=pmi2, env: {{{env}}}}}}}"
        ),
    );
    lab.write(
        "suite.yaml",
        "{repeats: 1, timeout: 9s, sweep: {axis: z, size: 8, iters: 800, warmup: 0}}",
    );
    lab.run("build").exits(0);
    let suspend = "until [ -e sends ]; do sleep 0.05; done; scontrol suspend $SLURM_JOB_ID; sleep 13; scontrol resume $SLURM_JOB_ID";
    lab.shell(&format!(
        "salloc --ntasks=2 bash -c '({suspend}) & $halobench run suite.yaml --no-report'"
    ))
    .exits(0);
    assert!(lab.number("SELECT max(time_us) FROM samples") < 1e6);
}

#[test]
fn a_folder_named_submit_does_not_make_the_job_submit_itself() {
    let lab = Lab::new();
    lab.run("--out submit submit quick --print").exits(0).prints("--out submit run quick");
}

#[test]
fn a_program_is_built_before_the_job_and_its_variables_reach_both_nodes() {
    let cluster = Cluster::start();
    let lab = &cluster.lab;
    lab.write("site.yaml", lab.read("site.yaml") + "\noversubscribe: true");
    let sweep = r"--set repeats=1 --set size=32 --set nodes=2 --set 'env.COLOUR=a\,b c,unset'";
    lab.run(&format!("submit {} {sweep} --wait --no-report", crate::programs::example())).exits(0);
    assert_eq!(
        lab.query("SELECT mpi, nodes, status, count(*) FROM results GROUP BY 1, 2, 3"),
        ["mpich|2|ok|4", "openmpi|2|ok|4"]
    );
    assert_eq!(lab.shell("grep -c 'building stencil' halobench-out/logs/slurm-*.log").out, "0\n");
    let compared = lab.run("compare --baseline openmpi --format json").json();
    assert_eq!(compared["points"].as_array().unwrap().len(), 4);
}

#[test]
fn a_job_gets_whole_cores_in_order_where_slurm_counts_threads() {
    let cluster = Cluster::with_nodes(
        "Sockets=2 CoresPerSocket=4 ThreadsPerCore=2",
        Some("package:2 core:4 pu:2"),
    );
    let lab = &cluster.lab;
    lab.write("suite.yaml", "{repeats: 1, sweep: {size: 12, ranks: 6, iters: 2, warmup: 0}}");
    let script = lab.run("submit suite.yaml --print").exits(0).out;
    let directives = &script[..script.find("\nexport ").unwrap()];
    let body = "scontrol --details show job $SLURM_JOB_ID > job.txt
$halobench run suite.yaml --site step.yaml --out step --no-report
$halobench run large.yaml --mpi mpich --no-report";
    lab.script("worker", "echo $SLURM_CPU_BIND_LIST > masks-$SLURM_PROCID");
    lab.write("step.yaml", "mpi: {x: {worker: ./worker, launcher: srun}}");
    lab.write("job.sh", format!("{directives}\n{body}"));
    lab.write("large.yaml", "{repeats: 1, sweep: {size: 14, ranks: 7}}");
    lab.shell("sbatch --wait --output=job.log job.sh").exits(1);
    assert!(lab.read("job.txt").contains("CPU_IDs=0-11 "), "{}", lab.read("job.txt"));
    assert_eq!(lab.read("masks-0"), "0x0003,0x000C,0x0030,0x00C0,0x0300,0x0C00\n");
    assert_eq!(lab.query("SELECT substr(reason, 1, 18) FROM results"), ["7 ranks on 6 cores"]);
}

#[test]
fn a_job_and_its_steps_give_each_rank_its_cores() {
    let cluster = Cluster::with_nodes(
        "Sockets=2 CoresPerSocket=4 ThreadsPerCore=2",
        Some("package:2 core:4 pu:2"),
    );
    let lab = &cluster.lab;
    lab.write("suite.yaml", "{repeats: 1, sweep: {size: 12, ranks: 3, cores_per_rank: 2}}");
    let script = lab.run("submit suite.yaml --print").exits(0).out;
    let directives = &script[..script.find("\nexport ").unwrap()];
    lab.script("worker", "echo $SLURM_CPU_BIND_LIST > masks-$SLURM_PROCID");
    lab.write("step.yaml", "mpi: {x: {worker: ./worker, launcher: srun}}");
    lab.write("job.sh", format!("{directives}\n$halobench run suite.yaml --site step.yaml"));
    lab.shell("sbatch --wait --output=job.log job.sh").exits(1);
    assert_eq!(lab.read("masks-0"), "0x000F,0x00F0,0x0F00\n", "{}", lab.read("job.log"));
}

#[test]
fn a_requeued_job_ends_as_one_complete_run() {
    let cluster = Cluster::start();
    let lab = &cluster.lab;
    lab.write("suite.yaml", "{repeats: 12, sweep: {size: 12, iters: 3}}");
    let job = lab.run("submit suite.yaml --mpi mpich --no-report").exits(0).out.trim().to_owned();
    let rows = || lab.number("SELECT count(*) FROM results WHERE status = 'ok'");
    eventually("the job has measured something", 60, || rows() > 0.0);
    lab.shell(&format!("scontrol requeue {job}")).exits(0);
    let state = || lab.shell(&format!("squeue --noheader --format=%T --jobs={job}")).out;
    eventually("the job is back in the queue", 60, || state().trim() == "PENDING");
    assert!(rows() < 12.0);
    // Slurm would hold the job for two minutes. It drops one that starts in the very second in which
    // its old credential was revoked.
    thread::sleep(Duration::from_secs(2));
    eventually("the job ends", 120, || {
        lab.shell(&format!("scontrol update job={job} StartTime=now"));
        state().is_empty()
    });
    let runs = lab.query("SELECT run, status, count(*) FROM results GROUP BY 1, 2");
    assert_eq!(runs, ["1|ok|12"], "{}", lab.shell("cat halobench-out/logs/slurm-*.log").out);
}

#[test]
fn submit_works_from_another_job_behind_a_banner_and_says_why_it_waits() {
    let cluster = Cluster::start();
    let lab = &cluster.lab;
    lab.script(
        "bin/sbatch",
        "echo 'Welcome; 3 days to maintenance'; exec /usr/bin/sbatch --begin=now+5 \"$@\"",
    );
    lab.write("suite.yaml", "{repeats: 1, sweep: {size: 12, iters: 3}}");
    let scrontab =
        "SLURM_JOB_ID=99 SLURM_MEM_PER_CPU=1 SLURM_MEM_PER_NODE=1 SLURM_GPUS=4 PATH=$PWD/bin:$PATH";
    let ran = lab.shell(&format!(
        "{scrontab} $halobench --out submit submit suite.yaml --mpi mpich --wait --label 'a b'"
    ));
    assert_eq!(ran.exits(0).says("job 1 is pending").says("1 ok").out, "1\n");
    lab.run("runs --out submit").exits(0).prints("a b");
}

#[test]
fn doctor_gives_srun_the_sites_partition() {
    let cluster = Cluster::start();
    let lab = &cluster.lab;
    lab.shell("scontrol update partition=main Default=NO").exits(0);
    lab.run("doctor --mpi mpich").exits(0);
    lab.write("site.yaml", lab.read("site.yaml").replace("partition: main, ", ""));
    lab.run("doctor --mpi mpich").exits(1).prints("partition");
}

#[test]
fn the_jobs_gpu_count_does_not_reach_its_steps() {
    let cluster = Cluster::start();
    let lab = &cluster.lab;
    lab.write("suite.yaml", "{repeats: 1, sweep: {size: 12, iters: 3}}");
    let in_job = |line| lab.shell(&format!("salloc --ntasks=2 env SLURM_GPUS=4 {line}"));
    in_job("srun true").exits(1);
    in_job("$halobench run suite.yaml --mpi mpich --no-report").exits(0);
}

#[test]
fn the_job_finds_the_site_file_where_sbatch_exports_nothing() {
    let cluster = Cluster::start();
    let lab = &cluster.lab;
    let site = lab.read("site.yaml").replace("10m}", "10m, args: [--export=NONE]}");
    lab.write("site.yaml", site + "\nmachine: from-the-file");
    lab.write("suite.yaml", "{repeats: 1, sweep: {size: 12, iters: 3}}");
    lab.run("submit suite.yaml --mpi mpich --wait --no-report");
    assert_eq!(lab.query("SELECT machine FROM results"), ["from-the-file"]);
}

#[test]
fn submit_fails_if_its_job_ends_before_it_starts_and_prune_knows_its_own_jobs_logs() {
    let cluster = Cluster::start();
    let lab = &cluster.lab;
    let site = lab.read("site.yaml");
    lab.write("suite.yaml", "{repeats: 1, sweep: {size: 12, iters: 2}}");
    lab.run("submit suite.yaml --wait --mpi mpich").exits(0);

    lab.write("site.yaml", site.replace("time: 10m", "time: 10m, args: --hold"));
    let cancel = "until squeue -h | grep -q PD; do sleep 0.2; done; scancel --state=PENDING --partition=main";
    lab.shell(&format!("({cancel}) & $halobench submit suite.yaml --wait --mpi mpich"))
        .exits(1)
        .says("job 2 has ended (CANCELLED), and it stored no run");

    lab.write(
        "site.yaml",
        site.replace("time: 10m", "time: 1m, args: --begin=now+3 --deadline=now+66"),
    );
    let drained = "scontrol update partitionname=main state=down; (sleep 8; scontrol update partitionname=main state=up) &";
    lab.shell(&format!("{drained} $halobench submit suite.yaml --wait --mpi mpich"))
        .exits(1)
        .says("(DEADLINE)");

    lab.shell("touch -d 2020-01-01 halobench-out/logs/slurm-777.log").exits(0);
    lab.run("prune --older-than 1s").exits(0).prints("slurm-1.log");
    assert_eq!(lab.shell("ls halobench-out/logs").out, "slurm-777.log\n");
}
