//! Expands a block of a suite's `sweep` into cases, one for each combination of its keys' values.

use std::collections::{HashMap, HashSet};
use std::hash::BuildHasher;

use anyhow::Result;
use halobench_model::{
    Algorithm, Case, Count, Grid, GridChoice, InvalidInput, Key, Method, Op, Patterns, Setting,
    THREAD_COUNT, Workload, unknown,
};

use super::exclusions::Exclusions;
use super::overrides::KeyOverride;
use super::patterns::{add_pattern_keys, check_pattern_ranks};
use super::program_keys::ProgramKeys;
use super::sweeps::{Sweep, is_open, sweeps};
use super::values::{MAX_CASES, TOO_MANY};
use super::weights::{WEIGHT, weight};
use super::{Programs, SiteDefaults};
use crate::yaml::Node;

/// One block of a suite's `sweep`, with the `--set` overrides applied.
pub struct Block<'a> {
    node: Node<'a>,
    sweeps: Vec<Sweep<'a>>,
    exclusions: Exclusions,
    /// The algorithms that `exclusions` name.
    excluded_algorithms: Vec<Algorithm>,
    defaults: &'a SiteDefaults,
    pub weight: Option<f64>,
    /// `None` unless the block runs programs.
    program_keys: Option<ProgramKeys>,
}

/// A list of cases without duplicates, in the order in which they were added.
pub struct Cases {
    pub list: Vec<Case>,
    /// What exclusions leave out of `algorithm: all`, which is expanded only once the libraries have been asked.
    pub excluded: HashSet<Case>,
    /// Maps a case's hash to its index in `list`. A set of the cases would double the memory.
    places: HashMap<u64, u32>,
}

impl Cases {
    pub fn with_capacity(count: usize) -> Self {
        Self {
            list: Vec::with_capacity(count),
            excluded: HashSet::new(),
            places: HashMap::with_capacity(count),
        }
    }

    fn insert(&mut self, case: Case) {
        let hash = self.places.hasher().hash_one(&case);
        let place = *self.places.entry(hash).or_insert(self.list.len() as u32);
        if self.list.get(place as usize) != Some(&case) {
            self.list.push(case);
        }
    }
}

const ALL_RANKS: Setting = Setting::Ranks(Count::ALL);

/// Replaces `ranks: all` with as many ranks as fill the nodes. Only a program may be left with one rank.
fn resolve_all_ranks(given: &mut [Setting], defaults: &SiteDefaults) {
    let Some(place) = given.iter().position(|setting| *setting == ALL_RANKS) else { return };
    let others = given.iter().filter(|setting| ![Key::Ranks, Key::Grid].contains(&setting.key()));
    let ranks = Case::resolve(others).map_or(defaults.all_ranks(1), |case| {
        let least = if case.workload == Workload::Program { 1 } else { 2 };
        defaults.all_ranks(case.cores_per_rank.get()).max(least)
    });
    given[place] = Setting::Ranks(Count::new(ranks as u32));
}

impl<'a> Block<'a> {
    pub fn parse(
        node: Node<'a>,
        programs: &Programs,
        overrides: &[KeyOverride],
        defaults: &'a SiteDefaults,
        budget: &mut usize,
    ) -> Result<Self> {
        let (excluded, mut swept): (Vec<_>, Vec<_>) =
            node.entries()?.into_iter().partition(|entry| entry.0.eq_ignore_ascii_case("exclude"));
        let runs_programs = swept.iter().any(|entry| Key::any(entry.0) == Key::Program);
        // A program's own key may have this name.
        let is_key =
            runs_programs && programs.values().any(|own| own.keys().contains(&Key::any(WEIGHT)));
        let weights = swept.extract_if(.., |entry| !is_key && entry.0.eq_ignore_ascii_case(WEIGHT));
        let weight = weights.last().map(|entry| entry.1.parse(weight)).transpose()?;
        let mut block = Self {
            weight,
            node,
            sweeps: sweeps(swept, runs_programs, budget)?,
            exclusions: Exclusions::default(),
            excluded_algorithms: Vec::new(),
            defaults,
            program_keys: None,
        };
        let has = |key| !block.values(key).is_empty();
        if !runs_programs && has(Key::Messages) && !has(Key::Workload) {
            block.sweeps.push((Key::Workload, vec![Setting::Workload(Workload::Pattern)], node));
        }
        match runs_programs {
            true => ProgramKeys::of(&block.sweeps, programs)?.check_all_used(&block.sweeps)?,
            false => block.check_keys_apply()?,
        }
        overrides.iter().for_each(|change| block.apply(change, runs_programs));
        if runs_programs {
            let keys = ProgramKeys::of(&block.sweeps, programs)?;
            keys.check_all_given(&block.sweeps, node)?;
            block.program_keys = Some(keys);
            if [Key::CoresPerRank, THREAD_COUNT].iter().all(|&key| block.values(key).is_empty()) {
                let cores = defaults.threads.map(|count| vec![Setting::CoresPerRank(count)]);
                block.sweeps.extend(cores.map(|cores| (Key::CoresPerRank, cores, node)));
            }
        }
        for rule in excluded.into_iter().flat_map(|entry| entry.1.items()) {
            block.exclude(sweeps(rule.entries()?, runs_programs, budget)?)?;
        }
        // Cases are ordered by `Key`, whatever the order in the file. Size goes last and so varies
        // fastest, which keeps the sizes of one curve together.
        block.sweeps.sort_by_key(|sweep| (sweep.0 == Key::Size, sweep.0));
        block.check_grids_fit()?;
        if block.count() > MAX_CASES { Err(node.error(TOO_MANY)) } else { Ok(block) }
    }

