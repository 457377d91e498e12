//! Positions and draws the parts of a figure. The legend goes below the panels, so it never covers
//! data.

use anyhow::Result;
use plotters::prelude::{Color, DrawingBackend, RGBColor};

use crate::canvas::{Align, Canvas, INK, Place, fitted, text_width};
use crate::scale::Scale;
use crate::{Curve, DataPoint, Figure, MAX_CURVES, Panel, Ticks};

/// The Okabe-Ito palette, whose colours are distinguishable with every common kind of colour
/// blindness. Its yellow is darkened so that it shows on white.
const PALETTE: [RGBColor; MAX_CURVES] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
    RGBColor(170, 160, 30),
];
const GREY: RGBColor = RGBColor(110, 110, 110);
const GRID: RGBColor = RGBColor(228, 228, 228);

const TITLE: f64 = 18.0;
const TEXT: f64 = 14.0;
const SMALL: f64 = 12.5;
const LINE: f64 = 19.0;
const MARGIN: f64 = 14.0;
const GAP: f64 = 22.0;
const SWATCH: f64 = 26.0;
const LABEL_GAP: f64 = 8.0;
/// The maximum width of a row of panels that have been widened to fit their category labels.
const WIDEST: f64 = 1280.0;

pub struct Layout<'a> {
    figure: &'a Figure,
    x: Scale<'a>,
    y: Scale<'a>,
    columns: usize,
    /// The width and height of one panel's plotting area.
    panel: Place,
    left: f64,
    subtitle: Vec<String>,
    /// The first curve of each name, and its place below the panels.
    legend: Vec<(&'a Curve, Place)>,
}

fn wrapped(text: &str, room: f64) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut().filter(|line| text_width(&format!("{line} {word}"), SMALL) <= room) {
            Some(line) => *line = format!("{line} {word}"),
            None => lines.push(fitted(word, SMALL, room)),
        }
    }
    lines
}

/// Returns the number of panels in a row, and the width and height of each plotting area.
fn arrangement(figure: &Figure, x: &Scale) -> (usize, Place) {
    let usual = match figure.panels.len() {
        0 | 1 => 1,
        2 | 4 => 2,
        _ => 3,
    };
    let columns = figure.columns.unwrap_or(usual);
    let (width, height) = match columns {
        1 => (520.0, 320.0),
        2 => (380.0, 250.0),
        _ => (300.0, 220.0),
    };
    if !matches!(figure.x.ticks, Ticks::Categories(_)) {
        return (columns, (width, height));
    }
    let labels = x.ticks();
    let widest = labels.iter().map(|tick| text_width(&tick.1, SMALL)).fold(0.0, f64::max);
    let width = ((widest + LABEL_GAP + 2.0) * labels.len() as f64).clamp(width, WIDEST);
    (columns.min((WIDEST / width) as usize), (width, height))
}

impl<'a> Layout<'a> {
    pub fn new(figure: &'a Figure) -> Self {
        let points = || figure.curves().flat_map(|curve| &curve.points);
        let x = Scale::new(&figure.x.ticks, points().map(|point| point.x));
        let heights = points()
            .filter(|point| x.shows(point.x))
            .flat_map(|point| [point.low, point.y, point.high]);
        let y = Scale::new(&figure.y.ticks, heights.chain(figure.reference));
        let (columns, panel) = arrangement(figure, &x);
        let widest_tick =
            y.ticks().iter().map(|tick| text_width(&tick.1, SMALL)).fold(0.0, f64::max);
        let left = MARGIN + LINE + widest_tick + 12.0;
        let mut layout =
            Self { figure, x, y, columns, panel, left, subtitle: Vec::new(), legend: Vec::new() };
        let room = layout.room();
        layout.subtitle = wrapped(&figure.subtitle, room);

        let mut named: Vec<&Curve> = Vec::new();
        for curve in figure.curves() {
            named.extend(named.iter().all(|known| known.name != curve.name).then_some(curve));
        }
        named.sort_by_key(|curve| curve.is_limit);
        let mut next = (0.0, 0.0);
        for curve in named {
            let width = SWATCH + 6.0 + text_width(&curve.name, TEXT);
            if next.0 > 0.0 && next.0 + width > room {
                next = (0.0, next.1 + LINE);
            }
            layout.legend.push((curve, next));
            next.0 += width + GAP;
        }
        layout
    }

