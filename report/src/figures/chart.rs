//! Lays measured values out as figures, with their axes, panels and curves.

use std::collections::{BTreeMap, BTreeSet};

use halobench_dataset::{Order, Spread};
use halobench_model::{Key, Parameters, Scaling, Value, Workload};
use halobench_plots::{
    Appearance, Axis, Curve, DataPoint, Figure, MAX_CURVES, MAX_PANELS, Panel, Ticks,
};
use itertools::Itertools;

use super::datum::Datum;
use super::names::{legend_name, name_part, panel_title, shortened};
use super::roles::{belongs_beside, legend_and_facets};
use super::scaling::{Gain, ideal_speedups, ideal_times};
use super::{FigureSpec, FigureStyle, XAxis, notes};
use crate::cells::{KeyColumns, spelled};
use crate::counted;

/// Speedup and efficiency are over one of these keys, or over a program's own, such as its threads.
const RESOURCES: [Key; 4] = [Key::Ranks, Key::Nodes, Key::RanksPerNode, Key::CoresPerRank];

struct Drawn<'a> {
    title: String,
    /// By the places of the legend's keys, each with its kind of scaling.
    curves: BTreeMap<Vec<usize>, (Curve, Option<Scaling>)>,
    /// The measured data, with their places on the x axis.
    data: Vec<(f64, &'a Datum)>,
}

/// The data and axes of one plot, before it is divided into curves, panels and figures.
pub struct Chart {
    pub title: String,
    pub x: XAxis,
    pub y: Axis,
    pub reference: Option<f64>,
    /// Whether y is the time of a whole step, which more ranks should shorten.
    pub shows_time: bool,
    /// What is to be made of the times, if they are not to be shown as they are.
    pub gain: Option<Gain>,
    /// Sentences on the points that are missing.
    pub notes: Vec<String>,
    /// What the band around a value means.
    pub band: &'static str,
    pub data: Vec<Datum>,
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

    /// A gain takes the resources to grow as x does, and the work to be constant unless the scaling is weak.
    /// So a curve must not join points whose other keys say otherwise.
    fn constant_keys(&self) -> Vec<Key> {
        let counts_ranks = [Key::Ranks, Key::Nodes, Key::RanksPerNode].contains(&self.x.column());
        let is_weak = self.data.iter().any(|datum| datum.point.scaling() == Some(Scaling::Weak));
        let keys =
            [(Key::CoresPerRank, counts_ranks), (Key::Ranks, !counts_ranks), (Key::Size, !is_weak)];
        let keys = keys.into_iter();
        keys.filter(|own| own.1 && self.gain.is_some()).map(|own| own.0).collect()
    }

    /// The x axis, and the panels by the places of their keys.
    fn panels(
        &self,
        spec: &FigureSpec,
        telling: &[Key],
    ) -> (Axis, BTreeMap<Vec<usize>, Drawn<'_>>) {
        let (points, key) = (self.data.iter().map(|datum| &datum.point), self.x.column());
        let (order, [legend, facets]) = (
            Order::of(points.clone()),
            legend_and_facets(&self.data, key, spec, telling, &self.constant_keys()),
        );
        let place = |point: &Parameters| order.places(point, &[key]);
        let along = points
            .unique_by(|point| point.get(key))
            .sorted_by_cached_key(|point| place(point))
            .collect_vec();
        let (axis, mut panels) = (self.x_axis(&along, &spec.style), BTreeMap::<_, Drawn>::new());
        let examples = self
            .data
            .iter()
            .map(|datum| &datum.point)
            .unique_by(|point| order.places(point, &facets))
            .collect_vec();
        let beside = |point: &Parameters| {
            examples
                .iter()
                .copied()
                .filter(|other| belongs_beside(point, other, &facets))
                .collect_vec()
        };
        let is_own_panel = |point: &&Parameters| beside(point).is_empty();
        let homes: BTreeMap<_, _> = examples
            .iter()
            .map(|&point| {
                (
                    order.places(point, &facets),
                    beside(point).into_iter().chain([point]).filter(is_own_panel).collect_vec(),
                )
            })
            .collect();
        for datum @ Datum { point, y, limit, .. } in &self.data {
            let x = match axis.ticks {
                _ if self.x == XAxis::SendBytes => datum.bytes,
                Ticks::Names(_) | Ticks::Categories(_) => {
                    Some((place(point)[0] - place(along[0])[0]) as f64)
                }
                _ => point.get(key).number(),
            };
            let Some(x) = x else { continue };
            let (&Spread { median: y, low, high }, is_crossed) =
                (y, !datum.disturbances.is_empty());
            let own = DataPoint {
                x,
                y,
                low,
                high,
                is_ringed: datum.is_in_other_state,
                is_crossed,
                fitted: datum.fitted,
            };
            let name =
                || limit.map_or_else(|| legend_name(point, &legend, &spec.style), str::to_owned);
            let curve = || {
                (
                    Curve { name: name(), points: Vec::new(), is_limit: limit.is_some() },
                    point.scaling(),
                )
            };
            for home in &homes[&order.places(point, &facets)] {
                let panel = || Drawn {
                    title: panel_title(home, &facets, &spec.style),
                    curves: BTreeMap::new(),
                    data: Vec::new(),
                };
                let Drawn { curves, data, .. } =
                    panels.entry(order.places(home, &facets)).or_insert_with(panel);
                data.extend(limit.is_none().then_some((x, datum)));
                let points =
                    &mut curves.entry(order.places(point, &legend)).or_insert_with(curve).0.points;
                points.insert(points.partition_point(|other| other.x <= x), own);
            }
        }
        (axis, panels)
    }

