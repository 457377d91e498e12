//! The `Benchmark` implementation for `halobench-worker`. The runner writes a job file for the
//! worker to read, and rank 0 appends events to a second file, which the runner polls.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use halobench_model::protocol::{self, Awareness, Job, Outcome, Switch, VERSION};
use halobench_model::{Backend, Case, GpuLibrary, Placement, Threads};
use halobench_results::Record;
use halobench_results::secrets::{mask, mask_variable};

use super::RunContext;
use super::benchmark::{Benchmark, Event};
use super::launch::RunningLaunch;
use crate::guard::Program;
use crate::site::{LaunchRequest, MpiInstall, Oversubscription};

/// What the worker is to do in one launch. With no cases, it only reports its provenance.
#[derive(Default)]
pub struct WorkerTask {
    pub cases: Vec<Case>,
    /// By the index in `cases`.
    pub switches: BTreeMap<usize, Switch>,
    pub awareness: BTreeMap<Backend, Awareness>,
    /// Whether the provenance is to include the MPI library's settings.
    pub lists_settings: bool,
    /// Whether the provenance is to describe all GPU libraries, and not only those of the cases.
    pub lists_gpu_libraries: bool,
}

impl WorkerTask {
    /// A task that measures nothing, and reports the MPI library's settings.
    pub fn listing_settings() -> Self {
        Self { lists_settings: true, ..Self::default() }
    }
}

/// The task of one launch of the worker, and the files through which the runner talks to it.
pub struct WorkerBenchmark<'a> {
    context: &'a RunContext,
    install: &'a MpiInstall,
    task: WorkerTask,
    threads: Threads,
    /// The launch's log. The job and events files have the same name, ending in `.job` and
    /// `.events`.
    log: PathBuf,
    /// How many bytes of the events file have been read.
    offset: u64,
    unreadable_event: Option<String>,
}

/// The worker's command line. The thread level and what concerns GPUs are arguments, because the
/// worker needs them before it initialises MPI.
pub fn worker_command<'a>(
    worker: &Path,
    job: &Path,
    threads: Threads,
    request: &LaunchRequest,
    cases: impl Iterator<Item = &'a Case>,
) -> Vec<String> {
    let gpus = BTreeSet::from_iter(
        cases.map(|case| case.backend).filter(|&backend| backend != Backend::Host),
    );
    let words =
        [&worker.to_string_lossy(), "--job", &job.to_string_lossy(), "--threads", threads.name()];
    let beside =
        request.moves_beside_gpu.then(|| format!("--cores-beside-gpu={}", request.cores_per_rank));
    words
        .map(str::to_owned)
        .into_iter()
        .chain(gpus.iter().map(|gpu| format!("--{gpu}")))
        .chain(beside)
        .collect()
}

impl<'a> WorkerBenchmark<'a> {
    /// Launches the worker. Its log gets the first free number from `number` up.
    pub fn start(
        context: &'a RunContext,
        install: &'a MpiInstall,
        (placement, number): (Placement, usize),
        task: WorkerTask,
    ) -> Result<RunningLaunch<'a>> {
        let (threads, log) = (placement.threads, PathBuf::new());
        let benchmark =
            Self { context, install, task, threads, log, offset: 0, unreadable_event: None };
        RunningLaunch::start(context, install, placement, number, Box::new(benchmark))
    }

    fn event(&self, line: &[u8]) -> Result<Event> {
        let case = |index: usize| self.task.cases.get(index).context("the launch has no such case");
        Ok(match serde_json::from_slice::<protocol::Event>(line)? {
            protocol::Event::Provenance(reported) => Event::Provenance(reported),
            protocol::Event::Started(index) => case(index).map(|_| Event::Started(index))?,
            protocol::Event::Finished(index, outcome) => {
                let record = Record::of(case(index)?, "", 0);
                let record = match outcome {
                    Outcome::Measured(measured) => record.measured(*measured),
                    Outcome::Failed(failure) => record.failed(failure),
                };
                Event::Finished(index, vec![record])
            }
        })
    }
}

impl Benchmark for WorkerBenchmark<'_> {
    fn case_count(&self) -> usize {
        self.task.cases.len()
    }

    fn prepare(&mut self, log: &Path, request: &LaunchRequest) -> Result<Program> {
        let (tools, task) = (&self.install.tools, &self.task);
        let set = tools
            .entry
            .env
            .iter()
            .map(|(name, value)| (name.clone(), Some(mask_variable(name, value).into_owned())));
        let names = task.cases.iter().filter_map(|case| case.messages.get());
        let job = Job {
            version: VERSION,
            events: log.with_extension("events"),
            ranks: request.ranks,
            env: set.chain(tools.unset.iter().map(|&name| (name.to_owned(), None))).collect(),
            oversubscribe: self.context.oversubscribe,
            oversubscribed: request.oversubscription == Oversubscription::Yes,
            awareness: task.awareness.clone(),
            sampling: self.context.sampling,
            timeout_s: self.context.timeout.as_secs_f64(),
            gpu_libraries: match task.lists_gpu_libraries {
                true => GpuLibrary::ALL.into(),
                false => task.cases.iter().filter_map(Case::gpu_library).collect(),
            },
            cases: task.cases.iter().map(Case::parameters).collect(),
            switches: task.switches.clone(),
            patterns: names
                .map(|name| (name.into(), self.context.patterns[name].clone()))
                .collect(),
        };
        let path = log.with_extension("job");
        let written =
            fs::write(&path, serde_json::to_vec(&job)?).and_then(|()| fs::write(&job.events, ""));
        written.with_context(|| format!("cannot write {}", path.display()))?;
        self.log = log.to_owned();
        let mut command =
            worker_command(&self.install.worker, &path, self.threads, request, task.cases.iter());
        command.extend(task.lists_settings.then(|| "--settings".into()));
        Ok(self.install.launch(request, &command))
    }

    /// A line that is still being written is left for the next call.
    fn events(&mut self, exit: Option<i32>) -> Result<Vec<Event>> {
        let (path, mut bytes) = (self.log.with_extension("events"), Vec::new());
        // The file is reopened each time, because NFS shows another host's writes only on open.
        let read = File::open(&path).and_then(|mut file| {
            file.seek(SeekFrom::Start(self.offset)).and(file.read_to_end(&mut bytes))
        });
        read.with_context(|| format!("cannot read {}", path.display()))?;
        // NFS shows zeros in place of bytes that have not reached its server yet.
        bytes.truncate(
            bytes.iter().position(|&byte| byte == 0 && exit.is_none()).unwrap_or(bytes.len()),
        );
        let whole = bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
        self.offset += whole as u64;
        let mut events = Vec::new();
        for line in bytes[..whole].split_inclusive(|&byte| byte == b'\n') {
            match self.event(line) {
                Ok(event) => events.push(event),
                Err(error) => {
                    let line = String::from_utf8_lossy(line).replace(char::is_control, " ");
                    self.unreadable_event =
                        Some(format!("{error}, in `{:.80}`", mask(line.trim())));
                    break;
                }
            }
        }
        Ok(events)
    }

    fn unreadable_event(&self) -> Option<&str> {
        self.unreadable_event.as_deref()
    }

    fn clean_up(&mut self, is_complete: bool) {
        for ending in ["events"].into_iter().chain(is_complete.then_some("job")) {
            let _ = fs::remove_file(self.log.with_extension(ending));
        }
    }
}
