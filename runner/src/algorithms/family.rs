//! The questions that every family of libraries answers, and the part of each answer that they share.

use std::path::Path;

use halobench_analysis::{Elsewhere, RuleLimits};
use halobench_dataset::Rule;
use halobench_model::protocol::{Provenance, Switch};
use halobench_model::{Case, Key, Op, Variables, unknown};
use itertools::Itertools;

use super::catalog::{Catalog, Changes, Choices, Kind};
use super::deployment::Deployment;
use super::{intel, mpich, open_mpi};
use crate::site::{MpiEntry, MpiTools};

/// What a launch needs so that one case gets its algorithm.
#[derive(Default)]
pub struct Forcing {
    pub variables: Changes,
    pub switch: Option<Switch>,
}

impl Catalog {
    /// `reported` comes from a launch under `tools` that listed the library's settings.
    pub fn of(reported: &Provenance, tools: &MpiTools) -> Self {
        let (kind, (choices, settings)) = match () {
            () if reported.mca_files.is_some() => (Kind::OpenMpi, open_mpi::read(reported)),
            () if reported.library.version.contains("Intel(R) MPI") => {
                (Kind::Intel, intel::read(reported, tools))
            }
            () => (Kind::Mpich, mpich::read(reported)),
        };
        let (library, named, selection) =
            (reported.library.clone(), Default::default(), Vec::new());
        Self { kind, library, choices, settings, named, selection }
    }

    /// Reads what else it takes to write rules for this library. `written` has the cases as the suite has them.
    pub fn prepare_for_rules(&mut self, written: &[Case]) {
        let named =
            written.iter().filter_map(|case| self.choices_of(case.op)?.find(case.algorithm.name()));
        self.named = named.map(|own| own.0.to_owned()).collect();
        if self.kind == Kind::Mpich {
            self.selection = mpich::read_selection(self.library.path.as_ref());
        }
    }

    /// The other variables that must be set for `variable` to take effect, or why it cannot take effect. The
    /// catalog must come from a launch in which `variable` was set.
    pub fn needs(&self, variable: &str) -> Result<Changes, String> {
        match self.kind {
            Kind::OpenMpi => open_mpi::needs(self, variable),
            Kind::Mpich => Ok(mpich::needs(self, variable)),
            Kind::Intel => Ok(Changes::new()),
        }
    }

    /// How `case` gets the algorithm that its key or one of its variables forces, or why it cannot.
    pub fn forcing(&self, case: &Case) -> Result<Forcing, String> {
        let (library, op, variables) = (&self.library.version, case.op, case.variables());
        let choices = self.choices_of(op).filter(|_| case.uses(Key::Algorithm));
        let is_given = |own: &&Choices| variables.iter().any(|given| given.0 == own.variable);
        let by_variable = choices.filter(is_given).and_then(|own| own.forced.as_deref());
        let by_key = Some(case.algorithm.name()).filter(|_| case.algorithm.is_forced());
        let Some(asked) = by_key.or(by_variable) else { return Ok(Forcing::default()) };
        let choices = choices.ok_or(format!("{library} offers no choice of algorithm for {op}"))?;
        if by_key.and(by_variable).is_some() {
            return Err(format!(
                "both `algorithm` and {} force an algorithm; keep one",
                choices.variable
            ));
        }
        let names = choices.numbers.keys().map(String::as_str);
        let (name, number) = choices.find(asked).ok_or_else(|| {
            format!(
                "{library} lacks this algorithm: for {op}, {}",
                unknown("algorithm", asked, names)
            )
        })?;
        if case.ranks.get() < 2 {
            return Err("a collective of one rank needs no algorithm".into());
        }
        let replaced =
            |why| format!("{library} would use another algorithm, because `{name}` {why}");
        let mut forcing = Forcing::default();
        let switch = match self.kind {
            Kind::OpenMpi => {
                open_mpi::why_replaced(self, case, name)
                    .map_or(Ok(()), |why| Err(replaced(why)))?;
                forcing.variables = open_mpi::needs_to_force(self);
                // Only this variable of Open MPI's cannot be changed once the ranks have started.
                if op == Op::Allgatherv {
                    forcing.variables.insert(choices.variable.clone(), Some(number.to_string()));
                    Switch::default()
                } else {
                    open_mpi::switch(choices, number)
                }
            }
            Kind::Mpich => {
                mpich::why_replaced(case, name).map_or(Ok(()), |why| Err(replaced(why)))?;
                mpich::switch(self, op, (name, number))
            }
            Kind::Intel => {
                forcing.variables.insert(choices.variable.clone(), Some(number.to_string()));
                intel::switch(self)
            }
        };
        // The case's own variable may give the algorithm by its name.
        forcing.variables.retain(|name, _| by_key.is_some() || *name != choices.variable);
        Self::contradiction(&forcing.variables, &variables).map_or(Ok(()), Err)?;
        Ok(Forcing { switch: Some(switch), ..forcing })
    }

