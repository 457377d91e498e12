//! Tells a database's format, and brings an older one up to date.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use rusqlite::backup::Backup;
use rusqlite::functions::FunctionFlags;
use rusqlite::{Connection, ErrorCode};
use rusqlite_migration::{M, Migrations};

use super::cases::{add_key_columns, keys_missing_from};
use crate::secrets::{learn_json, mask, masked_fact, masked_settings};

/// SQLite's `application_id` for a halobench database: "HALB" in ASCII. The first migration sets
/// it.
const APPLICATION_ID: i64 = 0x4841_4C42;
const MIGRATIONS: &[M] = &[
    M::up(include_str!("../../migrations/001_initial.sql")),
    M::up(include_str!("../../migrations/002_pages_and_disturbances.sql")),
    M::up(include_str!("../../migrations/003_known_values_and_secrets.sql")),
    M::up(include_str!("../../migrations/004_operations_and_transport.sql")),
    M::up(include_str!("../../migrations/005_weights_and_enqueue.sql")),
];
pub const FORMAT: usize = MIGRATIONS.len();

/// The database's format, which is the number of migrations applied to it, or 0 if it is empty.
/// This function writes nothing.
pub fn format_of(connection: &Connection) -> Result<usize> {
    let foreign = || anyhow!("it is not a halobench database, and was left as it is");
    let query = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                 FROM pragma_application_id, pragma_user_version";
    let header = connection.query_row(query, [], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)));
    match header {
        Ok((0, 0_u32, 0_u32)) => Ok(0),
        Ok((APPLICATION_ID, format, _)) if format as usize <= FORMAT => Ok(format as usize),
        Ok((APPLICATION_ID, format, _)) => bail!(
            "a newer halobench wrote it (format {format}; this release reads up to {FORMAT}), and it was left as it is"
        ),
        Ok(_) => Err(foreign()),
        Err(error) if error.sqlite_error_code() == Some(ErrorCode::NotADatabase) => Err(foreign()),
        Err(error) => Err(error.into()),
    }
}

pub fn is_current(connection: &Connection) -> Result<bool> {
    Ok(format_of(connection)? == FORMAT && keys_missing_from(connection, "results")?.is_empty())
}

fn define_masks(connection: &Connection) -> rusqlite::Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8;
    connection.create_scalar_function("mask", 1, flags, |call| {
        Ok(call.get::<Option<String>>(0)?.map(|text| mask(&text).into_owned()))
    })?;
    connection.create_scalar_function("mask_fact", 2, flags, |call| {
        Ok(masked_fact(&call.get::<String>(0)?, &call.get::<String>(1)?))
    })?;
    connection.create_scalar_function("mask_settings", 1, flags, |call| {
        let settings: String = call.get(0)?;
        serde_json::from_str(&settings).iter().for_each(learn_json);
        Ok(masked_settings(&settings).unwrap_or(settings))
    })
}

pub fn migrate(connection: &mut Connection) -> Result<()> {
    define_masks(connection)?;
    // Otherwise the text that was masked would stay in the file's unused bytes.
    connection.pragma_update(None, "secure_delete", true)?;
    let migrated = Migrations::from_slice(MIGRATIONS).to_latest(connection);
    connection.pragma_update(None, "secure_delete", false)?;
    // A failure is harmless if another process has migrated the database in the meantime.
    if format_of(connection)? < FORMAT {
        migrated?;
    }
    add_key_columns(connection)
}

/// Copies a database under its locks. Copying its file would drop them: closing any descriptor of a
/// file ends all of a process's locks on it.
pub fn copy(from: &Connection, to: &mut Connection) -> Result<()> {
    let pause_when_busy = Duration::from_millis(20);
    Ok(Backup::new(from, to)?.run_to_completion(i32::MAX, pause_when_busy, None)?)
}

/// Keeps a copy of the database at `path` beside it, for older releases to read. Returns the copy's
/// path, or `None` if another process has migrated the database in the meantime.
pub fn keep_copy(connection: &Connection, path: &Path) -> Result<Option<PathBuf>> {
    let attempt = || {
        let mut file =
            tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?.into_temp_path();
        let mut kept = Connection::open(&file)?;
        copy(connection, &mut kept)?;
        fs::set_permissions(&file, path.metadata()?.permissions())?;
        let format = format_of(&kept)?;
        for number in (1..).take_while(|_| format < FORMAT) {
            let again = if number > 1 { format!("-{number}") } else { String::new() };
            let mut name = path.as_os_str().to_owned();
            name.push(format!(".format-{format}{again}"));
            match file.persist_noclobber(&name) {
                Ok(()) => return anyhow::Ok(Some(name.into())),
                Err(taken) if Path::new(&name).exists() => file = taken.path,
                Err(other) => return Err(other.error.into()),
            }
        }
        Ok(None)
    };
    attempt().context(
        "it has an older format, and was left as it is, because no copy of it could be kept",
    )
}
