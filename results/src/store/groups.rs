//! Loads the rows of a run as groups. Each query covers one run, so its cost does not grow with the
//! database and no lock is held for long.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use anyhow::Result;
use halobench_dataset::{Application, Detail, Group, Row, Run, States, Weight, Weights};
use halobench_model::{MEAN_US, Status};
use itertools::Itertools;
use rusqlite::params_from_iter;
use rusqlite::types::Value as Sql;

use super::read::{Scopes, status};
use super::{Database, Filter};
use crate::{Disturbed, MEAN_OF_RANKS};

impl Database {
    /// The groups of `run` that pass `filter`, in the order of its plan, or else of its rows.
    pub fn load(&self, run: &Rc<Run>, filter: &Filter, detail: Detail) -> Result<Vec<Group>> {
        let mut groups = self.read_groups(run, filter)?;
        self.spread_failed_tables(&mut groups)?;
        let sql = "SELECT case_id, position FROM planned_cases WHERE run = ?";
        let cases = HashMap::<i64, i64>::from_iter(self.list(sql, run.id, |row| row.try_into())?);
        let mpis = self.planned_mpis(run.id)?;
        groups.sort_by_cached_key(|(planned, group)| {
            let first_row = group.rows.iter().map(|row| row.id).min();
            let case = cases.get(&planned.unwrap_or(group.case_id));
            (case, mpis.iter().position(|mpi| *mpi == group.mpi), first_row)
        });
        let mut groups = groups.into_iter().map(|(_, group)| group).collect_vec();
        let Weights { calls, application_s: time_s } = self.weights(run.id)?;
        let kinds = calls.values().unique_by(|call| call.number).count();
        let application = Rc::new(Application { suite: run.suite.clone(), calls: kinds, time_s });
        for group in groups.iter_mut().filter(|_| !calls.is_empty()) {
            let call = cases.get(&group.case_id).and_then(|&place| calls.get(&(place as usize)));
            let (case, application) = (Rc::clone(&group.case), Rc::clone(&application));
            group.weight = call.map(|&call| Weight { call, case, run: run.id, application });
        }
        if detail != Detail::Times {
            let scopes = if detail == Detail::Ranks { Scopes::All } else { Scopes::World };
            let mut metrics = self.metrics(run.id, scopes)?;
            for row in groups.iter_mut().flat_map(|group| &mut group.rows) {
                row.measurements = metrics.remove(&row.id).unwrap_or_default();
            }
        }
        States::mark(&mut groups);
        Ok(groups)
    }

