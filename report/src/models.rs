//! Presents the models of `fit`, and what they predict.

use halobench_analysis::statistics::{Fit, Interval, Reach, Segment};
use halobench_analysis::{Model, Prediction};
use halobench_model::{Size, human_bytes};
use halobench_plots::significant;
use itertools::Itertools;
use serde_json::{Value as Json, json};

use crate::cells::{KeyColumns, bytes_cell, number_cell};
use crate::formats::json::joined;
use crate::{Block, Cell, Section, Tone, cells, section};

const METHOD: &str = "In each range of sizes, time = latency + bytes / bandwidth. Intervals are of 95%. `step` is the time at a range's start over what the range before would give there.";

/// The estimate, and its interval. A value without an upper limit is only known to be above the lower one.
fn interval_cells(Interval { value, low, high }: Interval) -> [Cell; 2] {
    let [from, to] = [low, high].map(|end| significant(end, 3));
    match high.is_finite() {
        true => [Cell::number(value, significant(value, 3)), Cell::text(format!("{from} to {to}"))],
        false => [
            Cell::default(),
            Cell::text(if low.is_finite() { format!("above {from}") } else { "unknown".into() }),
        ],
    }
}

pub fn ranges(models: &[Model]) -> Section {
    let keys = KeyColumns::of(models.iter().map(|model| &model.curve));
    let range = |fit: &Fit, index: usize| {
        let Segment { bytes, latency_us, bandwidth_gbps, .. } = fit.segments[index];
        let step = fit.step(index).map(|step| Cell::number(step, format!("×{step:.2}")));
        let figures = [
            bytes.map(|bytes| bytes_cell(Some(bytes as u64))),
            interval_cells(latency_us),
            interval_cells(bandwidth_gbps),
        ];
        figures.into_iter().flatten().chain([step.into()])
    };
    let rows = models.iter().flat_map(|Model { curve, fit, .. }| {
        (0..fit.segments.len()).map(move |index| (curve, range(fit, index)))
    });
    let table = keys.table(
        &["from", "to", "latency_us", "interval", "bandwidth_gbps", "interval", "step"],
        rows,
    );
    section(
        "Latency and bandwidth",
        [Block::Text(METHOD.into())].into_iter().chain(keys.note()).chain([table]),
    )
}

pub fn peaks(models: &[Model]) -> Section {
    let keys = KeyColumns::of(models.iter().map(|model| &model.curve));
    let rows = models.iter().map(|Model { curve, fit, is_disturbed, .. }| {
        let error = Cell::number(fit.worst_error, format!("{:.0}%", 100.0 * fit.worst_error));
        let note = is_disturbed.then(|| Cell::text("has disturbed points").toned(Tone::Bad));
        (
            curve,
            cells![
                number_cell(fit.peak_gbps()),
                bytes_cell(fit.half_peak_bytes().map(|own| own as u64)),
                error,
                note
            ],
        )
    });
    section(
        "Peak bandwidth",
        [keys.table(&["peak_gbps", "half of it from", "worst error of the fit", "note"], rows)],
    )
}

fn caution(
    Model { fit, .. }: &Model,
    Prediction { bytes, reach, .. }: &Prediction,
) -> Option<String> {
    let [first, last] = [fit.segments[0].bytes[0], fit.segments[fit.segments.len() - 1].bytes[1]];
    match reach {
        Reach::Within => None,
        Reach::BetweenRanges => Some("between two ranges, and may be in either".into()),
        Reach::Extrapolated if *bytes < first => {
            Some(format!("extrapolated: the smallest measured is {}", human_bytes(first as u64)))
        }
        Reach::Extrapolated => {
            Some(format!("extrapolated: the largest measured is {}", human_bytes(last as u64)))
        }
    }
}

pub fn predictions(models: &[Model], sizes: &[Size]) -> Section {
    let keys = KeyColumns::of(models.iter().map(|model| &model.curve));
    let all = models
        .iter()
        .cartesian_product(sizes)
        .filter_map(|(model, &size)| Some((model, model.predict(size)?)))
        .collect_vec();
    let rows = all.iter().map(|(model, own)| {
        let ([time, interval], edge) =
            (interval_cells(own.time_us), own.size.first() as f64 != own.bytes);
        let note = caution(model, own).map(|text| Cell::text(text).toned(Tone::Bad));
        (
            &model.curve,
            cells![
                edge.then(|| own.size.to_string()),
                bytes_cell(Some(own.bytes as u64)),
                time,
                interval,
                note
            ],
        )
    });
    let table = keys.table(&["size", "bytes", "time_us", "interval_us", "note"], rows);
    let warning = all.iter().any(|own| own.1.reach == Reach::Extrapolated).then(|| {
        Block::Text("An extrapolated time assumes that no protocol changes and no cache runs out on the way. Its interval does not cover that.".into())
    });
    section("Predicted times", [table].into_iter().chain(warning))
}

/// An infinite number becomes null.
pub fn json(models: &[Model], sizes: &[Size]) -> Json {
    let segment = |fit: &Fit, index: usize| {
        let Segment { bytes, latency_us: latency, bandwidth_gbps: rate, .. } = fit.segments[index];
        json!({
            "from_bytes": bytes[0] as u64, "to_bytes": bytes[1] as u64,
            "latency_us": latency.value, "latency_low_us": latency.low, "latency_high_us": latency.high,
            "bandwidth_gbps": rate.value, "bandwidth_low_gbps": rate.low, "bandwidth_high_gbps": rate.high,
            "step": fit.step(index),
        })
    };
    let prediction = |Prediction { size, bytes, time_us: time, reach }| {
        json!({
            "size": size.first(), "bytes": bytes as u64, "time_us": time.value, "low_us": time.low, "high_us": time.high,
            "extrapolated": reach == Reach::Extrapolated, "between_ranges": reach == Reach::BetweenRanges,
        })
    };
    let curve = |model @ Model { curve, fit, is_disturbed, .. }: &Model| {
        let figures = json!({
            "segments": (0..fit.segments.len()).map(|index| segment(fit, index)).collect_vec(), "peak_gbps": fit.peak_gbps(),
            "half_peak_bytes": fit.half_peak_bytes().map(f64::round), "worst_error": fit.worst_error, "disturbed": is_disturbed,
            "predictions": sizes.iter().filter_map(|&size| model.predict(size)).map(prediction).collect_vec(),
        });
        joined(curve, figures)
    };
    json!({"curves": models.iter().map(curve).collect_vec()})
}
