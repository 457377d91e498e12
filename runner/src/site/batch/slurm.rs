//! Slurm.

use std::process::Command;
use std::time::{Duration, SystemTime};
use std::{env, fs};

use anyhow::Result;
use halobench_model::InvalidInput;
use itertools::Itertools;

use super::scheduler::{
    BatchOptions, BatchScheduler, JobRequest, JobState, Names, as_time_limit, ask, clock_duration,
    directives, setting,
};
use super::slurm_options::{gpu_count, size_options};
use crate::output::note;
use crate::site::nodes::{Nodes, RankShare};
use crate::site::words::words;
use crate::yaml::{Field, Fields, duration};

/// The `SLURM_*` variables that say how to reach Slurm. The others describe a job.
const CONNECTION_VARIABLES: [&str; 4] =
    ["SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT"];

const FIELDS: &[Field] = &[
    ("partition", "The partition."),
    ("account", "The account to charge."),
    ("time", "The job's time limit, such as 2h or 02:00:00."),
    ("args", "More options for sbatch."),
];

pub struct Slurm;

/// Converts a time such as `2h` to Slurm's format. A value that is already in Slurm's format is
/// kept as it is, so a bare number means minutes here.
fn time_limit(text: &str) -> Result<String, InvalidInput> {
    if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit() || b":-".contains(&byte)) {
        return Ok(text.to_owned());
    }
    duration(text).map(as_time_limit)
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

