//! The messages of the `pattern` workload. A case has only their name, since there may be thousands.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use crate::Key;

/// The key that holds a checksum of a pattern's messages. If the list under a name is edited, results from
/// before and after then count as different cases.
pub const MESSAGES_CHECKSUM: Key = Key::Open("messages_checksum");

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Transfer {
    pub from: usize,
    pub to: usize,
    pub bytes: u64,
}

/// The messages of one exchange, in the order in which each rank posts its own.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pattern(pub Vec<Transfer>);

/// A suite's patterns by name.
pub type Patterns = BTreeMap<String, Pattern>;

impl Pattern {
    /// The highest tag that every MPI has.
    pub const MAX_TAG: usize = 32767;

    pub fn fewest_ranks(&self) -> usize {
        self.0.iter().map(|own| own.from.max(own.to) + 1).max().unwrap_or(1)
    }

    /// The most bytes that one rank sends, or receives.
    pub fn busiest_bytes(&self) -> u64 {
        let mut totals = HashMap::new();
        for Transfer { from, to, bytes } in &self.0 {
            for end in [(from, true), (to, false)] {
                *totals.entry(end).or_default() += bytes;
            }
        }
        totals.into_values().max().unwrap_or(0)
    }

    /// Each message with its tag, which is the number of earlier messages with the same sender and receiver.
    /// Tags are needed because `MPI_Startall` may start requests in any order.
    pub fn tagged(&self) -> impl Iterator<Item = (Transfer, usize)> {
        let mut counts = HashMap::new();
        self.0.iter().map(move |&own| {
            (own, *counts.entry([own.from, own.to]).and_modify(|count| *count += 1).or_insert(0))
        })
    }
}
