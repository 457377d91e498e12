//! Finds spikes that have become so frequent that the point is slower on average, although each of
//! them passes.

use statrs::distribution::{Binomial, DiscreteCDF};

use super::Night;
use super::noise::{FALSE_ALARM, Noise};

/// The most nights over which spikes are counted, and the fewest spikes that can be too many.
const WINDOW: usize = 30;
const MIN_SPIKES: usize = 4;
/// The spikes are over once there has been none for this many of their usual gaps.
const QUIET_GAPS: usize = 3;

#[derive(Default)]
pub struct Recurrence {
    /// Each spike's first night, and its cost: the sum of its nights' relative slowdowns.
    spikes: Vec<(usize, f64)>,
    /// An index into `spikes`. Earlier spikes were accepted or are over.
    first_open: usize,
    /// The first of the spikes that are too frequent.
    first_frequent: Option<usize>,
    last_high: usize,
}

fn chance_of(spikes: usize, nights: usize, rate: f64) -> f64 {
    Binomial::new(rate.min(1.0), nights as u64).expect("a probability").sf(spikes as u64 - 1)
}

impl Recurrence {
    /// The night on which the spikes became too frequent, or `None` if they are not too frequent now.
    pub fn onset(&self) -> Option<usize> {
        self.first_frequent.map(|first| self.spikes[first].0)
    }

    pub fn close(&mut self) {
        (self.first_open, self.first_frequent) = (self.spikes.len(), None);
    }

    /// This point's spikes per night before the spike `first`, over its whole history or the last `WINDOW`
    /// nights, whichever is higher. At least half a spike is assumed, since a few quiet nights do not prove
    /// a rate of 0.
    fn rate_before(&self, first: usize) -> f64 {
        let start = self.spikes[first].0;
        let lately = self.spikes[..first].iter().filter(|spike| spike.0 + WINDOW >= start).count();
        ((first as f64).max(0.5) / start as f64).max(lately as f64 / WINDOW as f64)
    }

    /// Notes that the last of `nights` lies `rise` above the reference, which ordinary noise does not reach.
    pub fn add_high(&mut self, nights: &[Night], rise: f64, noise: &Noise, log_margin: f64) {
        let (tonight, last_high) = (nights.len() - 1, self.last_high);
        self.last_high = tonight;
        if let Some(spike) = self.spikes.last_mut().filter(|_| last_high + 1 == tonight) {
            spike.1 += rise.exp_m1();
            return;
        }
        self.spikes.push((tonight, rise.exp_m1()));
        let are_too_many = |&first: &usize| {
            // The first spike only opens the window, so it is no evidence.
            let (start, later) = (self.spikes[first].0, &self.spikes[first + 1..]);
            let (count, span) = (later.len(), tonight - start);
            let (own, all) =
                (self.rate_before(first), noise.spike_rate_before(nights[start].index));
            // Use the median cost, so that one very high or long spike does not make the others look costly.
            let cost = halobench_model::median(&Vec::from_iter(later.iter().map(|spike| spike.1)));
            ((count as f64 - (count as f64).sqrt()) / span as f64 - own) * cost
                > log_margin.exp_m1()
                && chance_of(count, span, own) < 2.0 * FALSE_ALARM
                && chance_of(count, span, all) < FALSE_ALARM / noise.points() as f64
        };
        let earliest = self.spikes.partition_point(|spike| spike.0 + WINDOW < tonight);
        let mut firsts =
            earliest.max(self.first_open)..(self.spikes.len() + 1).saturating_sub(MIN_SPIKES);
        self.first_frequent = self.first_frequent.or_else(|| firsts.find(are_too_many));
    }

    pub fn add_ordinary(&mut self, tonight: usize) {
        if let Some(first) = self.first_frequent {
            let (frequent, last) = (&self.spikes[first..], self.spikes[self.spikes.len() - 1].0);
            let usual_gap = (last - frequent[0].0).div_ceil(frequent.len() - 1);
            if tonight - self.last_high >= QUIET_GAPS * usual_gap {
                self.close();
            }
        }
    }
}
