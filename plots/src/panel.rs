//! Draws the data of one panel.

use anyhow::Result;
use itertools::Itertools;
use plotters::element::DashedPathElement;
use plotters::prelude::*;

use crate::canvas::{Chart, Place};
use crate::scale::Scale;
use crate::style::{GREY, INK, OPACITY, Pen, fine, stroke};
use crate::{Curve, DataPoint, Figure, Panel};

/// The share of a category's width that its bars fill.
const BARS: f64 = 0.8;

/// What the panels of a figure share.
pub struct Painter<'a> {
    pub figure: &'a Figure,
    pub x: Scale,
    pub y: Scale,
}

impl Painter<'_> {
    fn names(&self, of_limits: bool) -> impl Iterator<Item = &String> {
        let curves = self.figure.curves().filter(move |curve| curve.is_limit == of_limits);
        curves.map(|curve| &curve.name).unique()
    }

    /// A curve's name decides how it is drawn in every panel.
    fn pen(&self, curve: &Curve) -> (usize, Pen) {
        let index = self.names(curve.is_limit).position(|name| *name == curve.name).unwrap_or(0);
        let own = Pen::of_curve(index, self.figure.appearance.is_greyscale, self.x.has_categories);
        (index, if curve.is_limit { Pen::of_limit(index) } else { own })
    }

    /// Limits come last.
    pub fn legend(&self) -> Vec<(String, Pen)> {
        let named = self.figure.curves().filter(|curve| !curve.name.is_empty());
        let curves = named.unique_by(|curve| &curve.name).sorted_by_key(|curve| curve.is_limit);
        curves.map(|curve| (curve.name.clone(), self.pen(curve).1)).collect()
    }

    fn shown<'a>(&self, curve: &'a Curve) -> Vec<&'a DataPoint> {
        curve
            .points
            .iter()
            .filter(|point| self.x.contains(point.x) && self.y.shows(point.y))
            .collect()
    }

    pub fn draw(&self, chart: &mut Chart, panel: &Panel) -> Result<()> {
        for y in self.figure.reference.into_iter().filter(|&y| self.y.contains(y)) {
            let ends = [0.0, 1.0].map(|place| (self.x.value_at(place), y));
            chart.draw_series(LineSeries::new(ends, stroke(GREY, 1.0)))?;
        }
        for curve in panel.curves.iter().filter(|curve| !curve.is_limit) {
            if self.x.has_categories { self.bars(chart, curve) } else { self.band(chart, curve) }?;
        }
        let mut lines =
            panel.curves.iter().filter(|curve| curve.is_limit || !self.x.has_categories);
        lines.try_for_each(|curve| self.line(chart, curve))
    }

    fn error_bar(
        &self,
        chart: &mut Chart,
        x: f64,
        point: &DataPoint,
        colour: RGBColor,
    ) -> Result<()> {
        let (ends, style) = ([(x, point.low), (x, point.high)], stroke(colour, 1.0));
        let cap = |end| {
            EmptyElement::at(end) + PathElement::new([(fine(-2.5), 0), (fine(2.5), 0)], style)
        };
        if point.low < point.high {
            chart.draw_series(LineSeries::new(ends, style))?;
            chart.draw_series(ends.into_iter().filter(|end| self.y.contains(end.1)).map(cap))?;
        }
        Ok(())
    }

    fn mark(
        &self,
        chart: &mut Chart,
        pen: Pen,
        (x, point): (f64, &DataPoint),
        radius: f64,
    ) -> Result<()> {
        let at = (x, point.y);
        if self.y.contains(at.1) {
            chart.draw_series([pen.marker(at, radius)])?;
            chart.draw_series(
                point.is_ringed.then(|| Circle::new(at, fine(8.0), stroke(INK, 0.75))),
            )?;
            chart.draw_series(
                point.is_crossed.then(|| Cross::new(at, fine(6.0), stroke(INK, 1.0))),
            )?;
        }
        Ok(())
    }

    fn bars(&self, chart: &mut Chart, curve: &Curve) -> Result<()> {
        let ((index, pen), width) = (self.pen(curve), BARS / self.names(false).count() as f64);
        let base = self.figure.reference.unwrap_or(0.0);
        for point in self.shown(curve) {
            let (x, reach) = (point.x - BARS / 2.0 + (index as f64 + 0.5) * width, 0.48 * width);
            chart.draw_series(pen.bar([(x - reach, point.y), (x + reach, base)]))?;
            self.mark(chart, pen, (x, point), 2.6)?;
            self.error_bar(chart, x, point, INK)?;
        }
        Ok(())
    }

    /// Bands that overlap cannot be told apart in grey, so there each point gets an error bar.
    fn band(&self, chart: &mut Chart, curve: &Curve) -> Result<()> {
        let (points, colour) = (self.shown(curve), self.pen(curve).1.colour);
        if points.len() == 1 || self.figure.appearance.is_greyscale {
            points.iter().try_for_each(|point| self.error_bar(chart, point.x, point, colour))?;
        } else if points.iter().any(|point| point.low < point.high) {
            let lower = points.iter().rev().map(|point| (point.x, point.low));
            let outline = points.iter().map(|point| (point.x, point.high)).chain(lower);
            chart.draw_series([Polygon::new(outline.collect_vec(), colour.mix(OPACITY))])?;
        }
        Ok(())
    }

    /// The parts of the line through `points` that lie within the y axis's range. `plotters` would move
    /// a point beyond it to the edge, and so draw a false slope.
    fn visible_parts(&self, points: impl Iterator<Item = Place>) -> Vec<Vec<Place>> {
        let mut parts: Vec<Vec<Place>> = Vec::new();
        for (from, to) in points.map(|(x, y)| (self.x.place(x), self.y.place(y))).tuple_windows() {
            let [start, end] = [from, to].map(|(x, y): Place| {
                let (inside, slope) = (y.clamp(0.0, 1.0), (to.1 - from.1) / (to.0 - from.0));
                let shift = if inside == y { 0.0 } else { (inside - y) / slope };
                (self.x.value_at(x + shift), self.y.value_at(inside))
            });
            match parts.last_mut().filter(|part| part.last() == Some(&start)) {
                _ if from.1.max(to.1) < 0.0 || from.1.min(to.1) > 1.0 => {}
                Some(part) => part.push(end),
                None => parts.push(vec![start, end]),
            }
        }
        parts
    }

    fn line(&self, chart: &mut Chart, curve: &Curve) -> Result<()> {
        let (points, pen) = (self.shown(curve), self.pen(curve).1);
        let fitted = points.iter().filter_map(|own| Some((own.x, own.fitted?))).collect_vec();
        let lines = fitted.chunk_by(|a, b| a.1.0 == b.1.0);
        let mut parts = match fitted.is_empty() {
            true => self.visible_parts(points.iter().map(|own| (own.x, own.y))),
            false => lines
                .flat_map(|line| self.visible_parts(line.iter().map(|own| (own.0, own.1.1))))
                .collect(),
        };
        if curve.is_limit && (points.len() == 1 || self.x.has_categories) {
            let level = |own: &&DataPoint| {
                [-0.04, 0.04]
                    .map(|aside| (self.x.value_at(self.x.place(own.x) + aside), own.y))
                    .into()
            };
            parts = points.iter().filter(|point| self.y.contains(point.y)).map(level).collect();
        }
        chart.draw_series::<_, DashedPathElement<_, _>, _, _>(
            parts.into_iter().map(|part| pen.line(part)),
        )?;
        let radius = if points.len() > 25 { 1.8 } else { 3.2 };
        points.iter().try_for_each(|own| self.mark(chart, pen, (own.x, own), radius))
    }
}
