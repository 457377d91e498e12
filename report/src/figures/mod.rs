//! The figures of results and of a comparison.

mod chart;
mod comparison;
mod datum;
mod names;
mod notes;
mod ratios;
mod results;
mod roles;
mod scaling;
mod spec;
pub mod style;

pub(crate) use comparison::of_comparison;
pub use ratios::ratio_plot;
pub use results::{NamedFigure, essentials, of_results};
pub use scaling::Gain;
pub use spec::{FigureSpec, XAxis};
pub use style::{FigureStyle, FileFormat};
