//! The rules of the `links` workload, which measures `p2p` between all pairs of ranks.

use super::messages::P2P;
use super::rules::{Checked, MAX_COUNT, Rules, require};
use crate::case::{Case, Key};
use crate::{Op, Size, TIME_US};

pub const LINKS: Rules = Rules { complete, check, plotted: &[TIME_US], ..P2P };

fn complete(case: &mut Case, missing: &dyn Fn(Key) -> bool) -> Checked {
    if missing(Key::Size) {
        case.size = Size::Bytes(if case.op == Op::Latency { 8 } else { 1 << 20 });
    }
    (P2P.complete)(case, missing)
}

fn check(case: &Case) -> Checked {
    require!(case.op.belongs_to(case.workload), "the `op` of links is latency or bandwidth");
    require!(case.ranks.get() >= 2, "links needs two ranks");
    require!(case.size.first() as usize <= MAX_COUNT, "a message of links is less than 2 GiB");
    Ok(())
}
