//! All SQL. No statement holds users' text; that travels as parameters.

mod database;
mod duplicates;
mod export;
mod merge;
mod read;
mod retries;
mod write;

use halobench_model::{Key, Value};
use rusqlite::types::{Value as Sql, ValueRef};

pub use database::{Database, Locking};
pub use merge::Merged;
pub use read::Tally;
pub use write::{Plan, Writer};

/// The provenance entry of a launch that crashed or hung after its last case.
const FAULT: &str = "fault";

pub(crate) fn to_sql(value: &Value) -> Sql {
    match value {
        Value::Null => Sql::Null,
        Value::Integer(number) => Sql::Integer(*number),
        Value::Text(text) => Sql::Text(text.clone()),
    }
}

fn from_sql(value: ValueRef) -> Value {
    match value {
        ValueRef::Integer(number) => Value::Integer(number),
        other => other.as_str().ok().into(),
    }
}

/// The columns of `cases` in the order of `CaseKeys::columns`.
fn case_columns() -> String {
    Key::ALL.iter().map(|key| format!("\"{key}\", ")).collect::<String>() + "shape"
}
