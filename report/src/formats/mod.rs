//! The forms in which sections and findings are printed.

pub mod json;
pub mod junit;
pub mod latex;
pub mod openmetrics;
pub mod text;
