//! The caveats on a verdict: reasons why the two sides may differ other than the key that is being
//! compared. Either a measurement was disturbed, or the sides were not measured in the same way.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use anyhow::Result;
use halobench_model::{Key, Value};
use itertools::Itertools;

use crate::store::Database;
use crate::{Group, MEAN_OF_RANKS};

/// The name of the provenance entry that holds the settings from Open MPI's MCA parameter files.
pub const MCA_SETTINGS: &str = "mca_settings";

const NODES: &str = "nodes";

/// A cache of each launch's [`MCA_SETTINGS`] entry by launch id, so that each is read only once.
#[derive(Default)]
pub struct McaSettings(HashMap<i64, Option<Rc<str>>>);

/// How the measurements of one side of a verdict were made.
#[derive(Clone, Default)]
pub struct Conditions {
    disturbances: BTreeSet<String>,
    /// The node counts that were used, and the values that the suite requested for the keys in
    /// [`Key::CAVEATS`]. Requested values are compared because an iteration count that comes from a
    /// time budget differs in every launch, and deserves no caveat.
    values: BTreeMap<&'static str, BTreeSet<Value>>,
    mca_settings: BTreeSet<Rc<str>>,
    /// Whether the times are means over the ranks, where that is known.
    are_means: BTreeSet<bool>,
}

impl Conditions {
    pub fn add(
        &mut self,
        group: &Group,
        database: &Database,
        known: &mut McaSettings,
    ) -> Result<()> {
        self.disturbances.extend(group.disturbances().into_keys().map(str::to_owned));
        for &key in Key::CAVEATS {
            self.values.entry(key.name()).or_default().insert(group.case.get(key).clone());
        }
        // Only collectives tell, and of those that format 1 stored, only halobench's own have a launch.
        let is_own = group.rows.iter().any(|row| row.launch.is_some());
        let is_mean = group.over_ranks.as_ref().map(|own| own == MEAN_OF_RANKS);
        self.are_means.extend(is_mean.or(is_own.then_some(false)));
        for row in group.measured() {
            self.values.entry(NODES).or_default().extend(row.nodes.map(Value::Integer));
            let Some(launch) = row.launch else { continue };
            if let Entry::Vacant(unread) = known.0.entry(launch) {
                unread.insert(database.provenance_entry(launch, MCA_SETTINGS)?.map(Rc::from));
            }
            self.mca_settings.extend(known.0[&launch].clone());
        }
        Ok(())
    }
}

/// Describes the caveats on a verdict, such as
/// `candidate: oversubscribed; different nodes: 1 against 2`. Each side is passed with the name to
/// print for it. The key being compared, `by`, differs on purpose and gives no caveat.
pub fn caveats([before, after]: [(&str, &Conditions); 2], by: Key) -> Option<String> {
    let mut caveats = Vec::new();
    for cause in before.1.disturbances.union(&after.1.disturbances) {
        let sides = [before, after].into_iter().filter(|side| side.1.disturbances.contains(cause));
        caveats.push(format!("{}: {cause}", sides.map(|side| side.0).join(" and ")));
    }
    if differ([&before.1.are_means, &after.1.are_means]) {
        let mean = if before.1.are_means.contains(&true) { before.0 } else { after.0 };
        caveats.push(format!(
            "{mean}: the time is a mean over the ranks, and the other side's is the slowest rank's"
        ));
    }
    let (before, after) = (before.1, after.1);
    let on_purpose = if by.sets_node_count() { NODES } else { by.name() };
    for key in [NODES].into_iter().chain(Key::CAVEATS.iter().map(|key| key.name())) {
        let (Some(before), Some(after)) = (before.values.get(key), after.values.get(key)) else {
            continue;
        };
        let sides = [before, after];
        if key != on_purpose && differ(sides) {
            let spelled = |value: &Value| value.integer().map_or("unset".into(), |n| n.to_string());
            let [before, after] = sides.map(|side| side.iter().map(spelled).join(" or "));
            caveats.push(format!("different {key}: {before} against {after}"));
        }
    }
    if differ([&before.mca_settings, &after.mca_settings]) {
        caveats.push("different MCA parameter files".into());
    }
    (!caveats.is_empty()).then(|| caveats.join("; "))
}

/// Whether both sides have values and those differ. A side with no values is unknown rather than
/// different: an imported log may not record its nodes, and MPICH has no MCA parameters.
fn differ<T: PartialEq>([before, after]: [&BTreeSet<T>; 2]) -> bool {
    !before.is_empty() && !after.is_empty() && before != after
}

/// The caveat for sides that could not be compared in equal states of the machine. The latencies
/// are rounded to one digit, so that the points of a run mostly share one text.
pub fn different_states(latencies_ns: [f64; 2]) -> String {
    let [before, after] = latencies_ns.map(|time| format!("{time:.0e}").parse().unwrap_or(time));
    format!(
        "different states: a core latency of about {before} ns against {after} ns, as if the binding differed"
    )
}
