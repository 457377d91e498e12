//! Reads and writes the `cases` table. Each suite key has a column in that table and in the
//! `results` view, and a missing column is added when the database is opened. Open keys, which
//! halobench does not declare, share the JSON column `parameters`.

use std::collections::BTreeMap;

use anyhow::Result;
use halobench_model::{Key, Parameters, Value};
use itertools::Itertools;
use rusqlite::types::{Value as Sql, ValueRef};
use rusqlite::{Connection, params_from_iter};

pub fn to_sql(value: &Value) -> Sql {
    match value {
        Value::Null => Sql::Null,
        Value::Integer(number) => Sql::Integer(*number),
        Value::Text(text) => Sql::Text(text.clone()),
    }
}

/// Returns the id and the parameters of each case that meets `condition`, an SQL expression with
/// one placeholder for `parameter`.
pub fn read_cases(
    connection: &Connection,
    condition: &str,
    parameter: i64,
) -> Result<Vec<(i64, Parameters)>> {
    let mut statement =
        connection.prepare_cached(&format!("SELECT * FROM cases WHERE {condition}"))?;
    let keys = Vec::from_iter(statement.column_names().map(Key::any));
    let case = |row: &rusqlite::Row| {
        let mut case = Parameters::default();
        for (index, &key) in keys.iter().enumerate().skip(1) {
            match row.get_ref_unwrap(index) {
                ValueRef::Text(json) if key.name() == "parameters" => {
                    let open: BTreeMap<String, String> = serde_json::from_slice(json)?;
                    open.iter()
                        .for_each(|(name, text)| case.set(Key::any(name), Value::of_text(text)));
                }
                ValueRef::Null => {}
                ValueRef::Integer(number) => case.set(key, number),
                other => case.set(key, other.as_str()?),
            }
        }
        Ok((row.get(0)?, case))
    };
    statement.query_and_then([parameter], case)?.collect()
}

fn cell(case: &Parameters, key: Key) -> Sql {
    if case.is_open(key) { Sql::Null } else { to_sql(case.get(key)) }
}

fn open_cell(case: &Parameters) -> Result<Sql> {
    Ok(case.open().map(|open| serde_json::to_string(&open)).transpose()?.into())
}

pub fn insert_case(connection: &Connection, case: &Parameters) -> Result<i64> {
    let keys = Key::ALL.iter().chain([&Key::Shape]);
    let names = String::from_iter(keys.clone().map(|key| format!("\"{key}\", ")));
    let sql = format!(
        "INSERT INTO cases ({names}parameters) VALUES ({}?)",
        "?, ".repeat(keys.clone().count())
    );
    let cells = keys.map(|&key| cell(case, key)).chain([open_cell(case)?]);
    Ok(connection.prepare_cached(&sql)?.insert(params_from_iter(cells))?)
}

/// The declared keys that `table` has no column for.
pub fn keys_missing_from(connection: &Connection, table: &str) -> Result<Vec<Key>> {
    let mut statement = connection.prepare("SELECT name FROM pragma_table_info(?)")?;
    let present: Vec<String> = statement.query_map([table], |row| row.get(0))?.try_collect()?;
    Ok(Key::ALL.iter().copied().filter(|key| !present.contains(&key.to_string())).collect())
}

/// A stored case as it reads now that `keys` are declared. It keeps a parameter of such a name, and
/// otherwise gets the value that a suite which omits the key would give it, so that it matches new
/// results and its history continues.
fn with_declared(stored: &Parameters, keys: &[Key]) -> Parameters {
    let mut case = stored.without(keys);
    for (key, value) in stored.iter().filter(|entry| keys.contains(&entry.0)) {
        case.adopt(*key, value.clone());
    }
    for &key in keys {
        if *case.get(key) == Value::Null {
            case.set(key, case.default_for(key));
        }
    }
    case
}

/// Adds a column for each suite key that lacks one, and recreates the `results` view.
pub fn add_key_columns(connection: &mut Connection) -> Result<()> {
    let transaction = connection.transaction()?;
    let missing = keys_missing_from(&transaction, "cases")?;
    for key in &missing {
        transaction.execute(&format!("ALTER TABLE cases ADD COLUMN \"{key}\""), [])?;
    }
    let columns = String::from_iter(missing.iter().map(|key| format!("\"{key}\" = ?, ")));
    let stored =
        if missing.is_empty() { Vec::new() } else { read_cases(&transaction, "id > ?", 0)? };
    for (id, case) in stored {
        let case = with_declared(&case, &missing);
        let cells =
            missing.iter().map(|&key| cell(&case, key)).chain([open_cell(&case)?, id.into()]);
        let sql = format!("UPDATE cases SET {columns}parameters = ? WHERE id = ?");
        transaction.prepare_cached(&sql)?.execute(params_from_iter(cells))?;
    }
    let view =
        |more: &str| transaction.execute_batch(&format!(include_str!("results_view.sql"), more));
    view("")?;
    view(&String::from_iter(
        keys_missing_from(&transaction, "results")?.iter().map(|key| format!(", c.\"{key}\"")),
    ))?;
    Ok(transaction.commit()?)
}
