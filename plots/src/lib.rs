//! Renders data series and tables as SVG, PNG, PDF and HTML. This crate knows nothing about SQL or
//! MPI.
#![forbid(unsafe_code)]

mod drawing;
mod figure;
mod font;
mod heat_map;
mod layout;
mod page;
mod panel;
mod pdf;
mod png;
mod ratios;
mod scale;
mod style;
mod svg;

pub use drawing::Drawing;
pub use figure::{
    Appearance, Axis, Curve, DataPoint, Figure, MAX_CURVES, MAX_PANELS, Panel, Ticks,
};
pub use heat_map::{Event, HeatMap, HeatRow};
pub use page::{Block, Cell, Page, Section, Table};
pub use ratios::{Ratio, RatioPlot};
pub use scale::significant;
pub use style::Tone;
