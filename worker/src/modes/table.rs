//! Table mode, in which the worker runs without the runner. It prints a table in the layout of
//! OpenPFC's halo bandwidth program, so that scripts written for that program can read it.

use std::cell::RefCell;
use std::process::ExitCode;

use halobench_model::protocol::{Awareness, Measured, Provenance, USUAL_SAMPLING};
use halobench_model::{
    Backend, Case, Count, InvalidInput, Key, Route, Setting, Status, Traffic, invalid,
};

use super::arguments::TableRequest;
use crate::measure::{AgreedStart, disturbance};
use crate::ranks::{World, gather_provenance, print_line};
use crate::workloads;
use crate::workloads::Options;

pub fn run(world: &World, request: &TableRequest) -> ExitCode {
    let leader = world.comm.rank() == 0;
    let cases = match cases(world, request) {
        Ok(cases) => cases,
        Err(error) => {
            if leader {
                eprintln!("halobench-worker: {error}");
            }
            return ExitCode::from(2);
        }
    };
    let first = &cases[0];
    let provenance =
        gather_provenance(world, &[first.backend], &Default::default(), &Default::default());
    if request.mpi_info {
        provenance.iter().flat_map(mpi_info).for_each(|line| print_line(&line));
        return ExitCode::SUCCESS;
    }
    if let Err(failure) = world.space(first.backend) {
        if leader {
            eprintln!("halobench-worker: {}", failure.reason);
        }
        return ExitCode::FAILURE;
    }
    provenance
        .iter()
        .flat_map(|provenance| header(provenance, first))
        .for_each(|line| print_line(&line));

    // MPI counts as GPU-aware only if the user passes `--route aware`. Testing it could crash this
    // process; only the runner can afford that, by using a separate launch.
    let awareness = Awareness {
        aware: first.route == Route::Aware,
        evidence: "pass --route aware if it is".into(),
    };
    let options = Options {
        core_latency_probe: None,
        agreed_start: (!world.comm.is_oversubscribed)
            .then(|| RefCell::new(AgreedStart::new(world))),
        oversubscribe: true,
        awareness: [(first.backend, awareness)].into(),
        print_field: request.print_field,
        patterns: Default::default(),
        sampling: USUAL_SAMPLING,
        timeout: None,
    };
    let (mut status, mut warned) = (ExitCode::SUCCESS, false);
    for case in &cases {
        let outcome = workloads::run(world, case, None, &options);
        if outcome.as_ref().is_err_and(|failure| failure.status.failed()) {
            status = ExitCode::FAILURE;
        }
        let n = case.size.first();
        match outcome {
            _ if !leader => {}
            Ok(measured) => {
                let traffic = case.traffic().unwrap_or_default();
                if traffic.send_bytes == 0 && !std::mem::replace(&mut warned, true) {
                    let (grid, axis, method) = (case.exact_grid(), case.axis, case.method);
                    eprintln!(
                        "halobench-worker: warning: on the grid {grid} with axis {axis} and method {method}, no bytes go to another rank"
                    );
                }
                let lost_cores = disturbance::of_cores(&measured);
                for cause in measured.disturbances.iter().chain(&lost_cores) {
                    eprintln!("halobench-worker: warning: n={n} was disturbed: {cause}");
                }
                print_line(&row(n, &traffic, &measured));
            }
            Err(failure) if failure.status == Status::Skipped => {
                print_line(&format!("# skip n={n} ({})", failure.reason));
            }
            Err(failure) => {
                eprintln!("halobench-worker: n={n} is {}: {}", failure.status, failure.reason)
            }
        }
    }
    status
}

/// Makes one case for each size. The table's header names a single grid of ranks, so every case
/// uses the grid of the first size.
fn cases(world: &World, request: &TableRequest) -> Result<Vec<Case>, InvalidInput> {
    let ranks = world.comm.size();
    let mut settings = request.settings.clone();
    settings.push(Setting::Ranks(Count::new(ranks as u32)));
    let first = Case::resolve(settings.iter().chain(request.sizes.first()))?;
    let grid = first.exact_grid();
    if grid.ranks() != ranks {
        return Err(invalid!(
            "the grid {grid} has {} ranks, but {ranks} were started",
            grid.ranks()
        ));
    }
    settings.push(Setting::Grid(first.grid));
    request.sizes.iter().map(|size| Case::resolve(settings.iter().chain([size]))).collect()
}

