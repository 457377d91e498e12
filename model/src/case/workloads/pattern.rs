//! The rules of the `pattern` workload, whose `size` is the most bytes that one rank sends or receives.

use super::messages::{COLLECTIVE, memory};
use super::rules::{Checked, Rules};
use crate::case::{Case, Key};
use crate::{Size, TIME_US};

pub const PATTERN: Rules = Rules {
    complete,
    check: |_| Ok(()),
    traffic: |_| None,
    memory: |case| memory(case, 2),
    plotted: &[TIME_US],
    only_communicates: false,
    ..COLLECTIVE
};

fn complete(case: &mut Case, _missing: &dyn Fn(Key) -> bool) -> Checked {
    case.size = Size::Bytes(case.size.first());
    Ok(())
}
