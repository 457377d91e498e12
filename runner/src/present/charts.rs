//! From values with keys to figures: which keys make curves, which make panels, and what is left
//! for the subtitle.

use std::collections::{BTreeMap, BTreeSet};

use halobench_model::{Key, Value};
use halobench_plots::{Axis, Curve, Figure, MOST_CURVES, MOST_PANELS, Panel, Spot, Ticks};
use halobench_results::{Column, Point, Spread};

use super::{Keys, described, spelled};
use crate::input::{FigureSpec, Horizontal};

/// The keys that people compare, which therefore share a panel, the most wanted first.
const CONTRASTS: [Column; 11] = [
    Column::Key(Key::Method),
    Column::Mpi,
    Column::Label,
    Column::Run,
    Column::Machine,
    Column::Key(Key::Pages),
    Column::Key(Key::Route),
    Column::Key(Key::Overlap),
    Column::Key(Key::Tile),
    Column::Key(Key::Reduce),
    Column::Key(Key::Backend),
];

pub struct Datum {
    pub point: Point,
    /// What the case sends, or as a copy stands in for.
    pub bytes: Option<f64>,
    pub y: Spread,
    /// The name of the limit that this value is, if it is one.
    pub limit: Option<&'static str>,
}

/// A panel's title, and its curves by the values of the legend's keys.
type Drawn = (String, BTreeMap<Vec<Value>, Curve>);

pub struct Chart {
    pub title: String,
    pub x: Horizontal,
    pub y: Axis,
    pub reference: Option<f64>,
    /// What the band around a value means.
    pub band: &'static str,
    pub data: Vec<Datum>,
}

fn distinct(data: &[&Datum], columns: &[Column]) -> BTreeSet<Vec<Value>> {
    data.iter().map(|datum| values(datum, columns)).collect()
}

fn values(datum: &Datum, columns: &[Column]) -> Vec<Value> {
    columns.iter().map(|&column| datum.point.get(column).clone()).collect()
}

/// Names of methods and MPIs speak for themselves; a bare number does not.
fn legend_name(point: &Point, columns: &[Column]) -> String {
    let part = |&column: &Column| match column {
        Column::Mpi
        | Column::Label
        | Column::Machine
        | Column::Key(Key::Method | Key::Backend | Key::Op | Key::Route | Key::Dtype) => {
            spelled(point, column)
        }
        _ => described(point, &[column]),
    };
    let name =
        columns.iter().map(part).filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", ");
    if name.is_empty() && !columns.is_empty() { format!("no {}", columns[0]) } else { name }
}

/// Times cut to the day or the minute, if that still tells them apart.
fn shortened(times: Vec<String>) -> Vec<String> {
    let cut = |length: usize| {
        Vec::from_iter(times.iter().map(|time| format!("{time:.length$}").replace('T', " ")))
    };
    let apart = |names: &Vec<String>| names.windows(2).all(|pair| pair[0] != pair[1]);
    [10, 16].map(cut).into_iter().find(apart).unwrap_or(times)
}

/// The values of the last key, if panels with these keys fill a table with a column for each.
fn row_length(panels: &[&Vec<Value>]) -> Option<usize> {
    let length = panels.iter().filter_map(|keys| keys.last()).collect::<BTreeSet<_>>().len();
    let fills =
        || panels.iter().zip(&panels[length..]).all(|(above, below)| above.last() == below.last());
    ((2..=4).contains(&length) && panels.len() > length && fills()).then_some(length)
}

impl Chart {
    fn x_axis(&self) -> Axis {
        let of = |column| self.data.iter().map(move |datum| datum.point.get(column));
        let in_bytes = of(Column::Key(Key::Workload))
            .all(|name| ["p2p", "collective"].contains(&name.to_string().as_str()));
        let (label, ticks) = match self.x {
            Horizontal::SendBytes => ("bytes sent by a rank in one exchange", Ticks::Bytes),
            Horizontal::SIZE if in_bytes => ("message size", Ticks::Bytes),
            Horizontal::SIZE => ("size (cells along an edge)", Ticks::Counts),
            Horizontal::Column(Column::Run) => ("run", Ticks::Linear),
            Horizontal::Column(column)
                if of(column).all(|value| value.integer().is_some_and(|number| number > 0)) =>
            {
                (column.name(), Ticks::Counts)
            }
            Horizontal::Column(column) => {
                let names: BTreeMap<&Value, String> = self
                    .data
                    .iter()
                    .map(|datum| (datum.point.get(column), spelled(&datum.point, column)))
                    .collect();
                let names = names.into_values().collect();
                match column {
                    Column::Started => ("started (UTC)", Ticks::Names(shortened(names))),
                    _ => (column.name(), Ticks::Categories(names)),
                }
            }
        };
        Axis { label: label.into(), ticks }
    }

