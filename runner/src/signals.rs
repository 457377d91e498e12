//! Signals that ask the program to stop. The handlers only record the signal; long-running loops
//! poll `received` and stop at a point where they can end cleanly.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use procfs::process::Process;
use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGTERM, SIGXFSZ};

static RECEIVED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);
static CONTINUED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

pub fn watch() -> Result<()> {
    // If SIGHUP is already ignored, the program was started under `nohup`, so it stays ignored.
    let ignored = Process::myself().and_then(|own| own.status()).map_or(0, |status| status.sigign);
    let hang_up = (ignored & 1 << (SIGHUP - 1) == 0).then_some(SIGHUP);
    for signal in [SIGINT, SIGTERM].into_iter().chain(hang_up) {
        signal_hook::flag::register_usize(signal, Arc::clone(&RECEIVED), signal as usize)?;
    }
    signal_hook::flag::register(SIGCONT, Arc::clone(&CONTINUED))?;
    // With SIGXFSZ caught, a write past the file size limit fails with an error message, as it does
    // on a full disk, instead of killing the process.
    signal_hook::flag::register(SIGXFSZ, Arc::default())?;
    Ok(())
}

pub fn received() -> Option<i32> {
    Some(RECEIVED.load(Ordering::Relaxed) as i32).filter(|&signal| signal != 0)
}

/// Whether this process was suspended and continued since the last call.
pub fn take_continued() -> bool {
    CONTINUED.swap(false, Ordering::Relaxed)
}
