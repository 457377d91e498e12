//! What a run of a suite would do: its cases, command lines, memory and time bound.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use halobench_model::{Case, Key, Parameters, Traffic};
use halobench_report::formats::text::{self, Layout};
use halobench_report::{
    Block, Cell, KeyColumns, Section, Table, Tone, bytes_cell, cells, counted, section,
};
use halobench_results::secrets::mask_variable;
use serde::{Serialize, Serializer};

use crate::execute::{ProgramBuild, program_command, start_timeout, worker_command};
use crate::output::{note, print, print_lines, shell_line};
use crate::schedule::{BatchLaunch, batches, interleaved};
use crate::site::{Allocation, MpiInstall, MpiTools, Site};
use crate::suite::{Repeats, Suite};

#[derive(Serialize)]
struct PlannedCase {
    #[serde(flatten)]
    traffic: Option<Traffic>,
    /// The memory of the rank that needs the most, as is `device_bytes`.
    host_bytes: Option<u64>,
    device_bytes: Option<u64>,
    skipped: Option<String>,
}

#[derive(Serialize)]
struct PlannedLaunch {
    mpi: String,
    ranks: usize,
    cases: usize,
    command: String,
    /// The reason that this launch would be skipped in the current allocation, if there is one.
    skipped: Option<String>,
}

#[derive(Serialize)]
struct PlannedBuild {
    mpi: String,
    program: String,
    command: String,
}

impl PlannedLaunch {
    fn of(
        launch: &BatchLaunch,
        suite: &Suite,
        install: &MpiInstall,
        allocation: &Allocation,
        logs: &Path,
    ) -> Self {
        let (cases, first) =
            (launch.cases.iter().map(|&case| &suite.cases[case]), &suite.cases[launch.cases[0]]);
        let install = install.with_variables(&first.variables());
        let (request, skipped) = allocation.request(launch.placement, &install.tools);
        let tools = &install.tools;
        let program = match ProgramBuild::of(first, &suite.programs, tools, &logs.join("builds")) {
            Some(build) => {
                let command = program_command(first, &build, tools).0;
                tools.launch_in(&logs.join("LAUNCH"), &request, &command)
            }
            None => {
                let job = logs.join("LAUNCH.job");
                install.launch(
                    &request,
                    &worker_command(
                        &install.worker,
                        &job,
                        launch.placement.threads,
                        &request,
                        cases,
                    ),
                )
            }
        };
        // Variables that are not among the launcher's arguments are shown before the command.
        let own = tools
            .entry
            .env
            .iter()
            .filter(|(name, _)| !program.args.iter().any(|word| word.starts_with(*name)));
        let assignments =
            String::from_iter(own.map(|(name, value)| {
                format!("{name}={} ", shell_line([mask_variable(name, value)]))
            }));
        let removals = String::from_iter(tools.unset.iter().map(|name| format!("-u {name} ")));
        let env = if removals.is_empty() { "" } else { "env " };
        let command = format!("{env}{removals}{assignments}{}", program.line());
        let (mpi, ranks) = (tools.name.clone(), request.ranks);
        Self { mpi, ranks, cases: launch.cases.len(), command, skipped }
    }
}

/// The output of `plan`. Its fields are also the fields of `plan --format json`.
#[derive(Serialize)]
pub struct PlanSummary<'a> {
    suite: String,
    mpis: Vec<String>,
    /// With `repeats: auto` this is the most that there can be, as are `rows` and `launch_count`.
    repeats: u32,
    budget_s: Option<f64>,
    timeout_s: f64,
    rows: usize,
    launch_count: usize,
    /// The time that the run would take if every case ran into its timeout.
    time_bound_s: f64,
    #[serde(serialize_with = "one_by_one")]
    cases: &'a [Case],
    builds: Vec<PlannedBuild>,
    /// The launches of one repeat.
    launches: Vec<PlannedLaunch>,
}

/// Serialises the cases one at a time, so that the details of up to a million are never all in
/// memory.
fn one_by_one<S: Serializer>(cases: &[Case], serializer: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Entry {
        #[serde(flatten)]
        point: Parameters,
        #[serde(flatten)]
        planned: PlannedCase,
    }
    let entry = |case: &Case| Entry { point: case.parameters(), planned: planned(case) };
    serializer.collect_seq(cases.iter().map(entry))
}

fn skipped_cell(reason: Option<String>) -> Cell {
    Cell::text(reason.unwrap_or_default()).toned(Tone::Faint)
}

fn planned(case: &Case) -> PlannedCase {
    let skipped = case.why_invalid();
    let footprint = (skipped.is_none() && case.program.get().is_none()).then(|| case.footprint());
    PlannedCase {
        traffic: footprint.and_then(|_| case.traffic()),
        host_bytes: footprint.map(|footprint| footprint.host_bytes),
        device_bytes: footprint.map(|footprint| footprint.device_bytes),
        skipped,
    }
}

/// An MPI that is not installed gives only a warning, so that a suite can be planned on a laptop.
fn installs(site: &Site) -> Vec<Option<MpiInstall>> {
    let install = |(name, entry)| {
        let warn = |error: &anyhow::Error| note(format!("warning: {name}: {error:#}"));
        let tools = MpiTools::resolve(name, entry).inspect_err(warn).ok()?;
        let unknown = MpiInstall {
            tools: tools.clone(),
            worker: "halobench-worker".into(),
            library_folder: None,
        };
        Some(MpiInstall::of(tools, false).inspect_err(warn).unwrap_or(unknown))
    };
    site.mpi.iter().map(|(name, entry)| install((name.as_str(), entry))).collect()
}