/// Asks for the time that is `needed`, unless the site's limit covers the `budget`.
fn ask_for_budget(options: &mut Vec<String>, (budget, needed): (Duration, Duration)) {
    let option = format!("--time={}", as_time_limit(needed));
    match options.iter_mut().rfind(|option| option.starts_with("--time=")) {
        Some(given)
            if seconds_of_limit(&given["--time=".len()..])
                .is_some_and(|limit| limit < budget.as_secs()) =>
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

/// How many of the current job's CPUs make one core. Most clusters count each hardware thread.
fn cpus_per_core() -> Option<usize> {
    if let Ok(threads) = env::var("SLURM_THREADS_PER_CORE") {
        return threads.parse().ok();
    }
    let nodes = format!("--nodes={}", env::var("SLURM_JOB_NODELIST").ok()?);
    let answer = ask("sinfo", &["--noheader", "--Node", "--format=%c %X %Y", &nodes])?;
    let of_node = |line: &str| {
        let (cpus, sockets, cores): (usize, usize, usize) =
            line.split(' ').flat_map(str::parse).collect_tuple()?;
        cpus.checked_div(sockets * cores)
    };
    answer.lines().filter_map(of_node).min()
}

fn squeue(job: &str, format: &str) -> Option<String> {
    ask("squeue", &["--noheader", "--format", format, "--jobs", job])
}

impl BatchScheduler for Slurm {
    fn names(&self) -> Names {
        Names {
            scheduler: "Slurm",
            section: ("slurm", "What `submit` asks of Slurm."),
            fields: FIELDS,
            submit_program: "sbatch",
            job_variable: "SLURM_JOB_ID",
            gpu_options: (&["--gpus", "--gres", "-G"], "slurm: {args: [--gpus-per-node=N]}"),
            time_limit_is_near: "Slurm's time limit is near",
        }
    }

    fn read_options(&self, section: &Fields) -> Result<BatchOptions> {
        let named = [
            ("partition", section.text("partition")?),
            ("account", section.text("account")?),
            ("time", section.parse("time", time_limit)?),
        ];
        let given =
            named.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?)));
        Ok(BatchOptions {
            options: given.chain(words(section.get("args"))?).collect(),
            chunk: None,
        })
    }

    /// The name is read from slurm.conf, because `scontrol` waits if the controller is down.
    fn cluster_name(&self) -> Option<String> {
        let usual = ["/etc/slurm/slurm.conf", "/run/slurm/conf/slurm.conf"].map(String::from);
        let mut files = env::var("SLURM_CONF").into_iter().chain(usual);
        let name_in =
            |file| setting(&fs::read_to_string(file).ok()?, "ClusterName").map(str::to_lowercase);
        env::var("SLURM_CLUSTER_NAME").ok().or_else(|| files.find_map(name_in))
    }

    fn script_header(&self, request: &JobRequest, given: &BatchOptions) -> Result<String> {
        let mut options = vec![
            format!("--job-name={}", request.name),
            format!("--output={}/slurm-%j.log", request.logs.to_string_lossy().replace('%', "%%")),
        ];
        options.extend(size_options(request, &given.options));
        let chooses_threads = |option: &String| {
            ["--hint", "--threads-per-core", "--ntasks-per-core", "--extra-node-info", "-B"]
                .iter()
                .any(|name| option.starts_with(name))
        };
        // Slurm counts hardware threads as CPUs, and would give two tasks one core.
        let has_several_cores = request.cores_per_rank > 1 && !request.oversubscribe;
        if !request.oversubscribe && !given.options.iter().any(chooses_threads) {
            options.push(
                if has_several_cores { "--threads-per-core=1" } else { "--ntasks-per-core=1" }
                    .into(),
            );
        }
        options.extend(
            has_several_cores.then(|| format!("--cpus-per-task={}", request.cores_per_rank)),
        );
        // A requeued job keeps its earlier output.
        options.extend(["--distribution=block:block", "--open-mode=append"].map(String::from));
        // The site's options come last, so that they override the ones above.
        options.extend(given.options.iter().cloned());

        request.time.into_iter().for_each(|time| ask_for_budget(&mut options, time));
        directives("#SBATCH", &options)
    }

    fn prepare_submission(&self, command: &mut Command, wait: bool) {
        command.arg("--parsable").args(wait.then_some("--wait"));
        // A scrontab entry is itself a job, whose memory and task counts the new job would inherit.
        if env::var_os("SLURM_JOB_ID").is_some() {
            let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
            for name in names.filter(|name| {
                name.starts_with("SLURM_") && !CONNECTION_VARIABLES.contains(&name.as_str())
            }) {
                command.env_remove(name);
            }
        }
    }

    /// `123` or `123;cluster`.
    fn job_id<'a>(&self, line: &'a str) -> Option<&'a str> {
        line.split(';').next().map(str::trim).filter(|id| id.parse::<u64>().is_ok())
    }

    fn nodes(&self) -> Option<Nodes> {
        let count: usize = env::var("SLURM_JOB_NUM_NODES").ok()?.parse().ok()?;
        let per_core = cpus_per_core().unwrap_or(1).max(1);
        // The list looks like `128(x2),64`.
        let alike = |part: &str| {
            let (cpus, times) = part.trim_end_matches(')').split_once("(x").unwrap_or((part, "1"));
            Some(vec![
                cpus.parse::<usize>().ok()?.div_ceil(per_core);
                count.min(times.parse().ok()?)
            ])
        };
        let cpus = env::var("SLURM_JOB_CPUS_PER_NODE").unwrap_or_default();
        let cores = cpus.split(',').map(alike).collect::<Option<Vec<_>>>().unwrap_or_default();
        let gpus = |name| env::var(name).ok().map(|text| gpu_count(&text));
        let of_task =
            env::var("SLURM_CPUS_PER_TASK").ok().and_then(|cpus| cpus.parse::<usize>().ok());
        Some(Nodes {
            gpus: gpus("SLURM_GPUS_PER_NODE").or(gpus("SLURM_GPUS_ON_NODE")),
            of_task: RankShare {
                cores: of_task.unwrap_or(0).div_ceil(per_core),
                gpus: gpus("SLURM_GPUS_PER_TASK").unwrap_or(0),
            },
            ..Nodes::new(count, cores.concat())
        })
    }

    fn state(&self, job: &str) -> Option<JobState> {
        Some(match squeue(job, "%T %r")?.split_once(' ')? {
            ("PENDING", reason) => JobState::Pending(reason.into()),
            ("SUSPENDED" | "STOPPED", _) => JobState::Suspended,
            (state, _) => JobState::Started(state.to_lowercase()),
        })
    }

    /// The controller forgets a job a few minutes after its end, and then only accounting knows it.
    fn ending(&self, job: &str) -> Option<String> {
        let listed = ask("squeue", &["--noheader", "--states=all", "--format=%T", "--jobs", job]);
        let accounted = || {
            ask(
                "sacct",
                &["--noheader", "--allocations", "--parsable2", "--format=State", "--jobs", job],
            )
        };
        listed
            .filter(|state| !state.is_empty())
            .or_else(accounted)?
            .lines()
            .last()
            .map(String::from)
    }

    fn time_left(&self, job: &str) -> Option<Duration> {
        // Slurm sets this variable since release 23.02. With older releases, `squeue` is asked.
        if let Some(end) = env::var("SLURM_JOB_END_TIME").ok().and_then(|end| end.parse().ok()) {
            let end = SystemTime::UNIX_EPOCH + Duration::from_secs(end);
            return Some(end.duration_since(SystemTime::now()).unwrap_or_default());
        }
        clock_duration(&squeue(job, "%L")?)
    }

    fn was_requeued(&self, _: &str) -> bool {
        env::var_os("SLURM_RESTART_COUNT").is_some()
    }
}
