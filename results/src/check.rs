//! `check`: one run against the earlier runs of its machine, with the night as the unit.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use anyhow::Result;
use halobench_model::Status;
use serde::Serialize;

use crate::statistics::{History, Judgement, LEVEL_NIGHTS, Standard, Verdict};
use crate::{Database, Difference, Filter, Group, Point, Provenance, Run};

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
    pub failures: Vec<Lapse>,
    /// The points that the last run of this suite measured, and this run has no row of.
    pub absent: Vec<Point>,
    /// The other machines that have run this suite, if this one has no history.
    pub other_machines: BTreeSet<String>,
    pub change_points: Vec<Shift>,
    /// For each MPI with a slower or failed point, what changed since the night before.
    pub differences: BTreeMap<String, Vec<Difference>>,
    /// The runs that `CheckedPoint::history` refers to, the latest first.
    #[serde(skip)]
    pub runs: Vec<Rc<Run>>,
}

#[derive(Serialize)]
pub struct CheckedPoint {
    #[serde(flatten)]
    pub point: Point,
    #[serde(flatten)]
    pub judgement: Judgement,
    pub time_us: f64,
    /// The earlier nights that have this point.
    pub nights: usize,
    /// Each night's index in `Check::runs` and its time, the checked one last.
    #[serde(skip)]
    pub history: Vec<(u32, f32)>,
}

/// A case that used to pass and no longer does.
#[derive(Serialize)]
pub struct Lapse {
    #[serde(flatten)]
    pub point: Point,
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
struct Past {
    times: Vec<(u32, f32)>,
    /// The nights that had the case since it last passed.
    nights_without_pass: usize,
}

impl Past {
    fn add(&mut self, night: usize, group: &Group) {
        match group.time_us().filter(|time| time.median > 0.0 && !group.is_wrong()) {
            Some(time) => self.times.push((night as u32, time.median as f32)),
            None if self.times.is_empty() => self.nights_without_pass += 1,
            None => {}
        }
    }
}

/// Reads earlier runs one at a time, keeping only a number a night for each of `groups`. Runs of
/// other suites do not count as nights.
fn pasts(
    database: &Database,
    groups: &[Group],
    runs: &mut Vec<Rc<Run>>,
    options: &CheckOptions,
) -> Result<Vec<Past>> {
    let latest = Rc::clone(&runs[0]);
    let places: HashMap<(i64, &str), usize> = groups
        .iter()
        .enumerate()
        .map(|(index, group)| ((group.case_id, &*group.mpi), index))
        .collect();
    let mut pasts = vec![Past::default(); groups.len()];
    let earlier = database.runs()?.into_iter().rev().skip_while(|run| run.id != latest.id).skip(1);
    for run in earlier.filter(|run| run.machine == latest.machine) {
        if runs.len() > options.nights {
            break;
        }
        let mut shares_a_point = false;
        for group in database.unsorted_groups(&run, &options.filter)? {
            if let Some(&index) = places.get(&(group.case_id, &*group.mpi)) {
                pasts[index].add(runs.len(), &group);
                shares_a_point = true;
            }
        }
        runs.extend(shares_a_point.then_some(run));
    }
    Ok(pasts)
}

/// An MPI that has dropped off PATH, or has a new name, would otherwise go unnoticed.
fn absent(database: &Database, run: &Run, groups: &[Group], filter: &Filter) -> Result<Vec<Point>> {
    let mut earlier =
        database.runs()?.into_iter().rev().skip_while(|other| other.id != run.id).skip(1);
    let Some(last) =
        earlier.find(|other| (&other.machine, &other.suite) == (&run.machine, &run.suite))
    else {
        return Ok(Vec::new());
    };
    let present: HashSet<(i64, &str)> =
        groups.iter().map(|group| (group.case_id, &*group.mpi)).collect();
    let gone = |group: &&Group| {
        group.time_us().is_some() && !present.contains(&(group.case_id, &group.mpi))
    };
    Ok(database.groups(&last, filter)?.iter().filter(gone).map(Group::identity).collect())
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
            let of = |own: &[Group]| Ok((own[0].mpi.clone(), Provenance::of(self.database, own)?));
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
    let pasts = pasts(database, &groups, &mut runs, options)?;
    let standard = Standard {
        margin: options.margin,
        points: groups.iter().filter(|group| group.time_us().is_some()).count(),
    };

    let (mut points, mut failures) = (Vec::new(), Vec::new());
    let mut troubled: BTreeMap<&str, u32> = BTreeMap::new();
    let mut shifts: BTreeMap<(u32, &str), Movers> = BTreeMap::new();
    for (group, past) in groups.iter().zip(pasts) {
        let last_pass = past.times.first().map(|&(night, _)| night);
        // A case that stays skipped, as when a GPU was taken away for good, is in time accepted.
        let lapsed = group
            .trouble()
            .filter(|row| row.status.failed() || past.nights_without_pass < LEVEL_NIGHTS);
        if let (Some(row), Some(night)) = (lapsed, last_pass) {
            troubled.insert(&group.mpi, night);
            failures.push(Lapse {
                point: group.identity(),
                status: row.status,
                reason: row.reason.clone().unwrap_or_default(),
                last_passed: runs[night as usize].started.clone(),
            });
        }
        let Some(time) = group.time_us().filter(|time| time.median > 0.0 && !group.is_wrong())
        else {
            continue;
        };
        let history: Vec<(u32, f32)> =
            past.times.into_iter().rev().chain([(0, time.median as f32)]).collect();
        let logarithms: Vec<f64> = history.iter().map(|&(_, time)| f64::from(time).ln()).collect();
        let analysis = History::new(&logarithms, standard);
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
        differences: troubled.into_iter().map(changed).collect::<Result<_>>()?,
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
