//! The figures of results, of a comparison and of a history.

use std::collections::BTreeSet;

use halobench_model::{Key, Value};
use halobench_plots::{Axis, Curve, Figure, MOST_PANELS, Panel, Spot, Ticks};
use halobench_results::statistics::Verdict;
use halobench_results::{Check, Column, Comparison, Group, Point, Spread};
use indexmap::IndexMap;

use super::charts::{Chart, Datum};
use super::{Keys, described};
use crate::input::{FigureSpec, Horizontal};
use crate::output::file_name;

const TIME: &str = "time_us";
const UNI: &str = "uni_gbps";
const DUPLEX: &str = "duplex_gbps";
const WORKLOAD: Column = Column::Key(Key::Workload);

fn is_copy(group: &Group) -> bool {
    *group.case.get(Key::Method) == Value::from("copy")
}

/// A copy sends nothing, but has the rate at which it could have.
fn ceiling(group: &Group) -> Option<Spread> {
    Spread::of_rates(group.measured().filter_map(|row| Some(row.metric("ceiling_gbps")?.value)))
}

fn bytes(group: &Group) -> Option<f64> {
    let stood_for = || Some((ceiling(group)?.median * group.time_us()?.median * 1e3).round());
    group.send_bytes.filter(|&bytes| bytes > 0).map(|bytes| bytes as f64).or_else(stood_for)
}

/// The size if that varies; else whatever count does, as in a scaling run.
fn usual_x<'a>(points: impl Iterator<Item = &'a Point> + Clone) -> Horizontal {
    let varies = |column: &Column| {
        points.clone().map(|point| point.get(*column)).collect::<BTreeSet<_>>().len() > 1
    };
    let sizeless = points.clone().all(|point| *point.get(Column::Key(Key::Size)) == Value::Null);
    let varying = [Key::Size, Key::Ranks, Key::Halo].map(Column::Key).into_iter().find(varies);
    Horizontal::Column(varying.unwrap_or(Column::Key(if sizeless {
        Key::Ranks
    } else {
        Key::Size
    })))
}

fn y_of(group: &Group, name: &str) -> Option<Spread> {
    let rate = || group.uni_gbps().or_else(|| ceiling(group));
    match name {
        TIME => group.time_us(),
        UNI => rate(),
        DUPLEX => rate().filter(|_| group.case.is_duplex()).map(|Spread { median, low, high }| {
            Spread { median: 2.0 * median, low: 2.0 * low, high: 2.0 * high }
        }),
        metric => group.metric(metric),
    }
}

fn chart(topic: &str, groups: &[&Group], y: &str, x: Option<Horizontal>) -> Option<Chart> {
    let is_rate = y == UNI || y == DUPLEX;
    let beside_others = !groups.iter().all(|group| is_copy(group))
        && x != Some(Horizontal::Column(Column::Key(Key::Method)));
    let columns = Column::all()
        .filter(|&column| column != Column::MpiVersion || x == Some(Horizontal::Column(column)));
    let datum = |group: &&Group| {
        Some(Datum {
            point: group.point(columns.clone()),
            bytes: bytes(group),
            y: y_of(group, y)?,
            limit: (is_copy(group) && beside_others).then_some(if is_rate {
                "copy (ceiling)"
            } else {
                "copy (floor)"
            }),
        })
    };
    let data: Vec<Datum> = groups.iter().filter_map(datum).collect();
    let workload = data.first()?.point.get(WORKLOAD).to_string();
    let x = x.unwrap_or_else(|| match usual_x(data.iter().map(|datum| &datum.point)) {
        Horizontal::SIZE if is_rate && workload == "halo" => Horizontal::SendBytes,
        usual => usual,
    });
    let unit = groups
        .iter()
        .flat_map(|group| &group.rows)
        .find_map(|row| row.metric(y))
        .map_or("", |metric| &metric.unit);
    let (subject, label) = match y {
        TIME => ("time", "time (µs)".to_owned()),
        UNI => ("bandwidth", "bandwidth in one direction (GB/s)".to_owned()),
        DUPLEX => ("duplex bandwidth", "bandwidth in both directions (GB/s)".to_owned()),
        metric if unit.is_empty() => (metric, metric.to_owned()),
        metric => (metric, format!("{metric} ({})", unit.replace("us", "µs"))),
    };
    let is_linear = unit == "%" || (data.iter().any(|datum| datum.y.low <= 0.0) && y != TIME);
    let y = Axis { label, ticks: if is_linear { Ticks::Linear } else { Ticks::Decades } };
    Some(Chart {
        title: format!("{topic}: {subject}"),
        x,
        y,
        reference: None,
        band: "median and range of the launches",
        data,
    })
}

