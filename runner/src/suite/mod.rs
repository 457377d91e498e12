//! Suites: parsing their YAML, and expanding their sweeps into cases.

mod bisection;
pub mod bundled;
mod defaults;
mod exclusions;
mod expand;
mod expect;
mod figure;
mod file;
mod overrides;
mod patterns;
pub mod placeholders;
mod program;
mod program_keys;
mod sweeps;
mod tuning;
mod values;
mod weights;

pub use defaults::SiteDefaults;
pub use expect::{EXPECT, LIMIT, expectations};
pub use figure::{FIGURE, check_keys};
pub use file::{Presentation, SUITE, Suite, USUAL_MARGIN};
pub use overrides::{Override, Repeats, margin};
pub use patterns::TRANSFER;
pub use program::{Match, MetricPattern, PATTERN, PROGRAM, ProgramSpec, Programs};
pub use values::RANGE;
pub use weights::WEIGHT;
