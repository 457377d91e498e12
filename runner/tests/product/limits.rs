//! The largest inputs fit the memory that the docs promise. `make bench` has their speed.

use crate::support::Lab;

const MAX_BYTES: f64 = 500e6;

#[track_caller]
fn fits(lab: &Lab, arguments: &str) {
    lab.shell(&format!("/usr/bin/time -f %M -o peak $halobench {arguments} > /dev/null")).exits(0);
    let peak = lab.read("peak").trim().parse::<f64>().unwrap() * 1024.0;
    assert!(peak < MAX_BYTES, "{arguments} took {peak} bytes");
}

#[test]
fn a_plan_of_a_million_cases_with_thousands_of_rules() {
    let lab = Lab::new();
    let rules =
        String::from_iter((1..5000).map(|size| format!("    - {{size: {size}, halo: 2}}\n")));
    lab.write("suite.yaml", format!("sweep:\n  workload: [halo]\n  axis: x\n  halo: [1, 2]\n  size: {{from: 1, to: 500000, step: 1}}\n  dims: 2\n  exclude:\n{rules}"));
    fits(&lab, "plan suite.yaml");
}

#[test]
fn a_report_on_two_million_rows() {
    let lab = Lab::new();
    let row = |n: usize| {
        format!(
            "{{\"mpi\": \"m{}\", \"size\": {}, \"time_us\": {}}}\n",
            n % 2,
            8 + n / 10,
            5 + n % 10
        )
    };
    lab.write("night.jsonl", String::from_iter((0..2000).map(row)));
    lab.run("import night.jsonl").exits(0);
    let copies = "WITH RECURSIVE night(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM night WHERE n < 1000)
        INSERT INTO runs (id, uid, machine, started, suite) SELECT n, n, machine, strftime('%FT%TZ', '2020-01-01', n || ' days'), suite FROM night, runs;
        INSERT INTO outcomes (run, case_id, mpi, repeat, status, time_us) SELECT runs.id, case_id, mpi, repeat, status, time_us FROM runs CROSS JOIN outcomes WHERE runs.id > 1 AND run = 1";
    lab.database().execute_batch(copies).unwrap();
    fits(&lab, "report --run all");
    assert!(
        lab.read("halobench-out/report.html").contains("Verdicts and failures cover all 1000 runs")
    );
}
