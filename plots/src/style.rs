//! The colours, dashes, markers and text sizes of figures.

use serde::Serialize;

use crate::MAX_CURVES;
use crate::drawing::{Colour, Drawing, Place};

pub const INK: Colour = [34; 3];
pub const GREY: Colour = [110; 3];
pub const GRID: Colour = [228; 3];
pub const WHITE: Colour = [255; 3];

pub const TITLE: f64 = 16.0;
pub const TEXT: f64 = 14.0;
pub const SMALL: f64 = 12.5;
/// The distance between two lines of text.
pub const LINE: f64 = 18.0;

/// The Okabe-Ito palette, whose colours are distinguishable with every common kind of colour
/// blindness. Its yellow is darkened so that it shows on white.
const PALETTE: [Colour; MAX_CURVES] = [
    [0, 114, 178],
    [213, 94, 0],
    [0, 158, 115],
    [204, 121, 167],
    [230, 159, 0],
    [86, 180, 233],
    [0, 0, 0],
    [170, 160, 30],
];
const DASHES: [&[f64]; MAX_CURVES] = [
    &[],
    &[7.0, 3.0],
    &[1.5, 2.5],
    &[8.0, 2.5, 1.5, 2.5],
    &[13.0, 3.0],
    &[4.0, 4.0],
    &[6.0, 2.0, 1.5, 2.0, 1.5, 2.0],
    &[1.5, 5.0],
];
const BAR_GREYS: [u8; 4] = [130, 255, 200, 165];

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
            Self::Faint => ([150; 3], 0),
        };
        Pen { colour, fill: colour, dashes: &[], shape, is_hollow: self == Self::Faint }
    }
}

/// How one curve is drawn.
#[derive(Clone, Copy)]
pub struct Pen {
    pub colour: Colour,
    /// The colour of its bars.
    pub fill: Colour,
    pub dashes: &'static [f64],
    shape: usize,
    is_hollow: bool,
}

impl Pen {
    pub fn of_curve(index: usize, is_greyscale: bool) -> Self {
        let shape = index % MAX_CURVES;
        match is_greyscale {
            true => Self {
                colour: [0; 3],
                fill: [BAR_GREYS[shape % 4]; 3],
                dashes: DASHES[shape],
                shape,
                is_hollow: shape % 2 == 1,
            },
            false => Self {
                colour: PALETTE[shape],
                fill: PALETTE[shape],
                dashes: &[],
                shape,
                is_hollow: false,
            },
        }
    }

    pub fn of_limit(index: usize) -> Self {
        let dashes = [&[5.0, 3.0][..], &[12.0, 4.0], &[2.0, 3.0]][index % 3];
        Self { colour: [140; 3], fill: WHITE, dashes, shape: 0, is_hollow: false }
    }

    /// Draws a marker in one of eight shapes.
    pub fn mark(&self, drawing: &mut Drawing, (x, y): Place, radius: f64) {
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
            (8, 0.125, [1.6, 0.55]),
            (3, 0.25, [1.4, 1.4]),
        ];
        let (corners, turn, radii) = SHAPES[self.shape];
        let corner = |index: u32| {
            let angle = (turn + f64::from(index) / f64::from(corners)) * std::f64::consts::TAU;
            let reach = radius * radii[index as usize % 2];
            (x + reach * angle.sin(), y - reach * angle.cos())
        };
        let outline = Vec::from_iter((0..=corners + 1).map(corner));
        drawing.area(
            &outline[..corners as usize],
            if self.is_hollow { WHITE } else { self.colour },
            false,
        );
        if self.is_hollow {
            drawing.line(&outline, 1.0, self.colour);
        }
    }
}
