//! Reads the output of a user's program, one line at a time, and makes rows of it.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, BufRead, BufReader, Read};

use halobench_model::protocol::Failure;
use halobench_model::{
    Better, Case, Key, Measurement, Scope, Status, TIME_US, median, microseconds_in,
};
use halobench_results::secrets::mask;
use halobench_results::{LogReader, Record};
use itertools::Itertools;
use regex::Regex;

use super::rank_labels::{MAX_LINE_BYTES, RankLabels, Source};
use crate::output::note;
use crate::suite::{Match, MetricPattern, ProgramSpec};

const MAX_ROWS: usize = 100_000;
/// A median needs all its values in memory.
const MAX_MEDIAN_VALUES: usize = 10_000_000;

/// Reads a number as C or Fortran prints it. The latter may write `1.5D+03`.
fn number(text: &str) -> Option<f64> {
    text.trim().replace(['D', 'd'], "e").parse().ok().filter(|number: &f64| number.is_finite())
}

/// What one pattern has matched so far.
struct Matches {
    pattern: MetricPattern,
    regex: Regex,
    count: usize,
    /// The result so far, or else the text that should have been a number.
    value: Result<f64, String>,
    for_median: Vec<f64>,
    /// The last match of each rank, unless the pattern has a `match`.
    last: BTreeMap<Source, Result<f64, String>>,
}

impl Matches {
    fn read(&mut self, source: Source, line: &str) {
        for found in self.regex.captures_iter(line) {
            // With alternatives such as `a=(\S+)|b=(\S+)`, only one of the groups takes part.
            let text = found.iter().skip(1).flatten().next().map_or("", |group| group.as_str());
            let new = number(text).ok_or_else(|| text.to_owned());
            self.count += 1;
            let Some(pick) = self.pattern.pick else {
                self.last.insert(source, new);
                continue;
            };
            if pick == Match::Median && self.count <= MAX_MEDIAN_VALUES {
                self.for_median.extend(new.clone());
            }
            self.value = match (pick, self.value.clone(), new) {
                (pick, _, new) if self.count == 1 || pick == Match::Last => new,
                (Match::First, old, _) => old,
                (_, Err(text), _) | (_, _, Err(text)) => Err(text),
                (Match::Min, Ok(old), Ok(new)) => Ok(old.min(new)),
                (Match::Max, Ok(old), Ok(new)) => Ok(old.max(new)),
                (_, Ok(sum), Ok(new)) => Ok(sum + new),
            };
        }
    }

    /// The worst of the ranks' last matches, or the lowest rank's if no direction is worse.
    fn worst(&self) -> Result<f64, String> {
        let all = self.last.values().cloned().collect::<Result<Vec<_>, _>>()?.into_iter();
        let worse = match self.pattern.better {
            Some(Better::Lower) => f64::max,
            Some(Better::Higher) => f64::min,
            None => |first, _| first,
        };
        Ok(all.reduce(worse).unwrap_or(0.0))
    }

    /// For an answer, the values of those ranks that print another than the one that counts.
    fn of_other_ranks(&self) -> Vec<Measurement> {
        let (MetricPattern { name, unit, agree, .. }, usual) = (&self.pattern, self.worst());
        let of_rank = |(source, value): (&Source, &Result<f64, String>)| match (*source, value) {
            (Source::Rank(rank), &Ok(own)) if agree.is_some() && *value != usual => {
                Some(Measurement { scope: Scope::Rank(rank), ..Measurement::new(name, own, unit) })
            }
            _ => None,
        };
        self.last.iter().filter_map(of_rank).collect()
    }

    fn measurement(&self) -> Result<Measurement, String> {
        let MetricPattern { name, pattern, unit, better, pick, .. } = &self.pattern;
        let what = if name == TIME_US { "the time" } else { name };
        let value = match (&if pick.is_some() { self.value.clone() } else { self.worst() }, pick) {
            _ if self.count == 0 => {
                return Err(format!("the pattern `{pattern}` for {what} matches no line"));
            }
            (Err(text), _) => {
                let text = mask(text);
                return Err(format!(
                    "the pattern `{pattern}` for {what} matches `{text:.60}`, which is not a number"
                ));
            }
            (_, Some(Match::Median)) if self.count > MAX_MEDIAN_VALUES => {
                return Err(format!(
                    "the pattern for {what} matches over {MAX_MEDIAN_VALUES} times, too often for a median"
                ));
            }
            (_, Some(Match::Median)) => median(&self.for_median),
            (Ok(sum), Some(Match::Mean)) => sum / self.count as f64,
            (Ok(value), _) => *value,
        };
        Ok(Measurement { better: *better, ..Measurement::new(name, value, unit) })
    }
}

