//! What `tune` writes, and that it takes effect in a plain program. See fixtures/which_algorithm.c.

use std::env;
use std::path::Path;

use rustix::process::Signal;
use serde_json::{Value as Json, json};

use crate::algorithms::{DYNAMIC, FORCED, open_mpi_lab, telling_lab};
use crate::nothing_lost::{await_a_row, end, start};
use crate::support::{Lab, MPICH, OPEN_MPI, TIMED_APP, repository};

const OPEN_MPIRUN: &str = "mpirun.openmpi --allow-run-as-root --oversubscribe";
const SCRIPT: &str = "halobench-out/tuned/m/env.sh";

fn write_suite(lab: &Lab, keys: &str) {
    lab.write("suite.yaml", format!("{{budget: 3m, sweep: {{workload: collective, op: allreduce, iters: 7, warmup: 5, data: fresh, {keys}}}}}"));
}

fn tuned(lab: &Lab, over: &str, keys: &str) -> Json {
    write_suite(lab, keys);
    lab.run(&format!("tune suite.yaml --over {over} --format json --no-report")).exits(0).json()
}

fn build_plain(lab: &Lab, compiler: &str) {
    let source = repository().join("runner/tests/fixtures/which_algorithm.c");
    lab.shell(&format!("{compiler} '{}' -o plain", source.display())).exits(0);
}

/// The plain program's answer for each of `sizes`, after the shell commands `before`.
fn plain(lab: &Lab, before: &str, launcher: &str, sizes: &str) -> String {
    lab.shell(&format!("set -eu; {before}\n{launcher} ./plain {sizes}")).exits(0).out.trim().into()
}

/// Races `algorithms` from `least` bytes to 16 times that, of which the first must be the one that the
/// fixture favours. Returns the plain program's answers, without and with `env.sh`, just below that range, at its
/// ends, at a size within it that was never measured, and just above it.
fn deployed(
    lab: &Lab,
    (compiler, launcher): (&str, &str),
    least: u64,
    algorithms: &[&str],
) -> [String; 2] {
    let most = 16 * least;
    let result = tuned(
        lab,
        "algorithm",
        &format!("size: [{least}, {}, {most}], algorithm: {algorithms:?}", 4 * least),
    );
    let rule = &result["rules"][0];
    assert_eq!(
        [&rule["algorithm"], &rule["from_bytes"], &rule["to_bytes"]],
        [&json!(algorithms[0]), &json!(least), &json!(most)],
        "{result}"
    );
    assert_eq!(
        (rule["points"].as_array().unwrap().len(), &result["overall"]["verdict"]),
        (5, &json!("faster"))
    );
    assert_eq!(result["points"][0]["best"]["algorithm"], algorithms[0]);
    let comments = lab.shell("grep -L 'measured on here at 20' halobench-out/tuned.yaml halobench-out/tuned/m/*; grep -rl LD_PRELOAD halobench-out/tuned*");
    assert_eq!(comments.out, "", "each file has the comment, and none has the site's own variable");

    lab.write(
        "again.yaml",
        format!("{{repeats: 1, sweep: {{workload: collective, size: {}, iters: 7}}}}", 3 * least),
    );
    lab.run("run again.yaml --site halobench-out/tuned.yaml --no-report").exits(0);
    assert_eq!(lab.query("SELECT time_us < 1200, disturbed IS NULL OR disturbed NOT LIKE '%setting%' FROM results WHERE run = 2"), ["1|1"]);

    build_plain(lab, compiler);
    let sizes = format!("{} {least} {} {most} {}", least - 8, 5 * least, most + 8);
    ["", &format!(". {SCRIPT}")]
        .map(|before| plain(lab, before, &format!("{launcher} -n 2"), &sizes))
}

