//! Ends a launch whose runner and guard were killed together, as by `pkill -9 halobench`.
//!
//! The watcher is a shell, so that a name or a pattern that matches halobench spares it. With the guard
//! gone the launch's processes have no common ancestor, so they are found by a variable that they inherit.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{self, Child, Command, Stdio};

use anyhow::{Context, Result};
use jiff::Timestamp;

pub const MARKER: &str = "HALOBENCH_GUARD";

/// The second `read` returns when the guard is gone. SIGTERM comes first, which lets a launcher stop its
/// daemons on other nodes.
const SCRIPT: &str = r#"
PATH=$PATH:/usr/bin:/bin
read -r mark && ! read -r _ || exit
marked() { grep -lszxF "$mark" /proc/[0-9]*/environ | cut -d/ -f3; }
kill -TERM $(marked)
for second in 1 2 3; do [ -n "$(marked)" ] && sleep 1; done
kill -KILL $(marked)
"#;

/// Dropping it ends the watcher before that does anything.
pub struct Watcher {
    shell: Child,
    /// The value of [`MARKER`] in the processes that it would end.
    pub mark: String,
}

impl Watcher {
    /// It inherits the guard's standard output, and with that the run's lock.
    pub fn start() -> Result<Self> {
        let mark = format!("{}-{}", process::id(), Timestamp::now().as_nanosecond());
        let mut command = Command::new("/bin/sh");
        command.args(["-c", SCRIPT]).current_dir("/").process_group(0);
        let mut shell = command
            .stdin(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .context("cannot start /bin/sh")?;
        writeln!(shell.stdin.as_mut().expect("piped above"), "{MARKER}={mark}")?;
        Ok(Self { shell, mark })
    }

    pub fn pid(&self) -> i32 {
        self.shell.id() as i32
    }
}

impl Drop for Watcher {
    /// A line makes the shell exit. The guard's other thread may be the one that reaps it.
    fn drop(&mut self) {
        self.shell.stdin.take().into_iter().for_each(|mut pipe| drop(writeln!(pipe)));
        drop(self.shell.wait());
    }
}
