//! The few lines with which `run` ends.

use std::path::Path;
use std::slice;

use halobench_analysis::Conclusions;

use crate::formats::text;
use crate::{Block, Section, answer, results, section};

const MAX_LINES: usize = 10;

pub fn summary(conclusions: &Conclusions, report: Option<&Path>) -> Section {
    let (run, groups) = (conclusions.question.latest(), &conclusions.question.groups);
    let rows = results::row_counts(run, &conclusions.counts);
    let mut sentences = answer::sentences(conclusions);
    sentences.retain(|sentence| sentence.text != rows.text);
    // The title, the count of rows and the last line take one each.
    let room = MAX_LINES - 3;
    let more = if sentences.len() > room { "There is more in" } else { "The tables are in" };
    let mut blocks = Vec::from_iter(sentences.into_iter().take(room).map(Block::Headline));
    if groups.len() < room {
        let table = section("", results::table(groups, &results::program_metrics(groups)));
        let fits = text::terminal(slice::from_ref(&table)).lines().count() + blocks.len() <= room;
        blocks.extend(table.blocks.into_iter().filter(|_| fits));
    }
    let report = report.map(|path| format!(", and the report is {}", path.display()));
    let last = format!("{more} `halobench show`{}", report.unwrap_or_default());
    section(
        &results::title(run),
        blocks.into_iter().chain([Block::Headline(rows), Block::Text(last)]),
    )
}
