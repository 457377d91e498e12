//! Draws lines, markers and text on any backend of the `plotters` crate. Coordinates are in points
//! rather than pixels.

use std::sync::Once;

use anyhow::{Result, anyhow};
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

/// Backend pixels per point. `plotters` only draws at whole pixel coordinates, so figures are drawn
/// enlarged to position things more finely.
pub const PIXEL_SCALE: u32 = 4;
pub const FONT: &str = "DejaVu Sans, Verdana, sans-serif";
pub const INK: RGBColor = RGBColor(34, 34, 34);

/// An x and a y in points. Positions are measured from the top left corner.
pub type Place = (f64, f64);

#[derive(Clone, Copy)]
pub enum Align {
    Left,
    Centre,
    Right,
    /// Centred and rotated to read from bottom to top, as for the label of a y axis.
    Vertical,
}

fn pixel((x, y): Place) -> (i32, i32) {
    let scaled = |points: f64| (points * f64::from(PIXEL_SCALE)).round() as i32;
    (scaled(x), scaled(y))
}

fn font(size: f64) -> FontDesc<'static> {
    // The font is built into the program, because login nodes often have no fonts installed.
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| {
        let registered =
            plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular());
        assert!(registered.is_ok(), "the built-in font is valid");
    });
    (FONT, size * f64::from(PIXEL_SCALE)).into_font()
}

pub fn text_width(text: &str, size: f64) -> f64 {
    font(size).box_size(text).map_or(0.0, |(width, _)| f64::from(width) / f64::from(PIXEL_SCALE))
}

/// Returns `text`, truncated with an ellipsis if it is wider than `room` points.
pub fn fitted(text: &str, size: f64, room: f64) -> String {
    let mut text: String = text.chars().take(300).collect();
    if text_width(&text, size) <= room {
        return text;
    }
    while text_width(&text, size) > room - size && text.pop().is_some() {}
    text + "…"
}

pub struct Canvas<B: DrawingBackend> {
    pub area: DrawingArea<B, Shift>,
    /// How far too high this backend draws vertically centred text, as a fraction of the font size.
    /// Horizontal text is moved down by that much.
    pub text_lift: f64,
}

impl<B: DrawingBackend> Canvas<B> {
    pub fn text(
        &self,
        text: &str,
        at: Place,
        size: f64,
        align: Align,
        colour: RGBColor,
    ) -> Result<()> {
        let (side, turn) = match align {
            Align::Left => (HPos::Left, FontTransform::None),
            Align::Centre => (HPos::Center, FontTransform::None),
            Align::Right => (HPos::Right, FontTransform::None),
            Align::Vertical => (HPos::Center, FontTransform::Rotate270),
        };
        let style = font(size).transform(turn).color(&colour).pos(Pos::new(side, VPos::Center));
        // XML has no way to write control characters.
        let text = text.replace(char::is_control, " ");
        let lift = if matches!(align, Align::Vertical) { 0.0 } else { self.text_lift * size };
        let at = (at.0, at.1 + lift);
        self.area.draw_text(&text, &style, pixel(at)).map_err(failed)
    }

    pub fn line(&self, places: &[Place], width: f64, colour: RGBColor) -> Result<()> {
        let style = colour.stroke_width((width * f64::from(PIXEL_SCALE)).round() as u32);
        // Each segment is drawn separately, because the bitmap backend draws spikes where a thick
        // path turns sharply.
        let piece = |ends: &[Place]| {
            self.area.draw(&PathElement::new([pixel(ends[0]), pixel(ends[1])], style))
        };
        places.windows(2).try_for_each(piece).map_err(failed)
    }

    pub fn dashed(&self, places: &[Place], width: f64, colour: RGBColor) -> Result<()> {
        const PERIOD: f64 = 8.0;
        for ends in places.windows(2) {
            let (from, to) = (ends[0], ends[1]);
            // `hypot` would need glibc 2.35, which RHEL 9 lacks.
            let length = ((to.0 - from.0).powi(2) + (to.1 - from.1).powi(2)).sqrt();
            let dashes = (length / PERIOD).ceil();
            let along =
                |share: f64| (from.0 + (to.0 - from.0) * share, from.1 + (to.1 - from.1) * share);
            for dash in (0..dashes as u32).map(f64::from) {
                let ends = [0.2, 0.8].map(|share| along((dash + share) / dashes));
                self.line(&ends, width, colour)?;
            }
        }
        Ok(())
    }

    pub fn area(&self, outline: impl Iterator<Item = Place>, colour: RGBAColor) -> Result<()> {
        self.area
            .draw(&Polygon::new(outline.map(pixel).collect::<Vec<_>>(), colour.filled()))
            .map_err(failed)
    }

    /// Draws a marker in one of eight shapes, so that curves can be told apart in greyscale too.
    pub fn marker(&self, shape: usize, (x, y): Place, radius: f64, colour: RGBColor) -> Result<()> {
        // Each shape is a polygon, given by its number of corners, the angle of the first corner as
        // a fraction of a full turn from straight up, and two radii that the corners alternate
        // between.
        const SHAPES: [(u32, f64, [f64; 2]); 8] = [
            (12, 0.0, [1.0, 1.0]),
            (4, 0.125, [1.25, 1.25]),
            (3, 0.0, [1.4, 1.4]),
            (4, 0.0, [1.3, 1.3]),
            (3, 0.5, [1.4, 1.4]),
            (10, 0.0, [1.5, 0.65]),
            (8, 0.125, [1.6, 0.55]),
            (3, 0.25, [1.4, 1.4]),
        ];
        let (corners, turn, radii) = SHAPES[shape % SHAPES.len()];
        let corner = |index: u32| {
            let angle = (turn + f64::from(index) / f64::from(corners)) * std::f64::consts::TAU;
            let reach = radius * radii[index as usize % 2];
            (x + reach * angle.sin(), y - reach * angle.cos())
        };
        self.area((0..corners).map(corner), colour.to_rgba())
    }
}

pub fn failed(error: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("cannot draw: {error}")
}
