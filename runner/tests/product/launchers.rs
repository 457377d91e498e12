//! What each launcher is told, and where its MPI comes from.

use crate::support::{Lab, repository};

fn command_of(banner: &str, entry: &str, block: &str) -> String {
    planned_command(banner, entry, &format!("size: 64, {block}"))
}

/// The planned command of a launcher that only answers `--version`, up to the worker.
fn planned_command(banner: &str, entry: &str, block: &str) -> String {
    let lab = Lab::new();
    lab.script("launch", &format!("echo '{banner}'"));
    lab.write("hosts.txt", "a:4 # the first\n\nb slots=4\n");
    lab.write(
        "site.yaml",
        format!(
            "mpi: {{x: {{worker: /bin/true, launcher: ./launch, env: {{V: 'a,b'}}, {entry}}}}}"
        ),
    );
    lab.write("suite.yaml", format!("sweep: {{{block}}}"));
    let plan = lab.run("plan suite.yaml --site site.yaml --format json").exits(0).json();
    assert!(!lab.path("halobench-out").exists());
    let command = plan["launches"][0]["command"]
        .as_str()
        .unwrap()
        .replace(lab.path("").to_str().unwrap(), "");
    command.split(" /bin/true").next().unwrap().to_owned()
}

#[test]
fn each_family_gets_its_own_words() {
    let cases = [
        (
            "mpirun (Open MPI) 5.0.8",
            "launch -n 8 --map-by ppr:4:node --bind-to socket --host a:4,b:4 -x V=a,b",
            "launch -n 2 --map-by ppr:2:node --bind-to none --hostfile hosts.txt -x V=a,b",
        ),
        (
            "HYDRA build details:",
            "launch -n 8 -ppn 4 -bind-to socket -hosts a,b -genv V a,b",
            "launch -n 2 -ppn 2 -bind-to none -f hosts.txt -genv V a,b",
        ),
        (
            "Intel(R) MPI Library for Linux",
            "launch -n 8 -ppn 4 -genv I_MPI_PIN_DOMAIN socket -hosts a,b -genv V a,b",
            "launch -n 2 -ppn 2 -genv I_MPI_PIN 0 -f hosts.txt -genv V a,b",
        ),
        (
            "mpiexec version 1.2.12 revision",
            "launch -n 8 --ppn 4 --cpu-bind socket --hosts a,b --env V=a,b",
            "launch -n 2 --ppn 2 --cpu-bind none --hostfile hosts.txt --env V=a,b",
        ),
        (
            "slurm 23.02.7",
            "V=a,b launch --ntasks=8 --nodes=2 --ntasks-per-node=4 --distribution=block:cyclic --threads-per-core=1 --cpu-bind=sockets --nodelist=a,b --export=ALL --kill-on-bad-exit=1",
            "V=a,b launch --ntasks=2 --distribution=block:cyclic --threads-per-core=1 --cpu-bind=none --nodelist=hosts.txt --export=ALL --kill-on-bad-exit=1",
        ),
    ];
    for (banner, placed, unbound) in cases {
        assert_eq!(
            command_of(banner, "hosts: [a, b, c]", "nodes: 2, ranks_per_node: 4, bind: socket"),
            placed
        );
        assert_eq!(command_of(banner, "hostfile: hosts.txt", "bind: none"), unbound);
    }
    let template = "template: [-p, {ranks}, '--per={ranks_per_node}'], args: [-q]";
    assert_eq!(command_of("jsrun", template, "ranks: 6, nodes: 2"), "V=a,b launch -p 6 --per=3 -q");
    assert_eq!(
        command_of("(OpenRTE)", "args: --bind-to hwthread", "ranks: 1"),
        "launch -n 1 --map-by core -x V=a,b --bind-to hwthread"
    );
}

#[test]
fn each_family_gives_a_rank_several_cores() {
    for (banner, words) in [
        ("mpirun (Open MPI) 5.0.8", "--map-by ppr:2:node:PE=3 --bind-to core"),
        ("HYDRA build details:", "-ppn 2 -bind-to core:3"),
        ("Intel(R) MPI Library for Linux", "I_MPI_PIN_DOMAIN 3:compact -genv I_MPI_PIN_CELL core"),
        ("mpiexec version 1.2.12 revision", "--cpu-bind depth --depth 3"),
        ("slurm 23.02.7", "--cpus-per-task=3"),
    ] {
        let block = "nodes: 2, ranks_per_node: 2, cores_per_rank: 3";
        let command = command_of(banner, "hosts: [a, b]", block);
        assert!(command.contains(words), "{command}");
    }
    let template = "template: [-n, '{ranks}', -c, '{cores_per_rank}'], hosts: [a, b]";
    assert_eq!(command_of("jsrun", template, "cores_per_rank: 3"), "V=a,b launch -n 2 -c 3");
}

