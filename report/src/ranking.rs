//! Presents the answer of `best` and `tune`.

use halobench_analysis::{Choice, Gap, Loss, Ranking, Verdict};
use halobench_model::{Parameters, TIME_US};
use itertools::Itertools;

use crate::cells::{JUDGEMENT, KeyColumns, described, judgement_cells, status_cell};
use crate::words::{self, named, some_of};
use crate::{Block, Cell, Section, Table, Tone, application, cells, counted, section};

/// The most tied candidates or losing points that a sentence names.
const MAX_NAMED: usize = 5;

/// As [`named`], but one key's value stands alone.
pub(crate) fn short(candidate: &Parameters) -> String {
    candidate.iter().exactly_one().map_or_else(|_| named(candidate), |own| own.1.to_string())
}

fn tied(choice: &Choice) -> String {
    some_of(choice.tied.iter().map(short), MAX_NAMED, ", ")
}

/// The overall answer in one sentence.
pub fn answer(ranking: &Ranking) -> String {
    let Ranking { overall, metric, confirmed, default_failed, default_skipped, .. } = ranking;
    let (best, default) = (named(&overall.best.subject), short(&overall.default));
    let ratio = words::ratio(&overall.best.judgement);
    let launches = if *confirmed { ", on new launches" } else { "" };
    let is_never_measured = *default_skipped == ranking.points.len();
    let default = match (default_failed, is_never_measured) {
        (true, _) => format!("{default}, which stands for the failed default"),
        (_, true) => format!("{default}, which stands for the skipped default"),
        _ => format!("the default, {default}"),
    };
    match (overall.best.judgement.verdict, &**metric) {
        (Verdict::Faster, TIME_US) => {
            format!("Best: {best} takes {ratio} times as long as {default}{launches}")
        }
        (Verdict::Faster, metric) => {
            format!("Best: {best} is {ratio} times as bad in {metric} as {default}")
        }
        _ if *default_failed => {
            format!("The default failed. Use {best}: nothing is shown to be faster")
        }
        _ if is_never_measured => {
            format!(
                "The default was skipped. Of the others, none is shown to be faster than {best}"
            )
        }
        _ => format!("Keep the default, {best}: nothing is shown to be faster overall"),
    }
}

/// What the winner saves the application, if the points have weights.
pub(crate) fn saving(Ranking { overall, .. }: &Ranking) -> Option<String> {
    application::sentence("With that", &overall.best)
}

fn headlines(ranking: &Ranking, keys: &KeyColumns) -> Vec<Block> {
    let Ranking { overall, losses, margin, .. } = ranking;
    let (verdict, first) = (overall.best.judgement.verdict, &overall.ranking[0]);
    let mut blocks = vec![Block::Headline(Cell::text(answer(ranking)).toned(words::tone(verdict)))];
    blocks.extend(saving(ranking).map(|text| Block::Headline(Cell::text(text).toned(Tone::Good))));
    if !overall.tied.is_empty() {
        blocks.push(Block::Text(format!("Tied with it: {}", tied(overall))));
    }
    if verdict != Verdict::Faster
        && first.judgement.ratio.is_some_and(|own| own * (1.0 + margin) < 1.0)
    {
        let remedy =
            if ranking.confirmed { "a larger budget" } else { "more repeats, or `halobench tune`" };
        let (name, ratio) = (short(&first.subject), words::ratio(&first.judgement));
        let text = format!("{name} leads with a ratio of {ratio}, but that is not certain");
        blocks.push(Block::Text(format!("{text}; it needs {remedy}.")));
    }
    if (1..ranking.points.len()).contains(&ranking.default_skipped) {
        let points = counted(ranking.default_skipped, "point");
        blocks.push(Block::warning(format!(
            "The default was skipped at {points}, where the first other candidate stands for it"
        )));
    }
    if !losses.is_empty() {
        let loss = |Loss { point, best, ratio }: &Loss| {
            let (point, best) = (described(point, &keys.columns), short(best));
            format!("{point} ({ratio:.2} times as long as {best})")
        };
        let places = some_of(losses.iter().map(loss), MAX_NAMED, "; ");
        blocks.push(Block::warning(format!(
            "It loses at {}: {places}",
            counted(losses.len(), "point")
        )));
    }
    for (failed, status) in ranking.disqualified.iter().filter_map(|own| Some((own, own.status()?)))
    {
        blocks.push(Block::warning(format!("Ruled out: {} ({status})", short(&failed.subject))));
    }
    blocks
}

pub fn sections(ranking: &Ranking) -> Vec<Section> {
    let keys = KeyColumns::of(ranking.points.iter().map(|(point, _)| point));
    let mut blocks = headlines(ranking, &keys);
    let rows = ranking.overall.ranking.iter().map(|own| {
        let mut judgement = judgement_cells(&own.judgement);
        if own.subject == ranking.overall.default {
            judgement[3] = Cell::text("default");
        } else if ranking.confirmed && !own.is_judged() {
            judgement[3] = Cell::text("not confirmed").toned(Tone::Faint);
        }
        let counts = cells![own.evidence.units, own.evidence.points];
        [cells![short(&own.subject)], judgement, counts].concat()
    });
    blocks.extend(keys.note());
    blocks.push(Table::block(
        [&["candidate"][..], &JUDGEMENT, &["repeats", "points"]].concat(),
        rows,
    ));
    let mut sections =
        vec![section(&format!("The best {}", ranking.over.iter().join(" and ")), blocks)];

    if ranking.points.len() > 1 {
        let rows = ranking.points.iter().map(|(point, choice)| {
            let judgement = match choice.best.subject == choice.default {
                true => cells!["", "", "", "default"],
                false => judgement_cells(&choice.best.judgement),
            };
            (point, [cells![short(&choice.best.subject)], judgement, cells![tied(choice)]].concat())
        });
        let table = keys.table(&[&["best"][..], &JUDGEMENT, &["tied"]].concat(), rows);
        sections.push(section("At each point", [table]));
    }
    if !ranking.disqualified.is_empty() {
        let row =
            |own: &Gap| cells![short(&own.subject), own.status().map(status_cell), words::gap(own)];
        let table =
            Table::block(["candidate", "status", "reason"], ranking.disqualified.iter().map(row));
        sections.push(section("Ruled out", [table]));
    }
    sections
}