#[test]
fn open_mpi_takes_the_rules_and_keeps_its_default_outside_them() {
    let lab = open_mpi_lab("");
    assert_eq!(
        deployed(
            &lab,
            ("mpicc.openmpi", OPEN_MPIRUN),
            32768,
            &["recursive_doubling", "rabenseifner"]
        ),
        ["nnnnn", "nyyyn"]
    );
    let on = |ranks: u8, before: &str| {
        plain(&lab, before, &format!("{OPEN_MPIRUN} -n {ranks}"), "131072")
    };
    assert_eq!([on(4, ""), on(4, &format!(". {SCRIPT}"))], ["n", "n"]);
    assert_eq!(
        on(2, "export OMPI_MCA_mca_base_param_files=$PWD/halobench-out/tuned/m/mca-params.conf"),
        "y"
    );
    assert_eq!(
        lab.shell(&format!("dash -c '. ./{SCRIPT}; {OPEN_MPIRUN} -n 2 ./plain 131072'")).out,
        "y"
    );

    // A race of another setting under the tuned site keeps the rules, in the script too.
    lab.write("eager.yaml", "{budget: 5s, sweep: {workload: p2p, size: 8, iters: 5, env: {OMPI_MCA_btl_vader_eager_limit: 8192}}}");
    lab.run("tune eager.yaml --over env.OMPI_MCA_btl_vader_eager_limit --site halobench-out/tuned.yaml --no-report").exits(0);
    assert_eq!(on(2, "mv halobench-out/tuned/m 'moved $here'; . 'moved $here/env.sh'"), "y");
    lab.shell("rm moved*/*.rules; . moved*/env.sh").says("cannot read");
}

#[test]
fn mpich_takes_the_rules_and_keeps_its_default_outside_them() {
    let lab = telling_lab(("mpicc.mpich", MPICH), "LOSES_BELOW: 9999");
    assert_eq!(
        deployed(&lab, ("mpicc.mpich", "mpirun.mpich"), 256, &["smp", "recursive_doubling"]),
        ["yyyyy", "ynnny"]
    );
    // `smp` cannot serve an operation that is not commutative, so the selection file must not give it one.
    assert_eq!(plain(&lab, &format!(". {SCRIPT}"), "mpirun.mpich -n 2", "order"), "y");
}

#[test]
#[ignore = "needs three more MPI builds: make test-more-mpis"]
fn more_mpis_take_the_rules() {
    let site = env::var("MORE_MPIS").unwrap();
    let lab_of = |name: &str, variables: &str| {
        let prefix = Path::new(&site).with_file_name(name).display().to_string();
        let tools = format!(
            "env I_MPI_ROOT={prefix} LD_LIBRARY_PATH={prefix}/lib OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 PATH={prefix}/bin:$PATH"
        );
        let [compiler, launcher] = ["mpicc", "mpirun"].map(|tool| format!("{tools} {tool}"));
        (telling_lab((&compiler, &format!("prefix: {prefix}")), variables), compiler, launcher)
    };
    // On one node, MPICH 5 has algorithms of its own in shared memory, which the rules must get past.
    for (name, least, other) in [("openmpi-5", 32768, "rabenseifner"), ("mpich-5", 256, "ring")] {
        let (lab, compiler, launcher) = lab_of(name, "");
        assert_eq!(
            deployed(&lab, (&compiler, &launcher), least, &["recursive_doubling", other]),
            ["nnnnn", "nyyyn"]
        );
    }

    // Intel MPI's preset 8 cuts the vector up, and its preset 0 does not. By default it cuts up large ones.
    let (lab, compiler, launcher) = lab_of("intel", "LOSES_BELOW: 20000");
    write_suite(&lab, "size: [256, 4KiB, 64KiB, 128KiB], algorithm: [0, 8]");
    lab.run("tune suite.yaml --over algorithm --no-report")
        .exits(0)
        .prints("extends its first and last range");
    build_plain(&lab, &compiler);
    let answers = ["", &format!(". {SCRIPT}")]
        .map(|before| plain(&lab, before, &format!("{launcher} -n 2"), "128 2000 100000 200000"));
    assert_eq!(answers, ["yynn", "nnyy"], "{}", lab.read(SCRIPT));
}

