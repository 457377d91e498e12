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
    /// The place at which each spike began, and the time that its nights added, as a share of one night's.
    spikes: Vec<(usize, f64)>,
    /// The spikes before this one were accepted or are over.
    first_open: usize,
    /// The first of the spikes that are too frequent.
    first_frequent: Option<usize>,
    last_high: usize,
}

fn chance_of(spikes: usize, nights: usize, rate: f64) -> f64 {
    Binomial::new(rate.min(1.0), nights as u64).expect("a probability").sf(spikes as u64 - 1)
}

impl Recurrence {
    /// The place at which the spikes became too frequent, while they are.
    pub fn onset(&self) -> Option<usize> {
        self.first_frequent.map(|first| self.spikes[first].0)
    }

    pub fn close(&mut self) {
        (self.first_open, self.first_frequent) = (self.spikes.len(), None);
    }

    /// The point's own rate before the spike `first`, in all its nights or lately. A few nights
    /// without a spike do not show that there are none.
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
            // One spike that was very high or long does not make the others matter.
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
