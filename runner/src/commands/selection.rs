//! Selects the runs and rows that a command works on, from `--run` and `--where`.

use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use halobench_analysis::Scope;
use halobench_dataset::{Dataset, Detail, Run};
use halobench_model::{Key, Value, unescaped};
use halobench_results::{Condition, Database, Filter};
use itertools::Itertools;
use jiff::Timestamp;

use crate::exit::bad_input;

#[derive(Args, Default)]
pub struct Conditions {
    /// Only rows with KEY=A,B, KEY!=A or a bound such as 'size>=128'
    #[arg(long = "where", value_name = "KEY=VALUE")]
    conditions: Vec<Condition>,
}

impl Conditions {
    pub fn filter(&self) -> Filter {
        Filter(self.conditions.clone())
    }
}

#[derive(Args, Default)]
pub struct Selection {
    /// Runs by number or label, or `latest`, `previous` or `all` [default: the latest that fits; for `export`, all]
    #[arg(long, value_name = "RUN,RUN")]
    pub run: Vec<String>,
    #[command(flatten)]
    pub conditions: Conditions,
}

#[derive(Args)]
pub struct Watched {
    /// Only the runs of this machine
    #[arg(long, value_name = "NAME")]
    machine: Option<String>,
    /// Only the runs of the suite with this name
    #[arg(long, value_name = "NAME")]
    suite: Option<String>,
}

impl Watched {
    /// The run that `word` names, or else all that fit.
    pub fn scope_unless(&self, database: &Database, word: Option<&str>) -> Result<Scope> {
        if word.is_some() {
            return one_run(database, word).map(Scope::Run);
        }
        let mut runs = all_runs(database)?;
        runs.retain(|run| {
            self.machine.iter().all(|name| *name == run.machine)
                && self.suite.iter().all(|name| *name == run.suite)
        });
        ensure!(!runs.is_empty(), "no run fits --machine and --suite; `halobench runs` lists them");
        if database.selection.has_key_of_runs() {
            // A run that is ruled out as a whole has not passed any point over.
            let has_rows = |run| {
                anyhow::Ok(
                    (!database.groups_as_written(&run, Detail::Times)?.is_empty()).then_some(run),
                )
            };
            runs = runs.into_iter().map(has_rows).flatten_ok().try_collect()?;
            ensure!(!runs.is_empty(), "no row meets --where");
        }
        Ok(Scope::Latest { runs, now_s: Timestamp::now().as_second() })
    }
}

pub fn all_runs(database: &Database) -> Result<Vec<Rc<Run>>> {
    let runs = database.runs()?;
    ensure!(!runs.is_empty(), "{} holds no runs yet", database.path().display());
    Ok(runs)
}

/// The runs that `word` names: a run's number, a label, `latest`, `previous`, `all`, or a list of
/// those with commas. A label's runs come with the latest last. The result is never empty.
pub fn named(runs: &[Rc<Run>], word: &str) -> Result<Vec<Rc<Run>>> {
    let those =
        |test: &dyn Fn(&Run) -> bool| runs.iter().filter(|run| test(run)).cloned().collect_vec();
    let from_end = |back: usize| Vec::from_iter(runs.iter().rev().nth(back).cloned());
    let meanings = [
        those(&|run| word.trim().parse() == Ok(run.id)),
        those(&|run| run.label.as_deref() == Some(word)),
        match word.trim() {
            "latest" => from_end(0),
            "previous" => from_end(1),
            "all" => runs.to_vec(),
            _ => Vec::new(),
        },
    ];
    match meanings.into_iter().find(|found| !found.is_empty()) {
        Some(found) => Ok(found),
        None if word.contains(',') => {
            Ok(word.split(',').map(|part| named(runs, part)).collect::<Result<Vec<_>>>()?.concat())
        }
        None => bail!("there is no run `{word}`; `halobench runs` lists them"),
    }
}

