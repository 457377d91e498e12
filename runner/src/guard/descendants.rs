//! Signal, grace, kill: for every process below this one.

use std::collections::HashMap;
use std::time::{Duration, Instant};
use std::{fs, thread};

use rustix::process::{Pid, Signal, getpid, kill_process};

/// Long enough for a launcher to tell its daemons on other nodes.
const GRACE: Duration = Duration::from_millis(2500);
/// A process stuck in the kernel, on a dead file server say, does not even yield to SIGKILL.
const LAST_WAIT: Duration = Duration::from_secs(10);

fn descendants() -> Vec<Pid> {
    let mut children: HashMap<i32, Vec<i32>> = HashMap::new();
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let family = || {
            let process = entry.file_name().to_str()?.parse().ok()?;
            let status = fs::read(entry.path().join("stat")).ok()?;
            // The name in brackets may hold anything; the state and the parent follow it.
            let parent = String::from_utf8_lossy(&status)
                .rsplit_once(')')?
                .1
                .split_whitespace()
                .nth(1)?
                .parse()
                .ok()?;
            Some((parent, process))
        };
        if let Some((parent, process)) = family() {
            children.entry(parent).or_default().push(process);
        }
    }
    let (mut found, mut next) = (vec![getpid().as_raw_pid()], 0);
    while let Some(&parent) = found.get(next) {
        found.extend(children.remove(&parent).unwrap_or_default());
        next += 1;
    }
    found[1..].iter().copied().filter_map(Pid::from_raw).collect()
}

pub fn end_all() {
    let (start, mut signal) = (Instant::now(), Some(Signal::TERM));
    loop {
        let left = descendants();
        if left.is_empty() || start.elapsed() > GRACE + LAST_WAIT {
            return;
        }
        if let Some(signal) = signal.take().or((start.elapsed() > GRACE).then_some(Signal::KILL)) {
            // One that has just ended cannot be signalled, which is as good.
            for process in left {
                let _ = kill_process(process, signal);
            }
        }
        thread::sleep(Duration::from_millis(20));
    }
}
