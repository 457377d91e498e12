//! One row of the `results` view as JSON Lines or CSV give it. A missing key takes its default,
//! except that a missing `pages` stays unknown, and a missing `data` is `static`.

use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, bail, ensure};
use halobench_model::protocol::Failure;
use halobench_model::{
    Case, Counts, Disturbance, Key, KeyValue, Op, Parameters, Setting, Status, TRANSPORT, Value,
    Workload, nearest, unknown,
};
use itertools::Itertools;
use jiff::Timestamp;
use serde_json::{Map, Value as Json};

use super::ImportOptions;
use super::json_metrics::{METRICS, metrics_from_json};
use super::nccl;
use crate::store::{AUTO_MARGIN, Filter, Origin};
use crate::{Disturbed, MEAN_OF_RANKS, Record, SLOWEST_RANK};

/// The keys that have two columns in `results`. For example, `iters` holds the number that was
/// used, and `iters_asked` the number that the suite requested.
const ASKED: [(Key, &str); 3] =
    [(Key::Nodes, "nodes_asked"), (Key::Iters, "iters_asked"), (Key::Warmup, "warmup_asked")];

/// What identifies a run within a file; see [`TypedRow::run`].
pub type RunName = [Option<String>; 3];

fn text_of(value: &Json) -> Option<String> {
    (!value.is_null()).then(|| value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}

fn columns() -> impl Iterator<Item = &'static str> {
    Key::built_in().map(Key::name).chain(Filter::outcome_columns())
}

pub fn is_column(name: &str) -> bool {
    columns().any(|column| column == name)
}

/// Whether these are the columns of an export. Only `export` writes all of [`ASKED`].
pub fn are_exported(has: impl Fn(&str) -> bool) -> bool {
    ASKED.iter().all(|(_, name)| has(name))
}

/// Whether a column of this name only numbers the rows or comments on them.
pub fn is_remark(name: &str) -> bool {
    let names = ["remark", "note", "comment", "description", "index", "unnamed", "...1"];
    name == "x" || names.iter().any(|start| name.starts_with(start))
}

/// The rows of a file, each with the number of its line.
pub type TypedRows = Box<dyn Iterator<Item = Result<(u64, TypedRow)>>>;

#[derive(Default)]
pub struct TypedRow {
    fields: Map<String, Json>,
    /// Whether `export` wrote it. A null is then a value that is unknown, rather than one that was left to its default.
    pub is_exported: bool,
    /// If this is a spreadsheet's row of sums or means, and so no measurement, its label.
    pub summary: Option<String>,
    /// The columns that are empty here and were filled in an earlier row.
    emptied: Vec<String>,
}

impl TypedRow {
    /// A blank string counts as a missing key, because that is what an empty cell becomes when a
    /// table is converted to JSON.
    pub fn new(mut fields: Map<String, Json>) -> Self {
        let is_exported = are_exported(|name| fields.contains_key(name));
        fields.retain(|name, value| {
            let is_exact = is_exported && ["label", "suite", "reason"].contains(&name.as_str());
            let Some(text) = value.as_str().filter(|_| !is_exact).map(str::trim) else {
                return true;
            };
            let is_blank = text.is_empty();
            *value = if is_blank { Json::Null } else { text.into() };
            is_exported || !is_blank
        });
        Self { fields, is_exported, ..Self::default() }
    }

    pub fn summary(label: String) -> Self {
        Self { summary: Some(label), ..Self::default() }
    }

    /// `filled` has the columns that any earlier row of a table has filled, and gains this row's.
    pub fn note_empty_cells(&mut self, filled: &mut BTreeSet<String>) {
        if !self.is_exported {
            self.emptied =
                filled.iter().filter(|name| self.text(name).is_none()).cloned().collect();
            let own = self
                .fields
                .iter()
                .filter(|(name, value)| !value.is_null() && !filled.contains(*name));
            filled.extend(Vec::from_iter(own.map(|field| field.0.clone())));
        }
    }

