//! The gains that `tune-collectives` states, against those of a plain C program under its `env.sh`.

use std::collections::BTreeMap;
use std::env;
use std::time::Instant;

use crate::support::{Lab, OPEN_MPI};
use crate::{setting, show};

/// Each has a launch of its own, because one's temporary buffers change what `malloc` costs the next.
const OPERATIONS: &str =
    "allreduce bcast reduce reduce_scatter_block allgather alltoall gather scatter";

/// The geometric mean of the ratios with these logarithms, and about its 95% interval.
fn interval(logs: &[f64]) -> [f64; 3] {
    let (count, mean) = (logs.len() as f64, logs.iter().sum::<f64>() / logs.len() as f64);
    let error =
        (logs.iter().map(|log| (log - mean).powi(2)).sum::<f64>() / (count - 1.0) / count).sqrt();
    [0.0, -2.2, 2.2].map(|errors| (mean + errors * error).exp())
}

fn spelled([ratio, low, high]: [f64; 3]) -> String {
    format!("{ratio:.2} ({low:.2} to {high:.2})")
}

/// HALOBENCH_SITE must have one MPI build, to which MPICC and MPIRUN belong. KEEP names a folder for the results.
pub fn rules() {
    let lab = match env::var_os("HALOBENCH_SITE") {
        Some(_) => Lab::new(),
        None => Lab::with_site(&format!("mpi: {{openmpi: {{{OPEN_MPI}}}}}")),
    };
    let (ranks, start) = (setting("RANKS", "2"), Instant::now());
    let tuned = lab
        .run(&format!("tune tune-collectives --over algorithm --set ranks={ranks} --format json"))
        .json();
    let seconds = start.elapsed().as_secs();
    if let Ok(folder) = env::var("KEEP") {
        lab.shell(&format!("cp -r halobench-out/results.db halobench-out/report.html halobench-out/tuned '{folder}'")).exits(0);
    }

    lab.write("plain.c", include_str!("collectives.c"));
    lab.shell(&format!("{} -O2 plain.c -o plain", setting("MPICC", "mpicc.openmpi"))).exits(0);
    let launch = format!(
        "for op in {OPERATIONS}; do {} -n {ranks} ./plain $op; done",
        setting("MPIRUN", "mpirun.openmpi --allow-run-as-root --bind-to core")
    );
    let mut logs = BTreeMap::<(String, u64), Vec<f64>>::new();
    for repeat in 0..setting("REPEATS", "12").parse().unwrap() {
        let mut sides = [(-1.0, ""), (1.0, ". halobench-out/tuned/*/env.sh; ")];
        sides.rotate_left(repeat % 2);
        for (sign, source) in sides {
            for line in lab.shell(&format!("{source}{launch}")).exits(0).out.lines() {
                let [op, bytes, time] = Vec::from_iter(line.split(' '))[..] else {
                    panic!("{line}")
                };
                let own = logs.entry((op.into(), bytes.parse().unwrap())).or_default();
                own.resize(repeat + 1, 0.0);
                own[repeat] += sign * time.parse::<f64>().unwrap().ln();
            }
        }
    }

    let row = |rule: &serde_json::Value| {
        let (op, points) = (rule["op"].as_str().unwrap(), rule["points"].as_array().unwrap());
        let own = Vec::from_iter(
            points.iter().map(|point| &logs[&(op.into(), point["size"].as_u64().unwrap_or(0))]),
        );
        let by_repeat = Vec::from_iter(
            (0..own[0].len())
                .map(|repeat| own.iter().map(|logs| logs[repeat]).sum::<f64>() / own.len() as f64),
        );
        let stated = ["ratio", "low", "high"].map(|name| rule[name].as_f64().unwrap());
        format!(
            "{op}|{}|{}|{}|{}|{}",
            rule["from_bytes"],
            rule["to_bytes"],
            rule["algorithm"],
            spelled(stated),
            spelled(interval(&by_repeat))
        )
    };
    let heading = format!(
        "tune-collectives on {ranks} ranks, {seconds} s: each rule's stated ratio, and the plain program's"
    );
    show(&heading, tuned["rules"].as_array().unwrap().iter().map(row).collect());
    let mut all = Vec::from_iter(logs.iter().map(|(point, logs)| (point, interval(logs))));
    all.sort_by(|a, b| a.1[0].total_cmp(&b.1[0]));
    let losses = all.iter().filter(|own| own.1[1] > 1.05).count();
    let ends = all[..3].iter().chain(&all[all.len() - 8..]);
    show(
        &format!(
            "The best and the worst of the plain program's {} points, of which {losses} lose by more than 5%",
            all.len()
        ),
        ends.map(|((op, bytes), own)| format!("{op}|{bytes}|{}", spelled(*own))).collect(),
    );
}
