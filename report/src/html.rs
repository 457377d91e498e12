//! Assembles the HTML report: the answer first, then what explains it, then the curves, and last
//! the tables, folded.

use anyhow::Result;
use halobench_analysis::{Conclusions, GapKind, Model, Question};
use halobench_dataset::{Dataset, Group};
use halobench_model::Status;
use halobench_plots::Figure;
use itertools::Itertools;

use crate::cells::{KeyColumns, number_cell};
use crate::figures::{self, NamedFigure};
use crate::page::Page;
use crate::{
    Block, Cell, Section, Tone, answer, checks, families, history, models, ranking, results,
    section, suspects, tuning, verdicts,
};

/// Limits on the rows of a table and the figures of a section. With more, a browser gets very slow.
const MAX_ROWS: usize = 3000;
const MAX_FIGURES: usize = 40;

fn figure_section(title: &str, note: &str, figures: Vec<&Figure>) -> Result<Option<Section>> {
    let mut blocks = vec![Block::Text(note.into())];
    for figure in figures.iter().take(MAX_FIGURES) {
        blocks.push(Block::Picture(figure.draw()?));
    }
    if let more @ 1.. = figures.len().saturating_sub(MAX_FIGURES) {
        let text =
            format!("{more} more figures are left out; `halobench plot --where` draws any part.");
        blocks.push(Block::Text(text));
    }
    Ok((!figures.is_empty()).then(|| section(title, blocks)))
}

fn phases(groups: &[Group]) -> Option<Section> {
    const PHASES: [&str; 3] = ["pack_us", "transfer_us", "unpack_us"];
    let times =
        |group: &Group| PHASES.iter().map(|name| group.median(name)).collect::<Option<Vec<f64>>>();
    let points = Group::points(groups);
    let timed =
        groups.iter().zip(&points).filter_map(|(group, point)| Some((point, times(group)?)));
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

fn shorten(section: &mut Section) {
    let mut left_out = 0;
    for block in &mut section.blocks {
        if let Block::Table(table) = block {
            left_out += table.rows.len().saturating_sub(MAX_ROWS);
            // Rows with a cell marked as bad are moved to the top, so that they are cut last.
            if table.rows.len() > MAX_ROWS {
                table.rows.sort_by_key(|row| row.iter().all(|cell| cell.tone != Tone::Bad));
            }
            table.rows.truncate(MAX_ROWS);
        }
    }
    section.blocks.extend((left_out > 0).then(|| {
        Block::Text(format!("{left_out} more rows are left out; `halobench export` has them all."))
    }));
}

/// The tables that have every figure behind the answer.
fn details(data: &dyn Dataset, conclusions: &Conclusions) -> Result<[Option<Section>; 4]> {
    let (run, groups) = (conclusions.question.latest(), &conclusions.question.groups);
    let metrics =
        ["memory_gbps", "hidden_percent", "l2_at_10", "l2", "residual", "spawn_us", "merge_us"];
    let metrics = metrics.map(String::from).into_iter().chain(results::program_metrics(groups));
    let table = section("Results", results::table(groups, &metrics.unique().collect_vec()));
    let mut provenance = results::provenance(data, run, groups)?;
    provenance.blocks.extend(data.suite_text(run.id)?.map(Block::Verbatim));
    let fitted = Model::of_all(groups);
    Ok([
        Some(table),
        phases(groups),
        (!fitted.is_empty()).then(|| models::ranges(&fitted)),
        Some(provenance),
    ])
}

pub fn html(
    data: &dyn Dataset,
    conclusions: &Conclusions,
    curves: &[NamedFigure],
) -> Result<String> {
    let Conclusions { question, comparison, diagnosis, check, .. } = conclusions;
    let (run, Question { runs, groups, .. }) = (question.latest(), question);
    let mut answer = answer::sentences(conclusions);
    if let (all, shown) = (runs.len(), question.shown_runs().len())
        && shown < all
    {
        answer.push(Cell::text(format!(
            "Verdicts and failures cover all {all} runs. Curves and tables show the latest {shown}; --run chooses others."
        )));
    }
    let plot = figures::ratio_plot(conclusions).map(|plot| plot.draw()).transpose()?;
    let evidence = suspects::matrix_of_the_worst(diagnosis)
        .unwrap_or(Vec::from_iter(plot.map(Block::Picture)));

    let troubled = if runs.len() > 1 { &conclusions.troubled } else { groups };
    let mut sections = Vec::from_iter(conclusions.sign_offs.iter().filter_map(families::changes));
    sections.extend(results::reasons("Wrong data", troubled, |status| status == Status::Wrong));
    sections.extend(results::reasons("Failures", troubled, |status| {
        status.failed() && status != Status::Wrong
    }));
    if !diagnosis.matrices.is_empty() {
        sections.extend([suspects::findings("Suspects", diagnosis), suspects::matrices(diagnosis)]);
    }
    sections.extend(conclusions.race.iter().flat_map(tuning::sections));
    let mut folded = Vec::new();
    if let Some(comparison) = comparison {
        sections.extend(verdicts::other_differences(comparison));
        folded.extend(verdicts::points(comparison));
    }
    let findings = &check.findings;
    let has_rules = findings.gaps.iter().any(|gap| matches!(gap.kind, GapKind::UnmatchedRule(_)));
    if check.runs.len() > 1 || findings.is_slower() || has_rules || !check.accepted.is_empty() {
        sections.extend(checks::changes(check));
        folded.extend(
            [vec![checks::headlines(check)], checks::tables(check), checks::levels(check)].concat(),
        );
    }
    let [heat_map, events] = history::sections(conclusions);
    sections.extend(heat_map);
    let note =
        "Lines and bars are medians across launches, and bands and whiskers their whole range.";
    sections.extend(figure_section(
        "Curves",
        note,
        curves.iter().map(|own| &own.figure).collect(),
    )?);
    let ratios = comparison.as_ref().map(figures::of_comparison).unwrap_or_default();
    let note = "Bands are the intervals behind the verdicts, drawn out to a factor of 4 at most.";
    sections.extend(figure_section("Ratios", note, ratios.iter().collect())?);
    folded.extend(events.into_iter().chain(conclusions.methods.iter().flat_map(ranking::sections)));
    folded.extend(results::reasons("Skipped", troubled, |status| status == Status::Skipped));
    folded.extend(details(data, conclusions)?.into_iter().flatten());
    sections.iter_mut().chain(&mut folded).for_each(shorten);

    let others = (runs.len() > 1).then(|| format!(", with {} earlier runs", runs.len() - 1));
    let rows = results::row_counts(run, &conclusions.counts).text;
    let title = format!("halobench: {} on {}", run.suite, run.machine);
    let subtitle = format!("{}{}. {rows}", results::title(run), others.unwrap_or_default());
    Page { title, subtitle, answer, evidence, sections, details: folded }.html()
}
