//! Reads the keys of a block, or of an `exclude` rule, with their values.

use anyhow::Result;
use halobench_model::{InvalidInput, Key, Setting, Value, Workload, invalid, unknown};
use halobench_results::secrets::{is_secret_value, remember};

use super::values;
use crate::yaml::Node;

/// A key, its values, and the YAML node that errors about them point to.
pub type Sweep<'a> = (Key, Vec<Setting>, Node<'a>);

/// Whether the values of `key` are exact text, in a block that runs programs or one that does not.
pub fn is_open(key: Key, runs_programs: bool) -> bool {
    key.variable().is_some() || (runs_programs && !key.applies_to(Workload::Program))
}

fn key_named(name: &str, node: Node, runs_programs: bool) -> Result<Key> {
    let key = Key::any(name);
    if let Some(variable) = key.variable() {
        return Key::of_variable(variable).map_err(|error| node.error(error));
    }
    let message = match name.to_lowercase().as_str() {
        _ if key.form().is_some() => return Ok(key),
        "mpi" => "a suite names no MPI; choose with --mpi or in the site file".into(),
        _ if node.is_null() && name.starts_with(|c: char| c.is_ascii_digit()) => {
            format!("`{name}` has no key; between braces, a list needs its brackets")
        }
        _ if runs_programs => return Ok(key),
        "repeats" | "budget" | "sampling" | "timeout" | "name" | "expect" => {
            format!("`{name}` belongs at the top of the suite, not in a block")
        }
        _ => {
            unknown("key", name, Key::ALL.iter().map(|key| key.name()).chain(["env", "exclude"])).0
        }
    };
    Err(node.error(message))
}

/// Rejects values that look like secrets, because a case's keys are stored and shown with each of its rows.
pub fn refuse_secrets(values: &[Setting]) -> Result<(), InvalidInput> {
    for value in values {
        if let Setting::Open(key, Value::Text(text)) = value
            && is_secret_value(key.name(), text)
        {
            remember(text);
            return Err(invalid!(
                "`{key}` seems to hold a secret, and a case's keys are shown with its results; set it in the site file's `env`"
            ));
        }
    }
    Ok(())
}

/// `env: {NAME: ...}` is read as the key `env.NAME`, which may also be written that way.
pub fn sweeps<'a>(
    entries: Vec<(&str, Node<'a>)>,
    runs_programs: bool,
    budget: &mut usize,
) -> Result<Vec<Sweep<'a>>> {
    let mut keys = Vec::new();
    for (name, node) in entries {
        if !name.eq_ignore_ascii_case("env") {
            keys.push((name, key_named(name, node, runs_programs)?, node));
            continue;
        }
        for (name, node) in node.entries()? {
            keys.push((name, Key::of_variable(name).map_err(|error| node.error(error))?, node));
        }
    }
    let mut sweeps: Vec<Sweep> = Vec::new();
    for (name, key, node) in keys {
        if sweeps.iter().any(|sweep| sweep.0 == key) {
            return Err(node.error(format!("duplicate key: `{name}` gives `{key}` a second time")));
        }
        let parse =
            if is_open(key, runs_programs) { values::exact_of_node } else { values::of_node };
        let values = parse(key, node, budget)?;
        refuse_secrets(&values).map_err(|error| node.error(error))?;
        sweeps.push((key, values, node));
    }
    Ok(sweeps)
}
