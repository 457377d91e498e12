//! Gives a launch the settings that its cases need in order to take effect: those that their variables
//! depend on, those that force their algorithms, and the files of the rules that are being confirmed.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use anyhow::Result;
use halobench_dataset::Rule;
use halobench_model::protocol::{Failure, Switch};
use halobench_model::{Algorithm, Case, Parameters};
use itertools::Itertools;

use super::Settings;
use super::diagnosis::REPLACED_PRESET;
use super::settings::CheckedSettings;
use crate::algorithms::{Catalog, Changes, Forcing};
use crate::output::file_name;
use crate::schedule::LaunchSpec;
use crate::site::MpiTools;

/// Begins the name of a provenance entry for a variable that halobench has set, because another needs it.
pub const SUPPLIED: &str = "supplied ";

/// By the place of a case in its launch.
pub type Switches = BTreeMap<usize, Switch>;

/// The next launch. If some cases are `skipped`, they are stored first, and the rest is chosen again.
#[derive(Default)]
pub struct Chosen {
    pub skipped: Vec<(usize, String)>,
    pub cases: Vec<usize>,
    pub switches: Switches,
    pub variables: Changes,
    pub entries: Vec<(String, String)>,
    pub notes: Vec<String>,
}

pub struct Forcer<'a> {
    cases: &'a [Case],
    settings: &'a Settings,
    /// Where the files of `rules` lie while they are confirmed.
    folder: PathBuf,
    pub has_algorithms: bool,
    pub rules: Vec<Rule>,
    /// For an MPI build and a curve, the sizes at which the library aborted rather than fall back.
    replaced: HashMap<(usize, Parameters), Vec<u64>>,
}

impl<'a> Forcer<'a> {
    pub fn new(cases: &'a [Case], settings: &'a Settings, logs: &Path) -> Self {
        let has_algorithms = cases.iter().any(|case| case.algorithm.is_forced());
        Self {
            cases,
            settings,
            folder: logs.join("tuned"),
            has_algorithms,
            rules: Vec::new(),
            replaced: HashMap::new(),
        }
    }

    pub fn on_failure(&mut self, mpi: usize, case: usize, failure: &Failure) {
        if failure.reason == REPLACED_PRESET {
            let case = &self.cases[case];
            self.replaced
                .entry((mpi, case.parameters().curve()))
                .or_default()
                .push(case.size.first());
        }
    }

    /// Each abort costs a launch, so the sizes between two that aborted are not tried.
    fn why_replaced(&self, mpi: usize, case: &Case) -> Option<String> {
        let sizes = self.replaced.get(&(mpi, case.parameters().curve()))?;
        let (least, most) = sizes.iter().minmax().into_option()?;
        (*least..=*most).contains(&case.size.first()).then(|| {
            "Intel MPI replaces this preset both at a smaller size and at a larger one".into()
        })
    }

    /// Orders the cases so that each operation's largest size runs first. If it and a small size both abort,
    /// [`Self::why_replaced`] can skip all the sizes between them.
    fn largest_first(&self, spec: &LaunchSpec) -> Vec<usize> {
        let sizes =
            spec.cases.iter().map(|&case| (self.cases[case].op, self.cases[case].size.first()));
        let largest = sizes.into_grouping_map().max();
        let goes_first = |case: &Case| {
            case.size.first() == largest[&case.op]
                && !self.replaced.contains_key(&(spec.repeat.mpi, case.parameters().curve()))
        };
        spec.cases.iter().copied().sorted_by_key(|&case| !goes_first(&self.cases[case])).collect()
    }

    /// Writes the files of the current rules, and returns the variables that put them in force.
    fn stage(&self, catalog: &Catalog, tools: &MpiTools, case: &Case) -> Result<Changes> {
        let rules = self.rules.iter().filter(|rule| rule.mpi == tools.name).collect_vec();
        let folder = self.folder.join(file_name(&tools.name));
        let deployment = catalog.deployment(&rules, (&tools.entry, &case.variables()), &folder);
        deployment
            .save_files(&folder, &["The rules that `halobench tune` confirmed last.".into()])?;
        Ok(deployment.variables)
    }

    pub fn choose(
        &self,
        spec: &LaunchSpec,
        tools: &MpiTools,
        checked: &CheckedSettings,
    ) -> Result<Chosen> {
        let (first, catalog) = (&self.cases[spec.cases[0]], checked.catalog.as_deref());
        let may_abort = spec.repeat.number == 1 && catalog.is_some_and(Catalog::aborts_on_fallback);
        let cases = if may_abort { self.largest_first(spec) } else { spec.cases.clone() };
        let mut chosen = Chosen { variables: checked.supplied.clone(), ..Chosen::default() };
        let raced = self.settings.catalogs.as_ref().and_then(|all| all.get(&tools.name));
        for index in cases {
            let case = &self.cases[index];
            let forcing = match catalog {
                _ if case.algorithm == Algorithm::TUNED && raced.is_none() => {
                    Err("only `tune` has the algorithm `tuned`; run under its tuned.yaml instead"
                        .into())
                }
                None if case.algorithm != Algorithm::DEFAULT => {
                    Err("the launch that asks the library for its algorithms failed".into())
                }
                None => Ok(Forcing::default()),
                Some(catalog) => catalog
                    .why_unread(case, self.cases)
                    .or(self.why_replaced(spec.repeat.mpi, case))
                    .map_or_else(|| catalog.forcing(case), Err),
            };
            let is_taken = |(name, value): (&String, _)| {
                chosen.variables.get(name).is_some_and(|own| own != value)
            };
            match forcing {
                // This case needs other variable values than those already chosen, so it waits for a later
                // launch.
                Ok(forcing)
                    if !chosen.cases.is_empty() && forcing.variables.iter().any(is_taken) => {}
                Ok(forcing) => {
                    chosen
                        .switches
                        .extend(forcing.switch.map(|switch| (chosen.cases.len(), switch)));
                    chosen.variables.extend(forcing.variables);
                    chosen.cases.push(index);
                }
                Err(why) => chosen.skipped.push((index, why)),
            }
        }
        for (name, value) in
            chosen.variables.iter().filter_map(|(name, value)| Some((name, value.as_ref()?)))
        {
            chosen.entries.push((format!("{SUPPLIED}{name}"), value.clone()));
            chosen.notes.extend(catalog.is_some_and(|own| !own.chooses_by(name)).then(|| {
                format!(
                    "setting {name}={value}, without which the suite's choices would have no effect"
                )
            }));
        }
        if let Some(catalog) = raced {
            // The new rules will replace the site's rules file, so their baseline is the library without that
            // file.
            for (name, file) in catalog.rule_files() {
                chosen.variables.insert(name.into(), Some(String::new()));
                chosen.notes.push(format!("the race leaves out the rules in {file}, so the default is the library's own choice"));
            }
            if first.algorithm == Algorithm::TUNED {
                chosen.variables.extend(self.stage(catalog, tools, first)?);
            }
        }
        Ok(chosen)
    }
}
