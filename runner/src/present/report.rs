//! Assembles the HTML report: verdicts and failures first, then curves, then the detailed results
//! and the provenance.

use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::Result;
use halobench_model::{Parameters, TIME_US};
use halobench_plots::{Block, Cell, Figure, Page, Section};
use halobench_results::statistics::Fit;
use halobench_results::{Check, Comparison, Database, Diagnosis, Group, Ranking, Run};
use itertools::Itertools;

use super::cells::{KeyColumns, number_cell};
use super::{checks, figures, ranking, results, section, suspects, verdicts};

/// Limits on the rows of a table and the figures of a section. With more, a browser gets very slow.
const MAX_ROWS: usize = 3000;
const MAX_FIGURES: usize = 40;

/// The data that the report's page is built from.
pub struct Contents<'a> {
    /// The runs that the report covers, from the oldest to the latest.
    pub runs: &'a [Rc<Run>],
    /// The groups of the latest runs only, because a long history does not fit on a page.
    pub groups: &'a [Group],
    /// The groups, from all runs, in which some repeat failed or was skipped.
    pub troubled: Vec<Group>,
    pub figures: Vec<Figure>,
    pub comparison: Option<Comparison>,
    pub ranking: Option<Ranking>,
    pub check: Check,
}

fn figure_section(title: &str, note: &str, figures: Vec<Figure>) -> Option<Section> {
    let more = figures.len().checked_sub(MAX_FIGURES + 1).map(|more| {
        format!("{} more figures are left out; `halobench plot --where` draws any part.", more + 1)
    });
    let pictures: Vec<Block> = figures.into_iter().take(MAX_FIGURES).map(Block::Figure).collect();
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

pub fn page(database: &Database, contents: Contents) -> Result<Page> {
    let Contents { runs, groups, troubled, figures: curves, comparison, ranking, check } = contents;
    let (run, points) = (runs.last().expect("a run to report on"), results::points(groups));
    let mut compared = comparison
        .as_ref()
        .map(verdicts::comparison)
        .or(ranking.as_ref().map(ranking::sections))
        .unwrap_or_default();
    let has_findings = check.runs.len() > 1
        || check.is_slower()
        || !check.unmatched_rules.is_empty()
        || !check.accepted.is_empty();
    let mut checked = if has_findings { checks::sections(&check) } else { Vec::new() };

    // The headlines of the comparison and of the check move up into the opening summary. Their
    // tables follow after the failures.
    let mut summary = vec![results::headline(run, &database.status_counts(run.id)?)];
    for first in compared.first_mut().into_iter().chain(checked.first_mut()) {
        summary.push(Block::Text(format!("{}:", first.title)));
        summary.extend(first.blocks.extract_if(.., |block| matches!(block, Block::Headline(_))));
    }
    let earliest =
        groups.first().and_then(|group| runs.iter().position(|run| run.id == group.run.id));
    summary.extend(earliest.filter(|&left_out| left_out > 0).map(|left_out| {
        Block::Text(format!(
            "Verdicts and failures cover all {} runs. Curves and tables show the latest {}; --run chooses others.",
            runs.len(),
            runs.len() - left_out
        ))
    }));
    let diagnosis =
        Diagnosis::of(database, &groups[groups.partition_point(|group| group.run.id != run.id)..])?;
    let mut links = (!diagnosis.matrices.is_empty())
        .then(|| [suspects::findings("Suspects", &diagnosis), suspects::matrices(&diagnosis)]);
    summary.extend(links.as_mut().map(|[findings, _]| findings.blocks.remove(0)));
    let mut sections = vec![section("Verdicts", summary)];
    sections.extend(links.into_iter().flatten().filter(|section| !section.blocks.is_empty()));
    sections.extend(results::unmeasured(if runs.len() > 1 { &troubled } else { groups }));
    sections.extend(checked.into_iter().filter(|section| !section.blocks.is_empty()));
    let explanations = compared.split_off(compared.len().min(1));
    sections.extend(compared);
    let note = "Lines are medians across launches, and bands their whole range.";
    sections.extend(figure_section("Curves", note, curves));
    let ratios = comparison.as_ref().map(figures::of_comparison).unwrap_or_default();
    let note = "Bands are the intervals behind the verdicts, drawn out to a factor of 4 at most.";
    sections.extend(figure_section("Ratios", note, ratios));
    sections.extend(explanations);
    sections.extend(phases(groups, &points));
    let note = "Slower and shifted points come first.";
    sections.extend(figure_section("History", note, figures::of_history(&check)));
    sections.extend(fits(groups, &points));

    let metrics =
        ["memory_gbps", "hidden_percent", "l2_at_10", "l2", "residual", "spawn_us", "merge_us"]
            .map(String::from);
    let metrics =
        metrics.into_iter().chain(results::program_metrics(groups)).unique().collect_vec();
    sections.push(section("Results", results::table(groups, &metrics)));
    let mut provenance = results::provenance(database, run, groups)?;
    provenance
        .blocks
        .extend(database.suite_and_settings(run.id)?.map(|(suite, _)| Block::Verbatim(suite)));
    sections.push(provenance);
    sections.iter_mut().for_each(shorten);

    let others = if runs.len() > 1 {
        format!(", with {} earlier runs", runs.len() - 1)
    } else {
        String::new()
    };
    Ok(Page {
        title: format!("halobench: {} on {}", run.suite, run.machine),
        subtitle: results::title(run) + &others,
        sections,
    })
}
