//! Before a run that has `algorithm: all` or races algorithms, asks each MPI library which it has.

use anyhow::Result;
use halobench_model::{Algorithm, Key, KeyValue};
use itertools::Itertools;

use super::Shared;
use super::trial_launches::with_trial_launches;
use crate::algorithms::{Catalog, Catalogs};
use crate::execute::report_settings;
use crate::output::note;
use crate::site::{MpiInstall, Site};
use crate::suite::Suite;

/// An MPI build that cannot be asked has none. Its launches will fail too, and their rows say why.
fn ask(shared: &Shared, site: &Site) -> Result<Catalogs> {
    let mut catalogs = Catalogs::new();
    let problems = with_trial_launches(shared, |context| {
        let mut ask = |(name, entry): (&String, _)| {
            let install = MpiInstall::prepare(name, entry)?;
            catalogs.insert(
                name.clone(),
                Catalog::of(&report_settings(context, &install)?, &install.tools),
            );
            anyhow::Ok(())
        };
        let problem = |mpi: (&String, _)| {
            ask(mpi).err().map(|error| {
                format!("warning: {}: its algorithms cannot be listed: {error:#}", mpi.0)
            })
        };
        site.mpi.iter().filter_map(problem).collect()
    })?;
    problems.iter().for_each(note);
    Ok(catalogs)
}

fn warn_of_operations_without_rules(suite: &Suite, mpi: &str, catalog: &Catalog) {
    for op in suite.cases.iter().map(|case| case.op).unique() {
        if let Err(why) = catalog.rule_limits(op) {
            note(format!("warning: {mpi}: no rule can be written for {op}: {why}"));
        }
    }
}

/// Replaces `algorithm: all` in `suite`. For a race over `algorithm`, it returns what writing the rules takes.
pub fn resolve(
    shared: &Shared,
    suite: &mut Suite,
    site: &Site,
    over: &[Key],
) -> Result<Option<Catalogs>> {
    let is_race = suite.races_algorithms(over);
    if !is_race && suite.cases.iter().all(|case| case.algorithm != Algorithm::ALL) {
        return Ok(None);
    }
    let (mut catalogs, written) = (ask(shared, site)?, suite.cases.clone());
    suite.name_all_algorithms(|op| {
        catalogs
            .values()
            .flat_map(|own| own.names(op))
            .filter_map(|name| Algorithm::parse(name).ok())
            .collect()
    });
    if !is_race {
        return Ok(None);
    }
    suite.keep_contested(over, &site.mpi.keys().cloned().collect_vec())?;
    for (mpi, catalog) in &mut catalogs {
        catalog.prepare_for_rules(&written);
        warn_of_operations_without_rules(suite, mpi, catalog);
    }
    Ok(Some(catalogs))
}
