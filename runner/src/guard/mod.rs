//! Running a program so that nothing of it outlives the runner.
//!
//! Launchers put their ranks in other process groups and sessions, and a runner that gets SIGKILL
//! can clean up nothing. So each program runs under a guard: a second copy of this binary that
//! adopts every orphan below it and holds the read end of a pipe from the runner. When the program
//! ends, or the pipe closes for whatever reason, the guard ends all its descendants. If the guard
//! itself is killed, the runner adopts those and ends them. If both are killed, a watcher does.

mod descendants;
mod log;
mod shared_memory;
mod stopwatch;
mod watcher;

use std::ffi::OsString;
use std::fs::File;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{ChildStderr, ChildStdin, Command, Stdio};
use std::sync::mpsc::Receiver;
use std::sync::{LazyLock, mpsc};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use anyhow::{Context, Result};
use halobench_results::secrets;
pub use log::{BRACKETED_LABEL, end_of_output, read_log};
use rustix::process::{Pid, WaitOptions, getpid, set_child_subreaper};
use shared_memory::Segments;
pub use stopwatch::Stopwatch;
pub use watcher::MARKER;
use watcher::Watcher;

use crate::exit::Exit;
use crate::output::shell_line;
use crate::signals;

/// How the log begins if the launcher itself could not be started.
pub const CANNOT_START: &str = "cannot start ";
/// A command for a guard to run. It is sent to the guard through the pipe, so that the program's
/// environment variables, such as LD_PRELOAD, do not apply to the guard itself.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Program {
    pub path: PathBuf,
    pub args: Vec<String>,
    /// Changes to the runner's own environment. A value of `None` removes the variable.
    pub env: Vec<(String, Option<String>)>,
    pub folder: Option<PathBuf>,
    /// Whether the runner wants all of the output, through [`Guarded::output`]. The log has only
    /// its beginning and its end.
    pub is_read: bool,
    /// The file into which the guard writes how many seconds the program ran.
    pub wall_time_file: Option<PathBuf>,
    /// Whether only the runner reads the log, which then keeps its secrets.
    pub is_log_private: bool,
}

impl Program {
    /// The command line as it would be typed into a shell, with its secrets masked.
    pub fn line(&self) -> String {
        shell_line(
            [self.path.to_string_lossy().into_owned()]
                .iter()
                .chain(&secrets::mask_words(&self.args)),
        )
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        command.args(&self.args).stdin(Stdio::null());
        for (name, value) in &self.env {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        self.folder.iter().fold(&mut command, Command::current_dir);
        command
    }
}

/// The descendants that the runner had before its first guard, such as a `tee` started by the
/// script that `exec`s it. They belong to no launch, so the cleanup after a killed guard spares
/// them.
static INHERITED: LazyLock<Vec<i32>> =
    LazyLock::new(|| descendants::below(getpid(), &[]).iter().map(|process| process.pid).collect());

/// The runner's handle to a program that runs under a guard. Dropping it ends the program, and
/// waits until all its processes are gone.
pub struct Guarded {
    guard: Pid,
    pipe: Option<ChildStdin>,
    /// The program's whole output, if it `is_read`. It must be read as it comes, or the program
    /// blocks.
    pub output: Option<ChildStderr>,
    ended: Receiver<i32>,
    status: Option<i32>,
}

impl Guarded {
    /// The guard keeps `lock` open, and so locked, until the last process is gone.
    pub fn start(program: &Program, log: &Path, lock: Option<&File>) -> Result<Self> {
        let (inherited, segments) = (LazyLock::force(&INHERITED), Segments::now());
        set_child_subreaper(Some(getpid()))?;
        let held = lock.map(File::try_clone).transpose()?.map_or(Stdio::null(), Stdio::from);
        // The guard is started through /proc, because an upgrade may replace the runner's
        // executable during a long run.
        let mut command = Command::new("/proc/self/exe");
        command.arg0(env::args_os().next().unwrap_or(OsString::from("halobench")));
        command.arg("guard").arg(log).process_group(0);
        let output = if program.is_read { Stdio::piped() } else { Stdio::null() };
        command.stdin(Stdio::piped()).stdout(held).stderr(output);
        let mut guard = command.spawn().context("cannot start a process")?;
        let (mut pipe, output) = (guard.stdin.take().expect("piped above"), guard.stderr.take());
        io::Write::write_all(
            &mut pipe,
            (serde_json::to_string(&(program, secrets::known()))? + "\n").as_bytes(),
        )?;
        let (id, (sender, ended)) = (Pid::from_child(&guard), mpsc::channel());
        thread::spawn(move || {
            let status = guard.wait().ok();
            let signal = status.and_then(|status| status.signal());
            if signal.is_some() {
                descendants::end_all(inherited);
                segments.remove_newer();
            }
            let code = status.and_then(|status| status.code());
            sender.send(code.or(signal.map(|signal| 128 + signal)).unwrap_or(1))
        });
        Ok(Self { guard: id, pipe: Some(pipe), output, ended, status: None })
    }

