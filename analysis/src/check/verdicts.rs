//! Turns the gate's rulings into findings, with their evidence.

use anyhow::Result;
use halobench_dataset::Dataset;
use halobench_model::{Disturbance, Key, Parameters, TIME_US, Value};
use indexmap::IndexSet;
use itertools::Itertools;

use super::calendar::Calendar;
use super::changes::Changes;
use super::hosts::SlowHosts;
use super::judge::{Judged, Member, Ruling, Together, judge, together};
use super::points::Point;
use super::series::Series;
use super::{Change, CheckOptions, Timeline, timelines};
use crate::caveats::Conditions;
use crate::statistics::{Cause, Step, Verdict};
use crate::{Breach, Evidence, Finding};

/// A shift is listed for this many nights, and for as long as it keeps its point slower.
const LISTED_NIGHTS: usize = 60;

pub struct Verdicts<'a> {
    data: &'a dyn Dataset,
    calendar: &'a Calendar,
    options: &'a CheckOptions<'a>,
    /// Whether points from several machines are checked together.
    names_machine: bool,
    pub overall: Vec<Finding>,
    pub points: Vec<Finding>,
    pub timelines: Vec<Timeline>,
    pub changes: Changes<'a>,
    pub slow_hosts: SlowHosts,
}

/// A point's reference level, converted to tonight's machine state.
fn reference_cost(Series { aspects, cost, .. }: &Series, judged: &Judged) -> f64 {
    let last = aspects[0].len() - 1;
    cost * (judged.typical().reference_at(last) - aspects[0][last].log).exp()
}

impl<'a> Verdicts<'a> {
    pub fn new(
        data: &'a dyn Dataset,
        calendar: &'a Calendar,
        options: &'a CheckOptions,
        names_machine: bool,
    ) -> Self {
        let (overall, points, timelines, slow_hosts) = Default::default();
        let changes = Changes::new(data, calendar);
        Self {
            data,
            calendar,
            options,
            names_machine,
            overall,
            points,
            timelines,
            changes,
            slow_hosts,
        }
    }

    pub fn subject(&self, Point { latest, .. }: &Point) -> Parameters {
        latest
            .identity()
            .with(Key::Machine, self.names_machine.then_some(latest.run.machine.as_str()))
    }

    /// `mpis` has the MPI build of each point that the finding covers.
    fn finding(
        &mut self,
        subject: Parameters,
        ruling: &Ruling,
        mut evidence: Evidence,
        mpis: &[&str],
    ) -> Result<Finding> {
        let Ruling { judgement, cause, is_pending, since } = *ruling;
        if let Some(nights) = since {
            let change = if cause.is_some() { Change::Slower } else { Change::Faster };
            for (points, mpi) in mpis.iter().sorted().dedup_with_count() {
                let differences = self.changes.add_onset(change, nights, mpi, points)?;
                evidence.differences.extend(
                    differences
                        .iter()
                        .filter(|&own| !evidence.differences.contains(own))
                        .cloned()
                        .collect_vec(),
                );
            }
            evidence.since = Some(self.calendar.run(nights[1]).started.clone());
        }
        Ok(Finding { cause, is_pending, ..Finding::new(subject, judgement, evidence) })
    }

