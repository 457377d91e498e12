//! Runs a job from the runner: measures its cases in order, and appends each outcome to the events
//! file as soon as the case ends.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use halobench_model::protocol::{Event, Failure, Job, Measured, Outcome, VERSION};
use halobench_model::{Disturbance, InvalidInput, invalid};

use crate::measure::{AgreedStart, CoreLatencyProbe, Suspensions, disturbance};
use crate::ranks::{TOO_FEW_CORES, World, gather_provenance};
use crate::transport::mpi::UndecodedSetting;
use crate::workloads;
use crate::workloads::{Options, sample_start};

/// How many times a case is measured again after a disturbance that may be temporary (a suspended
/// job, or another process on a rank's core), or after the machine changed its state. If the last
/// attempt is no better, its result is reported with the cause, or with an unknown state.
const MAX_REMEASUREMENTS: usize = 2;

fn read(path: &Path) -> Result<Job, InvalidInput> {
    let text = fs::read_to_string(path).map_err(|error| {
        let path = path.display();
        invalid!("cannot read the job {path} ({error}); the nodes must share the output folder")
    })?;
    #[derive(serde::Deserialize)]
    struct Versioned {
        version: u32,
    }
    match serde_json::from_str(&text) {
        Ok(Versioned { version }) if version != VERSION => Err(invalid!(
            "the job has format {version} and this worker reads {VERSION}; use the worker of the same release"
        )),
        _ => serde_json::from_str(&text).map_err(|error| invalid!("cannot read the job: {error}")),
    }
}

/// The events file, through which results reach the runner. Only rank 0 opens it; on the other
/// ranks `send` does nothing.
struct Events(Option<File>);

impl Events {
    fn send(&mut self, event: &Event) {
        let Some(file) = &mut self.0 else { return };
        let line = serde_json::to_string(event).expect("plain data") + "\n";
        // On a network file system the runner does not see the line until it has been flushed.
        let written = file.write_all(line.as_bytes()).and_then(|()| file.sync_data());
        written.unwrap_or_else(|error| panic!("cannot write the events file: {error}"));
    }
}

pub fn run(world: &World, path: &Path, settings: Vec<UndecodedSetting>) -> ExitCode {
    let leader = world.comm.rank() == 0;
    let job = match world.comm.share(0, || read(path)) {
        Ok(job) => job,
        Err(error) => {
            if leader {
                eprintln!("halobench-worker: {error}");
            }
            return ExitCode::FAILURE;
        }
    };
    let open = || File::options().append(true).create(true).open(&job.events);
    let mut events = Events(leader.then(|| open().expect("cannot open the events file")));

    let typed = job.cases.iter().map(|case| case.case().expect("the runner resolved it"));
    let cases = Vec::from_iter(typed);
    let backends = Vec::from_iter(BTreeSet::from_iter(cases.iter().map(|case| case.backend)));
    // When ranks outnumber cores they always wait for a core. Their results are already marked as
    // oversubscribed, so that waiting is not reported as a disturbance too.
    let expects_own_cores = !world.comm.is_oversubscribed && !job.oversubscribed;
    if let Some(mut provenance) = gather_provenance(world, &backends, &job.gpu_libraries, &job.env)
    {
        provenance.settings = settings.into_iter().map(UndecodedSetting::decode).collect();
        provenance.sample_starts =
            cases.iter().filter_map(|case| sample_start(case, expects_own_cores)).collect();
        events.send(&Event::Provenance(Box::new(provenance)));
    }
    if world.comm.size() != job.ranks {
        return ExitCode::FAILURE;
    }
    let is_oversubscribed = world.comm.is_oversubscribed && !job.oversubscribe;
    let options = Options {
        core_latency_probe: expects_own_cores.then(|| CoreLatencyProbe::new(world)).flatten(),
        agreed_start: expects_own_cores.then(|| RefCell::new(AgreedStart::new(world))),
        awareness: job.awareness,
        patterns: job.patterns,
        print_field: false,
        oversubscribe: job.oversubscribe,
        sampling: job.sampling,
        timeout: Duration::try_from_secs_f64(job.timeout_s).ok(),
    };
    let suspensions = Suspensions::watch();
    for (index, case) in cases.iter().enumerate() {
        let mut attempt = || {
            events.send(&Event::Started(index));
            // `take` forgets earlier suspensions. It also synchronises the ranks, so none can begin
            // the case, and crash in it, before rank 0 has recorded that it started.
            suspensions.take(world);
            if is_oversubscribed {
                return Err(Failure::skipped(TOO_FEW_CORES));
            }
            let measured = workloads::run(world, case, job.switches.get(&index), &options)?;
            let suspended = suspensions.take(world).then_some(Disturbance::Suspended);
            let lost_cores = disturbance::of_cores(&measured).filter(|_| expects_own_cores);
            Ok((measured, suspended.or(lost_cores)))
        };
        let mut outcome = attempt();
        // Only the first attempt has the case's first call.
        let first_us = outcome.as_ref().map_or(0.0, |(measured, _)| measured.first_us);
        for _ in 0..MAX_REMEASUREMENTS {
            if outcome
                .as_ref()
                .is_ok_and(|(measured, cause)| cause.is_some() || measured.changed_state())
            {
                outcome = attempt();
            }
        }
        // Wait until every rank has left the case, so that none can still crash in it after rank 0
        // has reported it as finished.
        world.comm.barrier();
        let outcome = outcome.map_or_else(Outcome::Failed, |(mut measured, cause)| {
            measured.disturbances.extend(cause);
            Outcome::Measured(Box::new(Measured { first_us, ..measured }))
        });
        events.send(&Event::Finished(index, outcome));
    }
    ExitCode::SUCCESS
}
