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
    /// Sentences below the legend, on marked points and on missing ones.
    pub notes: Vec<String>,
    pub x: Axis,
    pub y: Axis,
    /// All panels share both axes and the legend.
    pub panels: Vec<Panel>,
    /// The number of panels in a row, for panels that form a table. With `None` the layout chooses.
    pub columns: Option<usize>,
    /// The y value of a horizontal line to draw across every panel, such as a ratio of 1.
    pub reference: Option<f64>,
    pub appearance: Appearance,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Appearance {
    /// The width on paper in points, at which no text is smaller than 7 points. With `None` the
    /// figure is as wide as its panels need.
    pub width: Option<f64>,
    /// Whether curves differ by dashes and markers, in place of colours.
    pub is_greyscale: bool,
}

#[derive(Clone, Debug)]
pub struct Axis {
    /// The axis label, including its unit.
    pub label: String,
    pub ticks: Ticks,
    /// Whether the axis is linear, if that is not left to `ticks`.
    pub is_linear: Option<bool>,
    /// The lowest and the highest value to show, where they are not fitted to the data.
    pub range: [Option<f64>; 2],
}

impl Axis {
    pub fn new(label: impl Into<String>, ticks: Ticks) -> Self {
        Self { label: label.into(), ticks, is_linear: None, range: [None; 2] }
    }

    /// The name that `value` stands for, on an axis of names.
    pub fn name_of(&self, value: f64) -> Option<&str> {
        let (Ticks::Names(names) | Ticks::Categories(names)) = &self.ticks else { return None };
        names.get(value as usize).map(String::as_str)
    }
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
    /// Names with no order: every one is shown, and their values are bars.
    Categories(Vec<String>),
}

#[derive(Clone, Debug, Default)]
pub struct Panel {
    pub title: String,
    pub curves: Vec<Curve>,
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
#[derive(Clone, Copy, Debug, Default)]
pub struct DataPoint {
    pub x: f64,
    pub y: f64,
    pub low: f64,
    pub high: f64,
    /// A ring and a cross each set a point apart from the others.
    pub is_ringed: bool,
    pub is_crossed: bool,
    /// The number of a model's line, and its y here. A curve with such points shows those lines in place of its own.
    pub fitted: Option<(usize, f64)>,
}

impl Figure {
    /// The names of its panels, curves, axes and categories.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let of_points = self
            .curves()
            .flat_map(|curve| &curve.points)
            .filter_map(|point| self.x.name_of(point.x));
        let of_parts = self
            .panels
            .iter()
            .map(|panel| &panel.title)
            .chain(self.curves().map(|curve| &curve.name));
        of_parts.chain([&self.x.label, &self.y.label]).map(String::as_str).chain(of_points)
    }

    pub(crate) fn has_bars(&self) -> bool {
        matches!(self.x.ticks, Ticks::Categories(_))
    }

    pub fn curves(&self) -> impl Iterator<Item = &Curve> {
        self.panels.iter().flat_map(|panel| &panel.curves)
    }
}