    /// `points` must be all the points of one machine, so that the noise estimate does not depend on which
    /// were measured tonight. Only those with `Some` list of `expect` breaches get a verdict.
    pub fn add_machine(
        &mut self,
        points: Vec<(&Point, Option<Vec<Breach>>)>,
        causes: &IndexSet<Disturbance>,
    ) -> Result<()> {
        let CheckOptions { metric, margin, nights, .. } = *self.options;
        let (machine, first) = (points[0].0.latest.value(Key::Machine), self.points.len());
        let mut measured = Vec::new();
        for (point, breaches) in points {
            if breaches.is_some() && !point.last().is_measured() {
                self.timelines.push(timelines::of(point, self.subject(point), None));
            }
            let breaches = breaches.filter(|_| point.last().is_measured());
            measured.extend(
                Series::of(point, self.calendar, causes, nights)
                    .map(|series| (point, series, breaches)),
            );
        }
        let (standings, mut all) = (
            judge(&measured.iter().map(|own| &own.1.aspects).collect_vec(), margin, 1),
            Vec::new(),
        );
        for ((point, series, breaches), judged) in measured.iter().zip(&standings) {
            if let Some(breaches) = breaches {
                self.add_point(point, series, judged, breaches)?;
                let (group, aspects) = (&point.latest, &series.aspects);
                let costs = [reference_cost(series, judged), series.cost];
                all.push(Member {
                    mpi: &group.mpi,
                    aspects,
                    judged,
                    weight: group.weight_for(metric),
                    costs,
                });
            }
        }
        for Together { mpi, members, application, aspects } in together(&all) {
            let (points, (mpis, own)): (_, (Vec<_>, Vec<_>)) =
                (members.len(), members.iter().map(|own| (own.mpi, own.aspects)).unzip());
            let averaged =
                application.as_ref().map_or(points, |own| own.1.effective_points().max(1));
            let mut ruling =
                judge(&[&aspects], margin, averaged)[0].ruling(&aspects, &own, false, margin);
            // If an earlier finding already reports this change with its date, do not report a second onset.
            let mut own = self.points[first..].iter().chain(&self.overall);
            let is_dated = own.any(|own| {
                let is_member = mpi.is_none_or(|mpi| {
                    [Value::Null, mpi.into()].contains(own.subject.get(Key::Mpi))
                });
                is_member
                    && own.evidence.since.is_some()
                    && own.judgement.verdict == ruling.judgement.verdict
            });
            ruling.since = ruling.since.filter(|_| !is_dated);
            let subject = Parameters::from_iter([(Key::Machine, machine.clone())])
                .with(Key::Mpi, mpi)
                .with(Key::Suite, application.as_ref().map(|own| own.0));
            let ratios = members.iter().map(|own| own.costs[1] / own.costs[0]).collect_vec();
            let application = application.and_then(|own| own.1.added(&ruling.judgement, &ratios));
            let evidence = Evidence {
                points,
                units: aspects[0].len() - 1,
                application,
                ..Evidence::default()
            };
            let finding = self.finding(subject, &ruling, evidence, &mpis)?;
            self.overall.push(finding);
        }
        Ok(())
    }

    fn add_point(
        &mut self,
        point: &Point,
        series: &Series,
        judged: &Judged,
        breaches: &[Breach],
    ) -> Result<()> {
        let (CheckOptions { metric, margin, .. }, group) = (*self.options, &point.latest);
        let (Series { aspects, cost, in_different_states, .. }, standing) =
            (series, judged.typical());
        let (typical, index) = (&aspects[0], self.points.len());
        let accepted = typical.iter().rfind(|night| night.is_accepted);
        let value = |cost: f64| if group.is_higher_better(metric) { cost.recip() } else { cost };
        let reference = standing.reference_at(typical.len() - 1);
        let evidence = Evidence {
            points: 1,
            units: typical.len() - 1,
            values: [
                standing.judgement.is_made().then(|| value(reference_cost(series, judged))),
                Some(value(*cost)),
            ],
            time_us: if metric == TIME_US { Some(*cost) } else { group.median(TIME_US) },
            run: Some(group.run.clone()),
            accepted_run: accepted.map(|night| self.calendar.run(night.index).id),
            breaches: breaches.to_vec(),
            ..Evidence::default()
        };
        let ruling = judged.ruling(aspects, &[aspects], *in_different_states, margin);
        let mut finding = self.finding(self.subject(point), &ruling, evidence, &[&group.mpi])?;
        if !breaches.is_empty() {
            (finding.judgement.verdict, finding.cause, finding.is_pending) =
                (Verdict::Slower, Some(Cause::Expect), false);
        }
        let (earlier, mut conditions) =
            (point.earlier_conditions.with_only(&series.tolerated), Conditions::default());
        conditions.add(group, self.data)?;
        finding.caveats = earlier.caveats(&conditions, Key::Run, *in_different_states);

        let first_listed = typical.len().saturating_sub(LISTED_NIGHTS);
        let first_listed = standing.since.map_or(first_listed, |since| since.min(first_listed));
        for &Step { night, ratio } in
            standing.steps.iter().filter(|step| step.night >= first_listed)
        {
            self.changes.add_shift(
                index,
                &group.mpi,
                [night - 1, night].map(|own| typical[own].index),
                ratio,
            );
        }
        self.slow_hosts.add(
            self.data,
            point,
            &typical[typical.len().saturating_sub(LISTED_NIGHTS)..],
            margin.ln_1p(),
        )?;
        self.timelines.push(timelines::of(
            point,
            finding.subject.clone(),
            Some((index, typical, reference)),
        ));
        self.points.push(finding);
        Ok(())
    }
}
