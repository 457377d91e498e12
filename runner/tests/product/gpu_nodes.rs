//! Which GPU and which cores a rank gets, and the ways in which AMD's nodes differ, on the HIP stand-in.

use crate::backends::stand_in;
use crate::gpu_libraries::with_rccl;
use crate::support::Lab;

fn of_last_run(lab: &Lab, name: &str) -> String {
    let sql =
        format!("SELECT value FROM provenance WHERE name = '{name}' ORDER BY run DESC LIMIT 1");
    lab.query(&sql).concat()
}

/// Runs `line` after `mount`, which only it sees.
fn with_mount(lab: &Lab, mount: &str, line: &str) -> crate::support::Ran {
    lab.shell(&format!(
        "unshare --map-root-user --mount bash -c 'mount {mount} && $halobench {line}'"
    ))
}

/// Runs two ranks on a node whose first GPU is beside the second core, and the other way round. Returns
/// the two cores, and the GPUs that each rank has opened.
fn on_crossed_gpus(lab: &mut Lab, args: &str) -> (Vec<String>, String) {
    lab.sweep("{repeats: 1, sweep: {size: 8, iters: 2}}").exits(0);
    let cores = Vec::from_iter(of_last_run(lab, "affinity").split(" | ").map(String::from));
    for (gpu, cores) in cores.iter().rev().enumerate() {
        lab.write(&format!("pci/abcd:0{gpu}:00.0/local_cpulist"), cores);
    }
    lab.set("STAND_IN_LOG", lab.path("opened").display());
    lab.write("site.yaml", lab.read("site.yaml").replace("env:", &format!("args: '{args}', env:")));
    lab.write(
        "suite.yaml",
        "{repeats: 1, sweep: {backend: hip, route: staged, size: 8, iters: 2}}",
    );
    with_mount(lab, "--bind pci /sys/bus/pci/devices", "run suite.yaml --no-report").exits(0);
    assert_eq!(of_last_run(lab, "gpu_distance"), "near | near");
    (cores, lab.shell("sort opened").out)
}

#[test]
fn by_default_each_rank_moves_beside_its_gpu() {
    let mut lab = stand_in(false);
    let (cores, opened) = on_crossed_gpus(&mut lab, "");
    assert_eq!(opened, "rank 0 opens 0\nrank 1 opens 1\n");
    assert_eq!(of_last_run(&lab, "affinity"), format!("{} | {}", cores[1], cores[0]));
}

#[test]
fn under_the_sites_own_binding_a_rank_opens_only_the_gpu_beside_its_core() {
    let mut lab = stand_in(false);
    let (cores, opened) = on_crossed_gpus(&mut lab, "--bind-to core");
    assert_eq!(opened, "rank 0 opens 1\nrank 1 opens 0\n");
    assert_eq!(of_last_run(&lab, "affinity"), cores.join(" | "));
}

#[test]
fn an_mpi_that_copies_on_the_cpu_is_not_gpu_aware() {
    let suite = "{repeats: 1, sweep: {backend: hip, route: aware, size: 8, iters: 2}}";
    let mut lab = stand_in(false);
    lab.set("STAND_IN_READABLE", 1);
    lab.sweep(suite);
    assert_eq!(lab.query("SELECT status FROM results"), ["skipped"]);
    assert!(of_last_run(&lab, "gpu_aware hip").contains("the CPU can read this GPU's memory"));

    lab.set("LD_PRELOAD", lab.library("cc", "gpu_query.c").display());
    lab.sweep(suite).exits(0);
    assert!(of_last_run(&lab, "gpu_aware hip").ends_with("verified; MPI's own query says yes"));
}

#[test]
fn the_partitions_of_an_mi300a_are_gpus_of_their_own_in_the_hosts_memory() {
    let mut lab = stand_in(false);
    lab.set("STAND_IN_MI300A", 1);
    // Each partition has 256 MiB, and each rank needs over half of that.
    lab.sweep("{repeats: 1, sweep: {backend: hip, method: copy, axis: z, size: 270, scaling: weak, iters: 1, warmup: 0}}").exits(0);
    assert_eq!(lab.query("SELECT status, disturbed FROM results"), ["ok|"]);
    lab.sweep("{repeats: 1, sweep: {backend: hip, method: copy, size: 20000}}");
    let reason = lab.query("SELECT reason FROM results WHERE size = 20000").concat();
    assert!(reason.contains("memory") && !reason.contains("GPU memory"), "{reason}");
}

#[test]
fn doctor_says_what_rccl_lacks_on_slingshot_and_on_an_mi300() {
    let mut lab = with_rccl();
    let advice = |lab: &Lab| {
        let found = with_mount(lab, "--bind class /sys/class", "doctor").exits(0).out;
        ["librccl-net.so", "HSA_NO_SCRATCH_RECLAIM=1"].map(|text| found.contains(text))
    };
    lab.write("class/other", "");
    assert_eq!(advice(&lab), [false; 2]);
    lab.write("class/cxi/cxi0", "");
    lab.set("STAND_IN_MI300A", 1);
    assert_eq!(advice(&lab), [true; 2]);
    lab.shell("cp rocm/lib/librccl.so.1 rocm/lib/librccl-net.so").exits(0);
    lab.set("HSA_NO_SCRATCH_RECLAIM", 1);
    assert_eq!(advice(&lab), [false; 2]);
}

#[test]
fn nvshmem_is_skipped_where_nodes_would_have_unequal_ranks() {
    let lab = Lab::with_site(
        "mpi: {x: {worker: /bin/true, launcher: /bin/true, family: mpich, hosts: [a, b]}}",
    );
    lab.sweep("{repeats: 1, sweep: {backend: cuda, method: shmem, size: 9, ranks: 3, nodes: 2}}");
    assert_eq!(
        lab.query("SELECT status, substr(reason, 1, 27) FROM results"),
        ["skipped|NVSHMEM needs as many ranks"]
    );
}
