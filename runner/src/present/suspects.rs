//! Presents the findings of `diagnose`, and the matrix of pairs.

use halobench_plots::{Block, Cell, Section, Table, Tone, cells};
use halobench_results::{Diagnosis, PairMatrix};
use itertools::Itertools;

use super::cells::{KeyColumns, described, number_cell};
use super::section;
use super::verdicts::warning;
use crate::output::counted;

/// With more ranks than this, a cell of the matrix stands for several consecutive ranks.
const MAX_CELLS_A_SIDE: usize = 32;
const MATRIX_NOTE: &str = "The microseconds that one message takes between two ranks. Where a row stands for several ranks, a cell shows their slowest pair.";

/// Such as `0-3,8`.
pub fn ranges(ranks: &[usize]) -> String {
    let range = |own: &[usize]| {
        if let [first, .., last] = own { format!("{first}-{last}") } else { own[0].to_string() }
    };
    ranks.chunk_by(|a, b| a + 1 == *b).map(range).join(",")
}

pub fn findings(title: &str, diagnosis: &Diagnosis) -> Section {
    let Diagnosis { suspects, exclude, congested_pairs, pairs, matrices } = diagnosis;
    let keys = KeyColumns::of(matrices.iter().map(|matrix| &matrix.case));
    let rows = suspects.iter().map(|suspect| {
        let ratio = Cell::number(suspect.ratio, format!("{:.2}", suspect.ratio));
        cells![
            suspect.kind.to_string(),
            suspect.hosts.join(", "),
            ranges(&suspect.ranks),
            ratio,
            described(&suspect.case, &keys.columns)
        ]
    });
    let mut blocks = match (suspects.len(), pairs) {
        (_, 0) => vec![warning("No pair of ranks was measured".into())],
        (_, 1) => vec![Block::Headline(Cell::text(
            "One pair has nothing to be compared with; --set ranks=N or --set nodes=N gives more",
        ))],
        (0, _) => vec![Block::Headline(
            Cell::text(format!(
                "No node, rank or link stands out among {}",
                counted(pairs, "pair")
            ))
            .toned(Tone::Good),
        )],
        (count, _) => vec![
            warning(format!("{} among {}", counted(count, "suspect"), counted(pairs, "pair"))),
            Block::Table(
                Table::new(["kind", "hosts", "ranks", "times as slow", "in"], rows).trimmed(),
            ),
            Block::Verbatim(format!("--exclude={}", exclude.join(","))),
        ],
    };
    if *congested_pairs > 0 {
        blocks.push(Block::Text(format!(
            "Slow only beside other pairs, which suggests congestion: {}",
            counted(congested_pairs, "pair")
        )));
    }
    section(title, blocks)
}

fn matrix(
    PairMatrix { hosts, pairs, .. }: &PairMatrix,
    most_cells: usize,
    is_suspect: impl Fn([usize; 2]) -> bool,
) -> Block {
    let width = hosts.len().div_ceil(most_cells);
    let blocks = Vec::from_iter(0..hosts.len()).chunks(width).map(<[usize]>::to_vec).collect_vec();
    let mut slowest = vec![vec![(None::<f64>, false); blocks.len()]; blocks.len()];
    for pair in pairs {
        let ([a, b], is_suspect) = (pair.ranks.map(|rank| rank / width), is_suspect(pair.ranks));
        for (row, column) in [(a, b), (b, a)] {
            let (time, is_marked) = slowest[row][column];
            slowest[row][column] =
                (Some(pair.time_us.max(time.unwrap_or(0.0))), is_marked || is_suspect);
        }
    }
    let row = |(ranks, times): (&Vec<usize>, Vec<(Option<f64>, bool)>)| {
        let own = [ranks[0], ranks[ranks.len() - 1]]
            .iter()
            .map(|&rank| &hosts[rank])
            .dedup()
            .join(" to ");
        let times = times.into_iter().map(|(time, is_marked)| {
            number_cell(time).toned(if is_marked { Tone::Bad } else { Tone::Plain })
        });
        cells![own, ranges(ranks)].into_iter().chain(times).collect()
    };
    let names = blocks.iter().map(|ranks| ranges(ranks)).collect_vec();
    Block::Table(Table::new(
        ["host", "rank"].into_iter().chain(names.iter().map(String::as_str)),
        blocks.iter().zip(slowest).map(row),
    ))
}

/// The matrix of one case, with the pairs of the suspects marked.
fn marked_matrix(diagnosis: &Diagnosis, own: &PairMatrix, most_cells: usize) -> Block {
    let is_suspect = |pair: [usize; 2]| {
        diagnosis.suspects.iter().any(|suspect| {
            let ends = pair.iter().filter(|&&rank| {
                suspect.ranks.contains(&rank) && suspect.hosts.contains(&own.hosts[rank])
            });
            let is_link = suspect.kind == halobench_results::statistics::SuspectKind::Link;
            let crosses = suspect.hosts.len() == 1 || own.hosts[pair[0]] != own.hosts[pair[1]];
            if is_link { ends.count() == 2 && crosses } else { ends.count() > 0 }
        })
    };
    matrix(own, most_cells, is_suspect)
}

/// The time of each pair in microseconds.
pub fn matrices(diagnosis: &Diagnosis) -> Section {
    let keys = KeyColumns::of(diagnosis.matrices.iter().map(|matrix| &matrix.case));
    let each = diagnosis.matrices.iter().flat_map(|own| {
        [
            Block::Text(described(&own.case, &keys.columns)),
            marked_matrix(diagnosis, own, MAX_CELLS_A_SIDE),
        ]
    });
    section(
        "Pair matrix",
        [Block::Text(MATRIX_NOTE.into())].into_iter().chain(keys.note()).chain(each),
    )
}

/// A small matrix of the case that shows the first suspect most, if there is a suspect.
pub fn matrix_of_the_worst(diagnosis: &Diagnosis) -> Option<Vec<Block>> {
    let case = &diagnosis.suspects.first()?.case;
    let own = diagnosis.matrices.iter().find(|matrix| matrix.case == *case)?;
    Some(vec![Block::Text(MATRIX_NOTE.into()), marked_matrix(diagnosis, own, 8)])
}
