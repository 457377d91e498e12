//! Weights: what `compare`, `check` and `tune` say of an application's time.

use crate::support::{Lab, OPEN_MPI};

/// A program whose time is 100 µs for `size: 8` and 10 µs for `size: 16`, each times a variable.
const APP: &str = r#"[ $1 = 8 ] && echo "t $((100 * ${RARE:-10} / 10))" || echo "t $((10 * ${COMMON:-10} / 10))""#;

fn lab_with(keys: &str) -> Lab {
    let lab = Lab::with_site(&format!("mpi: {{openmpi: {{{OPEN_MPI}}}}}"));
    lab.script("app", APP);
    let suite = format!(
        r"name: solver
repeats: 3
application_time: 2s
programs: {{app: {{command: './app {{size}}', time: {{pattern: 't (\S+)', unit: us}}}}}}
sweep:
  - {{program: app, ranks: 1, size: 8, weight: 1000, {keys}}}
  - {{program: app, ranks: 1, size: 16, weight: 90000, {keys}}}"
    );
    lab.write("suite.yaml", suite);
    lab
}

fn is_near(figure: &serde_json::Value, expected: f64) -> bool {
    (figure.as_f64().unwrap() / expected - 1.0).abs() < 1e-6
}

#[test]
fn compare_gives_the_time_that_a_change_adds_also_after_a_merge() {
    let lab = lab_with("env: {COMMON: [unset, 15]}");
    lab.run("run suite.yaml").exits(0).prints("the application spends 0.450 s more");
    lab.run("merge halobench-out/results.db --db merged.db").exits(0);
    for database in ["", "--db merged.db"] {
        let compare = format!("compare --by env.COMMON --baseline unset {database}");
        lab.run(&compare).exits(3).prints("of its run, mostly in");
        let overall = lab.run(&format!("{compare} --format json")).json()["overall"][0].take();
        // The calls take 0.1 s and 0.9 s. The geometric mean of their ratios would be 1.22.
        assert!(is_near(&overall["ratio"], 1.45), "{overall}");
        let added = &overall["application"];
        assert!(is_near(&added["added_s"], 0.45) && is_near(&added["share"], 0.225), "{added}");
        assert!(added["low_s"].as_f64() < Some(0.45) && added["high_s"].as_f64() > Some(0.45));
    }
    lab.run("compare --by env.COMMON --baseline unset --where size=16")
        .prints("leaves out 1 of its 2 calls");
}

#[test]
fn what_the_weights_leave_out_is_said() {
    let lab = lab_with("env: {RARE: [unset, 20]}");
    lab.write("suite.yaml", lab.read("suite.yaml").replace("weight: 1000, ", ""));
    lab.run("run suite.yaml --no-report").exits(0).prints("ignores 1 point without a `weight`");
    lab.run("compare --by env.RARE --baseline unset").exits(3).prints("over 1 weighted point,");
    lab.run("export").exits(0).says("cannot hold the weights of run 1");
    assert_eq!(lab.run("export --format jsonl").exits(0).err, "");
}

#[test]
fn tune_prefers_what_helps_the_application() {
    // By the geometric mean, a third of the rare call's time would beat 70% of the common one's.
    let lab = lab_with("env: {CHOICE: [unset, RARE=3, COMMON=7]}");
    lab.script("app", &format!("export $CHOICE > /dev/null\n{APP}"));
    let tuned = lab.run("tune suite.yaml --over env.CHOICE --format json").exits(0).json();
    assert_eq!(tuned["overall"]["best"]["env.CHOICE"], "COMMON=7", "{tuned}");
    assert!(is_near(&tuned["overall"]["application"]["added_s"], -0.27), "{tuned}");
    lab.run("best --over env.CHOICE").prints("the application spends 0.270 s less");
}

#[test]
fn check_says_what_a_regression_costs() {
    let mut lab = lab_with("");
    for _ in 0..6 {
        lab.run("run suite.yaml --set repeats=1 --no-report").exits(0);
    }
    lab.run("check").exits(0);
    lab.set("COMMON", 20);
    lab.run("run suite.yaml --set repeats=1 --no-report").exits(0);
    lab.run("check").exits(3).prints("the application spends 0.90").prints("45% of its run");
}

#[test]
fn a_weight_is_one_positive_number() {
    let lab = Lab::with_both_mpis();
    for weight in ["0", "-3", "often", ".inf", "[1, 2]"] {
        lab.write("suite.yaml", format!("sweep: {{workload: p2p, size: 8, weight: {weight}}}"));
        lab.run("plan suite.yaml").exits(2).says("weight");
    }
    lab.write("suite.yaml", "{application_time: 3s, sweep: {workload: p2p, size: 8}}");
    lab.run("plan suite.yaml").exits(2).says("weight");
}
