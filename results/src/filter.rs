//! `--where`: conditions on the columns of `results`. Users' text reaches SQL only as parameters.

use std::str::FromStr;

use halobench_model::{KeyValue, Status, Value, unknown};
use rusqlite::types::Value as Sql;

use crate::Column;
use crate::store::to_sql;

/// The columns of `results` that describe an outcome rather than a case or a run.
const NUMBERS: [&str; 14] = [
    "id",
    "repeat",
    "send_bytes",
    "send_bytes_min",
    "remote_faces",
    "self_faces",
    "offnode_faces",
    "time_us",
    "uni_gbps",
    "duplex_gbps",
    "oversubscribed",
    "nodes_asked",
    "iters_asked",
    "warmup_asked",
];
const TEXTS: [&str; 6] =
    ["status", "reason", "chosen", "threads_granted", "pages_granted", "disturbed"];

/// `KEY=A,B`, `KEY!=A,B`, or a bound such as `size>=128`.
#[derive(Clone, Debug)]
pub struct Condition {
    operator: &'static str,
    /// Each value with the column that holds it.
    alternatives: Vec<(&'static str, Sql)>,
}

fn alternative(name: &str, text: &str) -> Result<(&'static str, Sql), String> {
    if let Ok(column) = Column::named(name) {
        let (column, value) = match text {
            "" => (column, Value::Null),
            _ => column.parse(text)?,
        };
        return Ok((column.name(), to_sql(&value)));
    }
    let known = Filter::outcome_columns;
    let found = known().find(|known| known.eq_ignore_ascii_case(name));
    let column = found
        .ok_or_else(|| unknown("key", name, Column::all().map(Column::name).chain(known())))?;
    let value = match column {
        _ if text.is_empty() => Sql::Null,
        "status" => to_sql(&Status::parse(text)?.value()),
        "oversubscribed" => to_sql(&bool::parse(text)?.value()),
        _ if TEXTS.contains(&column) => Sql::Text(text.into()),
        _ => Sql::Real(text.parse().map_err(|_| format!("`{text}` is not a number"))?),
    };
    Ok((column, value))
}

impl FromStr for Condition {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let malformed =
            || format!("`{text}` is not KEY=VALUE, KEY!=VALUE or a bound such as size>=128");
        let (name, rest) = text.split_at(text.find(['=', '!', '<', '>']).ok_or_else(malformed)?);
        let mut operators = ["!=", "<=", ">=", "=", "<", ">"].into_iter();
        let operator = operators.find(|&known| rest.starts_with(known)).ok_or_else(malformed)?;
        let (name, values) = (name.trim(), &rest[operator.len()..]);
        // A comma may part two values, or belong to one: a label, or the grid `2,1,1`.
        let whole = alternative(name, values);
        let parts = values.split(',').map(|part| alternative(name, part.trim()));
        let alternatives = match (whole, parts.collect::<Result<Vec<_>, _>>()) {
            (whole, Ok(parts)) => whole.into_iter().chain(parts).collect(),
            (Ok(whole), Err(_)) => vec![whole],
            (Err(_), Err(error)) => return Err(error),
        };
        Ok(Self { operator, alternatives })
    }
}

/// Conditions that must all hold.
#[derive(Clone, Debug, Default)]
pub struct Filter(pub Vec<Condition>);

impl Filter {
    pub(crate) fn outcome_columns() -> impl Iterator<Item = &'static str> {
        NUMBERS.into_iter().chain(TEXTS)
    }

    /// Whether a condition picks runs by their number or time.
    pub fn names_runs(&self) -> bool {
        let mut columns = self.0.iter().flat_map(|condition| &condition.alternatives);
        columns.any(|(name, _)| [Column::Run.name(), Column::Started.name()].contains(name))
    }

    /// An expression over `results`, and its parameters.
    pub(crate) fn sql(&self) -> (String, Vec<Sql>) {
        let clause = |condition: &Condition| {
            let (operator, joint) = match condition.operator {
                "=" => ("IS", " OR "),
                "!=" => ("IS NOT", " AND "),
                bound => (bound, " OR "),
            };
            let test = |(column, _): &(&str, Sql)| format!("\"{column}\" {operator} ?");
            format!(
                " AND ({})",
                condition.alternatives.iter().map(test).collect::<Vec<_>>().join(joint)
            )
        };
        let values = self.0.iter().flat_map(|condition| &condition.alternatives);
        let clauses: String = self.0.iter().map(clause).collect();
        (format!("1{clauses}"), values.map(|(_, value)| value.clone()).collect())
    }
}
