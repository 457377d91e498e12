//! Halo exchanges against their baselines.

use std::collections::BTreeMap;
use std::time::Instant;

use halobench_model::{is_same_state, median};
use itertools::Itertools;

use crate::support::Lab;
use crate::{lab, setting, show};

/// For each repeat, a time and the core latency that it was measured at.
type Repeats = BTreeMap<i64, (f64, f64)>;
/// By axis, size and halo, such as `x n=64 halo=1`; then by method.
type Points = BTreeMap<String, BTreeMap<String, Repeats>>;

/// By MPI, ranks and data. A row whose state changed while it was measured is left out.
fn times(lab: &Lab) -> BTreeMap<String, Points> {
    let sql = "SELECT mpi || ', ' || ranks || ' ranks, ' || data, axis || ' n=' || size || ' halo=' || halo, method, repeat, time_us, core_latency_ns
               FROM results WHERE status = 'ok' AND core_latency_ns IS NOT NULL";
    let mut times = BTreeMap::<String, Points>::new();
    for row in lab.query(sql) {
        let (side, point, method, repeat, time, latency) = row.split('|').collect_tuple().unwrap();
        let methods = times.entry(side.into()).or_default().entry(point.into()).or_default();
        let row = (time.parse().unwrap(), latency.parse().unwrap());
        methods.entry(method.into()).or_default().insert(repeat.parse().unwrap(), row);
    }
    times
}

/// The time of `over` divided by the sum of those of `under`, as the median over the launches that
/// measured them all in one state of the machine.
fn ratio(over: &Repeats, under: &[&Repeats]) -> f64 {
    let of_launch = |(repeat, &(time, latency)): (&i64, &(f64, f64))| {
        let alike =
            |side: &&Repeats| Some(side.get(repeat).filter(|own| is_same_state(own.1, latency))?.0);
        Some(time / under.iter().map(alike).sum::<Option<f64>>()?)
    };
    median(&over.iter().filter_map(of_launch).collect_vec())
}

