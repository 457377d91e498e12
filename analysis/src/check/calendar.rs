//! All runs in the order of their start, and which of them belong together.

use std::collections::HashMap;
use std::rc::Rc;

use anyhow::Result;
use halobench_dataset::{Dataset, Run};
use indexmap::IndexSet;

/// A file name with this many digits holds a date or a job's number.
const DIGITS_OF_A_DATE: usize = 4;

/// What is known of one run beside its record.
#[derive(Clone, Copy)]
pub struct Entry {
    /// The index of the run's day, counting only days that have a run.
    pub day: u32,
    pub start_s: i64,
    /// Equal for the runs of one suite.
    pub suite: u32,
}

pub struct Calendar {
    pub runs: Vec<Rc<Run>>,
    entries: Vec<Entry>,
    nights: HashMap<i64, u32>,
}

/// An imported log's suite is the name of its file, which often has the night's date in it.
fn suite_of(run: &Run) -> String {
    let is_dated = run.suite.chars().filter(char::is_ascii_digit).count() >= DIGITS_OF_A_DATE;
    run.suite.replace(|own: char| own.is_ascii_digit() && is_dated && run.is_imported(), "")
}

impl Calendar {
    pub fn of(data: &dyn Dataset) -> Result<Self> {
        let (runs, mut suites, mut entries) = (data.runs()?, IndexSet::new(), Vec::new());
        for (own, day) in runs.chunk_by(|a, b| a.day() == b.day()).zip(0..) {
            for run in own {
                let suite = suites.insert_full(suite_of(run)).0 as u32;
                entries.push(Entry { day, start_s: run.start()?.as_second(), suite });
            }
        }
        Ok(Self { nights: runs.iter().map(|run| run.id).zip(0..).collect(), entries, runs })
    }

    pub fn night_of(&self, run: &Run) -> u32 {
        self.nights[&run.id]
    }

    pub fn run(&self, night: u32) -> &Rc<Run> {
        &self.runs[night as usize]
    }

    pub fn entry(&self, night: u32) -> Entry {
        self.entries[night as usize]
    }
}
