//! The colours, dashes, markers and text sizes of figures.

use std::f64::consts::TAU;

use plotters::element::{ComposedElement, DashedPathElement};
use plotters::prelude::*;
use serde::Serialize;

use crate::MAX_CURVES;

const fn grey(level: u8) -> RGBColor {
    RGBColor(level, level, level)
}

pub const INK: RGBColor = grey(34);
pub const GREY: RGBColor = grey(110);
pub const GRID: RGBColor = grey(228);
/// The opacity of a band.
pub const OPACITY: f64 = 0.16;

pub const TITLE: f64 = 16.0;
pub const TEXT: f64 = 14.0;
pub const SMALL: f64 = 12.5;
/// The distance between two lines of text.
pub const LINE: f64 = 18.0;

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
const SOLID: [f64; 2] = [1e6, 0.0];
/// The lengths of a stroke and of a gap.
const DASHES: [[f64; 2]; MAX_CURVES] =
    [SOLID, [7.0, 3.0], [1.5, 2.5], [14.0, 3.0], [4.0, 4.0], [1.5, 6.0], [9.0, 7.0], [3.0, 1.5]];
const BAR_GREYS: [u8; 4] = [130, 255, 200, 165];

/// `plotters` has only whole coordinates, so four of them make a pixel.
pub fn fine(pixels: f64) -> i32 {
    (4.0 * pixels).round() as i32
}

pub fn stroke(colour: impl Color, width: f64) -> ShapeStyle {
    colour.stroke_width(fine(width) as u32)
}

/// How a cell or a point is highlighted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    #[default]
    Plain,
    Bad,
    Good,
    Faint,
}

impl Tone {
    /// Each tone has a marker of its own, for a page that is printed in grey.
    pub(crate) fn pen(self) -> Pen {
        let (colour, shape) = match self {
            Self::Plain => (PALETTE[0], 0),
            Self::Bad => (PALETTE[1], 1),
            Self::Good => (PALETTE[2], 3),
            Self::Faint => (grey(150), 0),
        };
        Pen { colour, shape: Some(shape), is_hollow: self == Self::Faint, ..Pen::default() }
    }
}

/// How one series is drawn: with a line, bars or markers, or several of those.
#[derive(Clone, Copy, Default)]
pub struct Pen {
    pub colour: RGBColor,
    dashes: Option<[f64; 2]>,
    /// The colour of its bars.
    fill: Option<RGBAColor>,
    shape: Option<usize>,
    is_hollow: bool,
}

type Offset = (i32, i32);
type Marker<'a, C> = ComposedElement<C, SVGBackend<'a>, Polygon<Offset>, PathElement<Offset>>;

impl Pen {
    /// In grey, a bar also has an outline and a marker.
    pub fn of_curve(index: usize, is_greyscale: bool, has_bars: bool) -> Self {
        let index = index % MAX_CURVES;
        let (colour, fill, dashes) = match is_greyscale {
            true => (BLACK, grey(BAR_GREYS[index % 4]), DASHES[index]),
            false => (PALETTE[index], PALETTE[index], SOLID),
        };
        let (dashes, fill) = ((!has_bars).then_some(dashes), has_bars.then_some(fill.into()));
        let shape = (is_greyscale || !has_bars).then_some(index);
        Self { colour, dashes, fill, shape, is_hollow: is_greyscale && index % 2 == 1 }
    }

    pub fn of_limit(index: usize) -> Self {
        let dashes = [[5.0, 3.0], [12.0, 4.0], [2.0, 3.0]][index % 3];
        Self { colour: grey(140), dashes: Some(dashes), ..Self::default() }
    }

    pub fn of_band() -> Self {
        Self { fill: Some(GREY.mix(OPACITY)), ..Self::default() }
    }

    fn ink(&self, is_used: bool) -> RGBAColor {
        self.colour.mix(f64::from(is_used))
    }

    pub fn line<C: Clone>(&self, places: Vec<C>) -> DashedPathElement<std::vec::IntoIter<C>, i32> {
        let [dash, gap] = self.dashes.unwrap_or_default().map(fine);
        DashedPathElement::new(places, dash, gap, stroke(self.colour, 1.5))
    }

    /// Its inside and its outline.
    pub fn bar<C: Copy>(&self, corners: [C; 2]) -> [Rectangle<C>; 2] {
        let outline = stroke(self.ink(self.fill.is_some() && self.shape.is_some()), 0.75);
        [self.fill.unwrap_or(TRANSPARENT).filled(), outline]
            .map(|style| Rectangle::new(corners, style))
    }

    pub fn marker<'a, C>(&self, at: C, radius: f64) -> Marker<'a, C> {
        // Each shape is a polygon, given by its number of corners, the angle of the first corner as
        // a fraction of a full turn from straight up, and two radii that the corners alternate
        // between.
        const SHAPES: [(u32, f64, [f64; 2]); MAX_CURVES] = [
            (12, 0.0, [1.0, 1.0]),
            (4, 0.125, [1.25, 1.25]),
            (3, 0.0, [1.4, 1.4]),
            (4, 0.0, [1.3, 1.3]),
            (3, 0.5, [1.4, 1.4]),
            (10, 0.0, [1.5, 0.65]),
            (8, 0.0, [1.6, 0.55]),
            (3, 0.25, [1.4, 1.4]),
        ];
        let (corners, turn, radii) = SHAPES[self.shape.unwrap_or(0)];
        let corner = |index: u32| {
            let angle = (turn + f64::from(index) / f64::from(corners)) * TAU;
            let reach = radius * radii[index as usize % 2];
            (fine(reach * angle.sin()), fine(-reach * angle.cos()))
        };
        let outline = Vec::from_iter((0..=corners + 1).map(corner));
        let inside = if self.is_hollow { WHITE.into() } else { self.ink(self.shape.is_some()) };
        EmptyElement::at(at)
            + Polygon::new(&outline[2..], inside)
            + PathElement::new(outline, stroke(self.ink(self.is_hollow), 1.0))
    }

    /// A sample for a legend, from `at` to the right.
    pub fn swatch<'a, 'b: 'a>(
        self,
        at: Offset,
        width: f64,
    ) -> impl IntoDynElement<'a, SVGBackend<'b>, Offset> {
        let [inside, outline] = self.bar([(fine(4.0), fine(-6.0)), (fine(width - 4.0), fine(6.0))]);
        let (line, marker) =
            (self.line(vec![(0, 0), (fine(width), 0)]), self.marker((fine(width / 2.0), 0), 3.2));
        EmptyElement::at(at) + inside + outline + line + marker
    }
}
