//! PBS Professional and OpenPBS.

use std::net::IpAddr;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use anyhow::Result;
use halobench_model::{InvalidInput, invalid};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::scheduler::{
    BatchOptions, BatchScheduler, JobRequest, JobState, Names, as_time_limit, ask, clock_duration,
    directives, setting,
};
use crate::output::{note, shell_line};
use crate::site::nodes::{Nodes, local_cores};
use crate::site::words::words;
use crate::yaml::{Field, Fields, duration};

const FIELDS: &[Field] = &[
    ("queue", "The queue."),
    ("account", "The account to charge."),
    ("time", "The job's walltime, such as 2h or 02:00:00."),
    ("chunk", "More resources of each node, such as ngpus=4:mem=64gb."),
    ("args", "More options for qsub."),
];

pub struct Pbs;

/// PBS reads `90` as seconds and `1:30` as a minute and a half, which is seldom what was meant.
fn walltime(text: &str) -> Result<String, InvalidInput> {
    match text.split(':').map(str::parse::<u32>).collect::<Result<Vec<_>, _>>() {
        Ok(parts) if parts.len() == 3 => Ok(text.to_owned()),
        Ok(_) => Err(invalid!("`{text}` has no unit; write a walltime as 90m, 2h or 01:30:00")),
        Err(_) => duration(text).map(as_time_limit),
    }
}

/// A job's attributes, as lines of `name = value`. `qstat` folds long lines with a tab.
fn attributes(job: &str) -> Option<String> {
    Some(ask("qstat", &["-f", job])?.replace("\n\t", ""))
}

/// Asks for the time that is `needed`, unless the site's limit covers the `budget`.
fn ask_for_budget(options: &mut Vec<String>, (budget, needed): (Duration, Duration)) {
    let needed = as_time_limit(needed);
    let limit_in =
        |option: &str| Some(option.split_once("walltime=")?.1.split(',').next()?.to_owned());
    match options.iter_mut().rev().find_map(|option| Some((limit_in(option)?, option))) {
        Some((limit, option)) if clock_duration(&limit).is_some_and(|limit| limit < budget) => {
            note(format!(
                "note: the site file's walltime of {limit} is less than the budget, so the job asks for {needed}"
            ));
            *option = option.replace(&format!("walltime={limit}"), &format!("walltime={needed}"));
        }
        Some(_) => {}
        None => options.extend(["-l".into(), format!("walltime={needed}")]),
    }
}

impl BatchScheduler for Pbs {
    fn names(&self) -> Names {
        Names {
            scheduler: "PBS",
            section: ("pbs", "What `submit` asks of PBS."),
            fields: FIELDS,
            submit_program: "qsub",
            job_variable: "PBS_JOBID",
            gpu_options: (&["gpu"], "pbs: {chunk: ngpus=N}"),
            time_limit_is_near: "the PBS job's walltime is near",
        }
    }

    fn read_options(&self, section: &Fields) -> Result<BatchOptions> {
        let named = [
            ("-q", section.text("queue")?),
            ("-A", section.text("account")?),
            ("-l", section.parse("time", walltime)?.map(|time| format!("walltime={time}"))),
        ];
        let given = named.into_iter().filter_map(|(name, value)| Some([name.into(), value?]));
        let options = given.flatten().chain(words(section.get("args"))?).collect();
        Ok(BatchOptions { options, chunk: section.text("chunk")? })
    }

    /// The server's name without its domain. A job's id ends in it too.
    fn cluster_name(&self) -> Option<String> {
        let file = env::var("PBS_CONF_FILE").unwrap_or("/etc/pbs.conf".into());
        let server = (env::var("PBS_SERVER").ok())
            .or_else(|| setting(&fs::read_to_string(file).ok()?, "PBS_SERVER").map(String::from))
            .or_else(|| Some(env::var("PBS_JOBID").ok()?.split_once('.')?.1.to_owned()))?;
        match server.parse::<IpAddr>() {
            Ok(_) => Some(server),
            Err(_) => server.split(['.', ':']).next().map(str::to_lowercase),
        }
    }

