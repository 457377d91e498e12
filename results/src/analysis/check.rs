//! `check`: one run against the earlier runs of its machine, with the night as the unit.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use anyhow::Result;
use halobench_model::{Key, Parameters, Status, TIME_US, Value};
use serde::Serialize;

use super::caveats::{Conditions, McaSettings, caveats};
use super::matching::Predecessors;
use super::statistics::{Criteria, History, Judgement, LEVEL_NIGHTS, Verdict};
use super::{Difference, Provenance};
use crate::store::{Database, Filter};
use crate::{Group, Run};

pub struct CheckOptions {
    pub margin: f64,
    /// The most earlier nights that a point is held against.
    pub nights: usize,
    pub filter: Filter,
}

#[derive(Serialize)]
pub struct Check {
    pub run: i64,
    pub machine: String,
    pub started: String,
    pub margin: f64,
    /// The planned rows that the run lacks.
    pub missing: u64,
    pub points: Vec<CheckedPoint>,
    pub failures: Vec<NewFailure>,
    /// The points that the last run of this suite measured, and this run has no row of.
    pub absent: Vec<Parameters>,
    /// The other machines that have run this suite, if this one has no history.
    pub other_machines: BTreeSet<String>,
    pub change_points: Vec<Shift>,
    /// For each MPI with a slower or failed point, what changed since the night before; and for any
    /// MPI, a recent change of `pages`.
    pub differences: BTreeMap<String, Vec<Difference>>,
    /// The runs that `CheckedPoint::history` refers to, the latest first.
    #[serde(skip)]
    pub runs: Vec<Rc<Run>>,
}

#[derive(Serialize)]
pub struct CheckedPoint {
    #[serde(flatten)]
    pub point: Parameters,
    #[serde(flatten)]
    pub judgement: Judgement,
    pub time_us: f64,
    /// The earlier nights that have this point.
    pub nights: usize,
    /// Disturbed measurements behind the verdict, and how the nights were measured differently.
    pub disturbed: Option<String>,
    /// Each night's index in `Check::runs` and its time, the checked one last.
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

/// The points of one MPI that moved to a new level on one night.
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

/// The night before a shift, and each point that moved with its ratio.
type Movers = (u32, Vec<(usize, f64)>);

/// A group's nights, the latest first.
#[derive(Clone, Default)]
struct EarlierNights {
    times: Vec<(u32, f32)>,
    /// The nights that had the case since it last passed.
    nights_without_pass: usize,
    conditions: Conditions,
    /// Other pages than the checked group's, in the nights that make its level.
    other_pages: Option<Value>,
}

impl EarlierNights {
    fn add(&mut self, night: usize, group: &Group, checked: &Group) {
        let pages = group.case.get(Key::OFTEN_UNKNOWN);
        if self.times.len() < LEVEL_NIGHTS && pages != checked.case.get(Key::OFTEN_UNKNOWN) {
            self.other_pages.get_or_insert_with(|| pages.clone());
        }
        match group.spread(TIME_US).filter(|time| time.median > 0.0) {
            Some(time) => self.times.push((night as u32, time.median as f32)),
            None if self.times.is_empty() => self.nights_without_pass += 1,
            None => {}
        }
    }
}

/// Reads earlier runs one at a time, keeping only a number a night for each of `groups`. Runs of
/// other suites do not count as nights.
fn histories(
    database: &Database,
    groups: &[Group],
    runs: &mut Vec<Rc<Run>>,
    options: &CheckOptions,
) -> Result<Vec<EarlierNights>> {
    let latest = Rc::clone(&runs[0]);
    let (mut predecessors, mut mca_settings) = (Predecessors::of(groups), McaSettings::default());
    let mut histories = vec![EarlierNights::default(); groups.len()];
    let earlier = database.runs()?.into_iter().rev().skip_while(|run| run.id != latest.id).skip(1);
    for run in earlier.filter(|run| run.machine == latest.machine) {
        if runs.len() > options.nights {
            break;
        }
        let earlier = database.unsorted_groups(&run, &options.filter)?;
        let pairs = predecessors.among(&earlier);
        for &(index, group) in &pairs {
            histories[index].add(runs.len(), group, &groups[index]);
            histories[index].conditions.add(group, database, &mut mca_settings)?;
        }
        runs.extend((!pairs.is_empty()).then_some(run));
    }
    Ok(histories)
}

/// An MPI that has dropped off PATH, or has a new name, would otherwise go unnoticed.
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
        BTreeSet::from_iter(Predecessors::of(&before).among(groups).into_iter().map(|pair| pair.0));
    let gone = (0..)
        .zip(&before)
        .filter(|(index, group)| group.spread(TIME_US).is_some() && !continued.contains(index));
    Ok(gone.map(|(_, group)| group.identity()).collect())
}

/// The provenance of each MPI on each night, read when it is first needed.
struct Circumstances<'a> {
    database: &'a Database,
    runs: &'a [Rc<Run>],
    known: HashMap<u32, HashMap<String, Provenance>>,
}

