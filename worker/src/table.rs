//! The worker on its own: a table in the layout of OpenPFC's halo bandwidth program, so that
//! scripts written for that program can read it.

use std::io::{self, Write};
use std::process::ExitCode;

use halobench_model::protocol::{Awareness, Hello, Measurement};
use halobench_model::{Backend, Case, Count, Key, Route, Setting, Status, Traffic};

use crate::arguments::TableRequest;
use crate::world::World;
use crate::{disturbance, survey, workloads};

/// Prints a line. A reader that has gone away is no reason to abort the other ranks.
pub fn say(line: &str) {
    let _ = writeln!(io::stdout(), "{line}");
}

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
    let hello = survey::hello(world, &[first.backend], &Default::default());
    if request.mpi_info {
        hello.iter().flat_map(mpi_info).for_each(|line| say(&line));
        return ExitCode::SUCCESS;
    }
    if let Err(failure) = world.space(first.backend) {
        if leader {
            eprintln!("halobench-worker: {}", failure.reason);
        }
        return ExitCode::FAILURE;
    }
    hello.iter().flat_map(|hello| header(hello, first)).for_each(|line| say(&line));

    // Here the user's word decides; only the runner can afford a launch that may crash.
    let awareness = Awareness {
        aware: first.route == Route::Aware,
        evidence: "pass --route aware if it is".into(),
    };
    let options = workloads::Options {
        oversubscribe: true,
        awareness: [(first.backend, awareness)].into(),
        print_field: request.print_field,
        timeout: None,
    };
    let (mut status, mut warned) = (ExitCode::SUCCESS, false);
    for case in &cases {
        let outcome = workloads::run(world, case, &options);
        if outcome.as_ref().is_err_and(|failure| failure.status.failed()) {
            status = ExitCode::FAILURE;
        }
        let n = case.size.first();
        match outcome {
            _ if !leader => {}
            Ok(measurement) => {
                let traffic = Traffic::of(case).unwrap_or_default();
                if traffic.send_bytes == 0 && !std::mem::replace(&mut warned, true) {
                    eprintln!(
                        "halobench-worker: warning: on the grid {} with axis {} and method {}, no bytes go to another rank",
                        case.exact_grid(),
                        case.axis,
                        case.method
                    );
                }
                let lost_cores = disturbance::of_cores(&measurement);
                for cause in measurement.disturbances.iter().chain(&lost_cores) {
                    eprintln!("halobench-worker: warning: n={n} was disturbed: {cause}");
                }
                say(&row(n, &traffic, &measurement));
            }
            Err(failure) if failure.status == Status::Skipped => {
                say(&format!("# skip n={n} ({})", failure.reason));
            }
            Err(failure) => {
                eprintln!("halobench-worker: n={n} is {}: {}", failure.status, failure.reason)
            }
        }
    }
    status
}

/// One case for each size. The header names one grid, so all take that of the first size.
fn cases(world: &World, request: &TableRequest) -> Result<Vec<Case>, String> {
    let ranks = world.comm.size();
    let mut settings = request.settings.clone();
    settings.push(Setting::Ranks(Count::new(ranks as u32)));
    let first = Case::resolve(settings.iter().chain(request.sizes.first()))?;
    let grid = first.exact_grid();
    if grid.ranks() != ranks {
        return Err(format!(
            "the grid {grid} has {} ranks, but {ranks} were started",
            grid.ranks()
        ));
    }
    settings.push(Setting::Grid(first.grid));
    request.sizes.iter().map(|size| Case::resolve(settings.iter().chain([size]))).collect()
}

fn header(hello: &Hello, case: &Case) -> Vec<String> {
    let device = |rank: usize| hello.ranks[rank].devices.get(&case.backend)?.as_ref().ok();
    let name = device(0).map_or("host".into(), |gpu| format!("{} id={}", gpu.name, gpu.index));
    let awareness = match case.backend {
        Backend::Host => "n/a".into(),
        gpu => {
            let claimed = hello.gpu_queries.get(&gpu).is_some_and(|&yes| yes);
            format!("{} MPIX_Query={}", u8::from(case.route == Route::Aware), u8::from(claimed))
        }
    };
    let indices = (0..hello.world_size)
        .map(|rank| format!("{rank}:{}", device(rank).map_or(-1, |gpu| gpu.index as i64)));
    let nodes = hello.ranks.iter().enumerate().filter(|(rank, report)| report.node == *rank);
    let pages =
        if case.uses(Key::Pages) { format!(" pages {}", case.pages) } else { String::new() };
    let mut lines = vec![
        format!("# halobench halo bandwidth, method {}{pages}", case.method),
        format!("# backend {} device {name}", case.backend),
        format!(
            "# ranks {} nodes {} grid {} directions {} halo {} iters {} warmup {}",
            hello.world_size,
            nodes.count(),
            case.exact_grid(),
            case.axis,
            case.halo,
            case.iters.map_or(0, Count::get),
            case.warmup.unwrap_or(0)
        ),
        format!("# gpu_aware {awareness}"),
        format!("# rank_device {}", indices.collect::<Vec<_>>().join(" ")),
        "# Uni_GBps = Send_B / Time_us / 1e3; Duplex_GBps is twice that".into(),
        "# N Send_B Time_us Uni_GBps Duplex_GBps RemoteFaces SelfFaces OffNodeFaces".into(),
    ];
    // Keys that OpenPFC's header has no place for, so that an import of this table is right.
    let usual = Case::default();
    let extra = [Key::Dims, Key::Periodic, Key::Scaling, Key::Dtype, Key::Data, Key::Route];
    let unusual = extra.into_iter().filter(|&key| case.get(key) != usual.get(key));
    let pairs: String = unusual.map(|key| format!(" {key}={}", case.value(key))).collect();
    if !pairs.is_empty() {
        lines.insert(lines.len() - 2, format!("# case{pairs}"));
    }
    lines
}

fn row(n: u64, traffic: &Traffic, measurement: &Measurement) -> String {
    let (time, bytes) = (measurement.time_us(), traffic.send_bytes);
    let rate = if bytes == 0 { 0.0 } else { bytes as f64 / time / 1e3 };
    let faces = [traffic.remote_faces, traffic.self_faces, measurement.offnode_faces];
    let [remote, own, offnode] = faces.map(Option::unwrap_or_default);
    let row = format!("{n} {bytes} {time:.1} {rate:.3} {:.3} {remote} {own} {offnode}", 2.0 * rate);
    match traffic.send_bytes_min {
        least if least != bytes => format!("{row} send_min={least}"),
        _ => row,
    }
}

fn mpi_info(hello: &Hello) -> Vec<String> {
    let mut lines = vec![
        format!("# mpi_library {}", hello.library.version),
        format!("# mpi_path {}", hello.library.path),
        format!("# mpi_world {}", hello.world_size),
    ];
    let queries = hello.gpu_queries.iter();
    lines.extend(queries.map(|(backend, &yes)| format!("# mpi_query {backend} {}", u8::from(yes))));
    let ranks = hello.ranks.iter().enumerate();
    lines.extend(
        ranks.map(|(rank, on)| format!("# mpi_rank {rank} host {} cpus {}", on.host, on.affinity)),
    );
    lines
}
