//! Reads from NCCL's own log which of its transports it has connected. The kernel's counters show a
//! fallback to sockets, but not one from a direct link between GPUs to the host's memory.

use std::collections::BTreeSet;
use std::env;
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::sync::OnceLock;

use rustix::fs::{MemfdFlags, memfd_create};

/// The variables that [`keep_log`] sets.
const VARIABLES: [&str; 2] = ["NCCL_DEBUG", "NCCL_DEBUG_FILE"];

static LOG: OnceLock<File> = OnceLock::new();

fn path(log: &File) -> String {
    format!("/proc/self/fd/{}", log.as_raw_fd())
}

/// Has NCCL log into memory, unless the user wants its log. Call this before any thread is started.
pub fn keep_log() {
    let is_wanted = VARIABLES.iter().any(|name| env::var_os(name).is_some());
    let Some(log) = memfd_create("nccl-log", MemfdFlags::CLOEXEC).ok().filter(|_| !is_wanted)
    else {
        return;
    };
    let log = LOG.get_or_init(|| log.into());
    for (name, value) in VARIABLES.into_iter().zip(["INFO".into(), path(log)]) {
        // SAFETY: no other thread exists yet, so none reads the environment.
        unsafe { env::set_var(name, value) };
    }
}

/// Whether [`keep_log`] has set the variable `name`.
pub fn is_for_log(name: &str) -> bool {
    LOG.get().is_some() && VARIABLES.contains(&name)
}

/// A connection's line ends in something like `via NET/IB/0/GDRDMA`, whose numbers are those of adapters.
fn transports_in(log: &str) -> BTreeSet<String> {
    let way = |line: &str| {
        let word =
            line.split_once("Channel ")?.1.split_once(" via ")?.1.split_whitespace().next()?;
        let parts =
            word.split('/').filter(|part| !part.starts_with(|first: char| first.is_ascii_digit()));
        Some(Vec::from_iter(parts).join("/"))
    };
    log.lines().filter_map(way).collect()
}

/// The transports that this rank has connected so far, such as `P2P/CUMEM` or `NET/Socket`.
pub fn transports() -> BTreeSet<String> {
    transports_in(&LOG.get().and_then(|log| fs::read_to_string(path(log)).ok()).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_transport_is_named_once_without_its_adapter() {
        let log = "n1:7:7 [0] NCCL INFO Channel 00/0 : 0[0] -> 1[1] via P2P/CUMEM
n1:7:7 [0] NCCL INFO Channel 00/0 : 0[0] -> 8[0] [send] via NET/IB/0/GDRDMA
n1:7:7 [0] NCCL INFO Channel 01/0 : 0[0] -> 8[0] [send] via NET/IB/1/GDRDMA
n1:7:7 [0] NCCL INFO Connected via nothing";
        assert_eq!(Vec::from_iter(super::transports_in(log)), ["NET/IB/GDRDMA", "P2P/CUMEM"]);
    }
}
