//! The analysis behind `halobench diagnose`, which names the slow nodes, ranks and links of a run
//! from its `links` cases.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use halobench_dataset::{Dataset, Group, Row};
use halobench_model::links::PairTime;
use halobench_model::{ALONE_US, Parameters, TIME_US, Workload};
use itertools::Itertools;
use serde::Serialize;

use super::statistics::{SuspectKind, find_suspects};

#[derive(Default, Serialize)]
pub struct Diagnosis {
    /// Nodes come first, then ranks and then links, each with the slowest first.
    pub suspects: Vec<Suspect>,
    /// The hosts of the suspects.
    pub exclude: Vec<String>,
    /// The pairs that were slow only while other pairs were communicating.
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
    /// Its time over that of its like, in the case that shows it most.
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

fn best_times(
    data: &dyn Dataset,
    rows: &[&Row],
    metric: &str,
) -> Result<BTreeMap<[usize; 2], f64>> {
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

impl Diagnosis {
    /// `groups` may be of any workload. The result has no matrix if none of them has pairs.
    pub fn of(data: &dyn Dataset, groups: &[Group]) -> Result<Self> {
        let (mut diagnosis, mut all) = (Self::default(), Vec::new());
        for group in groups.iter().filter(|group| group.case.workload() == Some(Workload::Links)) {
            // The repeats of a resumed run may have had other hosts.
            let mut by_hosts: BTreeMap<_, Vec<&Row>> = BTreeMap::new();
            for (row, launch) in group.measured().filter_map(|row| Some((row, row.launch?))) {
                by_hosts.entry(data.launch_hosts(launch)?).or_default().push(row);
            }
            for (ranges, rows) in by_hosts {
                let pairs = best_times(data, &rows, TIME_US)?
                    .into_iter()
                    .map(|(ranks, time_us)| PairTime { ranks, time_us })
                    .collect_vec();
                let Some(last) =
                    pairs.iter().map(|pair| pair.ranks[1]).max().filter(|_| !ranges.is_empty())
                else {
                    continue;
                };
                let host = |rank: usize| {
                    ranges[ranges.partition_point(|range| range.0 <= rank as i64) - 1].1.clone()
                };
                let hosts = (0..=last).map(host).collect_vec();
                let numbers: HashMap<&String, usize> = hosts.iter().unique().zip(0..).collect();
                let alone = best_times(data, &rows, ALONE_US)?.into_iter().collect();
                let findings = find_suspects(
                    &hosts.iter().map(|host| numbers[host]).collect_vec(),
                    &pairs,
                    &alone,
                );
                all.extend(findings.suspects.into_iter().map(|slow| Suspect {
                    kind: slow.kind,
                    hosts: slow.ranks.iter().map(|&rank| hosts[rank].clone()).unique().collect(),
                    ranks: slow.ranks,
                    ratio: slow.ratio,
                    case: group.identity(),
                }));
                diagnosis.congested_pairs = diagnosis.congested_pairs.max(findings.congested_pairs);
                diagnosis.pairs = diagnosis.pairs.max(pairs.len());
                diagnosis.matrices.push(PairMatrix { case: group.identity(), hosts, pairs });
            }
        }
        for suspect in
            all.into_iter().sorted_by(|a, b| a.kind.cmp(&b.kind).then(b.ratio.total_cmp(&a.ratio)))
        {
            if !diagnosis.suspects.iter().any(|known| known.explains(&suspect)) {
                diagnosis.suspects.push(suspect);
            }
        }
        let hosts = diagnosis.suspects.iter().flat_map(|suspect| &suspect.hosts);
        diagnosis.exclude = hosts.map(|host| node_name(host).to_owned()).sorted().dedup().collect();
        Ok(diagnosis)
    }
}

/// Schedulers know a node by its host name without the domain.
fn node_name(host: &str) -> &str {
    host.split('.').next().filter(|name| name.parse::<u8>().is_err()).unwrap_or(host)
}
