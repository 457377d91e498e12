//! Gathers what a run's own suite and site file say about how it is to be judged.

use std::rc::Rc;

use anyhow::Result;
use halobench_analysis::{Alternatives, Expectation, Question, latest_that_fit};
use halobench_dataset::{Dataset, Group, Run};
use halobench_model::Key;
use halobench_results::Database;
use itertools::Itertools;

use super::arguments::Margin;
use crate::execute::Settings;
use crate::site::Site;
use crate::suite::Presentation;

/// The baseline and figures that the run's suite asks for.
pub fn presentation(database: &Database, run: &Run) -> Result<Presentation> {
    let suite = database.suite_text(run.id)?;
    suite.map_or(Ok(Presentation::default()), |suite| Presentation::of_stored(&suite))
}

/// The rules of `expect` for `run`: its suite's, and those of `site` unless that names another machine.
/// Without `site`, the site file that the run was measured with counts.
pub fn expectations(
    database: &Database,
    run: &Run,
    site: Option<&Site>,
) -> Result<Vec<Expectation>> {
    let settings = Settings::of_run(database, run.id)?;
    let site = site.filter(|site| site.machine.iter().all(|name| *name == run.machine));
    let site = site.or(settings.as_ref().map(|settings| &settings.site));
    let of_suite = settings.iter().flat_map(|settings| &settings.expect);
    Ok(of_suite.chain(site.iter().flat_map(|site| &site.expect)).cloned().collect())
}

/// The question about the selected rows of `runs`, with the baseline and the margin of the latest.
pub fn about(database: &Database, runs: Vec<Rc<Run>>) -> Result<Question> {
    let (groups, latest) = (latest_that_fit(database, &runs)?, &runs[runs.len() - 1]);
    let settings = Settings::of_run(database, latest.id)?;
    let measured = groups.iter().filter(|group| group.is_measured());
    let first = measured.min_by_key(|group| group.rows.iter().map(|row| row.id).min());
    let mpis =
        settings.iter().flat_map(Settings::mpi_names).chain(first.map(|own| own.mpi.clone()));
    let cases = groups.iter().sorted_by_key(|group| group.case_id).map(|group| &*group.case);
    let presentation = presentation(database, latest)?;
    let mut usual_baselines = presentation
        .baselines(&mpis.unique().collect_vec(), cases.flat_map(|case| case.iter().cloned()));
    // The ranking says more about the methods than a baseline that most of their points lack.
    let identities = groups.iter().map(Group::identity).unique().collect_vec();
    let contested = Alternatives::contested(&identities, &[Key::Method]);
    usual_baselines.retain(|own @ (key, value)| {
        let has_it =
            |members: &[usize]| members.iter().any(|&one| identities[one].get(*key) == value);
        *key != Key::Method
            || presentation.baseline.as_ref() == Some(own)
            || 2 * contested.iter().filter(|point| has_it(&point.1)).count() >= contested.len()
    });
    let (margin, expectations) =
        (Margin { margin: None }.for_runs(&runs), expectations(database, latest, None)?);
    Ok(Question {
        runs,
        groups,
        baseline: None,
        usual_baselines,
        margin,
        signs_off: presentation.sign_off,
        expectations,
    })
}
