//! Presents what `capture` has found: where the programs' MPI time goes, and who talks to whom.

use halobench_analysis::capture::{CallKind, Omission, Profile, Replay, Totals};
use halobench_model::human_bytes;
use itertools::Itertools;
use serde_json::{Value as Json, json};

use crate::cells::{KeyColumns, described};
use crate::words::{duration, share};
use crate::{Block, Cell, Section, Table, bytes_cell, cells, counted, section};

/// The most rows of a table. The JSON has all.
const MAX_ROWS: usize = 12;

/// The program, and the keys that tell its launch from the others.
pub fn launch_name(profile: &Profile, all: &[Profile]) -> String {
    let cases = all.iter().map(|own| own.case.parameters()).collect_vec();
    let keys = described(&profile.case.parameters(), &KeyColumns::of(cases.iter()).columns);
    let program = profile.case.program.get().unwrap_or_default();
    let keys = if keys.is_empty() { keys } else { format!(" ({keys})") };
    format!("{program}{keys} on {}", counted(profile.ranks(), "rank"))
}

fn sizes(octave: Option<u32>) -> String {
    match octave {
        None => "no data".into(),
        Some(0) => "0 B".into(),
        Some(digits) => {
            format!("{} to under {}", human_bytes(1 << (digits - 1)), human_bytes(1 << digits))
        }
    }
}

fn times(profile: &Profile, heading: &str, name: impl Fn(&CallKind) -> String) -> Block {
    let whole = profile.elapsed_ns.values().sum::<u64>() as f64;
    let mut rows = profile.calls_by(name);
    if rows.len() > MAX_ROWS {
        let rest = rows.split_off(MAX_ROWS - 1);
        rows.push((counted(rest.len(), "other"), rest.into_iter().map(|own| own.1).sum()));
    }
    let row = |(name, Totals { calls, bytes, ns }): (String, Totals)| {
        let time_us = ns as f64 / 1e3 / profile.ranks() as f64;
        let part = ns as f64 / whole;
        let times = [Cell::number(time_us, duration(time_us, 3)), Cell::number(part, share(part))];
        [cells![name, calls, bytes_cell(Some(bytes).filter(|&own| own > 0))], times.into()].concat()
    };
    Table::block(
        [heading, "calls", "bytes", "time of a rank", "of the run"],
        rows.into_iter().map(row),
    )
}

fn peers(profile: &Profile) -> Vec<Block> {
    let senders = profile.pairs.keys().counts_by(|pair| pair.0);
    let Some((fewest, most)) = senders.values().minmax().into_option() else {
        return vec![Block::Text("It sends no messages outside collectives.".into())];
    };
    let fewest = if fewest < most { format!("{fewest} to ") } else { String::new() };
    let mut text = format!(
        "{} send messages, each to {fewest}{}.",
        counted(senders.len(), "rank"),
        counted(most, "peer")
    );
    if profile.pairs.len() > MAX_ROWS {
        text += &format!(" These are the busiest of {} pairs.", profile.pairs.len());
    }
    let busiest = profile
        .pairs
        .iter()
        .k_largest_by_key(MAX_ROWS, |own| own.1.bytes)
        .sorted_by_key(|own| own.0);
    let rows = busiest.map(|(&(from, to), own)| {
        let to = to.map_or(Cell::text("others"), Cell::from);
        cells![
            from,
            to,
            own.calls,
            bytes_cell(Some(own.bytes)),
            bytes_cell(Some(own.bytes / own.calls))
        ]
    });
    vec![Block::Text(text), Table::block(["from", "to", "messages", "bytes", "mean size"], rows)]
}

fn mpi_share(profile: &Profile) -> f64 {
    profile.calls.values().map(|own| own.ns).sum::<u64>() as f64
        / profile.elapsed_ns.values().sum::<u64>() as f64
}

fn omission(why: Omission) -> &'static str {
    match why {
        Omission::OneSided => "one-sided calls, which have no case",
        Omission::BetweenGroups => "calls on intercommunicators, which have no case",
        Omission::TooVaried => "calls too varied for the profiler's tables",
        Omission::Rare => "rarer calls",
    }
}

/// What the captured suite covers, and what it does not.
pub fn coverage(Replay { calls, coverage, omitted }: &Replay) -> Vec<String> {
    // Rounding down keeps 100% for what is complete.
    let [of_calls, of_bytes] = coverage.map(|part| (1e3 * part + 1e-6).floor() / 10.0);
    let cases = counted(calls.len(), "case");
    let left_out = omitted.iter().map(|(&why, own)| {
        format!("Left out: {} {} ({}).", own.calls, omission(why), human_bytes(own.bytes))
    });
    [format!("With {cases}, it covers {of_calls}% of the sends and collectives, and {of_bytes}% of their bytes.")].into_iter().chain(left_out).collect()
}

pub fn sections(profiles: &[Profile], replay: &Replay) -> Vec<Section> {
    let of_launch = |profile: &Profile| {
        let time = duration(1e6 * profile.time_s(), 3);
        let headline = format!(
            "It runs for {time} and spends {} of that in MPI, waiting included",
            share(mpi_share(profile))
        );
        let communicator = |kind: &CallKind| match kind.ranks {
            0 => "none".into(),
            ranks if ranks == profile.ranks() => "all ranks".into(),
            ranks => counted(ranks, "rank"),
        };
        let blocks = [
            Block::Headline(Cell::text(headline)),
            times(profile, "operation", |kind| kind.function.clone()),
            times(profile, "size", |kind| sizes(kind.octave)),
            times(profile, "communicator", communicator),
        ];
        section(&launch_name(profile, profiles), blocks.into_iter().chain(peers(profile)))
    };
    let suite = section("The captured suite", coverage(replay).into_iter().map(Block::Text));
    profiles.iter().map(of_launch).chain((!replay.calls.is_empty()).then_some(suite)).collect()
}

pub fn json(profiles: &[Profile], replay: &Replay) -> Json {
    let of_launch = |profile: &Profile| {
        let calls = profile.calls.iter().map(|(kind, own)| {
            json!({
                "function": kind.function, "ranks": kind.ranks, "below_bytes": kind.octave.map(|digits| 1_u64 << digits),
                "calls": own.calls, "bytes": own.bytes, "time_s": own.ns as f64 / 1e9,
            })
        });
        let pairs = profile.pairs.iter().map(|((from, to), own)| json!({"from": from, "to": to, "messages": own.calls, "bytes": own.bytes}));
        json!({
            "case": profile.case.parameters(), "time_s": profile.time_s(), "mpi_share": mpi_share(profile),
            "calls": calls.collect_vec(), "pairs": pairs.collect_vec(),
        })
    };
    let omitted = replay
        .omitted
        .iter()
        .map(|(why, own)| json!({"why": why, "calls": own.calls, "bytes": own.bytes}));
    json!({
        "programs": profiles.iter().map(of_launch).collect_vec(), "cases": replay.calls.len(),
        "covered": {"calls": replay.coverage[0], "bytes": replay.coverage[1]}, "left_out": omitted.collect_vec(),
    })
}
