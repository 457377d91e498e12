//! A heat map of points by nights, in the compact form that the page's template draws. A row's cells
//! are one path for each colour, so that a year of hundreds of points stays small.

use std::collections::BTreeMap;
use std::fmt::Write;

use halobench_plots::{Tone, significant};
use serde::{Serialize, Serializer};

#[derive(Clone, Debug, Serialize)]
pub struct HeatMap {
    /// The name of each night, the oldest first.
    pub nights: Vec<String>,
    /// The ratios at which the colour deepens.
    pub steps: [f64; 3],
    pub events: Vec<Event>,
    pub rows: Vec<HeatRow>,
}

/// Something that happened on one night, and that is marked above the cells.
#[derive(Clone, Debug, Serialize)]
pub struct Event {
    pub night: usize,
    pub is_acceptance: bool,
    pub text: String,
}

#[derive(Clone, Debug)]
pub struct HeatRow {
    pub label: String,
    /// How the point stands now, such as `1.31 drift`.
    pub state: String,
    pub tone: Tone,
    pub reference_us: f64,
    /// For each night, the time over the reference, or the status of a case that has no time.
    pub cells: Vec<Option<Result<f64, &'static str>>>,
    pub steps: [f64; 3],
}

#[derive(Serialize)]
struct DrawnRow<'a> {
    label: &'a str,
    state: &'a str,
    tone: Tone,
    reference: String,
    /// The path of each CSS class.
    cells: BTreeMap<&'static str, String>,
    /// Each night's ratio in percent, or its status, for the script that shows them on hover.
    values: String,
    /// A path in which y runs from 0 at the highest time to [`CURVE_HEIGHT`] at the lowest.
    curve: String,
    reference_y: i64,
    /// The highest and the lowest time.
    ends: [String; 2],
}

const CURVE_HEIGHT: f64 = 100.0;

impl HeatRow {
    fn class(&self, cell: &Result<f64, &str>) -> &'static str {
        let beyond = |ratio: f64| self.steps.iter().filter(|&&step| ratio > step).count();
        match *cell {
            Ok(ratio) if ratio >= 1.0 => ["e", "s1", "s2", "s3"][beyond(ratio)],
            Ok(ratio) => ["e", "f1", "f2", "f3"][beyond(ratio.recip())],
            Err("skipped") => "k",
            Err(_) => "x",
        }
    }

    fn paths(&self) -> BTreeMap<&'static str, String> {
        let classes = Vec::from_iter(
            self.cells.iter().map(|cell| cell.as_ref().map(|cell| self.class(cell))),
        );
        let (mut paths, mut night) = (BTreeMap::<_, (String, usize)>::new(), 0);
        for alike in classes.chunk_by(|a, b| a == b) {
            if let Some(class) = alike[0] {
                let (path, end) = paths.entry(class).or_default();
                let _ = write!(path, "m{} 0h{}", night - *end, alike.len());
                *end = night + alike.len();
            }
            night += alike.len();
        }
        paths.into_iter().map(|(class, (path, _))| (class, path)).collect()
    }
}

impl Serialize for HeatRow {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let ratios =
            || (0_i64..).zip(&self.cells).filter_map(|(night, cell)| Some((night, (*cell)?.ok()?)));
        let highest = ratios().map(|cell| cell.1).fold(self.steps[0], f64::max);
        let lowest = ratios().map(|cell| cell.1).fold(self.steps[0].recip(), f64::min);
        let y = |ratio: f64| {
            (CURVE_HEIGHT * (highest / ratio).ln() / (highest / lowest).ln()).round() as i64
        };
        let (mut curve, mut last) = (String::new(), None);
        for place in ratios().map(|(night, ratio)| (night, y(ratio))) {
            let _ = match last.replace(place) {
                None => write!(curve, "M{}.5 {}l0 0", place.0, place.1),
                Some((night, y)) => write!(curve, " {} {}", place.0 - night, place.1 - y),
            };
        }
        let value = |cell: &Option<Result<f64, &str>>| match *cell {
            Some(Ok(ratio)) => format!("{:.0}", 100.0 * ratio),
            Some(Err(status)) => status.into(),
            None => String::new(),
        };
        let row = DrawnRow {
            label: &self.label,
            state: &self.state,
            tone: self.tone,
            reference: significant(self.reference_us, 4),
            cells: self.paths(),
            values: Vec::from_iter(self.cells.iter().map(value)).join(","),
            curve: curve.replace(" -", "-"),
            reference_y: y(1.0),
            ends: [highest, lowest].map(|ratio| significant(ratio * self.reference_us, 3)),
        };
        row.serialize(serializer)
    }
}
