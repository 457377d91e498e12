//! Explains regressions and lasting shifts by what changed in the provenance.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use halobench_model::{Key, Value};
use itertools::Itertools;

use super::Shift;
use super::nights::{Calendar, EarlierNights};
use super::points::PointShift;
use crate::analysis::statistics::mean;
use crate::analysis::{Difference, Provenance};
use crate::{Database, Filter, Group};

/// The night before a shift, and each point that shifted as its index in `Check::points` and its
/// ratio.
type ShiftedPoints = (u32, Vec<(usize, f64)>);

/// Collects the nights between which something changed, by MPI.
pub struct Changes<'a> {
    database: &'a Database,
    calendar: &'a Calendar,
    /// The provenance of each MPI on each night, read when it is first needed.
    provenance: HashMap<u32, HashMap<String, Provenance>>,
    /// By the first night on the new level.
    shifts: BTreeMap<(u32, String), ShiftedPoints>,
    /// The night on which a point last passed, and the checked night.
    regressions: BTreeMap<String, [u32; 2]>,
    new_pages: BTreeMap<String, Difference>,
}

impl<'a> Changes<'a> {
    pub fn new(database: &'a Database, calendar: &'a Calendar) -> Self {
        let (provenance, shifts, regressions, new_pages) = Default::default();
        Self { database, calendar, provenance, shifts, regressions, new_pages }
    }

    pub fn add_shifts(&mut self, point: usize, mpi: &str, shifts: &[PointShift]) {
        for &([before, after], ratio) in shifts {
            self.shifts
                .entry((after, mpi.to_owned()))
                .or_insert((before, Vec::new()))
                .1
                .push((point, ratio));
        }
    }

    pub fn add_regression(&mut self, group: &Group, earlier: &EarlierNights) {
        let nights = earlier.last_pass().map(|before| [before, self.calendar.night_of(&group.run)]);
        self.regressions.extend(nights.map(|nights| (group.mpi.clone(), nights)));
    }

    pub fn add_pages(&mut self, group: &Group, earlier: &EarlierNights) {
        if let Some(before) = &earlier.other_pages {
            let (name, after) = (
                Key::WILDCARD_IF_NULL.name().into(),
                group.case.get(Key::WILDCARD_IF_NULL).to_string(),
            );
            self.new_pages
                .insert(group.mpi.clone(), Difference { name, before: before.to_string(), after });
        }
    }

    fn provenance_on(&mut self, night: u32, mpi: &str) -> Result<Provenance> {
        if !self.provenance.contains_key(&night) {
            let groups =
                self.database.unsorted_groups(self.calendar.run(night), &Filter::default())?;
            let of = |(mpi, own): (&String, Vec<&Group>)| {
                let mut provenance = Provenance::of(self.database, own.iter().copied())?;
                let pages = own.iter().map(|group| group.case.get(Key::WILDCARD_IF_NULL));
                for pages in pages.filter(|&pages| *pages != Value::Null) {
                    provenance.add(Key::WILDCARD_IF_NULL.name(), &pages.to_string());
                }
                Ok((mpi.clone(), provenance))
            };
            let by_mpi = groups
                .iter()
                .into_group_map_by(|group| &group.mpi)
                .into_iter()
                .map(of)
                .collect::<Result<_>>()?;
            self.provenance.insert(night, by_mpi);
        }
        Ok(self.provenance[&night].get(mpi).cloned().unwrap_or_default())
    }

    fn between(&mut self, [before, after]: [u32; 2], mpi: &str) -> Result<Vec<Difference>> {
        Ok(self.provenance_on(before, mpi)?.differences(&self.provenance_on(after, mpi)?))
    }

    /// The lasting shifts, the earliest first.
    pub fn shifts(&mut self) -> Result<Vec<Shift>> {
        let shifts = std::mem::take(&mut self.shifts);
        let shift = |((night, mpi), (before, members)): ((u32, String), ShiftedPoints)| {
            Ok(Shift {
                run: self.calendar.run(night).id,
                started: self.calendar.run(night).started.clone(),
                ratio: mean(&members.iter().map(|member| member.1.ln()).collect_vec()).exp(),
                points: members.iter().map(|member| member.0).collect(),
                differences: self.between([before, night], &mpi)?,
                mpi,
            })
        };
        shifts.into_iter().map(shift).collect()
    }

    pub fn differences(mut self) -> Result<BTreeMap<String, Vec<Difference>>> {
        let mut differences = BTreeMap::new();
        for (mpi, nights) in std::mem::take(&mut self.regressions) {
            differences.insert(mpi.clone(), self.between(nights, &mpi)?);
        }
        for (mpi, pages) in self.new_pages {
            let listed: &mut Vec<_> = differences.entry(mpi).or_default();
            listed.retain(|difference| difference.name != pages.name);
            listed.insert(0, pages);
        }
        Ok(differences)
    }
}
