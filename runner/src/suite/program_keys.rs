//! Matches the keys of a block with the placeholders of the programs that it runs.

use std::collections::BTreeMap;

use anyhow::Result;
use halobench_model::{Case, Key, Setting, Value, Workload, nearest, unknown};
use itertools::Itertools;

use super::Programs;
use super::sweeps::Sweep;
use crate::yaml::Node;

/// The keys that matter to a launch even if no placeholder uses them.
const LAUNCH_KEYS: [Key; 7] = [
    Key::Workload,
    Key::Program,
    Key::Ranks,
    Key::Nodes,
    Key::RanksPerNode,
    Key::Bind,
    Key::CoresPerRank,
];

/// `scaling` needs none, because it tells the figures how to judge the program.
fn needs_placeholder(key: Key) -> bool {
    !LAUNCH_KEYS.contains(&key) && key != Key::Scaling && key.variable().is_none()
}

/// The keys of the placeholders of each program of a block.
pub struct ProgramKeys(BTreeMap<Value, Vec<Key>>);

impl ProgramKeys {
    pub fn of(sweeps: &[Sweep], programs: &Programs) -> Result<Self> {
        let mut keys = BTreeMap::new();
        for (_, names, node) in sweeps.iter().filter(|sweep| sweep.0 == Key::Program) {
            for name in names.iter().map(Setting::value) {
                let program =
                    programs.get(&name.to_string()).ok_or_else(|| match programs.is_empty() {
                        true => node.error(format!("the suite has no `programs`, so no `{name}`")),
                        false => node.error(unknown(
                            "program",
                            &name.to_string(),
                            programs.keys().map(String::as_str),
                        )),
                    })?;
                keys.insert(name, program.keys());
            }
        }
        Ok(Self(keys))
    }

    /// Rejects a key that no program uses. Sweeping it would run the same command under several
    /// names.
    pub fn check_all_used(&self, sweeps: &[Sweep]) -> Result<()> {
        let used = self.0.values().flatten().copied().collect_vec();
        for (key, values, node) in sweeps {
            if *key == Key::Workload && *values != [Setting::Workload(Workload::Program)] {
                return Err(node.error(
                    "a block with a `program` has no other workload; give that a block of its own",
                ));
            }
            if needs_placeholder(*key) && !used.contains(key) {
                let known = used.iter().chain(&LAUNCH_KEYS).map(|key| key.name());
                let advice = match nearest(key.name(), known.chain(["env", "exclude"])) {
                    Some(name) => format!("did you mean `{name}`?"),
                    None if ["repeats", "budget", "timeout"].contains(&key.name()) => {
                        "it belongs at the top of the suite".into()
                    }
                    None => format!(
                        "put {{{key}}} into the command or under `build_per`, or leave the key out"
                    ),
                };
                let names = self.0.keys().join(" or ");
                return Err(node.error(format!(
                    "no placeholder in the command of {names} uses `{key}`; {advice}"
                )));
            }
        }
        Ok(())
    }

    /// Rejects a placeholder whose key has no value. Only `ranks`, `bind` and `cores_per_rank` have defaults.
    pub fn check_all_given(&self, sweeps: &[Sweep], block: Node) -> Result<()> {
        let has_default =
            |key: Key| LAUNCH_KEYS.contains(&key) && Case::default().value(key) != Value::Null;
        let is_given = |key: Key| {
            sweeps
                .iter()
                .any(|sweep| sweep.0 == key && sweep.1.iter().all(|one| one.value() != Value::Null))
        };
        for (name, keys) in &self.0 {
            if let Some(key) = keys.iter().find(|&&key| !has_default(key) && !is_given(key)) {
                return Err(block.error(format!(
                    "the command of {name} has {{{key}}}, but this block gives `{key}` no value"
                )));
            }
        }
        Ok(())
    }

    /// Removes the settings that only the block's other programs use.
    pub fn drop_unused(&self, given: &mut Vec<Setting>) {
        let program = given.iter().find(|setting| setting.key() == Key::Program);
        let used = &self.0[&program.expect("a block of programs").value()];
        given.retain(|setting| !needs_placeholder(setting.key()) || used.contains(&setting.key()));
    }
}
