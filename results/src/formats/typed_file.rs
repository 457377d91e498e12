//! Imports the rows of a JSON Lines or CSV file. Rows with the same `run` on the same day form one run.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::{Context, Result, bail, ensure};
use halobench_dataset::Run;
use halobench_model::Parameters;
use itertools::Itertools;
use serde_json::Value as Json;

use super::Imported;
use super::source::{Source, digest};
use super::typed_row::{RunName, TypedRow, TypedRows, is_remark};
use crate::Record;
use crate::store::Writer;

/// Reads a file's rows from its start.
pub type ReadRows<'a> = &'a dyn Fn() -> Result<TypedRows>;

/// Computes a digest of each run's lines. There is one per run rather than one per file, so that
/// importing a file again after a run was appended adds only that run.
fn digests(rows: ReadRows) -> Result<HashMap<RunName, String>> {
    let mut digests: HashMap<RunName, String> = HashMap::new();
    for (_, line) in rows()?.map_while(Result::ok) {
        let known = digests.entry(line.run()).or_default();
        *known = digest([std::mem::take(known), line.to_json()]);
    }
    Ok(digests)
}

/// Maps the lines of one file to runs in the database, and creates each run when it first occurs.
struct Runs<'a> {
    source: &'a Source<'a>,
    rows: ReadRows<'a>,
    /// The runs by their name and their day. With no day, it is the latest run of that name.
    known: HashMap<(RunName, Option<i64>), i64>,
    uids: HashSet<String>,
    /// The digest of each run's lines. They are computed only if a run has no `started`.
    digests: HashMap<RunName, String>,
}

impl Runs<'_> {
    fn of(&mut self, line: &TypedRow, writer: &mut Writer, imported: &mut Imported) -> Result<i64> {
        let (options, name) = (self.source.options, line.text("run"));
        let identity = line.run();
        let own_date = line.started()?;
        let day = own_date.map(|date| date.as_second().div_euclid(86_400));
        if let Some(&id) = self.known.get(&(identity.clone(), day)) {
            return Ok(id);
        }
        let date = own_date.or(options.date);
        let started = date.map_or_else(|| self.source.modified(), Ok)?;
        let machine = identity[1].as_deref().unwrap_or(options.machine());
        let label = identity[2].as_deref().or(options.label.as_deref());
        let suite = line.text("suite").unwrap_or_else(|| self.source.name());
        let mut run = Run::new(machine, started, label, &suite);
        let conflicts = [
            ("machine", options.machine.as_deref().is_some_and(|given| given != machine)),
            ("label", options.label.as_deref().is_some_and(|given| Some(given) != label)),
            ("date", options.date.is_some_and(|given| given != started)),
        ];
        imported
            .overruled
            .extend(conflicts.into_iter().filter_map(|(name, differs)| differs.then_some(name)));
        run.id = name.as_ref().and_then(|name| name.parse().ok()).unwrap_or(0);

        // A run that halobench measured has a start time in microseconds, which identifies it
        // whatever its number in this file is. Any other run needs more in its `uid`: its number,
        // and also a digest of its rows if it has no `started`.
        let name = name.unwrap_or_default();
        if own_date.is_none() {
            if self.digests.is_empty() {
                self.digests = digests(self.rows)?;
            }
            let date = date.map(|date| date.to_string());
            let rows = self.digests.get(&identity).map(String::as_str);
            let parts =
                [Some(machine), date.as_deref(), label, rows, Some(options.mpi()), Some(&name)];
            run.uid = parts.map(Option::unwrap_or_default).join("|");
        } else if started.subsec_microsecond() == 0 || self.uids.contains(&run.uid) {
            run.uid = format!("{}|{name}", run.uid);
        }
        // The line may be an export of this same database. If its run came from a log, the stored
        // `uid` differs from the one built here, so the run is recognised by its id instead.
        let is_own = line.is_exported && writer.holds(&run)?;
        let id = if is_own { run.id } else { writer.run(&run)?.0 };
        imported.undated |= date.is_none();
        imported.runs.push(id);
        self.uids.insert(run.uid);
        self.known.extend([day, None].map(|day| ((identity.clone(), day), id)));
        Ok(id)
    }
}

