//! Presents the findings of `diagnose`, and the matrix of pairs.

use halobench_analysis::statistics::SuspectKind;
use halobench_analysis::{Diagnosis, PairMatrix, Suspect};
use itertools::Itertools;

use crate::cells::{KeyColumns, described, number_cell};
use crate::{Block, Cell, Section, Table, Tone, cells, counted, section};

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

pub(crate) fn slow_or_distant(Suspect { kind, hosts, ranks, ratio, .. }: &Suspect) -> String {
    let (subject, place) = match kind {
        SuspectKind::Node => (hosts.join(", "), "behind another switch"),
        _ => (format!("Rank {} on {}", ranges(ranks), hosts.join(", ")), "further from the others"),
    };
    format!(
        "{subject} takes {ratio:.2} times as long to reach all its peers. It may be slow or only {place}, so it is not \
         excluded. Measure it beside its neighbours to tell."
    )
}

pub fn findings(title: &str, diagnosis: &Diagnosis) -> Section {
    let Diagnosis { suspects, exclude, undecided, congested_pairs, pairs, matrices } = diagnosis;
    let keys = KeyColumns::of(matrices.iter().map(|matrix| &matrix.case));
    let rows = suspects.iter().map(|Suspect { kind, hosts, ranks, ratio, case }| {
        let (ratio, case) =
            (Cell::number(*ratio, format!("{ratio:.2}")), described(case, &keys.columns));
        cells![kind.to_string(), hosts.join(", "), ranges(ranks), ratio, case]
    });
    let among = format!("among {}", counted(pairs, "pair"));
    let mut blocks = match (suspects.len(), pairs) {
        (_, 0) => vec![Block::warning("No pair of ranks was measured")],
        (_, 1) => vec![Block::Headline(Cell::text(
            "One pair has nothing to be compared with; --set ranks=N or --set nodes=N gives more",
        ))],
        (0, _) if !undecided.is_empty() => {
            vec![Block::Headline(Cell::text(format!("No suspect {among}")))]
        }
        (0, _) => {
            let text = format!("No node, rank or link stands out {among}");
            vec![Block::Headline(Cell::text(text).toned(Tone::Good))]
        }
        (count, _) => vec![
            Block::warning(format!("{} {among}", counted(count, "suspect"))),
            Table::block(["kind", "hosts", "ranks", "times as slow", "in"], rows),
            Block::Verbatim(format!("--exclude={}", exclude.join(","))),
        ],
    };
    blocks.extend(undecided.iter().map(|own| Block::Text(slow_or_distant(own))));
    if *congested_pairs > 0 {
        let text = "Slow, but not shown to be so when measured alone, which suggests congestion";
        blocks.push(Block::Text(format!("{text}: {}", counted(congested_pairs, "pair"))));
    }
    section(title, blocks)
}

/// The matrix of one case, with the pairs of the suspects marked.
fn matrix(
    diagnosis: &Diagnosis,
    PairMatrix { hosts, pairs, .. }: &PairMatrix,
    most_cells: usize,
) -> Block {
    let is_suspect = |pair: [usize; 2]| {
        diagnosis.suspects.iter().any(|own| {
            let is_end =
                |&&rank: &&usize| own.ranks.contains(&rank) && own.hosts.contains(&hosts[rank]);
            let ends = pair.iter().filter(is_end).count();
            let crosses = own.hosts.len() == 1 || hosts[pair[0]] != hosts[pair[1]];
            if own.kind == SuspectKind::Link { ends == 2 && crosses } else { ends > 0 }
        })
    };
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
        let ends = [ranks[0], ranks[ranks.len() - 1]].map(|rank| &hosts[rank]);
        let times = times.into_iter().map(|(time, is_marked)| {
            number_cell(time).toned(if is_marked { Tone::Bad } else { Tone::Plain })
        });
        cells![ends.iter().dedup().join(" to "), ranges(ranks)].into_iter().chain(times).collect()
    };
    let names = blocks.iter().map(|ranks| ranges(ranks)).collect_vec();
    let names = ["host", "rank"].into_iter().chain(names.iter().map(String::as_str));
    Table::block(names, blocks.iter().zip(slowest).map(row))
}

/// The time of each pair in microseconds.
pub(crate) fn matrices(diagnosis: &Diagnosis) -> Section {
    let keys = KeyColumns::of(diagnosis.matrices.iter().map(|matrix| &matrix.case));
    let mut blocks =
        Vec::from_iter([Block::Text(MATRIX_NOTE.into())].into_iter().chain(keys.note()));
    for own in &diagnosis.matrices {
        blocks.push(Block::Text(described(&own.case, &keys.columns)));
        blocks.push(matrix(diagnosis, own, MAX_CELLS_A_SIDE));
    }
    section("Pair matrix", blocks)
}

/// A small matrix of the case that shows the first suspect most, if there is a suspect.
pub fn matrix_of_the_worst(diagnosis: &Diagnosis) -> Option<Vec<Block>> {
    let case = &diagnosis.suspects.first()?.case;
    let own = diagnosis.matrices.iter().find(|matrix| matrix.case == *case)?;
    Some(vec![Block::Text(MATRIX_NOTE.into()), matrix(diagnosis, own, 8)])
}