    /// Whether the program's processes on this host have been stopped, as by SIGSTOP.
    pub fn is_suspended(&self) -> bool {
        descendants::are_suspended(self.guard)
    }

    /// Waits for up to `limit`. If the program has ended, returns its exit status, or 128 plus the
    /// number of the signal that killed it.
    pub fn wait(&mut self, limit: Duration) -> Option<i32> {
        self.status = self.status.or_else(|| self.ended.recv_timeout(limit).ok());
        self.status
    }

    /// Closes the pipe, which makes the guard end the program, and waits for the guard to exit.
    pub fn stop(&mut self) {
        self.pipe = None;
        self.status = self.status.or_else(|| self.ended.recv().ok());
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        self.stop();
    }
}

/// The `main` of the guard process, which runs as the hidden command `halobench guard LOG`.
pub fn run(log_path: &Path) -> Result<Exit> {
    /// The shell's status for a command that cannot be started.
    const NOT_STARTED: u8 = 127;
    signals::watch()?;
    set_child_subreaper(Some(getpid()))?;
    let segments = Segments::now();
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    let (program, known): (Program, Vec<String>) = serde_json::from_str(&line)?;
    known.iter().for_each(|value| secrets::remember(value));
    let watcher = Watcher::start()?;

    let ((output, sink), start) = (io::pipe()?, Instant::now());
    let started =
        program.command().env(MARKER, &watcher.mark).stdout(sink.try_clone()?).stderr(sink).spawn();
    let child = match started {
        Ok(child) => Pid::from_child(&child),
        Err(error) => {
            std::fs::write(
                log_path,
                format!("{CANNOT_START}{}: {error}\n", program.path.display()),
            )?;
            return Ok(Exit::Forwarded(NOT_STARTED));
        }
    };
    let (log_path, (logged, log_done)) = (log_path.to_owned(), mpsc::channel());
    let (unread, is_read, masks) = (output.try_clone()?, program.is_read, !program.is_log_private);
    thread::spawn(move || {
        logged.send(log::capture(output, &log_path, masks, is_read.then(io::stderr)))
    });

    let (sender, ended) = mpsc::channel();
    let pipe_closed = sender.clone();
    thread::spawn(move || {
        pipe_closed.send(io::copy(&mut io::stdin(), &mut io::sink()).map_or(1, |_| 1))
    });
    thread::spawn(move || {
        while let Ok(Some((process, status))) = rustix::process::wait(WaitOptions::empty()) {
            if process == child {
                let seconds = start.elapsed().as_secs_f64().to_string();
                program.wall_time_file.iter().for_each(|path| drop(std::fs::write(path, &seconds)));
                let signalled = status.terminating_signal().map(|signal| 128 + signal);
                let _ = sender.send(status.exit_status().or(signalled).unwrap_or(1));
            }
        }
    });
    let status = loop {
        if let Some(status) = ended
            .recv_timeout(Duration::from_millis(500))
            .ok()
            .or(signals::received().map(|signal| 128 + signal))
        {
            break status;
        }
    };
    descendants::end_all(&[watcher.pid()]);
    if status != 0 {
        segments.remove_newer();
    }
    // The wait for the log is limited, because a process that is not a descendant, such as a shared
    // ssh connection, may keep the output pipe open. It goes on while the pipe holds output that a
    // busy runner has not taken yet.
    for _ in 0..60 {
        let is_done = log_done.recv_timeout(Duration::from_secs(1)).is_ok();
        if is_done || rustix::io::ioctl_fionread(&unread).is_ok_and(|bytes| bytes == 0) {
            break;
        }
    }
    Ok(Exit::Forwarded(status as u8))
}
