//! The analysis behind `tune --over algorithm`. It races the algorithms of each collective size by size,
//! proposes few rules, and keeps those that new launches under the written files confirm.

mod curves;
mod outcome;
mod proposal;
mod racing;
mod trial;

pub use curves::{Curves, Elsewhere, RuleLimits};
pub(crate) use outcome::with_final_rules;
pub use outcome::{ConfirmedRule, RuleSet};
