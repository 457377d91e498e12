//! Writes what a finished race of settings has confirmed: a folder under `tuned/` for each MPI build, and
//! `tuned.yaml`, a site file that extends the race's own and puts the same in force.

use std::collections::BTreeSet;
use std::fs;
use std::path::{self, Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result};
use halobench_analysis::Tuning;
use halobench_dataset::{Dataset, Detail, Group, HOSTS, Run};
use halobench_model::{Algorithm, Key, KeyValue, TIME_US, UNSET, Value, Variables};
use halobench_report::counted;
use halobench_report::tuning::{answer, rule_line};
use itertools::Itertools;

use super::Shared;
use super::env_script::{commented, file_in, parameter_file, script};
use crate::algorithms::{Changes, Deployment, RULE_FILES};
use crate::execute::{SUPPLIED, Settings};
use crate::output::{self, file_name};
use crate::site::{MpiEntry, Site};

/// What was written, and what the user must know about it.
#[derive(Default)]
pub struct Written {
    pub paths: Vec<PathBuf>,
    pub notes: Vec<String>,
}

/// One MPI build's part of a race.
struct Outcome<'a> {
    tuning: Tuning,
    /// The groups that measured the winner. There are none if the default stays.
    winners: Vec<&'a Group>,
    deployment: Deployment,
    /// The variables that the race or the suite leaves `unset`.
    unset: BTreeSet<String>,
}

fn variables_of(group: &Group) -> Variables {
    let own =
        group.case.iter().filter_map(|(key, value)| Some((key.variable()?, value.to_string())));
    own.map(|(name, value)| (name, Some(value).filter(|value| value != UNSET))).collect()
}

/// The facts of a launch that measured `group`.
fn facts_of(data: &dyn Dataset, group: &Group) -> Result<Vec<(String, String)>> {
    group
        .measured()
        .filter_map(|row| row.launch)
        .last()
        .map_or(Ok(Vec::new()), |launch| data.launch_facts(launch))
}

struct Race<'a> {
    data: &'a dyn Dataset,
    run: &'a Run,
    settings: &'a Settings,
    whole: &'a Tuning,
    groups: Vec<Group>,
}

