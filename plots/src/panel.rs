//! Draws the grid and the data of one panel.

use crate::drawing::{Drawing, Place, rectangle};
use crate::scale::Scale;
use crate::style::{GREY, GRID, INK, Pen};
use crate::{Curve, DataPoint, Figure, Panel};

const STROKE: f64 = 1.5;
/// The share of a category's width that its bars fill.
const BARS: f64 = 0.8;

/// The curves of a figure by their names, which decide how they are drawn in every panel.
pub struct Legend<'a> {
    /// The first curve of each name. Limits come last.
    pub curves: Vec<&'a Curve>,
    figure: &'a Figure,
}

impl<'a> Legend<'a> {
    pub fn of(figure: &'a Figure) -> Self {
        let mut curves: Vec<&Curve> = Vec::new();
        for curve in figure.curves() {
            curves.extend(curves.iter().all(|known| known.name != curve.name).then_some(curve));
        }
        curves.sort_by_key(|curve| curve.is_limit);
        Self { curves, figure }
    }

    fn index(&self, curve: &Curve) -> usize {
        let mut alike = self.curves.iter().filter(|known| known.is_limit == curve.is_limit);
        alike.position(|known| known.name == curve.name).unwrap_or(0)
    }

    fn pen(&self, curve: &Curve) -> Pen {
        match curve.is_limit {
            true => Pen::of_limit(self.index(curve)),
            false => Pen::of_curve(self.index(curve), self.figure.appearance.is_greyscale),
        }
    }

    /// In grey, a bar also has an outline, and its curve's marker at `mark`.
    fn bar(&self, drawing: &mut Drawing, curve: &Curve, corners: [Place; 2], mark: Place) {
        let (pen, outline) = (self.pen(curve), rectangle(corners[0], corners[1]));
        drawing.area(&outline[..4], pen.fill, false);
        if self.figure.appearance.is_greyscale {
            drawing.line(&outline, 0.75, pen.colour);
            pen.mark(drawing, mark, 2.6);
        }
    }

    /// Draws a sample of `curve`, from `(left, y)` to the right.
    pub fn swatch(&self, drawing: &mut Drawing, curve: &Curve, (left, y): Place, width: f64) {
        let (pen, middle) = (self.pen(curve), (left + width / 2.0, y));
        if self.figure.has_bars() && !curve.is_limit {
            return self.bar(
                drawing,
                curve,
                [(left + 4.0, y - 6.0), (left + width - 4.0, y + 6.0)],
                middle,
            );
        }
        drawing.dashed(&[(left, y), (left + width, y)], STROKE, pen.dashes, pen.colour);
        if !curve.is_limit {
            pen.mark(drawing, middle, 3.2);
        }
    }
}

/// The plotting area of one panel.
pub struct Frame<'a> {
    pub corner: Place,
    pub size: Place,
    pub x: &'a Scale<'a>,
    pub y: &'a Scale<'a>,
    pub legend: &'a Legend<'a>,
}