    /// Refuses empty cells under filled ones, if they matter to the row's case or its run. A spreadsheet
    /// saves merged cells so, and they would silently get their defaults. `case` is `None` if the row has none.
    pub fn check_no_merged_cells(&self, case: Option<&Parameters>, is_new_run: bool) -> Result<()> {
        let typed = case.filter(|_| !self.emptied.is_empty()).and_then(|case| case.case().ok());
        let matters = |name: &&String| match (Key::any(name), &typed) {
            (Key::Mpi | Key::Machine | Key::Run | Key::Started, _) => true,
            (Key::Label | Key::Suite, _) => !is_new_run,
            (Key::Pages, _) => false,
            // These have other values, and other defaults, for messages than for halos.
            (Key::Method | Key::Data, Some(case)) if !case.workload.has_field() => false,
            (key, Some(case)) => case.uses(key),
            (key, None) => key.form().is_some(),
        };
        let names = self.emptied.iter().filter(matters).map(|name| format!("`{name}`")).join(", ");
        ensure!(
            names.is_empty(),
            "the cells of {names} are empty under filled ones. They may be merged cells or be meant as defaults; unmerge them, and fill in each"
        );
        Ok(())
    }

    pub fn to_json(&self) -> String {
        Json::Object(self.fields.clone()).to_string()
    }

    /// A text that is equal for rows whose cases are written alike.
    pub fn spelling_of_case(&self) -> Result<String> {
        let names = Key::ALL.iter().map(|&key| self.asked(key)).chain(["shape", "parameters"]);
        let fields = Vec::from_iter(names.map(|name| self.fields.get_key_value(name)));
        Ok(serde_json::to_string(&(self.is_exported, fields))?)
    }

    pub fn started(&self) -> Result<Option<Timestamp>> {
        let date = self.text("started").map(|text| ImportOptions::parse_date(&text));
        date.transpose().map_err(|error| anyhow!("`started`: {error}"))
    }

    /// The fields that are no column of `results`, which are left out. One that looks like a misspelt
    /// column is an error, because its key would silently get its default.
    pub fn unknown_fields(&self) -> Result<Vec<(&String, &Json)>> {
        static KNOWN: LazyLock<HashSet<&str>> =
            LazyLock::new(|| columns().chain([METRICS, AUTO_MARGIN]).collect());
        let is_known = |name: &str| {
            KNOWN.contains(name) || (self.is_exported && Origin::FIELDS.contains(&name))
        };
        let others = Vec::from_iter(self.fields.iter().filter(|(name, _)| !is_known(name)));
        for (name, _) in others.iter().filter(|(name, _)| !is_remark(name)) {
            let is_like = |column: &&str| name.contains(column) && column.len() > 3;
            let meant = nearest(name, columns()).or(columns().find(is_like));
            if let Some(column) = meant.filter(|column| !self.fields.contains_key(*column)) {
                bail!("unknown key `{name}`; did you mean `{column}`?");
            }
        }
        Ok(others)
    }

    /// Refuses any field that is no column of `results`.
    pub fn check_keys(&self) -> Result<()> {
        self.unknown_fields()?
            .first()
            .map_or(Ok(()), |(name, _)| bail!(unknown("key", name, columns())))
    }

    /// Identifies the line's run by its `run` (or else `started`), `machine` and `label`.
    pub fn run(&self) -> RunName {
        let [run, started, machine, label] =
            ["run", "started", "machine", "label"].map(|name| self.text(name));
        [run.or(started), machine, label]
    }

    pub fn origin(&self) -> Result<Origin> {
        let fields = Origin::FIELDS.iter().filter(|_| self.is_exported).filter_map(|&name| {
            Some((
                name,
                self.fields
                    .get(name)
                    .filter(|value| value.is_object() || value.is_array())?
                    .clone(),
            ))
        });
        let origin: Origin = serde_json::from_value(fields.collect())
            .context("its launch, plan or provenance is not as `export` writes it")?;
        Ok(origin.with_auto_margin(self.real(AUTO_MARGIN)?))
    }

