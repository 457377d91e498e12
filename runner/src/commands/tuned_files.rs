//! Writes what a finished race of settings has confirmed: a folder under `tuned/` for each MPI build, and
//! `tuned.yaml`, a site file that extends the race's own and puts the same in force.

use std::collections::BTreeSet;
use std::fs;
use std::path::{self, Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result};
use halobench_analysis::Tuning;
use halobench_dataset::{Dataset, Detail, Run};
use halobench_model::{Key, Value};
use halobench_report::tuning::answer;
use itertools::Itertools;

use super::Shared;
use super::env_script::{commented, file_in, parameter_file, script};
use super::tuned_outcome::Race;
use crate::algorithms::{Changes, Deployment, RULE_FILES};
use crate::execute::Settings;
use crate::output::{self, file_name};
use crate::site::{MpiEntry, MpiTools, Site};

/// What was written, and what the user must know about it.
#[derive(Default)]
pub struct Written {
    pub paths: Vec<PathBuf>,
    pub notes: Vec<String>,
}

/// `variables` are all that the folder is to put in force. Rules that none of them names are from an
/// earlier race.
fn save_folder(
    folder: &Path,
    variables: &Changes,
    deployment: &Deployment,
    comment: &[String],
) -> Result<()> {
    deployment.save_files(folder, comment)?;
    let is_for_open_mpi =
        variables.iter().any(|(name, value)| name.starts_with("OMPI_MCA_") && value.is_some());
    let [script_path, parameters] = ["env.sh", "mca-params.conf"].map(|name| folder.join(name));
    output::save(&script_path, commented(comment) + &script(variables, folder), 0o666)?;
    let mut unused = RULE_FILES.map(|name| folder.join(name)).to_vec();
    unused.retain(|path| variables.values().flatten().all(|value| file_in(path, value).is_none()));
    match is_for_open_mpi {
        true => output::save(&parameters, commented(comment) + &parameter_file(variables), 0o666)?,
        false => unused.push(parameters),
    }
    Ok(unused.iter().filter(|path| path.exists()).try_for_each(fs::remove_file)?)
}

/// The name of each MPI build's folder: its own, unless a file system or a shell would misread that.
fn folder_names(site: &Site) -> Vec<String> {
    let safe = |name: &String| match name.split('.').any(str::is_empty) {
        true => file_name(name),
        false => name.split('.').map(file_name).join("."),
    };
    let names = site.mpi.keys().map(safe).collect_vec();
    let numbered = |(index, name): (usize, &String)| {
        if names[..index].contains(name) { format!("{name}-{}", index + 1) } else { name.clone() }
    };
    names.iter().enumerate().map(numbered).collect()
}

/// Has `setup` remove those of `names` that the ranks would still inherit. Returns a note if the entry has no
/// `setup`, so that they come from the shell.
fn unset_inherited(
    (mpi, entry): (&str, &mut MpiEntry),
    names: &BTreeSet<String>,
) -> Option<String> {
    names.first()?;
    let tools = MpiTools::for_building(mpi, entry).ok()?;
    let inherited = names.iter().filter(|name| tools.variable(name).is_some()).join(" ");
    match &mut entry.setup {
        _ if inherited.is_empty() => None,
        Some(setup) => {
            *setup += &format!("\nunset {inherited}");
            None
        }
        None => Some(format!(
            "{mpi}: Your shell sets {inherited}, which env.sh unsets and tuned.yaml cannot."
        )),
    }
}

/// Copies the files of an earlier race, which may be deployed, into `logs`. Returns their new folder.
fn keep_earlier(out: &Path, logs: &Path) -> Result<PathBuf> {
    // A finished race writes its files again when it is resumed.
    let mut folders = (1..).map(|number| logs.join(format!("earlier-tuning-{number}")));
    let kept = folders.find(|folder| !folder.exists()).expect("there is no last number");
    output::make_folder(&kept)?;
    for name in ["tuned.yaml", "tuned"].into_iter().filter(|name| out.join(name).exists()) {
        output::copy_all(&out.join(name), &kept.join(name))
            .with_context(|| format!("cannot keep the earlier {name} in {}", kept.display()))?;
    }
    Ok(kept)
}