pub fn one_run(database: &Database, word: Option<&str>) -> Result<Rc<Run>> {
    let mut runs = all_runs(database)?;
    if let Some(word) = word {
        runs = named(&runs, word)?;
    }
    runs.pop().context("there is no such run")
}

impl Selection {
    /// The runs that `--run` names, or all runs without it. The latest comes last.
    pub fn runs_or_all(&self, database: &Database) -> Result<Vec<Rc<Run>>> {
        let mut runs = database.runs()?;
        if !self.run.is_empty() {
            let chosen: Vec<_> =
                self.run.iter().map(|word| named(&runs, word)).flatten_ok().try_collect()?;
            runs.retain(|run| chosen.iter().any(|other| other.id == run.id));
        }
        Ok(runs)
    }

    /// The runs that `--run` names. Without it, the latest run that has a row matching `--where`;
    /// or all runs with such a row, if `--where` selects runs by their number or start time.
    pub fn runs_or_latest(&self, database: &Database) -> Result<Vec<Rc<Run>>> {
        let (runs, filter) = (all_runs(database)?, &database.selection);
        if !self.run.is_empty() {
            return self.runs_or_all(database);
        }
        let mut passing = Vec::new();
        for run in runs.iter().rev().filter(|_| !filter.0.is_empty()) {
            if !database.groups(run, Detail::Times)?.is_empty() {
                passing.insert(0, Rc::clone(run));
                if !filter.names_runs() {
                    break;
                }
            }
        }
        ensure!(filter.0.is_empty() || !passing.is_empty(), "no row meets --where");
        Ok(if passing.is_empty() { runs[runs.len() - 1..].to_vec() } else { passing })
    }
}

/// When labels or machines are compared, each side uses at most this many of its latest runs.
const RUNS_A_SIDE: usize = 30;

/// Parses `--baseline` as a value of the key `by`. With `--by run` it may name the run as `--run`
/// does, for example as `previous`.
pub fn baseline_of(database: &Database, by: Key, text: &str) -> Result<(Key, Value)> {
    match by {
        Key::Run => Ok((
            by,
            Value::Integer(named(&all_runs(database)?, text)?.last().expect("at least one").id),
        )),
        _ if by.is_free_for_programs() && database.has_parameter(by, &unescaped(text))? => {
            Ok((by, Value::of_text(&unescaped(text))))
        }
        _ => by.parse_value(text).map_err(|error| bad_input(format!("--baseline: {error}"))),
    }
}

/// The runs that a comparison by `by` needs.
///
/// A key such as `label` or `machine` has one value for a whole run, so the baseline may be in
/// other runs than the selected ones. Those are then added in front. If no run is selected, the
/// candidate is the value of the latest run that differs from the baseline.
pub fn runs_for(
    database: &Database,
    selection: &Selection,
    by: Key,
    baseline: &Value,
) -> Result<Vec<Rc<Run>>> {
    if !by.belongs_to_run() {
        return selection.runs_or_latest(database);
    }
    let all = all_runs(database)?;
    let latest_with = |value: &Value, machine: &str| {
        let mut runs = all.iter().filter(|run| run.value(by) == *value).cloned().collect_vec();
        if runs.iter().any(|run| run.machine == machine) {
            runs.retain(|run| run.machine == machine);
        }
        // Runs without a label are unrelated to each other, so only the latest of them is used.
        let most = if *value == Value::Null { 1 } else { RUNS_A_SIDE };
        runs.split_off(runs.len().saturating_sub(most))
    };
    let mut runs = if selection.run.is_empty() && !selection.conditions.filter().names_runs() {
        let other = all.iter().rfind(|run| run.value(by) != *baseline);
        let other =
            other.with_context(|| format!("nothing to compare: every run has {by}={baseline}"))?;
        latest_with(&other.value(by), &other.machine)
    } else {
        selection.runs_or_latest(database)?
    };
    if runs.iter().all(|run| run.value(by) != *baseline) {
        let theirs = latest_with(baseline, &runs[runs.len() - 1].machine);
        runs.splice(..0, theirs);
    }
    Ok(runs)
}
