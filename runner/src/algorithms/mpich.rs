//! MPICH, and the libraries that keep its selection of collectives.
//!
//! A call first meets the device, which on one node soon turns to shared-memory algorithms of its own.
//! Only what the device passes on reaches the algorithms that the control variables name.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use halobench_analysis::{Elsewhere, RuleLimits};
use halobench_dataset::Rule;
use halobench_model::protocol::{ControlVariable, Provenance, Switch};
use halobench_model::{Backend, Case, Counts, Flow, Key, Op};
use indexmap::IndexMap;
use itertools::Itertools;
use regex::bytes::Regex;
use serde_json::{Map, Value as Json, json};

use super::catalog::{Catalog, Changes, Choices, collectives};
use super::deployment::{CH4_SELECTION, Deployment, MPICH_SELECTION};
use super::selection_tree::{size_condition, with_rules};

const SELECTION: &str = "MPIR_CVAR_COLL_SELECTION_TUNING_JSON_FILE";
const DEVICE_SELECTION: &str = "MPIR_CVAR_CH4_COLL_SELECTION_TUNING_JSON_FILE";
pub const RULE_FILE_VARIABLES: [&str; 2] = [SELECTION, DEVICE_SELECTION];
/// Its values are `all`, `none` and `percoll`, in that order.
const DEVICE_COLLECTIVES: &str = "MPIR_CVAR_DEVICE_COLLECTIVES";
/// Its first value is `error`.
const FALLBACK: &str = "MPIR_CVAR_COLLECTIVE_FALLBACK";

/// The parameters of a leaf in a selection file, each with the end of its control variable's name. A
/// leaf ignores those that its algorithm lacks, but has no default for those that it has.
const PARAMETERS: [(&str, &str); 6] = [
    ("tree_type", "TREE_TYPE"),
    ("chunk_size", "TREE_PIPELINE_CHUNK_SIZE"),
    ("buffer_per_child", "TREE_BUFFER_PER_CHILD"),
    ("is_non_blocking", "IS_NON_BLOCKING"),
    ("recv_pre_posted", "RECV_PRE_POST"),
    ("single_phase_recv", "RECEXCH_SINGLE_PHASE_RECV"),
];
/// A part of an algorithm's name, with the end of the name of the variable that holds its radix.
const RADIXES: [(&str, &str); 6] = [
    ("tree", "TREE_KVAL"),
    ("recexch", "RECEXCH_KVAL"),
    ("k_reduce_scatter", "RECEXCH_KVAL"),
    ("k_brucks", "BRUCKS_KVAL"),
    ("k_dissemination", "DISSEM_KVAL"),
    ("recursive_multiplying", "RECURSIVE_MULTIPLYING_KVAL"),
];

fn variable(op: Op, end: &str) -> String {
    format!("MPIR_CVAR_{}_{end}", op.name().to_uppercase().replace("NEIGHBORHOOD", "NEIGHBOR"))
}

/// MPICH names a variable's values only in its help, as lines such as `ring - Force ring algorithm`, in
/// the order of their numbers. Release 4.0 joins those lines, so that a name follows the last word of
/// the line before it directly.
fn names_in(help: &str) -> impl Iterator<Item = String> {
    const LAST_WORDS: [&str; 5] = ["algorithm", "receives", "phase", "Tree", "Allgather"];
    let before_dashes = help.split(" - ").tuple_windows().map(|(before, _)| before.trim_end());
    before_dashes.filter_map(|text| text.rsplit([' ', '\n', ')']).next()).map(|word| {
        let name = LAST_WORDS.iter().find_map(|last| word.strip_prefix(last)).unwrap_or(word);
        name.replacen("ssched_", "sched_", 1)
    })
}

