//! The figures of results and of a comparison.

mod chart;
mod ratios;
mod spec;
pub mod style;

use std::collections::BTreeSet;

use chart::{Chart, Datum};
use halobench_analysis::{Comparison, Finding};
use halobench_dataset::{Group, Spread};
use halobench_model::{DUPLEX_GBPS, Key, Keyed, Parameters, TIME_US, UNI_GBPS, Value, Workload};
use halobench_plots::{Axis, Figure, Ticks};
use indexmap::IndexMap;
use itertools::Itertools;
pub use ratios::ratio_plot;
pub use spec::{FigureSpec, XAxis};
pub use style::{FigureStyle, FileFormat};

use crate::results::program_metrics;

pub struct NamedFigure {
    /// The name of its files, and its number among the figures of that name, from 1.
    pub name: (String, usize),
    pub figure: Figure,
    pub formats: Vec<FileFormat>,
}

/// The `ceiling_gbps` of each repeat. The `copy` method sends nothing, so it reports the bandwidth
/// of an exchange that would be as fast as the copy.
fn ceilings(group: &Group) -> impl Iterator<Item = f64> {
    group.measured().filter_map(|row| row.value("ceiling_gbps"))
}

/// The bytes that a rank sends. For `copy` they are worked out from its ceiling and its time.
fn bytes(group: &Group) -> Option<f64> {
    let rate = Spread::of_rates(ceilings(group));
    let stood_for = || Some((rate?.median * group.median(TIME_US)? * 1e3).round());
    group.send_bytes.filter(|&bytes| bytes > 0).map(|bytes| bytes as f64).or_else(stood_for)
}

/// The default x axis: the first of size, ranks and halo that varies. A scaling run at one size is
/// thus plotted against its ranks. If none does, it is an open key that varies, such as a swept
/// variable.
fn usual_x<'a>(points: impl Iterator<Item = &'a Parameters> + Clone) -> XAxis {
    let varies = |key: &Key| !points.clone().map(|point| point.get(*key)).all_equal();
    let open = points.clone().flat_map(|point| point.keys().filter(|&key| point.is_open(key)));
    let usual = [Key::Size, Key::Ranks, Key::Halo, Key::Fields];
    let has_size = points.clone().any(|point| *point.get(Key::Size) != Value::Null);
    let varying = usual.into_iter().chain(BTreeSet::from_iter(open)).find(varies);
    XAxis::Key(varying.unwrap_or(if has_size { Key::Size } else { Key::Ranks }))
}

fn y_of(group: &Group, metric: &str) -> Option<Spread> {
    let directions = match metric {
        UNI_GBPS => 1.0,
        DUPLEX_GBPS => 2.0,
        _ => return group.spread(metric),
    };
    group.spread(metric).or_else(|| Spread::of_rates(ceilings(group).map(|rate| directions * rate)))
}

fn chart(topic: &str, groups: &[&Group], y: &str, x: Option<XAxis>) -> Option<Chart> {
    let is_rate = y == UNI_GBPS || y == DUPLEX_GBPS;
    let has_others = !groups.iter().all(|group| group.case.is_copy());
    let by_version = x == Some(XAxis::Key(Key::MpiVersion));
    let datum = |group: &&Group| {
        let is_limit = has_others && group.case.without(x.map(XAxis::column).as_slice()).is_copy();
        let version = group.mpi_version.as_deref().filter(|_| by_version);
        Some(Datum {
            point: group.parameters().with(Key::MpiVersion, version),
            bytes: bytes(group),
            y: y_of(group, y)?,
            limit: is_limit.then_some(if is_rate { "copy (ceiling)" } else { "copy (floor)" }),
            is_in_other_state: group.is_in_other_state,
        })
    };
    let data = groups.iter().filter_map(datum).collect_vec();
    let is_halo = |workload: Workload| workload.has_field() && workload.rules().only_communicates;
    let is_halo = data.first()?.point.workload().is_some_and(is_halo);
    let x = x.unwrap_or_else(|| match usual_x(data.iter().map(|datum| &datum.point)) {
        XAxis::SIZE if is_rate && is_halo => XAxis::SendBytes,
        usual => usual,
    });
    let mut rows = groups.iter().flat_map(|group| &group.rows);
    let (y, unit) =
        rows.find_map(|row| row.measurement(y)).map_or((y, ""), |one| (&one.metric, &one.unit));
    let (subject, label) = match y {
        TIME_US => ("time", "time (µs)".to_owned()),
        UNI_GBPS => ("bandwidth", "bandwidth in one direction (GB/s)".to_owned()),
        DUPLEX_GBPS => ("duplex bandwidth", "bandwidth in both directions (GB/s)".to_owned()),
        metric if unit.is_empty() => (metric, metric.to_owned()),
        metric => (metric, format!("{metric} ({})", if unit == "us" { "µs" } else { unit })),
    };
    let is_linear = unit == "%" || (data.iter().any(|datum| datum.y.low <= 0.0) && y != TIME_US);
    Some(Chart {
        shows_time: y == TIME_US,
        title: format!("{topic}: {subject}"),
        x,
        y: Axis::new(label, if is_linear { Ticks::Linear } else { Ticks::Decades }),
        reference: None,
        band: "median and range of the launches",
        data,
    })
}

