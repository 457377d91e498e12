//! Keeps two writers apart where one cannot see the other's locks.
//!
//! On Lustre with `localflock`, on NFS with `nolock` and on BeeGFS, a lock holds only within its
//! node. SQLite on another node would write at the same time, and roll back a live writer's journal as
//! if that had crashed. So each writer keeps an empty file beside the database, which it locks and
//! touches every few seconds. A file that is locked belongs to a writer that SQLite sees too. One that
//! is not belongs to a writer that is dead, or hidden.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, SystemTime};
use std::{process, thread};

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use procfs::process::Process;
use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::io::Errno;

use super::snapshot::journal_of;

const HEARTBEAT: Duration = Duration::from_secs(2);
/// A writer on another host is watched for this many heartbeats to see whether it is alive.
const WATCHED_BEATS: u32 = 3;
/// Where locks are known to be hidden, a silent writer may only be suspended. It is taken for dead
/// after this long, and never while it may be within a transaction.
const PRESUMED_DEAD: Duration = Duration::from_secs(600);

/// How far the file locks that SQLite uses can be relied on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Locking {
    Required,
    /// The file system is known to keep locks within one node.
    WithinNode,
    /// No locks are taken, because the file system has none.
    Off,
}

fn own_host() -> String {
    rustix::system::uname().nodename().to_string_lossy().replace('/', "_")
}

/// Names a live process of this host. Its start time tells it from a later one with the same number.
fn process_name(pid: i32) -> Option<String> {
    let stat = Process::new(pid).and_then(|process| process.stat()).ok()?;
    (stat.state != 'Z').then(|| format!("{pid}-{}", stat.starttime))
}

fn name_prefix(database: &Path) -> String {
    format!(".{}.writer.", database.file_name().unwrap_or_default().to_string_lossy())
}

/// Another process's claim, whose lock this process does not see.
struct Unlocked {
    path: PathBuf,
    process: String,
    host: String,
}

impl Unlocked {
    fn beside(database: &Path) -> Vec<Self> {
        let prefix = name_prefix(database);
        let other = |entry: fs::DirEntry| {
            let name = entry.file_name().into_string().ok()?;
            let (process, host) = name.strip_prefix(&prefix)?.split_once('.')?;
            let claim = Self { path: entry.path(), process: process.into(), host: host.into() };
            // Closing the file of this process's own claim would drop its lock.
            if claim.host == own_host() && claim.pid() == Some(process::id() as i32) {
                return None;
            }
            let lock =
                fcntl_lock(File::open(&claim.path).ok()?, FlockOperation::NonBlockingLockShared);
            (!matches!(lock, Err(Errno::AGAIN | Errno::ACCESS))).then_some(claim)
        };
        let entries = database.parent().map(fs::read_dir).into_iter().flatten().flatten();
        entries.flatten().filter_map(other).collect()
    }

    fn pid(&self) -> Option<i32> {
        self.process.split('-').next()?.parse().ok()
    }

    /// Whether it is alive, if it is on this host.
    fn is_alive_here(&self) -> Option<bool> {
        (self.host == own_host())
            .then(|| self.pid().and_then(process_name).as_ref() == Some(&self.process))
    }

    /// None if the writer has finished. NFS asks its server for the time only when a file is opened.
    fn last_beat(&self) -> Option<SystemTime> {
        File::open(&self.path).and_then(|file| file.metadata()?.modified()).ok()
    }

    fn may_be_alive(&self, database: &Path, locking: Locking) -> bool {
        self.is_alive_here().unwrap_or_else(|| {
            let first = self.last_beat();
            let is_recent =
                first.is_some_and(|beat| beat.elapsed().unwrap_or_default() < PRESUMED_DEAD);
            if is_recent {
                thread::sleep(WATCHED_BEATS * HEARTBEAT);
            }
            let may_be_suspended =
                locking != Locking::Required && (is_recent || journal_of(database).exists());
            self.last_beat().is_some_and(|beat| Some(beat) != first || may_be_suspended)
        })
    }
}

/// Whether a writer may be at work whose locks this process cannot see.
pub fn may_have_hidden_writer(database: &Path) -> bool {
    Unlocked::beside(database).iter().any(|claim| claim.is_alive_here() != Some(false))
}

/// This process's claim to write to a database. Dropping it gives that up.
pub struct Claim {
    database: PathBuf,
    locking: Locking,
    /// The claim's file, and the channel whose closing ends its heartbeat. There is none on a disk
    /// that is too full even for an empty file, where removing data must still work.
    file: Option<(PathBuf, Sender<()>)>,
}

fn create_and_keep_alive(path: &Path) -> std::io::Result<Sender<()>> {
    let file = File::create(path)?;
    // Where this fails, the heartbeat alone shows that the writer is alive.
    let _ = fcntl_lock(&file, FlockOperation::LockExclusive);
    let (alive, ended) = mpsc::channel();
    thread::spawn(move || {
        while ended.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout) {
            let _ = file.set_modified(SystemTime::now());
        }
    });
    Ok(alive)
}

impl Claim {
    /// Fails if another writer may be at work that SQLite's locks would not keep apart from this one.
    pub fn take(database: &Path, locking: Locking) -> Result<Self> {
        let own = process_name(process::id() as i32).unwrap_or(process::id().to_string());
        let path =
            database.with_file_name(format!("{}{own}.{}", name_prefix(database), own_host()));
        // The own claim is made first, so that of two writers that begin together, at least one sees the other.
        let file = match create_and_keep_alive(&path) {
            Err(error)
                if matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded) =>
            {
                None
            }
            made => Some((path, made.context("its folder cannot be written")?)),
        };
        let claim = Self { database: database.to_owned(), locking, file };
        // A claim that was only just made gets a moment to be locked.
        if may_have_hidden_writer(database) {
            thread::sleep(Duration::from_millis(200));
        }
        let (alive, dead): (Vec<_>, Vec<_>) = Unlocked::beside(database)
            .into_iter()
            .partition(|other| other.may_be_alive(database, locking));
        dead.iter().for_each(|other| drop(fs::remove_file(&other.path)));
        if alive.is_empty() {
            return Ok(claim);
        }
        bail!(
            "a halobench on {} may be writing to it, and this file system does not share its locks. Wait for that job, or give each \
             job a database of its own and join them with `halobench merge`. If it is certainly gone, remove {}",
            alive.iter().map(|other| &other.host).unique().join(" and "),
            alive.iter().map(|other| other.path.display()).join(" and ")
        )
    }

    /// Takes the claim again if another writer has removed it, while this process was suspended.
    pub fn renew(&mut self) -> Result<()> {
        if self.file.take_if(|(path, _)| !path.exists()).is_some() {
            *self = Self::take(&self.database, self.locking)?;
        }
        Ok(())
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.file.iter().for_each(|(path, _)| drop(fs::remove_file(path)));
    }
}
