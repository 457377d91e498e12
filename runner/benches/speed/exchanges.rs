//! Halo exchanges against their baselines.

use std::collections::BTreeMap;
use std::time::Instant;

use halobench_model::median;

use crate::support::Lab;
use crate::{lab, setting, show};

/// By MPI, ranks and data; then by point; then by method: each repeat's time.
type Times = BTreeMap<String, BTreeMap<String, BTreeMap<String, BTreeMap<i64, f64>>>>;

fn times(lab: &Lab) -> Times {
    let sql = "SELECT mpi || ', ' || ranks || ' ranks, ' || data, axis || ' n=' || size || ' halo=' || halo, method, repeat, time_us
               FROM results WHERE status = 'ok'";
    let mut times = Times::new();
    for row in lab.query(sql) {
        let [side, point, method, repeat, time] = row.split('|').collect::<Vec<_>>()[..] else {
            unreachable!()
        };
        let repeats = times
            .entry(side.into())
            .or_default()
            .entry(point.into())
            .or_default()
            .entry(method.into())
            .or_default();
        repeats.insert(repeat.parse().unwrap(), time.parse().unwrap());
    }
    times
}

/// The median over launches of the ratio within a launch.
fn ratio(methods: &BTreeMap<String, BTreeMap<i64, f64>>, over: &str, under: &str) -> f64 {
    median(
        &methods[over]
            .iter()
            .map(|(repeat, time)| time / methods[under][repeat])
            .collect::<Vec<_>>(),
    )
}

pub fn host() {
    let (lab, ranks, repeats) = (lab(), setting("RANKS", "2"), setting("REPEATS", "5"));
    let methods =
        setting("METHODS", "datatype, packed, persistent, neighbor, put, direct, auto, copy");
    let points = "axis: [x, y, z], size: [64, 128, 256, 512], halo: [1, 2]";
    lab.sweep(&format!("repeats: {repeats}\nsweep: {{ranks: [{ranks}], {points}, data: [{}], method: [{methods}]}}", setting("DATA", "static, fresh"))).exits(0);
    for (side, points) in times(&lab) {
        let mean = |over, under, axis: &str| {
            let logarithms: Vec<f64> = points
                .iter()
                .filter(|point| point.0.starts_with(axis))
                .map(|point| ratio(point.1, over, under).ln())
                .collect();
            (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp()
        };
        let line = |(over, under)| {
            let [all, x, y, z] = ["", "x", "y", "z"].map(|axis| mean(over, under, axis));
            format!("{over} / {under}: {all:.2}  (x {x:.2}, y {y:.2}, z {z:.2})")
        };
        let rivals = points.iter().flat_map(|(point, methods)| {
            let singles =
                methods.keys().filter(|method| !["auto", "copy"].contains(&method.as_str()));
            singles
                .map(move |method| (ratio(methods, "auto", method), format!("{point}, {method}")))
        });
        let (worst, place) = rivals.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
        let mut lines: Vec<String> =
            [("datatype", "auto"), ("datatype", "direct"), ("auto", "copy")].map(line).into();
        lines.push(format!("auto / the best single method, at worst: {worst:.2}  ({place})"));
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
