//! Explains regressions, gains and lasting shifts by what changed in the provenance that night.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::rc::Rc;

use anyhow::Result;
use halobench_dataset::{Dataset, Difference, Provenance, Run};
use itertools::Itertools;

use super::calendar::Calendar;
use super::{Change, Onset, Shift};
use crate::statistics::mean;

/// The night before a shift, and for each point that shifted, its index among the findings and its ratio.
type ShiftedPoints = (u32, Vec<(usize, f64)>);

/// Collects the nights between which something changed.
pub struct Changes<'a> {
    data: &'a dyn Dataset,
    calendar: &'a Calendar,
    provenances: BTreeMap<u32, BTreeMap<String, Provenance>>,
    /// Keyed by the first night on the new level, the MPI build, and whether the new level is quicker.
    shifts: BTreeMap<(u32, String, bool), ShiftedPoints>,
    onsets: BTreeMap<(Change, u32, String), Onset>,
}

impl<'a> Changes<'a> {
    pub fn new(data: &'a dyn Dataset, calendar: &'a Calendar) -> Self {
        let (provenances, shifts, onsets) = Default::default();
        Self { data, calendar, provenances, shifts, onsets }
    }

    /// How the provenance of the build `mpi` differs between the two `nights`.
    fn between(&mut self, nights: [u32; 2], mpi: &str) -> Result<Vec<Difference>> {
        for night in nights {
            if let Entry::Vacant(unread) = self.provenances.entry(night) {
                unread.insert(Provenance::of_run(self.data, self.calendar.run(night))?);
            }
        }
        let [before, after] = nights.map(|night| self.provenances[&night].get(mpi));
        Ok(before.zip(after).map(|(before, after)| before.differences(after)).unwrap_or_default())
    }

    pub fn add_shift(&mut self, point: usize, mpi: &str, [before, after]: [u32; 2], ratio: f64) {
        let own = self.shifts.entry((after, mpi.to_owned(), ratio < 1.0));
        own.or_insert((before, Vec::new())).1.push((point, ratio));
    }

    /// Records that `points` points changed between `nights`, and returns what changed in the provenance.
    pub fn add_onset(
        &mut self,
        change: Change,
        nights: [u32; 2],
        mpi: &str,
        points: usize,
    ) -> Result<&[Difference]> {
        let place = (change, nights[1], mpi.to_owned());
        if !self.onsets.contains_key(&place) {
            let (run, differences) = (self.calendar.run(nights[1]), self.between(nights, mpi)?);
            let (started, mpi) = (run.started.clone(), place.2.clone());
            self.onsets.insert(
                place.clone(),
                Onset { change, run: run.id, started, mpi, points: 0, differences },
            );
        }
        let own = self.onsets.get_mut(&place).expect("inserted above");
        own.points += points;
        Ok(&own.differences)
    }

    /// `last` is the id of the latest run.
    pub fn explained(mut self, last: i64) -> Result<(Vec<Shift>, Vec<Onset>)> {
        let mut shifts = Vec::new();
        for ((night, mpi, _), (before, members)) in std::mem::take(&mut self.shifts) {
            shifts.push(Shift {
                run: self.calendar.run(night).id,
                started: self.calendar.run(night).started.clone(),
                ratio: mean(&members.iter().map(|member| member.1.ln()).collect_vec()).exp(),
                points: members.iter().map(|member| member.0).collect(),
                differences: self.between([before, night], &mpi)?,
                mpi,
            });
        }
        let weight = |onset: &Onset| {
            (
                onset.change,
                std::cmp::Reverse((onset.run == last, onset.points, onset.started.clone())),
            )
        };
        Ok((shifts, self.onsets.into_values().sorted_by_key(weight).collect()))
    }
}

/// The index of a run, an MPI build, and one change in that build's provenance since its previous run.
pub type SetupChange = (usize, String, Difference);

pub fn setup_changes(data: &dyn Dataset, runs: &[Rc<Run>]) -> Result<Vec<SetupChange>> {
    let (mut latest, mut changes) = (BTreeMap::<String, Provenance>::new(), Vec::new());
    for (index, run) in runs.iter().enumerate() {
        for (mpi, own) in Provenance::of_run(data, run)? {
            let all = latest.get(&mpi).into_iter().flat_map(|before| before.differences(&own));
            let lasting = all.filter(|one| !one.is_of_the_allocation());
            changes.extend(lasting.map(|difference| (index, mpi.clone(), difference)));
            latest.insert(mpi, own);
        }
    }
    Ok(changes)
}