#[test]
fn the_documented_flux_template_asks_for_a_gpu_where_the_case_needs_one() {
    let manual = std::fs::read_to_string(repository().join("docs/site.md")).unwrap();
    let template = manual.lines().find(|line| line.contains("template: run")).unwrap().trim();
    let entry = format!("template: '{}', hosts: [a, b]", &template["template: ".len()..]);
    for (backend, gpus) in [("host", 0), ("hip", 1)] {
        let command =
            command_of("flux", &entry, &format!("backend: {backend}, nodes: 2, ranks: 8"));
        assert_eq!(command, format!("V=a,b launch run -N 2 -n 8 -c 1 -g {gpus}"));
    }
}

#[test]
fn all_ranks_are_those_of_the_chosen_build_and_a_template_is_given_the_jobs_nodes() {
    let launcher = "worker: /bin/true, launcher: /bin/true";
    let mut lab = Lab::with_site(&format!(
        "mpi: {{wide: {{{launcher}, family: mpich, hostfile: hosts}}, narrow: {{{launcher}, family: mpich, hostfile: one}},
            other: {{{launcher}, template: '-N {{nodes}} -n {{ranks}}'}}}}"
    ));
    lab.write("hosts", "a:4\nb:4\n");
    lab.write("one", "a:2\n");
    lab.write("suite.yaml", "sweep: {workload: collective, size: 8, ranks: all}");
    lab.run("plan suite.yaml --mpi wide").exits(0).prints("-n 8 -ppn 4");
    lab.run("submit suite.yaml --set nodes=4 --print").exits(0).prints("--nodes=4");
    for (name, value) in [("JOB_ID", "7"), ("JOB_NUM_NODES", "3"), ("JOB_CPUS_PER_NODE", "64(x3)")]
    {
        lab.set(&format!("SLURM_{name}"), value);
    }
    lab.run("plan suite.yaml --mpi other").exits(0).prints("-N 3 -n ");
}

#[test]
fn a_hostfiles_slots_limit_the_ranks() {
    let lab = Lab::with_site(
        "mpi: {x: {worker: /bin/true, launcher: /bin/true, family: mpich, hostfile: hosts}}",
    );
    lab.write("hosts", "a:4\nb:2\n");
    for (block, skipped) in [
        ("ranks: 4", "null"),
        ("ranks: 7", "7 ranks on 6 slots"),
        ("nodes: 2, ranks_per_node: 3", "3 ranks on a node with 2 slots"),
    ] {
        lab.write("suite.yaml", format!("sweep: {{size: 64, {block}}}"));
        let launch = lab.run("plan suite.yaml --format json").exits(0).json()["launches"][0].take();
        assert!(launch["skipped"].to_string().contains(skipped), "{launch}");
    }
}

#[test]
fn a_jobs_cores_and_gpus_for_each_task_spread_the_ranks() {
    for (variable, args, ranks, found) in [
        ("SLURM_CPUS_PER_TASK", "", 4, "--nodes=2"),
        ("SLURM_GPUS_PER_TASK", "", 4, "--nodes=2"),
        ("SLURM_GPUS_PER_TASK", "", 5, "5 ranks with --gpus-per-task=4 on nodes of 8 GPUs"),
        ("NEITHER", "", 4, "--nodes=1"),
        ("NEITHER", "--cpus-per-task=4", 4, "--nodes=2"),
        ("NEITHER", "-c 4", 5, "5 ranks with --cpus-per-task=4 on nodes of 8 cores"),
    ] {
        let mut lab = Lab::with_site(&format!(
            "mpi: {{x: {{worker: /bin/true, launcher: /bin/true, family: srun, args: '{args}'}}}}"
        ));
        for (name, value) in [
            ("SLURM_JOB_NUM_NODES", "2"),
            ("SLURM_JOB_CPUS_PER_NODE", "8(x2)"),
            ("SLURM_GPUS_ON_NODE", "8"),
            (variable, "4"),
        ] {
            lab.set(name, value);
        }
        lab.write("suite.yaml", format!("sweep: {{size: 64, ranks: {ranks}}}"));
        lab.run("plan suite.yaml --format json").exits(0).prints(found);
    }
}

#[test]
fn hydras_proxy_does_not_inherit_the_share_of_one_task() {
    for family in ["mpich", "intel"] {
        let mut lab = Lab::with_site(&format!(
            "mpi: {{x: {{worker: /bin/true, launcher: ./launch, family: {family}}}}}"
        ));
        lab.script("launch", "env | grep ^SLURM_ > inherited");
        for name in ["SLURM_JOB_NUM_NODES", "SLURM_NTASKS_PER_CORE", "SLURM_CPUS_PER_TASK"] {
            lab.set(name, 1);
        }
        lab.sweep("{repeats: 1, sweep: {size: 8, ranks: 1}}");
        assert_eq!(lab.read("inherited"), "SLURM_JOB_NUM_NODES=1\n");
    }
}

