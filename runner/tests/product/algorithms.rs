//! The key `algorithm`, and the settings that need others. fixtures/which_algorithm.c ties a case's time
//! to the algorithm that really ran.

use crate::support::{Lab, MPICH, OPEN_MPI};

pub const FORCED: &str = "OMPI_MCA_coll_tuned_allreduce_algorithm";
pub const DYNAMIC: &str = "OMPI_MCA_coll_tuned_use_dynamic_rules";

/// One MPI build named `m`, with the fixture preloaded. `variables` are further ones of its `env`.
pub fn telling_lab((compiler, entry): (&str, &str), variables: &str) -> Lab {
    let mut lab = Lab::new();
    let library = lab.library(compiler, "which_algorithm.c").display().to_string();
    let site = format!(
        "{{oversubscribe: true, machine: here, mpi: {{m: {{{entry}, env: {{LD_PRELOAD: {library}, {variables}}}}}}}}}"
    );
    lab.set("HALOBENCH_SITE", lab.write("site.yaml", site).display());
    lab
}

pub fn open_mpi_lab(variables: &str) -> Lab {
    telling_lab(("mpicc.openmpi", OPEN_MPI), variables)
}

fn allreduce(keys: &str) -> String {
    format!(
        "{{repeats: 1, sweep: {{workload: collective, op: allreduce, iters: 9, warmup: 6, {keys}}}}}"
    )
}

/// For each row of the last run, whether its ranks combined whole vectors, or else why it was skipped.
fn whole(lab: &Lab) -> Vec<String> {
    lab.query("SELECT coalesce(reason, time_us < 1200) FROM results WHERE run = (SELECT max(run) FROM results) ORDER BY size, algorithm, parameters")
}

#[test]
fn algorithms_are_switched_within_a_launch() {
    let lab = open_mpi_lab("");
    let names = "default, recursive_doubling, Ring, 6";
    lab.sweep(&allreduce(&format!("size: 64KiB, algorithm: [{names}]")))
        .exits(0)
        .says(&format!("setting {DYNAMIC}=1"));
    assert_eq!(whole(&lab), ["0", "0", "1", "0"]);
    assert_eq!(
        lab.number("SELECT count(*) FROM launches"),
        2.0,
        "the default has a launch of its own"
    );

    let lab = telling_lab(("mpicc.mpich", MPICH), "");
    lab.sweep(&allreduce("size: 1KiB, algorithm: [default, recursive_doubling, smp]")).exits(0);
    assert_eq!(whole(&lab), ["1", "1", "0"]);
    lab.sweep(&allreduce("size: 1KiB, env: {MPIR_CVAR_ALLREDUCE_INTRA_ALGORITHM: [smp, unset]}"))
        .says("setting MPIR_CVAR_ALLREDUCE_DEVICE_COLLECTIVE=0");
    assert_eq!(whole(&lab), ["0", "1"]);
    // MPICH's tool interface tells only the default of a text.
    lab.sweep(&allreduce("size: 1KiB, env: {MPIR_CVAR_IALLREDUCE_TREE_TYPE: knomial_1}")).exits(0);
}

