//! A rise above the reference: when it began, and whether it is over.

use super::levels::level;
use super::noise::Spread;
use super::reference::Level;
use super::{LEVEL_NIGHTS, Night};

/// The number of latest nights whose level shows whether a rise is still there.
const RECENT_NIGHTS: usize = 15;
/// A lasting rise is over when its latest nights are back at the reference, and this many standard errors
/// below the slow nights before them. One lucky night must not end the alarm.
const ERRORS_TO_MEND: f64 = 4.0;

#[derive(Clone, Copy)]
pub struct Alarm {
    /// The index of the rise's first night in the series.
    pub onset: usize,
    pub reference: Level,
    /// A rise below this cannot be told from noise.
    pub faded: f64,
}

/// Finds the change point: the index, at least `first`, at which a step from `reference` to
/// `reference + change` fits `nights` best.
pub fn onset(nights: &[Night], first: usize, reference: f64, change: f64) -> usize {
    let (mut sum, mut best) = (0.0, (f64::NEG_INFINITY, nights.len() - 1));
    for (place, night) in nights.iter().enumerate().skip(first).rev() {
        // The clamp keeps a single spike from deciding the date.
        sum += ((night.log - reference) / change).clamp(-0.5, 1.25) - 0.5;
        if sum > best.0 {
            best = (sum, place);
        }
    }
    best.1
}

impl Alarm {
    pub fn has_lasted(&self, nights: &[Night]) -> bool {
        nights.len() - self.onset > LEVEL_NIGHTS
    }

    /// How far the alarm's latest nights lie above the reference, and how many nights that estimate uses.
    fn rise(&self, nights: &[Night], spread: &Spread) -> (f64, usize) {
        let recent = &nights[self.onset.max(nights.len().saturating_sub(RECENT_NIGHTS))..];
        let logs = recent.iter().map(|night| night.log - self.reference.log);
        (level(logs, 0.5, spread.deviation), recent.len())
    }

    /// Whether the last of `nights` are back at the reference.
    pub fn is_mended(&self, nights: &[Night], spread: &Spread, log_margin: f64) -> bool {
        let mut sum = 0.0;
        (1..(nights.len() - self.onset).min(RECENT_NIGHTS)).any(|count| {
            let before = &nights[..nights.len() - count];
            sum += nights[before.len()].log - self.reference.log;
            let (rise, error) = (sum / count as f64, spread.error([count, self.reference.nights]));
            let (slow, is_back) =
                (self.rise(before, spread).0, rise <= log_margin.max(2.0 * error));
            match self.has_lasted(nights) {
                true => is_back && slow - rise > (ERRORS_TO_MEND * error).max(spread.dip(count)),
                false => {
                    is_back || rise <= spread.bound([count, self.reference.nights]).min(slow / 2.0)
                }
            }
        })
    }

    /// Whether the rise has become too small to matter, or to be told from noise. This threshold is well
    /// below the one that raises the alarm (hysteresis), so that a point near the bound does not flicker.
    pub fn has_faded(&self, nights: &[Night], spread: &Spread, log_margin: f64) -> bool {
        let (rise, count) = self.rise(nights, spread);
        let doubt = spread.confidence() * spread.error([count, self.reference.nights]);
        rise <= (log_margin - doubt).max(log_margin / 2.0).max(self.faded)
    }
}