impl Race<'_> {
    /// `None` if the race has measured no choice under this MPI build. A winner over several builds need not
    /// gain under each, so each is judged alone.
    fn outcome(
        &self,
        (mpi, entry): (&str, &MpiEntry),
        folder: &Path,
    ) -> Result<Option<Outcome<'_>>> {
        let (over, margin) = (&self.whole.ranking.over, self.whole.ranking.margin);
        let judged = self
            .groups
            .iter()
            .filter(|group| group.mpi == mpi || over.contains(&Key::Mpi))
            .cloned()
            .collect_vec();
        let Some(mut tuning) = Tuning::of(&judged, over, TIME_US, margin) else { return Ok(None) };
        tuning.rules.iter_mut().for_each(|set| set.confirmed.retain(|own| own.rule.mpi == mpi));
        let race = self.run.adaptive.as_ref().and_then(|own| own.rule_race.as_ref());
        let rules =
            race.iter().flat_map(|race| &race.rules).filter(|rule| rule.mpi == mpi).collect_vec();
        let best = &tuning.ranking.overall.best.subject;
        let sets_variable =
            best.iter().any(|(key, value)| key.variable().is_some() && *value != UNSET.into());
        let has_won = |group: &&Group| match race {
            Some(_) => {
                *group.case.get(Key::Algorithm) == Algorithm::TUNED.value()
                    && rules.iter().any(|rule| rule.covers(mpi, &group.case))
            }
            None => {
                sets_variable
                    && best
                        .iter()
                        .all(|(key, value)| [value, &Value::Null].contains(&&group.value(*key)))
            }
        };
        let measured = self.groups.iter().filter(|group| group.mpi == mpi && group.is_measured());
        let is_raced = |group: &&Group| {
            race.is_some()
                || variables_of(group)
                    .iter()
                    .any(|own| over.iter().any(|key| key.variable() == Some(own.0)))
        };
        let winners = measured.filter(has_won).filter(is_raced).collect_vec();

        let all = winners.iter().flat_map(|group| variables_of(group)).counts();
        let (fixed, varying): (Variables, Variables) =
            all.keys().cloned().sorted().partition(|own| all[own] == winners.len());
        let catalog = self.settings.catalogs.as_ref().and_then(|all| all.get(mpi));
        let mut deployment =
            catalog.map(|own| own.deployment(&rules, (entry, &fixed), folder)).unwrap_or_default();
        let raced = best.iter().filter_map(|(key, value)| {
            Some((key.variable()?, Some(value.to_string()).filter(|own| own != UNSET)))
        });
        let mut unset = BTreeSet::new();
        for (name, value) in fixed.into_iter().chain(raced) {
            unset.extend((value.is_none() && !winners.is_empty()).then(|| name.to_owned()));
            deployment.variables.entry(name.into()).or_insert(value);
        }
        for group in winners.iter().unique_by(|group| variables_of(group)) {
            let supplied = facts_of(self.data, group)?
                .into_iter()
                .filter_map(|(name, value)| Some((name.strip_prefix(SUPPLIED)?.to_owned(), value)));
            supplied.for_each(|(name, value)| {
                _ = deployment.variables.entry(name).or_insert(Some(value))
            });
        }
        for name in varying
            .iter()
            .map(|own| own.0)
            .dedup()
            .filter(|name| !deployment.variables.contains_key(*name))
            .collect_vec()
        {
            deployment.notes.push(format!("The gain was measured with several values of {name}, so none is written. Race it too."));
        }
        Ok(Some(Outcome { tuning, winners, deployment, unset }))
    }

    fn heading(&self) -> String {
        let Run { id, suite, machine, started, .. } = self.run;
        format!(
            "From `halobench tune {suite}`, run {id}, measured on {machine} at {}.",
            started.split('.').next().unwrap_or(started).trim_end_matches('Z').replace('T', " ")
                + " UTC"
        )
    }

    /// Where, when and on what the outcome was measured, and what it gains.
    fn comment(&self, mpi: &str, outcome: &Outcome) -> Result<Vec<String>> {
        let measured = self
            .groups
            .iter()
            .filter(|group| group.mpi == mpi && group.is_measured())
            .collect_vec();
        let measured = if outcome.winners.is_empty() { &measured } else { &outcome.winners };
        let facts = measured
            .last()
            .map(|group| facts_of(self.data, group))
            .transpose()?
            .unwrap_or_default();
        let fact = |name: &str| {
            facts
                .iter()
                .find(|own| own.0 == name)
                .map(|own| format!(" ({:.200})", own.1))
                .unwrap_or_default()
        };
        let ranks =
            measured.iter().map(|group| group.case.get(Key::Ranks)).sorted().dedup().join(", ");
        let nodes = measured
            .iter()
            .flat_map(|group| &group.rows)
            .filter_map(|row| row.nodes)
            .max()
            .unwrap_or(1);
        let library = measured
            .iter()
            .find_map(|group| group.mpi_version.as_deref())
            .unwrap_or("unknown library");
        let setup = format!(
            "Under {mpi}: {library}, with {ranks} ranks{}, on {}{}.",
            fact("cpu"),
            counted(nodes, "node"),
            fact(HOSTS)
        );
        let rules = outcome
            .tuning
            .rules
            .iter()
            .flat_map(|set| &set.confirmed)
            .map(|rule| format!("  {}", rule_line(rule)))
            .collect_vec();
        let gain = match rules.is_empty() {
            true => format!("{}.", answer(&outcome.tuning)),
            false => "Against the default, on new launches with these rules in force:".into(),
        };
        Ok([vec![self.heading(), setup, gain], rules, outcome.deployment.notes.clone()].concat())
    }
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
    // A race under the last `tuned.yaml` replaces that file, so the new one extends what that did.
    let out = &shared.out;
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
    output::save(&path, commented(&lines) + &site.to_yaml(&base), 0o666)?;
    written.paths.push(path);
    Ok(written)
}
