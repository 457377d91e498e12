//! What halobench writes beside its usual tables: JUnit, OpenMetrics, Markdown and a plan.

use serde_json::json;

use crate::answers::two_builds;
use crate::support::Lab;
use crate::verdicts::import;

#[test]
fn compare_writes_a_junit_test_for_each_point() {
    let lab = two_builds(true);
    let counts = |baseline: &str, status| {
        let xml =
            lab.run(&format!("compare --baseline {baseline} --format junit")).exits(status).out;
        ["<testcase", "<failure", "<error"].map(|tag| xml.matches(tag).count())
    };
    assert_eq!(counts("old", 1), [25, 0, 1]);
    assert_eq!(counts("new", 3)[..2], [25, 24]);
}

#[test]
fn openmetrics_are_in_base_units_with_verdicts_and_age() {
    let lab = two_builds(true);
    let text = lab.run("export --format openmetrics").exits(0).out;
    let value = |name: &str, labels: &[&str]| {
        let fits = |line: &&str| {
            line.starts_with(&format!("halobench_{name}{{"))
                && labels.iter().all(|label| line.contains(label))
        };
        let [line] = text.lines().filter(fits).collect::<Vec<_>>()[..] else {
            panic!("{name} in {text}")
        };
        line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()
    };
    let point = ["mpi=\"new\"", "axis=\"z\"", "size=\"64\"", "halo=\"1\""];
    let seconds = value("time_seconds", &point);
    assert!((seconds / 33.1e-6 - 1.0).abs() < 0.011);
    assert!((value("bandwidth_bytes_per_second", &point) * seconds / 65536.0 - 1.0).abs() < 1e-3);
    assert_eq!(value("verdict", &[&point[..], &["verdict=\"faster\""]].concat()), 1.0);
    assert_eq!(value("run_rows", &["status=\"wrong\""]), 8.0);
    assert!((0.0..600.0).contains(&value("run_age_seconds", &[])) && text.ends_with("# EOF\n"));
}

#[test]
fn markdown_keeps_underscores_and_bars_as_text() {
    let lab = Lab::new();
    import(&lab, ["a_b_c|d", "e"].map(|name| (json!({"mpi": name, "size": 8}), 5.0)));
    lab.run("show --format markdown").exits(0).prints(r"| a\_b\_c\|d |");
}

#[test]
fn plan_claims_no_key_for_the_cases_that_lack_it() {
    let lab = Lab::with_both_mpis();
    lab.write("suite.yaml", "sweep: [{axis: z, size: 8}, {workload: p2p, size: 8}]");
    let plan = lab.run("plan suite.yaml").exits(0).out;
    let (of_all, of_some) = plan.lines().nth(1).unwrap().split_once(", and ").unwrap();
    assert!(
        of_all.contains("ranks=2") && !of_all.contains("axis") && of_some.contains("axis=z"),
        "{plan}"
    );
}