impl<'a> PlanSummary<'a> {
    /// `logs` stands for the folder of the run's logs.
    pub fn of(suite: &'a Suite, site: &Site, logs: &Path) -> Self {
        let (installs, allocation) = (installs(site), Allocation::here(site.oversubscribe));
        let mpis = installs.len().max(1);
        let launches = interleaved(&suite.cases, &batches(&suite.cases), mpis, 1, suite.seed);
        let launch = |launch: &BatchLaunch| {
            let install = installs.get(launch.mpi)?.as_ref()?;
            Some(PlannedLaunch::of(launch, suite, install, &allocation, logs))
        };
        let builds = installs.iter().flatten().flat_map(|MpiInstall { tools, .. }| {
            let needed =
                ProgramBuild::needed(&suite.cases, &suite.programs, tools, &logs.join("builds"));
            needed.into_iter().map(|build| PlannedBuild {
                mpi: tools.name.clone(),
                program: build.name.into(),
                command: build.line(),
            })
        });
        let repeats = suite.repeats.most() as usize;
        let budget_s = (suite.repeats == Repeats::Auto).then_some(suite.budget.as_secs_f64());
        let launched: usize = launches.iter().map(|launch| launch.cases.len()).sum();
        let each = suite.timeout.as_secs_f64() * launched as f64
            + start_timeout(suite.timeout).as_secs_f64() * launches.len() as f64;
        let most_cases = launches.iter().map(|launch| launch.cases.len()).max().unwrap_or(0);
        let longest = suite.timeout.as_secs_f64() * most_cases as f64
            + start_timeout(suite.timeout).as_secs_f64();
        Self {
            suite: suite.name.clone(),
            mpis: site.mpi.keys().cloned().collect(),
            repeats: suite.repeats.most(),
            budget_s,
            timeout_s: suite.timeout.as_secs_f64(),
            rows: suite.cases.len() * mpis * repeats,
            launch_count: launches.len() * repeats,
            time_bound_s: budget_s.map_or(each * repeats as f64, |budget| budget + longest),
            cases: &suite.cases,
            builds: builds.collect(),
            launches: launches.iter().filter_map(launch).collect(),
        }
    }

    /// Prints the table of cases. A million rows would not fit in memory, so they are generated
    /// twice: once to measure the column widths, and once to print them.
    pub fn print_cases(&self, as_markdown: bool) -> Result<()> {
        let keys = KeyColumns::of(self.cases.iter()).showing(Key::Grid);
        let rows = self.cases.iter().map(|case| {
            let PlannedCase { traffic, host_bytes, device_bytes, skipped } = planned(case);
            let sent = traffic.map(|traffic| traffic.send_bytes);
            let bytes = [sent, host_bytes, device_bytes.filter(|&bytes| bytes > 0)];
            let mut cells = keys.cells(case);
            cells.extend(bytes.map(bytes_cell).into_iter().chain([skipped_cell(skipped)]));
            cells
        });
        let names = keys.names().chain(["sent", "memory/rank", "GPU memory/rank", "skipped"]);
        let layout = Layout::of(names, rows.clone()).trimmed();
        let heading = [section(&format!("Cases of {}", self.suite), keys.note())];
        match as_markdown {
            true => print_lines(
                [text::markdown(&heading) + "\n"].into_iter().chain(layout.markdown(rows)),
            ),
            false => {
                print_lines([text::terminal(&heading)].into_iter().chain(layout.terminal(rows)))
            }
        }?;
        print("")
    }

    pub fn launches_and_totals(&self) -> Vec<Section> {
        let launches = self.launches.iter().flat_map(|launch| {
            let refusal = launch.skipped.as_ref().map(|reason| {
                cells!["", "", skipped_cell(Some(format!("skipped here: {reason}")))]
            });
            [cells![&launch.mpi, launch.cases, &launch.command]].into_iter().chain(refusal)
        });
        let time = |seconds: f64| {
            humantime::format_duration(Duration::from_millis((seconds * 1e3) as u64))
        };
        let (cases, mpis) =
            (counted(self.cases.len(), "case"), counted(self.mpis.len().max(1), "MPI build"));
        let (repeats, rows) = (counted(self.repeats, "repeat"), counted(self.rows, "row"));
        let totals = match self.budget_s {
            Some(budget) => format!(
                "{cases} x {mpis}, repeated until every point is settled or the budget of {} is spent",
                time(budget)
            ),
            None => format!(
                "{cases} x {mpis} x {repeats} = {rows} in {}",
                counted(self.launch_count, "launch")
            ),
        };
        let (each, all) = (time(self.timeout_s), time(self.time_bound_s.ceil()));
        let bound = format!("With a timeout of {each} a case, it takes at most {all}");
        let launches = Table::block(["mpi", "cases", "command"], launches);
        let builds = self
            .builds
            .iter()
            .map(|build| cells![&build.mpi, &build.program, build.command.replace('\n', "; ")]);
        let builds = section("Builds", [Table::block(["mpi", "program", "command"], builds)]);
        let others = [
            section("Launches of each repeat", [launches]),
            section("", [totals, bound].map(Block::Text)),
        ];
        (!self.builds.is_empty()).then_some(builds).into_iter().chain(others).collect()
    }
}
