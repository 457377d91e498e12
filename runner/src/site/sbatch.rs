//! Hands a batch script to `sbatch`, and follows the job.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result, bail};

use crate::output::{note, print};

/// The `SLURM_*` variables that say how to reach Slurm. The others describe a job.
const CONNECTION_VARIABLES: [&str; 4] =
    ["SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT"];
/// The longest pause between two questions to the controller, which serves the whole cluster.
const MAX_PAUSE: Duration = Duration::from_secs(60);

/// Reads `123` or `123;cluster`. Sites' plugins print other lines before it.
fn job_number(line: &str) -> Option<u64> {
    line.split(';').next()?.trim().parse().ok()
}

/// Says why the job waits, each time that changes, until it starts or `sbatch` ends.
fn follow_while_pending(sbatch: &mut Child, job: u64) -> Result<()> {
    let (mut said, mut pause, mut asked) = (String::new(), Duration::from_secs(2), Instant::now());
    while sbatch.try_wait()?.is_none() {
        thread::sleep(Duration::from_millis(100));
        if asked.elapsed() < pause {
            continue;
        }
        let arguments = ["--noheader", "--format=%T %r", &format!("--jobs={job}")];
        let Ok(answer) = Command::new("squeue").args(arguments).output() else { break };
        let answer = String::from_utf8_lossy(&answer.stdout);
        match answer.trim().split_once(' ') {
            Some(("PENDING", reason)) if reason != said => {
                note(format!("job {job} is pending: {reason}"));
                said = reason.into();
            }
            Some(("PENDING", _)) | None => {}
            Some((state, _)) => {
                note(format!("job {job} is {}", state.to_lowercase()));
                break;
            }
        }
        (pause, asked) = (MAX_PAUSE.min(2 * pause), Instant::now());
    }
    Ok(())
}

/// Submits `script`, prints the job's number, and returns the status of `sbatch`. With `wait` that
/// is the job's own status, and its output is shown.
pub fn run_sbatch(sbatch: &Path, script: &str, logs: &Path, wait: bool) -> Result<u8> {
    let mut command = Command::new(sbatch);
    command.arg("--parsable").args(wait.then_some("--wait"));
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    // A scrontab entry is itself a job, whose memory and task counts the new job would inherit.
    if env::var_os("SLURM_JOB_ID").is_some() {
        let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        for name in names.filter(|name| {
            name.starts_with("SLURM_") && !CONNECTION_VARIABLES.contains(&name.as_str())
        }) {
            command.env_remove(name);
        }
    }
    let mut running = command.spawn().context("cannot start sbatch")?;
    writeln!(running.stdin.take().expect("piped above"), "{script}")?;
    let mut lines = BufReader::new(running.stdout.take().expect("piped above")).lines();
    let number_or_banner = |line: String| {
        let number = job_number(&line);
        if number.is_none() {
            note(line);
        }
        number
    };
    let Some(job) = lines.by_ref().map_while(Result::ok).find_map(number_or_banner) else {
        running.wait()?;
        bail!("sbatch refused the job; `halobench submit --print` shows the script");
    };
    let log = logs.join(format!("slurm-{job}.log"));
    print(job.to_string())?;
    note(format!("submitted job {job}; its output goes to {}", log.display()));
    if wait {
        follow_while_pending(&mut running, job)?;
    }
    let status = running.wait()?.code().unwrap_or(1);
    if wait {
        note(String::from_utf8_lossy(&fs::read(log).unwrap_or_default()).trim_end());
    }
    Ok(status as u8)
}
