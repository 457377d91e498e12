//! `plan`: what `run` would do.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use halobench_model::{Case, Footprint, Traffic};
use halobench_plots::{Block, Cell, Section, Table, Tone};
use halobench_results::{CaseKeys, Point};
use serde::{Serialize, Serializer};

use super::SuiteChoice;
use super::run::log_folder;
use crate::cli::{Format, Printing, Shared};
use crate::exit::{BadInput, Exit};
use crate::input::{Site, Suite};
use crate::mpi::{self, Tools, Worker};
use crate::output::{counted, note, print, print_lines, shell_line};
use crate::present::text::{self, Layout};
use crate::present::{Keys, bytes_cell, count_cell, section};
use crate::sweep::venue::Venue;
use crate::sweep::{Bench, schedule, start_timeout};

#[derive(Args)]
pub struct PlanArgs {
    #[command(flatten)]
    choice: SuiteChoice,
    #[command(flatten)]
    printing: Printing,
}

#[derive(Serialize)]
struct PlannedCase {
    #[serde(flatten)]
    traffic: Option<Traffic>,
    /// Of the largest rank.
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
    /// Why it would not be launched here.
    skipped: Option<String>,
}

#[derive(Serialize)]
struct Outlook<'a> {
    suite: String,
    mpis: Vec<String>,
    repeats: u32,
    timeout_s: f64,
    rows: usize,
    launch_count: usize,
    /// If every case ran into its timeout.
    time_bound_s: f64,
    #[serde(serialize_with = "one_by_one")]
    cases: &'a [Case],
    /// Those of one repeat.
    launches: Vec<PlannedLaunch>,
}

/// A million cases are written as they are worked out, never held all at once.
fn one_by_one<S: Serializer>(cases: &[Case], serializer: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Entry {
        #[serde(flatten)]
        point: Point,
        #[serde(flatten)]
        planned: PlannedCase,
    }
    let entry = |case| Entry { point: CaseKeys::of(case).point(), planned: planned(case) };
    serializer.collect_seq(cases.iter().map(entry))
}

fn skipped_cell(reason: Option<String>) -> Cell {
    Cell::text(reason.unwrap_or_default()).toned(Tone::Faint)
}

fn planned(case: &Case) -> PlannedCase {
    let skipped = case.obstacle();
    let footprint = skipped.is_none().then(|| Footprint::of(case));
    PlannedCase {
        traffic: footprint.and_then(|_| Traffic::of(case)),
        host_bytes: footprint.map(|footprint| footprint.host_bytes),
        device_bytes: footprint.map(|footprint| footprint.device_bytes),
        skipped,
    }
}

/// An MPI that is not installed here is no error: suites are planned on laptops.
fn benches(site: &Site) -> Vec<Option<Bench>> {
    let bench = |(name, entry)| {
        let warn = |error: &anyhow::Error| note(format!("warning: {name}: {error:#}"));
        let tools = Tools::resolve(name, entry).inspect_err(warn).ok()?;
        let unknown = Worker { path: "halobench-worker".into(), library_folders: Vec::new() };
        Some(Bench { worker: Worker::locate(&tools).inspect_err(warn).unwrap_or(unknown), tools })
    };
    site.mpi.iter().map(|(name, entry)| bench((name.as_str(), entry))).collect()
}

