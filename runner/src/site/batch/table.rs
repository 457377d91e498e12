//! The batch schedulers that halobench knows, and the choice among them.

use std::env;

use super::pbs::Pbs;
use super::scheduler::BatchScheduler;
use super::slurm::Slurm;
use crate::site::Site;

/// Slurm comes first, because its compatibility plugin sets PBS's variables too.
pub const BATCH_SCHEDULERS: [&dyn BatchScheduler; 2] = [&Slurm, &Pbs];

/// The job that this process runs in.
pub struct Job {
    pub scheduler: &'static dyn BatchScheduler,
    pub id: String,
}

impl Job {
    pub fn current() -> Option<Self> {
        BATCH_SCHEDULERS.into_iter().find_map(|scheduler| {
            Some(Self { scheduler, id: env::var(scheduler.names().job_variable).ok()? })
        })
    }
}

/// The scheduler to submit to. One that the site file has options for comes before one that is
/// only installed.
pub fn scheduler_for(site: &Site) -> &'static dyn BatchScheduler {
    let lacks = |scheduler: &&dyn BatchScheduler| {
        (
            scheduler.options(site).is_empty(),
            which::which(scheduler.names().submit_program).is_err(),
        )
    };
    BATCH_SCHEDULERS.into_iter().min_by_key(lacks).expect("the table has entries")
}

/// The name of the cluster, else of this host.
pub fn default_machine() -> String {
    let schedulers = Job::current().map(|job| job.scheduler).into_iter().chain(BATCH_SCHEDULERS);
    let cluster = schedulers.filter_map(|scheduler| scheduler.cluster_name()).next();
    cluster.unwrap_or_else(|| rustix::system::uname().nodename().to_string_lossy().into_owned())
}
