//! The one picture of a run: every point's ratio, with its interval.

use std::cmp::Ordering;

use halobench_analysis::{
    Against, Caveat, Comparison, Conclusions, FamilyPoints, Finding, Findings, Gap, Judgement,
    SignOff, Tuning, Verdict,
};
use halobench_model::{Family, Key, Status, median};
use halobench_plots::{Ratio, RatioPlot, Tone};
use itertools::Itertools;

use super::names::short_name;
use crate::cells::{KeyColumns, side_name};
use crate::families::{operation, sizes, subjects};
use crate::{counted, words};

/// More rows than this would not fit on the first screen.
const MAX_ROWS: usize = 28;
const DISTURBED: &str = " ×";

/// Keeps the rows that matter most, and sums up the others in one row for each verdict.
fn most_telling(mut rows: Vec<Ratio>) -> Vec<Ratio> {
    if rows.len() <= MAX_ROWS {
        return rows;
    }
    let urgency = |row: &Ratio| {
        let change = row.value.as_ref().map_or(f64::MAX, |value| value[1].ln().abs());
        (row.tone == Tone::Bad, row.tone == Tone::Good, change)
    };
    rows.sort_by(|a, b| urgency(b).partial_cmp(&urgency(a)).unwrap_or(Ordering::Equal));
    let others = rows.split_off(MAX_ROWS - 4);
    let summary = |alike: &[Ratio]| {
        let ratios = alike.iter().filter_map(|row| Some(row.value.as_ref().ok()?[1])).collect_vec();
        let range = ratios.iter().copied().minmax().into_option();
        match alike {
            [only] => only.clone(),
            _ => Ratio {
                label: format!("range of {}", counted(alike.len(), "other point")),
                value: range.map(|(low, high)| [low, median(&ratios), high]).ok_or("failed".into()),
                tone: alike[0].tone,
            },
        }
    };
    let kind = |row: &Ratio| (row.tone as u8, row.value.is_ok());
    let others = others.into_iter().sorted_by_key(kind).collect_vec();
    rows.extend(others.chunk_by(|a, b| kind(a) == kind(b)).map(summary));
    rows
}

fn of<'a>(
    title: String,
    margin: f64,
    judged: impl Iterator<Item = &'a Finding>,
    gaps: &'a [Gap],
) -> RatioPlot {
    let judged = Finding::without_copy(judged).filter_map(|own| {
        let Judgement { ratio, low, high, verdict } = own.judgement;
        let is_disturbed = own.caveats.iter().any(|caveat| matches!(caveat, Caveat::Disturbed(..)));
        Some((
            &own.subject,
            Ok([low.or(ratio)?, ratio?, high.or(ratio)?]),
            words::tone(verdict),
            is_disturbed,
        ))
    });
    let failed = gaps.iter().filter_map(|gap| {
        let status = gap.status().filter(|status| gap.is_failure || status.failed())?;
        let word = if status == Status::Wrong { "wrong data" } else { status.name() };
        Some((&gap.subject, Err(word.into()), Tone::Bad, false))
    });
    let rows = judged.chain(failed).collect_vec();
    let columns = KeyColumns::of(rows.iter().map(|row| row.0)).columns;
    let mark =
        rows.iter().any(|row| row.3).then(|| format!(";{DISTURBED} marks a disturbed point"));
    let ratios = rows.into_iter().map(|(point, value, tone, is_disturbed)| {
        let label = short_name(point, &columns) + if is_disturbed { DISTURBED } else { "" };
        Ratio { label, value, tone }
    });
    let label_heading = format!("Each point with its interval{}", mark.unwrap_or_default());
    RatioPlot { title, label_heading, margin, ratios: most_telling(ratios.collect()) }
}

