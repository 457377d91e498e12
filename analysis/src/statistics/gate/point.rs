//! Follows one point from night to night.

use itertools::Itertools;

use super::alarm::{Alarm, onset};
use super::excursions::Excursions;
use super::levels::level;
use super::noise::{Noise, Spread};
use super::recurrence::Recurrence;
use super::reference::{Level, Reference};
use super::standing::{Standing, Step};
use super::{Gate, LEVEL_NIGHTS, Night};

/// The lengths of the windows of latest nights that are tested. In a window of up to `LEVEL_NIGHTS` every
/// night must be slower, and in a longer one two nights in three.
const WINDOWS: [usize; 7] = [1, 2, 3, 4, LEVEL_NIGHTS, 10, 15];
/// A rise is compared with this many nights before it, to tell a sudden rise from a gradual one.
const RECENT_NIGHTS: usize = 20;
/// Real machines wander over months, further than the correlation between nights predicts. So a gradual
/// rise must reach this multiple of the margin.
const MARGINS_OF_CREEP: f64 = 2.0;
/// A gain becomes the reference after so many nights, on `LEVEL_NIGHTS` different days.
const GAIN_NIGHTS: usize = 10;
/// Widens the noise bound for a gain, and for a rise that shows only against the reference's first few
/// nights. Both trust a few quick nights, and if those were luck, every later night would fail.
const CAUTION: f64 = 1.25;

pub struct Point<'a> {
    gate: Gate,
    series: &'a [Night],
    /// The shared effect of each night so far.
    effects: Vec<f64>,
    reference: Reference,
    alarm: Option<Alarm>,
    /// The last lasting alarm that is over, and the place of the first night without it.
    mended: Option<(Alarm, usize)>,
    recurrence: Recurrence,
    /// The height of each night of the current spike, in both noise models. `dip` is the same for a dip.
    spikes: [Vec<f64>; 2],
    dip: Vec<f64>,
    standing: Standing,
}

/// Extends the current excursion `nights` by tonight's `height`. If there is no height, the excursion has
/// ended, and it is recorded in `all` only if the point `is_back` at its reference.
fn follow_excursion(
    nights: &mut Vec<f64>,
    is_back: bool,
    height: Option<f64>,
    all: &mut Excursions,
) {
    match height {
        Some(height) => nights.push(height),
        None if is_back => all.add(&std::mem::take(nights)),
        None => nights.clear(),
    }
}

/// A floor for a point's noise: the upper quartile of the recent nights' standard errors. If each launch
/// runs at one of two speeds, many nightly medians in a row may agree and the next still be far off.
fn least_noise(nights: &[Night]) -> f64 {
    let recent = &nights[nights.len().saturating_sub(RECENT_NIGHTS)..];
    let mut errors =
        recent.iter().map(|night| night.error).filter(|&error| error > 0.0).collect_vec();
    let place = errors.len().checked_sub(recent.len() / 4 + 1);
    place.map_or(0.0, |place| *errors.select_nth_unstable_by(place, f64::total_cmp).1)
}

impl<'a> Point<'a> {
    pub fn new(series: &'a [Night], gate: Gate) -> Self {
        Self {
            gate,
            series,
            effects: Vec::with_capacity(series.len()),
            reference: Reference::default(),
            alarm: None,
            mended: None,
            recurrence: Recurrence::default(),
            spikes: Default::default(),
            dip: Vec::new(),
            standing: Standing::default(),
        }
    }

    pub fn standing(self) -> Standing {
        self.standing
    }