#[test]
#[ignore = "needs three more MPI builds: make test-more-mpis"]
fn more_mpis_across_hosts_han_hands_on_only_the_calls_that_have_a_rule() {
    let prefix = Path::new(&env::var("MORE_MPIS").unwrap())
        .with_file_name("openmpi-5")
        .display()
        .to_string();
    let site = format!(
        "{{oversubscribe: true, hosts: [n1, n2], mpi: {{m: {{prefix: {prefix}, args: 'OVER_SSH', env: {{SLEEPS_US: 20000, LD_PRELOAD: LIBRARY}}}}}}}}"
    );
    let Some(lab) = Lab::with_four_hosts(&site) else { return };
    let compiler = format!("{prefix}/bin/mpicc");
    let site = lab.read("site.yaml").replace(
        ": LIBRARY",
        &format!(": {}", lab.library(&compiler, "which_algorithm.c").display()),
    );
    lab.write("site.yaml", &site);
    lab.run("build").exits(0);
    write_suite(&lab, "nodes: 2, ranks: 4, size: [1KiB, 4KiB], algorithm: recursive_doubling");
    lab.on_network("$halobench tune suite.yaml --over algorithm --no-report")
        .exits(0)
        .prints("1 rule confirmed");

    build_plain(&lab, &compiler);
    let over_ssh = site.split('\'').nth(1).unwrap();
    let launch = format!(
        "{prefix}/bin/mpirun --allow-run-as-root {over_ssh} --host n1:2,n2:2 --bind-to none -n 4 $PWD/plain 512 2048 8192"
    );
    let answers = ["true", &format!(". {SCRIPT}")]
        .map(|before| lab.on_network(&format!("bash -c '{before}; {launch}'")).exits(0).out);
    assert_eq!(answers, ["nnn", "nyn"]);
}

