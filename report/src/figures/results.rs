//! The figures of measured results.

use std::collections::HashMap;

use halobench_analysis::Model;
use halobench_dataset::{Group, Spread};
use halobench_model::{DUPLEX_GBPS, Key, Parameters, TIME_US, UNI_GBPS, Workload};
use halobench_plots::{Axis, Figure, Ticks};
use indexmap::IndexMap;
use itertools::Itertools;

use super::chart::Chart;
use super::datum::Datum;
use super::scaling::Gain;
use super::{FigureSpec, FileFormat, XAxis, notes};
use crate::results::program_metrics;

pub struct NamedFigure {
    /// The name of its files, and its number among the figures of that name, from 1.
    pub name: (String, usize),
    pub metric: String,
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

fn y_of(group: &Group, metric: &str) -> Option<Spread> {
    let directions = match metric {
        UNI_GBPS => 1.0,
        DUPLEX_GBPS => 2.0,
        _ => return group.spread(metric),
    };
    group.spread(metric).or_else(|| Spread::of_rates(ceilings(group).map(|rate| directions * rate)))
}

/// For each group with a model, the number of its range, and the model's time over the measured one.
type Fitted = HashMap<Parameters, (usize, f64)>;

fn fitted(groups: &[Group]) -> Fitted {
    let of_model = |Model { fit, groups: own, .. }: Model| {
        own.into_iter().filter_map(move |(index, bytes)| {
            let ratio = fit.time_us(bytes).0.value / groups[index].median(TIME_US)?;
            Some((groups[index].parameters(), (fit.segment_of(bytes), ratio)))
        })
    };
    Model::of_all(groups).into_iter().flat_map(of_model).collect()
}

/// The subject of a figure of `metric`, and its y axis.
fn y_axis(metric: &str, groups: &[&Group], data: &[Datum]) -> (String, Axis) {
    let mut rows = groups.iter().flat_map(|group| &group.rows);
    let (y, unit) = rows
        .find_map(|row| row.measurement(metric))
        .map_or((metric, ""), |one| (&one.metric, &one.unit));
    let (subject, label) = match y {
        TIME_US => ("time", "time (µs)".to_owned()),
        UNI_GBPS => ("bandwidth", "bandwidth in one direction (GB/s)".to_owned()),
        DUPLEX_GBPS => ("duplex bandwidth", "bandwidth in both directions (GB/s)".to_owned()),
        metric if unit.is_empty() => (metric, metric.to_owned()),
        metric => (metric, format!("{metric} ({})", if unit == "us" { "µs" } else { unit })),
    };
    let is_linear = unit == "%" || (data.iter().any(|datum| datum.y.low <= 0.0) && y != TIME_US);
    (subject.into(), Axis::new(label, if is_linear { Ticks::Linear } else { Ticks::Decades }))
}

fn chart(
    topic: &str,
    groups: &[&Group],
    y: &str,
    x: Option<XAxis>,
    fitted: &Fitted,
) -> Option<Chart> {
    // A program's own metric may have the name of a gain.
    let is_stored = groups.iter().any(|group| group.median(y).is_some());
    let gain = y.parse::<Gain>().ok().filter(|_| !is_stored);
    let (metric, is_rate) =
        (if gain.is_some() { TIME_US } else { y }, y == UNI_GBPS || y == DUPLEX_GBPS);
    let has_others = !groups.iter().all(|group| group.case.is_copy());
    let by_version = x == Some(XAxis::Key(Key::MpiVersion));
    let datum = |&group: &&Group| {
        let is_limit = has_others && group.case.without(x.map(XAxis::column).as_slice()).is_copy();
        let version = group.mpi_version.as_deref().filter(|_| by_version);
        let spread =
            y_of(group, metric).filter(|_| gain.is_none() || group.case.scaling().is_some())?;
        let model = fitted.get(&group.parameters()).filter(|_| is_rate || y == TIME_US);
        let causes = group.disturbances().into_keys().filter(|_| group.is_mostly_disturbed());
        Some(Datum {
            bytes: bytes(group),
            limit: is_limit.then_some(if is_rate { "copy (ceiling)" } else { "copy (floor)" }),
            is_in_other_state: group.is_in_other_state,
            disturbances: causes.map(ToString::to_string).collect(),
            fitted: model.map(|&(range, ratio)| {
                (range, spread.median * if is_rate { ratio.recip() } else { ratio })
            }),
            ..Datum::new(group.parameters().with(Key::MpiVersion, version), spread)
        })
    };
    let data = groups.iter().filter_map(datum).collect_vec();
    let is_halo = |workload: Workload| workload.has_field() && workload.rules().only_communicates;
    let is_halo = data.first()?.point.workload().is_some_and(is_halo);
    let x = x.unwrap_or_else(|| match XAxis::usual(data.iter().map(|datum| &datum.point)) {
        _ if gain.is_some() => XAxis::Key(Key::Ranks),
        XAxis::SIZE if is_rate && is_halo => XAxis::SendBytes,
        usual => usual,
    });
    let (subject, axis) =
        gain.map_or_else(|| y_axis(y, groups, &data), |gain| (gain.to_string(), gain.axis()));
    Some(Chart {
        shows_time: y == TIME_US,
        gain,
        title: format!("{topic}: {subject}"),
        x,
        y: axis,
        reference: (gain == Some(Gain::Efficiency)).then_some(1.0),
        band: "median and range of the launches",
        notes: notes::on_missing(groups),
        data,
    })
}

/// The figures that `spec` asks for, each with a name for its files. Different workloads never
/// share a figure. `groups` must have been loaded with their metrics.
pub fn of_results(groups: &[Group], spec: &FigureSpec) -> Vec<NamedFigure> {
    // Blocks that sweep different variables are different studies, and would have no curve in common.
    let variables = |group: &Group| group.case.iter().filter_map(|own| own.0.variable()).join(", ");
    let are_studies = spec.keys().next().is_none()
        && groups.iter().map(variables).filter(|own| !own.is_empty()).unique().count() > 1;
    let mut by_topic: IndexMap<(String, String), Vec<&Group>> = IndexMap::new();
    for group in groups {
        let topic = if spec.x.is_none() { group.case.topic() } else { group.case.subject() };
        by_topic
            .entry((topic, if are_studies { variables(group) } else { String::new() }))
            .or_default()
            .push(group);
    }
    let (mut named, fitted) = (Vec::new(), if spec.fit { fitted(groups) } else { Fitted::new() });
    for ((topic, variables), groups) in &by_topic {
        let own = program_metrics(groups.iter().copied());
        let workload = groups[0].case.workload().filter(|workload| workload.name() == topic);
        let usual = workload.map_or(&[TIME_US][..], |workload| workload.rules().plotted);
        let usual = usual.iter().copied().chain(own.iter().map(String::as_str));
        let topic =
            &if variables.is_empty() { topic.clone() } else { format!("{topic} by {variables}") };
        for y in spec.y.as_deref().map_or(usual.collect(), |y| vec![y]) {
            let Some(chart) = chart(topic, groups, y, spec.x, &fitted) else { continue };
            if spec.fit
                && (chart.x.column() != Key::Size
                    || chart.data.iter().all(|datum| datum.fitted.is_none()))
            {
                continue;
            }
            let usual_name = chart.title.replace(": ", "-").replace(' ', "-");
            let name = match &spec.name {
                Some(name) if spec.y.is_some() && by_topic.len() == 1 => name.clone(),
                Some(name) => format!("{name}-{usual_name}"),
                None => usual_name,
            };
            for (number, figure) in (1..).zip(chart.figures(spec)) {
                let (name, formats) = ((name.clone(), number), spec.style.formats());
                named.push(NamedFigure { name, metric: y.into(), figure, formats });
            }
        }
    }
    named
}

/// Those of the default figures that are worth drawing unasked. Several workloads get only their times, and a
/// figure of one or two points is left out unless there is no other.
pub fn essentials(groups: &[Group]) -> Vec<NamedFigure> {
    let mut all = of_results(groups, &FigureSpec::default());
    let is_telling =
        |own: &NamedFigure| own.figure.curves().flat_map(|curve| &curve.points).count() > 2;
    if all.iter().any(is_telling) {
        all.retain(is_telling);
    }
    if all.iter().filter(|own| own.metric == TIME_US && own.name.1 == 1).count() > 1 {
        all.retain(|own| own.metric == TIME_US);
    }
    all
}
