//! Lays measured values out as figures. It decides which keys make the curves, which make the
//! panels, and which go into the subtitle.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use halobench_model::{Key, Parameters, Value, Workload};
use halobench_plots::{Axis, Curve, DataPoint, Figure, MAX_CURVES, MAX_PANELS, Panel, Ticks};
use halobench_results::Spread;
use itertools::Itertools;

use super::cells::{KeyColumns, described, spelled};
use crate::suite::{FigureSpec, XAxis};

/// The name of the key that holds the state of the machine, if that changed between launches. Each
/// state has panels of its own.
pub const STATE: &str = "core latency";

/// One value to plot, with the parameters of the point that it belongs to.
pub struct Datum {
    pub point: Parameters,
    /// The bytes that the case sends. For `copy`, which sends nothing, those that an exchange
    /// would.
    pub bytes: Option<f64>,
    pub y: Spread,
    /// The curve's name if this value is a bound for the others, such as `copy (floor)`.
    pub limit: Option<&'static str>,
}

/// A panel's title, and its curves by the values of the legend's keys.
type Drawn = (String, BTreeMap<Vec<Value>, Curve>);

/// The data and axes of one plot, before it is divided into curves, panels and figures.
pub struct Chart {
    pub title: String,
    pub x: XAxis,
    pub y: Axis,
    pub reference: Option<f64>,
    /// What the band around a value means.
    pub band: &'static str,
    pub data: Vec<Datum>,
}

fn distinct(data: &[&Datum], columns: &[Key]) -> BTreeSet<Vec<Value>> {
    data.iter().map(|datum| values(datum, columns)).collect()
}

fn values(datum: &Datum, columns: &[Key]) -> Vec<Value> {
    columns.iter().map(|&column| datum.point.get(column).clone()).collect()
}

/// A curve's name in the legend. A value such as `openmpi` stands alone, while a number needs its
/// key, as in `halo=2`.
fn legend_name(point: &Parameters, columns: &[Key]) -> String {
    let part = |&key: &Key| match Key::SELF_EXPLANATORY.contains(&key) {
        true => spelled(point, key),
        false => described(point, &[key]),
    };
    let name = columns.iter().map(part).filter(|part| !part.is_empty()).join(", ");
    if name.is_empty() && !columns.is_empty() { format!("no {}", columns[0]) } else { name }
}

/// Shortens timestamps to the day, or else to the minute, if they can still be told apart.
fn shortened(times: Vec<String>) -> Vec<String> {
    let cut = |length: usize| {
        Vec::from_iter(times.iter().map(|time| format!("{time:.length$}").replace('T', " ")))
    };
    let apart = |names: &Vec<String>| names.windows(2).all(|pair| pair[0] != pair[1]);
    [10, 16].map(cut).into_iter().find(apart).unwrap_or(times)
}

/// The number of panels in a row, if the panels form a grid with one column for each value of the
/// last key. For example, panels by ranks and by three axes give rows of three.
fn row_length(panels: &[&Vec<Value>]) -> Option<usize> {
    let length = panels.iter().filter_map(|keys| keys.last()).collect::<BTreeSet<_>>().len();
    let fills =
        || panels.iter().zip(&panels[length..]).all(|(above, below)| above.last() == below.last());
    ((2..=4).contains(&length) && panels.len() > length && fills()).then_some(length)
}

impl Chart {
    /// One datum for each value of the x key, in the order of an axis with named ticks.
    fn along(&self) -> Vec<&Datum> {
        let value = |datum: &&Datum| datum.point.get(self.x.column()).clone();
        // Numbers come first and by size, even those that are stored as text, such as 0.5.
        let number = |datum: &&Datum| value(datum).number().unwrap_or(f64::INFINITY);
        let distinct = self.data.iter().unique_by(value);
        distinct
            .sorted_by(|a, b| number(a).total_cmp(&number(b)).then(value(a).cmp(&value(b))))
            .collect()
    }

    fn x_axis(&self) -> Axis {
        let of = |column| self.data.iter().map(move |datum| datum.point.get(column));
        let all_are = |test: fn(Workload) -> bool| {
            self.data.iter().all(|datum| datum.point.workload().is_some_and(test))
        };
        let numbers = |column| of(column).map(Value::number).collect::<Option<Vec<f64>>>();
        let (label, ticks) = match self.x {
            XAxis::SendBytes => ("bytes sent by a rank in one exchange", Ticks::Bytes),
            XAxis::SIZE if all_are(Workload::sizes_in_bytes) => ("message size", Ticks::Bytes),
            XAxis::SIZE if all_are(Workload::has_field) => {
                ("size (cells along an edge)", Ticks::Counts)
            }
            XAxis::SIZE => ("size", Ticks::Counts),
            XAxis::Key(Key::Run) => ("run", Ticks::Linear),
            XAxis::Key(column)
                if of(column).all(|value| value.integer().is_some_and(|number| number > 0)) =>
            {
                (column.name(), Ticks::Counts)
            }
            XAxis::Key(column)
                if self.data.iter().all(|datum| datum.point.is_open(column))
                    && numbers(column).is_some() =>
            {
                let (least, most) = numbers(column)
                    .into_iter()
                    .flatten()
                    .minmax()
                    .into_option()
                    .unwrap_or_default();
                (
                    column.name(),
                    if least > 0.0 && most > 20.0 * least { Ticks::Decades } else { Ticks::Linear },
                )
            }
            XAxis::Key(column) => {
                let names =
                    self.along().into_iter().map(|datum| spelled(&datum.point, column)).collect();
                match column {
                    Key::Started => ("started (UTC)", Ticks::Names(shortened(names))),
                    _ => (column.name(), Ticks::Categories(names)),
                }
            }
        };
        Axis { label: label.into(), ticks }
    }

