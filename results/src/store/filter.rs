//! Parses `--where` conditions on the columns of the `results` view, and translates them to SQL.
//! User input reaches SQL only as bound parameters.

use std::str::FromStr;

use halobench_model::{
    InvalidInput, Key, KeyValue, Status, TRANSPORT, invalid, split_values, unescaped,
};
use itertools::Itertools;
use rusqlite::types::Value as Sql;

use super::cases::to_sql;

/// The columns of `results` that are not keys, and mostly describe an outcome rather than a case or
/// a run. The numeric ones are listed here, and the text ones in `TEXTS`.
const NUMBERS: &str = "id repeat send_bytes send_bytes_min remote_faces self_faces offnode_faces \
    time_us uni_gbps duplex_gbps oversubscribed nodes_asked iters_asked warmup_asked core_latency_ns";
const TEXTS: &str =
    "status reason chosen threads_granted pages_granted disturbed over_ranks parameters transport";

/// One `--where` condition: `KEY=A,B`, `KEY!=A,B`, or a bound such as `size>=128`.
#[derive(Clone, Debug)]
pub struct Condition {
    operator: &'static str,
    /// Each listed value, with the column that it is compared against. A column that is not a key,
    /// such as `status`, is represented as a [`Key::Open`] here.
    in_column: Vec<(Key, Sql)>,
    /// If the key can be an open one, that key and each listed value as it was typed. A name such
    /// as `method` is a column for halobench's workloads, and may be an open key for a program.
    as_parameter: Option<(Key, Vec<String>)>,
    /// Why the values do not fit the column. That is an error unless some program has such a key.
    refusal: Option<InvalidInput>,
}

fn column_value(name: &str, text: &str) -> Result<(Key, Sql), InvalidInput> {
    let column = Filter::outcome_columns().find(|known| known.eq_ignore_ascii_case(name));
    let key = Key::any(column.unwrap_or(name));
    let value = match column {
        _ if text.is_empty() => Sql::Null,
        None => return key.parse_value(text).map(|(key, value)| (key, to_sql(&value))),
        Some("status") => to_sql(&Status::parse(text)?.value()),
        Some("oversubscribed") => to_sql(&bool::parse(text)?.value()),
        Some(column) if TEXTS.split(' ').any(|known| known == column) => Sql::Text(text.into()),
        Some(_) => Sql::Real(text.parse().map_err(|_| invalid!("`{text}` is not a number"))?),
    };
    Ok((key, value))
}

/// A comma may separate two values, or be part of one value such as a label or the grid `2,1,1`.
/// Every reading that parses is kept.
fn column_values(
    name: &str,
    whole: &str,
    parts: &[String],
) -> Result<Vec<(Key, Sql)>, InvalidInput> {
    let parts = parts.iter().map(|part| column_value(name, part.trim()));
    match (column_value(name, whole), parts.collect::<Result<Vec<_>, _>>()) {
        (whole, Ok(parts)) => Ok(whole.into_iter().chain(parts).collect()),
        (Ok(whole), Err(_)) => Ok(vec![whole]),
        (Err(_), Err(error)) => Err(error),
    }
}

impl FromStr for Condition {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        let malformed =
            || invalid!("`{text}` is not KEY=VALUE, KEY!=VALUE or a bound such as size>=128");
        let (name, rest) = text.split_at(text.find(['=', '!', '<', '>']).ok_or_else(malformed)?);
        let mut operators = ["!=", "<=", ">=", "=", "<", ">"].into_iter();
        let operator = operators.find(|&known| rest.starts_with(known)).ok_or_else(malformed)?;
        let (key, values) = (Key::any(name), &rest[operator.len()..]);
        let (whole, parts) = (unescaped(values), split_values(values));
        let is_outcome =
            Filter::outcome_columns().any(|column| column.eq_ignore_ascii_case(key.name()));
        let has_column = is_outcome || !matches!(key, Key::Open(_));
        let is_comparable =
            !operator.starts_with(['<', '>']) || values.trim().parse::<f64>().is_ok();
        let may_be_open =
            is_comparable && (!has_column || key.is_free_for_programs() || key.name() == TRANSPORT);
        let in_column = match has_column {
            true => column_values(key.name(), &whole, &parts),
            false if is_comparable => Ok(Vec::new()),
            false => Err(invalid!("the bound in `{text}` is not a number")),
        };
        let refusal = in_column.as_ref().err().cloned();
        Ok(Self {
            operator,
            in_column: if may_be_open { in_column.unwrap_or_default() } else { in_column? },
            as_parameter: may_be_open.then(|| (key, [vec![whole], parts].concat())),
            refusal,
        })
    }
}