/// The figures that `spec` asks for, each with a name for its files. Workloads never share one.
/// `groups` must have their metrics.
pub fn of_results(groups: &[Group], spec: &FigureSpec) -> Vec<(String, Figure)> {
    // A barrier has no place along sizes, so it gets figures of its own.
    let topic = |group: &Group| match [Key::Size, Key::Op].map(|key| group.case.get(key)) {
        [Value::Null, Value::Text(op)] if spec.x.is_none() => op.clone(),
        _ => group.value(WORKLOAD).to_string(),
    };
    let mut by_topic: IndexMap<String, Vec<&Group>> = IndexMap::new();
    groups.iter().for_each(|group| by_topic.entry(topic(group)).or_default().push(group));
    let mut named = Vec::new();
    for (topic, groups) in &by_topic {
        let usual: &[&str] = match topic.as_str() {
            "halo" | "p2p" => &[UNI, TIME],
            "jacobi" => &[TIME, "lattice_updates_per_s"],
            _ => &[TIME],
        };
        for y in spec.y.as_deref().map_or(usual.to_vec(), |y| vec![y]) {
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
            named.extend((1..).map(page).zip(chart.figures(spec)));
        }
    }
    named
}

pub fn of_comparison(comparison: &Comparison) -> Vec<Figure> {
    let mut by_workload: IndexMap<&Value, Vec<Datum>> = IndexMap::new();
    for compared in &comparison.points {
        let Some(median) = compared.judgement.ratio else { continue };
        let y = Spread {
            median,
            low: compared.judgement.low.unwrap_or(median),
            high: compared.judgement.high.unwrap_or(median),
        };
        // A wide interval would squeeze the curves into a line; the table has its true ends.
        let y = Spread { low: y.low.max(median / 4.0), high: y.high.min(median * 4.0), ..y };
        by_workload.entry(compared.point.get(WORKLOAD)).or_default().push(Datum {
            point: compared.point.clone(),
            bytes: None,
            y,
            limit: None,
        });
    }
    let spec = FigureSpec { by: vec![comparison.by], ..FigureSpec::default() };
    let chart = |(workload, data): (&Value, Vec<Datum>)| Chart {
        title: format!("{workload}: time against {}={}", comparison.by, comparison.baseline),
        x: usual_x(data.iter().map(|datum| &datum.point)),
        y: Axis { label: "time ratio (above 1 is slower)".into(), ticks: Ticks::Decades },
        reference: Some(1.0),
        band: "with confidence intervals",
        data,
    };
    by_workload.into_iter().flat_map(|entry| chart(entry).figures(&spec)).collect()
}

/// The nights of the points that most deserve a look: the slower ones, then those that shifted.
pub fn of_history(check: &Check) -> Vec<Figure> {
    let shifts_of = |index: usize| {
        check.change_points.iter().filter(move |shift| shift.points.binary_search(&index).is_ok())
    };
    let mut chosen: Vec<usize> =
        (0..check.points.len()).filter(|&index| check.points[index].nights > 0).collect();
    chosen.sort_by_cached_key(|&index| {
        (
            check.points[index].judgement.verdict != Verdict::Slower,
            shifts_of(index).next().is_none(),
        )
    });
    chosen.truncate(MOST_PANELS);

    let keys = Keys::of(chosen.iter().map(|&index| &check.points[index].point));
    let place = |night: usize| (check.runs.len() - 1 - night) as f64;
    let panel = |&index: &usize| {
        let history = &check.points[index].history;
        let usual = Spread::of(history.iter().map(|night| f64::from(night.1)))
            .map_or(1.0, |spread| spread.median);
        let spot = |&(night, time): &(u32, f32)| {
            let y = f64::from(time) / usual;
            Spot { x: place(night as usize), y, low: y, high: y }
        };
        let nights = shifts_of(index)
            .filter_map(|shift| check.runs.iter().position(|run| run.id == shift.run));
        Panel {
            title: described(&check.points[index].point, &keys.columns),
            curves: vec![Curve {
                name: String::new(),
                spots: history.iter().map(spot).collect(),
                is_limit: false,
            }],
            marks: nights.map(|night| place(night) - 0.5).collect(),
        }
    };
    let figure = |indices: &[usize]| Figure {
        title: "History, with lasting shifts dashed".into(),
        subtitle: keys.shared.clone(),
        x: Axis {
            label: "night".into(),
            ticks: Ticks::Names(
                check.runs.iter().rev().map(|run| format!("{:.10}", run.started)).collect(),
            ),
        },
        y: Axis { label: "time over its median".into(), ticks: Ticks::Decades },
        columns: None,
        panels: indices.iter().map(panel).collect(),
        reference: Some(1.0),
    };
    chosen.chunks(MOST_PANELS).map(figure).collect()
}
