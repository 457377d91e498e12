//! Running a user's own program as a benchmark: building it, checking what it is linked to,
//! launching it, and reading its output.

mod benchmark;
mod build;
mod command;
mod inputs;
mod linkage;
mod loads;
mod output;
mod profiler;
mod rank_labels;

pub use benchmark::ProgramBenchmark;
pub use build::{Builds, ProgramBuild};
pub use command::program_command;
pub use inputs::INPUTS_CHECKSUM;
pub use linkage::{BINARY_CHECKSUM, Binary};
pub use profiler::{read_profile, unpack_profiler};