    /// `along` holds the values of x's key, in the order of its names.
    fn x_of(&self, datum: &Datum, ticks: &Ticks, along: &[&Value]) -> Option<f64> {
        match (self.x, ticks) {
            (Horizontal::SendBytes, _) => datum.bytes,
            (Horizontal::Column(column), Ticks::Names(_) | Ticks::Categories(_)) => {
                along.binary_search(&datum.point.get(column)).ok().map(|index| index as f64)
            }
            (Horizontal::Column(column), _) => {
                datum.point.get(column).integer().map(|number| number as f64)
            }
        }
    }

    /// The keys of the legend and those of the panels. Together with x they tell all data apart,
    /// so no two different cases are ever drawn as one.
    fn roles(&self, spec: &FigureSpec, telling: &[Column]) -> [Vec<Column>; 2] {
        let all: Vec<&Datum> = self.data.iter().collect();
        let along = self.x.column();
        let mut free: Vec<Column> = telling
            .iter()
            .copied()
            .filter(|column| {
                *column != along && !spec.by.contains(column) && !spec.facet.contains(column)
            })
            .collect();
        // A key that only moves with x, as the ranks do with the nodes, must not cut curves apart.
        for column in free.clone() {
            let others: Vec<Column> = free
                .iter()
                .chain(&spec.by)
                .chain(&spec.facet)
                .copied()
                .filter(|&other| other != column)
                .collect();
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
            let wanted: Vec<Column> =
                CONTRASTS.into_iter().filter(|column| free.contains(column)).collect();
            for column in
                if wanted.is_empty() || !spec.facet.is_empty() { free.clone() } else { wanted }
            {
                let more = [&legend[..], &[column]].concat();
                if distinct(&measured, &more).len() <= MOST_CURVES || legend.is_empty() {
                    legend = more;
                }
            }
        }
        free.retain(|column| !legend.contains(column));
        [legend, [&spec.facet[..], &free].concat()]
    }

    /// As many figures as it takes to keep each readable.
    pub fn figures(&self, spec: &FigureSpec) -> Vec<Figure> {
        let (keys, x) = (Keys::of(self.data.iter().map(|datum| &datum.point)), self.x_axis());
        let [legend, facets] = self.roles(spec, &keys.columns);
        let mut panels: BTreeMap<Vec<Value>, Drawn> = BTreeMap::new();
        let along: BTreeSet<&Value> =
            self.data.iter().map(|datum| datum.point.get(self.x.column())).collect();
        let along = Vec::from_iter(along);
        for datum in &self.data {
            let Some(at) = self.x_of(datum, &x.ticks, &along) else { continue };
            let panel = panels
                .entry(values(datum, &facets))
                .or_insert_with(|| (described(&datum.point, &facets), BTreeMap::new()));
            let curve = panel.1.entry(values(datum, &legend)).or_insert_with(|| Curve {
                name: datum.limit.map_or_else(|| legend_name(&datum.point, &legend), str::to_owned),
                spots: Vec::new(),
                is_limit: datum.limit.is_some(),
            });
            curve.spots.push(Spot {
                x: at,
                y: datum.y.median,
                low: datum.y.low,
                high: datum.y.high,
            });
        }
        let curves = panels.values_mut().flat_map(|panel| panel.1.values_mut());
        curves.for_each(|curve| curve.spots.sort_by(|a, b| a.x.total_cmp(&b.x)));

        let measured =
            panels.values().flat_map(|panel| &panel.1).filter(|(_, curve)| !curve.is_limit);
        let names = Vec::from_iter(measured.map(|(name, _)| name).collect::<BTreeSet<_>>());
        let has_band = self.data.iter().any(|datum| datum.y.low < datum.y.high);
        let parts = [keys.shared.as_str(), if has_band { self.band } else { "" }];
        let subtitle = Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("; ");
        let mut figures = Vec::new();
        for names in names.chunks(MOST_CURVES).chain(names.is_empty().then_some(&[][..])) {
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
            figures.extend(panels.chunks(MOST_PANELS).map(|panels| Figure {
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
