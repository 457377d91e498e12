//! A picture as a list of lines, areas and texts, which SVG, PNG and PDF all draw alike.

use std::collections::BTreeSet;

use crate::font::{FACE, text_width};

/// An x and a y, measured from the top left corner.
pub type Place = (f64, f64);
pub type Colour = [u8; 3];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Align {
    Left,
    Centre,
    Right,
}

#[derive(Clone, Debug)]
pub struct Text {
    pub text: String,
    /// A point on the baseline.
    pub at: Place,
    pub size: f64,
    pub align: Align,
    /// Whether it reads from bottom to top.
    pub is_vertical: bool,
    pub colour: Colour,
}

impl Text {
    /// Where the baseline begins.
    pub fn start(&self) -> Place {
        let before = text_width(&self.text, self.size) * f64::from(self.align as u8) / 2.0;
        let (x, y) = self.at;
        if self.is_vertical { (x, y + before) } else { (x - before, y) }
    }
}

#[derive(Clone, Debug)]
pub enum Shape {
    Line { places: Vec<Place>, width: f64, dashes: Vec<f64>, colour: Colour },
    Area { outline: Vec<Place>, colour: Colour, is_translucent: bool },
    Text(Text),
}

/// The opacity of a translucent area.
pub const OPACITY: f64 = 0.16;

#[derive(Clone, Debug)]
pub struct Drawing {
    pub(crate) size: Place,
    /// If it is set, the drawing is for paper, and is kept in points: this many for each unit of the
    /// layout. Otherwise a unit is a pixel of a screen.
    pub(crate) points_per_unit: Option<f64>,
    pub(crate) shapes: Vec<Shape>,
}

impl Drawing {
    pub(crate) fn new(size: Place, points_per_unit: Option<f64>) -> Self {
        let empty = Self { size, points_per_unit, shapes: Vec::new() };
        Self { size: empty.place(size), ..empty }
    }

    fn scaled(&self, length: f64) -> f64 {
        length * self.points_per_unit.unwrap_or(1.0)
    }

    fn place(&self, (x, y): Place) -> Place {
        (self.scaled(x), self.scaled(y))
    }

    pub(crate) fn line(&mut self, places: &[Place], width: f64, colour: Colour) {
        self.dashed(places, width, &[], colour);
    }

    /// `dashes` are the lengths of strokes and gaps in turn.
    pub(crate) fn dashed(&mut self, places: &[Place], width: f64, dashes: &[f64], colour: Colour) {
        if places.len() > 1 {
            let places = places.iter().map(|&place| self.place(place)).collect();
            let dashes = dashes.iter().map(|&length| self.scaled(length)).collect();
            self.shapes.push(Shape::Line { places, width: self.scaled(width), dashes, colour });
        }
    }

    pub(crate) fn area(&mut self, outline: &[Place], colour: Colour, is_translucent: bool) {
        let outline = outline.iter().map(|&place| self.place(place)).collect();
        self.shapes.push(Shape::Area { outline, colour, is_translucent });
    }

    /// Text whose small letters are centred on the height of `(x, y)`.
    pub(crate) fn text(
        &mut self,
        text: &str,
        (x, y): Place,
        size: f64,
        align: Align,
        colour: Colour,
    ) {
        self.push_text(text, (x, y + 0.35 * size), size, (align, false), colour);
    }

    pub(crate) fn vertical_text(
        &mut self,
        text: &str,
        (x, y): Place,
        size: f64,
        align: Align,
        colour: Colour,
    ) {
        self.push_text(text, (x + 0.35 * size, y), size, (align, true), colour);
    }

    fn push_text(
        &mut self,
        text: &str,
        at: Place,
        size: f64,
        (align, is_vertical): (Align, bool),
        colour: Colour,
    ) {
        // XML has no way to write control characters.
        let text =
            text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " ");
        let (at, size) = (self.place(at), self.scaled(size));
        self.shapes.extend((!text.is_empty()).then_some(Shape::Text(Text {
            text,
            at,
            size,
            align,
            is_vertical,
            colour,
        })));
    }

    pub(crate) fn characters(&self) -> BTreeSet<char> {
        let texts = self.shapes.iter().filter_map(|shape| match shape {
            Shape::Text(text) => Some(text.text.chars()),
            _ => None,
        });
        texts.flatten().collect()
    }

    /// The characters that PNG and PDF show as empty boxes.
    pub fn missing_characters(&self) -> String {
        self.characters()
            .into_iter()
            .filter(|&character| FACE.glyph_index(character).is_none())
            .collect()
    }
}

pub fn rectangle((left, top): Place, (right, bottom): Place) -> [Place; 5] {
    [(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]
}
