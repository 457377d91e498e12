//! Writes a site as a site file. Paths are already absolute, so the file may be put anywhere.

use itertools::Itertools;
use serde_json::{Map, Value as Json, json};

use super::entry::Hosts;
use super::file::BatchOptions;
use super::{MpiEntry, Site};

/// A value in YAML's flow style. JSON's quoting serves, because a JSON string is valid YAML.
fn flow(value: &Json) -> String {
    match value {
        Json::Array(items) => format!("[{}]", items.iter().map(flow).join(", ")),
        Json::Object(fields) => {
            let given = fields.iter().filter(|field| !field.1.is_null());
            format!(
                "{{{}}}",
                given.map(|(name, value)| format!("{}: {}", json!(name), flow(value))).join(", ")
            )
        }
        scalar => scalar.to_string(),
    }
}

/// A line for each field that has a value other than its default.
fn lines(fields: Json, indent: &str) -> String {
    let defaults = [Json::Null, json!(false), json!([]), json!({})];
    let given =
        fields.as_object().into_iter().flatten().filter(|field| !defaults.contains(field.1));
    given.map(|(name, value)| format!("{indent}{name}: {}\n", flow(value))).collect()
}

fn entry_lines(entry: &MpiEntry) -> String {
    let mut fields = json!(entry);
    fields["hosts"] = Json::Null;
    match &entry.hosts {
        Hosts::Unnamed => {}
        Hosts::List(hosts) => fields["hosts"] = json!(hosts),
        Hosts::File(path) => fields["hostfile"] = json!(path),
    }
    Some(lines(fields, "    ")).filter(|lines| !lines.is_empty()).unwrap_or("    {}\n".into())
}

impl Site {
    pub fn to_yaml(&self) -> String {
        let rules = self.expect.iter().map(|rule| {
            let limits = rule
                .limits
                .iter()
                .map(|limit| (limit.metric.clone(), json!({"min": limit.min, "max": limit.max})));
            let conditions =
                (!rule.conditions.is_empty()).then(|| ("where".to_owned(), json!(rule.conditions)));
            Map::from_iter(conditions.into_iter().chain(limits))
        });
        let batch = |given: &BatchOptions| {
            (!given.is_empty()).then(|| json!({"args": given.options, "chunk": given.chunk}))
        };
        let top = json!({"machine": self.machine, "oversubscribe": self.oversubscribe, "slurm": batch(&self.slurm), "pbs": batch(&self.pbs), "expect": rules.collect_vec()});
        let mut entries = self
            .mpi
            .iter()
            .map(|(name, entry)| format!("  {}:\n{}", json!(name), entry_lines(entry)));
        format!("{}mpi:\n{}", lines(top, ""), entries.join(""))
    }
}
