//! The Jacobi sweep against a plain copy, and `p2p` against a plain ping-pong and Intel's own benchmark.

use std::env;

use crate::support::{Lab, OPEN_MPI};
use crate::{lab, show};

pub fn jacobi_on(backend: &str, size: usize, repeats: u32) {
    let lab = lab();
    lab.sweep(&format!("{{repeats: {repeats}, timeout: 3m, sweep: {{workload: jacobi, backend: {backend}, ranks: 1, size: {size}, dtype: [f32, f64], iters: 30}}}}")).exits(0);
    let sql = "SELECT dtype, round(median(sweep.value)), round(median(copy.value)), round(median(sweep.value / copy.value), 3)
               FROM results JOIN metrics sweep ON sweep.result = id JOIN metrics copy ON copy.result = id
               WHERE sweep.name = 'memory_gbps' AND copy.name = 'copy_gbps' GROUP BY dtype";
    show(
        &format!("Jacobi on {backend}, one rank, {size}²: dtype, sweep GB/s, copy GB/s, ratio"),
        lab.query(sql),
    );
}

pub fn jacobi() {
    jacobi_on("host", 4096, 9);
}

/// `p2p` against pingpong.c under Open MPI, in pairs of launches that take turns going first.
pub fn pingpong() {
    let lab = Lab::with_site(&format!("mpi: {{openmpi: {{{OPEN_MPI}}}}}"));
    lab.write("pingpong.c", include_str!("pingpong.c"));
    lab.shell("mpicc.openmpi -O2 pingpong.c -o pingpong").exits(0);
    lab.write(
        "suite.yaml",
        "{repeats: 1, sweep: {workload: p2p, size: {from: 8, to: 4MiB, times: 2}}}",
    );
    for round in 1..=40 {
        let launch =
            "mpirun.openmpi --allow-run-as-root -n 2 --map-by core --bind-to core ./pingpong";
        let ours = format!("$halobench run suite.yaml --no-report --label {round}");
        let mut lines = [
            ours.clone(),
            format!(
                "{launch} > plain.jsonl && $halobench import plain.jsonl --mpi plain --label {round}"
            ),
            format!("{ours} --set pages=huge"),
        ];
        if round % 2 == 0 {
            lines.reverse();
        }
        lines.iter().for_each(|line| drop(lab.shell(line).exits(0)));
    }
    let sql = "WITH means AS (SELECT size, label, pages, (SELECT avg(time_us) FROM samples WHERE result = id) AS mean FROM results WHERE mpi = 'openmpi')
               SELECT size, round(median(plain.time_us), 2), round(median(normal.mean / plain.time_us), 2),
                      round(median(normal.mean - plain.time_us), 2), round(median(huge.mean / plain.time_us), 2)
               FROM results plain JOIN means normal USING (size, label) JOIN means huge USING (size, label)
               WHERE plain.mpi = 'plain' AND normal.pages = 'normal' AND huge.pages = 'huge' GROUP BY size";
    show(
        "Mean latency: bytes, a plain ping-pong in µs, ours over it, ours less it in µs, `pages: huge` over it",
        lab.query(sql),
    );
}

pub fn latency() {
    let Ok(prefix) = env::var("INTEL_MPI") else {
        return show(
            "p2p against IMB: not measured",
            vec![
                "set INTEL_MPI to the prefix of an Intel MPI; `make more-mpis` installs one".into(),
            ],
        );
    };
    let lab = Lab::with_site(&format!("mpi: {{intel: {{prefix: '{prefix}'}}}}"));
    let imb = format!(
        "I_MPI_ROOT='{prefix}' LD_LIBRARY_PATH='{prefix}/lib' PATH='{prefix}/bin':$PATH mpirun -n 2 -genv I_MPI_PIN_DOMAIN core IMB-MPI1 PingPong -msglog 3:20"
    );
    for round in 1..=41 {
        lab.write(
            "suite.yaml",
            "{repeats: 1, sweep: {workload: p2p, size: {from: 8, to: 1MiB, times: 2}}}",
        );
        lab.run(&format!("run suite.yaml --no-report --label {round}")).exits(0);
        lab.shell(&format!(
            "{imb} > imb.log && $halobench import imb.log --mpi imb --label {round}"
        ))
        .exits(0);
    }
    // IMB prints a mean, which a disturbed host puts above our median.
    let sql = "WITH ours AS (SELECT size, label, time_us, (SELECT avg(time_us) FROM samples WHERE result = id) AS mean FROM results WHERE mpi = 'intel')
               SELECT size, round(median(imb.time_us), 2), round(median(mean / imb.time_us), 2), round(median(ours.time_us / imb.time_us), 2)
               FROM ours JOIN results imb USING (size, label) WHERE imb.mpi = 'imb' GROUP BY size";
    show(
        "Latency in back-to-back launches: bytes, IMB PingPong µs, our mean over it, our median over it",
        lab.query(sql),
    );
}
