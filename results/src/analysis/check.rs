//! The analysis behind `halobench check`, which compares one run with the earlier runs on the same
//! machine.
//!
//! Each run is called a night, and contributes one sample to a point: its median time. In this file
//! a night is an index into `Check::runs`, so 0 is the checked run and larger numbers are older.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use anyhow::Result;
use halobench_model::{Key, Parameters, Status, TIME_US, Value};
use itertools::Itertools;
use serde::Serialize;

use super::caveats::{Conditions, McaSettings, caveats};
use super::matching::Counterparts;
use super::statistics::{Criteria, History, Judgement, LEVEL_NIGHTS, Verdict};
use super::{Difference, Provenance};
use crate::store::{Database, Filter};
use crate::{Group, Run};

/// The settings of [`check`].
pub struct CheckOptions {
    /// The metric to check, such as `time_us`.
    pub metric: String,
    pub margin: f64,
    /// The maximum number of earlier nights to compare with.
    pub nights: usize,
    pub filter: Filter,
}

/// The result of checking one run against its history.
#[derive(Serialize)]
pub struct Check {
    pub run: i64,
    pub machine: String,
    pub started: String,
    pub margin: f64,
    pub metric: String,
    /// The number of planned rows that the run has no result for.
    pub missing: u64,
    pub points: Vec<CheckedPoint>,
    pub failures: Vec<NewFailure>,
    /// The points that the previous run of this suite measured, but for which this run has no row.
    pub absent: Vec<Parameters>,
    /// The other machines that have run this suite. It is filled only if the checked run has no
    /// history on its own machine.
    pub other_machines: BTreeSet<String>,
    pub change_points: Vec<Shift>,
    /// By MPI name. For an MPI with a slower or newly failed point, this lists what changed in the
    /// provenance since the night on which that point last passed. For any MPI, it also lists a
    /// recent change of `pages`.
    pub differences: BTreeMap<String, Vec<Difference>>,
    /// The runs that `CheckedPoint::history` refers to, the latest first.
    #[serde(skip)]
    pub runs: Vec<Rc<Run>>,
}

/// The verdict on one case under one MPI build.
#[derive(Serialize)]
pub struct CheckedPoint {
    #[serde(flatten)]
    pub point: Parameters,
    #[serde(flatten)]
    pub judgement: Judgement,
    pub time_us: Option<f64>,
    /// The median of the checked metric.
    pub value: f64,
    /// The number of earlier nights that have a time for this point.
    pub nights: usize,
    /// The caveats on the verdict: disturbed measurements, and differences in how the nights were
    /// measured.
    pub disturbed: Option<String>,
    /// Each night's index in `Check::runs` with its median time, oldest first. The checked run is
    /// last.
    #[serde(skip)]
    pub history: Vec<(u32, f32)>,
}

/// A case that used to pass and no longer does.
#[derive(Serialize)]
pub struct NewFailure {
    #[serde(flatten)]
    pub point: Parameters,
    pub status: Status,
    pub reason: String,
    pub last_passed: String,
}

/// A change point: the points of one MPI build whose times moved to a new, lasting level on the
/// same night.
#[derive(Serialize)]
pub struct Shift {
    pub run: i64,
    pub started: String,
    pub mpi: String,
    /// The geometric mean of the points' ratios.
    pub ratio: f64,
    /// Indices into `Check::points`.
    pub points: Vec<usize>,
    pub differences: Vec<Difference>,
}

/// The night before a shift, and each point that shifted as its index in `Check::points` and its
/// ratio.
type ShiftedPoints = (u32, Vec<(usize, f64)>);

/// What the earlier nights recorded for one group of the checked run.
#[derive(Clone, Default)]
struct EarlierNights {
    /// Each night that has a time, with that time, the latest first.
    times: Vec<(u32, f32)>,
    /// How many nights since the last pass had a row for the case but no time.
    nights_without_pass: usize,
    /// For a failed launch of a program that prints a table, the latest night with such a table.
    last_table: Option<u32>,
    conditions: Conditions,
    /// A value of `pages` other than the checked group's, if one occurs in the latest
    /// [`LEVEL_NIGHTS`] nights that have a time.
    other_pages: Option<Value>,
}

impl EarlierNights {
    fn add(&mut self, night: usize, group: &Group, checked: &Group, metric: &str) {
        let pages = group.case.get(Key::WILDCARD_IF_NULL);
        if self.times.len() < LEVEL_NIGHTS && pages != checked.case.get(Key::WILDCARD_IF_NULL) {
            self.other_pages.get_or_insert_with(|| pages.clone());
        }
        match group.median_cost(metric) {
            Some(cost) => self.times.push((night as u32, cost as f32)),
            None if self.times.is_empty() => self.nights_without_pass += 1,
            None => {}
        }
    }
}