/// Nothing is written unless a variable or the algorithm was raced.
pub fn save(
    data: &dyn Dataset,
    shared: &Shared,
    run: &Rc<Run>,
    settings: &Settings,
    whole: &Tuning,
) -> Result<Written> {
    let is_finished = run.adaptive.as_ref().is_some_and(|race| race.missing_rows == 0);
    let has_settings =
        whole.rules.is_some() || whole.ranking.over.iter().any(|key| key.variable().is_some());
    let mut written = Written::default();
    if !is_finished || !has_settings {
        return Ok(written);
    }
    let out = &shared.out;
    // A race under the last `tuned.yaml` replaces that file, so the new one extends what that did.
    let (path, mut site) = (out.join("tuned.yaml"), settings.site.clone());
    let is_replaced =
        site.file.as_ref().is_some_and(|file| file.canonicalize().ok() == path.canonicalize().ok());
    let base = if is_replaced { &site.extends } else { &site.file };
    let base = Site::load(base.as_deref().filter(|file| file.is_file()))?;
    let race =
        Race { data, run, settings, whole, groups: data.groups_where(run, &[], Detail::Times)? };
    if fs::read_to_string(&path).is_ok_and(|text| !text.starts_with(&commented(&[race.heading()])))
    {
        let kept = keep_earlier(out, &shared.logs_of(run)?)?;
        written.notes.extend((!is_replaced).then(|| format!(
            "These files replace an earlier tuning, which is kept in {}. To add to a tuning, race with --site {}.",
            kept.display(), path.display()
        )));
    }
    let (best_mpi, mut lines) =
        (whole.ranking.overall.best.subject.get(Key::Mpi), vec![race.heading()]);
    let has_won = |name: &str| [&Value::Null, &name.into()].contains(&best_mpi);
    let folders = folder_names(&site).into_iter().map(|name| out.join("tuned").join(name));
    for ((mpi, entry), shown) in site.mpi.iter_mut().zip(folders).filter(|own| has_won(own.0.0)) {
        let folder = path::absolute(&shown)?;
        let Some(outcome) = race.outcome((mpi, entry), &folder)? else { continue };
        let (changes, comment) = (&outcome.deployment.variables, race.comment(mpi, &outcome)?);
        entry.change(changes);
        written.notes.extend(unset_inherited((mpi, entry), &outcome.unset));
        if outcome.tuning.ranking.overall.best.subject != whole.ranking.overall.best.subject
            && whole.rules.is_none()
        {
            written
                .notes
                .push(format!("{mpi} has an answer of its own. {}.", answer(&outcome.tuning)));
        }
        // What an earlier race added to the entry was in force in this one, and stays.
        let is_tuned = |name: &String, value| {
            changes.contains_key(name)
                || (is_replaced
                    && base.mpi.get(mpi).and_then(|own| own.env.get(name)) != Some(value))
        };
        let set = entry
            .env
            .iter()
            .filter(|(name, value)| is_tuned(name, *value))
            .map(|(name, value)| (name.clone(), Some(value.clone())));
        let variables = set.chain(outcome.unset.iter().map(|name| (name.clone(), None))).collect();
        save_folder(&folder, &variables, &outcome.deployment, &comment)?;
        written.paths.push(shown.join("env.sh"));
        written.notes.extend(outcome.deployment.notes.iter().map(|note| format!("{mpi}: {note}")));
        lines.extend(comment.into_iter().skip(1));
    }
    site.mpi.retain(|name, _| has_won(name));
    if is_replaced {
        // The builds that `--mpi` left out of this race keep their tuning.
        let mut all = Site::load(Some(&path))?.mpi;
        all.retain(|name, _| site.mpi.contains_key(name) || !settings.site.mpi.contains_key(name));
        all.extend(site.mpi);
        site.mpi = all;
    }
    output::save(&path, commented(&lines) + &site.to_yaml(&base), 0o666)?;
    written.paths.push(path);
    Ok(written)
}
