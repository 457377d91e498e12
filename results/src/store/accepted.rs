//! The references that `accept` pins for `check`.

use std::collections::HashSet;

use anyhow::Result;
use itertools::Itertools;

use super::{Database, Writer};

/// One call of `accept`, for the points of one run.
#[derive(Clone, Debug)]
pub struct Acceptance {
    pub run: i64,
    /// When it was accepted.
    pub accepted: String,
    pub note: Option<String>,
    /// The id of each point's case, and its MPI.
    pub points: HashSet<(i64, String)>,
}

impl Database {
    /// Every acceptance, the latest last.
    pub fn acceptances(&self) -> Result<Vec<Acceptance>> {
        let sql = "SELECT run, accepted, note, case_id, mpi FROM accepted_points WHERE run > ?
                   ORDER BY rtrim(accepted, 'Z'), run";
        let rows: Vec<(i64, String, Option<String>, i64, String)> =
            self.list(sql, 0, |row| row.try_into())?;
        let calls = rows.into_iter().chunk_by(|row| (row.0, row.1.clone(), row.2.clone()));
        let acceptances = calls.into_iter().map(|((run, accepted, note), rows)| Acceptance {
            run,
            accepted,
            note,
            points: rows.map(|row| (row.3, row.4)).collect(),
        });
        Ok(acceptances.collect())
    }
}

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
