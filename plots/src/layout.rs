//! Positions the parts of a figure. The legend goes below the panels, so it never covers data.

use anyhow::Result;
use itertools::Itertools;
use plotters::style::text_anchor::HPos;

use crate::canvas::{Canvas, POINTS_PER_PIXEL, Place, font, picture};
use crate::font::{text_width, widest, wrapped};
use crate::panel::Painter;
use crate::scale::Scale;
use crate::style::{GREY, INK, LINE, SMALL, TEXT, TITLE};
use crate::{Axis, Figure, Picture};

const MARGIN: f64 = 8.0;
const GAP: f64 = 22.0;
/// The maximum width of a row of panels that have been widened to fit their category labels.
const WIDEST: f64 = 1280.0;
/// On paper, panels go into more rows rather than get narrower than this.
const NARROWEST: f64 = 150.0;

fn widest_label(scale: &Scale) -> f64 {
    widest(scale.ticks.iter().map(|tick| &tick.1), SMALL)
}

/// Returns the number of panels in a row, and the width and height of each plotting area. `room` is
/// the width of a row, if that is given.
fn arrangement(figure: &Figure, x: &Scale, room: Option<f64>) -> (usize, Place) {
    let usual = match figure.panels.len() {
        0 | 1 => 1,
        2 | 4 => 2,
        _ => 3,
    };
    let columns = figure.columns.unwrap_or(usual);
    if let Some(room) = room {
        let columns = columns.min(((room + GAP) / (NARROWEST + GAP)) as usize).max(1);
        let width = (room + GAP) / columns as f64 - GAP;
        return (columns, (width, (0.62 * width).max(130.0)));
    }
    let (width, height) = match columns {
        1 => (520.0, 320.0),
        2 => (380.0, 250.0),
        _ => (300.0, 220.0),
    };
    if !x.has_categories {
        return (columns, (width, height));
    }
    let width = ((widest_label(x) + 10.0) * x.ticks.len() as f64).clamp(width, WIDEST);
    (columns.min((WIDEST / width) as usize), (width, height))
}

/// Bars are read by their lengths, so their axis is linear and starts at zero, unless the user says
/// otherwise or the smallest bars would vanish.
fn y_axis(figure: &Figure) -> Axis {
    let heights = || figure.curves().flat_map(|curve| &curve.points).map(|point| point.y);
    let (least, most) = (heights().fold(f64::MAX, f64::min), heights().fold(0.0, f64::max));
    let mut axis = figure.y.clone();
    let is_linear = axis.is_linear.unwrap_or(least <= 0.0 || most <= 100.0 * least);
    if figure.has_bars() && figure.reference.is_none() && least >= 0.0 {
        axis.range[0] = axis.range[0].or(Some(if is_linear { 0.0 } else { least / 2.0 }));
    }
    axis
}

/// Every category gets a label: in several lines, or upright if its words do not fit side by side.
/// Returns the height that they take.
fn categories(canvas: &Canvas, x: &Scale, (left, top): Place, width: f64) -> Result<f64> {
    let (slot, mut height) = (width / x.ticks.len() as f64 - 4.0, 0.0_f64);
    let are_upright = x
        .ticks
        .iter()
        .flat_map(|tick| tick.1.split(' '))
        .any(|word| text_width(word, SMALL) > slot);
    let longest = (widest_label(x) / (slot / LINE).floor().max(1.0) * 1.2).max(160.0);
    for (value, label) in &x.ticks {
        let lines = wrapped(label, SMALL, if are_upright { longest } else { slot });
        let at = (left + x.place(*value) * width, top + 4.0);
        height = height.max(if are_upright {
            canvas.upright(&lines, at, &font(SMALL, INK, HPos::Right))?;
            widest(&lines, SMALL) + 8.0
        } else {
            canvas.paragraph(&lines, at, &font(SMALL, INK, HPos::Center))? - top
        });
    }
    Ok(height)
}