pub fn import(source: &Source, rows: ReadRows, writer: &mut Writer) -> Result<Imported> {
    let mut imported = Imported::default();
    let mut runs =
        Runs { source, rows, known: HashMap::new(), uids: HashSet::new(), digests: HashMap::new() };
    // Resolved cases are cached, because each recurs in every run and resolving it is the costly
    // part of importing a line.
    let mut templates: HashMap<String, (usize, Record)> = HashMap::new();
    // Different spellings, such as a size of `1KiB` and `1024`, may give the same case, and must
    // share one repeat counter.
    let mut cases: HashMap<Parameters, usize> = HashMap::new();
    let mut is_export = true;
    type Fields = Vec<(String, Json)>;
    // For each case of a run, its rows so far, and the first one's unknown fields.
    let mut repeats: HashMap<(i64, usize, String), (i64, Fields)> = HashMap::new();
    let (mut left_out, mut previous_run) = (BTreeSet::new(), None);
    for row in rows()? {
        let (number, line) = row?;
        if let Some(label) = &line.summary {
            imported
                .warnings
                .push(format!("line {number}, `{label}`, sums up other rows, and was left out"));
            continue;
        }
        let mut store = || {
            is_export &= line.is_exported;
            let unknown = line.unknown_fields()?;
            left_out.extend(unknown.iter().map(|(name, _)| format!("`{name}`")));
            let own_run = Some([line.text("run"), line.text("started")]);
            let is_new_run = std::mem::replace(&mut previous_run, own_run.clone()) != own_run;
            let spelling = line.spelling_of_case()?;
            if !templates.contains_key(&spelling) {
                let explained =
                    |error| line.check_no_merged_cells(None, is_new_run).and(Err(error));
                let (template, unused) =
                    (line.template(source.options).or_else(explained)?, cases.len());
                let case = *cases.entry(template.case.clone()).or_insert(unused);
                imported.overruled.extend(source.options.overruled(&template.case));
                templates.insert(spelling.clone(), (case, template));
            }
            let (case, template) = &templates[&spelling];
            line.check_no_merged_cells(Some(&template.case), is_new_run)?;
            let mut record = line.record(template.clone(), source.options)?;
            if source.options.mpi.as_ref().is_some_and(|name| *name != record.mpi) {
                imported.overruled.insert("mpi");
            }
            let run = runs.of(&line, writer, &mut imported)?;
            record.repeat = match line.integer("repeat")? {
                Some(repeat) => repeat,
                None => {
                    let telling = unknown.into_iter().filter(|(name, _)| !is_remark(name));
                    let own =
                        telling.map(|(name, value)| (name.clone(), value.clone())).collect_vec();
                    let (count, first) =
                        repeats.entry((run, *case, record.mpi.clone())).or_insert((0, own.clone()));
                    let differing = own
                        .iter()
                        .chain(&*first)
                        .find(|field| own.contains(field) != first.contains(field));
                    if let Some((name, _)) = differing {
                        bail!(
                            "only the unknown key `{name}` tells it from an earlier row; move that into `parameters`, or remove it if these are repeats"
                        );
                    }
                    *count += 1;
                    *count
                }
            };
            writer.origin(run, line.origin()?, &mut record)?;
            imported.rows += 1;
            imported.new_rows += u64::from(writer.record(run, &record, false)?);
            anyhow::Ok(())
        };
        store().with_context(|| format!("line {number}"))?;
    }
    ensure!(imported.rows > 0, "it holds no rows below its header");
    if !left_out.is_empty() {
        imported.warnings.push(format!(
            "these are no columns of halobench's, and were left out: {}",
            left_out.iter().join(", ")
        ));
    }
    if is_export {
        imported.join_duplicates(writer)?;
    }
    Ok(imported)
}