impl Condition {
    /// The condition as an SQL expression. It appends the values to bind to `values`.
    fn sql(&self, values: &mut Vec<Sql>) -> String {
        let (test, joint, if_none) = match self.operator {
            "=" => ("IS", " OR ", "0"),
            "!=" => ("IS NOT", " AND ", "1"),
            bound => (bound, " OR ", "0"),
        };
        let on_parameter = self.as_parameter.as_ref().map(|(key, texts)| {
            // An open key's value is stored as text. `=` and `!=` compare it as text, and a bound
            // such as `>=` compares it as a number. Text that is no number meets no bound.
            let kind = if test.starts_with("IS") { "TEXT" } else { "REAL" };
            let name = || Sql::Text(key.name().into());
            let has_it = match key {
                Key::Open(name) if *name != TRANSPORT => "1",
                _ => "parameters IS NOT NULL AND EXISTS (SELECT 1 FROM json_each(parameters) WHERE key = ?)",
            };
            values.extend(has_it.contains('?').then(name));
            let clause = |text: &String| {
                values.extend([name(), Some(text.clone()).filter(|text| !text.is_empty()).into()]);
                format!("(SELECT CAST(nullif(value, '') AS {kind}) FROM json_each(parameters) WHERE key = ? AND value = CAST(value AS {kind})) {test} CAST(? AS {kind})")
            };
            format!("WHEN {has_it} THEN {}", texts.iter().map(clause).join(joint))
        });
        values.extend(self.in_column.iter().map(|(_, value)| value.clone()));
        // SQLite takes any text, such as the halo 1x0x1, to be above every number.
        let clause = |(key, value): &(Key, Sql)| match value {
            Sql::Integer(_) if test.starts_with('>') => {
                format!("typeof(\"{key}\") <> 'text' AND \"{key}\" {test} ?")
            }
            _ => format!("\"{key}\" {test} ?"),
        };
        let on_column = self.in_column.iter().map(clause).chain([if_none.into()]).join(joint);
        on_parameter.map_or(on_column.clone(), |when| format!("CASE {when} ELSE {on_column} END"))
    }
}

/// Conditions that must all hold.
#[derive(Clone, Debug, Default)]
pub struct Filter(pub Vec<Condition>);

impl Filter {
    pub fn outcome_columns() -> impl Iterator<Item = &'static str> {
        NUMBERS.split(' ').chain(TEXTS.split(' '))
    }

    /// The columns whose names a parameter cannot have. `transport` is a natural name for one, and
    /// a condition on it reads the parameter in the rows that have it.
    pub fn reserved_names() -> impl Iterator<Item = &'static str> {
        Self::outcome_columns().filter(|&column| column != TRANSPORT)
    }

    pub(crate) fn is_numeric_column(name: &str) -> bool {
        NUMBERS.split(' ').any(|column| column == name)
    }

    /// This filter without its conditions on any of `keys`.
    pub fn without(&self, keys: &[Key]) -> Self {
        let is_kept = |own: &&Condition| own.in_column.iter().all(|own| !keys.contains(&own.0));
        Self(self.0.iter().filter(is_kept).cloned().collect())
    }

    /// The keys that the conditions name.
    pub fn keys(&self) -> impl Iterator<Item = Key> {
        let named = self.0.iter().flat_map(|condition| {
            let open = condition.as_parameter.iter().map(|(key, _)| *key);
            condition.in_column.iter().map(|(key, _)| *key).chain(open)
        });
        named.filter(|key| Self::outcome_columns().all(|column| column != key.name()))
    }

    /// Refuses a value that its key cannot have, as in `method=pakced`, unless that key is among
    /// `open_keys` and so may have any value.
    pub fn check_values(&self, open_keys: &[Key]) -> Result<(), InvalidInput> {
        let is_open = |condition: &&Condition| {
            condition.as_parameter.as_ref().is_some_and(|(key, _)| open_keys.contains(key))
        };
        let mut typed = self.0.iter().filter(|condition| !is_open(condition));
        typed.find_map(|condition| condition.refusal.clone()).map_or(Ok(()), Err)
    }

    /// Whether a condition can rule out whole runs, as one on `label` does.
    pub fn has_key_of_runs(&self) -> bool {
        self.keys().any(|key| key.belongs_to_run())
    }

    /// Whether a condition selects runs by their id or start time.
    pub fn names_runs(&self) -> bool {
        self.keys().any(|key| matches!(key, Key::Run | Key::Started))
    }

    /// The filter as an SQL expression over the `results` view, and the values to bind to it.
    pub(crate) fn sql(&self) -> (String, Vec<Sql>) {
        let mut values = Vec::new();
        let clauses =
            self.0.iter().map(|condition| format!(" AND ({})", condition.sql(&mut values)));
        (format!("1{}", String::from_iter(clauses)), values)
    }
}
