//! What a new user meets: `init`, `schema`, the bundled suites, help, the docs' examples, and errors.

use crate::support::Lab;

#[test]
fn init_writes_files_that_work_and_overwrites_nothing() {
    let lab = Lab::new();
    lab.run("init").exits(0);
    let plan = lab.run("plan suite.yaml --site site.yaml --format json").exits(0).json();
    assert_eq!(plan["mpis"], serde_json::json!(["openmpi", "mpich"]));
    lab.write("suite.yaml", "mine");
    lab.run("init").exits(1);
    assert_eq!(lab.read("suite.yaml"), "mine");
}

#[test]
fn every_bundled_suite_plans_and_fits_the_schema() {
    let lab = Lab::new();
    let schema = jsonschema::validator_for(&lab.run("schema").json()).unwrap();
    let fits = |yaml: &str| {
        schema.is_valid(
            &serde_saphyr::from_str_with_options(
                yaml,
                serde_saphyr::options! { strict_booleans: true },
            )
            .unwrap(),
        )
    };
    let suites = lab.run("suites --format json").json();
    let names: Vec<&str> = suites["suites"]
        .as_array()
        .unwrap()
        .iter()
        .map(|suite| suite["name"].as_str().unwrap())
        .collect();
    assert!(
        ["quick", "nightly", "compare-mpi", "methods", "gpu", "scaling", "tile-put"]
            .iter()
            .all(|name| names.contains(name))
    );
    for name in names {
        let plan = lab.run(&format!("plan {name} --format json")).exits(0).json();
        assert!(
            plan["cases"].as_array().unwrap().iter().all(|case| case["skipped"].is_null()),
            "{name}"
        );
        assert!(fits(&lab.run(&format!("suites {name}")).out), "{name}");
    }
    assert!(!fits("sweep: {sise: 8}") && !fits("sweep: {size: 8, axis: w}"));
    assert!(jsonschema::is_valid(
        &lab.run("schema site").json(),
        &serde_json::json!({"mpi": {"a": {"prefix": "/x"}}})
    ));
}

#[test]
fn bad_input_exits_2_and_writes_nothing() {
    let lab = Lab::new();
    lab.sweep("name: x\nsweep:\n  - size: 8\n    metod: put\n")
        .exits(2)
        .says("line 4")
        .says("    metod: put")
        .says("did you mean `method`");
    lab.run("run quik").exits(2).says("did you mean `quick`");
    lab.run("run missing.yaml").exits(2).says("missing.yaml");
    lab.run("run quick --set size=0").exits(2);
    lab.run("run quick --mpi mpihc").exits(2).says("did you mean `mpich`");
    for (site, cause) in [
        ("mpi: {a: {lancher: x}}", "did you mean `launcher`"),
        ("mpi: {a: {env: {UCX_TLS: self,sm}}}", "quote a value"),
        ("oversubscribe: maybe", "neither"),
    ] {
        lab.write("site.yaml", site);
        lab.run("run quick --site site.yaml").exits(2).says(cause);
    }
    assert!(!lab.path("halobench-out").exists());
}

#[test]
fn a_closed_pipe_and_no_color_are_respected() {
    let lab = Lab::new();
    lab.write("suite.yaml", "sweep: {size: {from: 8, to: 9000, step: 1}}");
    assert_eq!(lab.shell("set -o pipefail; $halobench plan suite.yaml | head -1").exits(0).err, "");
    let on_a_terminal = |variables| {
        lab.shell(&format!(
            "env -u NO_COLOR TERM=xterm {variables} script -qc '$halobench suites' /dev/null"
        ))
        .out
        .contains('\x1b')
    };
    assert!(on_a_terminal("") && !on_a_terminal("NO_COLOR=1"));
}
