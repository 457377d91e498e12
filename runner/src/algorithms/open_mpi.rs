//! Open MPI. Its component `tuned` has the blocking collectives, and `libnbc` the others.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use halobench_analysis::{Elsewhere, RuleLimits};
use halobench_dataset::Rule;
use halobench_model::protocol::{ControlVariable, Provenance, Switch};
use halobench_model::{Case, Op, setting_number};
use indexmap::IndexMap;
use itertools::Itertools;

use super::catalog::{Catalog, Changes, Choices, collectives};
use super::deployment::{Deployment, HAN_RULES, OPEN_MPI_RULES};

const PREFIX: &str = "OMPI_MCA_";
pub const DYNAMIC_RULES: &str = "OMPI_MCA_coll_tuned_use_dynamic_rules";
const RULES: &str = "OMPI_MCA_coll_tuned_dynamic_rules_filename";
const RULES_OF_HAN: &str = "OMPI_MCA_coll_han_dynamic_rules_filename";
pub const RULE_FILE_VARIABLES: [&str; 2] = [RULES, RULES_OF_HAN];

/// The components that may take a collective before `tuned` gets it.
const RIVALS: [&str; 7] = ["han", "hcoll", "ucc", "xhc", "acoll", "adapt", "sm"];

/// `han`'s settings give a component by its place here, but its rules file takes only the name.
const COMPONENTS_OF_HAN: [&str; 6] = ["self", "basic", "libnbc", "tuned", "sm", "adapt"];

/// The collectives in the order of their numbers in a rules file.
const NUMBERED: [Op; 16] = {
    use Op::*;
    [
        Allgather,
        Allgatherv,
        Allreduce,
        Alltoall,
        Alltoallv,
        Alltoallw,
        Barrier,
        Bcast,
        Exscan,
        Gather,
        Gatherv,
        Reduce,
        ReduceScatter,
        ReduceScatterBlock,
        Scan,
        Scatter,
    ]
};

pub fn read(reported: &Provenance) -> (IndexMap<String, Choices>, BTreeMap<String, String>) {
    let choices = |op: Op| {
        let name =
            format!("coll_{}_{op}_algorithm", if op.is_blocking() { "tuned" } else { "libnbc" });
        let own = reported.settings.iter().find(|own| own.name == name)?;
        let all = own.choices.iter().cloned().zip(own.choice_numbers.iter().copied());
        let forced = own.number.map(|number| number.to_string());
        Some((
            op.to_string(),
            Choices::new(format!("{PREFIX}{name}"), all.filter(|one| one.1 > 0), forced.as_deref()),
        ))
    };
    let is_kept = |own: &&ControlVariable| own.name.starts_with("coll_") || own.name == "pml";
    let value = |own: &ControlVariable| {
        Some((
            format!("{PREFIX}{}", own.name),
            own.number.map(|number| number.to_string()).or(own.value.clone())?,
        ))
    };
    (
        collectives().filter_map(choices).collect(),
        reported.settings.iter().filter(is_kept).filter_map(value).collect(),
    )
}

fn priority(component: &str) -> String {
    format!("{PREFIX}coll_{component}_priority")
}

fn rivals(catalog: &Catalog) -> impl Iterator<Item = &'static str> {
    RIVALS.into_iter().filter(|rival| {
        catalog.number(&priority(rival)) > catalog.number(&priority("tuned"))
            && catalog.number(&format!("{PREFIX}coll_{rival}_enable")) != Some(0)
    })
}

/// What it takes for `tuned` to get the calls, and to heed a forced algorithm.
pub fn needs_to_force(catalog: &Catalog) -> Changes {
    let mut needed =
        Changes::from_iter(rivals(catalog).map(|rival| (priority(rival), Some("0".into()))));
    needed.extend(
        (catalog.number(DYNAMIC_RULES) == Some(0))
            .then(|| (DYNAMIC_RULES.into(), Some("1".into()))),
    );
    // Before release 4.1.5, a rule outranks a forced algorithm.
    needed
        .extend((!catalog.setting(RULES).is_empty()).then(|| (RULES.into(), Some(String::new()))));
    needed
}

