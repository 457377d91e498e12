//! The `spawn` workload: the time that one rank takes to spawn the others and to merge with them
//! into one communicator.

use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;
use std::sync::mpsc;
use std::sync::mpsc::{RecvTimeoutError, Sender};
use std::time::{Duration, Instant};
use std::{env, process, thread};

use halobench_model::protocol::{Failure, Measured};
use halobench_model::{Measurement, Threads, median};

use super::context::CaseContext;
use crate::ranks::{TOO_FEW_CORES, lack_cores, machine};
use crate::transport::mpi::{Comm, Intercomm, Session};

/// Gathers the rank, host and cores of every member of `merged` on its rank 0.
fn gather_members(merged: &Comm) -> Vec<(usize, String, BTreeSet<usize>)> {
    merged.collect(&(merged.rank(), machine::host(), machine::cores()))
}

/// The main function of a spawned rank. Its collective calls must match the parent's in [`once`].
pub fn child(threads: Threads) -> ExitCode {
    let _session = Session::start(threads);
    let Some(intercomm) = Intercomm::of_child() else {
        eprintln!("halobench-worker: --spawned is only for ranks that a worker has spawned");
        return ExitCode::from(2);
    };
    let merged = intercomm.merge();
    merged.sum(merged.rank() as f64);
    gather_members(&merged);
    ExitCode::SUCCESS
}

/// Aborts the process unless the returned sender is dropped within `limit`. An MPI that cannot
/// spawn often hangs instead of returning an error.
fn watchdog(limit: Duration) -> Sender<()> {
    let (alive, signal) = mpsc::channel();
    thread::spawn(move || {
        // Wait in short steps, so that suspending the job uses up one step and not the whole limit.
        const STEPS: u32 = 20;
        if (0..STEPS).all(|_| signal.recv_timeout(limit / STEPS) == Err(RecvTimeoutError::Timeout))
        {
            eprintln!(
                "halobench-worker: this MPI did not spawn within {limit:.0?}; the docs list what each needs"
            );
            process::abort();
        }
    });
    alive
}

/// The result of spawning and merging once.
struct Spawn {
    /// The time that spawning took, and the time that merging took.
    times_us: [f64; 2],
    /// The distinct hosts of the ranks in the merged communicator.
    hosts: Vec<String>,
    oversubscribed: bool,
}

fn once(context: &CaseContext) -> Result<Spawn, Failure> {
    let (case, ranks) = (context.case, context.case.ranks.get());
    let program = env::current_exe().map_err(|error| Failure::skipped(error.to_string()))?;
    let command = [&program.to_string_lossy(), "--spawned", "--threads", case.threads.name()]
        .map(str::to_owned);
    let hosts: Vec<Option<&str>> = match &case.hosts {
        Some(hosts) => hosts.0.iter().map(|host| Some(host.as_str())).collect(),
        None => vec![None],
    };
    let share = |index: usize| (index..ranks - 1).step_by(hosts.len()).count();
    let groups = hosts.iter().enumerate().map(|(index, &host)| (host, share(index)));
    let groups: Vec<_> = groups.filter(|group| group.1 > 0).collect();

    let _watchdog = context.options.timeout.map(|timeout| watchdog(timeout / 2));
    let start = Instant::now();
    let intercomm = Intercomm::spawn(&context.world.comm, &command, &groups)
        .map_err(|error| Failure::skipped(format!("this MPI cannot spawn here: {error}")))?;
    let spawned = start.elapsed();
    let merged = intercomm.merge();
    let times_us = [spawned, start.elapsed() - spawned].map(|time| time.as_nanos() as f64 / 1e3);

    let (sum, members) = (merged.sum(merged.rank() as f64), gather_members(&merged));
    if !members.iter().map(|member| member.0).eq(0..ranks)
        || sum as usize != ranks * (ranks - 1) / 2
    {
        let found = members.len();
        return Err(Failure::wrong(format!(
            "expected a merged world of {ranks} ranks, found {found} whose ranks sum to {sum}"
        )));
    }
    let mut by_host = BTreeMap::<_, Vec<_>>::new();
    for (_, host, cores) in members {
        by_host.entry(host).or_default().push(cores);
    }
    let oversubscribed = by_host.values().any(|ranks| lack_cores(ranks.iter()));
    if oversubscribed && !context.options.oversubscribe {
        return Err(Failure::skipped(TOO_FEW_CORES));
    }
    Ok(Spawn { times_us, hosts: by_host.into_keys().collect(), oversubscribed })
}

pub(super) fn measure(context: &CaseContext) -> Result<Measured, Failure> {
    // By default there is one sample and no warm-up. A spawn takes a good part of a second, and an
    // application spawns only once, so the first spawn is the one that matters.
    let warmup = context.case.warmup.unwrap_or(0) as usize;
    let iters = context.case.iters.map_or(1, |count| count.get());
    let runs = (0..warmup + iters).map(|_| once(context)).collect::<Result<Vec<_>, _>>()?;
    let times = |of: fn([f64; 2]) -> f64| {
        runs[warmup..].iter().map(|run| of(run.times_us)).collect::<Vec<_>>()
    };
    Ok(Measured {
        samples_us: times(|[spawn, merge]| spawn + merge),
        first_us: runs[0].times_us.iter().sum(),
        warmup,
        nodes: runs.last().map(|run| run.hosts.len()),
        chosen: runs.last().map(|run| format!("hosts={}", run.hosts.join(","))),
        oversubscribed: runs.iter().any(|run| run.oversubscribed),
        measurements: vec![
            Measurement::new("spawn_us", median(&times(|[spawn, _]| spawn)), "us"),
            Measurement::new("merge_us", median(&times(|[_, merge]| merge)), "us"),
        ],
        ..Measured::default()
    })
}
