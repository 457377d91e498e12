//! Works out what a finished race of settings deploys under each MPI build, and says where it was measured.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use halobench_analysis::Tuning;
use halobench_dataset::{Dataset, Group, HOSTS, Run};
use halobench_model::{Algorithm, Key, KeyValue, Parameters, TIME_US, UNSET, Value, Variables};
use halobench_report::counted;
use halobench_report::tuning::{answer, rule_line};
use halobench_results::secrets::mask;
use itertools::Itertools;

use crate::algorithms::Deployment;
use crate::execute::{SUPPLIED, Settings};
use crate::site::{MpiEntry, MpiTools};

/// One MPI build's part of a race.
pub struct Outcome<'a> {
    pub tuning: Tuning,
    /// The groups that measured the winner. There are none if the default stays.
    winners: Vec<&'a Group>,
    pub deployment: Deployment,
    /// The variables that the race or the suite leaves `unset`.
    pub unset: BTreeSet<String>,
}

/// A deployment that changes nothing. It still names the variables of `current`, because they may be in force
/// through the very `env.sh` that is being replaced.
fn leaving_in_force(current: &Parameters) -> Deployment {
    let values = current.variables();
    let assignment = |(name, value): &(&str, Option<String>)| {
        format!("{name}={}", value.as_deref().unwrap_or(UNSET))
    };
    let named = values.iter().map(assignment).join(" ");
    let set =
        values.into_iter().filter(|own| own.1.as_ref().is_some_and(|text| mask(text) == *text));
    Deployment {
        variables: set.map(|(name, value)| (name.into(), value)).collect(),
        notes: vec![format!(
            "{} stays in force, because nothing is shown to beat it.",
            mask(&named)
        )],
        ..Deployment::default()
    }
}

/// The facts of a launch that measured `group`.
fn facts_of(data: &dyn Dataset, group: &Group) -> Result<Vec<(String, String)>> {
    group
        .measured()
        .filter_map(|row| row.launch)
        .last()
        .map_or(Ok(Vec::new()), |launch| data.launch_facts(launch))
}

pub struct Race<'a> {
    pub data: &'a dyn Dataset,
    pub run: &'a Run,
    pub settings: &'a Settings,
    pub whole: &'a Tuning,
    pub groups: Vec<Group>,
}

