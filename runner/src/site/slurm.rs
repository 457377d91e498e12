//! Writes the batch script that measures a whole run as one Slurm job.

use std::env;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use halobench_model::{Backend, Case};

use super::file::as_time_limit;
use super::{Family, MpiEntry, Site};
use crate::exit::bad_input;
use crate::output::{file_name, note, shell_line};
use crate::suite::{Repeats, Suite};

/// The `sbatch` options for the smallest allocation that every launch fits in.
fn allocation(cases: &[Case], oversubscribe: bool) -> Vec<String> {
    let placements = Vec::from_iter(
        cases.iter().filter(|case| case.why_invalid().is_none()).map(Case::placement),
    );
    let ranks = placements.iter().map(|one| one.ranks + one.spare_slots).max().unwrap_or(1);
    let nodes = placements.iter().filter_map(|placement| placement.nodes).max();
    let fullest = placements.iter().filter_map(|placement| placement.per_node).max().unwrap_or(1);
    match nodes {
        // Whole nodes are requested, because with --overcommit the job would get one core a node.
        _ if oversubscribe => vec![format!("--nodes={}", nodes.unwrap_or(1)), "--exclusive".into()],
        Some(nodes) => vec![
            format!("--nodes={nodes}"),
            format!("--ntasks-per-node={}", fullest.max(ranks.div_ceil(nodes))),
        ],
        None => vec![format!("--ntasks={ranks}")],
    }
}

/// Reads a time limit as `sbatch` does: `minutes[:seconds]`, `hours:minutes:seconds` or
/// `days-hours[:minutes[:seconds]]`. Zero means no limit.
fn seconds_of_limit(text: &str) -> Option<u64> {
    let parts: Vec<u64> =
        text.split(['-', ':']).map(|part| part.parse().ok()).collect::<Option<_>>()?;
    let first_unit = if text.contains('-') {
        0
    } else if parts.len() == 3 {
        1
    } else {
        2
    };
    let units = &[86_400, 3600, 60, 1][first_unit..];
    Some(
        parts
            .iter()
            .zip(units)
            .map(|(part, unit)| part.saturating_mul(*unit))
            .fold(0, u64::saturating_add),
    )
    .filter(|&seconds| seconds > 0)
}

/// Asks for the suite's budget, and for time to finish the last launch and write the report. A
/// longer limit from the site file stays.
fn ask_for_budget(options: &mut Vec<String>, suite: &Suite) {
    let needed = suite.budget.mul_f64(1.1) + suite.timeout + Duration::from_secs(60);
    let option = format!("--time={}", as_time_limit(needed));
    match options.iter_mut().rfind(|option| option.starts_with("--time=")) {
        Some(given)
            if seconds_of_limit(&given["--time=".len()..])
                .is_some_and(|limit| limit < suite.budget.as_secs()) =>
        {
            note(format!(
                "note: the site file's {given} is less than the budget, so the job asks for {option}"
            ));
            *given = option;
        }
        Some(_) => {}
        // It comes early, so that `-t` among the site's `args` still overrides it.
        None => options.insert(2, option),
    }
}

/// Warnings about resources that the job probably needs but does not request, such as GPUs.
pub fn missing_resource_warnings(
    cases: &[Case],
    site: &Site,
) -> impl Iterator<Item = &'static str> {
    let asks = |starts: &[&str]| {
        site.slurm.options.iter().any(|option| starts.iter().any(|start| option.starts_with(start)))
    };
    let any = |test: fn(&Case) -> bool| cases.iter().any(test);
    let names_nodes = any(|case| case.placement().nodes.is_some()) || asks(&["--nodes", "-N"]);
    let lacks_gpus =
        any(|case| case.backend != Backend::Host) && !asks(&["--gpus", "--gres", "-G"]);
    let gpus = "the suite has GPU cases and the job asks for no GPU; most clusters need `slurm: {args: [--gpus-per-node=N]}` in the site file";
    let nodes = "with `oversubscribe` and no `nodes`, the job takes one node for all ranks";
    lacks_gpus
        .then_some(gpus)
        .into_iter()
        .chain((site.oversubscribe && !names_nodes).then_some(nodes))
}

