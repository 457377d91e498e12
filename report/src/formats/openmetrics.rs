//! One run in the text format of OpenMetrics, for the textfile collector of Prometheus' node
//! exporter. That refuses timestamps on samples, so the run's start is a metric of its own.

use anyhow::Result;
use halobench_analysis::{Conclusions, Finding, Verdict};
use halobench_model::{Key, Parameters, Scope, Status, TIME_US, UNI_GBPS, microseconds_in};
use indexmap::IndexMap;
use itertools::Itertools;
use jiff::Timestamp;

/// The name of each metric after `halobench_`, with its help.
const HELP: [(&str, &str); 14] = [
    ("run_start_timestamp_seconds", "When the run began."),
    ("run_age_seconds", "The age of the run when this was exported."),
    ("run_rows", "The rows of the run by status. Those that it still lacks are missing."),
    ("check_failed", "Whether check finds a failure, a missing point or an unfinished run."),
    ("check_slower", "Whether check finds a regression or a broken limit."),
    ("point_ok", "Whether every repeat of a point that was not skipped is ok."),
    ("time_seconds", "The median time of a point."),
    ("bandwidth_bytes_per_second", "The median bandwidth of a point in one direction."),
    ("metric_seconds", "A further time of a point."),
    ("metric_bytes_per_second", "A further bandwidth of a point."),
    ("metric_ratio", "A further share of a point."),
    ("metric_value", "Any other figure of a point, in the unit that its label names."),
    ("time_ratio", "The time of a point over that of its baseline or its history."),
    ("verdict", "1 for the verdict on a point against its baseline or its history."),
];

type Labels = Vec<(String, String)>;

struct Samples {
    /// The labels of the run, which every sample has.
    common: Labels,
    lines: IndexMap<&'static str, Vec<String>>,
}

/// An open key gets a prefix, so that it cannot be one of the names that Prometheus reserves.
fn labels_of(point: &Parameters) -> Labels {
    let mut labels = Labels::new();
    for (key, value) in point.without(&[Key::Machine]).iter() {
        let plain = key.name().to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let mut name = if point.is_open(*key) { format!("param_{plain}") } else { plain };
        while labels.iter().any(|label| label.0 == name) {
            name.push('_');
        }
        labels.push((name, value.to_string()));
    }
    labels
}

impl Samples {
    fn add(&mut self, name: &'static str, point: &Labels, more: &[(&str, &str)], value: f64) {
        let own = self.common.iter().chain(point).map(|(name, value)| (&**name, &**value));
        let quoted = |(name, value): (&str, &str)| {
            let value = value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
            format!("{name}=\"{value}\"")
        };
        let labels = own.chain(more.iter().copied()).map(quoted).join(",");
        self.lines.entry(name).or_default().push(format!("halobench_{name}{{{labels}}} {value}\n"));
    }

    /// Every verdict has a sample, so that a point's series stay the same from night to night.
    fn add_verdict(&mut self, Finding { subject, judgement, .. }: &Finding, against: &str) {
        let (labels, against) = (labels_of(subject), ("against", against));
        judgement.ratio.inspect(|&ratio| self.add("time_ratio", &labels, &[against], ratio));
        for verdict in Verdict::ALL {
            let value = f64::from(verdict == judgement.verdict);
            self.add("verdict", &labels, &[against, ("verdict", &verdict.to_string())], value);
        }
    }
}

pub fn text(conclusions: &Conclusions, now: Timestamp) -> Result<String> {
    let (Conclusions { question, counts, check, .. }, none) = (conclusions, &Labels::new());
    let (run, started) = (question.latest(), question.latest().start()?.as_second());
    let common = vec![("machine".into(), run.machine.clone()), ("suite".into(), run.suite.clone())];
    let mut samples = Samples { common, lines: IndexMap::new() };
    samples.add("run_start_timestamp_seconds", none, &[], started as f64);
    samples.add("run_age_seconds", none, &[], (now.as_second() - started) as f64);
    let by_status =
        Status::ALL.iter().map(|&status| (status.name(), counts.count(|own| own == status)));
    for (status, count) in by_status.chain([("missing", counts.missing)]) {
        samples.add("run_rows", none, &[("status", status)], count as f64);
    }
    samples.add("check_failed", none, &[], f64::from(check.findings.has_failed()));
    samples.add("check_slower", none, &[], f64::from(check.findings.is_slower()));
    for group in &question.groups {
        let (labels, median) = (labels_of(&group.identity()), |name| group.median(name));
        if group.rows.iter().any(|row| row.status != Status::Skipped) {
            samples.add("point_ok", &labels, &[], f64::from(!group.status().failed()));
        }
        median(TIME_US).inspect(|time| samples.add("time_seconds", &labels, &[], time / 1e6));
        median(UNI_GBPS)
            .inspect(|rate| samples.add("bandwidth_bytes_per_second", &labels, &[], rate * 1e9));
        let others = group
            .measured()
            .flat_map(|row| &row.measurements)
            .filter(|one| one.scope == Scope::World);
        for one in others.unique_by(|one| &one.metric) {
            let (Some(value), metric) = (median(&one.metric), ("metric", &*one.metric)) else {
                continue;
            };
            let (name, value, unit) = match (microseconds_in(&one.unit), &*one.unit) {
                (Some(unit), _) => ("metric_seconds", value * unit / 1e6, None),
                (_, "GB/s") => ("metric_bytes_per_second", value * 1e9, None),
                (_, "%") => ("metric_ratio", value / 100.0, None),
                (_, unit) => ("metric_value", value, Some(("unit", unit))),
            };
            samples.add(name, &labels, &[metric].into_iter().chain(unit).collect_vec(), value);
        }
    }
    for point in check.findings.points.iter().filter(|point| point.is_judged()) {
        samples.add_verdict(point, "history");
    }
    if let Some(comparison) = &conclusions.comparison {
        let against = format!("{}={}", comparison.by, comparison.baseline);
        comparison.findings.points.iter().for_each(|point| samples.add_verdict(point, &against));
    }
    let family = |(name, help): (&str, &str)| {
        let lines = samples.lines.get(name)?.concat();
        Some(format!("# HELP halobench_{name} {help}\n# TYPE halobench_{name} gauge\n{lines}"))
    };
    Ok(HELP.into_iter().filter_map(family).collect::<String>() + "# EOF")
}