impl Frame<'_> {
    pub fn across(&self, x: f64) -> f64 {
        self.corner.0 + self.x.place(x) * self.size.0
    }

    pub fn up(&self, y: f64) -> f64 {
        self.corner.1 + (1.0 - self.y.place(y)) * self.size.1
    }

    pub fn draw(&self, drawing: &mut Drawing, panel: &Panel, x_ticks: &[f64]) {
        let (figure, (left, top)) = (self.legend.figure, self.corner);
        let (right, bottom) = (left + self.size.0, top + self.size.1);
        for x in x_ticks.iter().filter(|_| !figure.has_bars()).map(|&x| self.across(x)) {
            drawing.line(&[(x, top), (x, bottom)], 0.75, GRID);
        }
        for y in self.y.ticks().iter().map(|tick| self.up(tick.0)) {
            drawing.line(&[(left, y), (right, y)], 0.75, GRID);
        }
        for y in figure.reference.iter().filter(|&&y| self.y.contains(y)).map(|&y| self.up(y)) {
            drawing.line(&[(left, y), (right, y)], 1.0, GREY);
        }
        let shown = |curve: &Curve| {
            let is_shown = |point: &DataPoint| self.x.contains(point.x) && self.y.shows(point.y);
            Vec::from_iter(curve.points.iter().copied().filter(is_shown))
        };
        for curve in panel.curves.iter().filter(|curve| !curve.is_limit) {
            match figure.has_bars() {
                true => self.bars(drawing, curve, &shown(curve)),
                false => self.band(drawing, curve, &shown(curve)),
            }
        }
        for curve in panel.curves.iter().filter(|curve| curve.is_limit || !figure.has_bars()) {
            self.curve(drawing, curve, &shown(curve));
        }
        drawing.line(&[(left, top), (left, bottom), (right, bottom)], 0.75, GREY);
    }

    fn interval(&self, drawing: &mut Drawing, x: f64, point: &DataPoint, colour: [u8; 3]) {
        let ends = [point.low, point.high];
        if point.low < point.high {
            drawing.line(&ends.map(|y| (x, self.up(y))), 1.0, colour);
            for y in ends.into_iter().filter(|&y| self.y.contains(y)).map(|y| self.up(y)) {
                drawing.line(&[(x - 2.5, y), (x + 2.5, y)], 1.0, colour);
            }
        }
    }

    fn bars(&self, drawing: &mut Drawing, curve: &Curve, points: &[DataPoint]) {
        let count = self.legend.curves.iter().filter(|curve| !curve.is_limit).count() as f64;
        let base = self.up(self.legend.figure.reference.unwrap_or(0.0));
        for point in points {
            let edge = |index: usize| self.across(point.x + BARS * (index as f64 / count - 0.5));
            let (index, top) = (self.legend.index(curve), self.up(point.y));
            let [left, right] = [edge(index) + 0.5, edge(index + 1) - 0.5];
            let middle = (left + right) / 2.0;
            self.legend.bar(drawing, curve, [(left, top), (right, base)], (middle, top));
            self.interval(drawing, middle, point, INK);
        }
    }

    /// Bands that overlap cannot be told apart in grey, so there each point gets an error bar.
    fn band(&self, drawing: &mut Drawing, curve: &Curve, points: &[DataPoint]) {
        let colour = self.legend.pen(curve).colour;
        if points.len() == 1 || self.legend.figure.appearance.is_greyscale {
            points
                .iter()
                .for_each(|point| self.interval(drawing, self.across(point.x), point, colour));
        } else if points.iter().any(|point| point.low < point.high) {
            let upper = points.iter().map(|point| (self.across(point.x), self.up(point.high)));
            let lower = points.iter().rev().map(|point| (self.across(point.x), self.up(point.low)));
            drawing.area(&Vec::from_iter(upper.chain(lower)), colour, true);
        }
    }

    /// The parts of the line through `points` that lie within the y axis's range.
    fn visible_parts(&self, points: &[DataPoint]) -> Vec<Vec<Place>> {
        let mut parts: Vec<Vec<Place>> = Vec::new();
        for pair in points.windows(2) {
            let [from, to] = [pair[0], pair[1]]
                .map(|point| (self.across(point.x), self.y.unclamped_place(point.y)));
            if from.1.max(to.1) < 0.0 || from.1.min(to.1) > 1.0 {
                continue;
            }
            let [start, end] = [from, to].map(|(x, height)| {
                let inside = height.clamp(0.0, 1.0);
                let x = if inside == height {
                    x
                } else {
                    x + (to.0 - from.0) * (inside - height) / (to.1 - from.1)
                };
                (x, self.corner.1 + (1.0 - inside) * self.size.1)
            });
            match parts.last_mut().filter(|part| part.last() == Some(&start)) {
                Some(part) => part.push(end),
                None => parts.push(vec![start, end]),
            }
        }
        parts
    }

    fn curve(&self, drawing: &mut Drawing, curve: &Curve, points: &[DataPoint]) {
        let pen = self.legend.pen(curve);
        let inside = points.iter().filter(|point| self.y.contains(point.y));
        let places = inside.map(|point| (self.across(point.x), self.up(point.y)));
        if curve.is_limit && (points.len() == 1 || self.legend.figure.has_bars()) {
            return places.for_each(|(x, y)| {
                drawing.dashed(&[(x - 14.0, y), (x + 14.0, y)], STROKE, pen.dashes, pen.colour)
            });
        }
        self.visible_parts(points)
            .iter()
            .for_each(|part| drawing.dashed(part, STROKE, pen.dashes, pen.colour));
        let radius = if points.len() > 25 { 1.8 } else { 3.2 };
        places.filter(|_| !curve.is_limit).for_each(|place| pen.mark(drawing, place, radius));
    }
}