fn geometric_mean(ratios: impl Iterator<Item = f64>) -> f64 {
    let logarithms = ratios.filter(|ratio| !ratio.is_nan()).map(f64::ln).collect_vec();
    (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp()
}

pub fn host() {
    let (lab, ranks, repeats) = (lab(), setting("RANKS", "2"), setting("REPEATS", "5"));
    let methods =
        setting("METHODS", "datatype, packed, persistent, neighbor, put, direct, auto, copy");
    let points = "axis: [x, y, z], size: [64, 128, 256, 512], halo: [1, 2]";
    lab.sweep(&format!("repeats: {repeats}\nsweep: {{ranks: [{ranks}], {points}, data: [{}], method: [{methods}]}}", setting("DATA", "static, fresh"))).exits(0);
    for (side, points) in times(&lab) {
        let along =
            |axis: &'static str| points.iter().filter(move |point| point.0.starts_with(axis));
        let line = |(over, under): (&str, &str)| {
            let mean = |axis| {
                geometric_mean(along(axis).map(|(_, own)| ratio(&own[over], &[&own[under]])))
            };
            let [all, x, y, z] = ["", "x", "y", "z"].map(mean);
            format!("{over} / {under}: {all:.2}  (x {x:.2}, y {y:.2}, z {z:.2})")
        };
        let mut lines: Vec<String> =
            [("datatype", "auto"), ("datatype", "direct"), ("auto", "copy")].map(line).into();

        // An x face must be gathered and scattered, as in `copy`, and cross to another core, as a z face does.
        let over_least = along("x").map(|(point, own)| {
            ratio(&own["auto"], &[&own["copy"], &points[&point.replacen('x', "z", 1)]["auto"]])
        });
        let each = over_least.clone().map(|ratio| format!("{ratio:.2}")).join(" ");
        lines.push(format!(
            "x by auto / (x by copy + z by auto): {:.2}  ({each})",
            geometric_mean(over_least)
        ));

        let rivals = points.iter().flat_map(|(point, own)| {
            let singles =
                own.iter().filter(|single| !["auto", "copy"].contains(&single.0.as_str()));
            singles.map(move |(method, times)| {
                (ratio(&own["auto"], &[times]), format!("{point}, {method}"))
            })
        });
        let worst = rivals.filter(|rival| !rival.0.is_nan()).sorted_by(|a, b| b.0.total_cmp(&a.0));
        let worst = worst.take(3).map(|(ratio, place)| format!("{ratio:.2} ({place})")).join(", ");
        lines.push(format!("auto / the best single method, at the worst points: {worst}"));
        show(&format!("Time ratios: {side}"), lines);
    }
}

pub fn gpu() {
    let (lab, backend) = (lab(), setting("GPU", "cuda"));
    let blocks = [
        "ranks: 1, size: [64, 256, 1024], method: [auto, copy], route: staged",
        "ranks: 1, size: 64, method: auto, route: staged, fields: 8",
        "axis: [x, z], size: [64, 256, 1024], method: [auto, direct], route: staged",
        "axis: [x, z], size: [64, 256, 1024], method: packed, route: [staged, pageable, aware]",
    ];
    let blocks: String =
        blocks.iter().map(|block| format!("  - {{backend: {backend}, {block}}}\n")).collect();
    lab.sweep(&format!("repeats: {}\nsweep:\n{blocks}", setting("REPEATS", "3"))).exits(0);
    let sql = "SELECT mpi, ranks, axis, method, route, size, fields, round(median(time_us), 1), max(chosen) FROM results WHERE status = 'ok' GROUP BY 1, 2, 3, 4, 5, 6, 7";
    show("GPU: mpi, ranks, axis, method, route, n, fields, µs", lab.query(sql));
    show("On:", lab.query("SELECT DISTINCT value FROM provenance WHERE name IN ('gpu', 'gpu_driver', 'library', 'cpu')"));
    crate::workloads::jacobi_on(&backend, 16384, 3);
}

/// A rank's peak resident memory, less that of a launch with a tiny field, over what it may take.
pub fn memory() {
    let lab = lab();
    let worker = lab.run("build --mpi openmpi").exits(0).out.trim().to_owned();
    let peak = |size: usize, axis: &str, method: &str| {
        let rank = format!(
            "/usr/bin/time -f %M -a -o peaks '{worker}' --set grid=along --sizes {size} --axis {axis} --method {method} --iters 5"
        );
        lab.shell(&format!("rm -f peaks; mpirun.openmpi --allow-run-as-root -n 2 {rank}")).exits(0);
        lab.read("peaks")
            .lines()
            .map(|kibibytes| kibibytes.parse::<f64>().unwrap() * 1024.0)
            .fold(0.0, f64::max)
    };
    let (n, own) = (512.0_f64, peak(4, "x", "packed"));
    let allowed = 8.0 * ((n + 2.0).powi(2) * (n / 2.0 + 2.0) + 4.0 * 2.0 * n * n);
    let line = |method| {
        let [x, y, z] = ["x", "y", "z"].map(|axis| (peak(512, axis, method) - own) / allowed);
        format!("{method}: x {x:.3}, y {y:.3}, z {z:.3}")
    };
    show(
        "Resident memory over the padded field plus four times the faces, n = 512",
        ["datatype", "packed", "put", "direct", "auto"].map(line).into(),
    );
}

/// A sweep of 24 cases under two MPIs, against 24 launches that do nothing, half under each.
pub fn launches() {
    let lab = lab();
    lab.write(
        "idle.c",
        "#include <mpi.h>\nint main(void) { MPI_Init(0, 0); return MPI_Finalize(); }",
    );
    lab.shell(
        "for mpi in openmpi mpich; do mpicc.$mpi idle.c -o idle.$mpi; done; $halobench build",
    )
    .exits(0);
    let idle = "export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
                for n in $(seq 12); do for mpi in openmpi mpich; do mpirun.$mpi -n 2 ./idle.$mpi || exit; done; done";
    let seconds = |line: &str| {
        let start = Instant::now();
        lab.shell(line).exits(0);
        start.elapsed().as_secs_f64()
    };
    let rounds: Vec<[f64; 2]> =
        (0..5).map(|_| ["$halobench run quick --set repeats=1", idle].map(seconds)).collect();
    let [sweep, idle] =
        [0, 1].map(|side| median(&rounds.iter().map(|round| round[side]).collect::<Vec<_>>()));
    show(
        "`run quick` with one repeat, report included, over 24 idle launches",
        vec![format!("{sweep:.2} s / {idle:.2} s = {:.2}", sweep / idle)],
    );
}
