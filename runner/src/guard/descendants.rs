//! Finds the descendants of a process, tells whether they are suspended, and ends them.

use std::collections::HashMap;
use std::thread;
use std::time::{Duration, Instant};

use procfs::process::{Stat, all_processes};
use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, waitpid};

/// The time between SIGTERM and SIGKILL. It lets a launcher stop its daemons on other nodes.
const GRACE: Duration = Duration::from_millis(2500);
/// How long to wait after SIGKILL before giving up. A process that is stuck in the kernel, for
/// example on a dead file server, does not end even then.
const LAST_WAIT: Duration = Duration::from_secs(10);

/// All descendants of `root`, except the processes in `spared` and their descendants.
pub fn below(root: Pid, spared: &[i32]) -> Vec<Stat> {
    let mut children: HashMap<i32, Vec<Stat>> = HashMap::new();
    for process in all_processes().into_iter().flatten().flat_map(|process| process?.stat()) {
        if !spared.contains(&process.pid) {
            children.entry(process.ppid).or_default().push(process);
        }
    }
    let (mut found, mut next) = (children.remove(&root.as_raw_pid()).unwrap_or_default(), 0);
    while let Some(parent) = found.get(next).map(|process| process.pid) {
        found.extend(children.remove(&parent).unwrap_or_default());
        next += 1;
    }
    found
}

/// Whether some descendant of `root` is stopped and none is running. If one rank is stopped and the
/// others spin waiting for it, the launch counts as hung, not as suspended.
pub fn are_suspended(root: Pid) -> bool {
    let states = Vec::from_iter(below(root, &[]).iter().map(|process| process.state));
    states.contains(&'T') && !states.contains(&'R')
}

/// Ends all descendants of this process, except those in `spared` and their descendants. They get
/// SIGTERM first, and SIGKILL after the grace period.
pub fn end_all(spared: &[i32]) {
    let (start, mut signal) = (Instant::now(), Some(Signal::TERM));
    loop {
        let left = below(getpid(), spared);
        if left.is_empty() || start.elapsed() > GRACE + LAST_WAIT {
            return;
        }
        let signal = signal.take().or((start.elapsed() > GRACE).then_some(Signal::KILL));
        // Errors are ignored: a process that has just ended cannot be signalled or reaped.
        for process in left.iter().filter_map(|process| Pid::from_raw(process.pid)) {
            let _ = signal.map(|signal| kill_process(process, signal));
            let _ = waitpid(Some(process), WaitOptions::NOHANG);
        }
        thread::sleep(Duration::from_millis(20));
    }
}