pub fn needs(catalog: &Catalog, variable: &str) -> Result<Changes, String> {
    let (value, pml) = (catalog.setting(variable), catalog.setting("OMPI_MCA_pml"));
    if variable.starts_with("OMPI_MCA_btl_") && ["ucx", "cm"].contains(&pml) {
        return Err(format!("under pml={pml}, no btl carries messages"));
    }
    if RULE_FILE_VARIABLES.contains(&variable) && !value.is_empty() {
        let switch = if variable == RULES {
            DYNAMIC_RULES
        } else {
            "OMPI_MCA_coll_han_use_dynamic_file_rules"
        };
        let needed = (catalog.number(switch) == Some(0)).then(|| (switch.into(), Some("1".into())));
        return match Path::new(value).is_file() {
            true => Ok(Changes::from_iter(needed)),
            false => Err(format!("there is no file {value}")),
        };
    }
    let of_tuned = catalog.choices.values().filter(|own| own.variable.contains("_tuned_"));
    let mut own = of_tuned.filter(|own| variable.starts_with(&own.variable));
    Ok(own
        .next()
        .filter(|own| own.forced.is_some())
        .map(|_| needs_to_force(catalog))
        .unwrap_or_default())
}

fn parameter(catalog: &Catalog, op: Op, name: &str) -> u64 {
    let text = catalog.setting(&format!("{PREFIX}coll_tuned_{op}_algorithm_{name}"));
    setting_number(text).map_or(0, |number| number as u64)
}

/// Open MPI cannot be made to tell when it falls back, so these conditions are those of its source, in
/// releases 4.1 and 5.0.
pub fn why_replaced(catalog: &Catalog, case: &Case, name: &str) -> Option<&'static str> {
    use Op::*;
    let (ranks, bytes) = (case.ranks.get() as u64, case.size.first());
    let (count, segment) =
        (bytes / case.dtype.bytes() as u64, parameter(catalog, case.op, "segmentsize"));
    let (holds, why) = match (case.op, name) {
        (_, "two_proc") => (ranks == 2, "is for two ranks"),
        (Allgather | Iallgather, "recursive_doubling") => {
            (ranks.is_power_of_two(), "needs a power of two of ranks")
        }
        (Allgather | Allgatherv, "neighbor") => {
            (ranks.is_multiple_of(2), "needs an even number of ranks")
        }
        (Allreduce, "ring") | (Bcast, "scatter_allgather" | "scatter_allgather_ring") => {
            (count >= ranks, "needs an element for each rank")
        }
        (Allreduce, "segmented_ring") => (
            segment > 0 && bytes >= ranks * segment,
            "needs OMPI_MCA_coll_tuned_allreduce_algorithm_segmentsize, and such a segment for each rank",
        ),
        (Ireduce, "rabenseifner") if ranks == 2 => (false, "needs three ranks"),
        (_, "rabenseifner") => {
            (count >= 1 << ranks.ilog2(), "needs about an element for each rank")
        }
        (Bcast, "split_binary_tree") => {
            (count >= 2 && bytes >= 2 * segment, "needs a message that it can split")
        }
        _ => return None,
    };
    (!holds).then_some(why)
}

pub fn switch(choices: &Choices, number: i32) -> Switch {
    Switch { settings: vec![(choices.variable.replacen(PREFIX, "", 1), number)], strict: None }
}

/// Open MPI applies a rule to any operation, even to a user's that is not commutative. These algorithms
/// then give wrong results.
fn reorders(op: Op, name: &str) -> bool {
    matches!(
        (op, name),
        (Op::Allreduce, "ring" | "segmented_ring")
            | (Op::Reduce, "chain" | "pipeline" | "binary" | "binomial")
            | (Op::ReduceScatter, "recursive_halving" | "ring")
    )
}

/// The factor from a case's `size` to the message size that Open MPI's rules test, or `None` if rules for
/// `op` cannot safely depend on size.
///
/// For `gather` and `scatter`, Open MPI computes the size from arguments that only the root must fill in, so
/// ranks may choose different algorithms and hang. For the other collectives without a factor, the tested
/// size is not that of a message, or differs between releases.
fn size_factor(op: Op, ranks: u64) -> Option<u64> {
    match op {
        Op::Allreduce | Op::Bcast | Op::Reduce | Op::ReduceScatter | Op::ReduceScatterBlock => {
            Some(1)
        }
        Op::Allgather | Op::Alltoall => Some(ranks),
        _ => None,
    }
}

