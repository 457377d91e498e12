//! The absolute limits of `expect`, which need no history.

use std::collections::HashMap;
use std::rc::Rc;

use anyhow::Result;
use halobench_dataset::{Dataset, Detail, Group, Run};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::{Breach, Gap, GapKind};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Limit {
    pub metric: String,
    pub min: Option<f64>,
    pub max: Option<f64>,
}

/// One rule of `expect`. It is stored with each run, so a new field needs a default.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Expectation {
    /// The conditions, in the syntax of `--where`.
    pub conditions: Vec<String>,
    pub limits: Vec<Limit>,
    /// Whether it is a failure if no row falls under the rule.
    pub is_required: bool,
}

/// Returns the breaches of each of `groups`, and a gap for each rule that matches no row of `runs`. A row
/// that `--where` hides still counts as a match.
pub fn evaluate(
    data: &dyn Dataset,
    runs: &[Rc<Run>],
    groups: &[&Group],
    rules: &dyn Fn(&Run) -> Result<Vec<Expectation>>,
) -> Result<(Vec<Vec<Breach>>, Vec<Gap>)> {
    let place = |group: &Group| (group.run.id, group.case_id, group.mpi.clone());
    let (mut breaches, mut matches) = (HashMap::<_, Vec<_>>::new(), IndexMap::<_, bool>::new());
    for run in runs {
        for Expectation { conditions, limits, is_required } in &rules(run)? {
            let covered = data.groups_where(run, conditions, Detail::Metrics)?;
            for Limit { metric, min, max } in limits {
                let rule = if conditions.is_empty() {
                    metric.clone()
                } else {
                    format!("{metric} where {}", conditions.join(" "))
                };
                let is_matched = matches.entry((rule, *is_required)).or_default();
                for (group, value) in
                    covered.iter().filter_map(|own| Some((own, own.median(metric)?)))
                {
                    let broken = max.filter(|&max| value > max).or(min.filter(|&min| value < min));
                    let breach =
                        broken.map(|limit| Breach { metric: metric.clone(), value, limit });
                    breaches.entry(place(group)).or_default().extend(breach);
                    *is_matched = true;
                }
            }
        }
    }
    let unmatched = matches.into_iter().filter(|(_, is_matched)| !is_matched);
    let gaps = unmatched
        .map(|((rule, is_required), _)| Gap::general(GapKind::UnmatchedRule(rule), is_required));
    let of_group = |group| breaches.remove(&place(group)).unwrap_or_default();
    Ok((groups.iter().copied().map(of_group).collect(), gaps.collect()))
}
