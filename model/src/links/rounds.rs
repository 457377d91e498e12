//! Arranges all pairs of ranks in rounds, in each of which a rank has at most one partner. This is
//! the circle method of a round-robin tournament.

/// Up to this many ranks, all pairs are measured. With more ranks, a sample of pairs is measured.
const MAX_RANKS_IN_FULL: usize = 256;
/// However many ranks there are, each is in this many rounds.
const MIN_ROUNDS: usize = 16;

/// The number of rounds that cover all pairs. With an odd number of ranks, one rests in each.
fn round_count(ranks: usize) -> usize {
    ranks.next_multiple_of(2) - 1
}

/// The rounds to measure: all of them, or for many ranks a sample. The sample is always the same, so
/// that runs can be compared. It is irregular, so that it does not fall in step with nodes or switches.
pub fn rounds(ranks: usize) -> Vec<usize> {
    let count = round_count(ranks);
    let mut rounds = Vec::from_iter(0..count);
    if ranks > MAX_RANKS_IN_FULL {
        rounds.sort_by_key(|&round| {
            ((round * round + round) as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15)
        });
        rounds.truncate((MAX_RANKS_IN_FULL.pow(2) / ranks).max(MIN_ROUNDS));
    }
    rounds
}

/// The partner of `rank` in `round`, unless it rests.
pub fn partner(ranks: usize, round: usize, rank: usize) -> Option<usize> {
    let last = round_count(ranks);
    let partner = match rank {
        _ if rank == last => round,
        _ if rank == round => last,
        _ => (2 * round + last - rank) % last,
    };
    (partner < ranks).then_some(partner)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_pair_meets_once_or_every_rank_meets_enough_others() {
        for ranks in (2..40).chain([256, 257, 1024, 9001]) {
            let all = rounds(ranks);
            for rank in (0..ranks).step_by(ranks / 40 + 1) {
                let met =
                    all.iter().filter_map(|&round| Some((round, partner(ranks, round, rank)?)));
                assert!(
                    met.clone()
                        .all(|(round, peer)| peer != rank
                            && partner(ranks, round, peer) == Some(rank))
                );
                let peers = BTreeSet::from_iter(met.clone().map(|(_, peer)| peer));
                assert_eq!(peers.len(), met.count());
                assert!(if ranks <= 256 {
                    peers.len() == ranks - 1
                } else {
                    (15..256).contains(&peers.len())
                });
            }
        }
        assert_eq!(rounds(8).len(), 7);
    }
}
