//! The rules of the `spawn` workload, in which one launched rank starts all the others.

use super::messages::COLLECTIVE;
use super::rules::{Checked, MemoryUse, Rules, require};
use crate::Bind;
use crate::case::{Case, Placement};

/// An application spawns once, and a second spawn in the same job takes a different time. So each
/// case has a launch of its own.
pub const SPAWN: Rules = Rules {
    check,
    placement,
    runs_alone: true,
    traffic: |_| None,
    memory: |_| MemoryUse::default(),
    ..COLLECTIVE
};

fn check(case: &Case) -> Checked {
    require!(case.ranks.get() >= 2, "spawn needs two ranks: one to start and one to be spawned");
    Ok(())
}

/// The launched rank is not bound, because the ranks that it spawns would inherit its one core.
fn placement(case: &Case) -> Placement {
    let spare_slots = case.ranks.get() - 1;
    Placement { ranks: 1, bind: Bind::None, spare_slots, ..Placement::of_all_ranks(case) }
}
