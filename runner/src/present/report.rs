//! Assembles the HTML report: the answer first, then what explains it, then the curves, and last
//! the tables, folded.

use std::collections::BTreeMap;

use anyhow::Result;
use halobench_model::{Parameters, Status, TIME_US};
use halobench_plots::{Block, Cell, Figure, Page, Section};
use halobench_results::statistics::Fit;
use halobench_results::{Database, Group};
use itertools::Itertools;

use super::cells::{KeyColumns, number_cell};
use super::figure_files::NamedFigure;
use super::findings::{Findings, Question};
use super::{
    answer, checks, figures, history, ranking, ratios, results, section, suspects, verdicts,
};

/// Limits on the rows of a table and the figures of a section. With more, a browser gets very slow.
const MAX_ROWS: usize = 3000;
const MAX_FIGURES: usize = 40;

fn figure_section(title: &str, note: &str, figures: Vec<&Figure>) -> Option<Section> {
    let more = figures.len().checked_sub(MAX_FIGURES + 1).map(|more| {
        format!("{} more figures are left out; `halobench plot --where` draws any part.", more + 1)
    });
    let pictures: Vec<Block> =
        figures.into_iter().take(MAX_FIGURES).map(|figure| Block::Picture(figure.draw())).collect();
    (!pictures.is_empty()).then(|| {
        section(
            title,
            [Block::Text(note.into())].into_iter().chain(pictures).chain(more.map(Block::Text)),
        )
    })
}

fn phases(groups: &[Group], points: &[Parameters]) -> Option<Section> {
    const PHASES: [&str; 3] = ["pack_us", "transfer_us", "unpack_us"];
    let times = |group: &Group| {
        PHASES.iter().map(|name| Some(group.spread(name)?.median)).collect::<Option<Vec<f64>>>()
    };
    let timed = groups.iter().zip(points).filter_map(|(group, point)| Some((point, times(group)?)));
    let timed = timed.collect_vec();
    let keys = KeyColumns::of(timed.iter().map(|entry| entry.0));
    let rows = timed.iter().map(|(point, times)| {
        let shares: Vec<f64> =
            times.iter().map(|time| (100.0 * time / times.iter().sum::<f64>()).round()).collect();
        let text = shares.iter().map(|share| format!("{share}%")).join(", ");
        let bar = Cell { shares, ..Cell::text(text) };
        (*point, times.iter().map(|&time| number_cell(Some(time))).chain([bar]))
    });
    let table = keys
        .table(&[&PHASES[..], &["pack (blue), transfer (orange), unpack (green)"]].concat(), rows);
    let note =
        Block::Text("From a pass of its own, so the phases need not add up to time_us.".into());
    (!timed.is_empty())
        .then(|| section("Phases", [note].into_iter().chain(keys.note()).chain([table])))
}

fn fits(groups: &[Group], points: &[Parameters]) -> Option<Section> {
    let mut curves: BTreeMap<Parameters, Vec<(f64, f64)>> = BTreeMap::new();
    for (group, point) in groups.iter().zip(points) {
        let is_line =
            group.case.workload().is_some_and(|workload| workload.rules().only_communicates);
        let bytes =
            group.send_bytes.or(group.case.message_bytes()).filter(|&bytes| is_line && bytes > 0);
        if let Some((bytes, time)) = bytes.zip(group.spread(TIME_US)) {
            curves.entry(point.curve()).or_default().push((bytes as f64, time.median));
        }
    }
    let fitted: Vec<(&Parameters, usize, Fit)> = curves
        .iter()
        .filter_map(|(point, points)| Some((point, points.len(), Fit::of(points)?)))
        .collect();
    let keys = KeyColumns::of(fitted.iter().map(|entry| entry.0));
    let rows = fitted.iter().map(|(point, count, fit)| {
        let error = Cell::number(fit.worst_error, format!("{:.0}%", 100.0 * fit.worst_error));
        let [latency, peak] =
            [fit.latency_us, fit.peak_gbps].map(|figure| number_cell(Some(figure)));
        (*point, [latency, peak, error, Cell::from(*count)])
    });
    let table = keys.table(&["latency_us", "peak_gbps", "worst error", "sizes"], rows);
    let note = Block::Text("Each curve as time = latency + bytes / peak bandwidth. A large error means that it is no such line, mostly because it leaves a cache.".into());
    (!fitted.is_empty()).then(|| {
        section("Latency and peak bandwidth", [note].into_iter().chain(keys.note()).chain([table]))
    })
}

