//! `--run` and `--where`: which rows a command is about.

use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use halobench_results::{Condition, Database, Filter, Group, Run};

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
    /// Runs by number or label, or `latest`, `previous` or `all`
    #[arg(long, value_name = "RUN,RUN")]
    pub run: Vec<String>,
    #[command(flatten)]
    pub conditions: Conditions,
}

pub fn all_runs(database: &Database) -> Result<Vec<Rc<Run>>> {
    let runs = database.runs()?;
    ensure!(!runs.is_empty(), "{} holds no runs yet", database.path().display());
    Ok(runs)
}

/// The runs that `word` names, the latest last. There is at least one.
pub fn named(runs: &[Rc<Run>], word: &str) -> Result<Vec<Rc<Run>>> {
    let those = |test: &dyn Fn(&Run) -> bool| {
        runs.iter().filter(|run| test(run)).cloned().collect::<Vec<_>>()
    };
    let from_end = |back: usize| Vec::from_iter(runs.iter().rev().nth(back).cloned());
    let meanings = [
        those(&|run| word.trim().parse() == Ok(run.id)),
        those(&|run| run.label.as_deref() == Some(word)),
        match word.trim() {
            "latest" | "last" => from_end(0),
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
    /// The chosen runs, the latest last; with no --run, all.
    pub fn runs_or_all(&self, database: &Database) -> Result<Vec<Rc<Run>>> {
        let mut runs = database.runs()?;
        if !self.run.is_empty() {
            let chosen = self
                .run
                .iter()
                .map(|word| named(&runs, word))
                .collect::<Result<Vec<_>>>()?
                .concat();
            runs.retain(|run| chosen.iter().any(|other| other.id == run.id));
        }
        Ok(runs)
    }

    /// With no --run, the runs that --where names, or else the latest that it leaves a row of.
    pub fn runs_or_latest(&self, database: &Database) -> Result<Vec<Rc<Run>>> {
        let (runs, filter) = (all_runs(database)?, self.conditions.filter());
        if !self.run.is_empty() {
            return self.runs_or_all(database);
        }
        let mut passing = Vec::new();
        for run in runs.iter().rev().filter(|_| !filter.0.is_empty()) {
            if !database.groups(run, &filter)?.is_empty() {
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

pub fn groups_of(
    runs: &[Rc<Run>],
    read: impl Fn(&Rc<Run>) -> Result<Vec<Group>>,
) -> Result<Vec<Group>> {
    runs.iter().try_fold(Vec::new(), |mut groups, run| {
        groups.extend(read(run)?);
        Ok(groups)
    })
}