    /// The width of a full row of panels, including the gaps between them.
    fn room(&self) -> f64 {
        self.columns as f64 * (self.panel.0 + GAP) - GAP
    }

    /// The top left corner of the plotting area of the panel with this index.
    fn corner(&self, index: usize) -> Place {
        let heading =
            if self.figure.panels.iter().all(|panel| panel.title.is_empty()) { 0.0 } else { LINE };
        let top = MARGIN + LINE * (1.5 + self.subtitle.len() as f64) + heading;
        let (row, column) = ((index / self.columns) as f64, (index % self.columns) as f64);
        (
            self.left + column * (self.panel.0 + GAP),
            top + row * (self.panel.1 + heading + 1.5 * LINE),
        )
    }

    /// The vertical position of the centre of the x axis's label.
    fn footer(&self) -> f64 {
        self.corner(self.figure.panels.len().saturating_sub(1)).1 + self.panel.1 + 1.8 * LINE
    }

    pub fn size(&self) -> (u32, u32) {
        let named = self.legend.iter().filter(|(curve, _)| !curve.name.is_empty());
        let legend = named.map(|(_, place)| place.1 + 1.4 * LINE).fold(0.0, f64::max);
        ((self.left + self.room() + 2.0 * MARGIN) as u32, (self.footer() + legend + LINE) as u32)
    }

    pub fn draw<B: DrawingBackend>(&self, canvas: &Canvas<B>) -> Result<()> {
        let (figure, footer) = (self.figure, self.footer());
        let title = fitted(&figure.title, TITLE, self.room());
        canvas.text(&title, (self.left, MARGIN + 6.0), TITLE, Align::Left, INK)?;
        for (row, line) in self.subtitle.iter().enumerate() {
            let place = (self.left, MARGIN + 9.0 + LINE * (row + 1) as f64);
            canvas.text(line, place, SMALL, Align::Left, GREY)?;
        }
        let middle = (self.corner(0).1 + footer - 1.8 * LINE) / 2.0;
        canvas.text(&figure.y.label, (MARGIN + 5.0, middle), TEXT, Align::Vertical, INK)?;
        let middle = (self.left + self.room() / 2.0, footer);
        canvas.text(&figure.x.label, middle, TEXT, Align::Centre, INK)?;
        for (index, panel) in figure.panels.iter().enumerate() {
            self.draw_panel(canvas, index, panel)?;
        }
        for &(curve, (x, y)) in self.legend.iter().filter(|(curve, _)| !curve.name.is_empty()) {
            let (x, y) = (self.left + x, footer + 1.4 * LINE + y);
            self.stroke(canvas, curve, &[(x, y), (x + SWATCH, y)], &[(x + SWATCH / 2.0, y)])?;
            let name = fitted(&curve.name, TEXT, self.room() - SWATCH);
            canvas.text(&name, (x + SWATCH + 6.0, y), TEXT, Align::Left, INK)?;
        }
        Ok(())
    }

    fn style_of(&self, curve: &Curve) -> usize {
        self.legend.iter().position(|(known, _)| known.name == curve.name).unwrap_or(0) % MAX_CURVES
    }

    fn stroke<B: DrawingBackend>(
        &self,
        canvas: &Canvas<B>,
        curve: &Curve,
        path: &[Place],
        markers: &[Place],
    ) -> Result<()> {
        if curve.is_limit {
            let short =
                [-8.0, 8.0].map(|reach| path.first().map_or((0.0, 0.0), |&(x, y)| (x + reach, y)));
            return canvas.dashed(if path.len() == 1 { &short } else { path }, 1.5, GREY);
        }
        let style = self.style_of(curve);
        canvas.line(path, 1.5, PALETTE[style])?;
        let radius = if markers.len() > 25 { 1.8 } else { 3.2 };
        markers.iter().try_for_each(|&place| canvas.marker(style, place, radius, PALETTE[style]))
    }

