//! Maps data values to positions along an axis, and chooses round tick values and their labels.

use std::ops::Range;

use halobench_model::human_bytes;
use itertools::Itertools;
use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};
use plotters::coord::types::RangedCoordf64;

use crate::font::text_width;
use crate::style::SMALL;
use crate::{Axis, Ticks};

const MAX_TICKS: usize = 6;
/// The share of an axis that stays free at each end.
const PADDING: f64 = 0.05;
/// How far a label may reach beyond an end of its axis.
const OVERHANG: f64 = 14.0;

/// Formats a number with about `digits` significant digits, and never with an exponent.
pub fn significant(number: f64, digits: i32) -> String {
    let magnitude = if number == 0.0 { 0.0 } else { number.abs().log10().floor() };
    format!("{number:.*}", (digits - 1 - magnitude as i32).clamp(0, 12) as usize)
}

fn tick_text(value: f64) -> String {
    let units = [(1e12, "T"), (1e9, "G"), (1e6, "M")];
    let (unit, prefix) = units.into_iter().find(|unit| value.abs() >= unit.0).unwrap_or((1.0, ""));
    let text = significant(value / unit, 4);
    let text =
        if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { &text };
    format!("{text}{prefix}")
}

/// One axis of a figure, with a range fitted to the values that it must show.
#[derive(Clone)]
pub struct Scale {
    is_logarithmic: bool,
    pub has_categories: bool,
    /// The two ends of the axis. On a logarithmic axis these are the logarithms of the values.
    ends: [f64; 2],
    /// The value and the label of each tick.
    pub ticks: Vec<(f64, String)>,
}

impl Scale {
    pub fn new(axis: &Axis, values: impl Iterator<Item = f64>) -> Self {
        let (kind, [least, most]) = (&axis.ticks, axis.range);
        let has_categories = matches!(kind, Ticks::Categories(_));
        let has_names = has_categories || matches!(kind, Ticks::Names(_));
        let reaches_zero = axis.range.iter().flatten().any(|&end| end <= 0.0);
        let is_linear =
            has_names || reaches_zero || axis.is_linear.unwrap_or(*kind == Ticks::Linear);
        let (is_logarithmic, ends) = (!is_linear, [0.0, 1.0]);
        let mut scale = Self { is_logarithmic, has_categories, ends, ticks: Vec::new() };
        let range = least.unwrap_or(f64::MIN)..=most.unwrap_or(f64::MAX);
        let values = values.filter(|value| range.contains(value)).chain(least).chain(most);
        let values = Vec::from_iter(
            values.filter(|&value| scale.shows(value)).sorted_by(f64::total_cmp).dedup(),
        );
        if let (Some(&first), Some(&last)) = (values.first(), values.last()) {
            let (low, high) = (scale.transform(first), scale.transform(last));
            // The axis has a minimum span, because a very narrow range would make noise look like a
            // trend.
            let span = match kind {
                Ticks::Names(_) => high - low + 0.5,
                Ticks::Categories(_) => (high - low + 1.0) / (1.0 + 2.0 * PADDING),
                _ if is_linear && low == high => low.abs().max(1.0),
                _ if is_linear => 0.0,
                _ => 1.5_f64.ln(),
            };
            let reach = (high - low).max(span) * (0.5 + PADDING);
            // If every value is zero, as when there is no overlap at all, the axis runs from 0 to 1
            // so that it does not suggest negative values.
            let middle = if !has_names && values == [0.0] { 0.5 } else { (low + high) / 2.0 };
            let end = |given: Option<f64>, own, fitted| {
                if given.is_some() && !has_names { own } else { fitted }
            };
            scale.ends = [end(least, low, middle - reach), end(most, high, middle + reach)];
        }
        let label = |value: f64| match kind {
            _ if has_names => {
                axis.name_of(value).unwrap_or_default().replace(char::is_control, " ")
            }
            Ticks::Bytes => human_bytes(value as u64),
            Ticks::Counts if value.fract() == 0.0 => value.to_string(),
            _ => tick_text(value),
        };
        let ticks = if has_names { values } else { scale.round_values(kind, values) };
        Self { ticks: ticks.into_iter().map(|value| (value, label(value))).collect(), ..scale }
    }

    fn transform(&self, value: f64) -> f64 {
        if self.is_logarithmic { value.ln() } else { value }
    }

    /// Whether `value` can be shown on this axis. For example, a logarithmic axis cannot show zero.
    pub fn shows(&self, value: f64) -> bool {
        self.transform(value).is_finite()
    }

    /// Whether `value` lies between the ends of the axis.
    pub fn contains(&self, value: f64) -> bool {
        (-1e-9..=1.0 + 1e-9).contains(&self.place(value))
    }

