//! Chooses the few cases that stand for the communication of some launches.

use std::collections::BTreeMap;

use halobench_model::{Dtype, Flow, Op, Pattern};
use itertools::Itertools;

use super::exchanges::{BYTES_PER_MESSAGE, Joined, patterns};
use super::profile::{CollectiveKind, Omission, Profile, Totals};

pub const MAX_CASES: usize = 30;
/// No further case is added once those before it cover this share of the traffic.
const ENOUGH: f64 = 0.995;
/// How many neighbouring size classes share a case. Four classes make a factor of two. A coarser setting is
/// tried only if `MAX_CASES` cases do not cover enough with the finer one.
const MERGED_CLASSES: [u32; 5] = [1, 2, 4, 8, 16];

pub enum Traffic {
    Collective { op: Op, is_persistent: bool, bytes: u64, dtype: Dtype },
    Pattern(Pattern),
}

/// One case of the captured suite.
pub struct WeightedCall<'a> {
    pub profile: &'a Profile,
    pub traffic: Traffic,
    pub ranks: usize,
    pub nodes: usize,
    /// How often a rank makes the call.
    pub weight: f64,
    /// The calls and the bytes of all ranks that it stands for.
    pub covered: [f64; 2],
}

pub struct Replay<'a> {
    /// The most important first.
    pub calls: Vec<WeightedCall<'a>>,
    /// The shares of the programs' calls and bytes that those cover.
    pub coverage: [f64; 2],
    pub omitted: BTreeMap<Omission, Totals>,
}

fn importance([calls, bytes]: [f64; 2]) -> f64 {
    calls * BYTES_PER_MESSAGE + bytes
}

fn covered(calls: &[WeightedCall]) -> [f64; 2] {
    [0, 1].map(|figure| calls.iter().map(|own| own.covered[figure]).sum())
}

fn collective<'a>(
    profile: &'a Profile,
    kind: &CollectiveKind,
    totals: Totals,
) -> Option<WeightedCall<'a>> {
    let ((op, is_persistent), mean) = (kind.op()?, totals.bytes as f64 / totals.calls as f64);
    let dtype = match mean.round() as u64 {
        bytes if bytes.is_multiple_of(8) || bytes > 64 => Dtype::F64,
        _ if matches!(kind.flow()?, Flow::Reduced(_)) => Dtype::F32,
        _ => Dtype::U8,
    };
    let bytes = (mean / dtype.bytes() as f64).round().max(1.0) as u64 * dtype.bytes() as u64;
    // Communicators of one size work side by side, as the rows of a grid do.
    let members = profile.members[&(kind.function.clone(), kind.ranks)].len();
    let per_node = profile.ranks().div_ceil(profile.nodes);
    Some(WeightedCall {
        profile,
        traffic: Traffic::Collective { op, is_persistent, bytes, dtype },
        ranks: kind.ranks,
        nodes: (kind.ranks * kind.stride.max(1))
            .div_ceil(per_node)
            .min(profile.nodes)
            .min(kind.ranks),
        weight: totals.calls as f64 / members as f64,
        covered: [totals.calls as f64, (totals.bytes * kind.messages()) as f64],
    })
}

fn candidates(profile: &Profile, classes: u32) -> impl Iterator<Item = WeightedCall<'_>> {
    let rows = profile.collectives.iter().map(|((kind, class), &totals)| (kind, *class, totals));
    let merged =
        rows.coalesce(move |one, other| match one.0 == other.0 && other.1 <= one.1 + classes {
            true => Ok((one.0, one.1, [one.2, other.2].into_iter().sum())),
            false => Err((one, other)),
        });
    let exchange = move |Joined { pattern, count, covered }| WeightedCall {
        profile,
        traffic: Traffic::Pattern(pattern),
        ranks: profile.ranks(),
        nodes: profile.nodes,
        weight: count,
        covered,
    };
    let collectives = merged.filter_map(|(kind, _, totals)| collective(profile, kind, totals));
    collectives.chain(patterns(&profile.exchanges, classes).take(MAX_CASES).map(exchange))
}

impl<'a> Replay<'a> {
    pub fn of(profiles: &'a [Profile]) -> Self {
        let mut omitted = BTreeMap::<Omission, Totals>::new();
        for (&why, &totals) in profiles.iter().flat_map(|own| &own.omitted) {
            *omitted.entry(why).or_default() += totals;
        }
        let figures = |own: Totals| [own.calls as f64, own.bytes as f64];
        let all = figures(profiles.iter().map(|own| own.traffic).sum());
        let beyond = figures(omitted.values().copied().sum());
        let possible = [0, 1].map(|figure| all[figure] - beyond[figure]);
        // The calls and the bytes must each be covered, or a few large messages would hide many small ones.
        let share = |calls: &[WeightedCall]| {
            let covered = covered(calls);
            (covered[0] / possible[0]).min(covered[1] / possible[1]).min(1.0)
        };
        let chosen = |classes| {
            let mut calls = profiles.iter().flat_map(|own| candidates(own, classes)).collect_vec();
            let rank = |own: &WeightedCall| (own.covered[0] / all[0]).max(own.covered[1] / all[1]);
            calls.sort_by(|a, b| rank(b).total_cmp(&rank(a)));
            calls.truncate(
                (1..MAX_CASES.min(calls.len()))
                    .find(|&count| share(&calls[..count]) >= ENOUGH)
                    .unwrap_or(MAX_CASES),
            );
            calls.sort_by(|a, b| importance(b.covered).total_cmp(&importance(a.covered)));
            calls
        };
        let mut calls = Vec::new();
        for classes in MERGED_CLASSES {
            if calls.is_empty() || share(&calls) < ENOUGH {
                // Use coarser size classes only if they cover clearly more of the traffic.
                calls = Some(chosen(classes))
                    .filter(|own| calls.is_empty() || share(own) > share(&calls) + 1.0 - ENOUGH)
                    .unwrap_or(calls);
            }
        }
        let covered = covered(&calls);
        let [rare_calls, rare_bytes] =
            [0, 1].map(|figure| (possible[figure] - covered[figure]).round() as u64);
        omitted.extend(
            (rare_calls > 0).then_some((
                Omission::Rare,
                Totals { calls: rare_calls, bytes: rare_bytes, ns: 0 },
            )),
        );
        let coverage = [0, 1].map(|figure| (covered[figure] / all[figure]).min(1.0));
        Self { calls, coverage, omitted }
    }
}
