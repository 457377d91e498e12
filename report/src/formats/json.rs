//! Runs and findings as JSON. Users' scripts read these names.

use anyhow::Result;
use halobench_analysis::{Check, Choice, Comparison, Finding, Gap, GapKind, Loss, Ranking};
use halobench_analysis::{Diagnosis, Guidelines, Judgement, SlowOperation, Tuning};
use halobench_dataset::{Dataset, Group, Row, Run, Spread, States, StatusCounts};
use halobench_dataset::{Dropped, Rule};
use halobench_model::{DUPLEX_GBPS, Key, Parameters, Status, TIME_US, UNI_GBPS};
use itertools::Itertools;
use serde::Serialize;
use serde_json::{Value as Json, json};

use crate::{application, guidelines, results, words};

/// Merges the fields of two objects.
pub(crate) fn joined(first: impl Serialize, second: Json) -> Json {
    let mut first = json!(first);
    if let (Json::Object(first), Json::Object(second)) = (&mut first, second) {
        first.extend(second);
    }
    first
}

fn each<T>(items: impl IntoIterator<Item = T>, write: impl Fn(T) -> Json) -> Json {
    items.into_iter().map(write).collect()
}

fn point(finding: &Finding, more: Json) -> Json {
    joined(&finding.subject, joined(finding.judgement, more))
}

fn gap(gap: &Gap) -> Json {
    joined(&gap.subject, json!({"status": gap.status(), "reason": words::gap(gap)}))
}

pub fn comparison(comparison: &Comparison) -> Json {
    let Comparison { by, baseline, findings, counts_runs, is_sequential } = comparison;
    let overall = each(&findings.overall, |finding| {
        let own = &finding.evidence;
        let more = json!({
            "cause": finding.cause, "points": own.points, "paired": own.is_paired,
            "disturbed": words::caveats(finding, &findings.against), "differences": own.differences,
        });
        let more = joined(more, application::json(finding));
        joined(json!({"candidate": finding.subject.get(*by)}), joined(finding.judgement, more))
    });
    let points = each(&findings.points, |finding| {
        let own = &finding.evidence;
        let times = own.values.map(|time| time.filter(|_| findings.metric == TIME_US));
        let more = json!({
            "baseline_us": times[0], "candidate_us": times[1], "baseline_value": own.values[0],
            "candidate_value": own.values[1], "repeats": own.units, "repeats_needed": own.units_needed,
            "cause": finding.cause, "wild": own.wild, "paired": own.is_paired, "disturbed": words::caveats(finding, &findings.against),
        });
        point(finding, more)
    });
    json!({
        "by": by, "baseline": baseline, "margin": findings.margin, "metric": findings.metric,
        "overall": overall, "points": points,
        "left_out": each(findings.gaps.iter().filter(|own| own.is_of_a_point()), gap),
        "broken": findings.failures().count(), "counts_runs": counts_runs, "sequential": is_sequential,
    })
}

