//! Presents the operations that `diagnose` finds slower than their own library shows they need be.

use halobench_analysis::{GUIDELINE_MARGIN, Guideline, Guidelines, SlowOperation};
use halobench_model::{
    Calls, Flow, Key, KeyValue, Means, Parameters, Value, Workload, human_bytes,
};
use itertools::Itertools;

use crate::cells::{KeyColumns, judgement_cells, spelled};
use crate::{Block, Cell, Section, Tone, cells, counted, section, words};

fn size(case: &Parameters, size: i64) -> String {
    case.message_bytes().map_or(format!("n={size}"), |_| human_bytes(size as u64))
}

/// Such as `allreduce`, or `reduce + bcast of 4 KiB`.
fn rivals(SlowOperation { guideline, case, beaten_by, .. }: &SlowOperation) -> String {
    let name = |rival: &Parameters| {
        let other_size = rival.message_bytes().filter(|&bytes| Some(bytes) != case.message_bytes());
        let other_size =
            other_size.map(|bytes| format!(" of {}", size(rival, bytes))).unwrap_or_default();
        format!("{}{other_size}", rival.get(Key::Op))
    };
    match guideline {
        Guideline::PackedByHand => "packing by hand".into(),
        _ => beaten_by.iter().map(name).join(" + "),
    }
}

/// The command that may mend it, if halobench has one.
pub fn remedy(SlowOperation { case, sizes, library, .. }: &SlowOperation) -> Option<String> {
    let set = |keys: &[Key]| {
        let given = keys.iter().filter(|&&key| *case.get(key) != Value::Null);
        let placement = [Key::Ranks, Key::Nodes, Key::RanksPerNode]
            .iter()
            .filter(|&&key| *case.get(key) != Value::Null);
        let mpi = case.get(Key::Mpi).to_string();
        let options = given
            .chain(placement)
            .map(|&key| format!(" --set {key}={}", spelled(case, key)))
            .join("");
        format!("--mpi {}{options}", shlex::try_quote(&mpi).unwrap_or_default())
    };
    // The race goes beyond the slow sizes, so that it finds where the trouble begins and ends.
    let (least, most) = ((sizes.first()? / 32).max(1) * 8, sizes.last()?.saturating_mul(4));
    let around = std::iter::successors(Some(least), |size| size.checked_mul(4))
        .take_while(|&size| size <= most)
        .join(",");
    let (op, is_plain) = (case.op(), *case.get(Key::Calls) != Calls::Persistent.value());
    let has_algorithms = op.is_some_and(|op| {
        Key::Algorithm.suits(op) && !op.flow().is_some_and(Flow::is_among_neighbors)
    });
    match case.workload()? {
        Workload::Halo => Some(format!(
            "halobench tune methods --over method {} --set size={}",
            set(&[Key::Axis, Key::Scaling]),
            sizes.iter().join(",")
        )),
        Workload::Collective if has_algorithms && is_plain && op?.is_blocking() => Some(format!(
            "halobench tune tune-collectives --over algorithm {} --set size={around}",
            set(&[Key::Op])
        )),
        Workload::P2p if matches!(op?.means()?, Means::Messages | Means::ManyPairs) => {
            let is_open_mpi = library.as_ref().is_some_and(|own| own.contains("Open MPI"));
            let variable =
                if is_open_mpi { "OMPI_MCA_btl_vader_eager_limit" } else { "UCX_RNDV_THRESH" };
            Some(format!(
                "halobench tune tune-eager --over env.{variable} {} --set size={around}",
                set(&[Key::Op])
            ))
        }
        _ => None,
    }
}

pub fn findings(title: &str, Guidelines { slow, judged, unjudged }: &Guidelines) -> Section {
    let among = format!("among {} between operations", counted(judged, "comparison"));
    let mut blocks = vec![match (slow.len(), judged) {
        (_, 0) => Block::warning("Comparing the operations with each other needs three repeats"),
        (0, _) => {
            let text = format!(
                "No operation is shown to be {} slower than it need be, {among}",
                words::margin(GUIDELINE_MARGIN)
            );
            Block::Headline(Cell::text(text).toned(Tone::Good))
        }
        (count, _) => Block::warning(format!(
            "{} slower than the same library shows it need be, {among}",
            counted(count, "operation")
        )),
    }];
    if !slow.is_empty() {
        let curves = slow.iter().map(|own| own.case.curve()).collect_vec();
        let keys = KeyColumns::of(curves.iter());
        let row = |own: &SlowOperation| {
            let ends = own
                .sizes
                .first()
                .into_iter()
                .chain(own.sizes.last())
                .dedup()
                .map(|&one| size(&own.case, one))
                .join(" to ");
            let worst = own.case.get(Key::Size).integer().map(|one| size(&own.case, one));
            [
                cells![ends, rivals(own), worst.as_deref()],
                judgement_cells(&own.judgement)[..3].to_vec(),
            ]
            .concat()
        };
        blocks.extend(keys.note());
        blocks.push(keys.table(
            &["sizes", "beaten by", "worst at", "ratio", "low", "high"],
            curves.iter().zip(slow.iter().map(row)),
        ));
        let (commands, others): (Vec<_>, Vec<_>) =
            slow.iter().map(remedy).partition(Option::is_some);
        if !commands.is_empty() {
            blocks.extend([
                Block::Text("To try:".into()),
                Block::Verbatim(commands.into_iter().flatten().unique().join("\n")),
            ]);
        }
        if !others.is_empty() {
            blocks.push(Block::Text("`tune` has no rules for nonblocking, persistent, neighbourhood or one-sided calls. There, call what beats it.".into()));
        }
    }
    if *judged > 0 && *unjudged > 0 {
        blocks.push(Block::Text(format!(
            "{} had fewer than three repeats.",
            counted(unjudged, "more comparison")
        )));
    }
    section(title, blocks)
}