impl Figure {
    pub fn draw(&self) -> Result<Picture> {
        let points = || self.curves().flat_map(|curve| &curve.points);
        let x = Scale::new(&self.x, points().map(|point| point.x));
        let heights = points()
            .filter(|own| x.contains(own.x))
            .flat_map(|own| [own.low, own.y, own.high, own.fitted.map_or(own.y, |line| line.1)]);
        let y = Scale::new(&y_axis(self), heights.chain(self.reference));
        picture(self.appearance.width.is_some(), |canvas| {
            self.lay_out(canvas, Painter { figure: self, x, y })
        })
    }

    fn lay_out(&self, canvas: &Canvas, mut painter: Painter) -> Result<Place> {
        let (whole, mut lines) = (self.appearance.width.map(|points| points / POINTS_PER_PIXEL), 1);
        // The y label's lines narrow the panels, which may make those lower and the label longer.
        let (left, columns, size, y_label) = loop {
            let left = MARGIN + LINE * lines as f64 + widest_label(&painter.y) + 10.0;
            let room = whole.map(|whole| (whole - left - 2.0 * MARGIN).max(40.0));
            let (columns, size) = arrangement(self, &painter.x, room);
            let rows = self.panels.len().div_ceil(columns).max(1) as f64;
            let label = wrapped(&self.y.label, TEXT, rows * size.1 + LINE);
            if label.len() <= lines {
                break (left, columns, size, label);
            }
            lines = label.len();
        };
        let (room, centred) =
            (columns as f64 * (size.0 + GAP) - GAP, font(TEXT, INK, HPos::Center));
        let (width, mut top) = (whole.unwrap_or(left + room + 2.0 * MARGIN), MARGIN);
        for (text, size, colour) in [(&self.title, TITLE, INK), (&self.subtitle, SMALL, GREY)] {
            let lines = wrapped(text, size, width - 2.0 * MARGIN);
            top = canvas.paragraph(&lines, (MARGIN, top), &font(size, colour, HPos::Left))?;
        }
        if !self.has_bars() {
            painter.x.thin_out(size.0);
        }
        let (x, y, mut middles) = (&painter.x, &painter.y, Vec::new());
        for row in self.panels.chunks(columns) {
            let titles = row.iter().map(|panel| wrapped(&panel.title, TEXT, size.0)).collect_vec();
            top += 6.0 + LINE * titles.iter().map(Vec::len).max().unwrap_or(0) as f64;
            let mut below = if self.has_bars() { 0.0 } else { LINE + 4.0 };
            for (index, (panel, title)) in (0..).map(f64::from).zip(row.iter().zip(&titles)) {
                let start = left + index * (size.0 + GAP);
                let above = (start + size.0 / 2.0, top - 2.0 - LINE * title.len() as f64);
                canvas.paragraph(title, above, &centred)?;
                let labels = (
                    if index == 0.0 { left } else { 0.0 },
                    if self.has_bars() { 0.0 } else { below },
                );
                canvas.chart((start, top), size, labels, [x, y], |chart| {
                    painter.draw(chart, panel)
                })?;
                if self.has_bars() {
                    below = categories(canvas, x, (start, top + size.1), size.0)?;
                }
            }
            middles.push(top + size.1 / 2.0);
            top += size.1 + below;
        }
        let middle = middles.iter().sum::<f64>() / middles.len() as f64;
        canvas.upright(&y_label, (MARGIN + LINE * (lines as f64 / 2.0 - 0.1), middle), &centred)?;
        top = canvas.paragraph(
            &wrapped(&self.x.label, TEXT, room),
            (left + room / 2.0, top),
            &centred,
        )?;
        let start = if whole.is_some() { MARGIN } else { left };
        top = canvas.legend(&painter.legend(), (start, top + 6.0), width - start - MARGIN)?;
        let notes = self.notes.iter().flat_map(|note| wrapped(note, SMALL, width - 2.0 * MARGIN));
        Ok((
            width,
            canvas.paragraph(
                &notes.collect_vec(),
                (MARGIN, top),
                &font(SMALL, GREY, HPos::Left),
            )? + 2.0,
        ))
    }
}
