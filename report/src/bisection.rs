//! Presents what `bisect` has found.

use halobench_analysis::Bisected;
use halobench_dataset::{Bisection, Step};
use itertools::Itertools;
use serde_json::{Value as Json, json};

use crate::cells::{KeyColumns, described};
use crate::words::{self, some_of};
use crate::{Block, Cell, Section, Tone, counted, section};

const MAX_NAMED: usize = 8;

fn named(state: &Bisection, value: usize) -> String {
    format!("{}={}", state.key, state.values[value])
}

fn listed(state: &Bisection, values: impl Iterator<Item = usize>) -> String {
    some_of(values.map(|value| state.values[value].clone()), MAX_NAMED, ", ")
}

fn headline(found @ Bisected { state, margin, untested, .. }: &Bisected) -> Cell {
    let name = |value: Option<&usize>| value.map(|&value| named(state, value)).unwrap_or_default();
    let (first, good, slow) =
        (name(state.good.first()), name(state.good.last()), name(state.slow.last()));
    let ratio = found.judgement.as_ref().map(words::ratio).unwrap_or_default();
    let so_far = if state.slow.is_empty() {
        String::new()
    } else {
        format!(" So far, the slowdown comes after {good} and by {slow}.")
    };
    let (text, tone) = match state.step {
        Step::Found if untested.is_empty() => (
            format!(
                "The first slower value is {slow}: on new launches it takes {ratio} times as long as {first}. The last good one is {good}."
            ),
            Tone::Bad,
        ),
        Step::Found => (
            format!(
                "Cannot tell the first slower value: it is {slow}, which takes {ratio} times as long as {first}, or one of {}, which could not be measured. The last good one is {good}.",
                listed(state, untested.iter().copied())
            ),
            Tone::Bad,
        ),
        Step::NothingSlower => {
            let last = (0..state.values.len()).rfind(|value| !state.broken.contains(value));
            (
                format!(
                    "{} is not {} slower than {first}, so there is nothing to bisect.",
                    name(last.as_ref()),
                    words::margin(*margin)
                ),
                Tone::Good,
            )
        }
        Step::TooFewValues => (
            format!("Cannot tell: fewer than two values of {} could be measured.", state.key),
            Tone::Bad,
        ),
        Step::Contradictory => (
            format!(
                "Cannot tell: new launches contradict the earlier ones, as they do if the time creeps past the margin.{so_far} Try another --margin."
            ),
            Tone::Plain,
        ),
        Step::Starting | Step::Testing(_) | Step::Confirming => (
            format!(
                "Cannot tell yet: the search has not ended; `halobench resume` goes on with it.{so_far}"
            ),
            Tone::Plain,
        ),
    };
    Cell::text(text).toned(tone)
}

pub fn findings(found @ Bisected { state, .. }: &Bisected, launches: usize) -> Section {
    let mut lines = Vec::new();
    if let Some((before, &good)) = found.before.as_ref().zip(state.good.last()) {
        lines.push(format!(
            "The slowdown came in several steps: {} already takes {} times as long.",
            named(state, good),
            words::ratio(before)
        ));
    }
    if let Some((after, &last)) = found.after.as_ref().zip(state.slow.first()) {
        let (last, ratio) = (named(state, last), words::ratio(after));
        lines.push(format!("The slowdown came in several steps: {last} takes {ratio} times as long again. Bisect the later values to find the next."));
    }
    if !found.points.is_empty() {
        let keys = KeyColumns::of(found.points.iter());
        let points = some_of(
            found.points.iter().map(|point| described(point, &keys.columns)),
            MAX_NAMED,
            "; ",
        );
        lines.push(format!(
            "Only the points that are slower were followed: {}",
            if keys.columns.is_empty() { keys.shared } else { points }
        ));
    }
    if !state.broken.is_empty() {
        lines.push(format!(
            "These could not be built or measured: {}",
            listed(state, state.broken.iter().copied().sorted())
        ));
    }
    lines.push(format!("It took {}.", counted(launches, "launch")));
    section(
        &format!("The first slower {}", state.key),
        [Block::Headline(headline(found))].into_iter().chain(lines.into_iter().map(Block::Text)),
    )
}

pub fn json(found @ Bisected { state, judgement, .. }: &Bisected, launches: usize) -> Json {
    let value = |place: &usize| json!({&state.key: state.values[*place]});
    let [slow, good] = [&state.slow, &state.good]
        .map(|own| own.last().filter(|_| state.step == Step::Found).map(value));
    let outcome = match state.step {
        Step::Found if found.untested.is_empty() => "found",
        Step::NothingSlower => "nothing_slower",
        _ => "cannot_tell",
    };
    json!({
        "first_slower": slow, "last_good": good, "ratio": judgement.and_then(|own| own.ratio),
        "low": judgement.and_then(|own| own.low), "high": judgement.and_then(|own| own.high), "launches": launches,
        "outcome": outcome, "several_steps": found.before.is_some() || found.after.is_some(),
        "untested": found.untested.iter().map(value).collect_vec(), "failed": state.broken.iter().sorted().map(value).collect_vec(),
    })
}
