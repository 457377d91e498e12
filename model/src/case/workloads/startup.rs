//! The rules of the `startup` workload: what an application pays before its first exchange.

use super::messages::{COLLECTIVE, check_op};
use super::rules::{MemoryUse, Rules};
use crate::TIME_US;

pub const STARTUP: Rules = Rules {
    complete: |_, _| Ok(()),
    check: check_op,
    traffic: |_| None,
    memory: |_| MemoryUse::default(),
    plotted: &[TIME_US],
    only_communicates: false,
    ..COLLECTIVE
};
