//! Imports JSON Lines: one row of the `results` view per line, as `export` writes them. A missing
//! key takes its default, except that a missing `pages` stays unknown. Rows with the same `run`
//! form one run. A line that has an `id` is taken to come from `export`.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, bail, ensure};
use halobench_model::protocol::Failure;
use halobench_model::{Case, Key, KeyValue, Parameters, Setting, Status, Value, Workload, unknown};
use serde_json::{Map, Value as Json};

use super::json_metrics::{METRICS, metrics_from_json};
use super::source::{Source, digest};
use super::{ImportOptions, Imported};
use crate::store::{Filter, Writer};
use crate::{OVERSUBSCRIBED, Record, Run};

/// The keys that have two columns in `results`. For example, `iters` holds the number that was
/// used, and `iters_asked` the number that the suite requested.
const ASKED: [(Key, &str); 3] =
    [(Key::Nodes, "nodes_asked"), (Key::Iters, "iters_asked"), (Key::Warmup, "warmup_asked")];

/// What identifies a run within a file; see `Line::run`.
type RunName = [Option<String>; 3];

fn text_of(value: &Json) -> Option<String> {
    (!value.is_null()).then(|| value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}

fn columns() -> impl Iterator<Item = &'static str> {
    Key::built_in().map(Key::name).chain(Filter::outcome_columns())
}

fn is_column(name: &str) -> bool {
    columns().any(|column| column == name)
}

struct Line(Map<String, Json>);

impl Line {
    /// Parses one line. A blank string counts as a missing key, because that is what an empty cell
    /// becomes when a table is converted to JSON.
    fn parse(text: &str) -> Result<Self> {
        let mut keys: Map<String, Json> =
            serde_json::from_str(text).map_err(|error| anyhow!("not a JSON object ({error})"))?;
        let is_export = keys.contains_key("id");
        keys.retain(|name, value| {
            let kept_as_typed = is_export && ["label", "reason"].contains(&name.as_str());
            kept_as_typed || value.as_str().is_none_or(|text| !text.trim().is_empty())
        });
        for value in keys.values_mut().filter(|_| !is_export) {
            if let Some(trimmed) = value.as_str().map(str::trim) {
                *value = trimmed.into();
            }
        }
        Ok(Self(keys))
    }

    fn check_keys(&self) -> Result<()> {
        static KNOWN: LazyLock<HashSet<&str>> =
            LazyLock::new(|| columns().chain([METRICS]).collect());
        match self.0.keys().find(|name| !KNOWN.contains(name.as_str())) {
            Some(name) => bail!(unknown("key", name, columns().chain([METRICS]))),
            None => Ok(()),
        }
    }

    /// Identifies the line's run by its `run` (or else `started`), `machine` and `label`.
    fn run(&self) -> RunName {
        let [run, started, machine, label] =
            ["run", "started", "machine", "label"].map(|name| self.text(name));
        [run.or(started), machine, label]
    }

    fn text(&self, name: &str) -> Option<String> {
        text_of(self.0.get(name)?)
    }

    fn real(&self, name: &str) -> Result<Option<f64>> {
        let Some(value) = self.0.get(name).filter(|value| !value.is_null()) else {
            return Ok(None);
        };
        let number = value
            .as_f64()
            .or_else(|| value.as_str()?.trim().parse().ok())
            .or(value.as_bool().map(f64::from));
        let number = number.filter(|number: &f64| number.is_finite() && *number >= 0.0);
        number.map(Some).with_context(|| format!("`{name}` is {value}, not a number from 0 up"))
    }

    fn integer(&self, name: &str) -> Result<Option<i64>> {
        let number = self.real(name)?;
        ensure!(
            number.is_none_or(|number| number.fract() == 0.0),
            "`{name}` is not a whole number"
        );
        Ok(number.map(|number| number as i64))
    }

