//! Stores the references that `accept` pins for `check`.

use anyhow::Result;
use halobench_dataset::Acceptance;

use super::Writer;

impl Writer<'_> {
    pub fn accept(&mut self, acceptance: &Acceptance) -> Result<()> {
        let Acceptance { run, accepted, note, points } = acceptance;
        let mut insert = self
            .transaction
            .prepare_cached("INSERT OR IGNORE INTO accepted_points VALUES (?, ?, ?, ?, ?)")?;
        for (case, mpi) in points {
            insert.execute((run, case, mpi, accepted, note))?;
        }
        Ok(())
    }
}