    pub fn text(&self, name: &str) -> Option<String> {
        text_of(self.fields.get(name)?)
    }

    fn real(&self, name: &str) -> Result<Option<f64>> {
        let Some(value) = self.fields.get(name).filter(|value| !value.is_null()) else {
            return Ok(None);
        };
        let number = value.as_f64().or_else(|| value.as_str()?.parse().ok());
        let number = number.filter(|number: &f64| number.is_finite() && *number >= 0.0);
        number.map(Some).with_context(|| format!("`{name}` is {value}, not a number from 0 up"))
    }

    pub fn integer(&self, name: &str) -> Result<Option<i64>> {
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
        let apart = ASKED.iter().find(|(own, name)| *own == key && self.fields.contains_key(*name));
        apart.map_or(key.name(), |(_, name)| name)
    }

    /// Builds a record that has only the line's case, and the traffic computed from it. Lines with
    /// the same case can share it.
    pub fn template(&self, options: &ImportOptions) -> Result<Record> {
        let (mut settings, mut foreign) = (options.settings.clone(), Vec::new());
        let names_program =
            self.text("program").is_some() || settings.iter().any(|own| own.key() == Key::Program);
        let is_program = names_program
            && self
                .text("workload")
                .is_none_or(|own| own.eq_ignore_ascii_case(Workload::Program.name()));
        // A program's `scaling` or `method` is a key of its own, which resolving would otherwise drop.
        let is_open = |key: Key| is_program && key.is_free_for_programs();
        for setting in settings.iter_mut().filter(|own| is_open(own.key())) {
            *setting = Setting::Open(setting.key(), setting.value());
        }
        for &key in Key::ALL {
            let Some(text) = self.text(self.asked(key)) else { continue };
            // A table of numbers with gaps is often saved with 64.0 for 64.
            let text =
                text.strip_suffix(".0").filter(|_| key != Key::Program).unwrap_or(&text).to_owned();
            match key.parse(&text) {
                _ if is_open(key) => settings.push(Setting::Open(key, Value::of_text(&text))),
                Ok(setting) => settings.push(setting),
                // A row that came from another tool's log may have an operation, a method or a route
                // that halobench does not run.
                Err(_) if key.is_imported_value(&text) || (key == Key::Op && self.is_exported) => {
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
        // Another tool's row may have no size, as with its variant of a barrier or a test that crashed.
        let sizeless = (self.is_exported || !foreign.is_empty())
            && settings.iter().all(|setting| setting.key() != Key::Size);
        settings.extend(Case::default().get(Key::Size).filter(|_| sizeless));
        let case = Case::resolve(&settings)?;
        let mut record = if foreign.is_empty() {
            Record::of(&case, "", 1)
        } else {
            Record::new(case.parameters(), "", 1)
        };
        // A log may tell a key that the resolved case has no use for, such as the route of an unknown GPU.
        for setting in settings.iter().filter(|_| self.is_exported) {
            if matches!(setting.key(), Key::Route | Key::Reduce | Key::Backend)
                || setting.key().is_after_format_2()
            {
                record.case.set(setting.key(), setting.value());
            }
        }
        for (key, text) in foreign {
            record.case.set(key, text.as_str());
        }
        // In an exported row, a null means that the value is unknown, so it must not become the
        // default. Nor must a key that the exporting release did not have.
        let is_unknown = |key: Key| {
            self.fields.get(self.asked(key)).map_or(key.is_after_format_2(), Json::is_null)
        };
        for &key in Key::ALL.iter().filter(|&&key| self.is_exported && is_unknown(key)) {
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
        if settings.iter().all(|setting| setting.key() != Key::Data) {
            record.case.set(Key::Data, Value::Null);
        }
        for (name, text) in self.open_keys()? {
            let key = Key::any(name);
            // Earlier releases wrote these among the parameters.
            if key.is_after_format_2() && !self.fields.contains_key(name) {
                record.case.adopt(key, Value::of_text(&text));
                continue;
            }
            ensure!(
                !is_column(key.name())
                    || key.name() == TRANSPORT
                    || (key.is_free_for_programs() && case.workload == Workload::Program),
                "`{name}` is a column of its own, and cannot be in `parameters`"
            );
            record.case.set(key, Value::of_text(&text));
        }
        // Before there was a key for it, halobench's own three operations with counts had uneven ones.
        let is_own = self.is_exported && self.text("threads").is_some();
        if is_own
            && matches!(case.op, Op::Gatherv | Op::Allgatherv | Op::Ialltoallv)
            && !self.fields.contains_key("counts")
        {
            record.case.set(Key::Counts, Counts::Uneven.name());
        }
        record.case.complete_imported();
        Ok(record)
    }

    /// The entries of `parameters`, with their values as text.
    fn open_keys(&self) -> Result<impl Iterator<Item = (&str, String)>> {
        let open = self.fields.get("parameters").filter(|open| !open.is_null());
        let open = open
            .map(|open| open.as_object().context("`parameters` is not an object"))
            .transpose()?;
        Ok(open
            .into_iter()
            .flatten()
            .filter_map(|(name, value)| Some((name.as_str(), text_of(value)?))))
    }

    pub fn record(&self, mut record: Record, options: &ImportOptions) -> Result<Record> {
        record.id = self.integer("id").ok().flatten();
        record.mpi = self.text("mpi").unwrap_or_else(|| options.mpi().to_owned());
        let flag = self.text("oversubscribed").map(|text| bool::parse(&text)).transpose();
        record.oversubscribed = flag.map_err(|error| anyhow!("`oversubscribed`: {error}"))?;
        record.over_ranks = self.text("over_ranks");
        let is_known =
            record.over_ranks.iter().all(|own| [MEAN_OF_RANKS, SLOWEST_RANK].contains(&&**own));
        ensure!(is_known, "`over_ranks` is neither {MEAN_OF_RANKS} nor {SLOWEST_RANK}");
        [record.mpi_version, record.chosen, record.threads_granted] =
            ["mpi_version", "chosen", "threads_granted"].map(|name| self.text(name));
        [record.pages_granted, record.reason, record.transport] =
            ["pages_granted", "reason", TRANSPORT].map(|name| self.text(name));
        record.disturbed = Disturbed::parse(self.text("disturbed").as_deref());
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
            if self.fields.get(name).is_some_and(|value| value != "auto") {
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
        record.measurements = metrics_from_json(self.fields.get(METRICS))?;
        // An export from before there was that key has the options of nccl-tests among its parameters.
        let is_of_nccl_tests = record.measurements.iter().any(|own| own.metric == nccl::ALGBW_GBPS);
        if is_of_nccl_tests && !self.fields.contains_key(Key::Enqueue.name()) {
            nccl::set_enqueue(&mut record.case);
            record.case.complete_imported();
        }
        if record.disturbed.0.is_empty() {
            let crowded =
                (record.oversubscribed == Some(true)).then_some(Disturbance::Oversubscribed);
            let turns = record.core_latency_ns.and_then(Disturbance::of_core_latency);
            record.disturbed.0.extend(crowded.or(turns));
        }
        let (time, rate) = (self.real("time_us")?, self.real("uni_gbps")?);
        let rate =
            rate.or(self.real("duplex_gbps")?.map(|both| both / 2.0)).filter(|&rate| rate > 0.0);
        let implied = || Some(record.send_bytes.filter(|&bytes| bytes > 0)? as f64 / rate? / 1e3);
        match time.or_else(implied) {
            Some(time) => record.set_time(time),
            None => ensure!(self.is_exported, "an `ok` row needs a `time_us`"),
        }
        if rate.is_some() || self.is_exported {
            record.set_rate(rate);
        }
        Ok(record)
    }
}