/// The figures that `spec` asks for, each with a name for its files. Different workloads never
/// share a figure. `groups` must have been loaded with their metrics.
pub fn of_results(groups: &[Group], spec: &FigureSpec) -> Vec<NamedFigure> {
    let topic =
        |group: &Group| if spec.x.is_none() { group.case.topic() } else { group.case.subject() };
    let mut by_topic: IndexMap<String, Vec<&Group>> = IndexMap::new();
    groups.iter().for_each(|group| by_topic.entry(topic(group)).or_default().push(group));
    let mut named = Vec::new();
    for (topic, groups) in &by_topic {
        let own = program_metrics(groups.iter().copied());
        let workload = groups[0].case.workload().filter(|workload| workload.name() == topic);
        let usual = workload.map_or(&[TIME_US][..], |workload| workload.rules().plotted);
        let usual = usual.iter().copied().chain(own.iter().map(String::as_str));
        for y in spec.y.as_deref().map_or(usual.collect(), |y| vec![y]) {
            let Some(chart) = chart(topic, groups, y, spec.x) else { continue };
            let usual_name = chart.title.replace(": ", "-").replace(' ', "-");
            let name = match &spec.name {
                Some(name) if spec.y.is_some() && by_topic.len() == 1 => name.clone(),
                Some(name) => format!("{name}-{usual_name}"),
                None => usual_name,
            };
            for (number, figure) in (1..).zip(chart.figures(spec)) {
                let (name, formats) = ((name.clone(), number), spec.style.formats());
                named.push(NamedFigure { name, figure, formats });
            }
        }
    }
    named
}

pub(crate) fn of_comparison(comparison: &Comparison) -> Vec<Figure> {
    let mut by_workload: IndexMap<String, Vec<Datum>> = IndexMap::new();
    for Finding { subject, judgement, .. } in &comparison.findings.points {
        let Some(median) = judgement.ratio else { continue };
        // The band is clipped, because a wide interval would flatten the curves. The table shows
        // the whole interval.
        let [low, high] = [judgement.low, judgement.high]
            .map(|end| end.unwrap_or(median).clamp(median / 4.0, median * 4.0));
        let (point, y) = (subject.clone(), Spread { median, low, high });
        let datum = Datum { point, bytes: None, y, limit: None, is_in_other_state: false };
        by_workload.entry(subject.subject()).or_default().push(datum);
    }
    let spec = FigureSpec { by: vec![comparison.by], ..FigureSpec::default() };
    let chart = |(workload, data): (String, Vec<Datum>)| Chart {
        title: format!("{workload}: time against {}={}", comparison.by, comparison.baseline),
        x: usual_x(data.iter().map(|datum| &datum.point)),
        y: Axis::new("time ratio (above 1 is slower)", Ticks::Decades),
        shows_time: false,
        reference: Some(1.0),
        band: "with confidence intervals",
        data,
    };
    by_workload.into_iter().flat_map(|entry| chart(entry).figures(&spec)).collect()
}
