//! Turns rows and verdicts into tables and figures. Each view is built once, as a list of sections,
//! and then written for a terminal, as Markdown or as HTML.

mod cells;
mod charts;
pub mod checks;
pub mod figures;
pub mod junit;
mod plan;
mod publish;
pub mod ranking;
mod report;
pub mod results;
pub mod suspects;
pub mod text;
pub mod tuned_site;
pub mod verdicts;

pub use cells::section;
pub use plan::PlanSummary;
pub use publish::{
    Reporting, USUAL_NIGHTS, all_figures, check_metric, expectations, latest_that_fit, publish,
    save_figures,
};
