//! Adds up what the profiler has counted in each rank of one launch.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::Sum;
use std::ops::AddAssign;

use halobench_model::{Case, Flow, KeyValue, Op, Operation};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::exchanges::{Exchange, most_important, size_class};

#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub struct Totals {
    pub calls: u64,
    pub bytes: u64,
    pub ns: u64,
}

impl AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.calls += other.calls;
        self.bytes += other.bytes;
        self.ns += other.ns;
    }
}

impl Sum for Totals {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        let mut sum = Self::default();
        all.for_each(|own| sum += own);
        sum
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct CallKind {
    pub function: String,
    /// The size of the communicator, or 0 for a call without one.
    pub ranks: usize,
    /// The bit length of the call's byte count. A wait takes the octave of the traffic before it.
    pub octave: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub(super) struct CollectiveKind {
    pub function: String,
    pub ranks: usize,
    /// The distance between the world ranks of the communicator's members.
    pub stride: usize,
}

impl CollectiveKind {
    /// The operation, and whether the call is its persistent form.
    pub fn op(&self) -> Option<(Op, bool)> {
        let name = self.function.split_once('_')?.1.to_lowercase();
        let name = name.strip_suffix("_c").unwrap_or(&name);
        let plain = name.strip_suffix("_init");
        Some((Op::parse(plain.unwrap_or(name)).ok()?, plain.is_some()))
    }

    pub fn flow(&self) -> Option<Flow> {
        match self.op()?.0.operation() {
            Operation::Collective { collective, .. } => Some(collective.flow()),
            _ => None,
        }
    }

    /// How many messages of the call's size each rank has.
    pub fn messages(&self) -> u64 {
        if self.flow() == Some(Flow::ToEach) { self.ranks as u64 } else { 1 }
    }
}

/// Why some traffic has no case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Omission {
    OneSided,
    BetweenGroups,
    /// The program made more kinds of call than the profiler has room for.
    TooVaried,
    /// It counts for less than the cases that were kept.
    Rare,
}

#[derive(Deserialize)]
struct Row<K> {
    #[serde(flatten)]
    kind: K,
    #[serde(flatten)]
    totals: Totals,
}

#[derive(Deserialize)]
struct Peer {
    peer: Option<usize>,
}

#[derive(Deserialize)]
struct Omitted {
    why: Omission,
}

#[derive(Deserialize)]
struct CountedExchange {
    calls: u64,
    /// Each message's peer, and its bytes in all calls.
    messages: Vec<(usize, u64)>,
}

/// What the profiler writes for one rank.
#[derive(Deserialize)]
pub struct RankCounts {
    rank: usize,
    elapsed_ns: u64,
    calls: Vec<Row<CallKind>>,
    collectives: Vec<Row<CollectiveKind>>,
    peers: Vec<Row<Peer>>,
    omitted: Vec<Row<Omitted>>,
    exchanges: Vec<CountedExchange>,
}

/// One launch of a program. All totals are sums over its ranks.
pub struct Profile {
    pub case: Case,
    pub nodes: usize,
    /// Each rank's time from `MPI_Init` to `MPI_Finalize`.
    pub elapsed_ns: BTreeMap<usize, u64>,
    pub calls: BTreeMap<CallKind, Totals>,
    /// The messages by their sender and receiver. A rank's peers beyond the profiler's limit are `None`.
    pub pairs: BTreeMap<(usize, Option<usize>), Totals>,
    /// All messages and collectives, with or without a case.
    pub traffic: Totals,
    pub(super) omitted: BTreeMap<Omission, Totals>,
    /// The collectives, by kind and size class.
    pub(super) collectives: BTreeMap<(CollectiveKind, u32), Totals>,
    /// The ranks that call each collective function on a communicator of each size.
    pub(super) members: BTreeMap<(String, usize), BTreeSet<usize>>,
    pub(super) exchanges: BTreeMap<usize, Vec<Exchange>>,
}

impl Profile {
    pub fn new(case: Case, nodes: usize) -> Self {
        let (elapsed_ns, calls, pairs, traffic, omitted, collectives, members, exchanges) =
            Default::default();
        Self {
            case,
            nodes,
            elapsed_ns,
            calls,
            pairs,
            traffic,
            omitted,
            collectives,
            members,
            exchanges,
        }
    }

    pub fn add(&mut self, counts: RankCounts) {
        let RankCounts { rank, elapsed_ns, calls, collectives, peers, omitted, exchanges } = counts;
        *self.elapsed_ns.entry(rank).or_default() += elapsed_ns;
        for Row { kind, totals } in calls {
            *self.calls.entry(kind).or_default() += totals;
        }
        for Row { kind, totals } in peers {
            *self.pairs.entry((rank, kind.peer)).or_default() += totals;
        }
        for Row { kind, totals } in omitted {
            *self.omitted.entry(kind.why).or_default() += totals;
            self.traffic += totals;
        }
        // A collective of one rank communicates with nobody.
        for Row { kind, totals } in collectives.into_iter().filter(|row| row.kind.ranks > 1) {
            self.traffic += Totals { bytes: totals.bytes * kind.messages(), ..totals };
            self.members.entry((kind.function.clone(), kind.ranks)).or_default().insert(rank);
            let class = size_class(totals.bytes as f64 / totals.calls as f64);
            *self.collectives.entry((kind, class)).or_default() += totals;
        }
        let own = self.exchanges.entry(rank).or_default();
        let peers_of =
            |exchange: &CountedExchange| exchange.messages.iter().map(|own| own.0).collect_vec();
        let orders = BTreeMap::from_iter(exchanges.iter().map(peers_of).unique().zip(0..));
        for exchange in &exchanges {
            let (calls, sums) = (exchange.calls, exchange.messages.iter().map(|own| own.1));
            self.traffic +=
                Totals { calls: calls * sums.len() as u64, bytes: sums.clone().sum(), ns: 0 };
            let (peers, sizes) =
                (peers_of(exchange), sums.map(|sum| sum as f64 / calls as f64).collect());
            own.push(Exchange { count: calls as f64, order: orders[&peers], peers, sizes });
        }
        most_important(own);
    }

    pub fn ranks(&self) -> usize {
        self.case.ranks.get()
    }

    /// The time of the slowest rank.
    pub fn time_s(&self) -> f64 {
        self.elapsed_ns.values().max().map_or(0.0, |&ns| ns as f64 / 1e9)
    }

    /// The calls by some property of theirs, those that take longest first.
    pub fn calls_by<K: Ord>(&self, property: impl Fn(&CallKind) -> K) -> Vec<(K, Totals)> {
        let mut all = BTreeMap::<K, Totals>::new();
        self.calls
            .iter()
            .for_each(|(kind, &totals)| *all.entry(property(kind)).or_default() += totals);
        all.into_iter().sorted_by(|a, b| b.1.ns.cmp(&a.1.ns)).collect()
    }
}