fn header(provenance: &Provenance, case: &Case) -> Vec<String> {
    let device = |rank: usize| provenance.ranks[rank].devices.get(&case.backend)?.as_ref().ok();
    let name = device(0).map_or("host".into(), |gpu| format!("{} id={}", gpu.name, gpu.index));
    let awareness = match case.backend {
        Backend::Host => "n/a".into(),
        gpu => {
            let claimed = provenance.gpu_queries.get(&gpu).is_some_and(|&yes| yes);
            format!("{} MPIX_Query={}", u8::from(case.route == Route::Aware), u8::from(claimed))
        }
    };
    let indices = (0..provenance.world_size)
        .map(|rank| format!("{rank}:{}", device(rank).map_or(-1, |gpu| gpu.index as i64)));
    let nodes = provenance.ranks.iter().enumerate().filter(|(rank, report)| report.node == *rank);
    let pages =
        if case.uses(Key::Pages) { format!(" pages {}", case.pages) } else { String::new() };
    let (ranks, nodes, grid) = (provenance.world_size, nodes.count(), case.exact_grid());
    let (iters, warmup) = (case.iters.map_or(0, Count::get), case.warmup.unwrap_or(0));
    let Case { axis, halo, method, backend, .. } = case;
    let mut lines = vec![
        format!("# halobench halo bandwidth, method {method}{pages}"),
        format!("# backend {backend} device {name}"),
        format!(
            "# ranks {ranks} nodes {nodes} grid {grid} directions {axis} halo {halo} iters {iters} warmup {warmup}"
        ),
        format!("# gpu_aware {awareness}"),
        format!("# rank_device {}", indices.collect::<Vec<_>>().join(" ")),
        "# Uni_GBps = Send_B / Time_us / 1e3; Duplex_GBps is twice that".into(),
        "# N Send_B Time_us Uni_GBps Duplex_GBps RemoteFaces SelfFaces OffNodeFaces".into(),
    ];
    // OpenPFC's header has no place for these keys. Those that differ from their defaults go on an
    // extra `# case` line, so that importing the table gives the case that was measured.
    let usual = Case::default();
    let extra = [
        Key::Dims,
        Key::Periodic,
        Key::Scaling,
        Key::Dtype,
        Key::Data,
        Key::Route,
        Key::Fields,
        Key::Layout,
    ];
    let unusual = extra.into_iter().filter(|&key| case.get(key) != usual.get(key));
    let pairs: String = unusual.map(|key| format!(" {key}={}", case.value(key))).collect();
    if !pairs.is_empty() {
        lines.insert(lines.len() - 2, format!("# case{pairs}"));
    }
    lines
}

fn row(n: u64, traffic: &Traffic, measured: &Measured) -> String {
    let (time, bytes) = (measured.time_us(), traffic.send_bytes);
    let rate = if bytes == 0 { 0.0 } else { bytes as f64 / time / 1e3 };
    let faces = [traffic.remote_faces, traffic.self_faces, measured.offnode_faces];
    let [remote, own, offnode] = faces.map(Option::unwrap_or_default);
    let row = format!("{n} {bytes} {time:.1} {rate:.3} {:.3} {remote} {own} {offnode}", 2.0 * rate);
    match traffic.send_bytes_min {
        least if least != bytes => format!("{row} send_min={least}"),
        _ => row,
    }
}

fn mpi_info(provenance: &Provenance) -> Vec<String> {
    let mut lines = vec![
        format!("# mpi_library {}", provenance.library.version),
        format!("# mpi_path {}", provenance.library.path),
        format!("# mpi_world {}", provenance.world_size),
    ];
    let queries = provenance.gpu_queries.iter();
    lines.extend(queries.map(|(backend, &yes)| format!("# mpi_query {backend} {}", u8::from(yes))));
    let ranks = provenance.ranks.iter().enumerate();
    lines.extend(
        ranks.map(|(rank, on)| format!("# mpi_rank {rank} host {} cpus {}", on.host, on.affinity)),
    );
    lines
}