impl Race<'_> {
    /// `None` if the race has measured no choice under this MPI build. A winner over several builds need not
    /// gain under each, so each is judged alone.
    pub fn outcome(
        &self,
        (mpi, entry): (&str, &MpiEntry),
        folder: &Path,
    ) -> Result<Option<Outcome<'_>>> {
        let (over, margin) = (&self.whole.ranking.over, self.whole.ranking.margin);
        let judged = self
            .groups
            .iter()
            .filter(|group| group.mpi == mpi || over.contains(&Key::Mpi))
            .cloned()
            .collect_vec();
        let Some(mut tuning) = Tuning::of(&judged, over, TIME_US, margin) else { return Ok(None) };
        tuning.rules.iter_mut().for_each(|set| set.confirmed.retain(|own| own.rule.mpi == mpi));
        let race = self.run.adaptive.as_ref().and_then(|own| own.rule_race.as_ref());
        let rules =
            race.iter().flat_map(|race| &race.rules).filter(|rule| rule.mpi == mpi).collect_vec();
        let best = &tuning.ranking.overall.best.subject;
        // This runs the entry's `setup`, which a race of algorithms seldom needs.
        let tools = LazyCell::new(|| MpiTools::for_building(mpi, entry).ok());
        let in_force = |name: &str| tools.as_ref()?.variable(name);
        let current = Parameters::from_iter(best.iter().map(|(key, value)| {
            let own = key.variable().map(|name| in_force(name).unwrap_or(UNSET.into()));
            (*key, own.map_or(value.clone(), |text| Value::of_text(&text)))
        }));
        if !tuning.ranking.replaces(&current) {
            let deployment = leaving_in_force(&current);
            return Ok(Some(Outcome {
                tuning,
                winners: Vec::new(),
                deployment,
                unset: BTreeSet::new(),
            }));
        }
        let sets_variable = best.variables().iter().any(|own| own.1.is_some());
        let has_won = |group: &&Group| match race {
            Some(_) => {
                *group.case.get(Key::Algorithm) == Algorithm::TUNED.value()
                    && rules.iter().any(|rule| rule.covers(mpi, &group.case))
            }
            None => {
                sets_variable
                    && best
                        .iter()
                        .all(|(key, value)| [value, &Value::Null].contains(&&group.value(*key)))
            }
        };
        let measured = self.groups.iter().filter(|group| group.mpi == mpi && group.is_measured());
        let is_raced = |group: &&Group| {
            race.is_some()
                || group
                    .case
                    .variables()
                    .iter()
                    .any(|own| over.iter().any(|key| key.variable() == Some(own.0)))
        };
        let winners = measured.filter(has_won).filter(is_raced).collect_vec();

        let all = winners.iter().flat_map(|group| group.case.variables()).counts();
        let (fixed, varying): (Variables, Variables) =
            all.keys().cloned().sorted().partition(|own| all[own] == winners.len());
        let catalog = self.settings.catalogs.as_ref().and_then(|all| all.get(mpi));
        let mut deployment =
            catalog.map(|own| own.deployment(&rules, (entry, &fixed), folder)).unwrap_or_default();
        let mut unset = BTreeSet::new();
        for (name, value) in fixed.into_iter().chain(best.variables()) {
            unset.extend(
                (value.is_none() && (!winners.is_empty() || in_force(name).is_some()))
                    .then(|| name.to_owned()),
            );
            deployment.variables.entry(name.into()).or_insert(value);
        }
        for group in winners.iter().unique_by(|group| group.case.variables()) {
            let supplied = facts_of(self.data, group)?
                .into_iter()
                .filter_map(|(name, value)| Some((name.strip_prefix(SUPPLIED)?.to_owned(), value)));
            supplied.for_each(|(name, value)| {
                _ = deployment.variables.entry(name).or_insert(Some(value))
            });
        }
        for name in varying
            .iter()
            .map(|own| own.0)
            .dedup()
            .filter(|name| !deployment.variables.contains_key(*name))
            .collect_vec()
        {
            deployment.notes.push(format!("The gain was measured with several values of {name}, so none is written. Race it too."));
        }
        Ok(Some(Outcome { tuning, winners, deployment, unset }))
    }

    pub fn heading(&self) -> String {
        let Run { id, suite, machine, started, .. } = self.run;
        format!(
            "From `halobench tune {suite}`, run {id}, measured on {machine} at {}.",
            started.split('.').next().unwrap_or(started).trim_end_matches('Z').replace('T', " ")
                + " UTC"
        )
    }

    /// Where, when and on what the outcome was measured, and what it gains.
    pub fn comment(&self, mpi: &str, outcome: &Outcome) -> Result<Vec<String>> {
        let measured = self
            .groups
            .iter()
            .filter(|group| group.mpi == mpi && group.is_measured())
            .collect_vec();
        let measured = if outcome.winners.is_empty() { &measured } else { &outcome.winners };
        let facts = measured
            .last()
            .map(|group| facts_of(self.data, group))
            .transpose()?
            .unwrap_or_default();
        let fact = |name: &str| {
            facts
                .iter()
                .find(|own| own.0 == name)
                .map(|own| format!(" ({:.200})", own.1))
                .unwrap_or_default()
        };
        let ranks =
            measured.iter().map(|group| group.case.get(Key::Ranks)).sorted().dedup().join(", ");
        let nodes = measured
            .iter()
            .flat_map(|group| &group.rows)
            .filter_map(|row| row.nodes)
            .max()
            .unwrap_or(1);
        let library = measured
            .iter()
            .find_map(|group| group.mpi_version.as_deref())
            .unwrap_or("unknown library");
        let setup = format!(
            "Under {mpi}: {library}, with {ranks} ranks{}, on {}{}.",
            fact("cpu"),
            counted(nodes, "node"),
            fact(HOSTS)
        );
        let rules = outcome
            .tuning
            .rules
            .iter()
            .flat_map(|set| &set.confirmed)
            .map(|rule| format!("  {}", rule_line(rule)))
            .collect_vec();
        let gain = match rules.is_empty() {
            true => format!("{}.", answer(&outcome.tuning)),
            false => "Against the default, on new launches with these rules in force:".into(),
        };
        Ok([vec![self.heading(), setup, gain], rules, outcome.deployment.notes.clone()].concat())
    }
}
