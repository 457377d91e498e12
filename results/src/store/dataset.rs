//! The database as analysis and reports see it.

use std::collections::hash_map::Entry;
use std::rc::Rc;

use anyhow::Result;
use halobench_dataset::{
    Acceptance, Dataset, Detail, Group, HostRanges, Launch, Run, StatusCounts,
};
use halobench_model::links::PairTime;
use itertools::Itertools;
use rusqlite::OptionalExtension;

use super::read::status;
use super::{Database, Filter};

impl Dataset for Database {
    fn runs(&self) -> Result<Vec<Rc<Run>>> {
        // The final `Z` is trimmed for sorting. Otherwise `00:00:05Z` would sort after
        // `00:00:05.250000Z`, because `Z` is greater than `.`.
        self.read_runs("id > ? ORDER BY rtrim(started, 'Z'), id", 0)
    }

    fn groups_as_written(&self, run: &Rc<Run>, detail: Detail) -> Result<Vec<Group>> {
        self.load(run, &self.selection, detail)
    }

    fn groups_where(
        &self,
        run: &Rc<Run>,
        conditions: &[String],
        detail: Detail,
    ) -> Result<Vec<Group>> {
        self.load(run, &Filter(conditions.iter().map(|text| text.parse()).try_collect()?), detail)
    }

    fn status_counts(&self, run: i64) -> Result<StatusCounts> {
        let sql = "SELECT status, count(*) FROM outcomes WHERE run = ? GROUP BY status";
        let mut counts = StatusCounts::default();
        for (name, count) in self.list(sql, run, |row| <(String, i64)>::try_from(row))? {
            counts.counts.insert(status(&name)?, count as u64);
        }
        let sql = "SELECT coalesce(repeats, 0) * (SELECT count(*) FROM planned_cases WHERE run = ?1)
                       * (SELECT count(*) FROM planned_mpis WHERE run = ?1)
                       -- A program's table has many rows where the plan counts one.
                       + (SELECT coalesce(sum(extra), 0) FROM (SELECT count(*) - 1 AS extra FROM outcomes
                          WHERE run = ?1 AND planned_case IS NOT NULL GROUP BY planned_case, mpi, repeat))
                       , adaptive ->> 'missing_rows'
                   FROM runs WHERE id = ?1";
        let (planned, lacking): (i64, Option<i64>) =
            self.connection.prepare_cached(sql)?.query_row([run], |row| row.try_into())?;
        let unmeasured = (planned as u64).saturating_sub(counts.count(|_| true));
        counts.missing = lacking.map_or(unmeasured, |rows| rows as u64);
        counts.launch_faults = self.launch_faults(run)?.len() as u64;
        Ok(counts)
    }

    fn launches(&self, run: i64) -> Result<Vec<(i64, Launch)>> {
        let sql = "SELECT id, mpi, started, command, log FROM launches WHERE run = ? ORDER BY id";
        self.list(sql, run, |row| {
            let (id, mpi, started, command, log) = row.try_into()?;
            Ok((id, Launch { mpi, started, command, log }))
        })
    }

    fn suite_text(&self, run: i64) -> Result<Option<String>> {
        Ok(self.suite_and_settings(run)?.map(|(text, _)| text))
    }

    fn acceptances(&self) -> Result<Vec<Acceptance>> {
        let sql = "SELECT run, accepted, note, case_id, mpi, acknowledged FROM accepted_points WHERE run > ?
                   ORDER BY rtrim(accepted, 'Z'), run";
        let rows = self.list(sql, 0, |row| {
            let (run, accepted, note, case, mpi, trouble): (i64, String, _, _, _, Option<String>) =
                row.try_into()?;
            Ok(((run, accepted, note), ((case, mpi), trouble)))
        })?;
        let calls = rows.into_iter().chunk_by(|row| row.0.clone());
        let acceptances = calls.into_iter().map(|((run, accepted, note), rows)| {
            let points = rows.map(|(_, (point, trouble))| {
                anyhow::Ok((point, trouble.map(|own| own.parse()).transpose()?))
            });
            Ok(Acceptance { run, accepted, note, points: points.try_collect()? })
        });
        acceptances.collect()
    }

    fn launch_fact(&self, launch: i64, name: &'static str) -> Result<Option<Rc<str>>> {
        let sql = "SELECT value FROM launch_facts WHERE launch = ? AND name = ?";
        Ok(match self.facts.borrow_mut().entry((launch, name)) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(unread) => {
                let mut statement = self.connection.prepare_cached(sql)?;
                unread
                    .insert(statement.query_row((launch, name), |row| row.get(0)).optional()?)
                    .clone()
            }
        })
    }

    fn launch_facts(&self, launch: i64) -> Result<Vec<(String, String)>> {
        let sql = "SELECT name, value FROM launch_facts WHERE launch = ?";
        self.list(sql, launch, |row| row.try_into())
    }

    fn run_facts(&self, run: i64) -> Result<Vec<(String, String, String)>> {
        let sql = "SELECT mpi, name, value FROM launches JOIN launch_facts ON launch = id WHERE run = ?1
                   UNION SELECT mpi, 'library', mpi_version FROM outcomes WHERE run = ?1 AND mpi_version NOT NULL
                   UNION SELECT mpi, 'transport', transport FROM outcomes WHERE run = ?1 AND transport NOT NULL";
        self.list(sql, run, |row| row.try_into())
    }

    fn launch_hosts(&self, launch: i64) -> Result<HostRanges> {
        let sql = "SELECT first_rank, host FROM launch_hosts WHERE launch = ? ORDER BY 1";
        self.list(sql, launch, |row| row.try_into())
    }

    fn pair_times(&self, result: i64, metric: &str) -> Result<Vec<PairTime>> {
        let sql = "SELECT rank, peer, value FROM outcome_metrics WHERE result = ? AND name = ? AND peer >= 0";
        let pair = |row: &rusqlite::Row| {
            let (rank, peer, time_us): (u32, u32, f64) = row.try_into()?;
            Ok(PairTime { ranks: [rank as usize, peer as usize], time_us })
        };
        Ok(self.connection.prepare_cached(sql)?.query_map((result, metric), pair)?.try_collect()?)
    }
}
