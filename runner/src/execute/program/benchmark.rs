//! The `Benchmark` implementation for a user's program: one case, whose rows come from its output.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::ChildStderr;
use std::thread::{self, JoinHandle};
use std::{io, mem};

use anyhow::{Context, Result};
use halobench_dataset::SEE_LOG;
use halobench_model::protocol::{Failure, Library, Provenance};
use halobench_model::{Case, Status, THREADS_VARIABLE, thread_count};
use halobench_results::Record;

use super::build::ProgramBuild;
use super::command::filled;
use super::inputs::Inputs;
use super::linkage::Binary;
use super::loads::LoadWatch;
use super::output::Output;
use super::profiler::preloading;
use super::rank_labels::RankLabels;
use crate::execute::benchmark::{Benchmark, Event};
use crate::guard::{Program, end_of_output, read_log};
use crate::output::make_folder;
use crate::site::{LaunchRequest, MpiTools};
use crate::suite::ProgramSpec;

pub struct ProgramBenchmark<'a> {
    case: &'a Case,
    spec: &'a ProgramSpec,
    tools: &'a MpiTools,
    command: Vec<String>,
    binary: Binary,
    library: Library,
    pub inputs: Inputs,
    /// The folder in which the profiler is built, if the program runs under it.
    pub profiler: Option<PathBuf>,
    /// The file that the patterns read too, within the ranks' folder.
    output_file: Option<String>,
    /// What the worker reported when it was launched in the same way, which a user's program cannot
    /// do. It is passed on as the first event.
    reported: Option<Provenance>,
    /// The launch's log. The ranks work in the folder with the same name and no ending.
    log: PathBuf,
    labels: RankLabels,
    loads: Option<LoadWatch>,
    reader: Option<JoinHandle<io::Result<Output>>>,
    notes: Vec<String>,
}

impl<'a> ProgramBenchmark<'a> {
    pub fn new(
        case: &'a Case,
        build: &ProgramBuild<'a>,
        tools: &'a MpiTools,
        (command, binary): (Vec<String>, Binary),
        reported: Provenance,
    ) -> Self {
        let spec = build.spec;
        Self {
            case,
            spec,
            tools,
            command,
            binary,
            library: reported.library.clone(),
            inputs: Inputs(
                spec.inputs
                    .iter()
                    .map(|path| spec.suite_dir.join(filled(path, case, build)))
                    .collect(),
            ),
            profiler: None,
            output_file: spec.output.as_ref().map(|path| filled(path, case, build)),
            reported: Some(reported),
            log: PathBuf::new(),
            labels: RankLabels::default(),
            loads: None,
            reader: None,
            notes: Vec::new(),
        }
    }

    fn folder(&self) -> PathBuf {
        self.log.with_extension("")
    }

