//! The schedule of `run` and `resume`: every case under every MPI build, a fixed number of times.

use std::collections::VecDeque;

use halobench_model::Case;

use super::{Batch, LaunchSpec, Repeat, Scheduler, SettledRows, batches, interleaved};

pub struct FixedScheduler<'a> {
    cases: &'a [Case],
    batches: Vec<Batch>,
    /// The indices of the cases that cannot run on any machine.
    impossible: Vec<usize>,
    mpis: usize,
    repeats: u32,
    seed: u32,
    /// The number of the repeat in progress. `queue` holds its remaining launches.
    current: u32,
    queue: VecDeque<LaunchSpec>,
}

impl<'a> FixedScheduler<'a> {
    pub fn new(cases: &'a [Case], mpis: usize, repeats: u32, seed: u32) -> Self {
        let impossible =
            (0..cases.len()).filter(|&case| cases[case].why_invalid().is_some()).collect();
        Self {
            cases,
            batches: batches(cases),
            impossible,
            mpis,
            repeats,
            seed,
            current: 0,
            queue: VecDeque::new(),
        }
    }

    fn queue_next_repeat(&mut self) {
        self.current += 1;
        let spec = |mpi, placement, cases| LaunchSpec {
            repeat: Repeat { mpi, number: self.current },
            placement,
            cases,
        };
        self.queue.extend((0..self.mpis).map(|mpi| spec(mpi, None, self.impossible.clone())));
        let launches =
            interleaved(self.cases, &self.batches, self.mpis, self.current, self.seed).into_iter();
        self.queue
            .extend(launches.map(|launch| spec(launch.mpi, Some(launch.placement), launch.cases)));
    }
}

impl Scheduler for FixedScheduler<'_> {
    fn next(&mut self, settled: &SettledRows) -> Option<LaunchSpec> {
        loop {
            match self.queue.front_mut() {
                Some(spec) => {
                    spec.cases.retain(|&case| !settled.contains(&(case, spec.repeat)));
                    if !spec.cases.is_empty() {
                        return Some(spec.clone());
                    }
                    self.queue.pop_front();
                }
                None if self.current < self.repeats => self.queue_next_repeat(),
                None => return None,
            }
        }
    }

    fn may_launch(&self, mpi: usize, settled: &SettledRows) -> bool {
        let mut cases = self.batches.iter().flat_map(|batch| &batch.cases).flatten();
        cases.any(|&case| {
            (1..=self.repeats).any(|number| !settled.contains(&(case, Repeat { mpi, number })))
        })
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
    fn every_row_is_asked_for_until_it_is_settled_and_never_after() {
        let (mut scheduler, mut settled) = (scheduler(), SettledRows::new());
        // Each launch finishes only its first case, as if the second case had crashed it.
        while let Some(spec) = scheduler.next(&settled) {
            assert_eq!(spec.placement.is_none(), spec.cases == [3]);
            assert!(spec.cases.iter().all(|&case| !settled.contains(&(case, spec.repeat))));
            settled.insert((spec.cases[0], spec.repeat));
        }
        assert_eq!(settled.len(), 4 * 2 * 3);
        assert!(!scheduler.may_launch(0, &settled));
    }

    #[test]
    fn the_mpi_builds_take_each_batch_back_to_back() {
        let (mut scheduler, mut settled, mut launches) =
            (scheduler(), SettledRows::new(), Vec::new());
        while let Some(spec) = scheduler.next(&settled) {
            settled.extend(spec.cases.iter().map(|&case| (case, spec.repeat)));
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
