//! Large suites and large databases: time and peak memory at two sizes, to show how they grow.

use std::fs::File;
use std::io::{BufWriter, Write};

use crate::support::Lab;
use crate::{lab, show};

fn cost(lab: &Lab, arguments: &str) -> String {
    lab.shell(&format!("/usr/bin/time -f '%e %M %x' -o cost $halobench {arguments} > /dev/null"));
    let [seconds, kibibytes, status] = lab
        .read("cost")
        .lines()
        .last()
        .unwrap()
        .split(' ')
        .map(|word| word.parse().unwrap())
        .collect::<Vec<f64>>()[..]
    else {
        unreachable!()
    };
    format!("{seconds:.2} s, {:.0} MB, exit {status}", kibibytes * 1024.0 / 1e6)
}

pub fn plan() {
    let lab = lab();
    let sizes = |count: u64| {
        format!(
            "sweep: {{axis: [x, y, z, faces], halo: [1, 2, 3, 4, 5], size: {{from: 16, to: {}, step: 1}}}}",
            15 + count / 20
        )
    };
    let bomb: String = (1..12)
        .map(|n| format!("x-{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(", ")))
        .collect();
    let rules = String::from_iter(
        (0..10_000).map(|n| format!("{{size: {}, halo: {}}}, ", 16 + n / 2, 1 + n % 2)),
    );
    let suites = [
        ("50,000 cases", sizes(50_000)),
        ("100,000 cases", sizes(100_000)),
        ("a million cases", sizes(1_000_000)),
        (
            "100,000 cases and 10,000 rules",
            sizes(100_000).replace("{axis", &format!("{{exclude: [{rules}], axis")),
        ),
        ("100,000 ranks", "sweep: {ranks: 100000, axis: [faces, all], size: 20000}".into()),
        (
            "a million and one cases",
            "sweep: [{size: {from: 1, to: 1000000, step: 1}, dims: 2}, {size: 8}]".into(),
        ),
        ("an alias bomb", format!("x-0: &a0 [1]\n{bomb}sweep: {{size: *a11}}")),
    ];
    let line = |(name, suite): (&str, String)| {
        lab.write("suite.yaml", suite);
        format!("{name}: {}", cost(&lab, "plan suite.yaml"))
    };
    show("plan", suites.map(line).into());
}

/// 137 cases under two MPIs, ten repeats: 2,740 rows a night.
fn write_nights(lab: &Lab, nights: std::ops::Range<i64>) {
    let (mut out, mut random) = (
        BufWriter::new(File::create(lab.path("nights.jsonl")).unwrap()),
        fastrand::Rng::with_seed(1),
    );
    for night in nights {
        let started = jiff::Timestamp::from_second(1_700_000_000 + night * 86_400).unwrap();
        for (case, mpi, repeat) in
            (0..2740).map(|row| (row / 20, ["old", "new"][row / 10 % 2], row % 10 + 1))
        {
            let (axis, halo, size) =
                (["x", "y", "z", "faces"][case % 4], case / 4 % 5 + 1, 32 << (case / 20));
            let time = f64::from(size * size) * halo as f64 / 300.0 * (1.0 + 0.1 * random.f64());
            let mean = time * (1.0 + 0.1 * random.f64());
            let keys = format!(
                r#""axis":"{axis}","halo":{halo},"size":{size},"repeat":{repeat},"time_us":{time},"metrics":{{"mean_us":{{"value":{mean},"unit":"us"}}}}"#
            );
            writeln!(
                out,
                r#"{{"run":{},"started":"{started}","machine":"m","mpi":"{mpi}",{keys}}}"#,
                night + 1
            )
            .unwrap();
        }
    }
}

fn many_runs() {
    let line = |runs: i64| {
        let (lab, night) = (Lab::new(), |run: i64| {
            jiff::Timestamp::from_second(1_700_000_000 + run * 3600).unwrap()
        });
        let rows = (0..runs).map(|run| {
            format!("{{\"started\": \"{}\", \"size\": 8, \"time_us\": 1}}\n", night(run))
        });
        lab.write("runs.jsonl", String::from_iter(rows));
        format!(
            "{runs} runs: {}; again: {}",
            cost(&lab, "import runs.jsonl"),
            cost(&lab, "import runs.jsonl")
        )
    };
    show("import", [2000, 20_000, 200_000].map(line).into());
}

pub fn database() {
    many_runs();
    let lab = Lab::new();
    for nights in [0..365, 365..730] {
        let rows = nights.end * 2740;
        write_nights(&lab, nights);
        let commands = [
            "import nights.jsonl",
            "runs",
            "show",
            "compare --by mpi --baseline old",
            "check",
            "report",
            "report --run all",
        ];
        show(
            &format!("A database of {rows} rows"),
            commands.map(|command| format!("{command}: {}", cost(&lab, command))).into(),
        );
    }
}
