//! Parses `--where` conditions on the columns of the `results` view, and translates them to SQL.
//! User input reaches SQL only as bound parameters.

use std::str::FromStr;

use halobench_model::{InvalidInput, Key, KeyValue, Status, invalid};
use itertools::Itertools;
use rusqlite::types::Value as Sql;

use super::cases::to_sql;

/// The columns of `results` that are not keys, and mostly describe an outcome rather than a case or
/// a run. The numeric ones are listed here, and the text ones in `TEXTS`.
const NUMBERS: &str = "id repeat send_bytes send_bytes_min remote_faces self_faces offnode_faces \
    time_us uni_gbps duplex_gbps oversubscribed nodes_asked iters_asked warmup_asked";
const TEXTS: &str = "status reason chosen threads_granted pages_granted disturbed parameters";

/// One `--where` condition: `KEY=A,B`, `KEY!=A,B`, or a bound such as `size>=128`.
#[derive(Clone, Debug)]
pub struct Condition {
    operator: &'static str,
    /// Each listed value, with the key that it is compared against. A column that is not a key,
    /// such as `status`, is represented as a [`Key::Open`] here.
    alternatives: Vec<(Key, Sql)>,
}

fn alternative(name: &str, text: &str) -> Result<(Key, Sql), InvalidInput> {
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

/// Whether `key` has its own column in `results`, rather than an entry in the JSON `parameters`.
fn is_column(key: Key) -> bool {
    !matches!(key, Key::Open(name) if Filter::outcome_columns().all(|column| column != name))
}

impl FromStr for Condition {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        let malformed =
            || invalid!("`{text}` is not KEY=VALUE, KEY!=VALUE or a bound such as size>=128");
        let (name, rest) = text.split_at(text.find(['=', '!', '<', '>']).ok_or_else(malformed)?);
        let mut operators = ["!=", "<=", ">=", "=", "<", ">"].into_iter();
        let operator = operators.find(|&known| rest.starts_with(known)).ok_or_else(malformed)?;
        let (name, values) = (name.trim(), &rest[operator.len()..]);
        // A comma may separate two values, or be part of one value such as a label or the grid
        // `2,1,1`. Every reading that parses is kept.
        let whole = alternative(name, values);
        let parts = values.split(',').map(|part| alternative(name, part.trim()));
        let alternatives = match (whole, parts.collect::<Result<Vec<_>, _>>()) {
            (whole, Ok(parts)) => whole.into_iter().chain(parts).collect(),
            (Ok(whole), Err(_)) => vec![whole],
            (Err(_), Err(error)) => return Err(error),
        };
        let is_open = alternatives.iter().any(|(key, _)| !is_column(*key));
        if is_open && operator.starts_with(['<', '>']) && values.trim().parse::<f64>().is_err() {
            return Err(invalid!("the bound in `{text}` is not a number"));
        }
        Ok(Self { operator, alternatives })
    }
}

/// Conditions that must all hold.
#[derive(Clone, Debug, Default)]
pub struct Filter(pub Vec<Condition>);

impl Filter {
    pub fn outcome_columns() -> impl Iterator<Item = &'static str> {
        NUMBERS.split(' ').chain(TEXTS.split(' '))
    }

    /// The keys that the conditions name.
    pub fn keys(&self) -> impl Iterator<Item = Key> {
        let named =
            self.0.iter().flat_map(|condition| &condition.alternatives).map(|(key, _)| *key);
        named.filter(|key| Self::outcome_columns().all(|column| column != key.name()))
    }

    /// Whether a condition selects runs by their id or start time.
    pub fn names_runs(&self) -> bool {
        self.keys().any(|key| matches!(key, Key::Run | Key::Started))
    }

    /// The filter as an SQL expression over the `results` view, and the values to bind to it.
    pub(crate) fn sql(&self) -> (String, Vec<Sql>) {
        let (mut sql, mut values) = (String::from("1"), Vec::new());
        for Condition { operator, alternatives } in &self.0 {
            let (test, joint) = match *operator {
                "=" => ("IS", " OR "),
                "!=" => ("IS NOT", " AND "),
                bound => (bound, " OR "),
            };
            // An open key's value is stored as text. `=` and `!=` compare it as text, and a bound
            // such as `>=` compares it as a number. Text that is no number meets no bound.
            let kind = if test.starts_with("IS") { "TEXT" } else { "REAL" };
            let clause = |(key, value): &(Key, Sql)| {
                values.extend((!is_column(*key)).then(|| Sql::Text(key.name().into())));
                values.push(value.clone());
                match is_column(*key) {
                    true => format!("\"{key}\" {test} ?"),
                    false => format!(
                        "(SELECT CAST(value AS {kind}) FROM json_each(parameters) WHERE key = ? AND value = CAST(value AS {kind})) {test} CAST(? AS {kind})"
                    ),
                }
            };
            sql += &format!(" AND ({})", alternatives.iter().map(clause).join(joint));
        }
        (sql, values)
    }
}
