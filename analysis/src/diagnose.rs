//! The analysis behind `halobench diagnose`, which names the slow nodes, ranks and links of a run
//! from its `links` cases.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;
use halobench_dataset::{Dataset, Group, HostRanges, NODE_NAMES, Row, SWITCHES};
use halobench_model::links::{PairTime, TimesByPair};
use halobench_model::{ALONE_US, Op, Parameters, TIME_US, Workload};
use itertools::Itertools;
use serde::Serialize;

use super::statistics::{Layout, SlowRanks, SuspectKind, find_suspects};

#[derive(Default, Serialize)]
pub struct Diagnosis {
    /// Nodes come first, then ranks and then links, each with the slowest first.
    pub suspects: Vec<Suspect>,
    /// The batch scheduler's names for the hosts of the suspects.
    pub exclude: Vec<String>,
    /// The nodes or ranks that are slower than all others, but may only be further away.
    pub undecided: Vec<Suspect>,
    /// The number of slow pairs that were quick when measured alone, or were not measured again.
    pub congested_pairs: usize,
    /// The number of pairs in the case that has the most.
    pub pairs: usize,
    #[serde(skip)]
    pub matrices: Vec<PairMatrix>,
}

#[derive(Clone, Serialize)]
pub struct Suspect {
    pub kind: SuspectKind,
    pub hosts: Vec<String>,
    pub ranks: Vec<usize>,
    /// Its time divided by that of comparable nodes, ranks or links, in the case where that ratio is highest.
    pub ratio: f64,
    pub case: Parameters,
}

/// The pairs of one case, each with its best time in any repeat. A fault is there every time, and
/// noise is not.
pub struct PairMatrix {
    pub case: Parameters,
    /// The host of each rank.
    pub hosts: Vec<String>,
    pub pairs: Vec<PairTime>,
}

fn best_times(data: &dyn Dataset, rows: &[&Row], metric: &str) -> Result<TimesByPair> {
    let mut best = BTreeMap::new();
    for row in rows {
        for PairTime { ranks, time_us } in data.pair_times(row.id, metric)? {
            best.entry(ranks)
                .and_modify(|best: &mut f64| *best = best.min(time_us))
                .or_insert(time_us);
        }
    }
    Ok(best)
}

impl Suspect {
    /// Whether `other` is only another view of this suspect.
    fn explains(&self, other: &Self) -> bool {
        let shares_host = self.hosts.iter().any(|host| other.hosts.contains(host));
        match self.kind {
            SuspectKind::Node => shares_host,
            SuspectKind::Rank => shares_host && other.ranks.contains(&self.ranks[0]),
            SuspectKind::Link => {
                self.hosts == other.hosts && (self.hosts.len() > 1 || self.ranks == other.ranks)
            }
        }
    }
}

/// The hosts of a launch.
struct Hosts {
    /// In the order of their first ranks. A host's index is its number in a [`Layout`].
    names: Vec<String>,
    /// What the batch scheduler calls each.
    node_names: Vec<String>,
    layout: Layout,
}

impl Hosts {
    fn of(data: &dyn Dataset, launch: i64, ranges: &HostRanges, ranks: usize) -> Result<Self> {
        let names = ranges.iter().map(|range| range.1.clone()).unique().collect_vec();
        let numbers: HashMap<&String, usize> = names.iter().zip(0..).collect();
        let node = |rank: usize| {
            numbers[&ranges[ranges.partition_point(|range| range.0 <= rank as i64) - 1].1]
        };
        let of_each = |name| {
            let listed = data
                .launch_fact(launch, name)?
                .map(|list| list.split(", ").map(String::from).collect_vec());
            anyhow::Ok(listed.filter(|listed| listed.len() == names.len()))
        };
        let switches = of_each(SWITCHES)?
            .into_iter()
            .flatten()
            .map(|path| path.split('.').map(String::from).collect());
        Ok(Self {
            layout: Layout {
                nodes: (0..ranks).map(node).collect(),
                switches: switches.collect(),
                ..Layout::default()
            },
            node_names: of_each(NODE_NAMES)?
                .unwrap_or_else(|| names.iter().map(|host| without_domain(host).into()).collect()),
            names,
        })
    }

    fn of_rank(&self, rank: usize) -> String {
        self.names[self.layout.nodes[rank]].clone()
    }