fn shorten(section: &mut Section) {
    let mut left_out = 0;
    for block in &mut section.blocks {
        if let Block::Table(table) = block {
            left_out += table.rows.len().saturating_sub(MAX_ROWS);
            // Rows with a cell marked as bad are moved to the top, so that they are cut last.
            if table.rows.len() > MAX_ROWS {
                table.rows.sort_by_key(|row| {
                    row.iter().all(|cell| cell.tone != halobench_plots::Tone::Bad)
                });
            }
            table.rows.truncate(MAX_ROWS);
        }
    }
    section.blocks.extend((left_out > 0).then(|| {
        Block::Text(format!("{left_out} more rows are left out; `halobench export` has them all."))
    }));
}

/// The tables that have every figure behind the answer.
fn details(database: &Database, question: &Question) -> Result<Vec<Section>> {
    let (run, groups, points) =
        (question.latest(), question.groups, results::points(question.groups));
    let metrics =
        ["memory_gbps", "hidden_percent", "l2_at_10", "l2", "residual", "spawn_us", "merge_us"];
    let metrics = metrics
        .map(String::from)
        .into_iter()
        .chain(results::program_metrics(groups))
        .unique()
        .collect_vec();
    let mut provenance = results::provenance(database, run, groups)?;
    provenance
        .blocks
        .extend(database.suite_and_settings(run.id)?.map(|(suite, _)| Block::Verbatim(suite)));
    let table = section("Results", results::table(groups, &metrics));
    Ok([Some(table), phases(groups, &points), fits(groups, &points), Some(provenance)]
        .into_iter()
        .flatten()
        .collect())
}

pub fn page(database: &Database, findings: &Findings, curves: &[NamedFigure]) -> Result<Page> {
    let Findings { question, comparison, diagnosis, check, .. } = findings;
    let (run, runs, groups) = (question.latest(), question.runs, question.groups);
    let mut answer = answer::sentences(findings);
    let earliest =
        groups.first().and_then(|group| runs.iter().position(|run| run.id == group.run.id));
    answer.extend(earliest.filter(|&left_out| left_out > 0).map(|left_out| {
        Cell::text(format!(
            "Verdicts and failures cover all {} runs. Curves and tables show the latest {}; --run chooses others.",
            runs.len(),
            runs.len() - left_out
        ))
    }));
    let evidence = match suspects::matrix_of_the_worst(diagnosis) {
        Some(blocks) => blocks,
        None => {
            ratios::plot(findings).map(|plot| Block::Picture(plot.draw())).into_iter().collect()
        }
    };

    let troubled = if runs.len() > 1 { &findings.troubled } else { groups };
    let mut sections =
        Vec::from_iter(results::reasons("Wrong data", troubled, |status| status == Status::Wrong));
    sections.extend(results::reasons("Failures", troubled, |status| {
        status.failed() && status != Status::Wrong
    }));
    if !diagnosis.matrices.is_empty() {
        sections.extend([suspects::findings("Suspects", diagnosis), suspects::matrices(diagnosis)]);
    }
    sections.extend(findings.race.iter().flat_map(ranking::sections));
    let mut folded = Vec::new();
    if let Some(comparison) = comparison {
        sections.extend(verdicts::other_differences(comparison));
        folded.extend(verdicts::points(comparison));
    }
    let has_findings = check.runs.len() > 1
        || check.is_slower()
        || !check.unmatched_rules.is_empty()
        || !check.accepted.is_empty();
    if has_findings {
        sections.extend(checks::changes(check));
        folded
            .extend(checks::verdicts(check).into_iter().chain(checks::levels(findings.history())));
    }
    let [heat_map, events] = history::sections(database, findings.history())?;
    sections.extend(heat_map);
    let note =
        "Lines and bars are medians across launches, and bands and whiskers their whole range.";
    sections.extend(figure_section("Curves", note, curves.iter().map(|own| &own.figure).collect()));
    let ratios = comparison.as_ref().map(figures::of_comparison).unwrap_or_default();
    let note = "Bands are the intervals behind the verdicts, drawn out to a factor of 4 at most.";
    sections.extend(figure_section("Ratios", note, ratios.iter().collect()));
    folded.extend(events.into_iter().chain(findings.methods.iter().flat_map(ranking::sections)));
    folded.extend(results::reasons("Skipped", troubled, |status| status == Status::Skipped));
    folded.extend(details(database, question)?);
    sections.iter_mut().chain(&mut folded).for_each(shorten);

    let others = if runs.len() > 1 {
        format!(", with {} earlier runs", runs.len() - 1)
    } else {
        String::new()
    };
    let rows = results::row_counts(run, &findings.counts).text;
    Ok(Page {
        title: format!("halobench: {} on {}", run.suite, run.machine),
        subtitle: format!("{}{others}. {rows}", results::title(run)),
        answer,
        evidence,
        sections,
        details: folded,
    })
}
