//! Host exchanges against PETSc, `packed` against `datatype`, several fields against one, and the
//! search among grids.

use std::time::Instant;

use halobench_model::median;
use itertools::Itertools;

use crate::support::{Lab, OPEN_MPI, repository};
use crate::{lab, setting, show};

/// Each `point` with the median, over the repeats, of the time of the row that meets `over` divided by
/// that of the row that meets `under`. All three are SQL expressions.
pub fn ratios(lab: &Lab, point: &str, over: &str, under: &str) -> Vec<(String, f64)> {
    let sides = format!("max(iif({over}, time_us, NULL)) / max(iif({under}, time_us, NULL))");
    let repeats = format!(
        "SELECT {point} AS point, min(id) AS id, {sides} AS ratio FROM results GROUP BY 1, repeat"
    );
    let rows =
        lab.query(&format!("SELECT point, median(ratio) FROM ({repeats}) GROUP BY 1 ORDER BY 1"));
    let pair = |row: &String| {
        row.split_once('|').map(|(point, ratio)| (point.into(), ratio.parse().unwrap()))
    };
    rows.iter().filter_map(pair).collect()
}

pub fn lines(ratios: &[(String, f64)]) -> Vec<String> {
    ratios.iter().map(|(point, ratio)| format!("{point}: {ratio:.2}")).collect()
}

fn geometric_mean<'a>(ratios: impl Iterator<Item = &'a (String, f64)>) -> f64 {
    let logarithms = ratios.map(|entry| entry.1.ln()).collect_vec();
    (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp()
}

/// Debian builds PETSc with Open MPI.
pub fn petsc() {
    let lab = Lab::with_site(&format!("mpi: {{openmpi: {{{OPEN_MPI}}}}}"));
    let source = repository().join("runner/benches/speed/petsc_halo.c");
    let points = "axis: [x, y, z], size: [64, 128, 256, 512], halo: [1, 2]";
    lab.sweep(&format!(
        r#"repeats: {}
timeout: 3m
programs:
  petsc:
    build: $MPICC -O2 '{}' $(pkg-config --cflags --libs petsc) -o petsc_halo
    command: [./petsc_halo, "{{size}}", "{{axis}}", "{{halo}}"]
    time: {{pattern: 'best: (\S+) us', unit: us}}
sweep:
  - {{program: petsc, {points}}}
  - {{method: [auto, packed], {points}}}"#,
        setting("REPEATS", "3"),
        source.display()
    ))
    .exits(0);
    let point = "printf('%s n=%3d halo=%s', coalesce(axis, parameters ->> 'axis'), size, coalesce(halo, parameters ->> 'halo'))";
    for method in ["auto", "packed"] {
        let all = ratios(&lab, point, "program = 'petsc'", &format!("method = '{method}'"));
        let [mean, x, y, z] = ["", "x", "y", "z"]
            .map(|axis| geometric_mean(all.iter().filter(|own| own.0.starts_with(axis))));
        show(
            &format!("PETSc over `{method}`: {mean:.2}  (x {x:.2}, y {y:.2}, z {z:.2})"),
            lines(&all),
        );
    }
}

pub fn packed() {
    let lab = lab();
    let block = "axis: z, size: [32, 64, 128, 256, 512], halo: [1, 2], method: [datatype, packed]";
    lab.sweep(&format!("{{repeats: {}, sweep: {{{block}}}}}", setting("REPEATS", "9"))).exits(0);
    let point = "printf('%s n=%3d halo=%d', mpi, size, halo)";
    show(
        "`packed` over `datatype` on z faces",
        lines(&ratios(&lab, point, "method = 'packed'", "method = 'datatype'")),
    );
}

pub fn fields() {
    let lab = lab();
    let block =
        "axis: z, size: [16, 256], method: auto, fields: [1, 8], layout: [separate, interleaved]";
    lab.sweep(&format!("{{repeats: {}, sweep: {{{block}}}}}", setting("REPEATS", "9"))).exits(0);
    let mut all =
        ratios(&lab, "printf('%s n=%3d %s', mpi, size, layout)", "fields = 8", "fields = 1");
    all.iter_mut().for_each(|entry| entry.1 /= 8.0);
    show("The time for each of 8 fields over that for one, with `auto` on z faces", lines(&all));
}

/// What `tune` chooses in its three minutes, against the best of a sweep of every candidate.
pub fn grids() {
    let lab = Lab::with_site(&format!("mpi: {{openmpi: {{{OPEN_MPI}}}}}"));
    let methods = "datatype,packed,persistent,neighbor,put,shift,direct,auto";
    let suite = format!(
        "decompose --no-report --set ranks={} --set method={methods}",
        setting("RANKS", "2")
    );
    lab.run("build").exits(0);
    let start = Instant::now();
    let tuned = lab
        .run(&format!("tune {suite} --over grid,method --set budget=150s --format json"))
        .exits(0)
        .json();
    let seconds = start.elapsed().as_secs_f64();
    lab.run(&format!("run {suite} --set repeats={}", setting("REPEATS", "7"))).exits(0);
    let times = lab.query(
        "SELECT grid || ' ' || method, time_us FROM results WHERE run = 2 AND status = 'ok'",
    );
    let times = times.iter().filter_map(|row| row.split_once('|')).into_group_map();
    let time =
        |name: &str| median(&times[name].iter().map(|time| time.parse().unwrap()).collect_vec());
    let best = times.keys().min_by(|a, b| time(a).total_cmp(&time(b))).unwrap();
    let chosen =
        ["grid", "method"].map(|key| tuned["overall"]["best"][key].as_str().unwrap()).join(" ");
    let line = format!(
        "{chosen} after {seconds:.0} s takes {:.2} times as long as {best}",
        time(&chosen) / time(best)
    );
    show(&format!("`tune` among {} grids and methods", times.len()), vec![line]);
}
