//! What a figure shows, apart from how it is drawn.

/// The names in one legend. The palette has no more colours that everyone can tell apart.
pub const MOST_CURVES: usize = 8;
/// Whole rows of two, three or four.
pub const MOST_PANELS: usize = 12;

#[derive(Clone, Debug)]
pub struct Figure {
    pub title: String,
    /// What all curves have in common.
    pub subtitle: String,
    pub x: Axis,
    pub y: Axis,
    /// They share both axes and the legend.
    pub panels: Vec<Panel>,
    /// The panels in a row, where their keys make a table of them.
    pub columns: Option<usize>,
    /// A level to draw across every panel, such as a ratio of 1.
    pub reference: Option<f64>,
}

#[derive(Clone, Debug)]
pub struct Axis {
    /// With its unit.
    pub label: String,
    pub ticks: Ticks,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Ticks {
    /// Logarithmic, such as 64 KiB.
    Bytes,
    /// Logarithmic, at powers of two.
    Counts,
    /// Logarithmic, at 1, 2 and 5.
    Decades,
    Linear,
    /// The value `n` stands for the `n`-th name.
    Names(Vec<String>),
    /// Names with no order: every one is shown, and no line joins their values.
    Categories(Vec<String>),
}

#[derive(Clone, Debug, Default)]
pub struct Panel {
    pub title: String,
    pub curves: Vec<Curve>,
    /// Places along x to point out, such as change points.
    pub marks: Vec<f64>,
}

#[derive(Clone, Debug)]
pub struct Curve {
    pub name: String,
    /// In rising order of x.
    pub points: Vec<DataPoint>,
    /// A limit rather than a measurement among the others: dashed and grey.
    pub is_limit: bool,
}

/// A value, and the band around it.
#[derive(Clone, Copy, Debug)]
pub struct DataPoint {
    pub x: f64,
    pub y: f64,
    pub low: f64,
    pub high: f64,
}

impl Figure {
    pub(crate) fn curves(&self) -> impl Iterator<Item = &Curve> {
        self.panels.iter().flat_map(|panel| &panel.curves)
    }
}
