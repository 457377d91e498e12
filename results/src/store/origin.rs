//! What a verdict needs to know of a row beside its columns and metrics: its launch, its provenance and
//! its run's plan. JSON Lines carry it, so that an export is judged as the database would be.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use halobench_dataset::{Acceptance, Adaptive, Dataset, HostRanges, Launch, Plan, Run, Weights};
use halobench_model::{Measurement, Parameters, Scope};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Database, Writer};
use crate::Record;

/// The column in which a CSV has the margin of a run with `repeats: auto`. Such a run stopped when its verdicts
/// were in, so judging it as one of fixed repeats would give intervals that are too narrow.
pub const AUTO_MARGIN: &str = "auto_margin";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    provenance: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    launch: Option<LaunchOfRow>,
    /// The case that launched the program whose table has this row.
    #[serde(skip_serializing_if = "Option::is_none")]
    planned_case: Option<Parameters>,
    /// For each metric of a `links` case, two ranks and their microseconds.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pairs: BTreeMap<String, Vec<(u32, u32, f64)>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    accepted: Vec<Accepted>,
    /// Only the first row of a run has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    plan: Option<PlanOfRun>,
    #[serde(skip)]
    auto_margin: Option<f64>,
}

#[derive(Serialize, Deserialize)]
struct LaunchOfRow {
    started: String,
    command: String,
    hosts: HostRanges,
}

#[derive(Clone, Serialize, Deserialize)]
struct Accepted {
    at: String,
    note: Option<String>,
    acknowledged: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct PlanOfRun {
    version: Option<String>,
    adaptive: Option<Adaptive>,
    mpis: Vec<String>,
    cases: Vec<Parameters>,
    weights: Weights,
    suite_text: String,
    settings: serde_json::Value,
}

impl Origin {
    pub(crate) const FIELDS: [&str; 6] =
        ["provenance", "launch", "planned_case", "pairs", "accepted", "plan"];

    pub(crate) fn with_auto_margin(self, auto_margin: Option<f64>) -> Self {
        Self { auto_margin, ..self }
    }
}

/// Gives the origins of one run's rows.
pub struct Origins<'a> {
    database: &'a Database,
    plan: Option<PlanOfRun>,
    launches: HashMap<i64, Launch>,
    /// By the id of the case, and the MPI.
    accepted: HashMap<(i64, String), Vec<Accepted>>,
}

impl<'a> Origins<'a> {
    pub fn of(database: &'a Database, run: &Run) -> Result<Self> {
        let plan = |Plan { cases, mpis, weights, suite_text, settings, .. }| {
            let (version, adaptive, settings) =
                (run.version.clone(), run.adaptive.clone(), settings.parse()?);
            let cases = cases.iter().map(|case| case.parameters()).collect();
            anyhow::Ok(PlanOfRun { version, adaptive, mpis, cases, weights, suite_text, settings })
        };
        let sql =
            "SELECT case_id, mpi, accepted, note, acknowledged FROM accepted_points WHERE run = ?";
        let accepted = database.list(sql, run.id, |row| {
            let (case, mpi, at, note, acknowledged) = row.try_into()?;
            Ok(((case, mpi), Accepted { at, note, acknowledged }))
        })?;
        Ok(Self {
            database,
            plan: database.plan(run.id)?.map(plan).transpose()?,
            launches: database.launches(run.id)?.into_iter().collect(),
            accepted: accepted.into_iter().into_group_map(),
        })
    }

    /// `measurements` are all those of the row `result`.
    pub fn next(&mut self, result: i64, measurements: &[Measurement]) -> Result<Origin> {
        let mut origin = Origin { plan: self.plan.take(), ..Origin::default() };
        if self.launches.is_empty() && self.accepted.is_empty() {
            return Ok(origin);
        }
        let (database, sql) =
            (self.database, "SELECT case_id, mpi, launch, planned_case FROM outcomes WHERE id = ?");
        let (case, mpi, launch, planned): (i64, String, Option<i64>, Option<i64>) =
            database.connection.prepare_cached(sql)?.query_row([result], |row| row.try_into())?;
        origin.accepted = self.accepted.remove(&(case, mpi)).unwrap_or_default();
        origin.planned_case =
            planned.map(|id| database.case(id)).transpose()?.map(|case| (*case).clone());
        if let Some((&id, Launch { started, command, .. })) =
            launch.and_then(|id| self.launches.get_key_value(&id))
        {
            let hosts = database.launch_hosts(id)?;
            origin.launch =
                Some(LaunchOfRow { started: started.clone(), command: command.clone(), hosts });
            origin.provenance = database.launch_facts(id)?.into_iter().collect();
        }
        for Measurement { metric, value, scope, .. } in measurements {
            if let Scope::Pair(rank, peer) = *scope {
                origin.pairs.entry(metric.clone()).or_default().push((rank, peer, *value));
            }
        }
        Ok(origin)
    }
}

impl Writer<'_> {
    /// Stores the origin of `record`, and completes the record with it.
    pub(crate) fn origin(&mut self, run: i64, origin: Origin, record: &mut Record) -> Result<()> {
        let Origin { provenance, launch, planned_case, pairs, accepted, plan, auto_margin } =
            origin;
        if let Some(margin) = auto_margin.filter(|_| self.new_runs.contains(&run)) {
            self.adaptive(run, &Adaptive { margin, ..Adaptive::default() })?;
        }
        if let Some(plan) = plan.filter(|_| self.new_runs.contains(&run)) {
            self.imported_plan(run, plan)?;
        }
        if let Some(LaunchOfRow { started, command, hosts }) = launch {
            let launch = Launch { mpi: record.mpi.clone(), started, command, log: String::new() };
            let id = self.launch(run, &launch, &Vec::from_iter(provenance))?;
            self.launch_hosts(id, &hosts)?;
            record.launch = Some(id);
        }
        for Accepted { at, note, acknowledged } in accepted {
            let point = (self.case_id(&record.case)?, record.mpi.clone());
            let points = [(point, acknowledged.map(|own| own.parse()).transpose()?)].into();
            self.accept(&Acceptance { run, accepted: at, note, points })?;
        }
        record.planned_case = planned_case;
        for (metric, times) in pairs {
            let measurement = |(rank, peer, time)| Measurement {
                scope: Scope::Pair(rank, peer),
                ..Measurement::new(&metric, time, "us")
            };
            record.measurements.extend(times.into_iter().map(measurement));
        }
        Ok(())
    }

    /// The file may have only some of the run's rows. So its plan asks for no repeats, and the run lacks none.
    fn imported_plan(&mut self, run: i64, plan: PlanOfRun) -> Result<()> {
        let PlanOfRun { version, adaptive, mpis, cases, weights, suite_text, settings } = plan;
        let cases = cases.iter().map(Parameters::case).try_collect()?;
        self.plan(
            run,
            &Plan { cases, mpis, repeats: 0, weights, suite_text, settings: settings.to_string() },
        )?;
        self.transaction.execute("UPDATE runs SET version = ? WHERE id = ?", (version, run))?;
        adaptive
            .into_iter()
            .try_for_each(|own| self.adaptive(run, &Adaptive { missing_rows: 0, ..own }))
    }
}