#[test]
fn the_rules_replace_what_the_site_forces_and_a_killed_race_resumes() {
    let entry =
        format!("{OPEN_MPI}, args: [--mca, coll_tuned_allreduce_algorithm, ring, --mca, pml, ob1]");
    let lab = telling_lab(("mpicc.openmpi", &entry), &format!("{DYNAMIC}: 1"));
    write_suite(&lab, "size: [256, 1KiB]");
    let runner = start(&lab, "tune suite.yaml --over algorithm");
    await_a_row(&lab);
    end(&lab, runner, Signal::KILL);
    let ran =
        lab.run("resume").exits(0).prints("take the place of `ring`").prints("reaches the edge");
    assert!(
        ran.out.contains("1 rule confirmed")
            && lab.read("halobench-out/report.html").contains("1 rule confirmed")
    );
    assert!(lab.read("halobench-out/tuned.yaml").contains(r#"args: ["--mca", "pml", "ob1"]"#));
    assert!(!lab.read(SCRIPT).contains("pml") && !lab.read(SCRIPT).contains(FORCED));
    lab.write("again.yaml", "{repeats: 1, sweep: {workload: collective, size: 512, iters: 7}}");
    lab.run("run again.yaml --site halobench-out/tuned.yaml --no-report").exits(0);
    assert_eq!(lab.query("SELECT time_us < 1200 FROM results WHERE run = 2"), ["1"]);
    lab.run("tune suite.yaml --over algorithm,ranks")
        .exits(2)
        .says("rules choose only an algorithm");
}

#[test]
fn a_rule_that_loses_between_the_raced_sizes_is_not_written() {
    let lab = open_mpi_lab("LOSES_AT: 65536");
    let result = tuned(&lab, "algorithm", "size: [32KiB, 128KiB], algorithm: recursive_doubling");
    assert_eq!((&result["rules"], &result["dropped"][0]["at_bytes"]), (&json!([]), &json!(65536)));
    assert_eq!(
        lab.shell("ls halobench-out/tuned/m; grep -v '^#' halobench-out/tuned/m/env.sh").out,
        "env.sh\n"
    );
}

#[test]
fn a_race_without_time_to_confirm_does_not_advise_the_default() {
    let lab = open_mpi_lab("");
    write_suite(&lab, "size: [32KiB, 128KiB], algorithm: recursive_doubling");
    let budgets = (0..8).map(|step| format!("--set budget={}ms", 500 << step));
    let tune = |budget: String| {
        lab.run(&format!("tune suite.yaml --over algorithm --no-report {budget}")).out
    };
    let answers =
        Vec::from_iter(budgets.map(tune).take_while(|out| !out.contains("1 rule confirmed")));
    assert!(answers.iter().any(|out| out.contains("Cannot tell: the budget ended")), "{answers:?}");
}

#[test]
fn an_algorithm_that_reorders_operands_gets_a_rule_only_if_the_suite_names_it() {
    let lab = open_mpi_lab("LOSES_AT: 131072");
    build_plain(&lab, "mpicc.openmpi");
    let others = "exclude: {algorithm: [basic_linear, nonoverlapping, rabenseifner]}";
    // The site forces recursive doubling, so only `ring` can win.
    lab.write(
        "site.yaml",
        lab.read("site.yaml").replace("LOSES_AT", &format!("{DYNAMIC}: 1, {FORCED}: 3, LOSES_AT")),
    );
    let result = tuned(&lab, "algorithm", &format!("size: 128KiB, algorithm: all, {others}"));
    assert_eq!(
        (&result["rules"], &result["withheld"][0]["algorithm"]),
        (&json!([]), &json!("ring"))
    );
    write_suite(&lab, "size: 128KiB, algorithm: ring");
    lab.run("tune suite.yaml --over algorithm --no-report").exits(0).prints("not commutative");
    assert_eq!(
        ["", &format!(". {SCRIPT}")].map(|before| plain(
            &lab,
            before,
            &format!("{OPEN_MPIRUN} -n 2"),
            "order"
        )),
        ["y", "n"]
    );
}

#[test]
fn a_winning_variable_is_written_with_all_that_it_needs() {
    for fixed in [format!("{DYNAMIC}: 1, FIXED: \"it's $HOME\""), "FIXED: \"it's $HOME\"".into()] {
        let lab = open_mpi_lab("");
        let result = tuned(
            &lab,
            &format!("env.{FORCED}"),
            &format!("size: [32KiB, 128KiB], env: {{{FORCED}: [3, 4], {fixed}}}"),
        );
        assert_eq!(
            (&result["overall"]["best"][format!("env.{FORCED}")], &result["edges"]),
            (&json!("3"), &json!([]))
        );
        assert!(
            lab.number("SELECT count(*) FROM results WHERE size = 65536") >= 12.0,
            "it is confirmed between the sizes too"
        );
        build_plain(&lab, "mpicc.openmpi");
        assert_eq!(
            plain(
                &lab,
                &format!(". {SCRIPT}; echo $FIXED"),
                &format!("{OPEN_MPIRUN} -n 2"),
                "65536"
            ),
            "it's $HOME\ny"
        );
        assert!(lab.read("halobench-out/tuned.yaml").contains(DYNAMIC));
        assert!(
            lab.read("halobench-out/tuned/m/mca-params.conf")
                .contains("\ncoll_tuned_use_dynamic_rules = 1\n")
        );
    }
}

#[test]
fn a_winner_at_the_edge_of_the_values_is_pointed_out() {
    let lab = Lab::with_site(&format!("mpi: {{m: {{{MPICH}}}}}"));
    lab.script("app", "case ${LIMIT-} in 2k) echo t 70;; 16k) echo t 50;; *) echo t 100;; esac");
    lab.write(
        "suite.yaml",
        format!(
            "{{{TIMED_APP}, sweep: {{program: app, ranks: 1, env: {{LIMIT: [512, 2k, 16k]}}}}}}"
        ),
    );
    lab.run("tune suite.yaml --over env.LIMIT --no-report")
        .exits(0)
        .prints("the largest value of env.LIMIT");
    let within =
        lab.run("tune suite.yaml --over env.LIMIT --set env.LIMIT=2k,16k,64k --no-report").exits(0);
    assert!(!within.out.contains("edge") && lab.read(SCRIPT).ends_with("export LIMIT=16k\n"));
}