    fn suspect(&self, SlowRanks { kind, ranks, ratio }: SlowRanks, case: Parameters) -> Suspect {
        Suspect {
            kind,
            hosts: ranks.iter().map(|&rank| self.of_rank(rank)).unique().collect(),
            ranks,
            ratio,
            case,
        }
    }
}

/// Guesses the scheduler's name for a node by dropping the domain. An IPv4 address stays whole.
fn without_domain(host: &str) -> &str {
    host.split('.').next().filter(|name| name.parse::<u8>().is_err()).unwrap_or(host)
}

/// Sorts `all` like [`Diagnosis::suspects`], and drops each suspect that an earlier one or one of
/// `known` explains.
fn distinct(all: Vec<Suspect>, known: &[Suspect]) -> Vec<Suspect> {
    let mut kept: Vec<Suspect> = Vec::new();
    for suspect in
        all.into_iter().sorted_by(|a, b| a.kind.cmp(&b.kind).then(b.ratio.total_cmp(&a.ratio)))
    {
        if !known.iter().chain(&kept).any(|other| other.explains(&suspect)) {
            kept.push(suspect);
        }
    }
    kept
}

impl Diagnosis {
    /// `groups` may be of any workload. The result has no matrix if none of them has pairs.
    pub fn of(data: &dyn Dataset, groups: &[Group]) -> Result<Self> {
        let (mut diagnosis, mut suspects, mut undecided) =
            (Self::default(), Vec::new(), Vec::new());
        let (mut node_names, mut near_nodes) =
            (HashMap::new(), HashMap::<_, BTreeSet<usize>>::new());
        // Latencies come first, because they show which nodes are not distant.
        let groups = groups.iter().filter(|group| group.case.workload() == Some(Workload::Links));
        for group in groups.sorted_by_key(|group| group.case.op() != Some(Op::Latency)) {
            // The repeats of a resumed run may have had other hosts.
            let mut by_hosts: BTreeMap<_, (i64, Vec<&Row>)> = BTreeMap::new();
            for (row, launch) in group.measured().filter_map(|row| Some((row, row.launch?))) {
                by_hosts
                    .entry(data.launch_hosts(launch)?)
                    .or_insert((launch, Vec::new()))
                    .1
                    .push(row);
            }
            for (ranges, (launch, rows)) in by_hosts {
                let pairs = best_times(data, &rows, TIME_US)?.into_iter();
                let pairs = pairs.map(|(ranks, time_us)| PairTime { ranks, time_us }).collect_vec();
                let Some(last) =
                    pairs.iter().map(|pair| pair.ranks[1]).max().filter(|_| !ranges.is_empty())
                else {
                    continue;
                };
                let mut hosts = Hosts::of(data, launch, &ranges, last + 1)?;
                hosts.layout.near_nodes = near_nodes.get(&hosts.names).cloned().unwrap_or_default();
                let found =
                    find_suspects(&hosts.layout, &pairs, &best_times(data, &rows, ALONE_US)?);
                suspects.extend(
                    found.suspects.into_iter().map(|slow| hosts.suspect(slow, group.identity())),
                );
                undecided.extend(
                    found.undecided.into_iter().map(|slow| hosts.suspect(slow, group.identity())),
                );
                diagnosis.congested_pairs = diagnosis.congested_pairs.max(found.congested_pairs);
                diagnosis.pairs = diagnosis.pairs.max(pairs.len());
                let of_ranks = (0..=last).map(|rank| hosts.of_rank(rank)).collect();
                diagnosis.matrices.push(PairMatrix {
                    case: group.identity(),
                    hosts: of_ranks,
                    pairs,
                });
                if group.case.op() == Some(Op::Latency) {
                    near_nodes.insert(hosts.names.clone(), found.near_nodes);
                }
                node_names.extend(hosts.names.into_iter().zip(hosts.node_names));
            }
        }
        diagnosis.suspects = distinct(suspects, &[]);
        diagnosis.undecided = distinct(undecided, &diagnosis.suspects);
        let hosts = diagnosis.suspects.iter().flat_map(|suspect| &suspect.hosts);
        diagnosis.exclude = hosts.map(|host| node_names[host].clone()).sorted().dedup().collect();
        Ok(diagnosis)
    }
}
