//! What halobench needs of a batch scheduler.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::exit::bad_input;
use crate::site::nodes::Nodes;
use crate::yaml::{Field, Fields};

/// What the site file asks of a batch scheduler.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BatchOptions {
    /// The words of the submit program's options.
    pub options: Vec<String>,
    /// Resources to add to each chunk of PBS's `select`.
    pub chunk: Option<String>,
}

/// The smallest allocation that every launch of a run fits in, and what else its job needs.
pub struct JobRequest<'a> {
    pub name: String,
    pub logs: &'a Path,
    pub ranks: usize,
    /// The fewest cores that any case gives a rank. In `ranks` and `nodes`, a rank with more counts as
    /// several.
    pub cores_per_rank: usize,
    /// The nodes and the ranks on each, if any case names its nodes.
    pub nodes: Option<(usize, usize)>,
    /// With `repeats: auto`: the budget, and the time to ask for if the site's limit is less.
    pub time: Option<(Duration, Duration)>,
    pub oversubscribe: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum JobState {
    /// With the scheduler's reason.
    Pending(String),
    Suspended,
    /// Running or later, in the scheduler's own word.
    Started(String),
}

pub struct Names {
    pub scheduler: &'static str,
    /// Its section of the site file, and the fields of that.
    pub section: Field,
    pub fields: &'static [Field],
    pub submit_program: &'static str,
    /// The variable that holds the id of the current job.
    pub job_variable: &'static str,
    /// Parts of the options that ask for GPUs, and an example from a site file.
    pub gpu_options: (&'static [&'static str], &'static str),
    pub time_limit_is_near: &'static str,
}

pub trait BatchScheduler: Sync {
    fn names(&self) -> Names;
    /// Reads this scheduler's section of the site file.
    fn read_options(&self, section: &Fields) -> Result<BatchOptions>;
    /// A name that is the same on every node of the cluster.
    fn cluster_name(&self) -> Option<String>;

    /// The lines of a batch script between its first line and its commands.
    fn script_header(&self, request: &JobRequest, given: &BatchOptions) -> Result<String>;
    /// Makes the submit program print the job's id and, with `wait`, exit as the job does.
    fn prepare_submission(&self, command: &mut Command, wait: bool);
    /// The job's id, if this line of the submit program's output has it.
    fn job_id<'a>(&self, line: &'a str) -> Option<&'a str>;

    /// The nodes of the current job.
    fn nodes(&self) -> Option<Nodes>;
    /// The current job's hosts, where a launcher may not find them by itself.
    fn node_file(&self) -> Option<PathBuf> {
        None
    }
    fn state(&self, job: &str) -> Option<JobState>;
    /// How a job that has ended did so, in the scheduler's words.
    fn ending(&self, job: &str) -> Option<String>;
    fn time_left(&self, job: &str) -> Option<Duration>;
    fn was_requeued(&self, job: &str) -> bool;
}

/// Runs one of the scheduler's tools and returns its output. It has a timeout, because these tools block
/// while the scheduler's server is down.
pub fn ask(program: &str, arguments: &[&str]) -> Option<String> {
    const PATIENCE: Duration = Duration::from_secs(15);
    let mut command = Command::new(program);
    command.args(arguments).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let (mut tool, (sender, answered)) = (command.spawn().ok()?, mpsc::channel());
    let (mut output, mut bytes) = (tool.stdout.take().expect("piped above"), Vec::new());
    thread::spawn(move || sender.send(output.read_to_end(&mut bytes).map(|_| bytes)));
    let answer = answered.recv_timeout(PATIENCE);
    drop((tool.kill(), tool.wait()));
    Some(String::from_utf8_lossy(&answer.ok()?.ok()?).trim().to_owned())
}

/// The value of `name` in lines of `name = value`, which may have comments after a `#`.
pub fn setting<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let mut pairs = text.lines().filter_map(|line| line.split('#').next()?.split_once('='));
    pairs.find(|(key, _)| key.trim().eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
}

/// Reads `[days-][[hours:]minutes:]seconds`.
pub fn clock_duration(text: &str) -> Option<Duration> {
    let (days, clock) = text.split_once('-').unwrap_or(("0", text));
    let add = |sum: u64, part: &str| sum.checked_mul(60)?.checked_add(part.parse().ok()?);
    let seconds = clock.split(':').try_fold(0, add)?;
    Some(Duration::from_secs(days.parse::<u64>().ok()?.checked_mul(86_400)?.checked_add(seconds)?))
}

pub fn as_time_limit(time: Duration) -> String {
    let minutes = time.as_secs().div_ceil(60);
    format!("{:02}:{:02}:00", minutes / 60, minutes % 60)
}

/// Quotes one word of a directive. Schedulers parse those by their own rules, not the shell's.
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

/// A line for each option, which begins with `prefix` and has the option's values after it.
pub fn directives(prefix: &str, options: &[String]) -> Result<String> {
    let piece = |option: &String| {
        let before = if option.starts_with('-') { format!("\n{prefix} ") } else { " ".into() };
        Ok(before + &directive_word(option)?)
    };
    options.iter().map(piece).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn reads_the_times_that_schedulers_print() {
        let seconds = |text| super::clock_duration(text).map(|time| time.as_secs());
        assert_eq!(
            ["0:59", "1:02:03", "2-00:00:01", "120:00:00", "UNLIMITED", ""].map(seconds),
            [Some(59), Some(3723), Some(172_801), Some(432_000), None, None]
        );
    }
}