    /// Applies one `--set`. It never turns a block of programs into another workload, or the reverse.
    fn apply(&mut self, change: &KeyOverride, runs_programs: bool) {
        let key = change.key;
        let values = match &change.typed {
            _ if is_open(key, runs_programs) => &change.exact,
            Ok(_) if key == if runs_programs { Key::Workload } else { Key::Program } => return,
            Ok(typed) => typed,
            Err(_) => return,
        };
        self.sweeps.retain(|sweep| sweep.0 != key);
        self.sweeps.push((key, values.clone(), self.node));
    }

    pub fn has_all_ranks(&self) -> bool {
        self.values(Key::Ranks).contains(&ALL_RANKS)
    }

    fn exclude(&mut self, mut rule: Vec<Sweep>) -> Result<()> {
        // `ranks: all` in a rule also matches the same count written as a number.
        for (_, values, _) in rule.iter_mut().filter(|sweep| sweep.1.contains(&ALL_RANKS)) {
            values.push(Setting::Ranks(Count::new(self.defaults.all_ranks(1) as u32)));
        }
        for (key, values, node) in &rule {
            if matches!(values[0], Setting::Open(..)) && self.values(*key).is_empty() {
                let known = self.sweeps.iter().map(|sweep| sweep.0.name());
                return Err(node.error(unknown("key", key.name(), known)));
            }
        }
        for setting in rule.iter().flat_map(|sweep| &sweep.1) {
            if let Setting::Algorithm(algorithm) = setting {
                self.excluded_algorithms.push(algorithm.clone());
            }
        }
        let sets = rule.into_iter().map(|(key, values, _)| (key, values.into_iter().collect()));
        self.exclusions.add(sets.collect());
        Ok(())
    }

    fn values(&self, key: Key) -> &[Setting] {
        self.sweeps.iter().find(|sweep| sweep.0 == key).map_or(&[], |sweep| &sweep.1)
    }

    /// Rejects a key that no workload of the block uses, such as `overlap` in a `halo` block.
    /// Ignoring it would hide a mistake.
    fn check_keys_apply(&self) -> Result<()> {
        let given = self.values(Key::Workload);
        let is_swept = |&workload: &Workload| {
            given.contains(&Setting::Workload(workload))
                || (given.is_empty() && workload == Workload::Halo)
        };
        if !Workload::ALL.iter().any(|workload| workload.has_field() && is_swept(workload)) {
            self.check_no_halo_method()?;
        }
        let mut typed = self.sweeps.iter().filter(|sweep| sweep.0.variable().is_none());
        match typed.find(|sweep| !workloads_of(sweep.0).any(is_swept)) {
            Some((key, _, node)) => {
                let names: Vec<&str> = workloads_of(*key).map(|workload| workload.name()).collect();
                Err(node.error(format!(
                    "`{key}` makes no difference here; it belongs to the workload {}",
                    names.join(" or ")
                )))
            }
            None => Ok(()),
        }
    }

    /// Rejects a method such as `packed`, for a block that exchanges no halo. There `method` can only
    /// name a library.
    fn check_no_halo_method(&self) -> Result<()> {
        let libraries = [Method::Mpi, Method::Nccl, Method::Shmem].map(Setting::Method);
        for (_, values, node) in self.sweeps.iter().filter(|sweep| sweep.0 == Key::Method) {
            let is_for_halos = |value: &&Setting| {
                matches!(value, Setting::Method(_)) && !libraries.contains(value)
            };
            if let Some(method) = values.iter().find(is_for_halos) {
                return Err(node.error(format!(
                    "`method: {}` makes no difference here; it belongs to the workload halo or jacobi",
                    method.value()
                )));
            }
        }
        Ok(())
    }

    /// Rejects a grid that matches none of the block's `ranks`, such as `grid: 2x1x1` with
    /// `ranks: 4`. A grid that matches some of them is allowed, and its other cases are skipped. Any grid may
    /// match `ranks: all`, which depends on where the suite runs.
    fn check_grids_fit(&self) -> Result<()> {
        if self.has_all_ranks() {
            return Ok(());
        }
        let ranks: HashSet<_> =
            self.values(Key::Ranks).iter().filter_map(|ranks| ranks.value().integer()).collect();
        for (_, grids, node) in
            self.sweeps.iter().filter(|sweep| sweep.0 == Key::Grid && !ranks.is_empty())
        {
            for setting in grids {
                if let Setting::Grid(GridChoice::Exact(grid)) = setting
                    && !ranks.contains(&(grid.ranks() as i64))
                {
                    return Err(node.error(format!("the grid {grid} has {} ranks, which contradicts `ranks`; leave `ranks` out to take the grid's", grid.ranks())));
                }
            }
        }
        Ok(())
    }

