//! Lays measured values out as figures. It decides which keys make the curves, which make the
//! panels, and which go into the subtitle.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use halobench_model::{Key, Parameters, Scaling, Value, Workload};
use halobench_plots::{
    Appearance, Axis, Curve, DataPoint, Figure, MAX_CURVES, MAX_PANELS, Panel, Ticks,
};
use halobench_results::Spread;
use itertools::Itertools;

use super::cells::{KeyColumns, spelled};
use crate::suite::{FigureSpec, FigureStyle, XAxis};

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

/// A panel's title, its curves by the values of the legend's keys, and its measured data with their
/// places on the x axis.
type Drawn<'a> = (String, BTreeMap<Vec<Value>, Curve>, Vec<(f64, &'a Datum)>);

/// The data and axes of one plot, before it is divided into curves, panels and figures.
pub struct Chart {
    pub title: String,
    pub x: XAxis,
    pub y: Axis,
    pub reference: Option<f64>,
    /// Whether y is the time of a whole step, which more ranks should shorten.
    pub shows_time: bool,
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

/// One key's part of a name. In a legend a value such as `openmpi` stands alone, while a number needs
/// its key, as in `halo=2`. A value that the user has renamed always stands alone.
fn name_part(key: &str, value: &str, is_bare: bool, style: &FigureStyle) -> String {
    match style.renamed(&format!("{key}={value}")).or(style.renamed(value)) {
        Some(new) => new.into(),
        None if is_bare || value.is_empty() => value.into(),
        None => format!("{}={value}", style.renamed(key).unwrap_or(key)),
    }
}

fn legend_name(point: &Parameters, columns: &[Key], style: &FigureStyle) -> String {
    let part = |&key: &Key| {
        name_part(key.name(), &spelled(point, key), Key::SELF_EXPLANATORY.contains(&key), style)
    };
    let name = columns.iter().map(part).filter(|part| !part.is_empty()).join(", ");
    if name.is_empty() && !columns.is_empty() { format!("no {}", columns[0]) } else { name }
}

fn panel_title(point: &Parameters, columns: &[Key], style: &FigureStyle) -> String {
    let part = |&key: &Key| name_part(key.name(), &spelled(point, key), false, style);
    columns.iter().map(part).filter(|part| !part.is_empty()).join(" ")
}

/// The times that perfect scaling would give, from the quickest of `data` at their fewest ranks.
/// `data` has each value with its place on the x axis.
fn ideal_scaling(data: &[(f64, &Datum)]) -> Vec<Curve> {
    let kinds =
        data.iter().filter_map(|&(x, datum)| Some((datum.point.scaling()?, (x, datum.y.median))));
    let curve = |(scaling, points): (Scaling, Vec<(f64, f64)>)| {
        let (first, time) = points.iter().copied().reduce(|a, b| if b < a { b } else { a })?;
        let ideal = |x: f64| {
            let y = if scaling == Scaling::Weak { time } else { time * first / x };
            DataPoint { x, y, low: y, high: y }
        };
        let points = points
            .iter()
            .map(|point| point.0)
            .sorted_by(f64::total_cmp)
            .dedup()
            .map(ideal)
            .collect_vec();
        (points.len() > 1).then(|| Curve {
            name: format!("ideal {scaling} scaling"),
            points,
            is_limit: true,
        })
    };
    kinds.into_group_map().into_iter().sorted_by_key(|kind| kind.0).filter_map(curve).collect()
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

    fn x_axis(&self, style: &FigureStyle) -> Axis {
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
                let name = |datum: &Datum| {
                    name_part(column.name(), &spelled(&datum.point, column), true, style)
                };
                let names = self.along().into_iter().map(name).collect();
                match column {
                    Key::Started => ("started (UTC)", Ticks::Names(shortened(names))),
                    _ => (column.name(), Ticks::Categories(names)),
                }
            }
        };
        Axis::new(label, ticks)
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
        let (keys, x) =
            (KeyColumns::of(self.data.iter().map(|datum| &datum.point)), self.x_axis(&spec.style));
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
            let panel = panels.entry(values(datum, &facets)).or_insert_with(|| {
                (panel_title(&datum.point, &facets, &spec.style), BTreeMap::new(), Vec::new())
            });
            panel.2.extend(datum.limit.is_none().then_some((at, datum)));
            let curve = panel.1.entry(values(datum, &legend)).or_insert_with(|| Curve {
                name: datum
                    .limit
                    .map_or_else(|| legend_name(&datum.point, &legend, &spec.style), str::to_owned),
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
        // An empty title asks for no heading at all, as where a caption takes its place.
        let has_heading = spec.title.as_ref().is_none_or(|title| !title.is_empty());
        let subtitle = parts.into_iter().filter(|part| has_heading && !part.is_empty()).join("; ");
        let is_scaling = self.shows_time && Key::SCALING_AXES.contains(&self.x.column());
        let mut figures = Vec::new();
        for names in names.chunks(MAX_CURVES).chain(names.is_empty().then_some(&[][..])) {
            let panel = |(title, curves, data): &Drawn| {
                let shown =
                    curves.iter().filter(|(name, curve)| curve.is_limit || names.contains(name));
                let mut curves = shown.map(|(_, curve)| curve.clone()).collect_vec();
                if is_scaling && !curves.is_empty() {
                    curves.extend(ideal_scaling(data));
                }
                for limit in curves.iter_mut().filter(|curve| curve.is_limit) {
                    limit.name = name_part("", &limit.name, true, &spec.style);
                }
                Panel { title: title.clone(), curves }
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
                appearance: Appearance::default(),
            }));
        }
        figures.iter_mut().for_each(|figure| spec.style.apply_to(figure));
        figures
    }
}