    /// The position of `datum` on the x axis. `along` gives each value of the x key its index,
    /// which is the position on an axis with named ticks.
    fn x_of(&self, datum: &Datum, ticks: &Ticks, along: &HashMap<&Value, usize>) -> Option<f64> {
        match (self.x, ticks) {
            (XAxis::SendBytes, _) => datum.bytes,
            (XAxis::Key(column), Ticks::Names(_) | Ticks::Categories(_)) => {
                along.get(datum.point.get(column)).map(|&index| index as f64)
            }
            (XAxis::Key(column), _) => datum.point.get(column).number(),
        }
    }

    /// Splits `telling`, the keys that tell the data apart, into the keys of the legend and those
    /// of the panels. Together with x they identify each datum, so two cases are never drawn as
    /// one.
    fn roles(&self, spec: &FigureSpec, telling: &[Key]) -> [Vec<Key>; 2] {
        let all: Vec<&Datum> = self.data.iter().collect();
        let along = self.x.column();
        let chosen = [&spec.by[..], &spec.facet].concat();
        let mut free = telling.to_vec();
        free.retain(|column| *column != along && !chosen.contains(column));
        let states = Vec::from_iter(free.extract_if(.., |key| key.name() == STATE));
        // A key that only changes along with x, as the ranks do with the nodes, is dropped.
        // Otherwise it would split each curve into single points.
        for column in free.clone() {
            let others = free
                .iter()
                .chain(&chosen)
                .chain(&states)
                .copied()
                .filter(|&key| key != column)
                .collect_vec();
            let with_x = [&others[..], &[along]].concat();
            let follows_x = distinct(&all, &with_x).len() == all.len()
                && distinct(&all, &[&others[..], &[column]].concat()).len() == all.len();
            if follows_x && distinct(&all, &others).len() < all.len() {
                free.retain(|&other| other != column);
            }
        }
        let mut legend = spec.by.clone();
        if legend.is_empty() {
            let measured: Vec<&Datum> =
                self.data.iter().filter(|datum| datum.limit.is_none()).collect();
            let wanted: Vec<Key> =
                Key::LEGEND_KEYS.iter().copied().filter(|column| free.contains(column)).collect();
            for column in
                if wanted.is_empty() || !spec.facet.is_empty() { free.clone() } else { wanted }
            {
                let more = [&legend[..], &[column]].concat();
                if distinct(&measured, &more).len() <= MAX_CURVES || legend.is_empty() {
                    legend = more;
                }
            }
        }
        free.retain(|column| !legend.contains(column));
        [legend, [&states, &spec.facet[..], &free].concat()]
    }

    /// Lays the chart out, in several figures if it has too many curves or panels for one.
    pub fn figures(&self, spec: &FigureSpec) -> Vec<Figure> {
        let (keys, x) = (KeyColumns::of(self.data.iter().map(|datum| &datum.point)), self.x_axis());
        let [legend, facets] = self.roles(spec, &keys.columns);
        let mut panels: BTreeMap<Vec<Value>, Drawn> = BTreeMap::new();
        let along = self
            .along()
            .into_iter()
            .map(|datum| datum.point.get(self.x.column()))
            .zip(0..)
            .collect();
        for datum in &self.data {
            let Some(at) = self.x_of(datum, &x.ticks, &along) else { continue };
            let panel = panels
                .entry(values(datum, &facets))
                .or_insert_with(|| (described(&datum.point, &facets), BTreeMap::new()));
            let curve = panel.1.entry(values(datum, &legend)).or_insert_with(|| Curve {
                name: datum.limit.map_or_else(|| legend_name(&datum.point, &legend), str::to_owned),
                points: Vec::new(),
                is_limit: datum.limit.is_some(),
            });
            curve.points.push(DataPoint {
                x: at,
                y: datum.y.median,
                low: datum.y.low,
                high: datum.y.high,
            });
        }
        let curves = panels.values_mut().flat_map(|panel| panel.1.values_mut());
        curves.for_each(|curve| curve.points.sort_by(|a, b| a.x.total_cmp(&b.x)));

        let measured =
            panels.values().flat_map(|panel| &panel.1).filter(|(_, curve)| !curve.is_limit);
        let names = Vec::from_iter(measured.map(|(name, _)| name).collect::<BTreeSet<_>>());
        let has_band = self.data.iter().any(|datum| datum.y.low < datum.y.high);
        let parts = [keys.shared.as_str(), if has_band { self.band } else { "" }];
        let subtitle = parts.into_iter().filter(|part| !part.is_empty()).join("; ");
        let mut figures = Vec::new();
        for names in names.chunks(MAX_CURVES).chain(names.is_empty().then_some(&[][..])) {
            let panel = |(title, curves): &Drawn| {
                let shown =
                    curves.iter().filter(|(name, curve)| curve.is_limit || names.contains(name));
                Panel {
                    title: title.clone(),
                    curves: shown.map(|(_, curve)| curve.clone()).collect(),
                    marks: Vec::new(),
                }
            };
            let drawn = panels.iter().map(|(keys, drawn)| (keys, panel(drawn)));
            let (places, panels): (Vec<_>, Vec<Panel>) =
                drawn.filter(|(_, panel)| !panel.curves.is_empty()).unzip();
            figures.extend(panels.chunks(MAX_PANELS).map(|panels| Figure {
                title: spec.title.clone().unwrap_or_else(|| self.title.clone()),
                subtitle: subtitle.clone(),
                columns: row_length(&places),
                x: x.clone(),
                y: self.y.clone(),
                panels: panels.to_vec(),
                reference: self.reference,
            }));
        }
        figures
    }
}
