//! Lays measured values out as figures. It decides which keys make the curves, which make the
//! panels, and which go into the subtitle.

use std::collections::{BTreeMap, BTreeSet};

use halobench_dataset::{Order, Spread};
use halobench_model::{Key, Parameters, Scaling, Workload};
use halobench_plots::{
    Appearance, Axis, Curve, DataPoint, Figure, MAX_CURVES, MAX_PANELS, Panel, Ticks,
};
use itertools::Itertools;

use super::{FigureSpec, FigureStyle, XAxis};
use crate::cells::{KeyColumns, SELF_EXPLANATORY, spelled};

/// The keys whose values people want to see side by side, as curves in one panel. Earlier keys are
/// preferred.
const LEGEND_KEYS: [Key; 13] = {
    use Key::*;
    [
        Method, Mpi, Label, Run, Machine, Pages, Route, Layout, Overlap, Tile, Reduce, Backend,
        Program,
    ]
};

/// One value to plot, with the parameters of the point that it belongs to.
pub struct Datum {
    pub point: Parameters,
    /// The bytes that the case sends. For `copy`, which sends nothing, those that an exchange
    /// would.
    pub bytes: Option<f64>,
    pub y: Spread,
    /// The curve's name if this value is a bound for the others, such as `copy (floor)`.
    pub limit: Option<&'static str>,
    pub is_in_other_state: bool,
}

/// A panel's title, its curves by the places of the legend's keys, and its measured data with their
/// places on the x axis.
type Drawn<'a> = (String, BTreeMap<Vec<usize>, Curve>, Vec<(f64, &'a Datum)>);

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

/// The number of different values that `data` have for `keys` together.
fn distinct(data: &[&Datum], keys: &[Key]) -> usize {
    data.iter()
        .unique_by(|datum| keys.iter().map(|&key| datum.point.get(key)).collect_vec())
        .count()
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
        name_part(key.name(), &spelled(point, key), SELF_EXPLANATORY.contains(&key), style)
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
            DataPoint { x, y, low: y, high: y, is_ringed: false }
        };
        let places = points.iter().map(|point| point.0).sorted_by(f64::total_cmp).dedup();
        let (name, points) = (format!("ideal {scaling} scaling"), places.map(ideal).collect_vec());
        (points.len() > 1).then_some(Curve { name, points, is_limit: true })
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
fn row_length(panels: &[&Vec<usize>]) -> Option<usize> {
    let length = panels.iter().filter_map(|keys| keys.last()).collect::<BTreeSet<_>>().len();
    let fills =
        || panels.iter().zip(&panels[length..]).all(|(above, below)| above.last() == below.last());
    ((2..=4).contains(&length) && panels.len() > length && fills()).then_some(length)
}

impl Chart {
    /// `along` has a point for each value of the x key, in their order.
    fn x_axis(&self, along: &[&Parameters], style: &FigureStyle) -> Axis {
        let key = self.x.column();
        let all_are = |test: fn(Workload) -> bool| {
            self.data.iter().all(|datum| datum.point.workload().is_some_and(test))
        };
        let numbers =
            along.iter().map(|point| point.get(key).number().filter(|_| point.is_open(key)));
        let are_counts = along.iter().all(|point| point.get(key).integer() > Some(0));
        let name = |point: &&Parameters| name_part(key.name(), &spelled(*point, key), true, style);
        let names = || along.iter().map(name).collect();
        let (label, ticks) = match (key, numbers.collect::<Option<Vec<f64>>>().as_deref()) {
            _ if self.x == XAxis::SendBytes => {
                ("bytes sent by a rank in one exchange", Ticks::Bytes)
            }
            (Key::Size, _) if all_are(Workload::sizes_in_bytes) => ("message size", Ticks::Bytes),
            (Key::Size, _) if all_are(Workload::has_field) => {
                ("size (cells along an edge)", Ticks::Counts)
            }
            (Key::Run, _) => ("run", Ticks::Linear),
            (Key::Started, _) => ("started (UTC)", Ticks::Names(shortened(names()))),
            _ if key == Key::Size || are_counts => (key.name(), Ticks::Counts),
            (_, Some(&[least, .., most])) if least > 0.0 && most > 20.0 * least => {
                (key.name(), Ticks::Decades)
            }
            (_, Some(_)) => (key.name(), Ticks::Linear),
            _ => (key.name(), Ticks::Categories(names())),
        };
        Axis::new(label, ticks)
    }