/// Collects the history of each of `groups`. Earlier runs are read one at a time, and only one time
/// per night is kept for each group. `runs` starts with the checked run, and gains each earlier run
/// that counts as a night. A run that shares no point with `groups`, such as one of an unrelated
/// suite, does not count.
fn histories(
    database: &Database,
    groups: &[Group],
    runs: &mut Vec<Rc<Run>>,
    options: &CheckOptions,
) -> Result<Vec<EarlierNights>> {
    let latest = Rc::clone(&runs[0]);
    let (mut counterparts, mut mca_settings) = (Counterparts::of(groups), McaSettings::default());
    let mut histories = vec![EarlierNights::default(); groups.len()];
    let failed_tables = groups.iter().positions(Group::is_failed_table).collect_vec();
    let earlier = database.runs()?.into_iter().rev().skip_while(|run| run.id != latest.id).skip(1);
    for run in earlier.filter(|run| run.machine == latest.machine) {
        if runs.len() > options.nights {
            break;
        }
        let mut earlier = database.unsorted_groups(&run, &options.filter)?;
        database.load_metric(&options.metric, &mut earlier)?;
        let pairs = counterparts.among(&earlier);
        let mut is_night = !pairs.is_empty();
        for &index in &failed_tables {
            let Group { planned_case, mpi, .. } = &groups[index];
            let mut tables = earlier.iter().filter(|group| group.measured().next().is_some());
            if tables.any(|group| (&group.planned_case, &group.mpi) == (planned_case, mpi)) {
                histories[index].last_table.get_or_insert(runs.len() as u32);
                is_night = true;
            }
        }
        for &(index, group) in &pairs {
            histories[index].add(runs.len(), group, &groups[index], &options.metric);
            histories[index].conditions.add(group, database, &mut mca_settings)?;
        }
        runs.extend(is_night.then_some(run));
    }
    Ok(histories)
}

/// The points that the previous run of this suite on this machine measured and `groups` lacks.
/// Without this list, an MPI that is no longer on `PATH` or was renamed would go unnoticed.
fn absent(
    database: &Database,
    run: &Run,
    groups: &[Group],
    filter: &Filter,
) -> Result<Vec<Parameters>> {
    let mut earlier =
        database.runs()?.into_iter().rev().skip_while(|other| other.id != run.id).skip(1);
    let Some(last) =
        earlier.find(|other| (&other.machine, &other.suite) == (&run.machine, &run.suite))
    else {
        return Ok(Vec::new());
    };
    let before = database.groups(&last, filter)?;
    let continued =
        BTreeSet::from_iter(Counterparts::of(&before).among(groups).into_iter().map(|pair| pair.0));
    let gone = (0..)
        .zip(&before)
        .filter(|(index, group)| group.spread(TIME_US).is_some() && !continued.contains(index));
    Ok(gone.map(|(_, group)| group.identity()).collect())
}

/// The provenance of each MPI on each night, read when it is first needed.
struct ProvenanceCache<'a> {
    database: &'a Database,
    runs: &'a [Rc<Run>],
    known: HashMap<u32, HashMap<String, Provenance>>,
}

impl ProvenanceCache<'_> {
    fn on(&mut self, night: u32, mpi: &str) -> Result<Provenance> {
        if !self.known.contains_key(&night) {
            let mut groups =
                self.database.unsorted_groups(&self.runs[night as usize], &Filter::default())?;
            groups.sort_by(|a, b| a.mpi.cmp(&b.mpi));
            let of = |own: &[Group]| {
                let mut provenance = Provenance::of(self.database, own)?;
                let pages = own.iter().map(|group| group.case.get(Key::WILDCARD_IF_NULL));
                for pages in pages.filter(|&pages| *pages != Value::Null) {
                    provenance.add(Key::WILDCARD_IF_NULL.name(), &pages.to_string());
                }
                Ok((own[0].mpi.clone(), provenance))
            };
            self.known.insert(
                night,
                groups.chunk_by(|a, b| a.mpi == b.mpi).map(of).collect::<Result<_>>()?,
            );
        }
        Ok(self.known[&night].get(mpi).cloned().unwrap_or_default())
    }

    fn between(&mut self, before: u32, after: u32, mpi: &str) -> Result<Vec<Difference>> {
        Ok(self.on(before, mpi)?.differences(&self.on(after, mpi)?))
    }
}

