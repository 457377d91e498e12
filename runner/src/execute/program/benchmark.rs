//! The `Benchmark` implementation for a user's program: one case, whose rows come from its output.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ChildStderr;
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result};
use halobench_dataset::SEE_LOG;
use halobench_model::Case;
use halobench_model::protocol::{Failure, Provenance};
use halobench_results::Record;

use super::output::Output;
use crate::execute::benchmark::{Benchmark, Event};
use crate::guard::{Program, end_of_output, read_log};
use crate::output::make_folder;
use crate::site::{LaunchRequest, MpiTools};
use crate::suite::ProgramSpec;

type Rows = Result<Vec<Record>, Failure>;

pub struct ProgramBenchmark<'a> {
    case: &'a Case,
    spec: &'a ProgramSpec,
    tools: &'a MpiTools,
    command: Vec<String>,
    /// What the worker reported when it was launched in the same way, which a user's program cannot
    /// do. It is passed on as the first event.
    reported: Option<Provenance>,
    /// The launch's log. The ranks work in the folder with the same name and no ending.
    log: PathBuf,
    reader: Option<JoinHandle<Result<Rows>>>,
}

impl<'a> ProgramBenchmark<'a> {
    pub fn new(
        case: &'a Case,
        spec: &'a ProgramSpec,
        tools: &'a MpiTools,
        command: Vec<String>,
        reported: Provenance,
    ) -> Self {
        Self {
            case,
            spec,
            tools,
            command,
            reported: Some(reported),
            log: PathBuf::new(),
            reader: None,
        }
    }
}

fn wall_time_file(log: &Path) -> PathBuf {
    log.with_extension("seconds")
}

impl Benchmark for ProgramBenchmark<'_> {
    fn case_count(&self) -> usize {
        1
    }

    fn prepare(&mut self, log: &Path, request: &LaunchRequest) -> Result<Program> {
        self.log = log.to_owned();
        make_folder(&log.with_extension(""))?;
        let launch = self.tools.launch_in(&log.with_extension(""), request, &self.command);
        Ok(Program { is_read: true, wall_time_file: Some(wall_time_file(log)), ..launch })
    }

    /// The output ends when the guard exits, by which time it has written the wall time.
    fn read_output(&mut self, output: ChildStderr) {
        let (spec, case, path) = (self.spec.clone(), self.case.clone(), wall_time_file(&self.log));
        self.reader = Some(thread::spawn(move || {
            let output = Output::new(&spec).read(output)?;
            let seconds = fs::read_to_string(&path).ok().and_then(|text| text.parse::<f64>().ok());
            let seconds = seconds
                .with_context(|| format!("cannot read {}; its disk may be full", path.display()))?;
            Ok(output.rows(&case, seconds * 1e6))
        }));
    }

    fn events(&mut self, exit: Option<i32>) -> Result<Vec<Event>> {
        let first = self
            .reported
            .take()
            .map(|reported| [Event::Provenance(reported.into()), Event::Started(0)]);
        let mut events = Vec::from_iter(first.into_iter().flatten());
        if let Some(reader) = self.reader.take_if(|_| exit == Some(0)) {
            let rows = reader.join().expect("reading the output does not panic")?;
            let rows = rows.unwrap_or_else(|Failure { status, reason }| {
                let reason = format!(
                    "{reason}{}{SEE_LOG}{}",
                    end_of_output(&read_log(&self.log)),
                    self.log.display()
                );
                vec![Record::of(self.case, "", 0).failed(Failure { status, reason })]
            });
            events.push(Event::Finished(0, rows));
        }
        Ok(events)
    }

    fn is_program(&self) -> bool {
        true
    }

    /// The working folder stays if the program wrote anything into it.
    fn clean_up(&mut self, _is_complete: bool) {
        let _ = fs::remove_file(wall_time_file(&self.log));
        let _ = fs::remove_dir(self.log.with_extension(""));
    }
}