/// What is kept of a program's output. Its size does not grow with that of the output.
pub struct Output {
    matches: Vec<Matches>,
    /// The `success` pattern, until a line has matched it.
    unseen_success: Option<Regex>,
    /// The `failure` pattern, or the first line that has matched it.
    failure: Option<Result<Regex, String>>,
    /// The reader of the program's `format`, or its first error.
    table: Option<Result<LogReader, String>>,
    lines: u64,
}

impl Output {
    pub fn new(spec: &ProgramSpec) -> Self {
        let regex = |pattern: &String| Regex::new(pattern).expect("checked with the suite");
        let matches = |pattern: &MetricPattern| Matches {
            regex: regex(&pattern.pattern),
            pattern: pattern.clone(),
            count: 0,
            value: Ok(0.0),
            for_median: Vec::new(),
            last: BTreeMap::new(),
        };
        Self {
            matches: spec.patterns.iter().map(matches).collect(),
            unseen_success: spec.success.as_ref().map(regex),
            failure: spec.failure.as_ref().map(regex).map(Ok),
            table: spec.format.as_deref().map(|name| Ok(LogReader::new(Some(name)))),
            lines: 0,
        }
    }

    /// Reads `output` to its end. Unless it `is_file`, `labels` tell its ranks apart.
    pub fn read(
        mut self,
        output: impl Read,
        mut labels: RankLabels,
        is_file: bool,
    ) -> io::Result<Self> {
        let (mut output, mut bytes) = (BufReader::with_capacity(64 << 10, output), Vec::new());
        let mut each =
            |source, text: &str| self.read_text(if is_file { Source::File } else { source }, text);
        while output.by_ref().take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut bytes)? > 0 {
            labels.read(&String::from_utf8_lossy(&bytes), &mut each);
            bytes.clear();
        }
        labels.finish(each);
        Ok(self)
    }

    /// Colour codes are removed, and a carriage return, with which progress reports overwrite each other,
    /// ends a line too.
    fn read_text(&mut self, source: Source, text: &str) {
        self.lines += 1;
        let text =
            if text.contains('\x1b') { console::strip_ansi_codes(text) } else { text.into() };
        text.trim_end_matches(['\r', '\n'])
            .split('\r')
            .for_each(|line| self.read_line(source, line));
    }

    /// Why the result is `wrong`, if a line has matched the `failure` pattern.
    pub fn failure(&self) -> Option<Failure> {
        let line = self.failure.as_ref()?.as_ref().err()?;
        Some(Failure::wrong(format!(
            "the line `{:.160}` matches the `failure` pattern",
            mask(line.trim())
        )))
    }

    /// What the user should be told once: that the ranks print different numbers, and which counts.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        self.matches.iter().filter(|own| !own.last.values().all_equal()).map(|own| {
            let what = if own.pattern.name == TIME_US { "time" } else { &own.pattern.name };
            let which = if own.pattern.better.is_some() { "worst" } else { "lowest rank's" };
            format!("note: the ranks print different values of `{what}`, so the {which} counts; `match` chooses otherwise")
        })
    }

    fn read_line(&mut self, source: Source, line: &str) {
        self.matches.iter_mut().for_each(|matches| matches.read(source, line));
        self.unseen_success.take_if(|success| success.is_match(line));
        if matches!(&self.failure, Some(Ok(failure)) if failure.is_match(line)) {
            self.failure = Some(Err(line.to_owned()));
        }
        if let Some(Ok(reader)) = &mut self.table {
            let fault = match reader.read(self.lines, line) {
                Ok(()) if reader.rows.len() <= MAX_ROWS => return,
                Ok(()) => format!("the table has over {MAX_ROWS} rows"),
                Err(error) => format!("the line `{:.160}` cannot be read: {error:#}", mask(line)),
            };
            self.table = Some(Err(fault));
        }
    }

    /// The rows of a launch of `case` that exited with status 0 after `wall_time_us`.
    pub fn rows(self, case: &Case, wall_time_us: f64) -> Result<Vec<Record>, Failure> {
        let crashed = |reason: String| Failure::new(Status::Crashed, reason);
        if let Some(success) = &self.unseen_success {
            return Err(Failure::wrong(format!(
                "no line matches the `success` pattern `{success}`"
            )));
        }
        if let Some(mut reader) = self.table.transpose().map_err(crashed)? {
            reader
                .warnings()
                .iter()
                .for_each(|warning| note(format!("warning: in the output of {case}, {warning}")));
            return table_rows(reader.take_rows(), case).map_err(crashed);
        }
        let all = self.matches.iter().map(Matches::measurement).collect::<Result<Vec<_>, _>>();
        let (times, mut others): (Vec<_>, Vec<_>) =
            all.map_err(crashed)?.into_iter().partition(|one| one.metric == TIME_US);
        others.extend(self.matches.iter().flat_map(Matches::of_other_ranks));
        let in_microseconds = |time: &Measurement| {
            time.value * microseconds_in(&time.unit).expect("checked with the suite")
        };
        let time_us = times.first().map_or(wall_time_us, in_microseconds);
        if time_us <= 0.0 {
            return Err(crashed(format!(
                "the time is {time_us}; have the program work longer, or print more digits"
            )));
        }
        Ok(vec![Record { time_us: Some(time_us), measurements: others, ..Record::of(case, "", 0) }])
    }
}

