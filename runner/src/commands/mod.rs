//! One file for each command. A command reads its arguments, calls the other modules, and prints.

pub mod accept;
mod arguments;
pub mod best;
pub mod build;
pub mod check;
pub mod compare;
pub mod delete;
pub mod diagnose;
pub mod doctor;
pub mod export;
mod figure_files;
pub mod import;
pub mod init;
pub mod manual;
pub mod merge;
pub mod plan;
mod plan_summary;
pub mod plot;
pub mod prune;
mod publish;
mod question;
mod removal;
pub mod report;
pub mod resume;
pub mod run;
pub mod runs;
pub mod schema;
mod selection;
pub mod show;
pub mod submit;
pub mod suites;
pub mod tune;
mod tuned_site;

pub use arguments::{Printing, Shared};
