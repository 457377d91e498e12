//! The rules of `tune --over algorithm`. They are stored with their run as JSON, so a new field needs a
//! default.

use halobench_model::{Algorithm, Key, Op, Parameters};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// The algorithm that one MPI build is to use for some calls of a collective.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rule {
    pub mpi: String,
    pub op: Op,
    /// `None` if the library cannot choose by ranks.
    pub ranks: Option<u64>,
    /// The most nodes that it was measured on.
    pub nodes: u64,
    /// Its first and last measured size in bytes, or `None` if it holds for all sizes.
    pub sizes: Option<[u64; 2]>,
    /// The last size of the rule before it, if it takes over directly from that one.
    pub above: Option<u64>,
    pub algorithm: String,
    /// Whether this rule only fills a gap: it covers sizes at which the other rules would change the
    /// library's choice as a side effect. It need not gain there, but must not lose.
    pub fills_gap: bool,
}

/// Why a rule that the race proposed is not written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Dropped {
    /// It gave wrong data, crashed or hung at this size.
    FailedAt(u64),
    LostAt(u64),
    /// Its gain was not shown to exceed the margin.
    Unconfirmed,
    /// The budget had no room for the repeats that it needed, or for measuring it again after other rules of
    /// its operation changed.
    OutOfTime,
}

/// An algorithm that led the race at one size, but that no rule may name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Withheld {
    pub rule: Rule,
    /// Its time over the default's, from the race alone.
    pub ratio: f64,
    pub why: String,
}

/// How far the confirmation of the rules has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RuleRace {
    pub rules: Vec<Rule>,
    pub dropped: Vec<(Rule, Dropped)>,
    pub withheld: Vec<Withheld>,
    /// The confirmation begins again when the rules change. This counts those rounds from 1.
    pub round: u32,
    /// The seconds that had been spent when this round began.
    pub round_began_s: f64,
    /// Whether `rules` are confirmed, and final.
    pub is_settled: bool,
}

impl Rule {
    pub fn is_forced(&self) -> bool {
        self.algorithm != Algorithm::DEFAULT.name()
    }

    /// Whether both are for the same calls, apart from their sizes.
    pub fn shares_curve(&self, other: &Self) -> bool {
        (&self.mpi, self.op, self.ranks) == (&other.mpi, other.op, other.ranks)
    }

    pub fn has_size(&self, bytes: u64) -> bool {
        self.sizes.is_none_or(|[first, last]| (first..=last).contains(&bytes))
    }

    pub fn covers(&self, mpi: &str, case: &Parameters) -> bool {
        let number = |key| case.get(key).integer().unwrap_or(0) as u64;
        mpi == self.mpi
            && case.op() == Some(self.op)
            && self.ranks.is_none_or(|ranks| ranks == number(Key::Ranks))
            && self.has_size(number(Key::Size))
    }

    /// The least and the most bytes of the calls that it is for.
    pub fn bytes(&self) -> Option<[u64; 2]> {
        self.sizes.map(|[first, last]| [self.above.map_or(first, |size| size + 1), last])
    }

    /// The rules of one operation in ascending order, each with the limits that the library must be given.
    /// A case of `reduce_scatter_block` rounds its size up to whole elements for each rank.
    pub fn with_bytes<'a>(
        rules: &[&'a Self],
    ) -> impl Iterator<Item = (&'a Self, [Option<u64>; 2])> {
        let mut last = (None, 0);
        rules.iter().sorted_by_key(|rule| (rule.ranks, rule.sizes)).filter_map(move |&rule| {
            let Some([from, to]) = rule.bytes() else { return Some((rule, [None, None])) };
            let block = rule
                .ranks
                .filter(|_| rule.op == Op::ReduceScatterBlock)
                .map_or(1, |ranks| 8 * ranks);
            let (from, to) = (
                if last.0 == rule.ranks { from.max(last.1 + 1) } else { from },
                to.next_multiple_of(block),
            );
            last = (rule.ranks, to);
            (from <= to).then_some((rule, [Some(from), Some(to)]))
        })
    }
}
