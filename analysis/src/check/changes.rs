//! Explains regressions and lasting shifts by what changed in the provenance.

use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::Result;
use halobench_dataset::{Dataset, Difference, Group, HOSTS, Provenance, Run};
use itertools::Itertools;

use super::Shift;
use super::nights::{Calendar, EarlierNights};
use super::points::PointShift;
use crate::statistics::mean;

/// Entries that follow from the nodes that a job happens to get.
const OF_THE_ALLOCATION: [&str; 4] = [HOSTS, "affinity", "gpu_uuid", "gpu_pci_address"];

/// The night before a shift, and each point that shifted as its index among the findings and its ratio.
type ShiftedPoints = (u32, Vec<(usize, f64)>);
type DifferencesByMpi = BTreeMap<String, Vec<Difference>>;

/// Collects the nights between which something changed, by MPI.
#[derive(Default)]
pub struct Changes {
    /// By the first night on the new level.
    shifts: BTreeMap<(u32, String), ShiftedPoints>,
    /// The night on which a point last passed, and the checked night.
    regressions: BTreeMap<String, [u32; 2]>,
}

impl Changes {
    pub fn add_shifts(&mut self, point: usize, mpi: &str, shifts: &[PointShift]) {
        for &([before, after], ratio) in shifts {
            let own = self.shifts.entry((after, mpi.to_owned())).or_insert((before, Vec::new()));
            own.1.push((point, ratio));
        }
    }

    pub fn add_regression(&mut self, calendar: &Calendar, group: &Group, earlier: &EarlierNights) {
        let nights = earlier.last_pass().map(|before| [before, calendar.night_of(&group.run)]);
        self.regressions.extend(nights.map(|nights| (group.mpi.clone(), nights)));
    }

    /// The lasting shifts, the earliest first, and what changed for each MPI build that got worse.
    pub fn explained(
        self,
        data: &dyn Dataset,
        calendar: &Calendar,
    ) -> Result<(Vec<Shift>, DifferencesByMpi)> {
        let between = |nights: [u32; 2], mpi: &str| {
            let [before, after] = nights.map(|night| Provenance::of_run(data, calendar.run(night)));
            let [before, after] =
                [before?, after?].map(|mut all| all.remove(mpi).unwrap_or_default());
            anyhow::Ok(before.differences(&after))
        };
        let shift = |((night, mpi), (before, members)): ((u32, String), ShiftedPoints)| {
            anyhow::Ok(Shift {
                run: calendar.run(night).id,
                started: calendar.run(night).started.clone(),
                ratio: mean(&members.iter().map(|member| member.1.ln()).collect_vec()).exp(),
                points: members.iter().map(|member| member.0).collect(),
                differences: between([before, night], &mpi)?,
                mpi,
            })
        };
        let regressions = self
            .regressions
            .iter()
            .map(|(mpi, &nights)| anyhow::Ok((mpi.clone(), between(nights, mpi)?)));
        Ok((self.shifts.into_iter().map(shift).try_collect()?, regressions.try_collect()?))
    }
}

/// The index of a run, an MPI build, and what changed for that since the last run that had it.
pub type SetupChange = (usize, String, Difference);

pub fn setup_changes(data: &dyn Dataset, runs: &[Rc<Run>]) -> Result<Vec<SetupChange>> {
    let (mut latest, mut changes) = (BTreeMap::<String, Provenance>::new(), Vec::new());
    for (index, run) in runs.iter().enumerate() {
        for (mpi, own) in Provenance::of_run(data, run)? {
            let all = latest.get(&mpi).into_iter().flat_map(|before| before.differences(&own));
            let lasting = all.filter(|one| !OF_THE_ALLOCATION.contains(&&*one.name));
            changes.extend(lasting.map(|difference| (index, mpi.clone(), difference)));
            latest.insert(mpi, own);
        }
    }
    Ok(changes)
}