fn of_findings(Findings { against, margin, overall, points, gaps, .. }: &Findings) -> RatioPlot {
    let Against::Baseline(by, baseline) = against else {
        let title = "The latest time over that of earlier nights".into();
        return of(title, *margin, points.iter().filter(|own| own.is_judged()), gaps);
    };
    let only = overall.iter().exactly_one().ok();
    let name = only.map(|own| format!(" of {}", side_name(*by, own.subject.get(*by))));
    let title =
        format!("The time{} over that of {}", name.unwrap_or_default(), side_name(*by, baseline));
    of(title, *margin, points.iter(), gaps)
}

/// A row for each family's slower points, for its faster ones and for its new faults, or one for a
/// family that has none of these.
fn of_sign_off(
    sign_off: &SignOff,
    Comparison { by, baseline, findings, .. }: &Comparison,
) -> RatioPlot {
    let is_change = |own: &&FamilyPoints| own.verdict <= Verdict::Faster;
    let by_axis =
        |own: &FamilyPoints| own.parted_by(|point| point.get(Key::Axis).clone()).into_values();
    let changed = sign_off.families.iter().filter(is_change).flat_map(by_axis).map(|ref own| {
        let name = match subjects(own).map(operation).unique().exactly_one() {
            Ok(only) if own.family == Family::Startup => format!("{}: {only}", own.family),
            Ok(only) => only,
            Err(_) => format!("{} ({})", own.family, own.points.len()),
        };
        let label = [Some(name), sizes(subjects(own))].into_iter().flatten().join(", ");
        Ratio { label, value: Ok(own.ratios()), tone: words::tone(own.verdict) }
    });
    let unchanged = Family::ALL.iter().filter_map(|&family| {
        let own = sign_off.families.iter().filter(|own| own.family == family);
        let verdict = own
            .clone()
            .map(|own| own.verdict)
            .max()
            .filter(|_| !own.clone().any(|own| is_change(&own)))?;
        let all = FamilyPoints {
            family,
            verdict,
            points: own.flat_map(|own| own.points.clone()).collect(),
        };
        Some(Ratio {
            label: format!("{family} ({})", all.points.len()),
            value: Ok(all.ratios()),
            tone: words::tone(verdict),
        })
    });
    let failing =
        sign_off.faults.new.iter().map(|gap| gap.subject.family()).counts().into_iter().sorted();
    let failing = failing.map(|(family, count)| Ratio {
        label: format!("{family} ({count})"),
        value: Err("new faults".into()),
        tone: Tone::Bad,
    });
    let [name, baseline] = [&sign_off.candidate, baseline].map(|own| side_name(*by, own));
    RatioPlot {
        title: format!(
            "The time of {name} over that of {baseline}. A bar spans its points' ratios"
        ),
        label_heading: "Operation, or family (number of points), and sizes".into(),
        margin: findings.margin,
        ratios: changed.chain(unchanged).chain(failing).collect(),
    }
}

/// A regression outranks the usual comparison, unless the user asked for that.
pub fn ratio_plot(conclusions: &Conclusions) -> Option<RatioPlot> {
    let Conclusions { question, check, comparison, race, sign_offs, .. } = conclusions;
    let history = &check.findings;
    let plot = match (race, comparison) {
        (_, Some(own)) if !sign_offs.is_empty() => of_sign_off(&sign_offs[0], own),
        (Some(Tuning { rules: Some(set), ranking, .. }), _) => {
            let points = set.confirmed.iter().flat_map(|rule| &rule.points);
            of(
                "The time under the rules over that of the default".into(),
                ranking.margin,
                points,
                &[],
            )
        }
        (Some(Tuning { ranking: race, .. }), _) => {
            let title = format!("The time over that of {}", words::named(&race.overall.default));
            of(title, race.margin, race.overall.ranking.iter(), &race.disqualified)
        }
        (_, Some(own)) if !history.is_slower() || question.baseline.is_some() => {
            of_findings(&own.findings)
        }
        _ => of_findings(history),
    };
    (!plot.ratios.is_empty()).then_some(plot)
}