impl Circumstances<'_> {
    fn on(&mut self, night: u32, mpi: &str) -> Result<Provenance> {
        if !self.known.contains_key(&night) {
            let mut groups =
                self.database.unsorted_groups(&self.runs[night as usize], &Filter::default())?;
            groups.sort_by(|a, b| a.mpi.cmp(&b.mpi));
            let of = |own: &[Group]| {
                let mut provenance = Provenance::of(self.database, own)?;
                let pages = own.iter().map(|group| group.case.get(Key::OFTEN_UNKNOWN));
                for pages in pages.filter(|&pages| *pages != Value::Null) {
                    provenance.add(Key::OFTEN_UNKNOWN.name(), &pages.to_string());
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

pub fn check(database: &Database, run: &Rc<Run>, options: &CheckOptions) -> Result<Check> {
    let (groups, mut runs) = (database.groups(run, &options.filter)?, vec![Rc::clone(run)]);
    let histories = histories(database, &groups, &mut runs, options)?;
    let criteria = Criteria {
        margin: options.margin,
        points: groups.iter().filter(|group| group.spread(TIME_US).is_some()).count(),
    };

    let (mut new_pages, mut mca_settings) = (BTreeMap::new(), McaSettings::default());
    let (mut points, mut failures) = (Vec::new(), Vec::new());
    let mut troubled: BTreeMap<&str, u32> = BTreeMap::new();
    let mut shifts: BTreeMap<(u32, &str), Movers> = BTreeMap::new();
    for (group, before) in groups.iter().zip(histories) {
        let last_pass = before.times.first().map(|&(night, _)| night);
        // A case that stays skipped, as when a GPU was taken away for good, is in time accepted.
        let lapsed = group
            .worst_row()
            .filter(|row| row.status.failed() || before.nights_without_pass < LEVEL_NIGHTS);
        if let (Some(row), Some(night)) = (lapsed, last_pass) {
            troubled.insert(&group.mpi, night);
            failures.push(NewFailure {
                point: group.identity(),
                status: row.status,
                reason: row.reason.clone().unwrap_or_default(),
                last_passed: runs[night as usize].started.clone(),
            });
        }
        let Some(time) = group.spread(TIME_US).filter(|time| time.median > 0.0) else { continue };
        let mut tonight = Conditions::default();
        tonight.add(group, database, &mut mca_settings)?;
        let sides = [("earlier runs", &before.conditions), ("this run", &tonight)];
        if let Some(before) = &before.other_pages {
            let (name, after) =
                (Key::OFTEN_UNKNOWN.name().into(), group.case.get(Key::OFTEN_UNKNOWN).to_string());
            new_pages.insert(&*group.mpi, Difference { name, before: before.to_string(), after });
        }
        let history: Vec<(u32, f32)> =
            before.times.into_iter().rev().chain([(0, time.median as f32)]).collect();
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
            troubled.extend(last_pass.map(|night| (&*group.mpi, night)));
        }
        points.push(CheckedPoint {
            point: group.identity(),
            judgement,
            time_us: time.median,
            nights: history.len() - 1,
            disturbed: caveats(sides, Key::Run),
            history,
        });
    }

    let mut circumstances = Circumstances { database, runs: &runs, known: HashMap::new() };
    let mut change_points = Vec::new();
    for ((night, mpi), (before, members)) in shifts.into_iter().rev() {
        change_points.push(Shift {
            run: runs[night as usize].id,
            started: runs[night as usize].started.clone(),
            mpi: mpi.to_owned(),
            ratio: (members.iter().map(|member| member.1.ln()).sum::<f64>() / members.len() as f64)
                .exp(),
            points: members.iter().map(|member| member.0).collect(),
            differences: circumstances.between(before, night, mpi)?,
        });
    }
    let changed =
        |(mpi, night): (&str, u32)| Ok((mpi.to_owned(), circumstances.between(night, 0, mpi)?));
    let mut differences: BTreeMap<_, _> =
        troubled.into_iter().map(changed).collect::<Result<_>>()?;
    for (mpi, pages) in new_pages {
        let listed = differences.entry(mpi.to_owned()).or_default();
        listed.retain(|difference| difference.name != pages.name);
        listed.insert(0, pages);
    }
    let namesakes = database.runs()?.into_iter().filter(|other| {
        runs.len() == 1 && other.suite == run.suite && other.machine != run.machine
    });
    Ok(Check {
        absent: absent(database, run, &groups, &options.filter)?,
        other_machines: namesakes.map(|other| other.machine.clone()).collect(),
        run: run.id,
        machine: run.machine.clone(),
        started: run.started.clone(),
        margin: options.margin,
        missing: database.tally(run.id)?.missing,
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

    /// The points whose history is too short to judge them by.
    pub fn too_young(&self) -> usize {
        self.points.iter().filter(|point| point.nights < LEVEL_NIGHTS).count()
    }
}