    fn script_header(&self, request: &JobRequest, given: &BatchOptions) -> Result<String> {
        // PBS would run the script in the login shell, and without the submitter's environment.
        let mut options =
            Vec::from(["-N", &request.name, "-S", "/bin/bash", "-V", "-j", "oe"].map(String::from));
        // PBS's own messages go to this folder. It takes a colon for the end of a host's name, so
        // with an unusual path they stay in the current folder.
        let logs = request.logs.to_string_lossy();
        if logs.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c)) {
            options.extend(["-o".into(), format!("{logs}/")]);
        }
        let asks = |resource: &str| given.options.iter().any(|option| option.contains(resource));
        // PBS refuses `select` or `place` beside the older `nodes`.
        if !asks("select=") && !asks("nodes=") {
            let (count, each) = request.nodes.unwrap_or((1, request.ranks));
            let cpus = if request.oversubscribe { 1 } else { each * request.cores_per_rank };
            let more = given.chunk.iter().map(|more| format!(":{more}")).collect::<String>();
            // Without `ompthreads`, PBS sets OMP_NUM_THREADS to `ncpus` for every rank.
            let own = [("ncpus", cpus), ("mpiprocs", each), ("ompthreads", request.cores_per_rank)];
            let own = own.iter().filter(|(name, _)| !more.contains(&format!(":{name}=")));
            let own = String::from_iter(own.map(|(name, value)| format!(":{name}={value}")));
            options.extend(["-l".into(), format!("select={count}{own}{more}")]);
        }
        if !asks("place=") && !asks("nodes=") {
            let sharing = if request.oversubscribe { ":exclhost" } else { "" };
            options.extend(["-l".into(), format!("place=scatter{sharing}")]);
        }
        options.extend(given.options.iter().cloned());
        request.time.into_iter().for_each(|time| ask_for_budget(&mut options, time));
        // PBS holds a job's output back until its end, and drops it when it runs the job again.
        let log = format!("{}/pbs-\"$PBS_JOBID\".log", shell_line([logs]));
        Ok(format!("{}\nexec >> {log} 2>&1", directives("#PBS", &options)?))
    }

    fn prepare_submission(&self, command: &mut Command, wait: bool) {
        command.args(wait.then_some("-Wblock=true"));
    }

    /// `123.server`.
    fn job_id<'a>(&self, line: &'a str) -> Option<&'a str> {
        let has_number = |id: &&str| id.split('.').next().is_some_and(|n| n.parse::<u64>().is_ok());
        Some(line.trim()).filter(|id| !id.contains([' ', '/'])).filter(has_number)
    }

    /// A job that names no `mpiprocs` has one line a node. Its script runs on the first of them.
    fn nodes(&self) -> Option<Nodes> {
        Nodes::of_hostfile(&self.node_file()?, Some(local_cores()))
    }

    /// Open MPI finds a job's hosts only if it was built against PBS.
    fn node_file(&self) -> Option<PathBuf> {
        env::var_os("PBS_NODEFILE").map(PathBuf::from).filter(|file| file.is_file())
    }

    fn state(&self, job: &str) -> Option<JobState> {
        let attributes = attributes(job)?;
        let pending =
            |word| JobState::Pending(setting(&attributes, "comment").unwrap_or(word).into());
        Some(match setting(&attributes, "job_state")? {
            "Q" | "T" => pending("queued"),
            "H" => pending("held"),
            "W" => pending("waiting for its start time"),
            "S" | "U" => JobState::Suspended,
            "R" => JobState::Started("running".into()),
            _ => JobState::Started("ending".into()),
        })
    }

    /// PBS knows how a job ended only if its server keeps a job history.
    fn ending(&self, job: &str) -> Option<String> {
        let attributes = ask("qstat", &["-x", "-f", job])?.replace("\n\t", "");
        let status =
            setting(&attributes, "Exit_status").map(|status| format!("exit status {status}"));
        let parts = Vec::from_iter(
            status.into_iter().chain(setting(&attributes, "comment").map(String::from)),
        );
        (!parts.is_empty()).then(|| parts.join(", "))
    }

    fn time_left(&self, job: &str) -> Option<Duration> {
        let attributes = attributes(job)?;
        let clock = |name| clock_duration(setting(&attributes, name)?);
        // The server's own count lags by up to two minutes, so the start time is used as well.
        let since_start = setting(&attributes, "stime").and_then(|text| {
            let start = DateTime::strptime("%a %b %e %H:%M:%S %Y", text).ok()?;
            let start = start.to_zoned_datetime(TimeZone::system()).ok()?.timestamp();
            Duration::try_from(Timestamp::now().duration_since(start)).ok()
        });
        let used = clock("resources_used.walltime").max(since_start).unwrap_or_default();
        Some(clock("Resource_List.walltime")?.saturating_sub(used))
    }

    fn was_requeued(&self, job: &str) -> bool {
        let runs = || setting(&attributes(job)?, "run_count")?.parse::<u32>().ok();
        runs().is_some_and(|runs| runs > 1)
    }
}
