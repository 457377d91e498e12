//! Opens a database, for reading or for writing. A reader never changes the file.
//!
//! The database uses SQLite's default rollback journal. It never uses WAL, which needs shared
//! memory that NFS and Lustre do not provide.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use halobench_model::Parameters;
use rusqlite::{Connection, MAIN_DB, OpenFlags, TransactionBehavior, ffi};
use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::io::Errno;

use super::Filter;
use super::claim::{Claim, Locking, may_have_hidden_writer};
use super::migration::{self, FORMAT, format_of, is_current, migrate};
use super::snapshot;

/// How a process shares a database, and how it speaks to its user meanwhile.
#[derive(Clone, Copy)]
pub struct Access {
    pub locking: Locking,
    /// While the database is locked, this is called with the number of attempts so far. It pauses, and
    /// returns whether to try again.
    pub when_busy: fn(i32) -> bool,
    pub say: fn(&str),
}

impl Access {
    /// For a file that no other process knows of.
    pub const PRIVATE: Self = Self { locking: Locking::Off, when_busy: |_| false, say: |_| () };
}

/// The value of an entry of the provenance, if a launch has it.
type Fact = Option<Rc<str>>;

/// An open results database, with caches of what has been read or written.
pub struct Database {
    pub(super) connection: Connection,
    /// A writer has one. It is given up only after the connection above has been closed.
    pub(super) claim: Option<Claim>,
    path: PathBuf,
    pub(super) cases: RefCell<HashMap<i64, Rc<Parameters>>>,
    pub(super) case_ids: HashMap<Parameters, i64>,
    pub(super) facts: RefCell<HashMap<(i64, &'static str), Fact>>,
    /// The rows that it gives as a `Dataset`. At first those are all.
    pub selection: Filter,
}

fn has_unfinished_transaction(error: &anyhow::Error) -> bool {
    let code = error.downcast_ref::<rusqlite::Error>().and_then(rusqlite::Error::sqlite_error);
    code.is_some_and(|code| code.extended_code == ffi::SQLITE_READONLY_ROLLBACK)
}

/// What to do about an error whose text from SQLite would not tell.
pub fn advice_on(error: &anyhow::Error) -> Option<&'static str> {
    has_unfinished_transaction(error).then_some(
        "while the database was being read, a writer was killed, or one began whose locks cannot be seen here. Nothing was changed; try again",
    )
}

fn connect(path: &Path, access: Access, flags: OpenFlags) -> Result<Connection> {
    let vfs = match access.locking {
        Locking::Off => "unix-none",
        _ => require_locks(path).map(|()| "unix")?,
    };
    let mut connection =
        Connection::open_with_flags_and_vfs(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX, vfs)?;
    connection.busy_handler(Some(access.when_busy))?;
    // Transactions take the write lock at the start. One that began by reading would fail at
    // once, instead of waiting, if another process wrote first.
    connection.set_transaction_behavior(TransactionBehavior::Immediate);
    Ok(connection)
}

/// Brings a temporary copy up to date. It then refuses writes, which would be lost with it.
fn prepare_copy(copy: &mut Connection) -> Result<()> {
    if !is_current(copy)? {
        migrate(copy)?;
    }
    Ok(copy.pragma_update(None, "query_only", true)?)
}

fn connect_to_read(path: &Path, access: Access) -> Result<Connection> {
    if access.locking != Locking::WithinNode && !may_have_hidden_writer(path) {
        let original = connect(path, access, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        match is_current(&original) {
            Ok(true) => return Ok(original),
            Ok(false) => {
                let mut copy = Connection::open("")?;
                migration::copy(&original, &mut copy)?;
                return prepare_copy(&mut copy).map(|()| copy);
            }
            Err(error) if has_unfinished_transaction(&error) => {}
            Err(error) => return Err(error),
        }
    }
    snapshot::open_copy(path, prepare_copy)
}

impl Database {
    /// `open` gets the file's real path, beside which its journal and its claims lie.
    fn with(
        path: &Path,
        open: impl FnOnce(&Path) -> Result<(Connection, Option<Claim>)>,
    ) -> Result<Self> {
        ensure!(
            path.exists(),
            "there is no database at {}; run a suite first, or name another with --out or --db",
            path.display()
        );
        let attempt = || {
            ensure!(path.is_file(), "it is not a file");
            open(&path.canonicalize()?)
        };
        let (connection, claim) =
            attempt().with_context(|| format!("cannot use the database {}", path.display()))?;
        let (cases, case_ids, facts, selection) = Default::default();
        Ok(Self { connection, claim, path: path.to_owned(), cases, case_ids, facts, selection })
    }

    /// Opens the database at `path` for reading. One in an older format, or with a journal that may be
    /// a live writer's, is read from a temporary copy.
    pub fn read(path: &Path, access: Access) -> Result<Self> {
        Self::with(path, |path| Ok((connect_to_read(path, access)?, None)))
    }

    /// Opens the database at `path` for writing, and lets `prepare` see to its format.
    pub(super) fn for_writing(
        path: &Path,
        access: Access,
        prepare: impl FnOnce(&mut Connection, &Path) -> Result<()>,
    ) -> Result<Self> {
        Self::with(path, |path| {
            // Connecting reads nothing yet. The first read may roll back a journal, so the claim comes before it.
            let mut connection = connect(path, access, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
            ensure!(!connection.is_readonly(MAIN_DB)?, "it is read-only");
            let claim = Claim::take(path, access.locking)?;
            prepare(&mut connection, path)?;
            connection.pragma_update(None, "foreign_keys", true)?;
            Ok((connection, Some(claim)))
        })
    }

    /// Opens the database at `path` for writing. One in an older format is migrated, after a copy of
    /// it has been kept.
    pub fn open(path: &Path, access: Access) -> Result<Self> {
        Self::for_writing(path, access, |connection, path| {
            let format = format_of(connection)?;
            let is_older = (1..FORMAT).contains(&format);
            let kept = is_older.then(|| migration::keep_copy(connection, path)).transpose()?;
            if !is_current(connection)? {
                migrate(connection)?;
            }
            kept.flatten().inspect(|kept| {
                (access.say)(&format!(
                    "migrated {} from format {format} to {FORMAT}, which older releases cannot read. {} is a copy of it as it was, with any secrets that they stored",
                    path.display(),
                    kept.display()
                ))
            });
            Ok(())
        })
    }

    /// As [`Self::open`], but makes the database if there is none.
    pub fn create(path: &Path, access: Access) -> Result<Self> {
        if !path.exists() {
            let created = File::options().append(true).create(true).open(path);
            created.with_context(|| format!("cannot create the database {}", path.display()))?;
        }
        Self::open(path, access)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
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
