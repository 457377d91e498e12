//! The figures of results and of a comparison.

use std::collections::BTreeSet;

use halobench_model::{DUPLEX_GBPS, Key, Keyed, Parameters, TIME_US, UNI_GBPS, Value, Workload};
use halobench_plots::{Axis, Figure, Ticks};
use halobench_results::{Comparison, Group, Spread};
use indexmap::IndexMap;

use super::charts::{Chart, Datum, STATE};
use super::figure_files::NamedFigure;
use super::results::{changing_states, program_metrics, state_name};
use crate::output::file_name;
use crate::suite::{FigureSpec, XAxis};

/// The `ceiling_gbps` of each repeat. The `copy` method sends nothing, so it reports the bandwidth
/// of an exchange that would be as fast as the copy.
fn ceilings(group: &Group) -> impl Iterator<Item = f64> {
    group.measured().filter_map(|row| row.value("ceiling_gbps"))
}

/// The bytes that a rank sends. For `copy` they are worked out from its ceiling and its time.
fn bytes(group: &Group) -> Option<f64> {
    let stood_for = || {
        Some(
            (Spread::of_rates(ceilings(group))?.median * group.spread(TIME_US)?.median * 1e3)
                .round(),
        )
    };
    group.send_bytes.filter(|&bytes| bytes > 0).map(|bytes| bytes as f64).or_else(stood_for)
}

/// The default x axis: the first of size, ranks and halo that varies. A scaling run at one size is
/// thus plotted against its ranks. If none does, it is an open key that varies, such as a swept
/// variable.
fn usual_x<'a>(points: impl Iterator<Item = &'a Parameters> + Clone) -> XAxis {
    let varies = |column: &Key| {
        points.clone().map(|point| point.get(*column)).collect::<BTreeSet<_>>().len() > 1
    };
    let has_any = |key: &Key| points.clone().any(|point| *point.get(*key) != Value::Null);
    let [usual, fallback, ..] = Key::X_AXIS_KEYS;
    XAxis::Key(
        Key::X_AXIS_KEYS
            .into_iter()
            .chain(BTreeSet::from_iter(points.clone().flat_map(|point| {
                point.keys().filter(|&key| point.is_open(key) && key.name() != STATE)
            })))
            .find(varies)
            .or(Some(usual).filter(has_any))
            .unwrap_or(fallback),
    )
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
    let is_along_copy =
        |group: &&Group| x.is_some_and(|x| !group.case.without(&[x.column()]).is_copy());
    let beside_others =
        |group: &&Group| !groups.iter().all(|group| group.case.is_copy()) && !is_along_copy(group);
    let by_version = x == Some(XAxis::Key(Key::MpiVersion));
    let states = changing_states(groups.iter().copied());
    let datum = |group: &&Group, state: Option<String>| {
        Some(Datum {
            point: group
                .parameters()
                .with(Key::any(STATE), state.as_deref())
                .with(Key::MpiVersion, group.mpi_version.as_deref().filter(|_| by_version)),
            bytes: bytes(group),
            y: y_of(group, y)?,
            limit: (group.case.is_copy() && beside_others(group)).then_some(if is_rate {
                "copy (ceiling)"
            } else {
                "copy (floor)"
            }),
        })
    };
    let in_each_state = |group: &&Group| match &states {
        Some(states) => {
            let parts = group.by_state(states).into_iter();
            parts.filter_map(|(index, part)| datum(&&part, state_name(states, index))).collect()
        }
        None => Vec::from_iter(datum(group, None)),
    };
    let data: Vec<Datum> = groups.iter().flat_map(in_each_state).collect();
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
            let page = |number: usize| {
                if number == 1 {
                    file_name(&name)
                } else {
                    format!("{}-{number}", file_name(&name))
                }
            };
            let with_name = |(number, figure)| NamedFigure {
                name: page(number),
                figure,
                formats: spec.style.formats(),
            };
            named.extend((1..).zip(chart.figures(spec)).map(with_name));
        }
    }
    named
}

pub fn of_comparison(comparison: &Comparison) -> Vec<Figure> {
    let mut by_workload: IndexMap<String, Vec<Datum>> = IndexMap::new();
    for compared in &comparison.points {
        let Some(median) = compared.judgement.ratio else { continue };
        let y = Spread {
            median,
            low: compared.judgement.low.unwrap_or(median),
            high: compared.judgement.high.unwrap_or(median),
        };
        // The band is clipped, because a wide interval would flatten the curves. The table shows
        // the whole interval.
        let y = Spread { low: y.low.max(median / 4.0), high: y.high.min(median * 4.0), ..y };
        by_workload.entry(compared.point.subject()).or_default().push(Datum {
            point: compared.point.clone(),
            bytes: None,
            y,
            limit: None,
        });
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