pub fn read(reported: &Provenance) -> (IndexMap<String, Choices>, BTreeMap<String, String>) {
    let choices = |op: Op| {
        let name = variable(op, "INTRA_ALGORITHM");
        let own = reported.settings.iter().find(|own| own.name == name && own.number.is_some())?;
        let all = names_in(&own.help).zip(0..).filter(|one| !one.0.ends_with("auto"));
        Some((op.to_string(), Choices::new(name, all, own.value.as_deref())))
    };
    let starts =
        collectives().filter(|op| op.is_blocking()).map(|op| variable(op, "")).collect_vec();
    let is_kept = |own: &&ControlVariable| {
        own.name.contains("COLL") || starts.iter().any(|start| own.name.starts_with(start))
    };
    let value = |own: &ControlVariable| Some((own.name.clone(), own.value.clone()?));
    (
        collectives().filter_map(choices).collect(),
        reported.settings.iter().filter(is_kept).filter_map(value).collect(),
    )
}

/// The settings that stop MPICH's device layer from handling `op` itself, so that a forced algorithm is used.
fn past_the_device(catalog: &Catalog, op: Op) -> Vec<(String, i32)> {
    let own = variable(op, "DEVICE_COLLECTIVE");
    match catalog.number(DEVICE_COLLECTIVES) {
        Some(0) => vec![(DEVICE_COLLECTIVES.into(), 2), (own, 0)],
        Some(2) if catalog.number(&own) == Some(1) => vec![(own, 0)],
        _ => Vec::new(),
    }
}

pub fn needs(catalog: &Catalog, variable: &str) -> Changes {
    let is_forced = |&op: &Op| {
        catalog.choices_of(op).is_some_and(|own| own.variable == variable && own.forced.is_some())
    };
    let settings = collectives().filter(is_forced).flat_map(|op| past_the_device(catalog, op));
    settings
        .map(|(name, value)| {
            (name, Some(if value == 2 { "percoll".into() } else { value.to_string() }))
        })
        .collect()
}

/// Why MPICH would not use the algorithm `name` for `case`, for the conditions that it does not report
/// itself. It aborts if those of `noncommutative` are not met.
pub fn why_replaced(case: &Case, name: &str) -> Option<&'static str> {
    let (ranks, count) = (case.ranks.get(), case.size.first() as usize / case.dtype.bytes());
    let has_equal_blocks =
        !case.uses(Key::Counts) || (case.counts == Counts::Equal && count.is_multiple_of(ranks));
    let (holds, why) = match name.trim_start_matches("sched_") {
        "smp" => (case.placement().per_node != Some(1), "needs several ranks on a node"),
        "noncommutative" => (
            ranks.is_power_of_two() && has_equal_blocks,
            "needs a power of two of ranks, and equal blocks",
        ),
        "ccl" => (case.backend != Backend::Host, "is for GPU memory"),
        _ => return None,
    };
    (!holds).then_some(why)
}

pub fn switch(catalog: &Catalog, op: Op, (name, number): (&str, i32)) -> Switch {
    let settings =
        [vec![(variable(op, "INTRA_ALGORITHM"), number)], past_the_device(catalog, op)].concat();
    // `smp` calls the same collective within each node, where it is meant to fall back.
    let is_strict = !name.ends_with("smp") && catalog.number(FALLBACK).is_some();
    Switch { settings, strict: is_strict.then(|| (FALLBACK.into(), 0)) }
}

