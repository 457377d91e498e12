//! The `links` workload: latency or bandwidth between all pairs of ranks, in rounds of disjoint
//! pairs. Every suspicious pair is then measured alone, which tells a bad link from congestion. The
//! samples of the case are those of its slowest pair.

use halobench_model::links::{PairTime, PairTimes, RETEST_PASSES, TimesByPair, partner, rounds};
use halobench_model::protocol::{Failure, Measured};
use halobench_model::{ALONE_US, Measurement, Op, Scope, median};

use super::context::CaseContext;
use super::pair::{PairBuffers, Role, messages_in};
use super::verified::{Call, Verifiable, verify};
use crate::measure::Budget;
use crate::measure::disturbance::CoreWatch;

/// These are smaller than those of `p2p`, because there may be hundreds of rounds.
const ROUND_TRIPS: usize = 8;
const WINDOW: usize = 16;
const WARMUP: Budget = Budget::new(1, 1, 10);
const TIMED: Budget = Budget::new(5, 7, 100);

struct Links<'a> {
    context: &'a CaseContext<'a>,
    buffers: PairBuffers,
    /// Counts the rounds, so that each has data of its own.
    rounds: u64,
    warmup: usize,
}

impl Links<'_> {
    /// The samples of this rank, which mean something only if it is the `first` of its pair.
    fn one_way(&mut self, peer: Option<usize>, first: bool) -> Result<Vec<f64>, Failure> {
        let (context, case) = (self.context, self.context.case);
        let (op, batch) = (case.op, if case.op == Op::Latency { ROUND_TRIPS } else { WINDOW });
        self.rounds += 1;
        self.buffers.set_epoch(2 * self.rounds);
        let pair =
            |batch| peer.map(|peer| self.buffers.connect(context, Role { op, peer, first, batch }));
        verify(context, &mut pair(1), Call::First)?;
        let mut pair = pair(batch);
        let warmup = WARMUP.unless(case.warmup.map(|count| count as usize));
        self.warmup = context.timer.warm_up(warmup, &mut || pair.run());
        let timed = TIMED.unless(case.iters.map(|count| count.get()));
        let samples = context.timer.samples(timed, &mut || pair.run());
        verify(context, &mut pair, Call::AfterTiming)?;
        Ok(samples.iter().map(|sample| sample.own_us / messages_in(op, batch)).collect())
    }

    /// Measures one round, and returns the samples of this rank's pair. Bandwidth is measured in each
    /// direction, and the slower counts. All ranks must call this.
    fn round(&mut self, peer: Option<usize>) -> Result<Vec<f64>, Failure> {
        let comm = &self.context.world.comm;
        let is_lower = peer.is_some_and(|peer| comm.rank() < peer);
        let upwards = self.one_way(peer, is_lower)?;
        let own = match self.context.case.op {
            Op::Latency => {
                if is_lower {
                    upwards
                } else {
                    vec![0.0]
                }
            }
            _ => Some(self.one_way(peer, !is_lower)?).filter(|_| !is_lower).unwrap_or(upwards),
        };
        let theirs =
            comm.swap_with_peers(&Vec::from_iter(peer.map(|peer| (peer, 0, 0, median(&own)))));
        // Both ranks report the slower direction. The faster rank uses its peer's median in place of its own
        // samples.
        Ok(theirs.into_iter().find(|&time| time > median(&own)).map_or(own, |time| vec![time]))
    }

    /// Measures the suspicious pairs one at a time, and returns the best time of each. Only rank 0 has
    /// the `times`. All ranks must call this.
    fn retest(&mut self, times: &PairTimes) -> Result<TimesByPair, Failure> {
        let (comm, mut alone) = (&self.context.world.comm, TimesByPair::new());
        for _ in 0..RETEST_PASSES {
            for ends in comm.share(0, || times.to_retest(&alone)) {
                let peer = ends.contains(&comm.rank()).then(|| ends[0] + ends[1] - comm.rank());
                let samples = self.round(peer)?;
                let time = comm.max(peer.map_or(0.0, |_| median(&samples)));
                alone.entry(ends).and_modify(|best| *best = best.min(time)).or_insert(time);
            }
        }
        Ok(alone)
    }
}

fn pair_scope([rank, peer]: [usize; 2]) -> Scope {
    Scope::Pair(rank as u32, peer as u32)
}

pub fn measure(context: &CaseContext) -> Result<Measured, Failure> {
    let (world, comm) = (context.world, &context.world.comm);
    let (rank, ranks, watch) = (comm.rank(), comm.size(), CoreWatch::start());
    let buffers = world.or_skip(PairBuffers::for_static_data(context))?;
    let mut links = Links { context, buffers, rounds: 0, warmup: 0 };
    let (mut own_times, mut slowest) = (Vec::new(), (vec![0.0], 0));
    for round in rounds(ranks) {
        let peer = partner(ranks, round, rank);
        let samples = links.round(peer)?;
        own_times.extend(peer.map(|peer| (peer, median(&samples))));
        if peer.is_some() && median(&samples) > median(&slowest.0) {
            slowest = (samples, links.warmup);
        }
    }

    let higher = Vec::from_iter(own_times.iter().filter(|&&(peer, _)| peer > rank).copied());
    let (nodes, all): (Vec<usize>, Vec<_>) =
        comm.collect(&(world.node_ranks[0], higher)).into_iter().unzip();
    let pairs = (0..).zip(all).flat_map(|(rank, own)| {
        own.into_iter().map(move |(peer, time_us)| PairTime { ranks: [rank, peer], time_us })
    });
    let pairs = Vec::from_iter(pairs);
    let mut measurements = Vec::from_iter(
        pairs.iter().map(|pair| Measurement::time_of(pair_scope(pair.ranks), pair.time_us)),
    );
    measurements.push(Measurement::new(
        "median_pair_us",
        median(&Vec::from_iter(pairs.iter().map(|pair| pair.time_us))),
        "us",
    ));
    for (ends, time) in links.retest(&PairTimes::new(&nodes, pairs))? {
        measurements.push(Measurement {
            scope: pair_scope(ends),
            ..Measurement::new(ALONE_US, time, "us")
        });
    }

    let all = comm.collect(&slowest).into_iter();
    let of_all = || {
        all.max_by(|a, b| median(&a.0).total_cmp(&median(&b.0)).then(a.0.len().cmp(&b.0.len())))
            .unwrap_or_default()
    };
    let (samples_us, warmup) = comm.share(0, of_all);
    let own_time_us = Some(median(&Vec::from_iter(own_times.iter().map(|entry| entry.1))));
    Ok(Measured {
        samples_us,
        warmup,
        own_time_us,
        measurements,
        core_wait_share: comm.max(watch.wait_share()),
        ..Measured::default()
    })
}
