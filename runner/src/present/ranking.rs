//! Presents the answer of `best` and `tune`.

use std::rc::Rc;

use anyhow::Result;
use halobench_model::{Key, TIME_US};
use halobench_plots::{Block, Cell, Section, Table, Tone, cells};
use halobench_results::statistics::Verdict;
use halobench_results::{Candidate, Database, Filter, Ranking, RankingOptions, Run, rank};
use itertools::Itertools;

use super::cells::{KeyColumns, described};
use super::results::status_cell;
use super::section;
use super::verdicts::{JUDGEMENT, judgement_cells, ratio_text, warning};
use crate::execute::Settings;
use crate::output::counted;

/// The most tied candidates or losing points that a sentence names.
const MAX_NAMED: usize = 5;

/// The ranking of `run`, if it is a race in which something was measured.
pub fn of_race(database: &Database, run: &Rc<Run>, settings: &Settings) -> Result<Option<Ranking>> {
    let Some(race) = run.adaptive.as_ref().filter(|adaptive| !adaptive.over.is_empty()) else {
        return Ok(None);
    };
    let groups =
        database.groups_as_written(run, &Filter::default(), TIME_US, &settings.mpi_names())?;
    let over = race.over.iter().map(|name| Key::any(name)).collect();
    Ok(rank(&groups, &RankingOptions { over, metric: TIME_US.into(), margin: race.margin }))
}

/// Such as `method=packed route=staged`.
pub fn named(candidate: &Candidate) -> String {
    candidate.iter().map(|(key, value)| format!("{key}={value}")).join(" ")
}

/// As [`named`], but one key's value stands alone.
fn short(candidate: &Candidate) -> String {
    candidate.values().exactly_one().map_or_else(|_| named(candidate), String::clone)
}

fn some_of(names: Vec<String>, separator: &str) -> String {
    let more = (names.len() > MAX_NAMED).then(|| format!("and {} more", names.len() - MAX_NAMED));
    names.into_iter().take(MAX_NAMED).chain(more).join(separator)
}

/// The overall answer in one sentence.
pub fn answer(ranking: &Ranking) -> String {
    let overall = &ranking.overall;
    let (best, default, ratio) =
        (named(&overall.best), short(&overall.default), ratio_text(&overall.judgement));
    let launches = if ranking.confirmed { ", on new launches" } else { "" };
    match (overall.judgement.verdict, &*ranking.metric) {
        (Verdict::Faster, TIME_US) => {
            format!("Best: {best} takes {ratio} times as long as the default, {default}{launches}")
        }
        (Verdict::Faster, metric) => {
            format!("Best: {best} is {ratio} times as bad in {metric} as the default, {default}")
        }
        _ if ranking.default_failed => {
            format!("The default failed. Use {best}: nothing is shown to be faster")
        }
        _ => format!("Keep the default, {best}: nothing is shown to be faster overall"),
    }
}

fn findings(ranking: &Ranking, keys: &KeyColumns) -> Vec<Block> {
    let overall = &ranking.overall;
    let has_winner = overall.judgement.verdict == Verdict::Faster;
    let mut blocks = vec![Block::Headline(Cell::text(answer(ranking)).toned(if has_winner {
        Tone::Good
    } else {
        Tone::Plain
    }))];
    if !overall.tied.is_empty() {
        blocks.push(Block::Text(format!(
            "Tied with it: {}",
            some_of(overall.tied.iter().map(short).collect(), ", ")
        )));
    }
    let first = &overall.ranking[0];
    let is_promising =
        first.judgement.ratio.is_some_and(|ratio| ratio * (1.0 + ranking.margin) < 1.0);
    if is_promising && !has_winner {
        let remedy =
            if ranking.confirmed { "a larger budget" } else { "more repeats, or `halobench tune`" };
        let (name, ratio) = (short(&first.candidate), ratio_text(&first.judgement));
        blocks.push(Block::Text(format!(
            "{name} leads with a ratio of {ratio}, but that is not certain; it needs {remedy}."
        )));
    }
    if !ranking.losses.is_empty() {
        let loss = |loss: &halobench_results::Loss| {
            format!(
                "{} ({:.2} times as long as {})",
                described(&loss.point, &keys.columns),
                loss.ratio,
                short(&loss.best)
            )
        };
        let (count, places) = (
            counted(ranking.losses.len(), "point"),
            some_of(ranking.losses.iter().map(loss).collect(), "; "),
        );
        blocks.push(warning(format!("It loses at {count}: {places}")));
    }
    for failed in &ranking.disqualified {
        blocks.push(warning(format!(
            "Ruled out: {} ({})",
            short(&failed.candidate),
            failed.status
        )));
    }
    blocks
}

pub fn sections(ranking: &Ranking) -> Vec<Section> {
    let keys = KeyColumns::of(ranking.points.iter().map(|choice| &choice.point));
    let mut blocks = findings(ranking, &keys);
    let rows = ranking.overall.ranking.iter().map(|ranked| {
        let mut judgement = judgement_cells(&ranked.judgement);
        if ranked.candidate == ranking.overall.default {
            judgement[3] = Cell::text("default");
        } else if ranking.confirmed && ranked.judgement.low.is_none() {
            judgement[3] = Cell::text("not confirmed").toned(Tone::Faint);
        }
        [cells![short(&ranked.candidate)], judgement.into(), cells![ranked.repeats, ranked.points]]
            .concat()
    });
    blocks.extend(keys.note());
    blocks.push(Block::Table(
        Table::new([&["candidate"][..], &JUDGEMENT, &["repeats", "points"]].concat(), rows)
            .trimmed(),
    ));
    let mut sections =
        vec![section(&format!("The best {}", ranking.over.iter().join(" and ")), blocks)];

    if ranking.points.len() > 1 {
        let rows = ranking.points.iter().map(|at| {
            let tied = some_of(at.choice.tied.iter().map(short).collect(), ", ");
            let judgement = Some(judgement_cells(&at.choice.judgement))
                .filter(|_| at.choice.best != at.choice.default);
            let judgement = judgement.unwrap_or_else(|| ["", "", "", "default"].map(Cell::text));
            (&at.point, [cells![short(&at.choice.best)], judgement.into(), cells![tied]].concat())
        });
        sections.push(section(
            "At each point",
            [keys.table(&[&["best"][..], &JUDGEMENT, &["tied"]].concat(), rows)],
        ));
    }
    if !ranking.disqualified.is_empty() {
        let rows = ranking.disqualified.iter().map(|failed| {
            cells![short(&failed.candidate), status_cell(failed.status), &failed.reason]
        });
        sections.push(section(
            "Ruled out",
            [Block::Table(Table::new(["candidate", "status", "reason"], rows))],
        ));
    }
    sections
}
