//! Writes a site as a file that extends another, and has only what differs. Paths are already absolute, so the file may be put anywhere.

use std::collections::BTreeMap;

use halobench_model::UNSET;
use halobench_results::secrets::mask_json;
use itertools::Itertools;
use serde_json::{Map, Value as Json, json};

use super::entry::Hosts;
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

/// A line for each field whose value is not that of `base`.
fn lines(mut fields: Json, base: &Json, indent: &str) -> String {
    fields
        .as_object_mut()
        .into_iter()
        .for_each(|all| all.retain(|name, value| !value.is_null() && *value != base[name]));
    mask_json(&mut fields);
    let given = fields.as_object().into_iter().flatten();
    given.map(|(name, value)| format!("{indent}{name}: {}\n", flow(value))).collect()
}

fn entry_fields(entry: &MpiEntry) -> Json {
    let mut fields = json!(entry);
    fields["hosts"] = Json::Null;
    match &entry.hosts {
        Hosts::Unnamed => {}
        Hosts::List(hosts) => fields["hosts"] = json!(hosts),
        Hosts::File(path) => fields["hostfile"] = json!(path),
    }
    fields
}

fn entry_lines(entry: &MpiEntry, base: &MpiEntry) -> String {
    let mut fields = entry_fields(entry);
    let removed =
        base.env.keys().filter(|name| !entry.env.contains_key(*name)).map(|name| (name, UNSET));
    let changed = entry.env.iter().filter(|&(name, value)| base.env.get(name) != Some(value));
    let env =
        BTreeMap::from_iter(removed.chain(changed.map(|(name, value)| (name, value.as_str()))));
    fields["env"] = json!((!env.is_empty()).then_some(env));
    Some(lines(fields, &entry_fields(base), "    "))
        .filter(|lines| !lines.is_empty())
        .unwrap_or("    {}\n".into())
}

impl Site {
    fn top_fields(&self) -> Json {
        let rules = self.expect.iter().map(|rule| {
            let limits = rule
                .limits
                .iter()
                .map(|limit| (limit.metric.clone(), json!({"min": limit.min, "max": limit.max})));
            let conditions =
                (!rule.conditions.is_empty()).then(|| ("where".to_owned(), json!(rule.conditions)));
            Map::from_iter(conditions.into_iter().chain(limits))
        });
        let mut fields = json!({"machine": self.machine, "oversubscribe": self.oversubscribe, "expect": rules.collect_vec()});
        for (section, given) in &self.batch {
            fields[section] = json!({"args": given.options, "chunk": given.chunk});
        }
        fields
    }

    /// This site as a file that extends the file of `base`, if that has one.
    pub fn to_yaml(&self, base: &Self) -> String {
        let extends = base.file.iter().map(|file| format!("extends: {}\n", json!(file))).join("");
        let mut entries = self.mpi.iter().map(|(name, entry)| {
            let base = base.mpi.get(name).cloned().unwrap_or_default();
            format!("  {}:\n{}", json!(name), entry_lines(entry, &base))
        });
        format!(
            "{extends}{}mpi:\n{}",
            lines(self.top_fields(), &base.top_fields(), ""),
            entries.join("")
        )
    }
}
