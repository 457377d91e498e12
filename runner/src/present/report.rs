//! The report: verdicts and failures first, then curves, then what is needed to trust them.

use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::Result;
use halobench_model::{Key, Value};
use halobench_plots::{Block, Cell, Figure, Page, Section, Table};
use halobench_results::statistics::Fit;
use halobench_results::{Check, Column, Comparison, Database, Group, Point, Run};

use super::{Keys, count_cell, figure_cell, figures, results, section, verdicts};

/// A browser slows to a crawl beyond these.
const MOST_ROWS: usize = 3000;
const MOST_FIGURES: usize = 40;

pub struct Contents<'a> {
    /// The latest last.
    pub runs: &'a [Rc<Run>],
    /// Those of the latest runs; a long history does not fit on a page.
    pub groups: &'a [Group],
    /// The groups of all runs that lack a time in some repeat.
    pub troubled: Vec<Group>,
    pub figures: Vec<Figure>,
    pub comparison: Option<Comparison>,
    pub check: Check,
}

fn figure_section(title: &str, note: &str, figures: Vec<Figure>) -> Option<Section> {
    let more = figures.len().checked_sub(MOST_FIGURES + 1).map(|more| {
        format!("{} more figures are left out; `halobench plot --where` draws any part.", more + 1)
    });
    let pictures: Vec<Block> = figures.into_iter().take(MOST_FIGURES).map(Block::Figure).collect();
    (!pictures.is_empty()).then(|| {
        section(
            title,
            [Block::Text(note.into())].into_iter().chain(pictures).chain(more.map(Block::Text)),
        )
    })
}

fn phases(groups: &[Group], points: &[Point]) -> Option<Section> {
    const PHASES: [&str; 3] = ["pack_us", "transfer_us", "unpack_us"];
    let times = |group: &Group| {
        PHASES.iter().map(|name| Some(group.metric(name)?.median)).collect::<Option<Vec<f64>>>()
    };
    let timed: Vec<(&Point, Vec<f64>)> = groups
        .iter()
        .zip(points)
        .filter_map(|(group, point)| Some((point, times(group)?)))
        .collect();
    let keys = Keys::of(timed.iter().map(|entry| entry.0));
    let rows = timed.iter().map(|(point, times)| {
        let shares: Vec<f64> =
            times.iter().map(|time| (100.0 * time / times.iter().sum::<f64>()).round()).collect();
        let text = shares.iter().map(|share| format!("{share}%")).collect::<Vec<_>>().join(", ");
        keys.cells(*point)
            .into_iter()
            .chain(times.iter().map(|&time| figure_cell(Some(time))))
            .chain([Cell { shares, ..Cell::text(text) }])
            .collect()
    });
    let table = Table::new(
        keys.names().chain(PHASES).chain(["pack (blue), transfer (orange), unpack (green)"]),
        rows,
    );
    let note =
        Block::Text("From a pass of its own, so the phases need not add up to time_us.".into());
    (!timed.is_empty()).then(|| {
        section("Phases", [note].into_iter().chain(keys.note()).chain([Block::Table(table)]))
    })
}

fn fits(groups: &[Group], points: &[Point]) -> Option<Section> {
    let mut curves: BTreeMap<Point, Vec<(f64, f64)>> = BTreeMap::new();
    for (group, point) in groups
        .iter()
        .zip(points)
        .filter(|(group, _)| *group.case.get(Key::Workload) != Value::from("jacobi"))
    {
        let message = group
            .case
            .get(Key::Size)
            .integer()
            .filter(|_| group.case.get(Key::Workload) == &Value::from("collective"));
        if let (Some(bytes @ 1..), Some(time)) = (group.send_bytes.or(message), group.time_us()) {
            curves
                .entry(point.without(&[Column::Key(Key::Size), Column::Shape]))
                .or_default()
                .push((bytes as f64, time.median));
        }
    }
    let fitted: Vec<(&Point, usize, Fit)> = curves
        .iter()
        .filter_map(|(point, spots)| Some((point, spots.len(), Fit::of(spots)?)))
        .collect();
    let keys = Keys::of(fitted.iter().map(|entry| entry.0));
    let rows = fitted.iter().map(|(point, count, fit)| {
        let error = Cell::number(fit.worst_error, format!("{:.0}%", 100.0 * fit.worst_error));
        keys.cells(*point)
            .into_iter()
            .chain([
                figure_cell(Some(fit.latency_us)),
                figure_cell(Some(fit.peak_gbps)),
                error,
                count_cell(*count as u64),
            ])
            .collect()
    });
    let table =
        Table::new(keys.names().chain(["latency_us", "peak_gbps", "worst error", "sizes"]), rows);
    let note = Block::Text("Each curve as time = latency + bytes / peak bandwidth. A large error means that it is no such line, mostly because it leaves a cache.".into());
    (!fitted.is_empty()).then(|| {
        section(
            "Latency and peak bandwidth",
            [note].into_iter().chain(keys.note()).chain([Block::Table(table)]),
        )
    })
}

fn shorten(section: &mut Section) {
    let mut left_out = 0;
    for block in &mut section.blocks {
        if let Block::Table(table) = block {
            left_out += table.rows.len().saturating_sub(MOST_ROWS);
            // Bad news is kept before all else.
            if table.rows.len() > MOST_ROWS {
                table.rows.sort_by_key(|row| {
                    row.iter().all(|cell| cell.tone != halobench_plots::Tone::Bad)
                });
            }
            table.rows.truncate(MOST_ROWS);
        }
    }
    section.blocks.extend((left_out > 0).then(|| {
        Block::Text(format!("{left_out} more rows are left out; `halobench export` has them all."))
    }));
}

pub fn page(database: &Database, contents: Contents) -> Result<Page> {
    let Contents { runs, groups, troubled, figures: curves, comparison, check } = contents;
    let (run, points) = (runs.last().expect("a run to report on"), results::points(groups));
    let mut compared = comparison.as_ref().map(verdicts::comparison).unwrap_or_default();
    let mut checked = if check.runs.len() > 1 { verdicts::check(&check) } else { Vec::new() };

    // The findings of every part come first, and their tables after the failures.
    let mut summary = vec![results::headline(run, &database.tally(run.id)?)];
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
    let mut sections = vec![section("Verdicts", summary)];
    sections.extend(results::troubles(if runs.len() > 1 { &troubled } else { groups }));
    sections.extend(checked.into_iter().filter(|section| !section.blocks.is_empty()));
    let explanations = compared.split_off(compared.len().min(1));
    sections.extend(compared);
    sections.extend(figure_section(
        "Curves",
        "Lines are medians across launches, and bands their whole range.",
        curves,
    ));
    let ratios = comparison.as_ref().map(figures::of_comparison).unwrap_or_default();
    sections.extend(figure_section(
        "Ratios",
        "Bands are the intervals behind the verdicts, drawn out to a factor of 4 at most.",
        ratios,
    ));
    sections.extend(explanations);
    sections.extend(phases(groups, &points));
    sections.extend(figure_section(
        "History",
        "Slower and shifted points come first.",
        figures::of_history(&check),
    ));
    sections.extend(fits(groups, &points));

    let metrics =
        ["memory_gbps", "hidden_percent", "l2_at_10", "l2", "residual", "spawn_us", "merge_us"]
            .map(String::from);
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