    /// Each group comes with the id of its planned case, if it is from a program's table.
    fn read_groups(&self, run: &Rc<Run>, filter: &Filter) -> Result<Vec<(Option<i64>, Group)>> {
        let (condition, values) = filter.sql();
        let filtered = match filter.0.is_empty() {
            true => String::new(),
            false => format!("AND +id IN (SELECT id FROM results WHERE run = ?1 AND {condition})"),
        };
        let mut statement = self.connection.prepare_cached(&format!(
            "SELECT case_id, mpi, id, repeat, launch, status, reason, time_us, uni_gbps,
                    mpi_version, send_bytes, chosen, oversubscribed, nodes, disturbed, duplex_gbps, planned_case,
                    core_latency_ns, over_ranks,
                    (SELECT value FROM outcome_metrics WHERE (result, name, rank, peer) = (id, '{MEAN_US}', -1, -1)),
                    transport
             FROM outcomes WHERE run = ?1 {filtered} ORDER BY case_id, mpi, repeat"
        ))?;
        let mut rows =
            statement.query(params_from_iter([Sql::Integer(run.id)].into_iter().chain(values)))?;
        // The `wrong` rows are read without the filter. Otherwise a filter that hid them would make
        // a case that failed verification look trustworthy.
        let sql = "SELECT case_id, mpi FROM outcomes WHERE run = ? AND status = 'wrong'";
        let wrong =
            HashSet::<(i64, String)>::from_iter(self.list(sql, run.id, |row| row.try_into())?);
        let mut groups: Vec<(_, Group)> = Vec::new();
        while let Some(row) = rows.next()? {
            let (case_id, mpi) = (row.get(0)?, row.get_ref(1)?.as_str()?);
            if !groups.last().is_some_and(|(_, last)| last.case_id == case_id && last.mpi == mpi) {
                let planned: Option<i64> = row.get(16)?;
                let is_wrong = |case: i64| wrong.contains(&(case, mpi.to_owned()));
                let is_wrong =
                    !wrong.is_empty() && (is_wrong(case_id) || planned.is_some_and(is_wrong));
                let over_ranks = row.get_ref(18)?.as_str_or_null()?;
                let group = Group {
                    run: Rc::clone(run),
                    case_id,
                    case: self.case(case_id)?,
                    planned_case: planned.map(|id| self.case(id)).transpose()?,
                    mpi: mpi.to_owned(),
                    send_bytes: row.get(10)?,
                    is_wrong,
                    is_mean_over_ranks: over_ranks.map(|own| own == MEAN_OF_RANKS),
                    ..Group::default()
                };
                groups.push((planned, group));
            }
            let (_, group) = groups.last_mut().expect("pushed above");
            if group.mpi_version.is_none() {
                group.mpi_version = row.get(9)?;
            }
            let (id, own) = (row.get(2)?, status(row.get_ref(5)?.as_str()?)?);
            let launch: Option<i64> = row.get(4)?;
            let mut retries = if own == Status::Wrong { self.retries(id)? } else { Vec::new() };
            // A row whose answer was found wrong later keeps its first, `ok` form there too.
            retries.retain(|retry| launch.is_none() || retry.launch != launch);
            group.oversubscribed |= row.get::<_, Option<bool>>(12)? == Some(true);
            group.rows.push(Row {
                id,
                repeat: row.get(3)?,
                launch,
                status: own,
                reason: row.get(6)?,
                time_us: row.get(7)?,
                mean_us: row.get(19)?,
                uni_gbps: row.get(8)?,
                duplex_gbps: row.get(15)?,
                chosen: row.get(11)?,
                transport: row.get(20)?,
                nodes: row.get(13)?,
                disturbances: row.get::<_, Disturbed>(14)?.0,
                core_latency_ns: row.get(17)?,
                retries: retries.iter().map(|retry| status(&retry.status)).try_collect()?,
                ..Row::default()
            });
        }
        Ok(groups)
    }

    /// A failed launch of a program that prints a table has one row, under the planned case itself.
    /// It becomes a failure of each point of the latest such table, if the program has ever printed one.
    fn spread_failed_tables(&self, groups: &mut Vec<(Option<i64>, Group)>) -> Result<()> {
        let sql = "SELECT case_id FROM outcomes WHERE planned_case = ?1 AND case_id <> ?1
                   AND run = (SELECT max(run) FROM outcomes WHERE planned_case = ?1 AND case_id <> ?1 AND run <= ?2)
                   GROUP BY case_id ORDER BY min(id)";
        let is_failed = |(planned, group): &mut (_, Group)| {
            *planned == Some(group.case_id) && !group.is_measured()
        };
        for (planned, failed) in groups.extract_if(.., is_failed).collect_vec() {
            let mut statement = self.connection.prepare_cached(sql)?;
            let points: Vec<i64> =
                statement.query_map((planned, failed.run.id), |row| row.get(0))?.try_collect()?;
            for &case_id in points.iter().chain(planned.iter().filter(|_| points.is_empty())) {
                let mut own = groups.iter_mut().map(|(_, group)| group);
                match own.find(|own| own.case_id == case_id && own.mpi == failed.mpi) {
                    Some(own) => own.rows.extend(failed.rows.iter().cloned()),
                    None => groups.push((
                        planned,
                        Group { case_id, case: self.case(case_id)?, ..failed.clone() },
                    )),
                }
            }
        }
        Ok(())
    }
}
