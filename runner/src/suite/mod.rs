//! Suites: parsing their YAML, and expanding their sweeps into cases.

pub mod bundled;
mod exclusions;
mod expand;
mod figure;
mod file;
mod values;

pub use figure::{FIGURE, FigureSpec, XAxis, check_keys};
pub use file::{Override, Presentation, SUITE, Suite};
pub use values::RANGE;