    /// The field that holds the requested value of `key`: for example `iters_asked` if the line has
    /// it, and otherwise `iters`.
    fn asked(&self, key: Key) -> &'static str {
        let apart = ASKED.iter().find(|(own, name)| *own == key && self.0.contains_key(*name));
        apart.map_or(key.name(), |(_, name)| name)
    }

    /// Builds a record that has only the line's case, and the traffic computed from it. Lines with
    /// the same case can share it.
    fn template(&self, options: &ImportOptions) -> Result<Record> {
        let (mut settings, mut foreign) = (options.settings.clone(), Vec::new());
        for &key in Key::ALL {
            let Some(text) = self.text(self.asked(key)) else { continue };
            match key.parse(&text) {
                Ok(setting) => settings.push(setting),
                // An exported row that came from another tool's log may have an operation or a
                // route that halobench does not define.
                Err(_) if matches!(key, Key::Op | Key::Route) && self.0.contains_key("id") => {
                    foreign.push((key, text))
                }
                Err(error) => bail!("`{key}`: {error}"),
            }
        }
        if let Some(shape) = self.text("shape") {
            let shape = Key::Size.parse(&shape).map_err(|error| anyhow!("`shape`: {error}"))?;
            let size =
                settings.iter().rfind(|setting| setting.key() == Key::Size).map(Setting::value);
            ensure!(
                size.is_none_or(|size| size == shape.value()),
                "`size` is not the first edge of `shape`"
            );
            settings.push(shape);
        }
        // Such an operation may have no size, as with another tool's variant of a barrier.
        let sizeless =
            !foreign.is_empty() && settings.iter().all(|setting| setting.key() != Key::Size);
        settings.extend(Case::default().get(Key::Size).filter(|_| sizeless));
        let case = Case::resolve(&settings)?;
        let mut record = if foreign.is_empty() {
            Record::of(&case, "", 1)
        } else {
            Record::new(case.parameters(), "", 1)
        };
        for (key, text) in foreign {
            record.case.set(key, text.as_str());
        }
        // In an exported row, a null means that the value is unknown, so it must not become the
        // default.
        for &key in Key::ALL.iter().filter(|&&key| {
            self.0.contains_key("id") && self.0.get(self.asked(key)) == Some(&Json::Null)
        }) {
            record.case.set(key, Value::Null);
        }
        // The rows of a program's table have the workload that the table names.
        if let Some(program) = self.text("program") {
            record.case.set(Key::Program, program.as_str());
        }
        if settings.iter().all(|setting| setting.key() != Key::Pages) {
            record.case.set(Key::Pages, Value::Null);
        }
        if sizeless {
            record.case.set(Key::Shape, Value::Null);
        }
        for (name, text) in self.open_keys()? {
            let key = Key::any(name);
            ensure!(
                !is_column(key.name())
                    || (key.is_free_for_programs() && case.workload == Workload::Program),
                "`{name}` is a column of its own, and cannot be in `parameters`"
            );
            record.case.set(key, Value::of_text(&text));
        }
        Ok(record)
    }

    /// The entries of `parameters`, with their values as text.
    fn open_keys(&self) -> Result<impl Iterator<Item = (&str, String)>> {
        let open = self.0.get("parameters").filter(|open| !open.is_null());
        let open = open
            .map(|open| open.as_object().context("`parameters` is not an object"))
            .transpose()?;
        Ok(open
            .into_iter()
            .flatten()
            .filter_map(|(name, value)| Some((name.as_str(), text_of(value)?))))
    }

    fn record(&self, mut record: Record, options: &ImportOptions) -> Result<Record> {
        record.id = self.integer("id")?;
        record.mpi = self.text("mpi").unwrap_or_else(|| options.mpi().to_owned());
        record.oversubscribed = self.integer("oversubscribed")?.map(|flag| flag != 0);
        [record.mpi_version, record.chosen, record.threads_granted] =
            ["mpi_version", "chosen", "threads_granted"].map(|name| self.text(name));
        [record.pages_granted, record.disturbed, record.reason] =
            ["pages_granted", "disturbed", "reason"].map(|name| self.text(name));
        for (field, name) in [
            (&mut record.nodes, "nodes"),
            (&mut record.iters, "iters"),
            (&mut record.warmup, "warmup"),
            (&mut record.send_bytes, "send_bytes"),
            (&mut record.send_bytes_min, "send_bytes_min"),
            (&mut record.remote_faces, "remote_faces"),
            (&mut record.self_faces, "self_faces"),
            (&mut record.offnode_faces, "offnode_faces"),
        ] {
            if self.0.get(name).is_some_and(|value| value != "auto") {
                *field = self.integer(name)?;
            }
        }

        let status = self.text("status").map_or(Ok(Status::Ok), |text| Status::parse(&text))?;
        if status != Status::Ok {
            let reason =
                record.reason.take().unwrap_or_else(|| "the imported row gave no reason".into());
            return Ok(record.failed(Failure::new(status, reason)));
        }
        record.core_latency_ns = self.real("core_latency_ns")?.filter(|&time| time > 0.0);
        record.measurements = metrics_from_json(self.0.get(METRICS))?;
        if record.oversubscribed == Some(true) {
            record.disturbed.get_or_insert_with(|| OVERSUBSCRIBED.into());
        }
        let (time, rate) = (self.real("time_us")?, self.real("uni_gbps")?);
        let rate =
            rate.or(self.real("duplex_gbps")?.map(|both| both / 2.0)).filter(|&rate| rate > 0.0);
        let implied = || Some(record.send_bytes.filter(|&bytes| bytes > 0)? as f64 / rate? / 1e3);
        match time.or_else(implied) {
            Some(time) => record.set_time(time),
            None => ensure!(self.0.contains_key("id"), "an `ok` row needs a `time_us`"),
        }
        if rate.is_some() || self.0.contains_key("id") {
            record.set_rate(rate);
        }
        Ok(record)
    }
}