    fn draw_panel<B: DrawingBackend>(
        &self,
        canvas: &Canvas<B>,
        index: usize,
        panel: &Panel,
    ) -> Result<()> {
        let ((left, top), (width, height)) = (self.corner(index), self.panel);
        let (right, bottom) = (left + width, top + height);
        let across = |x: f64| left + self.x.place(x) * width;
        let up = |y: f64| bottom - self.y.place(y) * height;
        let title = fitted(&panel.title, TEXT, width);
        canvas.text(&title, (left + width / 2.0, top - 10.0), TEXT, Align::Centre, INK)?;

        let mut free_from = f64::MIN;
        let (ticks, is_categorical) =
            (self.x.ticks(), matches!(self.figure.x.ticks, Ticks::Categories(_)));
        let slot = width / ticks.len() as f64;
        for (value, label) in ticks {
            let room = if is_categorical { slot - LABEL_GAP - 1.0 } else { width / 3.0 };
            let label = fitted(&label, SMALL, room);
            let (x, reach) = (across(value), text_width(&label, SMALL) / 2.0);
            if x - reach >= free_from && x + reach <= right + GAP && x - reach >= left - GAP {
                canvas.line(&[(x, top), (x, bottom)], 0.75, GRID)?;
                canvas.text(&label, (x, bottom + 11.0), SMALL, Align::Centre, INK)?;
                free_from = x + reach + LABEL_GAP;
            }
        }
        for (value, label) in self.y.ticks() {
            canvas.line(&[(left, up(value)), (right, up(value))], 0.75, GRID)?;
            if index.is_multiple_of(self.columns) {
                canvas.text(&label, (left - 6.0, up(value)), SMALL, Align::Right, INK)?;
            }
        }
        canvas.line(&[(left, top), (left, bottom), (right, bottom)], 0.75, GREY)?;
        for level in self.figure.reference.iter().map(|&level| up(level)) {
            canvas.line(&[(left, level), (right, level)], 1.0, GREY)?;
        }
        for x in panel.marks.iter().map(|&mark| across(mark)) {
            canvas.dashed(&[(x, top), (x, bottom)], 1.0, INK)?;
        }

        let pieces = || {
            panel
                .curves
                .iter()
                .flat_map(|curve| self.pieces(curve).into_iter().map(move |points| (curve, points)))
        };
        for (curve, points) in pieces().filter(|(curve, _)| !curve.is_limit) {
            let colour = PALETTE[self.style_of(curve)];
            if let [only] = points[..] {
                canvas.line(
                    &[only.low, only.high].map(|y| (across(only.x), up(y))),
                    1.0,
                    colour,
                )?;
            } else if points.iter().any(|point| point.low < point.high) {
                let upper = points.iter().map(|point| (across(point.x), up(point.high)));
                let lower = points.iter().rev().map(|point| (across(point.x), up(point.low)));
                canvas.area(upper.chain(lower), colour.mix(0.16))?;
            }
        }
        for (curve, points) in pieces() {
            let path: Vec<Place> =
                points.iter().map(|point| (across(point.x), up(point.y))).collect();
            self.stroke(canvas, curve, &path, &path)?;
        }
        Ok(())
    }

    /// Splits the visible points of a curve into the sequences that a line joins. On a categorical
    /// x axis each point stands alone, and is shifted sideways so that it does not cover the points
    /// of other curves.
    fn pieces(&self, curve: &Curve) -> Vec<Vec<DataPoint>> {
        let is_shown = |point: &DataPoint| self.x.shows(point.x) && self.y.shows(point.y);
        let shown = curve.points.iter().copied().filter(is_shown);
        if !matches!(self.figure.x.ticks, Ticks::Categories(_)) {
            return vec![shown.collect()];
        }
        let aside = 0.6
            * ((self.style_of(curve) as f64 + 0.5) / self.legend.len().min(MAX_CURVES) as f64
                - 0.5);
        shown.map(|point| vec![DataPoint { x: point.x + aside, ..point }]).collect()
    }
}
