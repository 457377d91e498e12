//! Writes the batch script that measures a whole run as one job.

use std::env;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use halobench_model::{Backend, Case, Placement};

use super::Site;
use super::batch::{JobRequest, SUBMITTED, scheduler_for};
use crate::output::{file_name, shell_line};
use crate::suite::{Repeats, Suite};

fn request<'a>(suite: &Suite, site: &Site, logs: &'a Path) -> JobRequest<'a> {
    let valid = suite.cases.iter().filter(|case| case.why_invalid().is_none());
    let placements = Vec::from_iter(valid.map(Case::placement));
    let cores_per_rank = placements.iter().map(|one| one.cores_per_rank).min().unwrap_or(1);
    let tasks =
        |ranks: usize, one: &Placement| (ranks * one.cores_per_rank).div_ceil(cores_per_rank);
    let ranks =
        placements.iter().map(|one| tasks(one.ranks + one.spare_slots, one)).max().unwrap_or(1);
    // Until the job starts, `ranks: all` is two, which may be too few for a case's nodes.
    let written = suite.cases.iter().filter(|_| suite.has_all_ranks);
    let written = written.filter_map(|case| Some(case.nodes?.get()));
    let nodes = placements.iter().filter_map(|placement| placement.nodes).chain(written).max();
    let fullest =
        placements.iter().filter_map(|one| Some(tasks(one.per_node?, one))).max().unwrap_or(1);
    // After the budget, the last launch must finish and the report must be written.
    let needed = suite.budget.mul_f64(1.1) + suite.timeout + Duration::from_secs(60);
    JobRequest {
        name: format!("halobench-{}", file_name(&suite.name)),
        logs,
        oversubscribe: site.oversubscribe,
        ranks,
        cores_per_rank,
        nodes: nodes.map(|count| (count, fullest.max(ranks.div_ceil(count)))),
        time: (suite.repeats == Repeats::Auto).then_some((suite.budget, needed)),
    }
}

/// Warnings about resources that the job probably needs but does not request, such as GPUs.
pub fn missing_resource_warnings(
    suite: &Suite,
    site: &Site,
) -> impl Iterator<Item = String> + use<> {
    let (scheduler, given) = scheduler_for(&site.batch);
    let (gpu_options, example) = scheduler.names().gpu_options;
    let asks = |parts: &[&str]| {
        let mut options = given.options.iter().chain(&given.chunk);
        options.any(|option| parts.iter().any(|part| option.contains(part)))
    };
    let any = |test: fn(&Case) -> bool| suite.cases.iter().any(test);
    let names_nodes =
        any(|case| case.placement().nodes.is_some()) || asks(&["--nodes", "-N", "select="]);
    let lacks_gpus = any(|case| case.backend != Backend::Host) && !asks(gpu_options);
    let gpus = format!(
        "the suite has GPU cases and the job asks for no GPU; most clusters need `{example}` in the site file"
    );
    let nodes = "with `oversubscribe` and no `nodes`, the job takes one node for all ranks".into();
    let lacks_size =
        suite.has_all_ranks && !asks(&["--ntasks=", "--ntasks-per-node", "select=", ":ppn="]);
    let size = "`ranks: all` is as many as the job gets, and it asks only for what the other cases need; give its size in the site file, as with Slurm's `args: [--nodes=4, --ntasks=512]`".into();
    [(lacks_gpus, gpus), (site.oversubscribe && !names_nodes, nodes), (lacks_size, size)]
        .into_iter()
        .filter(|own| own.0)
        .map(|own| own.1)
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
    let (scheduler, given) = scheduler_for(&site.batch);
    let header = scheduler.script_header(&request(suite, site, logs), &given)?;
    let mut script = format!("#!/bin/bash{header}");

    let mut words = Vec::from_iter(env::args_os().map(|word| word.to_string_lossy().into_owned()));
    words.retain(|word| word != "--wait" && word != "--print");
    // In `--out submit submit nightly`, the first `submit` is the name of a folder.
    let takes_value = |word: &str| ["--site", "--out", "--db"].contains(&word);
    let before = words.windows(2).position(|pair| pair[1] == "submit" && !takes_value(&pair[0]));
    words[before.context("the command line has no `submit`")? + 1] = command.into();
    words[0] = env::current_exe()?.to_string_lossy().into_owned();
    words.extend(builds.map(|folder| format!("--builds={}", folder.display())));
    let folder = shell_line([env::current_dir()?.to_string_lossy()]);
    // These are written out, because a site may have its scheduler export nothing.
    for name in ["HALOBENCH_SITE", "HALOBENCH_CACHE"] {
        script
            .extend(env::var(name).map(|value| format!("\nexport {name}={}", shell_line([value]))));
    }
    Ok(format!("{script}\nexport {SUBMITTED}=1\ncd {folder} || exit 1\nexec {}", shell_line(words)))
}
