//! Finding slow nodes, ranks and links in simulated fabrics with a known truth.

use std::collections::BTreeSet;

use fastrand::Rng;
use halobench_analysis::statistics::{Layout, Outliers, SuspectKind, find_suspects};
use halobench_model::links::{PairTime, PairTimes, RETEST_PASSES, TimesByPair, partner, rounds};

/// A tree of switches, with 3% noise.
#[derive(Clone)]
struct Fabric {
    /// The place of each allocated node among all of the machine's.
    places: Vec<usize>,
    per_node: usize,
    /// The nodes under a switch of the first level, and under one of the second.
    widths: [usize; 2],
    levels: [f64; 3],
    /// The factor for each end that is in the second half of its node.
    second_socket: f64,
    /// The share of timings that other jobs slow, by 1.3 to 3 times.
    congestion: f64,
    tells_switches: bool,
    repeats: usize,
}

impl Fabric {
    fn of(nodes: usize, per_node: usize) -> Self {
        Self {
            places: Vec::from_iter(0..nodes),
            per_node,
            widths: [32, usize::MAX],
            levels: [1.2, 2.0, 2.0],
            second_socket: 1.0,
            congestion: 0.0,
            tells_switches: false,
            repeats: 1,
        }
    }

    fn time(&self, ranks: [usize; 2], random: &mut Rng) -> f64 {
        let [a, b] = ranks.map(|rank| self.places[rank / self.per_node]);
        let far_ends =
            ranks.iter().filter(|&rank| 2 * (rank % self.per_node) >= self.per_node).count();
        let level = match a == b {
            true => {
                if far_ends == 1 {
                    0.6
                } else {
                    0.3
                }
            }
            false => {
                let climbed = self.widths.iter().filter(|&width| a / width != b / width).count();
                self.levels[climbed] * self.second_socket.powi(far_ends as i32)
            }
        };
        let normal = (-2.0 * (1.0 - random.f64()).ln()).sqrt()
            * (std::f64::consts::TAU * random.f64()).cos();
        let other_jobs =
            if random.f64() < self.congestion { 1.3 + 1.7 * random.f64() } else { 1.0 };
        level * (0.03 * normal).exp() * other_jobs
    }

    /// Measures as `links` does, and judges as `diagnose` does. `fault` gives each pair's factor.
    fn diagnosed(&self, random: &mut Rng, fault: impl Fn([usize; 2]) -> f64) -> Outliers {
        let ranks = self.places.len() * self.per_node;
        let switches = |place: &usize| {
            self.widths.iter().rev().map(|width| (place / width).to_string()).collect()
        };
        let layout = Layout {
            nodes: (0..ranks).map(|rank| rank / self.per_node).collect(),
            switches: self.places.iter().filter(|_| self.tells_switches).map(switches).collect(),
            ..Layout::default()
        };
        let keep_best = |best: &mut TimesByPair, ranks, time: f64| {
            best.entry(ranks).and_modify(|best| *best = best.min(time)).or_insert(time);
        };
        let listed = |times: &TimesByPair| {
            Vec::from_iter(times.iter().map(|(&ranks, &time_us)| PairTime { ranks, time_us }))
        };
        let (mut best, mut best_alone) = Default::default();
        for _ in 0..self.repeats {
            let mut measure = |ranks| self.time(ranks, random) * fault(ranks);
            let first = TimesByPair::from_iter(self.pairs().map(|ranks| (ranks, measure(ranks))));
            let (times, mut alone) =
                (PairTimes::new(&layout.nodes, listed(&first)), TimesByPair::new());
            for _ in 0..RETEST_PASSES {
                for ranks in times.to_retest(&alone) {
                    keep_best(&mut alone, ranks, measure(ranks));
                }
            }
            first.into_iter().for_each(|(ranks, time)| keep_best(&mut best, ranks, time));
            alone.into_iter().for_each(|(ranks, time)| keep_best(&mut best_alone, ranks, time));
        }
        find_suspects(&layout, &listed(&best), &best_alone)
    }

    fn pairs(&self) -> impl Iterator<Item = [usize; 2]> {
        let ranks = self.places.len() * self.per_node;
        let of_round = move |round| {
            (0..ranks).filter_map(move |rank| {
                Some([rank, partner(ranks, round, rank).filter(|&peer| peer > rank)?])
            })
        };
        rounds(ranks).into_iter().flat_map(of_round)
    }

    fn suspects(
        &self,
        seed: u64,
        factor: f64,
        is_slow: impl Fn([usize; 2]) -> bool,
    ) -> Vec<(SuspectKind, Vec<usize>)> {
        let found =
            self.diagnosed(
                &mut Rng::with_seed(seed),
                |ranks| if is_slow(ranks) { factor } else { 1.0 },
            );
        found.suspects.into_iter().map(|suspect| (suspect.kind, suspect.ranks)).collect()
    }
}