impl<'a> Outlook<'a> {
    fn of(suite: &'a Suite, site: &Site, job: &Path) -> Self {
        let (batches, benches, venue) =
            (schedule::batches(&suite.cases), benches(site), Venue::here(site.oversubscribe));
        let launch =
            |(mpi, batch): (usize, schedule::Batch)| {
                let bench = benches[mpi].as_ref()?;
                let (request, skipped) = venue.request(batch.placement, &bench.tools);
                let program = bench.program(
                    &request,
                    batch.placement.threads,
                    batch.cases.iter().map(|&case| &suite.cases[case]),
                    job,
                );
                // The site's variables that the launcher has no option for.
                let own =
                    bench.tools.entry.env.iter().filter(|(name, _)| {
                        !program.args.iter().any(|word| word.starts_with(*name))
                    });
                let assignments: String =
                    own.map(|(name, value)| format!("{name}={} ", shell_line([value]))).collect();
                Some(PlannedLaunch {
                    mpi: bench.tools.name.clone(),
                    ranks: request.ranks,
                    cases: batch.cases.len(),
                    command: assignments + &program.line(),
                    skipped,
                })
            };
        let times = site.mpi.len().max(1) * suite.repeats as usize;
        let launched: usize = batches.iter().map(|batch| batch.cases.len()).sum();
        let each = suite.timeout.as_secs_f64() * launched as f64
            + start_timeout(suite.timeout).as_secs_f64() * batches.len() as f64;
        Self {
            suite: suite.name.clone(),
            mpis: site.mpi.keys().cloned().collect(),
            repeats: suite.repeats,
            timeout_s: suite.timeout.as_secs_f64(),
            rows: suite.cases.len() * times,
            launch_count: batches.len() * times,
            time_bound_s: each * times as f64,
            cases: &suite.cases,
            launches: schedule::interleaved(&batches, benches.len(), 1, suite.seed)
                .into_iter()
                .filter_map(launch)
                .collect(),
        }
    }

    /// The rows are made twice, first for their widths: a million of them would not fit in memory.
    fn print_cases(&self, printing: Printing) -> Result<()> {
        let keys = Keys::with_grid(self.cases.iter());
        let rows = self.cases.iter().map(|case| {
            let PlannedCase { traffic, host_bytes, device_bytes, skipped } = planned(case);
            let bytes = [
                traffic.map(|traffic| traffic.send_bytes),
                host_bytes,
                device_bytes.filter(|&bytes| bytes > 0),
            ];
            let mut cells = keys.cells(case);
            cells.extend(bytes.map(bytes_cell).into_iter().chain([skipped_cell(skipped)]));
            cells
        });
        let names = keys.names().chain(["sent", "memory/rank", "GPU memory/rank", "skipped"]);
        let layout = Layout::of(names, rows.clone()).trimmed();
        let heading = [section(&format!("Cases of {}", self.suite), keys.note())];
        match printing.format {
            Format::Markdown => print_lines(
                [text::markdown(&heading) + "\n"].into_iter().chain(layout.markdown(rows)),
            ),
            _ => print_lines([text::terminal(&heading)].into_iter().chain(layout.terminal(rows))),
        }?;
        print("")
    }

    fn launches_and_totals(&self) -> Vec<Section> {
        let launches = self.launches.iter().flat_map(|launch| {
            let refusal = launch.skipped.as_ref().map(|reason| {
                vec![
                    Cell::default(),
                    Cell::default(),
                    skipped_cell(Some(format!("skipped here: {reason}"))),
                ]
            });
            [vec![
                Cell::text(&launch.mpi),
                count_cell(launch.cases as u64),
                Cell::text(&launch.command),
            ]]
            .into_iter()
            .chain(refusal)
        });
        let time = |seconds: f64| {
            humantime::format_duration(Duration::from_millis((seconds * 1e3) as u64))
        };
        let totals = format!(
            "{} x {} x {} = {} in {}",
            counted(self.cases.len(), "case"),
            counted(self.mpis.len().max(1), "MPI build"),
            counted(self.repeats, "repeat"),
            counted(self.rows, "row"),
            counted(self.launch_count, "launch")
        );
        let bound = format!(
            "With a timeout of {} a case, it takes at most {}",
            time(self.timeout_s),
            time(self.time_bound_s.ceil())
        );
        vec![
            section(
                "Launches of each repeat",
                [Block::Table(Table::new(["mpi", "cases", "command"], launches))],
            ),
            section("", [Block::Text(totals), Block::Text(bound)]),
        ]
    }
}

pub fn plan(shared: &Shared, args: &PlanArgs) -> Result<Exit> {
    let (suite, mut site) = (args.choice.load()?, shared.site()?);
    match mpi::complete(&mut site, &args.choice.mpis.mpi) {
        Err(error) if !error.is::<BadInput>() => note(format!("warning: {error:#}")),
        other => other?,
    }
    let outlook = Outlook::of(&suite, &site, &log_folder(shared, "RUN")?.join("LAUNCH.job"));
    if args.printing.format != Format::Json {
        outlook.print_cases(args.printing)?;
    }
    args.printing.print(|| Ok(outlook.launches_and_totals()), || Ok(&outlook))?;
    Ok(Exit::Fine)
}
