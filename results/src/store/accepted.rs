//! Stores the levels that `accept` pins for `check`, and the troubles that it acknowledges.

use anyhow::Result;
use halobench_dataset::Acceptance;

use super::Writer;

impl Writer<'_> {
    pub fn accept(&mut self, acceptance: &Acceptance) -> Result<()> {
        let Acceptance { run, accepted, note, points } = acceptance;
        let mut insert = self
            .transaction
            .prepare_cached("INSERT OR IGNORE INTO accepted_points VALUES (?, ?, ?, ?, ?, ?)")?;
        for ((case, mpi), trouble) in points {
            insert.execute((run, case, mpi, accepted, note, trouble.map(|own| own.to_string())))?;
        }
        Ok(())
    }

    /// Removes all that was accepted at the time `accepted`.
    pub fn take_back(&mut self, accepted: &str) -> Result<()> {
        self.transaction.execute("DELETE FROM accepted_points WHERE accepted = ?", [accepted])?;
        Ok(())
    }
}
