//! A real Slurm with two nodes, both on this host's loopback interface.

use std::net::TcpListener;
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Lab, eventually};

struct Cluster {
    daemons: Vec<Child>,
    lab: Lab,
}

impl Cluster {
    fn start() -> Self {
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
        let configuration = format!(
            "ClusterName=pair
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={controller}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={home}/munge.socket
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
ReturnToService=2
StateSaveLocation={home}/state
SlurmctldPidFile={home}/controller.pid
SlurmdSpoolDir={home}/spool-%n
SlurmdPidFile={home}/%n.pid
TmpFS={home}/tmp-%n
NodeName=one NodeHostname=localhost NodeAddr=127.0.0.1 Port={first} CPUs=2
NodeName=two NodeHostname=localhost NodeAddr=127.0.0.1 Port={second} CPUs=2
PartitionName=main Nodes=one,two Default=YES
"
        );
        lab.set("SLURM_CONF", lab.write("slurm/slurm.conf", configuration).display());
        lab.write("slurm/cgroup.conf", "CgroupPlugin=cgroup/v1\n");
        lab.shell("cd slurm; mkdir state {spool,tmp}-{one,two}; head -c 128 /dev/urandom > key; chmod 600 key").exits(0);

        let mut cluster = Self { daemons: Vec::new(), lab };
        cluster.daemon(&format!("munged -F -f --key-file={home}/key --socket={home}/munge.socket --pid-file={home}/munge.pid --seed-file={home}/seed"));
        eventually("munged listens", 20, || cluster.lab.path("slurm/munge.socket").exists());
        ["slurmctld -D", "slurmd -D -N one", "slurmd -D -N two"]
            .iter()
            .for_each(|line| cluster.daemon(line));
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
        "{repeats: 1, timeout: 4s, sweep: {axis: z, size: 8, iters: 800, warmup: 0}}",
    );
    lab.run("build").exits(0);
    let suspend = "until [ -e sends ]; do sleep 0.05; done; scontrol suspend $SLURM_JOB_ID; sleep 9; scontrol resume $SLURM_JOB_ID";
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
