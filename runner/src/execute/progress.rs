//! Shows a run's progress. A terminal gets a bar with the current case and the time left; any other
//! output, such as a log file, gets one plain line for each launch.

use std::cell::{OnceCell, RefCell};
use std::collections::HashSet;
use std::fmt::Display;
use std::time::{Duration, Instant};

use halobench_model::{Case, UNSET};
use halobench_report::counted;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::output::note;
use crate::schedule::Status;

pub struct Progress {
    bar: ProgressBar,
    /// When the first launch began. Time spent building workers must not enter the estimate.
    start: OnceCell<Instant>,
    /// The number of rows that needed no launch. They are left out of the estimate of the time
    /// left.
    free: u64,
    repeats: u32,
    /// In an adaptive run, this takes the place of the counts of rows.
    status: Option<Status>,
    said: RefCell<HashSet<String>>,
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("a valid template")
}

impl Progress {
    pub fn new(rows: u64, repeats: u32) -> Self {
        let style = style("{bar:24} {pos}/{len} {prefix} {wide_msg}");
        Self {
            bar: ProgressBar::new(rows).with_style(style).with_finish(ProgressFinish::AndClear),
            start: OnceCell::new(),
            free: 0,
            repeats,
            status: None,
            said: RefCell::default(),
        }
    }

    pub fn say(&self, text: impl Display) {
        self.paused(|| note(text));
    }

    pub fn say_once(&self, text: String) {
        if self.said.borrow_mut().insert(text.clone()) {
            self.say(text);
        }
    }

    /// Hides the bar while `work` runs, so that `work` can print.
    pub fn paused<T>(&self, work: impl FnOnce() -> T) -> T {
        self.bar.suspend(work)
    }

    pub fn set_status(&mut self, status: &Status) {
        self.bar.set_style(style("{bar:24} {prefix} {wide_msg}"));
        self.bar.set_length(status.counts[1].max(1) as u64);
        self.bar.set_position(status.counts[0] as u64);
        self.status = Some(status.clone());
    }

    fn time_left(&self) -> String {
        if let Some(Status { adaptive, summary, .. }) = &self.status {
            let left = Duration::from_secs((adaptive.budget_s - adaptive.spent_s).ceil() as u64);
            return format!("{summary}; at most {} left", humantime::format_duration(left));
        }
        let (done, all) = (self.bar.position(), self.bar.length().unwrap_or(0));
        let (spent, measured) = (self.start.get_or_init(Instant::now).elapsed(), done - self.free);
        // The first few rows may each have had a launch of their own, and would make it many times too long.
        if measured < (all / 20).clamp(1, 20) {
            return String::new();
        }
        let seconds = spent.as_millis() as u64 * all.saturating_sub(done) / measured / 1000;
        format!("about {} left", humantime::format_duration(Duration::from_secs(seconds + 1)))
    }

    pub fn launching(&self, what: impl Display) {
        let left =
            Some(self.time_left()).filter(|left| !left.is_empty()).map(|left| format!("; {left}"));
        if self.bar.is_hidden() {
            let (done, all) = (self.bar.position(), self.bar.length().unwrap_or(0));
            let rows =
                if self.status.is_some() { String::new() } else { format!("[{done}/{all}] ") };
            note(format!("{rows}{what}{}", left.unwrap_or_default()));
        }
    }

    /// `first` is the first of the launch's `count` cases.
    pub fn launching_cases(&self, mpi: &str, repeat: u32, first: &Case, count: usize) {
        let variable = |(name, value): (&str, Option<String>)| {
            format!(" {name}={}", value.as_deref().unwrap_or(UNSET))
        };
        let variables = String::from_iter(first.variables().into_iter().map(variable));
        let cases = first.program.get().map_or_else(|| counted(count, "case"), str::to_owned);
        let ranks = counted(first.placement().ranks, "rank");
        let of_all =
            if self.status.is_some() { String::new() } else { format!(" of {}", self.repeats) };
        self.launching(format!("{mpi}{variables}, repeat {repeat}{of_all}: {cases} on {ranks}"));
    }

    pub fn measuring(&self, what: impl Display) {
        if !self.bar.is_hidden() {
            self.bar.set_prefix(self.time_left());
            self.bar.set_message(what.to_string());
        }
    }

    pub fn advance(&mut self, rows: usize, launched: bool) {
        if self.status.is_none() {
            self.bar.inc(rows as u64);
            self.free += if launched { 0 } else { rows as u64 };
        }
    }
}
