//! Where the ranks of a launch ran, and the times of their pairs.

use anyhow::Result;
use halobench_model::links::PairTime;

use super::{Database, Writer};

/// The host of each rank at which the host changes, beginning with rank 0.
pub type HostRanges = Vec<(i64, String)>;

impl Writer<'_> {
    pub fn launch_hosts(&mut self, launch: i64, hosts: &HostRanges) -> Result<()> {
        let mut insert = self
            .transaction
            .prepare_cached("INSERT OR IGNORE INTO launch_hosts VALUES (?, ?, ?)")?;
        for (first_rank, host) in hosts {
            insert.execute((launch, first_rank, host))?;
        }
        Ok(())
    }
}

impl Database {
    pub(crate) fn launch_hosts(&self, launch: i64) -> Result<HostRanges> {
        self.list(
            "SELECT first_rank, host FROM launch_hosts WHERE launch = ? ORDER BY 1",
            launch,
            |row| row.try_into(),
        )
    }

    /// The pairs that have a value of `metric` in the row `result`.
    pub(crate) fn pair_times(&self, result: i64, metric: &str) -> Result<Vec<PairTime>> {
        let sql = "SELECT rank, peer, value FROM outcome_metrics WHERE result = ? AND name = ? AND peer >= 0";
        let pair = |row: &rusqlite::Row| {
            let (rank, peer, time_us): (u32, u32, f64) = row.try_into()?;
            Ok(PairTime { ranks: [rank as usize, peer as usize], time_us })
        };
        Ok(self
            .connection
            .prepare_cached(sql)?
            .query_map((result, metric), pair)?
            .collect::<Result<_, _>>()?)
    }
}
