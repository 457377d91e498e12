//! Renders sections as LaTeX for `\input`. The first table becomes a `tabular` with the rules of the
//! booktabs package, and everything else becomes comments.

use itertools::Itertools;

use super::text::{printable, terminal};
use crate::{Block, Cell, Section, Table, Tone};

fn escaped(text: &str) -> String {
    let character = |own: char| match own {
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!(r"\{own}"),
        '\\' => r"\textbackslash{}".into(),
        '~' => r"\textasciitilde{}".into(),
        '^' => r"\textasciicircum{}".into(),
        '<' => r"\textless{}".into(),
        '>' => r"\textgreater{}".into(),
        '|' => r"\textbar{}".into(),
        'µ' | 'μ' => r"\ensuremath{\mu}".into(),
        '→' => r"\ensuremath{\rightarrow}".into(),
        // At the start of a row, these would be taken for arguments of the `\\` before it.
        '[' | '*' => format!("{{{own}}}"),
        _ => own.into(),
    };
    // Two hyphens would become a dash.
    printable(text).chars().map(character).collect::<String>().replace("--", "-{}-")
}

fn tabular(table: &Table) -> String {
    let is_numeric = |column: usize| table.rows.iter().any(|row| row[column].number.is_some());
    let alignment: String =
        (0..table.columns.len()).map(|column| if is_numeric(column) { 'r' } else { 'l' }).collect();
    let cell = |cell: &Cell| match cell.tone {
        Tone::Bad if !cell.text.is_empty() => format!(r"\textbf{{{}}}", escaped(&cell.text)),
        _ => escaped(&cell.text),
    };
    let header = table.columns.iter().map(|name| escaped(name)).join(" & ");
    let rows: String =
        table.rows.iter().map(|row| row.iter().map(cell).join(" & ") + " \\\\\n").collect();
    format!(
        "\\begin{{tabular}}{{{alignment}}}\n\\toprule\n{header} \\\\\n\\midrule\n{rows}\\bottomrule\n\\end{{tabular}}"
    )
}

pub fn latex(sections: &[Section]) -> String {
    let (mut rest, mut first) = (sections.to_vec(), None);
    for section in &mut rest {
        let mut tables = section.blocks.extract_if(.., |block| matches!(block, Block::Table(_)));
        first = first.or_else(|| tables.next());
    }
    let text = console::strip_ansi_codes(&terminal(&rest)).into_owned();
    let comments = text.lines().map(|line| format!("% {line}").trim_end().to_owned());
    let table = if let Some(Block::Table(table)) = &first { Some(tabular(table)) } else { None };
    comments.chain(table).join("\n")
}