    /// Splits `telling`, the keys that tell the data apart, into the keys of the legend and those
    /// of the panels. Together with x they identify each datum, so two cases are never drawn as
    /// one.
    fn roles(&self, spec: &FigureSpec, telling: &[Key]) -> [Vec<Key>; 2] {
        let (all, along) = (self.data.iter().collect_vec(), self.x.column());
        let (chosen, mut free) = ([&spec.by[..], &spec.facet].concat(), telling.to_vec());
        free.retain(|column| *column != along && !chosen.contains(column));
        // A key that only changes along with x, as the ranks do with the nodes, is dropped.
        // Otherwise it would split each curve into single points.
        for column in free.clone() {
            let others =
                free.iter().chain(&chosen).copied().filter(|&key| key != column).collect_vec();
            let tells_apart = |more: &[Key]| distinct(&all, &[&others, more].concat()) == all.len();
            if tells_apart(&[along]) && tells_apart(&[column]) && !tells_apart(&[]) {
                free.retain(|&other| other != column);
            }
        }
        let mut legend = spec.by.clone();
        if legend.is_empty() {
            let measured = self.data.iter().filter(|datum| datum.limit.is_none()).collect_vec();
            let wanted = LEGEND_KEYS.into_iter().filter(|key| free.contains(key)).collect_vec();
            for &key in if wanted.is_empty() || !spec.facet.is_empty() { &free } else { &wanted } {
                let more = [&legend[..], &[key]].concat();
                if distinct(&measured, &more) <= MAX_CURVES || legend.is_empty() {
                    legend = more;
                }
            }
        }
        free.retain(|column| !legend.contains(column));
        [legend, [&spec.facet[..], &free].concat()]
    }

    /// The x axis, and the panels by the places of their keys.
    fn panels(
        &self,
        spec: &FigureSpec,
        telling: &[Key],
    ) -> (Axis, BTreeMap<Vec<usize>, Drawn<'_>>) {
        let (points, key) = (self.data.iter().map(|datum| &datum.point), self.x.column());
        let (order, [legend, facets]) = (Order::of(points.clone()), self.roles(spec, telling));
        let place = |point: &Parameters| order.places(point, &[key]);
        let along = points
            .unique_by(|point| point.get(key))
            .sorted_by_cached_key(|point| place(point))
            .collect_vec();
        let (axis, mut panels) = (self.x_axis(&along, &spec.style), BTreeMap::<_, Drawn>::new());
        for datum @ Datum { point, y, limit, .. } in &self.data {
            let x = match axis.ticks {
                _ if self.x == XAxis::SendBytes => datum.bytes,
                Ticks::Names(_) | Ticks::Categories(_) => {
                    Some((place(point)[0] - place(along[0])[0]) as f64)
                }
                _ => point.get(key).number(),
            };
            let Some(x) = x else { continue };
            let panel = || (panel_title(point, &facets, &spec.style), BTreeMap::new(), Vec::new());
            let (_, curves, measured) =
                panels.entry(order.places(point, &facets)).or_insert_with(panel);
            measured.extend(limit.is_none().then_some((x, datum)));
            let name =
                || limit.map_or_else(|| legend_name(point, &legend, &spec.style), str::to_owned);
            let curve = || Curve { name: name(), points: Vec::new(), is_limit: limit.is_some() };
            let points =
                &mut curves.entry(order.places(point, &legend)).or_insert_with(curve).points;
            let (&Spread { median: y, low, high }, is_ringed) = (y, datum.is_in_other_state);
            let own = DataPoint { x, y, low, high, is_ringed };
            points.insert(points.partition_point(|other| other.x <= x), own);
        }
        (axis, panels)
    }

    /// Lays the chart out, in several figures if it has too many curves or panels for one.
    pub fn figures(&self, spec: &FigureSpec) -> Vec<Figure> {
        let keys = KeyColumns::of(self.data.iter().map(|datum| &datum.point));
        let (x, panels) = self.panels(spec, &keys.columns);
        let measured =
            panels.values().flat_map(|panel| &panel.1).filter(|(_, curve)| !curve.is_limit);
        let names = Vec::from_iter(measured.map(|(name, _)| name).collect::<BTreeSet<_>>());
        let band = self.data.iter().any(|datum| datum.y.low < datum.y.high).then_some(self.band);
        let rings = self.data.iter().any(|datum| datum.is_in_other_state);
        let rings = rings.then_some("a ringed point was measured in another state of the machine");
        let parts = [Some(&*keys.shared), band, rings].into_iter().flatten();
        // An empty title asks for no heading at all, as where a caption takes its place.
        let has_heading = spec.title.as_ref().is_none_or(|title| !title.is_empty());
        let subtitle = parts.filter(|part| has_heading && !part.is_empty()).join("; ");
        let is_scaling = self.shows_time && [Key::Ranks, Key::Nodes].contains(&self.x.column());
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
