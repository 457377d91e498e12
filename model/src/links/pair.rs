//! The time that a message takes between two ranks.

#[derive(Clone, Copy, Debug)]
pub struct PairTime {
    /// The lower rank comes first.
    pub ranks: [usize; 2],
    pub time_us: f64,
}
