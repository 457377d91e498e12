//! From a launch's outcomes to rows.

use halobench_model::protocol::{Failure, Hello, Outcome};
use halobench_results::{OVERSUBSCRIBED, Record};

use super::diagnosis::ranks_by_node;
use super::flight::Outcomes;

const SMALL_SHARED_MEMORY: &str = "/dev/shm is too small for MPI's shared-memory transport";

/// The stored launch that rows came from.
pub struct Source {
    pub launch: i64,
    pub hello: Option<Hello>,
    pub crowded: bool,
    pub lacks_shared_memory: bool,
}

pub fn failing(cases: &[usize], failure: &Failure) -> Outcomes {
    cases.iter().map(|&case| (case, Outcome::Failed(failure.clone()))).collect()
}

pub fn completed(mut record: Record, source: Option<&Source>, outcome: Outcome) -> Record {
    record.launch = source.map(|source| source.launch);
    if let Some(Source { hello: Some(hello), crowded, .. }) = source {
        record.mpi_version = Some(hello.library.version.clone());
        record.threads_granted = Some(hello.threads_granted.to_string());
        let by_spawning = matches!(&outcome, Outcome::Measured(found) if found.oversubscribed);
        record.oversubscribed =
            Some(*crowded || by_spawning || hello.ranks.iter().any(|rank| rank.oversubscribed));
        record.nodes =
            matches!(outcome, Outcome::Measured(_)).then(|| ranks_by_node(hello).len() as i64);
    }
    match outcome {
        Outcome::Measured(mut measurement) => {
            let of_launch = [
                (record.oversubscribed == Some(true), OVERSUBSCRIBED),
                (source.is_some_and(|source| source.lacks_shared_memory), SMALL_SHARED_MEMORY),
            ];
            let causes =
                of_launch.into_iter().filter(|cause| cause.0).map(|cause| cause.1.to_owned());
            measurement.disturbances.splice(..0, causes);
            record.measured(measurement)
        }
        Outcome::Failed(failure) => record.failed(failure),
    }
}