    /// Says why a variable of `case` has no effect, if it is one that only a forced algorithm reads, such as
    /// `coll_tuned_bcast_algorithm_segmentsize`. That is allowed if another case of `plan` forces an
    /// algorithm for the same operation, because `case` is then its baseline.
    pub fn why_unread(&self, case: &Case, plan: &[Case]) -> Option<String> {
        let choices = self
            .choices_of(case.op)
            .filter(|own| self.kind == Kind::OpenMpi && own.forced.is_none())?;
        let is_parameter =
            |name: &str| name.strip_prefix(&choices.variable).is_some_and(|rest| !rest.is_empty());
        let (name, _) = case
            .variables()
            .into_iter()
            .find(|(name, value)| is_parameter(name) && value.is_some())?;
        let forces = |other: &Case| {
            other.algorithm.is_forced()
                || other.variables().iter().any(|own| own.0 == choices.variable)
        };
        let is_baseline = plan.iter().any(|other| other.op == case.op && forces(other));
        (case.uses(Key::Algorithm) && !is_baseline).then(|| {
            format!(
                "{name} has no effect unless an algorithm is forced; add `algorithm` to the block"
            )
        })
    }

    /// Whether `variable` is the one that forces some operation's algorithm.
    pub fn chooses_by(&self, variable: &str) -> bool {
        self.choices.values().any(|own| own.variable == variable)
    }

    /// Whether the library aborts the launch where it cannot apply an algorithm.
    pub fn aborts_on_fallback(&self) -> bool {
        self.kind == Kind::Intel
    }

    /// The variables that name a file of rules, with that file.
    pub fn rule_files(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let variables = open_mpi::RULE_FILE_VARIABLES.into_iter().chain(mpich::RULE_FILE_VARIABLES);
        variables.map(|name| (name, self.setting(name))).filter(|own| !own.1.is_empty())
    }

    /// What rules for `op` can say, or why there can be none.
    pub fn rule_limits(&self, op: Op) -> Result<RuleLimits, String> {
        let choices = self.choices_of(op).filter(|_| op.is_blocking());
        let choices = choices.ok_or("the library offers no choice of algorithm for it")?;
        let mut limits = match self.kind {
            Kind::OpenMpi => open_mpi::rule_limits(self, op),
            Kind::Mpich => mpich::rule_limits(self, op)?,
            Kind::Intel => intel::rule_limits(op),
        };
        if choices.forced.is_some() && limits.elsewhere == Elsewhere::Unchanged {
            limits.elsewhere = Elsewhere::LibraryChoice;
        }
        Ok(limits)
    }

    /// The files in `folder`, and the variables, that put `rules` in force under `entry`. `fixed` has
    /// the suite's variables, on which the algorithms' parameters may depend.
    pub fn deployment(
        &self,
        rules: &[&Rule],
        (entry, fixed): (&MpiEntry, &Variables),
        folder: &Path,
    ) -> Deployment {
        let mut catalog = self.clone();
        catalog.settings.extend(
            fixed.iter().filter_map(|(name, value)| Some((name.to_string(), value.clone()?))),
        );
        let mut deployment = Deployment::default();
        if rules.is_empty() {
            return deployment;
        }
        let by_op =
            rules.iter().copied().filter(|rule| rule.is_forced()).into_group_map_by(|rule| rule.op);
        let by_op = Vec::from_iter(by_op.into_iter().sorted_by_key(|own| own.0.name()));
        for (op, own) in &by_op {
            let Some(Choices { variable, forced, .. }) = self.choices_of(*op) else { continue };
            if let Some(forced) = forced {
                deployment.notes.push(format!("The rules for {op} take the place of `{forced}`, which the site forces. Do not set both."));
                // A variable that the site's entry sets can simply be removed. One that is set elsewhere,
                // such as by a module, must be overridden.
                let none = if self.kind == Kind::Mpich { "auto" } else { "0" };
                deployment.variables.insert(
                    variable.clone(),
                    entry.variable(variable).is_none().then(|| none.into()),
                );
            }
            if Key::Size.suits(*op) && own.iter().any(|rule| rule.sizes.is_none()) {
                deployment.notes.push(format!("This library cannot safely choose {op}'s algorithm by size, so its rule holds for all sizes."));
            }
        }
        for (variable, file) in self.rule_files() {
            deployment.variables.insert(variable.into(), None);
            deployment
                .notes
                .push(format!("These rules take the place of all that were in {file}."));
        }
        match self.kind {
            Kind::OpenMpi => open_mpi::deploy(&catalog, &by_op, folder, &mut deployment),
            Kind::Mpich => mpich::deploy(&catalog, &by_op, folder, &mut deployment),
            Kind::Intel => intel::deploy(&catalog, &by_op, &mut deployment),
        }
        deployment
    }

    /// The reason to skip a case whose own `variables` give one of the `needed` variables another value.
    pub fn contradiction(needed: &Changes, variables: &Variables) -> Option<String> {
        let (name, value) = variables.iter().find_map(|(name, value)| {
            let (own, wanted) = (value.as_ref()?, needed.get(*name)?.as_ref()?);
            (own != wanted).then_some((name, own))
        })?;
        Some(format!("a chosen algorithm has no effect under {name}={value}"))
    }
}
