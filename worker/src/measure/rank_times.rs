//! Gathers each rank's own time, which shows where the slowest rank was.

use halobench_model::{Measurement, Scope};

use crate::ranks::World;

/// With more ranks than this, only the slowest rank of each node is kept.
const MAX_RANKS: usize = 1024;

/// Returns the times on rank 0, and none on the other ranks. All ranks must call this.
pub fn gather_rank_times(world: &World, own_us: Option<f64>) -> Vec<Measurement> {
    let all = world.comm.collect(&(world.node_ranks[0], own_us));
    let timed = (0..).zip(all).filter_map(|(rank, (node, time))| Some((node, rank, time?)));
    kept(timed.collect(), world.comm.size())
        .map(|(_, rank, time)| Measurement::time_of(Scope::Rank(rank), time))
        .collect()
}

/// Each entry has a node, a rank and its time.
fn kept(
    mut times: Vec<(usize, u32, f64)>,
    ranks: usize,
) -> impl Iterator<Item = (usize, u32, f64)> {
    if ranks > MAX_RANKS {
        times.sort_by(|a, b| a.0.cmp(&b.0).then(b.2.total_cmp(&a.2)));
        times.dedup_by_key(|entry| entry.0);
    }
    times.into_iter()
}

#[cfg(test)]
mod tests {
    #[test]
    fn beyond_1024_ranks_each_node_keeps_its_slowest() {
        let times = |ranks: u32| {
            Vec::from_iter(
                (0..ranks).map(|rank| (rank as usize / 600, rank, f64::from(rank % 550))),
            )
        };
        assert_eq!(super::kept(times(1024), 1024).count(), 1024);
        assert_eq!(
            Vec::from_iter(super::kept(times(1025), 1025)),
            [(0, 549, 549.0), (1, 1024, 474.0)]
        );
    }
}
