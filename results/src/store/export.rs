//! Reads the `results` view row by row as JSON values, for export.

use anyhow::Result;
use halobench_model::Measurement;
use itertools::Itertools;
use rusqlite::params_from_iter;
use rusqlite::types::{Value as Sql, ValueRef};
use serde_json::Value as Json;

use super::read::Scopes;
use super::{Database, Filter};

fn json(value: ValueRef) -> Json {
    match value {
        ValueRef::Integer(number) => number.into(),
        ValueRef::Real(number) => number.into(),
        other => other.as_str().ok().into(),
    }
}

impl Database {
    pub fn result_columns(&self) -> Result<Vec<String>> {
        let statement = self.connection.prepare("SELECT * FROM results")?;
        Ok(statement.column_names().map(str::to_owned).collect())
    }

    /// Calls `visit` with the cells and the further measurements of each row of `run` that passes
    /// `filter`. Rows are read in batches, and no
    /// lock is held while `visit` runs, so an export that blocks on a pipe cannot hold up a running
    /// benchmark.
    pub fn each_result(
        &self,
        run: i64,
        filter: &Filter,
        mut visit: impl FnMut(Vec<Json>, Vec<Measurement>) -> Result<()>,
    ) -> Result<()> {
        let (condition, values) = filter.sql();
        let sql = format!("SELECT id FROM results WHERE run = ? AND {condition} ORDER BY id");
        let parameters = params_from_iter([Sql::Integer(run)].into_iter().chain(values));
        let mut statement = self.connection.prepare_cached(&sql)?;
        let ids: Vec<i64> = statement.query_map(parameters, |row| row.get(0))?.try_collect()?;
        let mut metrics = self.metrics(run, Scopes::All)?;
        for batch in ids.chunks(1000) {
            let sql =
                "SELECT * FROM results WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id";
            let mut statement = self.connection.prepare_cached(sql)?;
            let width = statement.column_count();
            let open = statement.column_index("parameters")?;
            let cells = |row: &rusqlite::Row| {
                let mut cells =
                    Vec::from_iter((0..width).map(|index| json(row.get_ref_unwrap(index))));
                cells[open] =
                    cells[open].as_str().and_then(|text| text.parse().ok()).unwrap_or_default();
                Ok(cells)
            };
            let rows: Vec<Vec<Json>> = statement
                .query_map([serde_json::to_string(batch)?], cells)?
                .collect::<Result<_, _>>()?;
            for row in rows {
                let measurements = row[0].as_i64().and_then(|id| metrics.remove(&id));
                visit(row, measurements.unwrap_or_default())?;
            }
        }
        Ok(())
    }
}
