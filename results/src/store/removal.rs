//! Removes runs, and the samples of old ones.

use anyhow::Result;

use super::{Database, Writer};

impl Writer<'_> {
    /// A trigger removes everything that belongs to the run, and retires its number.
    pub fn delete_run(&mut self, run: i64) -> Result<()> {
        self.transaction.execute("DELETE FROM runs WHERE id = ?", [run])?;
        Ok(())
    }

    /// Removes the times of single iterations, and returns how many rows had some.
    pub fn delete_samples(&mut self, run: i64) -> Result<usize> {
        let sql =
            "DELETE FROM outcome_samples WHERE result IN (SELECT id FROM outcomes WHERE run = ?)";
        Ok(self.transaction.prepare_cached(sql)?.execute([run])?)
    }
}

impl Database {
    /// Gives the space of deleted rows back to the file system. It needs room for a second copy of
    /// the database while it works.
    pub fn shrink(&mut self) -> Result<()> {
        Ok(self.connection.execute_batch("VACUUM")?)
    }
}
