//! Says what a change does to the application that a suite's weights stand for.

use halobench_analysis::{AddedTime, Finding};
use halobench_model::{Key, Parameters, Value, human_bytes};
use serde_json::{Value as Json, json};

use crate::counted;
use crate::words::share;

/// Such as `allreduce of 8 B`.
fn call(case: &Parameters) -> String {
    let size = case.get(Key::Size);
    let bytes = size.integer().map(|bytes| human_bytes(bytes as u64));
    match (case.get(Key::Messages), case.get(Key::Op)) {
        (Value::Null, Value::Null) => format!("{} of size {size}", case.subject()),
        (Value::Null, op) => bytes
            .filter(|_| size.integer() > Some(0))
            .map_or(op.to_string(), |bytes| format!("{op} of {bytes}")),
        (name, _) => format!("the messages `{name}`"),
    }
}

/// Such as `the application spends 0.11 s more (0.09 to 0.13), 20% of its run, mostly in allreduce of 8 B`.
fn spending(added: &AddedTime) -> String {
    let AddedTime { added_s, interval_s, calls: [covered, all], .. } = *added;
    let largest =
        interval_s.into_iter().flatten().fold(added_s.abs(), |most, own| most.max(own.abs()));
    let (unit, name) = [(1.0, "s"), (1e-3, "ms")]
        .into_iter()
        .find(|own| largest >= own.0 / 10.0)
        .unwrap_or((1e-6, "µs"));
    let digits = (2.0 - (largest / unit).log10().floor()).clamp(0.0, 3.0) as usize;
    let number = |seconds: f64| format!("{:.digits$}", seconds.abs() / unit);
    let way = |seconds: f64| if seconds < 0.0 { "less" } else { "more" };
    let is_open = interval_s.is_none_or(|[low, high]| low < 0.0 && high > 0.0);
    let range = match interval_s {
        None => " (too few repeats for an interval)".into(),
        Some([low, high]) if is_open => format!(" ({} less to {} more)", number(low), number(high)),
        Some([low, high]) if high <= 0.0 => format!(" ({} to {})", number(high), number(low)),
        Some([low, high]) => format!(" ({} to {})", number(low), number(high)),
    };
    let mut text =
        format!("the application spends {} {name} {}{range}", number(added_s), way(added_s));
    text.extend(added.share.map(|part| format!(", {} of its run", share(part.abs()))));
    text.extend(added.main.as_ref().filter(|_| !is_open && covered > 1).map(|(case, part)| {
        match *part > 0.5 {
            true => format!(", mostly in {}", call(case)),
            false => format!(", most of all in {} ({})", call(case), share(*part)),
        }
    }));
    text.extend((covered < all).then(|| {
        format!("; that leaves out {} of its {all} calls, which were not compared", all - covered)
    }));
    text.extend((added.unweighted > 0).then(|| {
        format!("; this verdict ignores {} without a `weight`", counted(added.unweighted, "point"))
    }));
    text
}

/// `circumstance` begins the sentence, as `Under mpi=new` does.
pub fn sentence(circumstance: &str, finding: &Finding) -> Option<String> {
    Some(format!("{circumstance} {}.", spending(finding.evidence.application.as_ref()?)))
}

/// An object with the field `application`, or an empty one.
pub fn json(finding: &Finding) -> Json {
    let Some(added) = &finding.evidence.application else { return json!({}) };
    let [low, high] = [0, 1].map(|end| added.interval_s.map(|ends| ends[end]));
    json!({"application": {
        "added_s": added.added_s, "low_s": low, "high_s": high, "share": added.share, "baseline_s": added.baseline_s,
        "calls_left_out": added.calls[1] - added.calls[0], "unweighted_points": added.unweighted,
        "mostly": added.main.as_ref().map(|main| &*main.0),
    }})
}