#[test]
fn every_listed_algorithm_gives_right_results_or_is_skipped_with_the_reason() {
    let lab = crate::backends::host_lab();
    let listed = lab.run("doctor --algorithms --format json").exits(0).json();
    // Each of Intel MPI's presets costs launches, and its preset 2 of `igather` loses data.
    let excluded = format!(
        "exclude: [{{algorithm: {:?}}}, {{op: igather, algorithm: 2}}]",
        Vec::from_iter(9..33)
    );
    lab.sweep(&format!("{{repeats: 1, sweep: {{workload: collective, op: all, algorithm: all, size: [8, 4KiB], iters: 3, data: fresh, {excluded}}}}}")).exits(0);
    lab.none_where("status = 'skipped' AND reason NOT LIKE '%another algorithm%' AND reason NOT LIKE '%unknown algorithm%' AND reason NOT LIKE '%no choice%' AND reason NOT LIKE '%replaces this%'");
    let lists = listed["findings"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|own| Some((own, own["name"].as_str()?.strip_suffix(" algorithms")?)));
    assert!(lists.clone().count() > 30);
    for (finding, op) in lists {
        let tried = lab.query(&format!("SELECT algorithm FROM results WHERE op = '{op}' AND mpi = '{}' AND coalesce(reason, '') NOT LIKE '%unknown%'", finding["mpi"].as_str().unwrap()));
        let names = finding["found"]
            .as_str()
            .unwrap()
            .split(", ")
            .filter(|name| !name.parse().is_ok_and(|preset: u8| preset > 8 || op == "igather"));
        names
            .chain(["default"])
            .for_each(|name| assert!(tried.iter().any(|own| own == name), "{op} {name}"));
    }
}

#[test]
fn an_algorithm_that_the_library_would_replace_is_skipped() {
    let lab = Lab::with_site(&format!(
        "{{oversubscribe: true, mpi: {{o: {{{OPEN_MPI}}}, m: {{{MPICH}}}}}}}"
    ));
    let blocks = "[{<<: *all, op: allgather, ranks: 3, size: 8, algorithm: [recursive_doubling, two_proc, rign]},
        {<<: *all, op: allreduce, size: [8, 64], algorithm: [rabenseifner, reduce_scatter_allgather]},
        {<<: *all, op: bcast, size: 8, algorithm: [binomial, tuned], calls: [plain, persistent], ranks: [1, 2]}]";
    lab.sweep(&format!(
        "{{repeats: 1, x-all: &all {{workload: collective, iters: 1, warmup: 0}}, sweep: {blocks}}}"
    ))
    .exits(0);
    assert_eq!(
        lab.query(
            "SELECT mpi, algorithm, size, ranks FROM results WHERE status = 'ok' ORDER BY 1, 2"
        ),
        [
            "m|binomial|8|2",
            "m|reduce_scatter_allgather|64|2",
            "o|binomial|8|2",
            "o|rabenseifner|64|2"
        ]
    );
    let shown = lab.query("SELECT reason FROM results WHERE status = 'skipped'").join("\n");
    for reason in [
        "needs a power of two",
        "is for two ranks",
        "cannot apply `recursive_doubling`",
        "did you mean `ring`",
        "one rank",
        "plain calls",
        "only `tune`",
    ] {
        assert!(shown.contains(reason), "{reason}: {shown}");
    }
    lab.sweep(&allreduce("size: 8, algorithm: 'ring;'")).exits(2).says("not an algorithm's name");
    lab.write("all.yaml", allreduce("size: 64, algorithm: all, exclude: {algorithm: ring}"));
    lab.run("plan all.yaml").exits(0).says("counts as one case");
    lab.run("run all.yaml --mpi o --no-report").exits(0);
    assert_eq!(
        lab.query("SELECT count(*), sum(algorithm = 'ring') FROM results WHERE run = 2"),
        ["6|0"]
    );
}