pub fn rule_limits(catalog: &Catalog, op: Op) -> RuleLimits {
    let is_barred = |name: &&String| reorders(op, name) && !catalog.named.contains(*name);
    RuleLimits {
        by_size: size_factor(op, 1).is_some(),
        by_ranks: true,
        elsewhere: if rivals(catalog).all(|rival| rival == "han") {
            Elsewhere::Unchanged
        } else {
            Elsewhere::LibraryChoice
        },
        barred: catalog.names(op).filter(is_barred).cloned().collect(),
        why_barred: "as a rule it would give wrong results for a user's operation that is not commutative. If no program has one, add the algorithm to `all` by its name",
    }
}

/// One collective's sections in a rules file. An entry holds from its communicator size, or from its
/// bytes, up to the next entry, so each range ends with one that restores `usual`.
fn sections(
    rules: &[&Rule],
    factor: impl Fn(u64) -> u64,
    usual: &str,
    entry: impl Fn(&Rule) -> String,
) -> String {
    let mut all = BTreeMap::from([(1, BTreeMap::new())]);
    for (rule, [from, to]) in Rule::with_bytes(rules) {
        let ranks = rule.ranks.expect("Open MPI chooses by ranks");
        all.entry(ranks + 1).or_default();
        let entries = all.entry(ranks).or_default();
        entries.insert(from.map_or(0, |from| from * factor(ranks)), entry(rule));
        entries.extend(to.map(|to| ((to + 1) * factor(ranks), usual.to_owned())));
    }
    let mut text = format!("{} # communicator sizes\n", all.len());
    for (ranks, mut entries) in all {
        entries.entry(0).or_insert(usual.into());
        let _ = writeln!(text, "  {ranks} # ranks, or more\n  {} # message sizes", entries.len());
        text.extend(entries.iter().map(|(bytes, entry)| format!("    {bytes} {entry}\n")));
    }
    text
}

pub fn deploy(
    catalog: &Catalog,
    by_op: &[(Op, Vec<&Rule>)],
    folder: &Path,
    deployment: &mut Deployment,
) {
    let (mut tuned, mut han) = (Vec::new(), Vec::new());
    for (op, rules) in by_op.iter().map(|(op, rules)| (*op, rules)) {
        let number =
            NUMBERED.iter().position(|&own| own == op).expect("`tuned` has algorithms for it");
        let [fanout, segment] =
            ["chain_fanout", "segmentsize"].map(|name| parameter(catalog, op, name));
        let entry = |rule: &Rule| {
            let found = catalog.choices_of(op).and_then(|own| own.find(&rule.algorithm));
            format!("{} {fanout} {segment} # {}", found.map_or(0, |own| own.1), rule.algorithm)
        };
        let factor = |ranks| size_factor(op, ranks).unwrap_or(1);
        tuned.push(format!(
            "{number} # {op}\n{}",
            sections(rules, factor, "0 0 0 # default", entry)
        ));

        // Across nodes `han` gets the call first, and its own rules must hand it on.
        let usual =
            catalog.number(&format!("{PREFIX}coll_han_{op}_dynamic_global_communicator_module"));
        let usual =
            usual.map_or("", |number| COMPONENTS_OF_HAN.get(number as usize).unwrap_or(&"han"));
        let across = rules.iter().copied().filter(|rule| rule.nodes > 1).collect_vec();
        if rivals(catalog).contains(&"han") && !usual.is_empty() && !across.is_empty() {
            let sections =
                sections(&across, |_| 1, &format!("{usual} # default"), |_| "tuned".into());
            han.push(format!("{op}\n1 # levels\n2 # the whole communicator\n{sections}"));
        }
        for name in
            rules.iter().map(|rule| &rule.algorithm).unique().filter(|name| reorders(op, name))
        {
            deployment.notes.push(format!("With `{name}`, {op} gives wrong results for a user's operation that is not commutative."));
        }
    }
    let file = |all: Vec<String>| format!("{} # collectives\n\n{}", all.len(), all.join("\n"));
    let legend = "# Each rule has: its least bytes, the algorithm's number, the fan-out, the segment size.\n";
    deployment.set(DYNAMIC_RULES, 1);
    deployment.add_file(RULES, folder, OPEN_MPI_RULES, format!("{legend}{}", file(tuned)));
    if !han.is_empty() {
        deployment.set(format!("{PREFIX}coll_han_use_dynamic_file_rules"), 1);
        deployment.add_file(RULES_OF_HAN, folder, HAN_RULES, file(han));
    }
    for rival in rivals(catalog).filter(|&rival| rival != "han") {
        deployment.set(priority(rival), 0);
        deployment.notes.push(format!("`{rival}` would outrank the rules, so it gives way to `tuned`, even in calls that have no rule."));
    }
}
