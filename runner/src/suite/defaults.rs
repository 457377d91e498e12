//! The values that a suite may leave to the site.

use halobench_model::Count;

#[derive(Clone, Copy)]
pub struct SiteDefaults {
    /// The cores that `ranks: all` fills: at least two, and exactly two while no allocation is known.
    pub cores: Count,
    /// The threads that the site file gives each rank. A program gets a core for each, unless its block
    /// names its own threads or cores.
    pub threads: Option<Count>,
}

impl Default for SiteDefaults {
    fn default() -> Self {
        Self { cores: Count::new(2), threads: None }
    }
}
