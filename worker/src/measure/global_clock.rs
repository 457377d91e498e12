//! One time for all ranks, which is that of rank 0's clock.
//!
//! The ranks of a node read the same clock, so they agree exactly. The first rank of each node finds
//! its clock's offset by ping-pongs, along a binomial tree of the nodes. Clocks also drift apart, by
//! a microsecond or so while one case is timed. The offset is therefore measured again and again,
//! and followed between those measurements along the slope of the recent ones.

use std::collections::VecDeque;

use crate::ranks::World;
use crate::transport::clock::monotonic_ns;
use crate::transport::mpi::Comm;

/// The quickest message in each direction bounds the offset, so a few suffice.
const PING_PONGS: usize = 16;
/// The drift is taken over about this long. NTP changes a clock's rate only over longer times.
const DRIFT_SPAN_US: f64 = 1e6;
/// An offset is followed for at most this long before it is measured again.
const MAX_AGE_US: f64 = 5e4;

/// A clock's reading, and what must then be added to it to give the global time.
type Offset = [f64; 2];

/// The recent offsets of one clock, the oldest first.
#[derive(Default)]
struct Offsets(VecDeque<Offset>);

impl Offsets {
    fn add(&mut self, offset: Offset) {
        self.0.push_back(offset);
        while self.0.get(1).is_some_and(|second| offset[0] - second[0] > DRIFT_SPAN_US) {
            self.0.pop_front();
        }
    }

    fn ends(&self) -> Option<(Offset, Offset)> {
        Some((*self.0.front()?, *self.0.back()?))
    }

    fn at(&self, local_us: f64) -> f64 {
        self.ends().map_or(0.0, |([first_at, first], [last_at, last])| {
            let drift =
                if last_at > first_at { (last - first) / (last_at - first_at) } else { 0.0 };
            last + drift * (local_us - last_at)
        })
    }

    /// Whether the offset must be measured again. The drift is never extrapolated for longer than the span
    /// that it was measured over, because that would magnify the errors of the offsets.
    fn is_stale(&self, local_us: f64) -> bool {
        self.ends().is_none_or(|([first_at, _], [last_at, _])| {
            local_us - last_at > MAX_AGE_US.min(last_at - first_at)
        })
    }
}

/// The communicators through which different clocks are compared.
struct Tree {
    /// The ranks that read the same clock as this one.
    readers: Comm,
    /// The communicator of the first reader of each clock, or `None` if this rank is not one of them.
    firsts: Option<Comm>,
}

pub struct GlobalClock {
    /// Local times count from here, so that a double holds them to the nanosecond.
    epoch_ns: i64,
    /// None if all ranks read one clock.
    tree: Option<Tree>,
    offsets: Offsets,
}

/// Whether the clocks of `node` never contradict the order of events. They do if its ranks are in
/// different time namespaces, as containers can be. All ranks of `node` must call this.
fn has_one_clock(node: &Comm, epoch_ns: i64) -> bool {
    let now = || (monotonic_ns() - epoch_ns) as f64;
    let contradictions = (0..4).filter(|_| node.max(now()) > now()).count();
    !node.any(contradictions > 0)
}

impl GlobalClock {
    /// All ranks must call this.
    pub fn new(World { comm, node, .. }: &World) -> Self {
        let node_epoch_ns = node.share(0, monotonic_ns);
        let is_shared = has_one_clock(node, node_epoch_ns);
        let tree = comm.any(!is_shared || node.size() < comm.size()).then(|| {
            let readers = node.split(if is_shared { 0 } else { node.rank() });
            let is_first = readers.rank() == 0;
            Tree { firsts: Some(comm.split(usize::from(is_first))).filter(|_| is_first), readers }
        });
        let epoch_ns = if is_shared { node_epoch_ns } else { monotonic_ns() };
        Self { epoch_ns, tree, offsets: Offsets::default() }
    }

    fn local_us(&self, reading_ns: i64) -> f64 {
        (reading_ns - self.epoch_ns) as f64 / 1e3
    }

    /// The global time of a reading of this rank's clock.
    pub fn global_us(&self, reading_ns: i64) -> f64 {
        let local_us = self.local_us(reading_ns);
        local_us + self.offsets.at(local_us)
    }

    /// Whether this rank needs [`Self::synchronise`] before its global times can be trusted.
    pub fn is_stale(&self, reading_ns: i64) -> bool {
        self.tree.is_some() && self.offsets.is_stale(self.local_us(reading_ns))
    }

    /// Measures the offsets. All ranks must call this.
    pub fn synchronise(&mut self) {
        let Some(Tree { readers, firsts }) = &self.tree else { return };
        let mut own = [self.local_us(monotonic_ns()), 0.0];
        if let Some(firsts) = firsts {
            // In each round, the clocks that know their offsets each tell one that does not.
            let rank = firsts.rank();
            for known in (0..).map(|round| 1 << round).take_while(|&known| known < firsts.size()) {
                if (known..2 * known).contains(&rank) {
                    own = self.ask(firsts, rank - known);
                } else if rank < known && rank + known < firsts.size() {
                    self.answer(firsts, rank + known, own[1]);
                }
            }
        }
        self.offsets.add(readers.share(0, || own));
    }

    /// The peer read its clock after our message left and before its answer came, which bounds the
    /// offset on both sides. The middle is right if the quickest trips out and back take equally long.
    fn ask(&self, firsts: &Comm, peer: usize) -> Offset {
        let (mut low, mut high) = (f64::MIN, f64::MAX);
        for _ in 0..PING_PONGS {
            let left = self.local_us(monotonic_ns());
            firsts.send_time(peer, left);
            let theirs = firsts.receive_time(peer);
            (low, high) =
                (low.max(theirs - self.local_us(monotonic_ns())), high.min(theirs - left));
        }
        [self.local_us(monotonic_ns()), (low + high) / 2.0]
    }

    fn answer(&self, firsts: &Comm, peer: usize, offset_us: f64) {
        for _ in 0..PING_PONGS {
            firsts.receive_time(peer);
            firsts.send_time(peer, self.local_us(monotonic_ns()) + offset_us);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_drifting_clock_is_followed_to_within_a_few_errors_of_its_offsets() {
        const ERROR_US: f64 = 0.05;
        let truth = |local_us: f64| 3e6 + 200e-6 * local_us;
        let (mut offsets, mut measurements) = (Offsets::default(), 0);
        for local_us in (0..100_000).map(|step| 50.0 * f64::from(step)) {
            if offsets.is_stale(local_us) {
                measurements += 1;
                let error = if measurements % 3 == 0 { ERROR_US } else { -ERROR_US };
                offsets.add([local_us, truth(local_us) + error]);
            }
            assert!((offsets.at(local_us) - truth(local_us)).abs() < 3.01 * ERROR_US);
        }
        assert!(measurements < 120 && offsets.0.len() < 25);
    }
}
