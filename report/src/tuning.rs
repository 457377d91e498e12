//! Presents what `tune` adds to a ranking: its rules, and where more values are worth trying.

use halobench_analysis::{ConfirmedRule, Finding, RuleSet, Tuning};
use halobench_dataset::{Dropped, Rule, Withheld};
use halobench_model::{Key, Op, human_bytes};
use itertools::Itertools;

use crate::cells::{JUDGEMENT, KeyColumns, judgement_cells, ratio_cell};
use crate::{Block, Cell, Section, Table, Tone, cells, counted, ranking, section, words};

fn sizes(rule: &Rule) -> String {
    let Some([first, last]) = rule.sizes.map(|sizes| sizes.map(human_bytes)) else {
        return "all sizes".into();
    };
    match rule.above {
        Some(above) => format!("over {} to {last}", human_bytes(above)),
        None => [first, last].iter().dedup().join(" to "),
    }
}

/// Such as `bcast on 12 ranks, 32 KiB to 2 MiB`.
fn calls(rule: &Rule) -> String {
    let ranks =
        rule.ranks.map(|ranks| format!(" on {}", counted(ranks, "rank"))).unwrap_or_default();
    let sizes = if rule.op == Op::Barrier { String::new() } else { format!(", {}", sizes(rule)) };
    format!("{}{ranks}{sizes}", rule.op)
}

/// A rule with its gain, for the comment of a file.
pub fn rule_line(ConfirmedRule { rule, overall, .. }: &ConfirmedRule) -> String {
    format!(
        "{}: {} takes {} times as long",
        calls(rule),
        rule.algorithm,
        words::ratio(&overall.judgement)
    )
}

fn best_point(rule: &ConfirmedRule) -> Option<&Finding> {
    rule.points
        .iter()
        .min_by(|a, b| a.judgement.ratio.partial_cmp(&b.judgement.ratio).expect("times are finite"))
}

fn rules_answer(set: &RuleSet, margin: f64) -> String {
    let best = set.confirmed.iter().min_by(|a, b| {
        a.overall.judgement.ratio.partial_cmp(&b.overall.judgement.ratio).expect("times are finite")
    });
    match best {
        Some(best) => format!(
            "{} confirmed on new launches. The best: {} as the default",
            counted(set.confirmed.len(), "rule"),
            rule_line(best)
        ),
        None if set.dropped.iter().any(|own| own.1 == Dropped::OutOfTime) => {
            "Cannot tell: the budget ended before any rule was confirmed. Race again with a larger --set budget=...".into()
        }
        None if set.is_settled => format!(
            "Keep the default: no algorithm is confirmed to be faster by {}",
            words::margin(margin)
        ),
        None => "No rule is confirmed yet: the race is unfinished".into(),
    }
}

/// The overall answer in one sentence or two.
pub fn answer(Tuning { ranking, rules, .. }: &Tuning) -> String {
    rules.as_ref().map_or_else(|| ranking::answer(ranking), |set| rules_answer(set, ranking.margin))
}

fn why_dropped(why: Dropped) -> String {
    match why {
        Dropped::FailedAt(bytes) => format!("it failed at {}", human_bytes(bytes)),
        Dropped::LostAt(bytes) => format!("it lost, or gained nothing, at {}", human_bytes(bytes)),
        Dropped::Unconfirmed => "its gain was not confirmed".into(),
        Dropped::OutOfTime => "the budget ended before it was confirmed".into(),
    }
}

fn rule_sections(tuning: &Tuning, set: &RuleSet) -> Vec<Section> {
    let tone = if set.confirmed.is_empty() { Tone::Plain } else { Tone::Good };
    let mut blocks = vec![Block::Headline(Cell::text(answer(tuning)).toned(tone))];
    blocks.extend(
        ranking::saving(&tuning.ranking).map(|text| Block::Headline(Cell::text(text).toned(tone))),
    );
    let described = |rule: &Rule| {
        cells![
            &rule.mpi,
            rule.op.name(),
            rule.ranks.map_or("all".into(), |ranks| ranks.to_string()),
            sizes(rule),
            &rule.algorithm
        ]
    };
    let names = ["mpi", "op", "ranks", "sizes", "algorithm"];
    let row = |own: &ConfirmedRule| {
        let best = best_point(own).and_then(|point| point.judgement.ratio);
        [described(&own.rule), judgement_cells(&own.overall.judgement), vec![ratio_cell(best)]]
            .concat()
    };
    if !set.confirmed.is_empty() {
        blocks.push(Table::block(
            [&names[..], &JUDGEMENT, &["at best"]].concat(),
            set.confirmed.iter().map(row),
        ));
    }
    let at_edge = set
        .confirmed
        .iter()
        .filter(|own| own.reaches_largest)
        .map(|own| own.rule.op)
        .unique()
        .join(", ");
    if !at_edge.is_empty() {
        blocks.push(Block::Text(format!("The gain of {at_edge} reaches the edge of the sizes tried. Try larger ones, with --set size=...")));
    }
    blocks.extend(set.withheld.iter().map(|Withheld { rule, ratio, why }| {
        Block::Text(format!(
            "In the race, {} took {ratio:.2} times as long for {} under {}, but {why}.",
            rule.algorithm,
            calls(rule),
            rule.mpi
        ))
    }));
    let mut sections = vec![section("The best algorithms", blocks)];

    let points = set.confirmed.iter().flat_map(|rule| &rule.points).collect_vec();
    if points.len() > 1 {
        let keys = KeyColumns::of(points.iter().map(|own| &own.subject)).showing(Key::Algorithm);
        let rows = points.iter().map(|own| (&own.subject, judgement_cells(&own.judgement)));
        sections.push(section(
            "At each size",
            keys.note().into_iter().chain([keys.table(&JUDGEMENT, rows)]),
        ));
    }
    if !set.dropped.is_empty() {
        let rows = set
            .dropped
            .iter()
            .map(|(rule, why)| [described(rule), cells![why_dropped(*why)]].concat());
        sections
            .push(section("Dropped rules", [Table::block([&names[..], &["why"]].concat(), rows)]));
    }
    sections
}

pub fn sections(tuning: &Tuning) -> Vec<Section> {
    if let Some(set) = &tuning.rules {
        return rule_sections(tuning, set);
    }
    let mut sections = ranking::sections(&tuning.ranking);
    let edges = tuning.edges.iter().map(|(key, edge)| {
        Block::warning(format!("The winner lies at the edge: it has the {edge} value of {key} that was tried. Try values beyond it."))
    });
    sections[0].blocks.splice(1..1, edges);
    sections
}