pub fn check(check: &Check) -> Json {
    let (Check { findings, run, .. }, mut missing) = (check, 0);
    let overall = each(&findings.overall, |own| {
        let [machine, mpi] = [Key::Machine, Key::Mpi].map(|key| own.subject.get(key));
        let subject = json!({"machine": machine, "mpi": mpi, "points": own.evidence.points});
        let suite = own
            .subject
            .iter()
            .filter(|entry| entry.0 == Key::Suite)
            .map(|(key, name)| (key.name(), json!(name)));
        joined(
            joined(joined(subject, suite.collect()), application::json(own)),
            joined(own.judgement, json!({"cause": own.cause, "pending": own.is_pending})),
        )
    });
    let points = each(&findings.points, |finding| {
        let own = &finding.evidence;
        let more = json!({
            "cause": finding.cause, "pending": finding.is_pending, "since": own.since, "reference": own.values[0],
            "run": own.run.as_ref().map(|run| run.id), "started": own.run.as_ref().map(|run| &run.started), "accepted_run": own.accepted_run,
            "broken_limits": own.breaches.iter().map(words::breach).collect_vec(), "time_us": own.time_us,
            "value": own.values[1], "nights": own.units, "disturbed": words::caveats(finding, &findings.against),
        });
        point(finding, more)
    });
    let [mut failures, mut acknowledged, mut rules, mut absent, mut problems] =
        [const { Vec::new() }; 5];
    for own in &findings.gaps {
        match &own.kind {
            GapKind::Unmeasured { .. } => {
                let failure =
                    joined(gap(own), json!({"run": own.run, "last_passed": own.last_passed}));
                if own.is_failure { &mut failures } else { &mut acknowledged }.push(failure);
            }
            GapKind::UnmatchedRule(rule) => {
                rules.push(json!({"rule": rule, "is_required": own.is_failure}))
            }
            GapKind::Absent(_) => {
                let more = json!({"watched": own.is_failure, "last_passed": own.last_passed, "reason": words::gap(own)});
                absent.push(joined(&own.subject, more));
            }
            GapKind::Unfinished { rows, .. } => missing += rows,
            _ => problems.push(json!(words::gap(own))),
        }
    }
    let onsets = check.onsets.iter().unique_by(|own| &own.mpi);
    let differences = Json::from_iter(onsets.map(|own| (&own.mpi, json!(own.differences))));
    json!({
        "run": run.id, "machine": run.machine, "started": run.started, "checked_runs": check.checked_runs.iter().map(|run| run.id).collect_vec(),
        "earlier_runs": check.earlier_runs, "margin": findings.margin, "metric": findings.metric,
        "missing": missing, "overall": overall, "points": points, "failures": failures, "unmatched_rules": rules,
        "accepted": check.accepted, "suspect_hosts": check.suspect_hosts, "absent": absent,
        "other_machines": check.other_machines, "change_points": check.change_points, "differences": differences,
        "onsets": check.onsets, "acknowledged": acknowledged, "problems": problems,
    })
}

fn candidate(keys: &Parameters) -> Json {
    keys.iter().map(|(key, value)| (key.name(), value.to_string())).collect()
}

fn choice(Choice { best, default, tied, ranking }: &Choice) -> Json {
    let ranking = each(ranking, |own| {
        let counts = json!({"repeats": own.evidence.units, "points": own.evidence.points});
        let counts = joined(counts, application::json(own));
        joined(json!({"candidate": candidate(&own.subject)}), joined(own.judgement, counts))
    });
    let names = json!({"best": candidate(&best.subject), "default": candidate(default), "tied": each(tied, candidate)});
    joined(
        joined(names, application::json(best)),
        joined(best.judgement, json!({"ranking": ranking})),
    )
}

pub fn ranking(ranking: &Ranking) -> Json {
    let loss = |Loss { point, best, ratio }: &Loss| {
        joined(point, json!({"best": candidate(best), "ratio": ratio}))
    };
    let failed = |own: &Gap| json!({"candidate": candidate(&own.subject), "status": own.status(), "reason": words::gap(own)});
    json!({
        "over": ranking.over, "metric": ranking.metric, "margin": ranking.margin, "confirmed": ranking.confirmed,
        "default_failed": ranking.default_failed, "default_skipped": ranking.default_skipped,
        "overall": choice(&ranking.overall),
        "losses": each(&ranking.losses, loss), "points": each(&ranking.points, |own| joined(&own.0, choice(&own.1))),
        "disqualified": each(&ranking.disqualified, failed),
    })
}

pub fn diagnosis(diagnosis: &Diagnosis, operations: &Guidelines) -> Json {
    let operation = |own: &SlowOperation| {
        let Judgement { ratio, low, high, .. } = own.judgement;
        let finding = json!({
            "case": own.case, "guideline": own.guideline, "beaten_by": own.beaten_by, "ratio": ratio, "low": low, "high": high,
            "sizes": own.sizes, "command": guidelines::remedy(own),
        });
        joined(json!({"kind": "operation"}), joined(&own.case, finding))
    };
    let suspects = diagnosis
        .suspects
        .iter()
        .map(|own| json!(own))
        .chain(operations.slow.iter().map(operation));
    joined(diagnosis, json!({"suspects": suspects.collect_vec(), "comparisons": operations.judged}))
}

