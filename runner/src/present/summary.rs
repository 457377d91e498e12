//! The few lines with which `run` ends.

use std::path::Path;

use halobench_plots::{Block, Section};

use super::findings::Findings;
use super::{answer, results, section, text};

const MAX_LINES: usize = 10;

pub fn summary(findings: &Findings, report: Option<&Path>) -> Section {
    let (run, groups) = (findings.question.latest(), findings.question.groups);
    let rows = results::row_counts(run, &findings.counts);
    let mut sentences = answer::sentences(findings);
    sentences.retain(|sentence| sentence.text != rows.text);
    // The title, the count of rows and the last line take one each.
    let room = MAX_LINES - 3;
    let are_cut = sentences.len() > room;
    sentences.truncate(room);
    let table = section(
        "",
        results::table(
            groups.get(..room).map_or(groups, |_| &[]),
            &results::program_metrics(groups),
        ),
    );
    let fits = !table.blocks.is_empty()
        && text::terminal(std::slice::from_ref(&table)).lines().count() + sentences.len() <= room;
    let more = if are_cut { "There is more in" } else { "The tables are in" };
    let last = match report {
        Some(path) => format!("{more} `halobench show`, and the report is {}", path.display()),
        None => format!("{more} `halobench show`"),
    };
    let blocks = sentences.into_iter().map(Block::Headline).chain(if fits {
        table.blocks
    } else {
        Vec::new()
    });
    section(&results::title(run), blocks.chain([Block::Headline(rows), Block::Text(last)]))
}
