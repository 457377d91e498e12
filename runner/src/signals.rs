//! Requests to stop. They are noted, and acted on where the work can end cleanly.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use procfs::process::Process;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};

static RECEIVED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

pub fn watch() -> Result<()> {
    // A hang-up that was ignored on entry means `nohup`, and stays ignored.
    let ignored = Process::myself().and_then(|own| own.status()).map_or(0, |status| status.sigign);
    let hang_up = (ignored & 1 << (SIGHUP - 1) == 0).then_some(SIGHUP);
    for signal in [SIGINT, SIGTERM].into_iter().chain(hang_up) {
        signal_hook::flag::register_usize(signal, Arc::clone(&RECEIVED), signal as usize)?;
    }
    // A file size limit is then an error with a message, as a full disk is.
    signal_hook::flag::register(SIGXFSZ, Arc::default())?;
    Ok(())
}

pub fn received() -> Option<i32> {
    Some(RECEIVED.load(Ordering::Relaxed) as i32).filter(|&signal| signal != 0)
}
