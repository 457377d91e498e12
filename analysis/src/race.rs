//! The result of `best` and `tune`: a ranking, any algorithm rules, and whether the winner lies at an end
//! of the range that was tried.

use std::rc::Rc;

use anyhow::Result;
use halobench_dataset::{Dataset, Detail, Group, Run};
use halobench_model::{Algorithm, Key, KeyValue, TIME_US, Value, setting_number};
use itertools::Itertools;

use crate::algorithms::{RuleSet, with_final_rules};
use crate::statistics::Verdict;
use crate::tuning::{Ranking, rank};

pub struct Tuning {
    pub ranking: Ranking,
    /// The rules from a race over `algorithm`. In the ranking they appear together as the candidate `tuned`.
    pub rules: Option<RuleSet>,
    /// The keys at which the winner has the least or the greatest of the numbers that were tried.
    pub edges: Vec<(Key, Edge)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Edge {
    Smallest,
    Largest,
}

/// Parses a value that is an amount, such as `64`, `0.5` or `32k`. An algorithm's number is not an amount.
fn amount(key: Key, value: &Value) -> Option<f64> {
    let name = key.name().to_lowercase();
    let is_identifier =
        name.ends_with("algorithm") || (name.contains("i_mpi_adjust_") && !name.ends_with("size"));
    value.number().or_else(|| setting_number(&value.to_string())).filter(|_| !is_identifier)
}

fn edges(ranking: &Ranking) -> Vec<(Key, Edge)> {
    let best = &ranking.overall.best;
    let edge = |(key, value): &(Key, Value)| {
        let tried = ranking
            .overall
            .ranking
            .iter()
            .map(|own| &own.subject)
            .chain(ranking.disqualified.iter().map(|own| &own.subject));
        let (least, most) =
            tried.filter_map(|own| amount(*key, own.get(*key))).minmax().into_option()?;
        match amount(*key, value)? {
            // A switch has no other values than 0 and 1.
            _ if least == most || [least, most] == [0.0, 1.0] => None,
            own if own == most => Some((*key, Edge::Largest)),
            own => (own == least && own > 0.0).then_some((*key, Edge::Smallest)),
        }
    };
    best.subject
        .iter()
        .filter(|_| best.judgement.verdict == Verdict::Faster)
        .filter_map(edge)
        .collect()
}

impl Tuning {
    /// See [`rank`].
    pub fn of(groups: &[Group], over: &[Key], metric: &str, margin: f64) -> Option<Self> {
        let (rules, kept) = with_final_rules(groups)
            .filter(|_| over == [Key::Algorithm] && metric == TIME_US)
            .unzip();
        let mut ranking = rank(kept.as_deref().unwrap_or(groups), over, metric, margin)?;
        for own in rules.iter().flat_map(|rules| &rules.confirmed).flat_map(|rule| &rule.points) {
            let point = own.subject.without(&[Key::Algorithm]);
            let best = ranking
                .points
                .iter_mut()
                .find(|other| other.0 == point)
                .map(|found| &mut found.1.best.subject);
            if let Some(best) =
                best.filter(|best| *best.get(Key::Algorithm) == Algorithm::TUNED.value())
            {
                best.set(Key::Algorithm, own.subject.get(Key::Algorithm).clone());
            }
        }
        Some(Self { edges: edges(&ranking), ranking, rules })
    }

    /// The result of `run`, if it is a `tune` race in which something was measured.
    pub fn of_race(data: &dyn Dataset, run: &Rc<Run>) -> Result<Option<Self>> {
        let Some(race) = run.adaptive.as_ref().filter(|adaptive| !adaptive.over.is_empty()) else {
            return Ok(None);
        };
        Ok(Self::of(
            &data.groups_where(run, &[], Detail::Times)?,
            &race.raced_keys(),
            TIME_US,
            race.margin,
        ))
    }
}
