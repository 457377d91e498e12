//! Detects an imported run that arrives a second time by another route, and merges the two copies.
//!
//! The `uid` of an imported run is derived from the file that it was read from. An OSU log and a
//! JSON Lines export of that same log therefore get different `uid`s, and only their rows show that
//! they are the same run.

use std::collections::HashSet;

use anyhow::Result;

use super::Writer;

/// The stored run that a new run turned out to duplicate, and how many of the new rows it already
/// had.
pub struct Original {
    pub run: i64,
    pub duplicate_rows: u64,
}

impl Writer<'_> {
    /// Whether the run `part` has rows, and every one of them is also in the run `whole`.
    fn is_within(&self, part: i64, whole: i64) -> Result<bool> {
        let rows = "SELECT case_id, mpi, repeat, status, time_us FROM outcomes WHERE run = ?";
        let sql = format!("SELECT EXISTS ({rows}1) AND NOT EXISTS ({rows}1 EXCEPT {rows}2)");
        Ok(self.transaction.query_row(&sql, [part, whole], |row| row.get(0))?)
    }

    /// Merges `run` into a stored run that it duplicates, if there is one, and deletes `run`. This
    /// applies only to an imported run that this transaction added. The stored run must also be
    /// imported, with the same machine, start time and label, and the rows of one must be a subset
    /// of the rows of the other. The runs in `distinct` are known to be different, and are not
    /// considered.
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
            execute(
                "UPDATE OR IGNORE outcome_retries SET result = old.id
                 FROM outcomes new JOIN outcomes old USING (case_id, mpi, repeat)
                 WHERE result = new.id AND new.run = ?1 AND old.run = ?2",
            )?;
            execute("UPDATE OR IGNORE outcomes SET run = ?2 WHERE run = ?1")?;
            let duplicates =
                self.transaction.execute("DELETE FROM outcomes WHERE run = ?", [run])?;
            self.transaction.execute("DELETE FROM runs WHERE id = ?", [run])?;
            // A trigger has just retired this run id. It was never visible outside this
            // transaction, so it may be reused.
            self.transaction.execute("DELETE FROM deleted_runs WHERE id = ?", [run])?;
            return Ok(Some(Original { run: old, duplicate_rows: duplicates as u64 }));
        }
        Ok(None)
    }
}
