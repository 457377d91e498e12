//! Series and tables in; SVG, PNG and HTML out. Nothing here knows SQL or MPI.
#![forbid(unsafe_code)]

mod canvas;
mod figure;
mod layout;
mod page;
mod render;
mod scale;

pub use figure::{Axis, Curve, DataPoint, Figure, MOST_CURVES, MOST_PANELS, Panel, Ticks};
pub use page::{Block, Cell, Page, Section, Table, Tone};
pub use scale::significant;