/// The built-in selection trees, and the names of the leaves that a tree may have. A selection file
/// replaces a whole tree, and MPICH has no call that prints its own, so they come from the library's file.
pub fn read_selection(library: &Path) -> Vec<String> {
    let pattern = Regex::new(r#"(?-u)(\{ *"collective=[ -~]+|algorithm=MPIR_\w+)\x00"#)
        .expect("a valid pattern");
    let bytes = fs::read(library).unwrap_or_default();
    pattern
        .captures_iter(&bytes)
        .map(|found| String::from_utf8_lossy(&found[1]).into_owned())
        .collect()
}

/// The built-in tree whose leaves begin with `leaf`.
fn tree(catalog: &Catalog, leaf: &str) -> Option<Json> {
    let mut trees =
        catalog.selection.iter().filter(|text| text.starts_with('{') && text.contains(leaf));
    trees.find_map(|text| serde_json::from_str(text).ok())
}

/// None if a selection file cannot have this algorithm.
fn leaf(catalog: &Catalog, op: Op, name: &str) -> Option<Json> {
    let function = op.name()[..1].to_uppercase() + &op.name()[1..];
    let keys = ["intra", "allcomm"].map(|kind| format!("algorithm=MPIR_{function}_{kind}_{name}"));
    // A tree cannot ask whether the operation of a scan is commutative, which `smp` needs.
    let key = keys
        .into_iter()
        .find(|key| catalog.selection.contains(key) && (op, name) != (Op::Scan, "smp"))?;
    let radix = RADIXES.iter().find(|radix| name.contains(radix.0)).map(|radix| ("k", radix.1));
    let mut parameters = Map::new();
    for (parameter, end) in
        radix.into_iter().flat_map(|radix| PARAMETERS.into_iter().chain([radix]))
    {
        let value = match (parameter, catalog.setting(&variable(op, end))) {
            (_, "") => continue,
            ("tree_type", kind) => {
                ["kary", "knomial_1", "knomial_2"].iter().position(|own| *own == kind)? as i64
            }
            _ => catalog.number(&variable(op, end))?,
        };
        parameters.insert(format!("{parameter}={value}"), json!({}));
    }
    Some(json!({key: parameters}))
}

/// Wraps `leaf` in the conditions that its algorithm needs, and sends other calls to `usual`. Unlike an
/// algorithm forced by a control variable, a leaf has no fallback.
fn guarded(op: Op, name: &str, mut leaf: Json, usual: &Json) -> Json {
    if name.starts_with("reduce_scatter_") {
        leaf = json!({"count<pow2": usual, "count=any": leaf});
    }
    let is_scan = matches!(op, Op::Scan | Op::Exscan);
    let guards = [
        (name.starts_with("reduce_scatter_"), "is_op_built_in=yes", "is_op_built_in=no"),
        (op.is_reduction() && !is_scan, "is_commutative=yes", "is_commutative=no"),
        (op == Op::ReduceScatter, "is_block_regular=yes", "is_block_regular=no"),
        (op.flow() == Some(Flow::ToEach), "is_sendbuf_inplace=no", "is_sendbuf_inplace=yes"),
        (name == "smp", "comm_hierarchy=parent", "comm_hierarchy=any"),
    ];
    let applying = guards.into_iter().filter(|guard| guard.0);
    applying.fold(leaf, |leaf, (_, holds, otherwise)| json!({holds: leaf, otherwise: usual}))
}

pub fn rule_limits(catalog: &Catalog, op: Op) -> Result<RuleLimits, String> {
    let usual = tree(catalog, "algorithm=MPIR_")
        .filter(|tree| tree.get(format!("collective={op}")).is_some());
    usual.ok_or(format!("{} has no selection tree to add rules to", catalog.library.path))?;
    let barred =
        catalog.names(op).filter(|name| leaf(catalog, op, name).is_none()).cloned().collect();
    Ok(RuleLimits {
        why_barred: "a selection file cannot name it safely",
        by_size: size_condition(op).is_some(),
        by_ranks: true,
        elsewhere: Elsewhere::Unchanged,
        barred,
    })
}

pub fn deploy(
    catalog: &Catalog,
    by_op: &[(Op, Vec<&Rule>)],
    folder: &Path,
    deployment: &mut Deployment,
) {
    let algorithm = |rule: &Rule, usual: &Json| {
        let (op, name) = (rule.op, &rule.algorithm);
        leaf(catalog, op, name).map_or(usual.clone(), |leaf| guarded(op, name, leaf, usual))
    };
    if let Some(tree) = tree(catalog, "algorithm=MPIR_") {
        deployment.add_file(SELECTION, folder, MPICH_SELECTION, with_rules(tree, by_op, algorithm));
    }
    // The device passes a call on to the generic algorithms if its own tree has no matching leaf. So each
    // rule gets a branch that only intercommunicators match.
    if let Some(tree) = tree(catalog, "composition=MPIDI_") {
        let passed_on = |_: &Rule, usual: &Json| json!({"comm_type=inter": usual});
        deployment.add_file(
            DEVICE_SELECTION,
            folder,
            CH4_SELECTION,
            with_rules(tree, by_op, passed_on),
        );
    }
    deployment.notes.push(format!(
        "The selection files hold all of this library's own choices too, so they fit only {}.",
        catalog.library.version
    ));
}
