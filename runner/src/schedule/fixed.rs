//! The schedule of a run with a number for `repeats`: every case under every MPI build, that many
//! times.

use anyhow::Result;
use halobench_model::Case;

use super::queue::LaunchQueue;
use super::{DoneRows, LaunchSpec, Repeat, Scheduler, StoredResults};

pub struct FixedScheduler<'a> {
    queue: LaunchQueue<'a>,
    repeats: u32,
    /// The number of the repeat in progress.
    current: u32,
}

impl<'a> FixedScheduler<'a> {
    pub fn new(cases: &'a [Case], mpis: usize, repeats: u32, seed: u32) -> Self {
        Self { queue: LaunchQueue::new(cases, mpis, seed), repeats, current: 0 }
    }

    fn next_after(&mut self, done: &DoneRows) -> Option<LaunchSpec> {
        loop {
            match self.queue.front(done) {
                None if self.current < self.repeats => self.current += 1,
                next => return next,
            }
            self.queue.add_repeat(self.current, |_| true);
        }
    }
}

impl Scheduler for FixedScheduler<'_> {
    fn next(&mut self, stored: &dyn StoredResults) -> Result<Option<LaunchSpec>> {
        Ok(self.next_after(stored.done()))
    }

    fn may_launch(&self, mpi: usize, done: &DoneRows) -> bool {
        let lacks_rows =
            |case| (1..=self.repeats).any(|number| !done.contains(&(case, Repeat { mpi, number })));
        self.queue.possible_cases().any(lacks_rows)
    }
}

#[cfg(test)]
mod tests {
    use halobench_model::Key;

    use super::*;

    fn scheduler() -> FixedScheduler<'static> {
        let case = |(ranks, halo)| {
            let settings = [(Key::Size, "8"), (Key::Ranks, ranks), (Key::Halo, halo)];
            Case::resolve(&settings.map(|(key, text)| key.parse(text).unwrap())).unwrap()
        };
        FixedScheduler::new(
            Vec::from([("2", "1"), ("2", "2"), ("1", "1"), ("2", "99")].map(case)).leak(),
            2,
            3,
            1,
        )
    }

    #[test]
    fn every_row_is_asked_for_until_it_is_done_and_never_after() {
        let (mut scheduler, mut done) = (scheduler(), DoneRows::new());
        // Each launch finishes only its first case, as if the second case had crashed it.
        while let Some(spec) = scheduler.next_after(&done) {
            assert_eq!(spec.placement.is_none(), spec.cases == [3]);
            assert!(spec.cases.iter().all(|&case| !done.contains(&(case, spec.repeat))));
            done.insert((spec.cases[0], spec.repeat));
        }
        assert_eq!(done.len(), 4 * 2 * 3);
        assert!(!scheduler.may_launch(0, &done));
    }

    #[test]
    fn the_mpi_builds_take_each_batch_back_to_back() {
        let (mut scheduler, mut done, mut launches) = (scheduler(), DoneRows::new(), Vec::new());
        while let Some(spec) = scheduler.next_after(&done) {
            done.extend(spec.cases.iter().map(|&case| (case, spec.repeat)));
            launches.push(spec);
        }
        for [a, b] in launches.as_chunks().0 {
            assert!(
                a.cases == b.cases
                    && a.repeat.number == b.repeat.number
                    && a.repeat.mpi != b.repeat.mpi
            );
        }
    }
}