fn rule(rule: &Rule) -> Json {
    let [from, to] = [0, 1].map(|end| rule.bytes().map(|bytes| bytes[end]));
    json!({"mpi": rule.mpi, "op": rule.op, "ranks": rule.ranks, "from_bytes": from, "to_bytes": to, "algorithm": rule.algorithm})
}

pub fn tuning(Tuning { ranking: ranked, rules, edges }: &Tuning) -> Json {
    let edges = json!({"edges": each(edges, |(key, edge)| json!({"key": key, "edge": edge}))});
    let Some(set) = rules else { return joined(ranking(ranked), edges) };
    let confirmed = each(&set.confirmed, |own| {
        let points = each(&own.points, |point| joined(&point.subject, json!(point.judgement)));
        let rest = json!({"repeats": own.overall.evidence.units, "reaches_largest_size": own.reaches_largest, "points": points});
        joined(rule(&own.rule), joined(own.overall.judgement, rest))
    });
    let dropped = each(&set.dropped, |(own, why)| {
        let (why, bytes) = match *why {
            Dropped::FailedAt(bytes) => ("failed", Some(bytes)),
            Dropped::LostAt(bytes) => ("lost", Some(bytes)),
            Dropped::Unconfirmed => ("unconfirmed", None),
            Dropped::OutOfTime => ("out_of_time", None),
        };
        joined(rule(own), json!({"why": why, "at_bytes": bytes}))
    });
    let withheld = each(&set.withheld, |own| joined(rule(&own.rule), json!({"ratio": own.ratio})));
    joined(
        ranking(ranked),
        joined(edges, json!({"rules": confirmed, "dropped": dropped, "withheld": withheld})),
    )
}

pub fn run_heading(run: &Run, counts: &StatusCounts) -> Json {
    let heading = json!({
        "run": run.id, "label": run.label, "machine": run.machine, "started": run.started, "suite": run.suite,
        "state": results::state(counts), "missing": counts.missing, "launch_faults": counts.launch_faults,
    });
    let count = |&status: &Status| (status.name(), counts.count(|other| other == status));
    joined(heading, Status::ALL.iter().map(count).collect())
}

fn group(group: &Group) -> Json {
    let measurements = group.with_median_choice().flat_map(|row| &row.measurements);
    let metrics =
        Json::from_iter(measurements.map(|own| (&*own.metric, group.median(&own.metric))));
    let (time, disturbed) = (group.spread(TIME_US), group.disturbances().into_keys().join("; "));
    let state = |rows: Vec<&Row>| {
        let median = |of: fn(&&Row) -> Option<f64>| {
            Spread::of(rows.iter().filter_map(of)).map(|own| own.median)
        };
        json!({"core_latency_ns": median(|row| row.core_latency_ns), "measured": rows.len(), "time_us": median(|row| row.time_us)})
    };
    let states = States::partition(group.measured().collect(), |row| row.core_latency_ns);
    let figures = json!({
        "mpi_version": group.mpi_version, "status": group.status(), "reason": group.worst_row().map(|row| &row.reason),
        "repeats": group.rows.len(), "measured": group.passed(), "send_bytes": group.send_bytes,
        "time_us": group.median(TIME_US), "time_us_min": time.map(|time| time.low), "time_us_max": time.map(|time| time.high),
        "uni_gbps": group.median(UNI_GBPS), "duplex_gbps": group.median(DUPLEX_GBPS), "chosen": group.chosen(),
        "oversubscribed": group.oversubscribed, "metrics": metrics, "disturbed": (!disturbed.is_empty()).then_some(disturbed),
        "retries": group.rows.iter().flat_map(|row| &row.retries).collect_vec(), "states": each(states, state),
    });
    joined(group.identity(), figures)
}

/// `groups` must have been loaded with their metrics.
pub fn run(data: &dyn Dataset, run: &Run, groups: &[Group]) -> Result<Json> {
    let details = json!({
        "command": run.command, "suite_text": data.suite_text(run.id)?, "points": each(groups, group),
        "provenance": results::provenances(data, groups)?, "launches": each(data.launches(run.id)?, |own| json!(own.1)),
    });
    Ok(joined(run_heading(run, &data.status_counts(run.id)?), details))
}
