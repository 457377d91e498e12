//! Turns findings into tables, sentences, figures and exports. It decides nothing, and neither reads
//! nor writes a file. Each view is built once, as a list of sections, and then written for a terminal,
//! or as Markdown, LaTeX or HTML.
#![forbid(unsafe_code)]

mod answer;
mod application;
pub mod bisection;
pub mod capture;
mod cells;
pub mod checks;
mod distinctions;
mod families;
pub mod figures;
pub mod formats;
pub mod guidelines;
mod history;
mod html;
pub mod models;
mod page;
pub mod ranking;
pub mod results;
mod summary;
pub mod suspects;
pub mod tuning;
pub mod verdicts;
mod words;

pub use cells::{KeyColumns, bytes_cell};
pub use halobench_plots::Tone;
pub use html::html;
pub use page::{Block, Cell, Section, Table, section};
pub use summary::summary;
pub use words::counted;
