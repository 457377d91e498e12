//! Reads a suite's `patterns`, and gives each case that names one the keys that follow from it.

use anyhow::Result;
use halobench_model::{
    Case, Count, InvalidInput, Key, KeyValue, MESSAGES_CHECKSUM, Pattern, Patterns, Setting, Size,
    Transfer, Workload, invalid, unknown,
};
use itertools::Itertools;

use crate::fingerprint::fingerprint;
use crate::yaml::{Field, Node};

pub const TRANSFER: &[Field] = &[
    ("from", "The rank that sends, counting from 0."),
    ("to", "The rank that receives."),
    ("bytes", "The message's size, such as 8KiB."),
];

fn transfer(node: Node) -> Result<Transfer> {
    let fields = node.fields(TRANSFER)?;
    let lacks = |name: &str| node.error(format!("the message needs `{name}`"));
    let rank = |name| fields.parse(name, u32::parse)?.ok_or_else(|| lacks(name));
    let bytes = |text: &str| match Size::parse(text)? {
        Size::Number(bytes) | Size::Bytes(bytes) if bytes <= i32::MAX as u64 => Ok(bytes),
        _ => Err(invalid!("`{text}` is not a number of bytes below 2 GiB")),
    };
    Ok(Transfer {
        from: rank("from")? as usize,
        to: rank("to")? as usize,
        bytes: fields.parse("bytes", bytes)?.ok_or_else(|| lacks("bytes"))?,
    })
}

pub fn parse_patterns(node: Option<Node>) -> Result<Patterns> {
    let named = |(name, node): (&str, Node)| {
        let pattern = Pattern(node.items().into_iter().map(transfer).try_collect()?);
        match pattern.tagged().map(|own| own.1).max() {
            None => Err(node.error("the pattern has no messages")),
            Some(tag) if tag > Pattern::MAX_TAG => Err(node.error(format!(
                "one rank may send another at most {} messages",
                Pattern::MAX_TAG + 1
            ))),
            Some(_) => Ok((name.to_owned(), pattern)),
        }
    };
    node.map(Node::entries).transpose()?.into_iter().flatten().map(named).collect()
}

fn named<'a>(patterns: &'a Patterns, name: &str) -> Result<&'a Pattern, InvalidInput> {
    patterns.get(name).ok_or_else(|| match patterns.is_empty() {
        true => invalid!("the suite has no `patterns`, under which to list `{name}`"),
        false => unknown("pattern", name, patterns.keys().map(String::as_str)),
    })
}

/// Adds the `size`, the checksum and the default of `ranks`, if `given` is a case of a pattern.
pub fn add_pattern_keys(given: &mut Vec<Setting>, patterns: &Patterns) -> Result<(), InvalidInput> {
    if !given.contains(&Setting::Workload(Workload::Pattern)) {
        return Ok(());
    }
    let find = |key| given.iter().find(|own| own.key() == key);
    let name = find(Key::Messages).ok_or("a pattern case needs `messages`")?.value().to_string();
    let pattern = named(patterns, &name)?;
    let has_ranks = find(Key::Ranks).or(find(Key::Nodes).and(find(Key::RanksPerNode))).is_some();
    let list =
        pattern.0.iter().map(|own| format!("{} {} {}", own.from, own.to, own.bytes)).join(",");
    given.extend((!has_ranks).then(|| Setting::Ranks(Count::new(pattern.fewest_ranks() as u32))));
    given.push(Setting::Size(Size::Bytes(pattern.busiest_bytes())));
    // The letter keeps a checksum of digits from being read as a number.
    let checksum = format!("c{:.7}", fingerprint([list.as_str()]));
    given.push(Setting::Open(MESSAGES_CHECKSUM, checksum.as_str().into()));
    Ok(())
}

pub fn check_pattern_ranks(case: Case, patterns: &Patterns) -> Result<Case, InvalidInput> {
    let Some(name) = case.messages.get() else { return Ok(case) };
    match named(patterns, name)?.fewest_ranks() {
        fewest if fewest > case.ranks.get() => {
            Err(invalid!("the pattern `{name}` needs {fewest} ranks, not {}", case.ranks))
        }
        _ => Ok(case),
    }
}
