//! The batch schedulers that halobench knows, and the choice among them.

use std::collections::BTreeMap;
use std::env;

use super::pbs::Pbs;
use super::scheduler::{BatchOptions, BatchScheduler};
use super::slurm::Slurm;

/// Slurm comes first, because its compatibility plugin sets PBS's variables too.
pub const BATCH_SCHEDULERS: [&dyn BatchScheduler; 2] = [&Slurm, &Pbs];

/// The variable that tells a job that `submit` wrote its script.
pub const SUBMITTED: &str = "HALOBENCH_SUBMITTED";

/// A job of a batch scheduler.
pub struct Job {
    pub scheduler: &'static dyn BatchScheduler,
    pub id: String,
}

impl Job {
    /// The job that this process runs in.
    pub fn current() -> Option<Self> {
        BATCH_SCHEDULERS.into_iter().find_map(|scheduler| {
            Some(Self { scheduler, id: env::var(scheduler.names().job_variable).ok()? })
        })
    }

    /// The name of the file among the logs to which `submit` sends the job's output.
    pub fn log_name(&self) -> String {
        format!("{}-{}.log", self.scheduler.names().section.0, self.id)
    }

    /// The names of the current job's output files, if `submit` chose them. PBS writes a second one.
    pub fn own_logs(&self) -> Vec<String> {
        env::var_os(SUBMITTED)
            .map(|_| vec![self.log_name(), format!("{}.OU", self.id)])
            .unwrap_or_default()
    }
}

/// The scheduler to submit to, with its options. One that has a section among the site file's
/// `sections` comes before one that is only installed.
pub fn scheduler_for(
    sections: &BTreeMap<String, BatchOptions>,
) -> (&'static dyn BatchScheduler, BatchOptions) {
    let given = |scheduler: &dyn BatchScheduler| sections.get(scheduler.names().section.0);
    let lacks = |&scheduler: &&dyn BatchScheduler| {
        (given(scheduler).is_none(), which::which(scheduler.names().submit_program).is_err())
    };
    let chosen = BATCH_SCHEDULERS.into_iter().min_by_key(lacks).expect("the table has entries");
    (chosen, given(chosen).cloned().unwrap_or_default())
}

/// The name of the cluster, else of this host.
pub fn default_machine() -> String {
    let schedulers = Job::current().map(|job| job.scheduler).into_iter().chain(BATCH_SCHEDULERS);
    let cluster = schedulers.filter_map(|scheduler| scheduler.cluster_name()).next();
    cluster.unwrap_or_else(|| rustix::system::uname().nodename().to_string_lossy().into_owned())
}