    /// The words that give a rank as many threads as it has cores, where it would inherit more from the
    /// shell, a module or PBS. No row shows an inherited value, so its threads would share a core unseen.
    fn thread_limit(&mut self) -> Option<[String; 4]> {
        let inherited = self.tools.environment.get(THREADS_VARIABLE)?;
        let cores = self.reported.as_ref()?.ranks.iter().map(|rank| rank.cores).min()?;
        let is_excessive = self.tools.entry.variable(THREADS_VARIABLE).is_none()
            && (1..thread_count(&inherited)?.get()).contains(&cores);
        is_excessive.then(|| {
            self.notes.push(format!(
                "note: programs get {THREADS_VARIABLE}={cores} in place of the inherited {inherited}, a thread for each of their cores; \
                 --set env.{THREADS_VARIABLE}=N gives them more of both"
            ));
            let script = format!(r#"export {THREADS_VARIABLE}={cores}; exec "$@""#);
            ["/bin/sh".into(), "-c".into(), script, "sh".into()]
        })
    }

    /// The rows of a launch that ended with status `exit`. Returns `None` if the program failed and its
    /// output does not say why, which leaves the diagnosis to the caller.
    fn rows(
        &mut self,
        mut output: Output,
        exit: i32,
    ) -> Result<Option<Result<Vec<Record>, Failure>>> {
        let crashed = |reason: String| Ok(Some(Err(Failure::new(Status::Crashed, reason))));
        let loaded = self.loads.take().map(|loads| loads.mpi_libraries()).transpose()?;
        self.binary.libraries = loaded.unwrap_or_default();
        if let Err(error) =
            self.binary.check_library(&self.library, "starts a program of another MPI")
        {
            return crashed(format!("{error:#}"));
        }
        let file =
            self.output_file.as_ref().map(|name| (name, File::open(self.folder().join(name))));
        match file {
            Some((_, Ok(file))) => output = output.read(file, RankLabels::default(), true)?,
            Some((name, Err(error))) if exit == 0 && output.failure().is_none() => {
                return crashed(format!("its `output` {name} cannot be read: {error}"));
            }
            _ => {}
        }
        if let Some(failure) = output.failure() {
            return Ok(Some(Err(failure)));
        } else if exit != 0 {
            return Ok(None);
        }
        // The output ends when the guard exits, by which time it has written the wall time.
        let path = wall_time_file(&self.log);
        let seconds = fs::read_to_string(&path).ok().and_then(|text| text.parse::<f64>().ok());
        let seconds = seconds
            .with_context(|| format!("cannot read {}; its disk may be full", path.display()))?;
        self.notes.extend(output.notes());
        Ok(Some(output.rows(self.case, seconds * 1e6)))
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
        make_folder(&self.folder())?;
        self.inputs
            .copy_into(&self.folder(), self.output_file.as_deref().map(Path::new))
            .with_context(|| format!("cannot copy the inputs into {}", self.folder().display()))?;
        let mut words = Vec::new();
        let needs_ranks =
            request.ranks > 1 && self.spec.patterns.iter().any(|pattern| pattern.pick.is_none());
        if needs_ranks {
            let MpiTools { family, entry, .. } = self.tools;
            (words, self.labels) = RankLabels::of(*family, &self.library.version, &entry.args);
        }
        words.extend(self.thread_limit().into_iter().flatten());
        if self.binary.libraries.is_empty() {
            let (loads, watching) = LoadWatch::beside(log)?;
            self.loads = Some(loads);
            words.extend(watching);
        }
        if let Some(build) = &self.profiler {
            words.extend(preloading(build, log)?);
        }
        let launch =
            self.tools.launch_in(&self.folder(), request, &[words, self.command.clone()].concat());
        Ok(Program { is_read: true, wall_time_file: Some(wall_time_file(log)), ..launch })
    }

    fn read_output(&mut self, output: ChildStderr) {
        let (read, labels) = (Output::new(self.spec), mem::take(&mut self.labels));
        self.reader = Some(thread::spawn(move || read.read(output, labels, false)));
    }

    fn events(&mut self, exit: Option<i32>) -> Result<Vec<Event>> {
        let first = self
            .reported
            .take()
            .map(|reported| [Event::Provenance(reported.into()), Event::Started(0)]);
        let mut events = Vec::from_iter(first.into_iter().flatten());
        if let Some((exit, reader)) = exit.and_then(|exit| Some((exit, self.reader.take()?)))
            && let Some(rows) =
                self.rows(reader.join().expect("reading the output does not panic")?, exit)?
        {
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

    fn take_notes(&mut self) -> Vec<String> {
        mem::take(&mut self.notes)
    }

    fn is_program(&self) -> bool {
        true
    }

    /// The working folder stays if the program wrote anything into it, and with its inputs if the launch failed.
    fn clean_up(&mut self, is_complete: bool) {
        if is_complete {
            self.inputs.remove_from(&self.folder());
        }
        let _ = fs::remove_file(wall_time_file(&self.log));
        let _ = fs::remove_dir(self.log.with_extension(""));
    }
}