/// Judges each point of `run` against its history, and finds new failures and lasting shifts.
pub fn check(database: &Database, run: &Rc<Run>, options: &CheckOptions) -> Result<Check> {
    let (mut groups, mut runs) = (database.groups(run, &options.filter)?, vec![Rc::clone(run)]);
    let metric = &options.metric;
    database.load_metric(metric, &mut groups)?;
    let histories = histories(database, &groups, &mut runs, options)?;
    let criteria = Criteria {
        margin: options.margin,
        points: groups.iter().filter(|group| group.median_cost(metric).is_some()).count(),
    };

    let (mut new_pages, mut mca_settings) = (BTreeMap::new(), McaSettings::default());
    let (mut points, mut failures) = (Vec::new(), Vec::new());
    let mut last_pass_by_mpi: BTreeMap<&str, u32> = BTreeMap::new();
    let mut shifts: BTreeMap<(u32, &str), ShiftedPoints> = BTreeMap::new();
    for (group, before) in groups.iter().zip(histories) {
        let last_pass = before.times.first().map(|&(night, _)| night).or(before.last_table);
        // A newly skipped case counts as a failure at first. After `LEVEL_NIGHTS` nights without a
        // pass the skip is accepted, since the cause, such as a removed GPU, may be permanent.
        let failing_row = group
            .worst_row()
            .filter(|row| row.status.failed() || before.nights_without_pass < LEVEL_NIGHTS);
        if let (Some(row), Some(night)) = (failing_row, last_pass) {
            last_pass_by_mpi.insert(&group.mpi, night);
            failures.push(NewFailure {
                point: group.identity(),
                status: row.status,
                reason: row.reason.clone().unwrap_or_default(),
                last_passed: runs[night as usize].started.clone(),
            });
        }
        let Some(cost) = group.median_cost(metric) else { continue };
        let mut tonight = Conditions::default();
        tonight.add(group, database, &mut mca_settings)?;
        let sides = [("earlier runs", &before.conditions), ("this run", &tonight)];
        if let Some(before) = &before.other_pages {
            let (name, after) = (
                Key::WILDCARD_IF_NULL.name().into(),
                group.case.get(Key::WILDCARD_IF_NULL).to_string(),
            );
            new_pages.insert(&*group.mpi, Difference { name, before: before.to_string(), after });
        }
        let history: Vec<(u32, f32)> =
            before.times.into_iter().rev().chain([(0, cost as f32)]).collect();
        let logarithms: Vec<f64> = history.iter().map(|&(_, time)| f64::from(time).ln()).collect();
        let analysis = History::new(&logarithms, criteria);
        for step in analysis.steps() {
            let shift = shifts
                .entry((history[step.night].0, &group.mpi))
                .or_insert((history[step.night - 1].0, Vec::new()));
            shift.1.push((points.len(), step.ratio));
        }
        let judgement = analysis.judge();
        if judgement.verdict == Verdict::Slower {
            last_pass_by_mpi.extend(last_pass.map(|night| (&*group.mpi, night)));
        }
        points.push(CheckedPoint {
            point: group.identity(),
            judgement,
            time_us: group.spread(TIME_US).map(|time| time.median),
            value: if group.is_higher_better(metric) { cost.recip() } else { cost },
            nights: history.len() - 1,
            disturbed: caveats(sides, Key::Run),
            history,
        });
    }

    let mut provenance = ProvenanceCache { database, runs: &runs, known: HashMap::new() };
    let mut change_points = Vec::new();
    for ((night, mpi), (before, members)) in shifts.into_iter().rev() {
        change_points.push(Shift {
            run: runs[night as usize].id,
            started: runs[night as usize].started.clone(),
            mpi: mpi.to_owned(),
            ratio: (members.iter().map(|member| member.1.ln()).sum::<f64>() / members.len() as f64)
                .exp(),
            points: members.iter().map(|member| member.0).collect(),
            differences: provenance.between(before, night, mpi)?,
        });
    }
    let changed =
        |(mpi, night): (&str, u32)| Ok((mpi.to_owned(), provenance.between(night, 0, mpi)?));
    let mut differences: BTreeMap<_, _> =
        last_pass_by_mpi.into_iter().map(changed).collect::<Result<_>>()?;
    for (mpi, pages) in new_pages {
        let listed = differences.entry(mpi.to_owned()).or_default();
        listed.retain(|difference| difference.name != pages.name);
        listed.insert(0, pages);
    }
    let same_suite_elsewhere = database.runs()?.into_iter().filter(|other| {
        runs.len() == 1 && other.suite == run.suite && other.machine != run.machine
    });
    Ok(Check {
        absent: absent(database, run, &groups, &options.filter)?,
        other_machines: same_suite_elsewhere.map(|other| other.machine.clone()).collect(),
        run: run.id,
        machine: run.machine.clone(),
        started: run.started.clone(),
        margin: options.margin,
        metric: metric.clone(),
        missing: database.status_counts(run.id)?.missing,
        differences,
        points,
        failures,
        change_points,
        runs,
    })
}

impl Check {
    pub fn count(&self, verdict: Verdict) -> usize {
        self.points.iter().filter(|point| point.judgement.verdict == verdict).count()
    }

    /// The number of points that have too few earlier nights to be judged.
    pub fn short_history_count(&self) -> usize {
        self.points.iter().filter(|point| point.nights < LEVEL_NIGHTS).count()
    }
}
