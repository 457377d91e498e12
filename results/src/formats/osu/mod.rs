//! Parses the output of the OSU micro-benchmarks. OSU's MB is 10^6 bytes.

mod buffers;
mod reader;
mod title;

pub use reader::Reader;
