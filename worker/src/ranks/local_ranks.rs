//! What a rank can learn about the other ranks of its node before `MPI_Init`.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::time::{Duration, Instant};
use std::{env, thread};

use procfs::process::{Process, all_processes};
use rustix::process::Pid;

use super::machine;
use crate::memory::Processors;

/// The variables in which each launcher gives a rank its local rank and the number of ranks on its node.
/// Launchers are listed before schedulers, because ranks also inherit the variables of an enclosing
/// scheduler.
const VARIABLES: [(&str, Option<&str>); 6] = [
    ("OMPI_COMM_WORLD_LOCAL_RANK", Some("OMPI_COMM_WORLD_LOCAL_SIZE")),
    ("MPI_LOCALRANKID", Some("MPI_LOCALNRANKS")),
    ("MV2_COMM_WORLD_LOCAL_RANK", Some("MV2_COMM_WORLD_LOCAL_SIZE")),
    ("PALS_LOCAL_RANKID", Some("PALS_LOCAL_SIZE")),
    ("FLUX_TASK_LOCAL_ID", None),
    ("SLURM_LOCALID", Some(SLURM_TASKS)),
];

/// Slurm's variable is a list of the node's task IDs, whereas the other launchers give a count.
const SLURM_TASKS: &str = "SLURM_GTIDS";

/// How long to look for the node's other ranks. Ranks in separate containers never see each other.
const PATIENCE: Duration = Duration::from_secs(3);

pub struct LocalRank {
    pub number: usize,
    variable: &'static str,
    count: Option<usize>,
}

impl LocalRank {
    pub fn announced() -> Option<Self> {
        Self::in_environment(|name| env::var(name).ok())
    }

    fn in_environment(get: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let count = |name| match name {
            SLURM_TASKS => Some(get(name)?.split(',').count()),
            _ => get(name)?.parse().ok(),
        };
        VARIABLES.into_iter().find_map(|(variable, of_count)| {
            let number = get(variable)?.parse().ok()?;
            Some(Self {
                number,
                variable,
                count: of_count.and_then(count).filter(|&count| count > number),
            })
        })
    }

    /// The cores of each rank of this node, by local rank. If the launcher gives no count, the list ends with
    /// this rank. The ranks are found as the processes that have the same command line as this one.
    pub fn cores_of_all(&self) -> Option<Vec<Processors>> {
        let (own, start) = (Process::myself().ok()?.cmdline().ok()?, Instant::now());
        let of_rank = |process: Process| {
            process.cmdline().ok().filter(|line| *line == own)?;
            let number: OsString = process.environ().ok()?.remove(OsStr::new(self.variable))?;
            let processors = machine::processors_of(Pid::from_raw(process.pid));
            Some((number.to_str()?.parse::<usize>().ok()?, machine::cores_among(processors)))
        };
        while start.elapsed() < PATIENCE {
            let mut found =
                BTreeMap::from_iter(all_processes().ok()?.flatten().filter_map(of_rank));
            let numbers = 0..self.count.unwrap_or(self.number + 1);
            if let Some(all) = numbers.map(|number| found.remove(&number)).collect() {
                return Some(all);
            }
            thread::sleep(Duration::from_millis(10));
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_innermost_launcher_tells_a_ranks_place() {
        let place = |variables: &[(&str, &str)]| {
            let get =
                |name: &str| variables.iter().find(|own| own.0 == name).map(|own| own.1.into());
            LocalRank::in_environment(get).map(|rank| (rank.number, rank.count))
        };
        let slurm = [("SLURM_LOCALID", "0"), ("SLURM_GTIDS", "4,5,6")];
        assert_eq!(place(&slurm), Some((0, Some(3))));
        assert_eq!(place(&[slurm[0], slurm[1], ("FLUX_TASK_LOCAL_ID", "2")]), Some((2, None)));
        assert_eq!(place(&[]), None);
    }
}
