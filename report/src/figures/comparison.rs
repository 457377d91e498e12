//! The curves of a comparison's ratios.

use std::collections::HashSet;

use halobench_analysis::{Caveat, Comparison, Finding};
use halobench_dataset::Spread;
use halobench_model::Parameters;
use halobench_plots::{Axis, Figure, MAX_PANELS, Ticks};
use indexmap::IndexMap;
use itertools::Itertools;

use super::chart::Chart;
use super::datum::Datum;
use super::{FigureSpec, XAxis};

fn datum(Finding { subject, judgement, caveats, .. }: &Finding) -> Option<Datum> {
    let median = judgement.ratio?;
    // The band is clipped, because a wide interval would flatten the curves. The table shows the whole interval.
    let [low, high] = [judgement.low, judgement.high]
        .map(|end| end.unwrap_or(median).clamp(median / 4.0, median * 4.0));
    let cause = |caveat: &Caveat| {
        if let Caveat::Disturbed(_, cause) = caveat { Some(cause.to_string()) } else { None }
    };
    Some(Datum {
        disturbances: caveats.iter().filter_map(cause).collect(),
        ..Datum::new(subject.clone(), Spread { median, low, high })
    })
}

/// One figure for each workload with a curve to show. If it has too many, the figure has those that are most surely changed.
pub fn of_comparison(Comparison { by, baseline, findings, .. }: &Comparison) -> Vec<Figure> {
    let mut by_workload: IndexMap<String, Vec<Datum>> = IndexMap::new();
    for datum in findings.points.iter().filter_map(datum) {
        by_workload.entry(datum.point.subject()).or_default().push(datum);
    }
    let figures = |(workload, mut data): (String, Vec<Datum>)| {
        let panel = |datum: &Datum| datum.point.curve().without(&[*by]);
        let change = |datum: &Datum| datum.y.low.max(datum.y.high.recip());
        let ranked = data
            .iter()
            .sorted_by(|a, b| change(b).total_cmp(&change(a)))
            .map(panel)
            .unique()
            .collect_vec();
        let kept: HashSet<&Parameters> = ranked.iter().take(MAX_PANELS).collect();
        data.retain(|datum| kept.contains(&panel(datum)));
        let x = XAxis::usual(data.iter().map(|datum| &datum.point));
        let note =
            format!("These are the {MAX_PANELS} of {} curves that differ most.", ranked.len());
        let chart = Chart {
            title: format!("{workload}: time against {by}={baseline}"),
            x,
            y: Axis::new("time ratio (above 1 is slower)", Ticks::Decades),
            shows_time: false,
            gain: None,
            notes: Vec::from_iter((ranked.len() > MAX_PANELS).then_some(note)),
            reference: Some(1.0),
            band: "with confidence intervals",
            data,
        };
        chart.figures(&FigureSpec { by: vec![*by], ..FigureSpec::default() })
    };
    let has_curve = |figure: &Figure| figure.curves().any(|curve| curve.points.len() > 2);
    by_workload.into_iter().flat_map(figures).filter(has_curve).collect()
}
