//! Positions the parts of a figure, and draws its text. The legend goes below the panels, so it never
//! covers data.

use crate::drawing::{Align, Drawing, Place};
use crate::font::{text_width, wrapped};
use crate::panel::{Frame, Legend};
use crate::scale::Scale;
use crate::style::{GREY, INK, LINE, SMALL, TEXT, TITLE};
use crate::{Axis, Figure};

const MARGIN: f64 = 8.0;
const GAP: f64 = 22.0;
const SWATCH: f64 = 32.0;
const LABEL_GAP: f64 = 8.0;
/// The maximum width of a row of panels that have been widened to fit their category labels.
const WIDEST: f64 = 1280.0;
/// On paper, panels go into more rows rather than get narrower than this.
const NARROWEST: f64 = 150.0;
/// With this, the smallest text on paper has a little over 7 points.
const POINTS_PER_UNIT: f64 = 0.57;

fn widest<'a>(labels: impl IntoIterator<Item = &'a (f64, String)>) -> f64 {
    labels.into_iter().map(|tick| text_width(&tick.1, SMALL)).fold(0.0, f64::max)
}

/// Returns the number of panels in a row, and the width and height of each plotting area. `room` is
/// the width of a row, if that is given.
fn arrangement(figure: &Figure, x: &Scale, room: Option<f64>) -> (usize, Place) {
    let usual = match figure.panels.len() {
        0 | 1 => 1,
        2 | 4 => 2,
        _ => 3,
    };
    let (columns, labels) = (figure.columns.unwrap_or(usual), x.ticks());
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
    if !figure.has_bars() {
        return (columns, (width, height));
    }
    let width = ((widest(&labels) + LABEL_GAP + 2.0) * labels.len() as f64).clamp(width, WIDEST);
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

/// The labels of the x axis. Every category gets one, turned upright if they do not fit side by side.
struct XLabels {
    /// Each value with the lines of its label.
    ticks: Vec<(f64, Vec<String>)>,
    are_vertical: bool,
    height: f64,
}

impl XLabels {
    fn new(figure: &Figure, x: &Scale, width: f64) -> Self {
        let all = x.ticks();
        let slot = width / all.len() as f64 - LABEL_GAP / 2.0;
        let words = all.iter().flat_map(|tick| tick.1.split(' '));
        let are_vertical =
            figure.has_bars() && words.map(|word| text_width(word, SMALL)).any(|word| word > slot);
        let room = match (are_vertical, figure.has_bars()) {
            (true, _) => (widest(&all) / (slot / SMALL).floor().max(1.0) * 1.2).max(160.0),
            (_, true) => slot,
            _ => f64::MAX,
        };
        let mut free_from = f64::MIN;
        let fits = |(value, label): &&(f64, String)| {
            let (middle, reach) = (x.place(*value) * width, text_width(label, SMALL) / 2.0);
            let fits = middle - reach >= free_from.max(-GAP / 2.0 - 3.0)
                && middle + reach <= width + GAP / 2.0 + 3.0;
            free_from = if fits { middle + reach + LABEL_GAP } else { free_from };
            fits || figure.has_bars()
        };
        let ticks = Vec::from_iter(
            all.iter().filter(fits).map(|tick| (tick.0, wrapped(&tick.1, SMALL, room))),
        );
        let height = match are_vertical {
            true => {
                ticks
                    .iter()
                    .flat_map(|tick| &tick.1)
                    .map(|line| text_width(line, SMALL))
                    .fold(0.0, f64::max)
                    + 8.0
            }
            false => {
                ticks.iter().map(|tick| tick.1.len()).max().unwrap_or(1) as f64 * (SMALL + 2.0)
                    + 6.0
            }
        };
        Self { ticks, are_vertical, height }
    }

    fn draw(&self, drawing: &mut Drawing, frame: &Frame) {
        let bottom = frame.corner.1 + frame.size.1;
        for (value, lines) in &self.ticks {
            for (index, line) in (0..).map(f64::from).zip(lines) {
                let x = frame.across(*value);
                match self.are_vertical {
                    true => {
                        let aside = (index - (lines.len() - 1) as f64 / 2.0) * SMALL;
                        drawing.vertical_text(
                            line,
                            (x + aside, bottom + 5.0),
                            SMALL,
                            Align::Right,
                            INK,
                        );
                    }
                    false => drawing.text(
                        line,
                        (x, bottom + 11.0 + index * (SMALL + 2.0)),
                        SMALL,
                        Align::Centre,
                        INK,
                    ),
                }
            }
        }
    }
}

/// Writes `lines` from the height `top` down, and returns the height below them.
fn paragraph(
    drawing: &mut Drawing,
    lines: &[String],
    (x, top): Place,
    (size, align, colour): (f64, Align, [u8; 3]),
) -> f64 {
    let distance = LINE.max(1.25 * size);
    for (index, line) in (0..).map(f64::from).zip(lines) {
        drawing.text(line, (x, top + (index + 0.5) * distance), size, align, colour);
    }
    top + lines.len() as f64 * distance
}

fn draw_legend(drawing: &mut Drawing, legend: &Legend, (left, mut top): Place, room: f64) -> f64 {
    let (mut x, mut bottom) = (0.0, top);
    for curve in legend.curves.iter().filter(|curve| !curve.name.is_empty()) {
        let width = SWATCH + 6.0 + text_width(&curve.name, TEXT);
        if x > 0.0 && x + width > room {
            (x, top) = (0.0, bottom);
        }
        legend.swatch(drawing, curve, (left + x, top + LINE / 2.0), SWATCH);
        let lines = wrapped(&curve.name, TEXT, room - SWATCH - 6.0);
        bottom =
            paragraph(drawing, &lines, (left + x + SWATCH + 6.0, top), (TEXT, Align::Left, INK));
        x += width + GAP * 0.7;
    }
    bottom
}

impl Figure {
    pub fn draw(&self) -> Drawing {
        let points = || self.curves().flat_map(|curve| &curve.points);
        let (x, y_axis) = (Scale::new(&self.x, points().map(|point| point.x)), y_axis(self));
        let heights = points()
            .filter(|point| x.contains(point.x))
            .flat_map(|point| [point.low, point.y, point.high]);
        let y = Scale::new(&y_axis, heights.chain(self.reference));
        let whole = self.appearance.width.map(|points| points / POINTS_PER_UNIT);

        // The y label's lines narrow the panels, which may make those lower and the label longer.
        let mut label_lines = 1;
        let (left, columns, size, y_label) = loop {
            let left = MARGIN + LINE * label_lines as f64 + widest(&y.ticks()) + 10.0;
            let (columns, size) =
                arrangement(self, &x, whole.map(|whole| (whole - left - 2.0 * MARGIN).max(40.0)));
            let rows = self.panels.len().div_ceil(columns).max(1) as f64;
            let label = wrapped(&self.y.label, TEXT, rows * size.1 + LINE);
            if label.len() <= label_lines {
                break (left, columns, size, label);
            }
            label_lines = label.len();
        };
        let room = columns as f64 * (size.0 + GAP) - GAP;
        let width = whole.unwrap_or(left + room + 2.0 * MARGIN);
        let mut drawing = Drawing::new((width, 0.0), whole.map(|_| POINTS_PER_UNIT));

        let mut top = MARGIN;
        for (text, size, colour) in [(&self.title, TITLE, INK), (&self.subtitle, SMALL, GREY)] {
            let lines = wrapped(text, size, width - 2.0 * MARGIN);
            top = paragraph(&mut drawing, &lines, (MARGIN, top), (size, Align::Left, colour));
        }
        let (legend, labels, mut plots_top) =
            (Legend::of(self), XLabels::new(self, &x, size.0), None);
        let x_ticks = Vec::from_iter(labels.ticks.iter().map(|tick| tick.0));
        for row in self.panels.chunks(columns) {
            let titles =
                Vec::from_iter(row.iter().map(|panel| wrapped(&panel.title, TEXT, size.0)));
            top += 6.0 + LINE * titles.iter().map(Vec::len).max().unwrap_or(0) as f64;
            plots_top.get_or_insert(top);
            for (index, (panel, title)) in row.iter().zip(&titles).enumerate() {
                let corner = (left + index as f64 * (size.0 + GAP), top);
                let frame = Frame { corner, size, x: &x, y: &y, legend: &legend };
                let above = (corner.0 + size.0 / 2.0, top - 2.0 - LINE * title.len() as f64);
                paragraph(&mut drawing, title, above, (TEXT, Align::Centre, INK));
                frame.draw(&mut drawing, panel, &x_ticks);
                labels.draw(&mut drawing, &frame);
                for (value, label) in y.ticks().iter().filter(|_| index == 0) {
                    drawing.text(label, (left - 5.0, frame.up(*value)), SMALL, Align::Right, INK);
                }
            }
            top += size.1 + labels.height;
        }
        let middle = (plots_top.unwrap_or(top) + top - labels.height) / 2.0;
        for (index, line) in (0..).map(f64::from).zip(&y_label) {
            drawing.vertical_text(
                line,
                (MARGIN + (index + 0.4) * LINE, middle),
                TEXT,
                Align::Centre,
                INK,
            );
        }
        let x_label = wrapped(&self.x.label, TEXT, room);
        top =
            paragraph(&mut drawing, &x_label, (left + room / 2.0, top), (TEXT, Align::Centre, INK));
        let legend_left = if whole.is_some() { MARGIN } else { left };
        top = draw_legend(
            &mut drawing,
            &legend,
            (legend_left, top + 4.0),
            width - legend_left - MARGIN,
        );
        drawing.size.1 = (top + MARGIN / 2.0) * drawing.points_per_unit.unwrap_or(1.0);
        drawing
    }
}