#[test]
fn lmod_finds_its_modules_under_cron() {
    let lab = Lab::with_site(
        "mpi: {loaded: {mpicc: mpicc.mpich, launcher: mpirun.mpich, setup: module load our-mpi}}",
    );
    let lmod = repository().join("target/lmod/usr");
    assert!(lmod.is_dir(), "{} is missing; run `make test`", lmod.display());
    lab.write(
        "usr/share/modulefiles/Core/our-mpi.lua",
        "setenv('MPICH_FROM_MODULE', myFileName())",
    );
    lab.write("suite.yaml", "{repeats: 1, sweep: {size: 8}}");
    let installed =
        format!("mount -t overlay overlay -o lowerdir=$PWD/usr:{}:/usr /usr", lmod.display());
    let cron = "env -i PATH=$PATH HOME=$HOME LOGNAME=root HALOBENCH_SITE=$HALOBENCH_SITE HALOBENCH_CACHE=$HALOBENCH_CACHE";
    lab.shell(&format!("unshare --map-root-user --mount bash -c '{installed} && {cron} $halobench run suite.yaml --no-report'")).exits(0);
    assert_eq!(
        lab.query("SELECT value FROM provenance WHERE name = 'env MPICH_FROM_MODULE'"),
        ["/usr/share/modulefiles/Core/our-mpi.lua"]
    );
}

#[test]
fn a_launch_that_spawns_has_room_on_every_host() {
    let spawning = |banner| planned_command(banner, "hosts: [a, b]", "workload: spawn, ranks: 4");
    assert_eq!(spawning("HYDRA build details:"), "launch -n 1 -hosts a,b -genv V a,b");
    assert_eq!(
        spawning("mpirun (Open MPI) 5.0.8"),
        "launch -n 1 --bind-to none --oversubscribe --host a:2,b:2 -x V=a,b"
    );
}

#[test]
fn every_node_of_an_uneven_allocation_counts() {
    let mut lab =
        Lab::with_site("mpi: {x: {worker: /bin/true, launcher: /bin/true, family: srun}}");
    lab.set("SLURM_JOB_NUM_NODES", 3);
    lab.set("SLURM_JOB_CPUS_PER_NODE", "1(x2),6");
    lab.write("suite.yaml", "sweep: {size: 64, ranks: [6, 8, 9]}");
    let launches = lab.run("plan suite.yaml --format json").exits(0).json()["launches"].clone();
    for (index, nodes) in [(0, "--nodes=1"), (1, "--nodes=3")] {
        assert!(
            launches[index]["command"].to_string().contains(nodes)
                && launches[index]["skipped"].is_null()
        );
    }
    assert!(launches[2]["skipped"].to_string().contains("9 ranks on 8 cores"));
}

#[test]
fn a_comma_inside_an_argument_is_not_lost() {
    for args in ["[--mca, btl, self,tcp]", "[--mca btl self,tcp]", "[--cpu-bind=map_cpu:0,2]"] {
        let lab = Lab::with_site(&format!("mpi: {{x: {{args: {args}}}}}"));
        lab.run("plan quick").exits(2).says("quote them");
    }
    for args in ["[--mca,btl,'self,tcp']", "[--mca, btl, 'self,tcp']", "'--mca btl self,tcp'"] {
        assert!(
            command_of("(OpenRTE)", &format!("args: {args}"), "ranks: 1")
                .ends_with("--mca btl self,tcp")
        );
    }
}

#[test]
fn a_module_serves_the_build_and_the_launch_and_a_missing_one_fails() {
    let mut lab = Lab::with_site(
        "mpi: {loaded: {setup: module load our-mpi}, missing: {setup: [module load no-such-mpi, 'true']}}",
    );
    lab.script("our/bin/mpicc", "exec mpicc.mpich \"$@\"");
    lab.script("our/bin/mpirun", "exec mpirun.mpich \"$@\"");
    lab.write(
        "modules/our-mpi",
        format!(
            "#%Module\nprepend-path PATH {}\nsetenv MPICH_FROM_MODULE yes\n",
            lab.path("our/bin").display()
        ),
    );
    lab.set("MODULEPATH", lab.path("modules").display());
    lab.sweep("{repeats: 1, sweep: {size: 8}}").exits(1).says("no-such-mpi");
    assert_eq!(
        lab.query("SELECT mpi, status, substr(mpi_version, 1, 5) FROM results ORDER BY 1"),
        ["loaded|ok|MPICH", "missing|crashed|"]
    );
    assert_eq!(
        lab.query("SELECT value FROM provenance WHERE name = 'env MPICH_FROM_MODULE'"),
        ["yes"]
    );
}

#[test]
fn doctor_says_what_works_and_how_to_mend_the_rest() {
    let lab = Lab::new();
    lab.run("doctor").exits(0).prints("Open MPI v").prints("MPICH ").prints("cuda");
    assert!(!lab.path("halobench-out").exists());
    lab.write("site.yaml", "mpi: {a: {mpicc: mpicc.mpich, launcher: mpirun.openmpi}}");
    lab.run("doctor --site site.yaml").exits(1).prints("launcher and library do not match");
    lab.shell("PATH=/nowhere $halobench doctor").exits(1).prints("no MPI was found");
}
