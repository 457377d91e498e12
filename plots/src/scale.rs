//! Maps data values to positions along an axis, and chooses round tick values and their labels.

use halobench_model::human_bytes;

use crate::{Axis, Ticks};

const MAX_TICKS: usize = 6;
/// The share of an axis that stays free at each end.
const PADDING: f64 = 0.05;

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
pub struct Scale<'a> {
    axis: &'a Axis,
    is_logarithmic: bool,
    /// The distinct values, in rising order.
    values: Vec<f64>,
    /// The two ends of the axis. On a logarithmic axis these are the logarithms of the values.
    ends: [f64; 2],
}

impl<'a> Scale<'a> {
    pub fn new(axis: &'a Axis, values: impl Iterator<Item = f64>) -> Self {
        let (kind, [least, most]) = (&axis.ticks, axis.range);
        let has_names = matches!(kind, Ticks::Names(_) | Ticks::Categories(_));
        let reaches_zero = axis.range.iter().flatten().any(|&end| end <= 0.0);
        let is_linear =
            has_names || reaches_zero || axis.is_linear.unwrap_or(*kind == Ticks::Linear);
        let mut scale =
            Self { axis, is_logarithmic: !is_linear, values: Vec::new(), ends: [0.0, 1.0] };
        let is_within = |value: &f64| {
            least.is_none_or(|end| *value >= end) && most.is_none_or(|end| *value <= end)
        };
        let values = values.filter(is_within).chain(least).chain(most);
        scale.values = values.filter(|&value| scale.shows(value)).collect();
        scale.values.sort_by(f64::total_cmp);
        scale.values.dedup();
        if let (Some(&first), Some(&last)) = (scale.values.first(), scale.values.last()) {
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
            let middle = if is_linear && !has_names && scale.values == [0.0] {
                0.5
            } else {
                (low + high) / 2.0
            };
            scale.ends = [middle - reach, middle + reach];
            if !has_names {
                scale.ends =
                    [least.map_or(scale.ends[0], |_| low), most.map_or(scale.ends[1], |_| high)];
            }
        }
        scale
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
        (-1e-9..=1.0 + 1e-9).contains(&self.unclamped_place(value))
    }

    /// The position of `value`, from 0 at the start of the axis to 1 at its end.
    pub fn unclamped_place(&self, value: f64) -> f64 {
        (self.transform(value) - self.ends[0]) / (self.ends[1] - self.ends[0])
    }

    /// As [`Self::unclamped_place`], but a value beyond an end is placed at that end.
    pub fn place(&self, value: f64) -> f64 {
        let place = self.unclamped_place(value);
        if place.is_nan() { 0.0 } else { place.clamp(0.0, 1.0) }
    }

    pub fn ticks(&self) -> Vec<(f64, String)> {
        let text = |value: f64| match &self.axis.ticks {
            Ticks::Bytes => human_bytes(value as u64),
            Ticks::Counts if value.fract() == 0.0 => format!("{value}"),
            Ticks::Names(names) | Ticks::Categories(names) => {
                names.get(value as usize).cloned().unwrap_or_default()
            }
            Ticks::Counts | Ticks::Decades | Ticks::Linear => tick_text(value),
        };
        self.tick_values().into_iter().map(|value| (value, text(value))).collect()
    }

    fn tick_values(&self) -> Vec<f64> {
        let within = |candidates: Vec<f64>| -> Vec<f64> {
            candidates.into_iter().filter(|&value| self.contains(value)).collect()
        };
        let powers = |base: f64, stride: i32, steps: &[f64]| {
            let each = (-30..64)
                .filter(|power| power % stride == 0)
                .flat_map(|power| steps.iter().map(move |step| step * base.powi(power)));
            within(each.collect())
        };
        let few = |ticks: &Vec<f64>| ticks.len() <= MAX_TICKS + 1;
        let ticks = match &self.axis.ticks {
            Ticks::Names(_) | Ticks::Categories(_) => return self.values.clone(),
            _ if !self.is_logarithmic => None,
            Ticks::Bytes | Ticks::Counts if self.values.len() < MAX_TICKS - 1 => {
                return self.values.clone();
            }
            Ticks::Bytes | Ticks::Counts => {
                [1, 2, 5, 10].map(|stride| powers(2.0, stride, &[1.0])).into_iter().find(few)
            }
            Ticks::Decades | Ticks::Linear => {
                let choices = [
                    (1, &[1.0, 2.0, 5.0][..]),
                    (1, &[1.0, 3.0]),
                    (1, &[1.0]),
                    (2, &[1.0]),
                    (4, &[1.0]),
                ];
                choices.map(|(stride, steps)| powers(10.0, stride, steps)).into_iter().find(few)
            }
        };
        ticks.filter(|ticks| ticks.len() >= 3).unwrap_or_else(|| within(self.even_ticks()))
    }

    fn even_ticks(&self) -> Vec<f64> {
        let [low, high] = self.ends.map(|end| if self.is_logarithmic { end.exp() } else { end });
        let rough = (high - low) / MAX_TICKS as f64;
        let steps = [1.0, 2.0, 5.0, 10.0].map(|step| step * 10_f64.powf(rough.log10().floor()));
        let step = steps.into_iter().find(|&step| step >= rough).unwrap_or(rough);
        let step = if self.axis.ticks == Ticks::Bytes {
            2_f64.powf(rough.log2().ceil()).max(1.0)
        } else {
            step
        };
        (0..=MAX_TICKS + 1).map(|index| ((low / step).floor() + index as f64) * step).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(kind: Ticks, values: &[f64]) -> Vec<String> {
        Scale::new(&Axis::new("", kind), values.iter().copied())
            .ticks()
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
