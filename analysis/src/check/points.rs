//! Reads the whole history of each point, a run at a time, and keeps only a few numbers of each row.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::rc::Rc;

use anyhow::Result;
use halobench_dataset::{Acceptance, Dataset, Detail, Group, Order, Trouble};
use halobench_model::{Disturbance, Parameters, Status, TIME_US};
use indexmap::IndexSet;
use itertools::Itertools;

use super::calendar::Calendar;
use crate::caveats::Conditions;
use crate::pairing::pair;
use crate::rules;

/// The number of earlier nights whose conditions are compared with the latest's.
const CONDITION_NIGHTS: usize = 30;

/// A set of disturbances, with a bit for each of `Points::causes`.
pub type Causes = u32;

/// One trusted repeat.
#[derive(Clone, Copy)]
pub struct Repeat {
    pub cost: f64,
    /// The logarithm of its iterations' mean over their median.
    pub tail: Option<f32>,
    pub core_latency_ns: Option<f32>,
    pub causes: Causes,
}

/// One point's results on one night.
pub struct Record {
    pub night: u32,
    pub status: Status,
    repeats: Range<u32>,
    /// One of the launches that measured it.
    pub launch: Option<i64>,
    /// The latest acceptance of this night's level, as an index into `Points::acceptances`.
    pub acceptance: Option<u32>,
    pub acknowledged: Option<Trouble>,
}

/// One case under one MPI build on one machine.
pub struct Point {
    pub latest: Group,
    /// One record for each night, the oldest first. The last belongs to `latest`.
    pub records: Vec<Record>,
    repeats: Vec<Repeat>,
    pub earlier_conditions: Conditions,
}

impl Record {
    pub fn is_measured(&self) -> bool {
        !self.repeats.is_empty()
    }
}

impl Point {
    pub fn repeats(&self, record: &Record) -> &[Repeat] {
        &self.repeats[record.repeats.start as usize..record.repeats.end as usize]
    }

    pub fn last(&self) -> &Record {
        self.records.last().expect("a point has a record")
    }

    /// Puts the records in order, and drops overridden acceptances: if night 20 was accepted and night 10
    /// was accepted afterwards, only night 10 counts.
    fn finish(&mut self) {
        self.records.reverse();
        self.records.shrink_to_fit();
        self.repeats.shrink_to_fit();
        let mut latest_call = None;
        for record in &mut self.records {
            record.acceptance = record.acceptance.filter(|&call| Some(call) > latest_call);
            latest_call = record.acceptance.or(latest_call);
        }
    }
}

#[derive(Default)]
pub struct Points {
    /// The points of the latest run come last.
    pub all: Vec<Point>,
    pub causes: IndexSet<Disturbance>,
    pub acceptances: Vec<Acceptance>,
}

/// Finds the point whose history a group belongs to. Points that agree in all keys that are always known
/// form a family. Pairing is needed only within a family, which nearly always has just one point.
#[derive(Default)]
struct Index {
    families: HashMap<(String, Parameters), usize>,
    by_case: HashMap<(String, i64, String), usize>,
    members: Vec<Vec<usize>>,
    /// Caches the previous result of `continued`, keyed by machine, number of known points and groups.
    /// Consecutive runs nearly always have the same groups.
    last: (String, usize, Vec<(i64, String)>, Continued),
}

/// For each group of a run, its family and the points whose history it belongs to.
type Continued = Rc<[(usize, Vec<usize>)]>;

impl Index {
    fn family(&mut self, group: &Group) -> usize {
        let machine = || group.run.machine.clone();
        *self.by_case.entry((machine(), group.case_id, group.mpi.clone())).or_insert_with(|| {
            let known = group.identity().without(rules::between_nights().unknown_if_null);
            *self.families.entry((machine(), known)).or_insert_with(|| {
                self.members.push(Vec::new());
                self.members.len() - 1
            })
        })
    }

    fn continued(&mut self, groups: &[Group], points: &[Point]) -> Continued {
        let (machine, known, places, _) = &self.last;
        let own = groups.iter().map(|group| (group.case_id, &group.mpi));
        let own_machine = groups.first().map_or("", |group| &group.run.machine);
        if machine != own_machine
            || *known != points.len()
            || !own.clone().eq(places.iter().map(|own| (own.0, &own.1)))
        {
            let places = own.map(|(case, mpi)| (case, mpi.clone())).collect();
            self.last =
                (own_machine.to_owned(), points.len(), places, self.paired(groups, points).into());
        }
        Rc::clone(&self.last.3)
    }

