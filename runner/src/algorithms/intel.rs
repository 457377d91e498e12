//! Intel MPI. It calls its algorithms presets, numbers them, and reads its choice only at the start.

use std::collections::BTreeMap;

use halobench_analysis::{Elsewhere, RuleLimits};
use halobench_dataset::Rule;
use halobench_model::protocol::{Provenance, Switch};
use halobench_model::{Key, Op};
use indexmap::IndexMap;
use itertools::Itertools;

use super::catalog::{Catalog, Choices, collectives};
use super::deployment::Deployment;
use crate::site::MpiTools;

/// Makes the library abort where it would fall back from a preset.
const STRICT: &str = "MPIR_CVAR_FAILURE_ON_COLL_FALLBACK";
/// The text by which that abort is recognised in the log.
pub const REPLACED: &str = "I_MPI_ADJUST_FAILURE_ON_COLL_FALLBACK";

/// The tool interface does not know the presets. `impi_info` gives each variable a line of its own,
/// followed by indented ones such as `range: 0-32`.
pub fn read(
    reported: &Provenance,
    tools: &MpiTools,
) -> (IndexMap<String, Choices>, BTreeMap<String, String>) {
    let (listing, environment) =
        (tools.output_of("impi_info", &["-a"]).unwrap_or_default(), tools.environment_of_ranks());
    let choices = |op: Op| {
        let variable = format!("I_MPI_ADJUST_{}", op.name().to_uppercase());
        let lines = listing.lines().skip_while(|line| line.trim() != variable).skip(1);
        let last = lines
            .take_while(|line| line.starts_with(' '))
            .find_map(|line| line.split_once("range: 0-"))?
            .1;
        let presets =
            (0..=last.trim().parse().ok()?).map(|number: i32| (number.to_string(), number));
        let forced = tools.entry.variable(&variable).or(environment.get(&variable));
        Some((op.to_string(), Choices::new(variable, presets, forced.as_deref())))
    };
    let strict = reported.settings.iter().filter(|own| own.name == STRICT);
    (
        collectives().filter_map(choices).collect(),
        strict.map(|own| (own.name.clone(), "0".into())).collect(),
    )
}

pub fn switch(catalog: &Catalog) -> Switch {
    Switch { settings: Vec::new(), strict: catalog.number(STRICT).map(|_| (STRICT.into(), 1)) }
}

/// Intel MPI 2021 ignores conditions on the number of ranks. Once the variable is set, no size can fall back
/// to the library's own choice either, because preset 0 is just another algorithm.
pub fn rule_limits(op: Op) -> RuleLimits {
    let by_size = Key::Size.suits(op) && !Key::Counts.suits(op);
    RuleLimits {
        why_barred: "",
        by_size,
        by_ranks: false,
        elsewhere: Elsewhere::SomeAlgorithm,
        barred: Vec::new(),
    }
}

pub fn deploy(catalog: &Catalog, by_op: &[(Op, Vec<&Rule>)], deployment: &mut Deployment) {
    for (op, rules) in by_op {
        let Some(choices) = catalog.choices_of(*op) else { continue };
        let preset = |rule: &Rule| choices.find(&rule.algorithm).map_or(0, |own| own.1);
        // A range must begin where the one before it ends.
        let starts =
            Rule::with_bytes(rules).map(|(rule, [from, _])| (preset(rule), from.unwrap_or(0)));
        let mut starts = starts.dedup_by(|a, b| a.0 == b.0).collect_vec();
        starts[0].1 = 0;
        let ends = starts.iter().skip(1).map(|next| next.1 - 1).chain([i32::MAX as u64]);
        let ranges = starts
            .iter()
            .zip(ends)
            .map(|((preset, from), to)| format!("{preset}:{from}-{to}"))
            .join(";");
        deployment.set(
            &choices.variable,
            if starts.len() == 1 { starts[0].0.to_string() } else { ranges },
        );
    }
    deployment.notes.push(
        "Intel MPI can neither keep its default for some sizes nor choose by ranks. So each variable holds for all ranks, \
         has a preset that did not lose for the sizes with no gain, and extends its first and last range to all other sizes."
            .into(),
    );
}
