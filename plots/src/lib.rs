//! Renders data series and tables as SVG, PNG and HTML. This crate knows nothing about SQL or MPI.
#![forbid(unsafe_code)]

mod canvas;
mod figure;
mod layout;
mod page;
mod render;
mod scale;

pub use figure::{Axis, Curve, DataPoint, Figure, MAX_CURVES, MAX_PANELS, Panel, Ticks};
pub use page::{Block, Cell, Page, Section, Table, Tone};
pub use scale::significant;