#[test]
fn a_setting_that_needs_another_gets_it_or_is_skipped() {
    let lab = open_mpi_lab("");
    let sweep = |variables: &str| {
        lab.sweep(&allreduce(&format!("size: 64KiB, env: {{{variables}}}")));
        whole(&lab).join("|")
    };
    assert_eq!(sweep(&format!("{FORCED}: [3, 4, unset]")), "1|0|0");
    assert_eq!(
        lab.query("SELECT DISTINCT name, value FROM provenance WHERE name LIKE 'supplied%'"),
        [format!("supplied {DYNAMIC}|1")]
    );
    assert_eq!(
        sweep(&format!("{FORCED}: 3, {DYNAMIC}: [0, 1]")),
        format!("a chosen algorithm has no effect under {DYNAMIC}=0|1")
    );
    assert!(sweep(&format!("{FORCED}: 5")).contains("segmentsize"));
    assert!(
        sweep(&format!("{FORCED}_segmentsize: 1024")).contains("unless an algorithm is forced")
    );
    assert_eq!(sweep(&format!("{FORCED}_segmentsize: 1024, {FORCED}: [5, unset]")), "0|0");
    assert!(
        sweep("OMPI_MCA_coll_tuned_dynamic_rules_filename: /no/rules")
            .contains("there is no file /no/rules")
    );
    assert!(sweep("OMPI_MCA_pml: ucx, OMPI_MCA_pml_ucx_tls: any, OMPI_MCA_pml_ucx_devices: any, OMPI_MCA_btl_vader_eager_limit: 8192").contains("no btl carries"));

    // Open MPI 4.1.4 would let the site's rules outrank the forced algorithm.
    let rules = lab.write("rules", "1 2 1 1 1 0 4 0 0").display().to_string();
    let lab =
        open_mpi_lab(&format!("{DYNAMIC}: 1, OMPI_MCA_coll_tuned_dynamic_rules_filename: {rules}"));
    lab.sweep(&allreduce("size: 1KiB, algorithm: [default, recursive_doubling]")).exits(0);
    assert_eq!(whole(&lab), ["0", "1"]);

    let lab = open_mpi_lab(&format!("{FORCED}: 3"));
    lab.run("doctor").exits(1).prints(&format!("has no effect without {DYNAMIC}=1"));
}

#[test]
fn a_collective_does_not_depend_on_the_sizes_before_it() {
    let mut lab = Lab::new();
    let library = lab.library("mpicc.openmpi", "temporary_buffers.c").display().to_string();
    let entry = |variables| format!("{{{OPEN_MPI}, env: {{LD_PRELOAD: {library}, {variables}}}}}");
    let kept = entry("MALLOC_MMAP_THRESHOLD_: 30000000, MALLOC_TRIM_THRESHOLD_: 60000000");
    lab.set(
        "HALOBENCH_SITE",
        lab.write("site.yaml", format!("mpi: {{kept: {kept}, usual: {}}}", entry(""))).display(),
    );
    lab.sweep("{repeats: 5, sweep: [{axis: x, size: 128, iters: 3}, {workload: collective, op: [reduce, alltoall], size: [512KiB, 4MiB], iters: 5}]}").exits(0);
    let faulting = "SELECT mpi, sum(time_us > 20000) FROM results WHERE op = 'reduce' AND size = 524288 GROUP BY 1";
    assert_eq!(lab.query(faulting), ["kept|0", "usual|5"]);
}

#[test]
fn diagnose_names_a_slowed_operation_and_its_command_runs() {
    let lab = open_mpi_lab("");
    lab.sweep("{repeats: 6, sampling: 2ms, sweep: {workload: collective, op: [allreduce, reduce, bcast], size: [64KiB, 256KiB]}}").exits(0);
    lab.run("diagnose").exits(3).prints("64 KiB to 256 KiB  reduce + bcast");
    let suspects = lab.run("diagnose --format json").json()["suspects"].take();
    let first = &suspects[0];
    assert!(
        first["kind"] == "operation"
            && first["op"] == "allreduce"
            && first["ratio"].as_f64().unwrap() > 5.0,
        "{first}"
    );
    assert_eq!(
        (&first["beaten_by"][1]["op"], &first["sizes"]),
        (&"bcast".into(), &[65536, 262144].into())
    );
    let command = first["command"].as_str().unwrap();
    lab.shell(&format!("${command} --set budget=40s --no-report"))
        .exits(0)
        .prints("recursive_doubling");

    lab.run("diagnose 1 --where op=allreduce --where size=64KiB").exits(3).prints("reduce + bcast");
    lab.run("diagnose 1 --where op=bcast --where size=256KiB")
        .exits(1)
        .says("no operation to compare");
    lab.run("diagnose 1 --where repeat=1").exits(1).prints("needs three repeats");
}
