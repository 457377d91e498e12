//! The launches that remain of the current repeat.

use std::collections::VecDeque;

use halobench_model::Case;

use super::{Batch, DoneRows, LaunchSpec, Place, Repeat, batches, interleaved};

pub struct LaunchQueue<'a> {
    cases: &'a [Case],
    batches: Vec<Batch>,
    /// The indices of the cases that cannot run on any machine.
    impossible: Vec<usize>,
    mpis: usize,
    seed: u32,
    launches: VecDeque<LaunchSpec>,
}

impl<'a> LaunchQueue<'a> {
    pub fn new(cases: &'a [Case], mpis: usize, seed: u32) -> Self {
        let impossible =
            (0..cases.len()).filter(|&case| cases[case].why_invalid().is_some()).collect();
        Self { cases, batches: batches(cases), impossible, mpis, seed, launches: VecDeque::new() }
    }

    /// The indices of the cases that can be launched.
    pub fn possible_cases(&self) -> impl Iterator<Item = usize> {
        self.batches.iter().flat_map(|batch| &batch.cases).flatten().copied()
    }

    pub fn places(&self) -> impl Iterator<Item = Place> + use<> {
        itertools::iproduct!(0..self.cases.len(), 0..self.mpis)
    }

    /// Adds the launches of the repeat `number`, with only the places for which `is_wanted` holds.
    pub fn add_repeat(&mut self, number: u32, is_wanted: impl Fn(Place) -> bool) {
        let unlaunched = (0..self.mpis).map(|mpi| (mpi, None, self.impossible.clone()));
        let launches = interleaved(self.cases, &self.batches, self.mpis, number, self.seed);
        let launches =
            launches.into_iter().map(|launch| (launch.mpi, Some(launch.placement), launch.cases));
        for (mpi, placement, mut cases) in unlaunched.chain(launches) {
            cases.retain(|&case| is_wanted((case, mpi)));
            self.launches.push_back(LaunchSpec {
                repeat: Repeat { mpi, number },
                placement,
                cases,
            });
        }
    }

    /// The first launch that still has cases to measure. It stays in the queue until they are done.
    pub fn front(&mut self, done: &DoneRows) -> Option<LaunchSpec> {
        while let Some(spec) = self.launches.front_mut() {
            spec.cases.retain(|&case| !done.contains(&(case, spec.repeat)));
            if !spec.cases.is_empty() {
                return Some(spec.clone());
            }
            self.launches.pop_front();
        }
        None
    }

    pub fn row_count(&self) -> usize {
        self.launches.iter().map(|spec| spec.cases.len()).sum()
    }

    /// From now on, cases are stored as skipped if `is_kept` holds for them, and else left out.
    pub fn skip_the_rest(&mut self, is_kept: impl Fn(Place) -> bool) {
        for spec in &mut self.launches {
            spec.placement = None;
            spec.cases.retain(|&case| is_kept((case, spec.repeat.mpi)));
        }
    }
}