    /// The panel with those of its curves that are among `names`, and with what bounds them.
    fn panel(
        &self,
        Drawn { title, curves, data }: &Drawn,
        names: &[&Vec<usize>],
        style: &FigureStyle,
    ) -> Panel {
        let shown =
            curves.iter().filter(|(name, (curve, _))| curve.is_limit || names.contains(name));
        let mut curves = shown.map(|(_, own)| own.clone()).collect_vec();
        if let Some(gain) = self.gain {
            curves.retain(|(curve, _)| curve.points.len() > 1 && !curve.is_limit);
            curves.iter_mut().for_each(|(curve, scaling)| {
                gain.apply(&mut curve.points, scaling.unwrap_or(Scaling::Strong))
            });
        }
        let mut curves = curves.into_iter().map(|own| own.0).collect_vec();
        let is_scaling = self.shows_time && [Key::Ranks, Key::Nodes].contains(&self.x.column());
        curves.extend(match self.gain {
            Some(Gain::Speedup) => ideal_speedups(&curves),
            None if is_scaling && !curves.is_empty() => ideal_times(data),
            _ => Vec::new(),
        });
        for limit in curves.iter_mut().filter(|curve| curve.is_limit) {
            limit.name = name_part("", &limit.name, true, style);
        }
        Panel { title: title.clone(), curves }
    }

    /// Lays the chart out, in several figures if it has too many curves or panels for one.
    pub fn figures(&self, spec: &FigureSpec) -> Vec<Figure> {
        let keys = KeyColumns::of(self.data.iter().map(|datum| &datum.point));
        let (x, panels) = self.panels(spec, &keys.columns);
        let along = self.x.column();
        let counts_resources = !matches!(x.ticks, Ticks::Names(_) | Ticks::Categories(_))
            && (RESOURCES.contains(&along)
                || self.data.iter().all(|datum| datum.point.is_open(along)));
        if self.gain.is_some() && !counts_resources {
            return Vec::new();
        }
        let curves = panels.values().flat_map(|panel| panel.curves.values());
        let alone = curves.filter(|own| self.gain.is_some() && own.0.points.len() == 1).count();
        let alone = (alone > 0).then(|| {
            format!(
                "Not drawn: {} with no other `{along}` to be relative to.",
                counted(alone, "point")
            )
        });
        let is_assumed =
            self.data.iter().any(|datum| *datum.point.get(Key::Scaling) == Value::Null);
        let relative = format!(
            "relative to each curve's first point{}",
            if is_assumed { ", assuming strong scaling" } else { "" }
        );
        let measured = panels
            .values()
            .flat_map(|panel| &panel.curves)
            .filter(|(_, (curve, _))| !curve.is_limit);
        let names = Vec::from_iter(measured.map(|(name, _)| name).collect::<BTreeSet<_>>());
        let band = self.data.iter().any(|datum| datum.y.low < datum.y.high).then_some(self.band);
        let parts =
            [Some(&*keys.shared), self.gain.map(|_| &*relative), band].into_iter().flatten();
        // An empty title asks for no text around the figure, as where a caption takes its place.
        let has_text = spec.title.as_ref().is_none_or(|title| !title.is_empty());
        let subtitle = parts.filter(|part| has_text && !part.is_empty()).join("; ");
        let mut figures = Vec::new();
        for names in names.chunks(MAX_CURVES).chain(names.is_empty().then_some(&[][..])) {
            let drawn = panels
                .iter()
                .map(|(keys, drawn)| (keys, drawn, self.panel(drawn, names, &spec.style)));
            let drawn = drawn.filter(|own| !own.2.curves.is_empty()).collect_vec();
            let columns = row_length(&drawn.iter().map(|own| own.0).collect_vec());
            figures.extend(drawn.chunks(MAX_PANELS).map(|drawn| {
                let marks =
                    notes::on_marks(drawn.iter().flat_map(|own| &own.1.data).map(|own| own.1));
                Figure {
                    title: spec.title.clone().unwrap_or_else(|| self.title.clone()),
                    subtitle: subtitle.clone(),
                    notes: marks
                        .into_iter()
                        .chain(self.notes.clone())
                        .chain(alone.clone())
                        .filter(|_| has_text)
                        .collect(),
                    columns,
                    x: x.clone(),
                    y: self.y.clone(),
                    panels: drawn.iter().map(|own| own.2.clone()).collect(),
                    reference: self.reference,
                    appearance: Appearance::default(),
                }
            }));
        }
        figures.iter_mut().for_each(|figure| spec.style.apply_to(figure));
        figures
    }
}
