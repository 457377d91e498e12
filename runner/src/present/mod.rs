//! Turns rows and verdicts into tables and figures. Each view is built once, as a list of sections,
//! and then written for a terminal, or as Markdown, LaTeX or HTML.

mod answer;
mod cells;
mod charts;
pub mod checks;
mod figure_files;
pub mod figures;
mod findings;
mod history;
pub mod junit;
mod latex;
pub mod openmetrics;
mod plan;
mod publish;
pub mod ranking;
mod ratios;
mod report;
pub mod results;
mod summary;
pub mod suspects;
pub mod text;
pub mod tuned_site;
pub mod verdicts;

pub use cells::section;
pub use figure_files::save_figures;
pub use findings::{Findings, Question, USUAL_NIGHTS, expectations, latest_that_fit};
pub use latex::latex;
pub use plan::PlanSummary;
pub use publish::{all_figures, check_metric, publish, save_report};
pub use summary::summary;