/// The row that one line stands for, whatever its run.
pub fn record_of(text: &str) -> Result<Record> {
    let (line, options) = (Line::parse(text)?, ImportOptions::default());
    line.check_keys()?;
    Ok(Record { id: None, ..line.record(line.template(&options)?, &options)? })
}

/// Computes a digest of each run's lines. There is one per run rather than one per file, so that
/// importing a file again after a run was appended adds only that run.
fn digests(source: &Source) -> Result<HashMap<RunName, String>> {
    let mut digests: HashMap<RunName, String> = HashMap::new();
    for line in source.lines()?.map_while(Result::ok).flat_map(|text| Line::parse(&text)) {
        let known = digests.entry(line.run()).or_default();
        *known = digest([std::mem::take(known), Json::Object(line.0).to_string()]);
    }
    Ok(digests)
}

/// Maps the lines of one file to runs in the database, and creates each run when it first occurs.
struct Runs<'a> {
    source: &'a Source<'a>,
    known: HashMap<RunName, i64>,
    uids: HashSet<String>,
    /// The digest of each run's lines. They are computed only if a run has no `started`.
    digests: HashMap<RunName, String>,
}

impl Runs<'_> {
    fn of(&mut self, line: &Line, writer: &mut Writer, imported: &mut Imported) -> Result<i64> {
        let (options, name) = (self.source.options, line.text("run"));
        let identity = line.run();
        if let Some(&id) = self.known.get(&identity) {
            return Ok(id);
        }
        let own_date =
            line.text("started").map(|text| ImportOptions::parse_date(&text)).transpose();
        let date = own_date.map_err(|error| anyhow!("`started`: {error}"))?.or(options.date);
        let started = date.map_or_else(|| self.source.modified(), Ok)?;
        let machine = identity[1].as_deref().unwrap_or(options.machine());
        let label = identity[2].as_deref().or(options.label.as_deref());
        let mut run = Run::new(machine, started, label, &self.source.name());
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
        if !line.0.contains_key("started") {
            if self.digests.is_empty() {
                self.digests = digests(self.source)?;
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
        let is_own = line.0.contains_key("id") && writer.holds(&run)?;
        let id = if is_own { run.id } else { writer.run(&run)?.0 };
        imported.undated |= date.is_none();
        imported.runs.push(id);
        self.uids.insert(run.uid);
        self.known.insert(identity, id);
        Ok(id)
    }
}

pub fn import(source: &Source, writer: &mut Writer) -> Result<Imported> {
    let mut imported = Imported::default();
    let mut runs =
        Runs { source, known: HashMap::new(), uids: HashSet::new(), digests: HashMap::new() };
    // Resolved cases are cached, because each recurs in every run and resolving it is the costly
    // part of importing a line.
    let mut templates: HashMap<String, (usize, Record)> = HashMap::new();
    // Different spellings, such as a size of `1KiB` and `1024`, may give the same case, and must
    // share one repeat counter.
    let mut cases: HashMap<Parameters, usize> = HashMap::new();
    let mut is_export = true;
    let mut repeats: HashMap<(i64, usize, String), i64> = HashMap::new();
    for (number, text) in (1..).zip(source.lines()?) {
        let text = text?;
        let mut store = || {
            let line = Line::parse(&text)?;
            is_export &= line.0.contains_key("id");
            line.check_keys()?;
            let names = Key::ALL.iter().map(|&key| line.asked(key)).chain(["shape", "parameters"]);
            let spelling = serde_json::to_string(&(
                line.0.contains_key("id"),
                Vec::from_iter(names.map(|name| line.0.get_key_value(name))),
            ))?;
            if !templates.contains_key(&spelling) {
                let (template, unused) = (line.template(source.options)?, cases.len());
                let case = *cases.entry(template.case.clone()).or_insert(unused);
                imported.overruled.extend(source.options.overruled(&template.case));
                templates.insert(spelling.clone(), (case, template));
            }
            let (case, template) = &templates[&spelling];
            let mut record = line.record(template.clone(), source.options)?;
            if source.options.mpi.as_ref().is_some_and(|name| *name != record.mpi) {
                imported.overruled.insert("mpi");
            }
            let run = runs.of(&line, writer, &mut imported)?;
            record.repeat = match line.integer("repeat")? {
                Some(repeat) => repeat,
                None => *repeats
                    .entry((run, *case, record.mpi.clone()))
                    .and_modify(|count| *count += 1)
                    .or_insert(1),
            };
            imported.rows += 1;
            imported.new_rows += u64::from(writer.record(run, &record, false)?);
            anyhow::Ok(())
        };
        if !text.trim().is_empty() {
            store().with_context(|| format!("line {number}"))?;
        }
    }
    if is_export {
        imported.join_duplicates(writer)?;
    }
    Ok(imported)
}
