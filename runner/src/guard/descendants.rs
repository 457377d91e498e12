//! The processes below one process: whether they are suspended, and ending them all.

use std::collections::HashMap;
use std::thread;
use std::time::{Duration, Instant};

use procfs::process::{Stat, all_processes};
use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, waitpid};

/// Long enough for a launcher to tell its daemons on other nodes.
const GRACE: Duration = Duration::from_millis(2500);
/// A process stuck in the kernel, on a dead file server say, does not even yield to SIGKILL.
const LAST_WAIT: Duration = Duration::from_secs(10);

/// Every process below `root`, but for the children in `spared` and all below them.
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

/// Whether some process below `root` is stopped and none is at work. Ranks that spin while they
/// wait for one stopped rank are hung, not suspended.
pub fn are_suspended(root: Pid) -> bool {
    let states = Vec::from_iter(below(root, &[]).iter().map(|process| process.state));
    states.contains(&'T') && !states.contains(&'R')
}

/// Signal, grace, kill: for every process below this one, but for `spared`.
pub fn end_all(spared: &[i32]) {
    let (start, mut signal) = (Instant::now(), Some(Signal::TERM));
    loop {
        let left = below(getpid(), spared);
        if left.is_empty() || start.elapsed() > GRACE + LAST_WAIT {
            return;
        }
        let signal = signal.take().or((start.elapsed() > GRACE).then_some(Signal::KILL));
        // One that has just ended can be neither signalled nor reaped, which is as good.
        for process in left.iter().filter_map(|process| Pid::from_raw(process.pid)) {
            let _ = signal.map(|signal| kill_process(process, signal));
            let _ = waitpid(Some(process), WaitOptions::NOHANG);
        }
        thread::sleep(Duration::from_millis(20));
    }
}
