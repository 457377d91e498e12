//! Opens a database: checks that it is halobench's and that it can be locked, and migrates it to
//! the current format.
//!
//! The database uses SQLite's default rollback journal. It never uses WAL, which needs shared
//! memory that NFS and Lustre do not provide.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use halobench_model::Parameters;
use rusqlite::backup::Backup;
use rusqlite::{Connection, ErrorCode, MAIN_DB, OpenFlags, TransactionBehavior};
use rusqlite_migration::{M, Migrations};
use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::io::Errno;

use super::cases::{add_key_columns, keys_missing_from};

/// SQLite's `application_id` for a halobench database: "HALB" in ASCII. The first migration sets
/// it.
const APPLICATION_ID: i64 = 0x4841_4C42;
const MIGRATIONS: &[M] = &[
    M::up(include_str!("../../migrations/001_initial.sql")),
    M::up(include_str!("../../migrations/002_pages_and_disturbances.sql")),
    M::up(include_str!("../../migrations/003_static_messages.sql")),
];
const BUSY_TIMEOUT: Duration = Duration::from_secs(600);

/// Whether SQLite uses file locks, which some file systems do not support.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Locking {
    Required,
    /// No locks are taken. The user guarantees that no other process has the file open.
    Off,
}

/// An open results database, with caches of the cases that have been read or written.
pub struct Database {
    pub(super) connection: Connection,
    path: PathBuf,
    pub(super) cases: RefCell<HashMap<i64, Rc<Parameters>>>,
    pub(super) case_ids: HashMap<Parameters, i64>,
}

impl Database {
    /// Opens the database at `path`, making it if there is none.
    pub fn create(path: &Path, locking: Locking) -> Result<Self> {
        if !path.exists() {
            let created = File::options().append(true).create(true).open(path);
            created.with_context(|| format!("cannot create the database {}", path.display()))?;
        }
        Self::open(path, locking)
    }

    /// Opens the database at `path`, and brings it up to date.
    pub fn open(path: &Path, locking: Locking) -> Result<Self> {
        Self::open_existing(path, locking, true)
    }

    /// Opens the database for reading without migrating the file, so that an older release can
    /// still open it. A file in an older format is read through a temporary, migrated copy.
    pub fn open_unchanged(path: &Path, locking: Locking) -> Result<Self> {
        Self::open_existing(path, locking, false)
    }

    fn open_existing(path: &Path, locking: Locking, may_migrate: bool) -> Result<Self> {
        ensure!(
            path.exists(),
            "there is no database at {}; run a suite first, or name another with --out or --db",
            path.display()
        );
        Self::connect(path, locking, may_migrate)
            .with_context(|| format!("cannot use the database {}", path.display()))
    }

    fn connect(path: &Path, locking: Locking, may_migrate: bool) -> Result<Self> {
        ensure!(path.is_file(), "it is not a file");
        let vfs = match locking {
            Locking::Required => require_locks(path).map(|()| "unix")?,
            Locking::Off => "unix-none",
        };
        // Even readers open the file for writing, because only a writable connection can roll back
        // a transaction that a killed run left unfinished.
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let mut connection =
            Connection::open_with_flags_and_vfs(std::path::absolute(path)?, flags, vfs)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        // Transactions take the write lock at the start. One that began by reading would fail at
        // once, instead of waiting, if another process wrote first.
        connection.set_transaction_behavior(TransactionBehavior::Immediate);
        let is_old = format_of(&connection)? < MIGRATIONS.len()
            || !keys_missing_from(&connection, "results")?.is_empty();
        if is_old && (!may_migrate || connection.is_readonly(MAIN_DB)?) {
            connection = migrated_copy(&connection)?;
        } else if is_old {
            migrate(&mut connection)?;
        }
        connection.pragma_update(None, "foreign_keys", true)?;
        Ok(Self {
            connection,
            path: path.to_owned(),
            cases: RefCell::default(),
            case_ids: HashMap::new(),
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Sets SQLite's busy handler. While the database is locked, `retry` is called with the number
    /// of attempts so far, and returns whether to keep waiting.
    pub fn when_busy(&mut self, retry: fn(i32) -> bool) -> Result<()> {
        Ok(self.connection.busy_handler(Some(retry))?)
    }
}

fn migrate(connection: &mut Connection) -> Result<()> {
    let migrated = Migrations::from_slice(MIGRATIONS).to_latest(connection);
    // A failure is harmless if another process has migrated the database in the meantime.
    if format_of(connection)? < MIGRATIONS.len() {
        migrated?;
    }
    add_key_columns(connection)
}

/// A temporary copy in the latest format. It refuses writes, which would be lost with it.
fn migrated_copy(original: &Connection) -> Result<Connection> {
    let mut copy = Connection::open("")?;
    let pause_when_busy = Duration::from_millis(20);
    Backup::new(original, &mut copy)?.run_to_completion(i32::MAX, pause_when_busy, None)?;
    migrate(&mut copy)?;
    copy.pragma_update(None, "query_only", true)?;
    Ok(copy)
}

/// Fails if the file system does not support locks. SQLite would mistake that for a busy database
/// and keep waiting.
fn require_locks(path: &Path) -> Result<()> {
    match fcntl_lock(File::open(path)?, FlockOperation::NonBlockingLockShared) {
        Ok(()) | Err(Errno::AGAIN | Errno::ACCESS) => Ok(()),
        Err(error) => bail!(
            "locking does not work on its file system ({error}). Give each job a database of its own, \
             on a local disk or with --no-locking, and join them with `halobench merge`"
        ),
    }
}

/// The database's format, which is the number of migrations applied to it, or 0 if it is empty.
/// This function writes nothing.
fn format_of(connection: &Connection) -> Result<usize> {
    let foreign = || anyhow!("it is not a halobench database, and was left as it is");
    let query = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                 FROM pragma_application_id, pragma_user_version";
    let header = connection.query_row(query, [], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)));
    match header {
        Ok((0, 0_u32, 0_u32)) => Ok(0),
        Ok((APPLICATION_ID, format, _)) if format as usize <= MIGRATIONS.len() => {
            Ok(format as usize)
        }
        Ok((APPLICATION_ID, format, _)) => bail!(
            "a newer halobench wrote it (format {format}; this release reads up to {}), and it was left as it is",
            MIGRATIONS.len()
        ),
        Ok(_) => Err(foreign()),
        Err(error) if error.sqlite_error_code() == Some(ErrorCode::NotADatabase) => Err(foreign()),
        Err(error) => Err(error.into()),
    }
}