/// Quotes one word for an `#SBATCH` line. sbatch parses those by its own rules, not the shell's.
fn directive_word(word: &str) -> Result<String> {
    if word.contains(char::is_control) {
        return Err(bad_input(format!(
            "{word:?} cannot stand in a batch script: it has a line break or another control character"
        )));
    }
    let quoted = |text: &str| match text.contains([' ', '"', '\'', '\\', '#']) {
        true => format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")),
        false => text.to_owned(),
    };
    Ok(word.split_once('=').map_or_else(
        || quoted(word),
        |(name, value)| format!("{}={}", quoted(name), quoted(value)),
    ))
}

/// The batch script, which repeats this command line with `command` in place of `submit`. The job
/// runs in the current folder, so relative paths keep their meaning. `builds` is the folder in which the
/// suite's programs have been built, if they have.
pub fn batch_script(
    command: &str,
    suite: &Suite,
    site: &Site,
    logs: &Path,
    builds: Option<&Path>,
) -> Result<String> {
    let mut options = vec![
        format!("--job-name=halobench-{}", file_name(&suite.name)),
        format!("--output={}/slurm-%j.log", logs.to_string_lossy().replace('%', "%%")),
    ];
    options.extend(allocation(&suite.cases, site.oversubscribe));
    let chooses_threads = |option: &String| {
        ["--hint", "--threads-per-core", "--ntasks-per-core", "--extra-node-info", "-B"]
            .iter()
            .any(|name| option.starts_with(name))
    };
    // Slurm counts hardware threads as CPUs, and would give two tasks one core.
    if !site.oversubscribe && !site.slurm.options.iter().any(chooses_threads) {
        options.push("--ntasks-per-core=1".into());
    }
    // A requeued job keeps its earlier output.
    options.extend(["--distribution=block:block", "--open-mode=append"].map(String::from));
    // The site's options come last, so that they override the ones above.
    options.extend(site.slurm.options.iter().cloned());
    if suite.repeats == Repeats::Auto {
        ask_for_budget(&mut options, suite);
    }
    let mut script = String::from("#!/bin/bash");
    for option in &options {
        script += if option.starts_with('-') { "\n#SBATCH " } else { " " };
        script += &directive_word(option)?;
    }

    let mut words = Vec::from_iter(env::args_os().map(|word| word.to_string_lossy().into_owned()));
    words.retain(|word| word != "--wait" && word != "--print");
    // In `--out submit submit nightly`, the first `submit` is the name of a folder.
    let takes_value = |word: &str| ["--site", "--out", "--db"].contains(&word);
    let before = words.windows(2).position(|pair| pair[1] == "submit" && !takes_value(&pair[0]));
    words[before.context("the command line has no `submit`")? + 1] = command.into();
    words[0] = env::current_exe()?.to_string_lossy().into_owned();
    words.extend(builds.map(|folder| format!("--builds={}", folder.display())));
    let folder = shell_line([env::current_dir()?.to_string_lossy()]);
    // These are written out, because a site may have sbatch export nothing.
    for name in ["HALOBENCH_SITE", "HALOBENCH_CACHE"] {
        script
            .extend(env::var(name).map(|value| format!("\nexport {name}={}", shell_line([value]))));
    }
    Ok(format!("{script}\ncd {folder} || exit 1\nexec {}", shell_line(words)))
}

impl Site {
    /// Outside a job, each `srun` asks for an allocation of its own. It then needs the account and
    /// the partition that `submit` would give.
    pub fn give_srun_the_account(&mut self) {
        let is_needed = |option: &&String| {
            env::var_os("SLURM_JOB_ID").is_none()
                && ["--account=", "--partition="].iter().any(|name| option.starts_with(name))
        };
        let uses_srun = |entry: &&mut MpiEntry| {
            entry.family == Some(Family::Srun)
                || entry.launcher.as_ref().is_some_and(|path| path.ends_with("srun"))
        };
        for entry in self.mpi.values_mut().filter(uses_srun) {
            entry.args.splice(..0, self.slurm.options.iter().filter(is_needed).cloned());
        }
    }
}
