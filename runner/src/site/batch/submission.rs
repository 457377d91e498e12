//! Hands a batch script to the scheduler, and follows the job.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, bail};

use super::scheduler::{BatchScheduler, JobState};
use super::table::Job;
use crate::output::{note, print};

/// The longest pause between two questions to the scheduler, which serves the whole cluster.
const MAX_PAUSE: Duration = Duration::from_secs(60);

/// Says why the job waits, each time that changes, until it starts or the submit program ends.
fn follow_while_pending(
    scheduler: &dyn BatchScheduler,
    submitter: &mut Child,
    job: &str,
) -> Result<()> {
    let (mut said, mut pause, mut asked) = (String::new(), Duration::from_secs(2), Instant::now());
    while submitter.try_wait()?.is_none() {
        thread::sleep(Duration::from_millis(100));
        if asked.elapsed() < pause {
            continue;
        }
        match scheduler.state(job) {
            Some(JobState::Pending(reason)) if reason != said => {
                note(format!("job {job} is pending: {reason}"));
                said = reason;
            }
            Some(JobState::Started(state)) => {
                note(format!("job {job} is {state}"));
                break;
            }
            _ => {}
        }
        (pause, asked) = (MAX_PAUSE.min(2 * pause), Instant::now());
    }
    Ok(())
}

/// Submits `script` and prints the job's id. Returns the job and the status of the submit program,
/// which with `wait` ends when the job does. The job's output is then shown.
pub fn submit_script(
    scheduler: &'static dyn BatchScheduler,
    script: &str,
    logs: &Path,
    wait: bool,
) -> Result<(Job, u8)> {
    let program = scheduler.names().submit_program;
    let mut command = Command::new(program);
    scheduler.prepare_submission(command.stdin(Stdio::piped()).stdout(Stdio::piped()), wait);
    let mut running = command.spawn().with_context(|| format!("cannot start {program}"))?;
    // A program that does not read its script gives no id either, which is reported below.
    drop(writeln!(running.stdin.take().expect("piped above"), "{script}"));
    let mut lines = BufReader::new(running.stdout.take().expect("piped above")).lines();
    // Sites' plugins print other lines before the id.
    let id_or_banner = |line: String| {
        let id = scheduler.job_id(&line).map(String::from);
        if id.is_none() {
            note(line);
        }
        id
    };
    let Some(id) = lines.by_ref().map_while(Result::ok).find_map(id_or_banner) else {
        running.wait()?;
        bail!("{program} refused the job; `halobench submit --print` shows the script");
    };
    let job = Job { scheduler, id };
    let log = logs.join(job.log_name());
    print(&job.id)?;
    note(format!("submitted job {}; its output goes to {}", job.id, log.display()));
    if wait {
        follow_while_pending(scheduler, &mut running, &job.id)?;
    }
    let status = running.wait()?.code().unwrap_or(1);
    if wait {
        note(String::from_utf8_lossy(&fs::read(log).unwrap_or_default()).trim_end());
    }
    Ok((job, status as u8))
}
