//! Draws data series with `plotters`, as SVG, PNG and PDF. This crate knows nothing about SQL or MPI.
#![forbid(unsafe_code)]

mod canvas;
mod figure;
mod font;
mod layout;
mod panel;
mod picture;
mod ratios;
mod scale;
mod style;

pub use figure::{
    Appearance, Axis, Curve, DataPoint, Figure, MAX_CURVES, MAX_PANELS, Panel, Ticks,
};
pub use picture::Picture;
pub use ratios::{Ratio, RatioPlot};
pub use scale::significant;
pub use style::Tone;
