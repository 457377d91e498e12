//! Finding slow nodes, ranks and links in simulated fabrics with a known truth.

use std::collections::HashMap;

use halobench_analysis::statistics::{SuspectKind, find_suspects};
use halobench_model::links::{PairTime, partner, rounds};

const NODES_ON_A_SWITCH: usize = 32;

struct Fabric {
    nodes: Vec<usize>,
    pairs: Vec<PairTime>,
}

impl Fabric {
    /// Two levels of switches, with 3% noise, and the pairs that `links` measures.
    fn healthy(seed: u64, node_count: usize, per_node: usize) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let nodes = Vec::from_iter((0..node_count * per_node).map(|rank| rank / per_node));
        let mut pairs = Vec::new();
        for round in rounds(nodes.len()) {
            for rank in 0..nodes.len() {
                let Some(peer) = partner(nodes.len(), round, rank).filter(|&peer| peer > rank)
                else {
                    continue;
                };
                let level = match [nodes[rank], nodes[peer]] {
                    [a, b] if a == b => 0.3,
                    [a, b] if a / NODES_ON_A_SWITCH == b / NODES_ON_A_SWITCH => 1.2,
                    _ => 2.0,
                };
                let normal = (-2.0 * (1.0 - random.f64()).ln()).sqrt()
                    * (std::f64::consts::TAU * random.f64()).cos();
                pairs
                    .push(PairTime { ranks: [rank, peer], time_us: level * (0.03 * normal).exp() });
            }
        }
        Self { nodes, pairs }
    }

    fn slowed(mut self, is_slow: impl Fn([usize; 2]) -> bool) -> Self {
        self.pairs
            .iter_mut()
            .filter(|pair| is_slow(pair.ranks))
            .for_each(|pair| pair.time_us *= 2.0);
        self
    }

    fn suspects(&self) -> Vec<(SuspectKind, Vec<usize>)> {
        let found = find_suspects(&self.nodes, &self.pairs, &HashMap::new()).suspects;
        found.into_iter().map(|suspect| (suspect.kind, suspect.ranks)).collect()
    }
}

#[test]
fn two_levels_of_switches_accuse_nobody() {
    for seed in 0..20 {
        assert_eq!(Fabric::healthy(seed, 1024, 1).suspects(), [], "seed {seed}");
    }
    assert_eq!(Fabric::healthy(0, 64, 4).suspects(), []);
}

#[test]
fn a_node_a_rank_and_a_link_are_each_one_suspect() {
    for seed in 0..5 {
        let node = Fabric::healthy(seed, 1024, 1).slowed(|ranks| ranks.contains(&700));
        assert_eq!(node.suspects(), [(SuspectKind::Node, vec![700])]);

        let fabric = Fabric::healthy(seed, 1024, 1);
        let is_far = |pair: &&PairTime| pair.time_us > 1.6;
        let ends = fabric.pairs.iter().filter(is_far).nth(999 * seed as usize).unwrap().ranks;
        assert_eq!(
            fabric.slowed(|ranks| ranks == ends).suspects(),
            [(SuspectKind::Link, ends.to_vec())]
        );

        let rank = Fabric::healthy(seed, 64, 4).slowed(|ranks| ranks.contains(&21));
        assert_eq!(rank.suspects(), [(SuspectKind::Rank, vec![21])]);
    }
}

#[test]
fn a_pair_that_is_quick_alone_is_congestion() {
    let fabric = Fabric::healthy(0, 16, 1).slowed(|ranks| ranks == [3, 9]);
    let found = |alone_us| {
        let alone = HashMap::from([([3, 9], alone_us)]);
        let findings = find_suspects(&fabric.nodes, &fabric.pairs, &alone);
        (findings.suspects.len(), findings.congested_pairs)
    };
    assert_eq!([found(1.2), found(2.4)], [(0, 1), (1, 0)]);
}