/// Gives the rows of a table the keys of `case` too. A launch is one repeat, so a row that the
/// table lists again is told apart by the key `occurrence`.
fn table_rows(mut rows: Vec<Record>, case: &Case) -> Result<Vec<Record>, String> {
    let mut counts = HashMap::new();
    for row in &mut rows {
        row.case = std::mem::take(&mut row.case).printed_by(case);
        row.case.complete_imported();
        if let count @ 2.. =
            *counts.entry(row.case.clone()).and_modify(|count| *count += 1).or_insert(1_i64)
        {
            row.case.set(Key::any("occurrence"), count);
        }
    }
    if rows.is_empty() {
        Err("the output has no table in the program's `format`".into())
    } else {
        Ok(rows)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn time_of(output: &[u8], pick: Match) -> Result<f64, Failure> {
        let (name, pattern, unit) = (TIME_US.into(), r"t=(\S+)".into(), "us".into());
        let patterns = vec![MetricPattern {
            name,
            pattern,
            unit,
            better: None,
            pick: Some(pick),
            agree: None,
        }];
        let spec = ProgramSpec { patterns, ..ProgramSpec::default() };
        let case = Case::resolve(&[Key::Program.parse("app").unwrap()]).unwrap();
        let rows = Output::new(&spec)
            .read(output, RankLabels::default(), false)
            .unwrap()
            .rows(&case, 1.0)?;
        Ok(rows[0].time_us.unwrap())
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn matches_are_combined_however_the_lines_end(
            times in prop::collection::vec(1_u32..1000, 1..9),
            ending in prop::sample::select(&["\n", "\r\n", "\r", " ", "\x1b[0m\nnoise\n"][..]),
        ) {
            let output = String::from_iter(times.iter().map(|time| format!("t={time}.0D+00{ending}")));
            let times = Vec::from_iter(times.into_iter().map(f64::from));
            let sum: f64 = times.iter().sum();
            for (pick, expected) in [
                (Match::First, times[0]),
                (Match::Last, times[times.len() - 1]),
                (Match::Min, times.iter().copied().fold(1e9, f64::min)),
                (Match::Max, times.iter().copied().fold(0.0, f64::max)),
                (Match::Sum, sum),
                (Match::Mean, sum / times.len() as f64),
                (Match::Median, median(&times)),
            ] {
                prop_assert_eq!(time_of(output.as_bytes(), pick), Ok(expected));
            }
        }

        #[test]
        fn any_bytes_give_a_positive_time_or_a_failure(bytes in prop::collection::vec(any::<u8>(), 0..12)) {
            let time = time_of(&[b"t=", &bytes[..]].concat(), Match::Last);
            prop_assert!(time.is_err() || time.is_ok_and(|time| time > 0.0 && time.is_finite()));
        }
    }
}
