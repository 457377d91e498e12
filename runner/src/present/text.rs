//! Sections for a terminal, and as Markdown.

use console::{Alignment, Style, measure_text_width, pad_str};
use halobench_plots::{Block, Cell, Section, Table, Tone};

/// A name must not be able to move the cursor or break a row.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

fn is_numeric(table: &Table, column: usize) -> bool {
    table.rows.iter().any(|row| row[column].number.is_some())
}

/// Colours only on a terminal, and not with NO_COLOR.
fn painted(text: &str, tone: Tone) -> String {
    let style = match tone {
        Tone::Plain => return text.to_owned(),
        Tone::Bad => Style::new().red().bold(),
        Tone::Good => Style::new().green(),
        Tone::Faint => Style::new().dim(),
    };
    style.apply_to(text).to_string()
}

fn aligned(table: &Table) -> String {
    let header: Vec<Cell> =
        table.columns.iter().map(|name| Cell::text(name).toned(Tone::Faint)).collect();
    let rows = || [&header].into_iter().chain(&table.rows);
    let layout = |column: usize| {
        let width =
            rows().map(|row| measure_text_width(&printable(&row[column].text))).max().unwrap_or(0);
        (width, if is_numeric(table, column) { Alignment::Right } else { Alignment::Left })
    };
    let layouts: Vec<_> = (0..header.len()).map(layout).collect();
    let line = |row: &Vec<Cell>| {
        let pad = |(cell, &(width, side)): (&Cell, _)| {
            pad_str(&painted(&printable(&cell.text), cell.tone), width, side, None).into_owned()
        };
        row.iter().zip(&layouts).map(pad).collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows().map(line).collect::<Vec<_>>().join("\n")
}

pub fn terminal(sections: &[Section]) -> String {
    let block = |block: &Block| match block {
        Block::Headline(cell) => Some(painted(&printable(&cell.text), cell.tone)),
        Block::Text(text) => Some(printable(text)),
        Block::Verbatim(text) => Some(text.lines().map(printable).collect::<Vec<_>>().join("\n")),
        Block::Table(table) => Some(aligned(table)),
        Block::Figure(_) => None,
    };
    let section = |section: &Section| {
        let title = (!section.title.is_empty())
            .then(|| console::style(printable(&section.title)).bold().to_string());
        title
            .into_iter()
            .chain(section.blocks.iter().filter_map(block))
            .collect::<Vec<_>>()
            .join("\n")
    };
    sections.iter().map(section).collect::<Vec<_>>().join("\n\n")
}

fn escaped(text: &str) -> String {
    let plain = printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    plain
        .chars()
        .flat_map(|c| "\\`*|[]~".contains(c).then_some('\\').into_iter().chain([c]))
        .collect()
}

pub fn markdown(sections: &[Section]) -> String {
    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let cell = |cell: &Cell| {
        if cell.tone == Tone::Bad {
            format!("**{}**", escaped(&cell.text))
        } else {
            escaped(&cell.text)
        }
    };
    let block = |block: &Block| match block {
        Block::Headline(cell) => Some(format!("**{}**", escaped(&cell.text))),
        Block::Text(text) => Some(escaped(text)),
        Block::Verbatim(text) => {
            Some(text.lines().map(|line| format!("    {line}")).collect::<Vec<_>>().join("\n"))
        }
        Block::Table(table) => {
            let rule = (0..table.columns.len())
                .map(|column| if is_numeric(table, column) { "---:" } else { "---" }.to_owned());
            let head = [
                line(table.columns.iter().map(|name| escaped(name)).collect()),
                line(rule.collect()),
            ];
            Some(
                head.into_iter()
                    .chain(table.rows.iter().map(|row| line(row.iter().map(cell).collect())))
                    .collect::<Vec<_>>()
                    .join("\n"),
            )
        }
        Block::Figure(_) => None,
    };
    let parts = sections.iter().flat_map(|section| {
        let title = (!section.title.is_empty()).then(|| format!("### {}", escaped(&section.title)));
        title.into_iter().chain(section.blocks.iter().filter_map(block))
    });
    parts.collect::<Vec<_>>().join("\n\n")
}
