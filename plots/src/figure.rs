//! The contents of a figure (axes, panels and curves), independent of how it is laid out and drawn.

/// The most curves that one legend can name. The palette has no more colours that colour-blind
/// readers can tell apart.
pub const MAX_CURVES: usize = 8;
/// The most panels in one figure. Twelve fill whole rows of two, three or four.
pub const MAX_PANELS: usize = 12;

#[derive(Clone, Debug)]
pub struct Figure {
    pub title: String,
    /// What all curves have in common.
    pub subtitle: String,
    pub x: Axis,
    pub y: Axis,
    /// All panels share both axes and the legend.
    pub panels: Vec<Panel>,
    /// The number of panels in a row, for panels that form a table. With `None` the layout chooses.
    pub columns: Option<usize>,
    /// The y value of a horizontal line to draw across every panel, such as a ratio of 1.
    pub reference: Option<f64>,
}

#[derive(Clone, Debug)]
pub struct Axis {
    /// The axis label, including its unit.
    pub label: String,
    pub ticks: Ticks,
}

/// The scale of an axis, and how its ticks are placed and labelled.
#[derive(Clone, Debug, PartialEq)]
pub enum Ticks {
    /// Logarithmic, with labels such as `64 KiB`.
    Bytes,
    /// Logarithmic, with ticks at powers of two.
    Counts,
    /// Logarithmic, with ticks at 1, 2 and 5 times the powers of ten, or fewer over a wide range.
    Decades,
    Linear,
    /// Ordered names. The value `n` stands for the name at index `n`.
    Names(Vec<String>),
    /// Names with no order: every one is shown, and no line joins their values.
    Categories(Vec<String>),
}

#[derive(Clone, Debug, Default)]
pub struct Panel {
    pub title: String,
    pub curves: Vec<Curve>,
    /// The x values to mark with a dashed vertical line, such as change points.
    pub marks: Vec<f64>,
}

#[derive(Clone, Debug)]
pub struct Curve {
    pub name: String,
    /// The points must be in ascending order of x.
    pub points: Vec<DataPoint>,
    /// Whether the curve is a bound on the others rather than one of them. It is drawn dashed and
    /// grey.
    pub is_limit: bool,
}

/// One point of a curve. `low` and `high` are the ends of the error band around `y`.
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
