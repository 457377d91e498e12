//! `submit`: a whole run as one Slurm job.

use std::io::{BufRead, BufReader, Write};
use std::path::{self, Path};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use clap::Args;
use halobench_model::{Backend, Case};

use super::SuiteChoice;
use super::run::{Conduct, log_folder};
use crate::cli::Shared;
use crate::exit::{Exit, bad_input};
use crate::input::{Site, Suite};
use crate::mpi;
use crate::output::{file_name, make_folder, note, print, shell_line};
use crate::sweep::Bench;
use crate::sweep::schedule::{self, Placement};

#[derive(Args)]
pub struct SubmitArgs {
    #[command(flatten)]
    choice: SuiteChoice,
    /// A name for this run, for `compare --by label`
    #[arg(long)]
    label: Option<String>,
    #[command(flatten)]
    conduct: Conduct,
    /// Wait for the job, show its output, and exit as it did
    #[arg(long, conflicts_with = "print")]
    wait: bool,
    /// Print the batch script, and submit nothing
    #[arg(long)]
    print: bool,
}

/// The smallest allocation that every launch fits in.
fn allocation(suite: &Suite, oversubscribe: bool) -> Vec<String> {
    let placements: Vec<_> =
        schedule::batches(&suite.cases).iter().map(|batch| batch.placement).collect();
    let ranks =
        placements.iter().map(|placement| placement.ranks + placement.spawned).max().unwrap_or(1);
    let nodes = placements.iter().filter_map(|placement| placement.nodes).max();
    let fullest = placements.iter().filter_map(|placement| placement.per_node).max().unwrap_or(1);
    match nodes {
        // With --overcommit, Slurm would give the job one core a node.
        _ if oversubscribe => vec![format!("--nodes={}", nodes.unwrap_or(1)), "--exclusive".into()],
        Some(nodes) => vec![
            format!("--nodes={nodes}"),
            format!("--ntasks-per-node={}", fullest.max(ranks.div_ceil(nodes))),
        ],
        None => vec![format!("--ntasks={ranks}")],
    }
}

/// What the job probably needs and nobody asked Slurm for.
fn omissions(suite: &Suite, site: &Site) -> impl Iterator<Item = &'static str> {
    let asks = |starts: &[&str]| {
        site.slurm.options.iter().any(|option| starts.iter().any(|start| option.starts_with(start)))
    };
    let any = |test: fn(&Case) -> bool| suite.cases.iter().any(test);
    let names_nodes = any(|case| Placement::of(case).nodes.is_some()) || asks(&["--nodes", "-N"]);
    [
        (
            any(|case| case.backend != Backend::Host) && !asks(&["--gpus", "--gres", "-G"]),
            "the suite has GPU cases and the job asks for no GPU; most clusters need `slurm: {args: [--gpus-per-node=N]}` in the site file",
        ),
        (
            site.oversubscribe && !names_nodes,
            "with `oversubscribe` and no `nodes`, the job takes one node for all ranks",
        ),
    ]
    .into_iter()
    .filter_map(|(applies, warning)| applies.then_some(warning))
}

/// One word of an `#SBATCH` line, which sbatch reads by rules of its own.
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

/// The job runs in this folder with these same arguments, so relative paths keep their meaning.
fn script(suite: &Suite, site: &Site, logs: &Path) -> Result<String> {
    let mut options = vec![
        format!("--job-name=halobench-{}", file_name(&suite.name)),
        format!("--output={}/slurm-%j.log", logs.to_string_lossy().replace('%', "%%")),
    ];
    options.extend(allocation(suite, site.oversubscribe));
    // The site's options come last, and so win.
    options.extend(site.slurm.options.iter().cloned());
    let mut script = String::from("#!/bin/bash");
    for option in &options {
        script += if option.starts_with('-') { "\n#SBATCH " } else { " " };
        script += &directive_word(option)?;
    }

    let mut words: Vec<String> =
        env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    words.retain(|word| word != "--wait" && word != "--print");
    if let Some(command) = words.iter_mut().find(|word| *word == "submit") {
        *command = "run".into();
    }
    words.insert(0, env::current_exe()?.to_string_lossy().into_owned());
    let folder = shell_line([env::current_dir()?.to_string_lossy()]);
    Ok(format!("{script}\ncd {folder} || exit 1\nexec {}", shell_line(words)))
}

pub fn submit(shared: &Shared, args: &SubmitArgs) -> Result<Exit> {
    let (suite, mut site) = (args.choice.load()?, shared.site()?);
    mpi::complete(&mut site, &args.choice.mpis.mpi)?;
    let logs = log_folder(shared, "")?.components().collect::<path::PathBuf>();
    let script = script(&suite, &site, &logs)?;
    omissions(&suite, &site).for_each(|omission| note(format!("warning: {omission}")));
    if args.print {
        return print(script).map(|()| Exit::Fine);
    }
    let sbatch = which::which("sbatch")
        .context("sbatch was not found; submit from a Slurm login node, or use `halobench run`")?;
    drop(shared.create()?);
    make_folder(&logs)?;
    // Here, because compute nodes seldom have a network or a compiler.
    let prepare = |(name, entry): (&String, _)| {
        Bench::prepare(name, entry).inspect_err(|error| note(format!("{name}: {error:#}"))).ok()
    };
    ensure!(
        site.mpi.iter().filter_map(prepare).count() > 0,
        "no MPI is ready, so nothing was submitted"
    );

    let mut command = Command::new(sbatch);
    command
        .arg("--parsable")
        .args(args.wait.then_some("--wait"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut running = command.spawn().context("cannot start sbatch")?;
    writeln!(running.stdin.take().expect("piped above"), "{script}")?;
    let answer = BufReader::new(running.stdout.take().expect("piped above"))
        .lines()
        .next()
        .transpose()?
        .unwrap_or_default();
    let job = answer.split(';').next().unwrap_or_default().trim();
    let log = logs.join(format!("slurm-{job}.log"));
    if !job.is_empty() {
        print(job)?;
        note(format!("submitted job {job}; its output goes to {}", log.display()));
    }
    let status = running.wait()?.code().unwrap_or(1);
    ensure!(!job.is_empty(), "sbatch refused the job; `halobench submit --print` shows the script");
    if args.wait {
        note(String::from_utf8_lossy(&fs::read(log).unwrap_or_default()).trim_end());
    }
    Ok(Exit::Passed(status as u8))
}
