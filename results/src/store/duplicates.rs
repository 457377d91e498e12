//! An imported run that arrives a second time by another way. Its `uid` comes from the file that it
//! was read from, so a log and an export of that log give two. Their rows tell that they are one.

use std::collections::HashSet;

use anyhow::Result;

use super::Writer;

/// The stored run that a new one turned out to be, and how many of the new rows it had already.
pub struct Original {
    pub run: i64,
    pub duplicate_rows: u64,
}

impl Writer<'_> {
    /// Whether every row of the run `part` is also one of the run `whole`.
    fn is_within(&self, part: i64, whole: i64) -> Result<bool> {
        let rows = "SELECT case_id, mpi, repeat, status, time_us FROM outcomes WHERE run = ?";
        let sql = format!("SELECT EXISTS ({rows}1) AND NOT EXISTS ({rows}1 EXCEPT {rows}2)");
        Ok(self.transaction.query_row(&sql, [part, whole], |row| row.get(0))?)
    }

    /// If this transaction added `run`, and an imported run with the same machine, time and label
    /// has all its rows or only rows of it, joins the two. `distinct` are known to be other runs.
    pub fn join_duplicate(
        &mut self,
        run: i64,
        distinct: &HashSet<i64>,
    ) -> Result<Option<Original>> {
        let sql = "SELECT old.id FROM runs new JOIN runs old USING (started, machine)
                   WHERE new.id = ? AND old.id <> new.id AND old.label IS new.label
                     AND old.repeats IS NULL AND new.repeats IS NULL ORDER BY old.id";
        let mut statement = self.transaction.prepare_cached(sql)?;
        let alike: Vec<i64> =
            statement.query_map([run], |row| row.get(0))?.collect::<Result<_, _>>()?;
        for old in
            alike.into_iter().filter(|old| self.new_runs.contains(&run) && !distinct.contains(old))
        {
            if !self.is_within(run, old)? && !self.is_within(old, run)? {
                continue;
            }
            let execute = |sql: &str| self.transaction.execute(sql, [run, old]);
            execute(
                "INSERT OR IGNORE INTO outcome_metrics
                 SELECT old.id, name, value, unit, higher_is_better, rank, peer FROM outcomes new JOIN outcomes old USING (case_id, mpi, repeat)
                 JOIN outcome_metrics ON result = new.id WHERE new.run = ?1 AND old.run = ?2",
            )?;
            execute("UPDATE OR IGNORE outcomes SET run = ?2 WHERE run = ?1")?;
            let duplicates =
                self.transaction.execute("DELETE FROM outcomes WHERE run = ?", [run])?;
            self.transaction.execute("DELETE FROM runs WHERE id = ?", [run])?;
            // Nobody has seen this number, so it may be given out again.
            self.transaction.execute("DELETE FROM deleted_runs WHERE id = ?", [run])?;
            return Ok(Some(Original { run: old, duplicate_rows: duplicates as u64 }));
        }
        Ok(None)
    }
}