    /// The nights so far.
    fn nights(&self) -> &'a [Night] {
        &self.series[..self.effects.len()]
    }

    /// How far the next night lies above the reference, unless the point is known to be slower.
    pub fn coming_rise(&self) -> Option<f64> {
        let reference = self.reference.log.filter(|_| self.alarm.is_none())?;
        Some(self.series[self.effects.len()].log - reference)
    }

    /// Judges the next night, and updates the noise models with it. `index` is this point's index in `noises`.
    pub fn advance(&mut self, index: usize, effect: Option<f64>, noises: &mut [Noise; 2]) {
        self.effects.push(effect.unwrap_or(0.0));
        let (nights, place) = (self.nights(), self.effects.len() - 1);
        let least = least_noise(nights);
        let spreads =
            noises[..1 + usize::from(effect.is_some())].iter().map(|own| own.of(index, least));
        let (spreads, tonight) = (spreads.collect_vec(), nights[place]);
        let (spread, before) =
            (&spreads[0], self.reference.level().filter(|_| !tonight.is_accepted));
        if tonight.is_accepted {
            self.accept(spread);
        } else if let Some(reference) = before {
            let rise = tonight.log - reference.log;
            self.follow(rise, &spreads);
            match rise > spread.bound([1, reference.nights]) {
                _ if self.has_lasting_alarm() || !self.gate.counts_spikes => {
                    self.recurrence.close()
                }
                true => self.recurrence.add_high(nights, rise, &noises[0], self.gate.log_margin),
                false => self.recurrence.add_ordinary(place),
            }
        } else {
            self.reference.add(place, tonight.log, spread);
        }
        self.teach(index, before, &spreads, noises);
        self.standing
            .note(self.alarm.is_some() || self.recurrence.onset().is_some(), self.reference.log);
        if nights.len() == self.series.len() {
            let (alarm, erratic) = (self.alarm, self.recurrence.onset());
            self.standing.conclude(nights, before, alarm, erratic, spread, self.gate.log_margin);
        }
    }

    /// Records tonight in the noise models as an ordinary night, a spike or a dip. `before` is the
    /// reference that tonight was compared with.
    fn teach(
        &mut self,
        index: usize,
        before: Option<Level>,
        spreads: &[Spread],
        noises: &mut [Noise; 2],
    ) {
        let (place, spread) = (self.effects.len() - 1, &spreads[0]);
        let tonight = self.series[place];
        let usual = before.filter(|_| !self.has_lasting_alarm()).map(|reference| reference.log);
        for (kind, (spread, noise)) in spreads.iter().zip(noises.iter_mut()).enumerate() {
            let (log, spike) =
                (tonight.log - kind as f64 * self.effects[place], &mut self.spikes[kind]);
            let rise = usual.map(|usual| log - usual);
            let height = rise
                .filter(|&rise| rise > spread.ordinary())
                .map(|rise| rise + tonight.least - tonight.log);
            follow_excursion(
                spike,
                rise.is_some(),
                height.map(|own| own / spread.noisiness),
                &mut noise.spikes,
            );
            if height.is_none() && (rise.is_some() || before.is_none()) {
                noise.add_ordinary(index, log);
            }
        }
        let depth = usual
            .map(|usual| usual - tonight.log)
            .filter(|&depth| depth > spread.bound([1, LEVEL_NIGHTS]));
        follow_excursion(
            &mut self.dip,
            usual.is_some(),
            depth.map(|own| own / spread.noisiness),
            &mut noises[0].dips,
        );
    }

    /// While an alarm lasts, the point's nights are left out of the noise models.
    fn has_lasting_alarm(&self) -> bool {
        self.alarm.is_some_and(|alarm| alarm.has_lasted(self.nights()))
    }

    fn accept(&mut self, spread: &Spread) {
        let (nights, margin) = (self.nights(), self.gate.log_margin);
        let alarm = self.alarm.take();
        // If frequent spikes are what is being accepted, tonight may be a spike, so keep the old reference.
        if self.recurrence.onset().is_none() {
            self.reference = Reference::accepted(nights, spread, margin);
            self.standing.begin_reference(nights.len() - 1);
        }
        self.standing.add_steps(nights, alarm, spread, margin);
        self.recurrence.close();
        self.mended = None;
    }

    /// Raises, keeps or ends the alarm. A night that is not slower may become part of the reference.
    fn follow(&mut self, rise: f64, spreads: &[Spread]) {
        let (nights, spread, margin) = (self.nights(), &spreads[0], self.gate.log_margin);
        let place = nights.len() - 1;
        if let Some(alarm) = self.alarm {
            if alarm.is_mended(nights, spread, margin) || alarm.has_faded(nights, spread, margin) {
                self.standing.add_passed_steps(nights, alarm, spread, margin);
                self.mended = alarm.has_lasted(nights).then_some((alarm, place)).or(self.mended);
                self.alarm = None;
            }
        } else if let Some(alarm) = (rise > margin).then(|| self.new_alarm(spreads)).flatten() {
            self.reference.end_before(alarm.onset, spread);
            self.standing.steps.retain(|step| step.night < alarm.onset);
            self.alarm = Some(alarm);
        }
        if self.alarm.is_some() || (rise < -margin && self.take_gain(spread)) {
            return;
        }
        if self.reference.level().is_some_and(|own| rise.abs() <= spread.bound([1, own.nights])) {
            self.reference.add(place, nights[place].log, spread);
        }
    }

    /// The level of the last `count` nights, after subtracting `share` (0 or 1) times their shared effects.
    fn window(&self, count: usize, share: f64, spread: &Spread) -> f64 {
        let latest = self.nights().iter().zip(&self.effects).rev().take(count);
        let value = |night: &Night| if count < LEVEL_NIGHTS { night.least } else { night.log };
        let values = latest.map(|(night, effect)| value(night) - share * effect);
        match count <= LEVEL_NIGHTS {
            true => values.fold(f64::INFINITY, f64::min),
            false => level(values, 1.0 / 3.0, spread.deviation),
        }
    }

    fn new_alarm(&self, spreads: &[Spread]) -> Option<Alarm> {
        let is_rerun = self.nights()[self.effects.len() - 1].is_rerun;
        let spreads =
            &spreads.iter().map(|&own| if is_rerun { own.of_reruns() } else { own }).collect_vec();
        let (nights, spread) = (self.nights(), &spreads[0]);
        // If a point is slower again straight after it seemed to recover, its old alarm resumes.
        let relapse = self.mended.filter(|own| own.1 + 2 == nights.len());
        let after_mending = self.mended.filter(|_| relapse.is_none()).map_or(0, |own| own.1);
        let first = self.reference.first_judged()?.max(after_mending);
        let counts = WINDOWS.into_iter().filter(|&count| first + count <= nights.len());
        let mut alarms = counts.filter_map(|count| {
            let reference = self.reference_beneath(count, spreads)?;
            let onset = onset(
                nights,
                first,
                reference.log,
                self.window(count, 0.0, spread) - reference.log,
            );
            Some(Alarm {
                onset,
                reference,
                faded: spread.reach([count.max(GAIN_NIGHTS), reference.nights]) / 2.0,
            })
        });
        let alarm = alarms.next().map(|new| relapse.map_or(new, |old| old.0));
        alarm.filter(|alarm| !alarm.is_mended(nights, spread, self.gate.log_margin))
    }

    /// The reference level that the last `count` nights are significantly slower than, if there is one.
    fn reference_beneath(&self, count: usize, spreads: &[Spread]) -> Option<Level> {
        let (earlier, spread, margin) =
            (&self.nights()[..self.effects.len() - count], &spreads[0], self.gate.log_margin);
        let whole = self.window(count, 0.0, spread);
        let mut references =
            self.reference.levels_before(earlier.len(), spread).zip([1.0, CAUTION]).peekable();
        references.peek().filter(|first| whole - first.0.log > margin / 2.0)?;
        let is_beyond = |level: Level, caution: f64| {
            let counts = [count, level.nights];
            (0..).zip(spreads).any(|(kind, spread)| {
                let rise = whole.min(self.window(count, f64::from(kind), spread)) - level.log;
                rise > spread.bound_with_spikes(counts).max(caution * spread.reach(counts))
            })
        };
        let recent = &earlier
            [self.standing.reference_start().max(earlier.len().saturating_sub(RECENT_NIGHTS))..];
        let recent = Level {
            log: level(recent.iter().map(|night| night.log), 0.5, spread.deviation),
            nights: recent.len(),
        };
        let is_slower = |&(reference, caution): &(Level, f64)| {
            let (rise, noise) =
                (whole - reference.log, spread.reach([count, reference.nights]) / 2.0);
            let least =
                if whole - recent.log > margin { margin } else { MARGINS_OF_CREEP * margin };
            // The nights just before may show a step more clearly than the reference does.
            rise > least
                && (is_beyond(reference, caution) || (rise > noise && is_beyond(recent, caution)))
        };
        references.find(is_slower).map(|own| own.0)
    }

    /// Makes a lasting gain the reference, so that losing it again is a regression.
    fn take_gain(&mut self, spread: &Spread) -> bool {
        let nights = self.nights();
        let Some((reference, first)) = self.reference.level().zip(self.reference.first_judged())
        else {
            return false;
        };
        let gain = |count: usize| {
            let (latest, counts) =
                (nights[first..].rchunks_exact(count).next()?, [count, reference.nights]);
            let change = level(latest.iter().map(|night| night.log), 2.0 / 3.0, spread.deviation)
                - reference.log;
            (-change > spread.bound(counts).max(CAUTION * spread.reach(counts))).then_some(change)
        };
        let Some(change) = gain(GAIN_NIGHTS).or_else(|| gain(3 * GAIN_NIGHTS)) else {
            return false;
        };
        let night = onset(nights, first, reference.log, change);
        let days = nights[night..].iter().map(|night| night.day).dedup().count();
        let has_lasted = nights.len() - night >= GAIN_NIGHTS && days >= LEVEL_NIGHTS;
        if has_lasted {
            self.reference = Reference::starting(nights, night, spread);
            self.standing.begin_reference(night);
            self.standing.add_gain(Step { night, ratio: change.exp() });
            self.mended = None;
        }
        has_lasted
    }
}