    /// The position of `value`, from 0 at the start of the axis to 1 at its end.
    pub fn place(&self, value: f64) -> f64 {
        (self.transform(value) - self.ends[0]) / (self.ends[1] - self.ends[0])
    }

    pub fn value_at(&self, place: f64) -> f64 {
        let value = self.ends[0] + place * (self.ends[1] - self.ends[0]);
        if self.is_logarithmic { value.exp() } else { value }
    }

    /// Leaves out the ticks whose labels would touch along an axis that is `width` long.
    pub fn thin_out(&mut self, width: f64) {
        let mut free_from = -OVERHANG;
        for (value, label) in std::mem::take(&mut self.ticks) {
            let (middle, reach) = (self.place(value) * width, text_width(&label, SMALL) / 2.0);
            if middle - reach >= free_from && middle + reach <= width + OVERHANG {
                free_from = middle + reach + 8.0;
                self.ticks.push((value, label));
            }
        }
    }

    /// `plotters` finds them on a linear axis. On a logarithmic one, sizes want powers of two, and a
    /// narrow range wants more than the powers of ten.
    fn round_values(&self, kind: &Ticks, values: Vec<f64>) -> Vec<f64> {
        let powers = |base: f64, stride: usize, steps: &[f64]| {
            let all = (-60..64)
                .step_by(stride)
                .flat_map(|power| steps.iter().map(move |step| step * base.powi(power)));
            Vec::from_iter(all.filter(|&value| self.contains(value)))
        };
        let choices = match kind {
            _ if !self.is_logarithmic => Vec::new(),
            Ticks::Bytes | Ticks::Counts if values.len() < MAX_TICKS - 1 => return values,
            Ticks::Bytes | Ticks::Counts => {
                [1, 2, 5, 10].map(|stride| powers(2.0, stride, &[1.0])).into()
            }
            _ => {
                let within =
                    [&[1.0, 2.0, 5.0][..], &[1.0, 3.0]].map(|steps| powers(10.0, 1, steps));
                [&within[..], &[1, 2, 4].map(|stride| powers(10.0, stride, &[1.0]))].concat()
            }
        };
        let fitting = choices.into_iter().find(|ticks| ticks.len() <= MAX_TICKS + 1);
        fitting.filter(|ticks| ticks.len() >= 3).unwrap_or_else(|| {
            let (Range { start, end }, base) = (self.range(), 1024_f64);
            let power = if *kind == Ticks::Bytes { (end / 4.0).log(base).floor() } else { 0.0 };
            let unit = base.powf(power.max(0.0));
            let even = RangedCoordf64::from(start / unit..end / unit).key_points(MAX_TICKS + 1);
            // The sum turns a negative zero into zero.
            even.into_iter().map(|value| value * unit + 0.0).collect()
        })
    }
}

impl Ranged for Scale {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    /// A value beyond an end is placed at that end.
    fn map(&self, value: &f64, (start, end): (i32, i32)) -> i32 {
        start + (self.place(*value).clamp(0.0, 1.0) * f64::from(end - start)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, _: Hint) -> Vec<f64> {
        self.ticks.iter().map(|tick| tick.0).collect()
    }

    fn range(&self) -> Range<f64> {
        self.value_at(0.0)..self.value_at(1.0)
    }
}

impl ValueFormatter<f64> for Scale {
    fn format_ext(&self, value: &f64) -> String {
        self.ticks.iter().filter(|tick| tick.0 == *value).map(|tick| &*tick.1).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(kind: Ticks, values: &[f64]) -> Vec<String> {
        Scale::new(&Axis::new("", kind), values.iter().copied())
            .ticks
            .into_iter()
            .map(|tick| tick.1)
            .collect()
    }

    #[test]
    fn ticks_are_round_and_carry_units() {
        let sizes: Vec<f64> = (16..=24).map(|power| 2_f64.powi(power)).collect();
        assert_eq!(labels(Ticks::Bytes, &sizes), ["64 KiB", "256 KiB", "1 MiB", "4 MiB", "16 MiB"]);
        assert_eq!(labels(Ticks::Decades, &[0.4, 12.0]), ["0.5", "1", "2", "5", "10"]);
        assert_eq!(labels(Ticks::Decades, &[1.0, 1.01]), ["0.9", "1", "1.1", "1.2"]);
    }

    #[test]
    fn zeros_get_no_negative_ticks() {
        assert_eq!(labels(Ticks::Linear, &[0.0]), ["0", "0.2", "0.4", "0.6", "0.8", "1"]);
    }

    #[test]
    fn a_logarithmic_axis_leaves_out_what_it_cannot_show() {
        let axis = Axis::new("", Ticks::Decades);
        let scale = Scale::new(&axis, [0.0, f64::NAN, -1.0, 5.0].into_iter());
        assert!(!scale.shows(0.0) && (scale.place(5.0) - 0.5).abs() < 1e-9);
    }
}