    fn paired(&mut self, groups: &[Group], points: &[Point]) -> Vec<(usize, Vec<usize>)> {
        let mut all = groups.iter().map(|group| (self.family(group), Vec::new())).collect_vec();
        for (family, own) in (0..groups.len()).into_group_map_by(|&index| all[index].0) {
            let members = &self.members[family];
            if let ([index], [member]) = (&own[..], &members[..])
                && groups[*index].case_id == points[*member].latest.case_id
            {
                all[*index].1.push(*member);
                continue;
            }
            let theirs = own.iter().map(|&index| groups[index].identity()).collect_vec();
            let ours = members.iter().map(|&member| points[member].latest.identity()).collect_vec();
            let [theirs, ours] = [&theirs, &ours].map(|side| side.iter().collect_vec());
            for (&member, partner) in
                members.iter().zip(pair(&theirs, &ours, &rules::between_nights()))
            {
                partner.into_iter().for_each(|partner| all[own[partner]].1.push(member));
            }
        }
        all
    }
}

impl Points {
    /// Loads the points that the nights `chosen` measured, each with its latest result among those nights.
    /// A point's history includes earlier runs of any suite on its machine.
    pub fn load(
        data: &dyn Dataset,
        calendar: &Calendar,
        chosen: &[u32],
        metric: &str,
    ) -> Result<Self> {
        let mut points = Self { acceptances: data.acceptances()?, ..Self::default() };
        let calls =
            (0..).zip(&points.acceptances).map(|(call, own)| (own.run, call)).into_group_map();
        let (mut index, mut machines) = (Index::default(), HashSet::new());
        for night in (0..chosen.last().map_or(0, |last| last + 1)).rev() {
            let (run, is_chosen) = (calendar.run(night), chosen.binary_search(&night).is_ok());
            machines.extend(is_chosen.then_some(&run.machine));
            if !machines.contains(&run.machine) {
                continue;
            }
            let (mut groups, known) =
                (data.groups_as_written(run, Detail::needed_for(metric))?, points.all.len());
            // New points are listed in the usual order.
            if is_chosen && index.continued(&groups, &points.all).iter().any(|own| own.1.is_empty())
            {
                groups = Order::sorted(groups);
            }
            let calls = calls.get(&run.id).map_or(&[][..], Vec::as_slice);
            let continued = index.continued(&groups, &points.all);
            for (group, (family, own)) in groups.iter().zip(continued.iter()).rev() {
                let new = (own.is_empty() && is_chosen).then_some(points.all.len());
                if let Some(new) = new {
                    index.members[*family].push(new);
                    let (records, repeats, earlier_conditions) = Default::default();
                    points.all.push(Point {
                        latest: group.clone(),
                        records,
                        repeats,
                        earlier_conditions,
                    });
                }
                for point in own.iter().copied().chain(new) {
                    points.add(point, night, group, calls, metric);
                    if point < known && points.all[point].records.len() <= CONDITION_NIGHTS {
                        points.all[point].earlier_conditions.add(group, data)?;
                    }
                }
            }
        }
        points.all.reverse();
        points.all.iter_mut().for_each(Point::finish);
        Ok(points)
    }

    /// `calls` has the indices in `acceptances` that belong to this night's run.
    fn add(&mut self, point: usize, night: u32, group: &Group, calls: &[u32], metric: &str) {
        let (point, status) = (&mut self.all[point], group.status());
        let first = point.repeats.len() as u32;
        for (row, cost) in group.costs(metric) {
            let places =
                row.disturbances.iter().map(|cause| self.causes.insert_full(cause.clone()).0);
            point.repeats.push(Repeat {
                cost,
                tail: row.tail().filter(|_| metric == TIME_US).map(|tail| tail as f32),
                core_latency_ns: row.core_latency_ns.map(|latency| latency as f32),
                causes: places
                    .fold(0, |all, place| all | 1 << place.min(Causes::BITS as usize - 1)),
            });
        }
        let (mut acceptance, mut acknowledged) = (None, None);
        for &call in calls {
            let points = &self.acceptances[call as usize].points;
            if let Some(&trouble) = points.get(&(group.case_id, group.mpi.clone())) {
                // A missing point is acknowledged on the last night that had it, which must not accept that
                // night's level.
                acceptance =
                    Some(call).filter(|_| trouble.is_none() || status != Status::Ok).or(acceptance);
                acknowledged = acknowledged.max(trouble);
            }
        }
        let (repeats, launch) =
            (first..point.repeats.len() as u32, group.measured().find_map(|row| row.launch));
        point.records.push(Record { night, status, repeats, launch, acceptance, acknowledged });
    }
}