#[test]
fn a_node_a_rank_and_a_link_are_each_one_suspect() {
    let large = Fabric::of(1024, 1);
    assert_eq!(large.suspects(0, 1.0, |_| true), []);
    assert_eq!(
        large.suspects(1, 2.0, |ranks| ranks.contains(&700)),
        [(SuspectKind::Node, vec![700])]
    );
    let ends = large.pairs().filter(|[a, b]| a / 32 != b / 32).nth(999).unwrap();
    assert_eq!(large.suspects(2, 2.0, |ranks| ranks == ends), [(SuspectKind::Link, ends.to_vec())]);
    let halves = Fabric { widths: [2048, usize::MAX], ..Fabric::of(4096, 1) };
    assert_eq!(halves.suspects(4, 1.0, |_| true), [], "a sample has few third ranks");
    for nodes in [1, 2, 3, 64] {
        let found = Fabric::of(nodes, 8).suspects(3, 2.5, |ranks| ranks.contains(&5));
        assert_eq!(found, [(SuspectKind::Rank, vec![5])], "{nodes} nodes");
    }
}

#[test]
fn a_lone_node_is_undecided_unless_the_switches_are_known() {
    let counts =
        |places: &[usize], tells_switches, factor| {
            let fabric = Fabric {
                places: places.into(),
                levels: [1.2, 1.7, 2.2],
                tells_switches,
                ..Fabric::of(0, 1)
            };
            let found = fabric.diagnosed(&mut Rng::with_seed(1), |ranks| {
                if ranks.contains(&7) { factor } else { 1.0 }
            });
            [found.suspects.len(), found.undecided.len()]
        };
    let (lone, together) = ([0, 1, 2, 3, 4, 5, 6, 40], [0, 1, 2, 3, 4, 5, 6, 7]);
    assert_eq!([counts(&lone, false, 1.0), counts(&together, false, 1.4)], [[0, 1]; 2]);
    assert_eq!([counts(&lone, true, 1.0), counts(&together, true, 1.4)], [[0, 1], [1, 0]]);
    assert_eq!(counts(&[0, 1, 2, 3, 4, 5, 70, 40], true, 1.0), [0, 0], "others are as far apart");
}

mod simulations {
    use super::*;

    const RUNS: u64 = 100;

    /// 16 nodes of a machine of 1,024: in a row, mostly in a row, or anywhere.
    fn in_three_levels(random: &mut Rng) -> Fabric {
        let (first, reach) = (random.usize(..1024), [16, 24, 1024][random.usize(..3)]);
        let mut places = BTreeSet::new();
        while places.len() < 16 {
            places.insert((first + random.usize(..reach)) % 1024);
        }
        Fabric {
            places: Vec::from_iter(places),
            widths: [16, 128],
            levels: [1.2, 1.6, 2.0],
            ..Fabric::of(0, 1)
        }
    }

    /// The number of runs that `holds` for, on each of the kinds of fabric and with one and two repeats.
    fn counts(holds: impl Fn(Fabric, u64) -> bool) -> Vec<usize> {
        let kinds: [fn(&mut Rng) -> Fabric; 3] = [
            in_three_levels,
            |_| Fabric { second_socket: 1.3, widths: [16, usize::MAX], ..Fabric::of(32, 2) },
            |_| Fabric { congestion: 0.05, ..Fabric::of(64, 1) },
        ];
        let count = |kind: fn(&mut Rng) -> Fabric, repeats| {
            (0..RUNS)
                .filter(|&seed| {
                    holds(Fabric { repeats, ..kind(&mut Rng::with_seed(seed)) }, RUNS + seed)
                })
                .count()
        };
        let counts =
            kinds.into_iter().flat_map(|kind| [1, 2].map(|repeats| count(kind, repeats))).collect();
        println!("{counts:?} of {RUNS}");
        counts
    }

    #[test]
    fn healthy_fabrics_accuse_nobody() {
        let accusing = counts(|fabric, seed| !fabric.suspects(seed, 1.0, |_| true).is_empty());
        assert!(accusing.iter().all(|&count| count <= 5), "{accusing:?}");
    }

    #[test]
    fn a_link_that_is_a_third_slower_is_found() {
        let found = counts(|fabric, seed| {
            // Two nodes that are nearer to each other than to any third have nothing to be compared with.
            let ends = [2, 13].map(|node| node * fabric.per_node);
            let ends = [ends[0], ends[1] + (fabric.places.len() - 16) * fabric.per_node];
            fabric.suspects(seed, 1.3, |ranks| ranks == ends)
                == [(SuspectKind::Link, ends.to_vec())]
        });
        assert!(found.iter().all(|&count| count >= 95), "{found:?}");
    }

    #[test]
    fn a_slow_node_is_found() {
        for (factor, tells_switches) in [(2.0, false), (1.3, true)] {
            let found = counts(|fabric, seed| {
                let (each, node) = (fabric.per_node, seed as usize % 16);
                let crosses = |[a, b]: [usize; 2]| (a / each == node) != (b / each == node);
                let expected =
                    [(SuspectKind::Node, Vec::from_iter(node * each..(node + 1) * each))];
                Fabric { tells_switches, ..fabric }.suspects(seed, factor, crosses) == expected
            });
            assert!(found.iter().all(|&count| count >= 95), "{factor}: {found:?}");
        }
    }
}
