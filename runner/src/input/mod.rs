//! Suites and site files: from what people type to types.

pub mod bundled;
mod exclusions;
mod expand;
mod figure;
pub mod schema;
mod site;
mod suite;
mod values;
mod yaml;

pub use figure::{FigureSpec, Horizontal};
pub use site::{Hosts, MpiEntry, Site};
pub use suite::{Override, Presentation, Suite};
pub use values::duration;