    /// The number of cases before exclusions, or some number past the limit. `grid: all` counts as
    /// all of its grids, whether they fit or not.
    pub fn count(&self) -> usize {
        let combinations = self.combination_count();
        if combinations > MAX_CASES || !self.values(Key::Grid).contains(&ALL_GRIDS) {
            return combinations;
        }
        let grids = |mut given: Vec<Setting>| {
            resolve_all_ranks(&mut given, self.defaults);
            every_grid(&given).map_or(1, |(_, grids)| grids.len())
        };
        let add = |sum: usize, given| Some(sum + grids(given)).filter(|&sum| sum <= MAX_CASES);
        self.combinations().try_fold(0, add).unwrap_or(MAX_CASES + 1)
    }

    fn combination_count(&self) -> usize {
        self.sweeps.iter().map(|sweep| sweep.1.len()).fold(1, usize::saturating_mul)
    }

    fn combinations(&self) -> impl Iterator<Item = Vec<Setting>> {
        (0..self.combination_count()).map(|mut number| {
            let pick = |(_, values, _): &'_ Sweep| {
                let index = number % values.len();
                number /= values.len();
                values[index].clone()
            };
            let mut given: Vec<Setting> = self.sweeps.iter().rev().map(pick).collect();
            self.program_keys.iter().for_each(|keys| keys.drop_unused(&mut given));
            given
        })
    }

    /// Adds its cases to `cases`. If it has a weight, it returns them too.
    pub fn expand(&self, cases: &mut Cases, patterns: &Patterns) -> Result<Vec<Case>> {
        let mut weighted = Vec::new();
        // `op: all` expands to the operations of every workload, so each workload drops those of the others.
        let has_all_ops = self.values(Key::Op).len() >= Op::ALL.len();
        let is_foreign =
            |case: &Case| has_all_ops && case.uses(Key::Op) && !case.op.belongs_to(case.workload);
        for mut given in self.combinations() {
            add_pattern_keys(&mut given, patterns).map_err(|error| self.node.error(error))?;
            let written = given.contains(&ALL_RANKS).then(|| given.clone());
            resolve_all_ranks(&mut given, self.defaults);
            let is_excluded = |case: Option<&Case>| {
                written.iter().chain([&given]).any(|given| self.exclusions.exclude(given, case))
            };
            for case in cases_of(&given) {
                if !case.as_ref().is_ok_and(is_foreign) && !is_excluded(case.as_ref().ok()) {
                    let case = case.and_then(|case| check_pattern_ranks(case, patterns));
                    let case = case.map_err(|error| self.node.error(error))?;
                    let named = self
                        .excluded_algorithms
                        .iter()
                        .filter(|_| case.algorithm == Algorithm::ALL);
                    let named = named.map(|own| Case { algorithm: own.clone(), ..case.clone() });
                    cases.excluded.extend(named.filter(|own| is_excluded(Some(own))));
                    weighted.extend(self.weight.map(|_| case.clone()));
                    cases.insert(case);
                }
            }
        }
        Ok(weighted)
    }
}

const ALL_GRIDS: Setting = Setting::Grid(GridChoice::All);

fn on_grid(given: &[Setting], grid: GridChoice) -> Result<Case, InvalidInput> {
    Case::resolve(given.iter().chain([&Setting::Grid(grid)]))
}

/// If `given` has `grid: all`, its case under `grid: auto` and every grid of that case's ranks.
fn every_grid(given: &[Setting]) -> Option<(Case, Vec<Grid>)> {
    let usual = given.contains(&ALL_GRIDS).then(|| on_grid(given, GridChoice::Auto))?.ok()?;
    let mut grids = Grid::all(usual.ranks.get(), usual.dims.get());
    grids.retain(|grid| !grid.splits_axis_without_halo(usual.halo.along_axes(usual.dims.get())));
    usual.uses(Key::Grid).then_some((usual, grids))
}

/// The one case of `given`, or with `grid: all` one for each grid that fits. If none does, the
/// usual grid stays, so that a `skipped` row says why.
fn cases_of(given: &[Setting]) -> Vec<Result<Case, InvalidInput>> {
    let Some((usual, grids)) = every_grid(given) else {
        let is_all = given.contains(&ALL_GRIDS);
        return vec![if is_all { on_grid(given, GridChoice::Auto) } else { Case::resolve(given) }];
    };
    let cases = grids.into_iter().filter_map(|grid| on_grid(given, GridChoice::Exact(grid)).ok());
    let fitting = Vec::from_iter(cases.filter(|case| case.why_invalid().is_none()).map(Ok));
    if fitting.is_empty() { vec![Ok(usual)] } else { fitting }
}

fn workloads_of(key: Key) -> impl Iterator<Item = &'static Workload> {
    // A pattern's size follows from its messages.
    let is_derived = move |workload| key == Key::Size && workload == Workload::Pattern;
    Workload::ALL.iter().filter(move |&&workload| key.applies_to(workload) && !is_derived(workload))
}
