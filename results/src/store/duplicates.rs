//! Detects an imported run that arrives a second time by another route, and merges the two copies.
//!
//! The `uid` of an imported run is derived from the file that it was read from. An OSU log and a
//! JSON Lines export of that same log therefore get different `uid`s, and only their rows show that
//! they are the same run.

use std::collections::HashMap;

use anyhow::Result;
use rusqlite::Connection;

use super::Writer;

/// The stored run that a new run turned out to duplicate, and how many of the new rows it already
/// had.
pub struct Original {
    pub run: i64,
    pub duplicate_rows: u64,
}

/// A run's machine, start time and label.
type Identity = (String, String, Option<String>);

/// The imported runs that a new one may duplicate, the earliest first.
pub struct Originals(HashMap<Identity, Vec<i64>>);

const IMPORTED: &str = "SELECT machine, started, label, id, uid FROM runs WHERE repeats IS NULL";

fn identity(row: &rusqlite::Row) -> rusqlite::Result<Identity> {
    row.try_into()
}

impl Originals {
    /// `is_distinct` tells by its id and its `uid` whether a run is known to differ from all that are to come.
    pub(super) fn of(
        connection: &Connection,
        is_distinct: impl Fn(i64, &str) -> bool,
    ) -> Result<Self> {
        let (mut statement, mut runs) =
            (connection.prepare(IMPORTED)?, HashMap::<_, Vec<_>>::new());
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            if !is_distinct(row.get(3)?, row.get_ref(4)?.as_str()?) {
                runs.entry(identity(row)?).or_default().push(row.get(3)?);
            }
        }
        Ok(Self(runs))
    }
}

impl Writer<'_> {
    pub(crate) fn originals(&self, is_distinct: impl Fn(i64, &str) -> bool) -> Result<Originals> {
        Originals::of(&self.transaction, is_distinct)
    }

    /// Whether the run `part` has rows, and every one of them is also in the run `whole`.
    fn is_within(&self, part: i64, whole: i64) -> Result<bool> {
        let rows = "SELECT case_id, mpi, repeat, status, time_us FROM outcomes WHERE run = ?";
        let sql = format!("SELECT EXISTS ({rows}1) AND NOT EXISTS ({rows}1 EXCEPT {rows}2)");
        Ok(self.transaction.query_row(&sql, [part, whole], |row| row.get(0))?)
    }

    /// Merges `run` into a stored run that it duplicates, if there is one, and deletes `run`. This
    /// applies only to an imported run that this transaction added. The stored run must also be
    /// imported, with the same machine, start time and label, and the rows of one must be a subset
    /// of the rows of the other. It then leaves `originals`, since the new runs differ from each other.
    pub fn join_duplicate(
        &mut self,
        run: i64,
        originals: &mut Originals,
    ) -> Result<Option<Original>> {
        let mut statement = self.transaction.prepare_cached(&format!("{IMPORTED} AND id = ?"))?;
        let own = statement.query_map([run], identity)?.next().transpose()?;
        let alike =
            own.filter(|_| self.new_runs.contains(&run)).and_then(|own| originals.0.get_mut(&own));
        let Some(alike) = alike else { return Ok(None) };
        for (index, &old) in alike.iter().enumerate() {
            if !self.is_within(run, old)? && !self.is_within(old, run)? {
                continue;
            }
            let execute = |sql: &str| self.transaction.execute(sql, [run, old]);
            execute(
                "INSERT OR IGNORE INTO outcome_metrics
                 SELECT old.id, name, rank, peer, value, unit, higher_is_better FROM outcomes new JOIN outcomes old USING (case_id, mpi, repeat)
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
            alike.remove(index);
            return Ok(Some(Original { run: old, duplicate_rows: duplicates as u64 }));
        }
        Ok(None)
    }
}
