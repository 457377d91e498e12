//! The column `disturbed`, which is null or lists its causes with `; ` between them.

use halobench_model::Disturbance;
use itertools::Itertools;
use rusqlite::ToSql;
use rusqlite::types::{FromSql, FromSqlResult, ToSqlOutput, ValueRef};

#[derive(Clone, Debug, Default)]
pub struct Disturbed(pub Vec<Disturbance>);

impl Disturbed {
    pub fn parse(text: Option<&str>) -> Self {
        Self(text.iter().flat_map(|text| text.split("; ")).flat_map(str::parse).collect())
    }
}

impl ToSql for Disturbed {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(ToSqlOutput::Owned((!self.0.is_empty()).then(|| self.0.iter().join("; ")).into()))
    }
}

impl FromSql for Disturbed {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        value.as_str_or_null().map(Self::parse)
    }
}
