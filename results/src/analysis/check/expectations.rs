//! The absolute limits of `expect`, which need no history.

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use anyhow::Result;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::{Database, Filter, Group, Run};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Limit {
    pub metric: String,
    pub min: Option<f64>,
    pub max: Option<f64>,
}

/// One rule of `expect`. It is stored with each run, so a new field needs a default.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Expectation {
    /// Each as it is written after `--where`.
    pub conditions: Vec<String>,
    pub limits: Vec<Limit>,
    /// Whether it is a failure if no row falls under the rule.
    pub is_required: bool,
}

/// A rule of `expect` that no measured row falls under.
#[derive(Serialize)]
pub struct UnmatchedRule {
    pub rule: String,
    /// Whether that is a failure, as it is for a suite's rule.
    pub is_required: bool,
}

impl Limit {
    /// Says how the median of `group` breaks the limit, if it does.
    fn broken_by(&self, group: &Group) -> Option<String> {
        let (metric, value) = (&self.metric, group.spread(&self.metric)?.median);
        let above =
            self.max.filter(|&max| value > max).map(|max| format!("above the max of {max}"));
        let below =
            self.min.filter(|&min| value < min).map(|min| format!("below the min of {min}"));
        let rounded: f64 = format!("{value:.3e}").parse().unwrap_or(value);
        above.or(below).map(|breach| format!("{metric} is {rounded}, {breach}"))
    }
}

/// Returns the broken limits of each of `groups`, and the rules that no row of their run falls
/// under. For that, rows count even if `--where` hides them.
pub fn evaluate(
    database: &Database,
    runs: &[Rc<Run>],
    groups: &[Group],
    rules: &BTreeMap<i64, Vec<Expectation>>,
) -> Result<(Vec<Vec<String>>, Vec<UnmatchedRule>)> {
    let (mut broken, mut matched, mut all) =
        (vec![Vec::new(); groups.len()], HashSet::new(), Vec::new());
    for run in runs {
        let own = groups.iter().enumerate().filter(|(_, group)| group.run.id == run.id);
        let places =
            own.map(|(index, group)| ((group.case_id, &group.mpi), index)).into_group_map();
        for Expectation { conditions, limits, is_required } in
            rules.get(&run.id).into_iter().flatten()
        {
            let filter = Filter(conditions.iter().map(|text| text.parse()).try_collect()?);
            let covered = database.groups_with_metrics(run, &filter)?;
            for limit in limits {
                let rule = [limit.metric.clone()]
                    .into_iter()
                    .chain((!conditions.is_empty()).then(|| conditions.join(" ")))
                    .join(" where ");
                if covered.iter().any(|group| group.spread(&limit.metric).is_some()) {
                    matched.insert(rule.clone());
                }
                all.push((rule, *is_required));
                for (group, breach) in
                    covered.iter().filter_map(|group| Some((group, limit.broken_by(group)?)))
                {
                    for &index in places.get(&(group.case_id, &group.mpi)).into_iter().flatten() {
                        broken[index].push(breach.clone());
                    }
                }
            }
        }
    }
    let unmatched = all.into_iter().filter(|(rule, _)| !matched.contains(rule)).unique();
    Ok((broken, unmatched.map(|(rule, is_required)| UnmatchedRule { rule, is_required }).collect()))
}
