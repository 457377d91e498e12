//! One picture of many points' ratios with their intervals: a row for each, the worst at the top.

use crate::drawing::{Align, Drawing, rectangle};
use crate::font::{text_width, wrapped};
use crate::scale::Scale;
use crate::style::{GREY, GRID, INK, LINE, SMALL, TEXT};
use crate::{Axis, Ticks, Tone};

/// It is narrow, so that its text can still be read on a phone.
const WIDTH: f64 = 500.0;
const ROW: f64 = 14.5;
/// More rows than this share the same height, and have no labels.
const MAX_LABELLED: usize = 32;
const MAX_LABEL_WIDTH: f64 = 260.0;
/// An interval is drawn out to this factor beyond all ratios, so that a wide one does not squeeze them.
const REACH: f64 = 2.0;

#[derive(Clone, Debug)]
pub struct Ratio {
    pub label: String,
    /// The ratio between the ends of its interval, or the word for why there is none.
    pub value: Result<[f64; 3], String>,
    pub tone: Tone,
}

#[derive(Clone, Debug)]
pub struct RatioPlot {
    pub title: String,
    /// The keys whose values make up the labels.
    pub label_heading: String,
    pub margin: f64,
    pub ratios: Vec<Ratio>,
}

impl RatioPlot {
    pub fn draw(&self) -> Drawing {
        let mut rows = Vec::from_iter(&self.ratios);
        let height_of = |row: &Ratio| row.value.as_ref().map_or(f64::MAX, |value| value[1]);
        rows.sort_by(|a, b| height_of(b).total_cmp(&height_of(a)));
        let values = || rows.iter().filter_map(|row| row.value.clone().ok());
        let band = [1.0 / (1.0 + self.margin), 1.0 + self.margin];
        let least = values().map(|value| value[1]).fold(band[0], f64::min) / REACH;
        let most = values().map(|value| value[1]).fold(band[1], f64::max) * REACH;
        let axis = Axis::new("", Ticks::Decades);
        let scale =
            Scale::new(&axis, values().flatten().map(|value| value.clamp(least, most)).chain(band));

        let labels = rows.iter().map(|row| &row.label).chain([&self.label_heading]);
        let label_width = labels.map(|label| text_width(label, SMALL)).fold(0.0, f64::max);
        let has_labels = rows.len() <= MAX_LABELLED && label_width <= MAX_LABEL_WIDTH;
        let (left, right) = (if has_labels { label_width + 14.0 } else { 14.0 }, WIDTH - 14.0);
        let title = wrapped(&self.title, TEXT, WIDTH - 8.0);
        let top = (title.len() + 1) as f64 * LINE + 6.0;
        let row_height = (ROW * MAX_LABELLED as f64 * 0.8 / rows.len() as f64)
            .clamp(if has_labels { ROW } else { 0.0 }, 24.0);
        let bottom = top + row_height * rows.len() as f64 + 4.0;
        let across = |value: f64| left + scale.place(value) * (right - left);

        let mut drawing = Drawing::new((WIDTH, bottom + 3.0 * LINE + 6.0), None);
        for (index, line) in (0..).map(f64::from).zip(&title) {
            drawing.text(line, (4.0, (index + 0.6) * LINE), TEXT, Align::Left, INK);
        }
        match has_labels {
            true => drawing.text(
                &self.label_heading,
                (left - 8.0, top - 9.0),
                SMALL,
                Align::Right,
                GREY,
            ),
            false => drawing.text(
                &format!("{} points, the worst first", rows.len()),
                (4.0, top - 9.0),
                SMALL,
                Align::Left,
                GREY,
            ),
        }
        drawing.area(
            &rectangle((across(band[0]), top - 2.0), (across(band[1]), bottom))[..4],
            GREY,
            true,
        );
        let mut free_from = 0.0;
        for (value, label) in scale.ticks() {
            let (x, reach) = (across(value), text_width(&label, SMALL) / 2.0);
            drawing.line(&[(x, top - 2.0), (x, bottom)], 0.75, GRID);
            if x - reach > free_from {
                drawing.text(&label, (x, bottom + 10.0), SMALL, Align::Centre, INK);
                free_from = x + reach + 4.0;
            }
        }
        drawing.line(&[(across(1.0), top - 2.0), (across(1.0), bottom)], 1.0, INK);
        drawing.text("← faster", (left, bottom + 1.5 * LINE), SMALL, Align::Left, INK);
        drawing.text("slower →", (right, bottom + 1.5 * LINE), SMALL, Align::Right, INK);
        for (index, row) in (0..).map(f64::from).zip(&rows) {
            let (y, pen) = (top + (index + 0.5) * row_height, row.tone.pen());
            if has_labels {
                drawing.text(&row.label, (left - 8.0, y), SMALL, Align::Right, INK);
            }
            match &row.value {
                Ok([low, ratio, high]) => {
                    drawing.line(
                        &[(across(*low), y), (across(*high), y)],
                        row_height.clamp(0.5, 1.5),
                        pen.colour,
                    );
                    pen.mark(&mut drawing, (across(*ratio), y), (row_height / 3.0).clamp(1.3, 3.4));
                }
                Err(word) if row_height >= SMALL => {
                    drawing.text(word, (right, y), SMALL, Align::Right, pen.colour)
                }
                Err(_) => drawing.line(&[(left, y), (right, y)], row_height.max(1.0), pen.colour),
            }
        }
        let (mut x, y) = (8.0, bottom + 2.6 * LINE);
        for (tone, name) in [
            (Tone::Bad, "slower"),
            (Tone::Good, "faster"),
            (Tone::Plain, "same"),
            (Tone::Faint, "inconclusive"),
        ] {
            tone.pen().mark(&mut drawing, (x, y), 3.4);
            drawing.text(name, (x + 8.0, y), SMALL, Align::Left, INK);
            x += text_width(name, SMALL) + 26.0;
        }
        drawing.area(&rectangle((x - 4.0, y - 6.0), (x + 12.0, y + 6.0))[..4], GREY, true);
        drawing.text(
            &format!("{}% margin", (self.margin * 1e3).round() / 10.0),
            (x + 16.0, y),
            SMALL,
            Align::Left,
            INK,
        );
        drawing
    }
}
