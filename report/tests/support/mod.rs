//! Real databases, made by importing rows.
#![allow(dead_code)]

use std::fs;

use halobench_analysis::{
    Check, CheckOptions, CompareOptions, Comparison, Conclusions, Question, Scope, latest_that_fit,
};
use halobench_dataset::Dataset;
use halobench_model::{Key, TIME_US};
use halobench_results::{Access, Database, ImportOptions, import};
use serde_json::{Value as Json, json};
use tempfile::TempDir;

pub struct Stored {
    pub database: Database,
    _folder: TempDir,
}

/// A row of a night in March, with `more` keys.
pub fn row(night: u32, mpi: &str, size: u32, time_us: f64, more: Json) -> Json {
    let started = format!("2026-03-{night:02}T02:00:00Z");
    let mut row = json!({"machine": "lumi", "started": started, "suite": "nightly", "mpi": mpi, "size": size, "axis": "z", "time_us": time_us});
    row.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    row
}

impl Stored {
    pub fn of(rows: impl IntoIterator<Item = Json>) -> Self {
        let folder = TempDir::new().unwrap();
        let [file, path] = ["rows.jsonl", "results.db"].map(|name| folder.path().join(name));
        fs::write(&file, String::from_iter(rows.into_iter().map(|row| format!("{row}\n"))))
            .unwrap();
        let mut database = Database::create(&path, Access::PRIVATE).unwrap();
        import(&mut database, &file, &ImportOptions::default()).unwrap();
        Self { database, _folder: folder }
    }

    pub fn question(&self) -> Question {
        let runs = Vec::from_iter(self.database.runs().unwrap().pop());
        let groups = latest_that_fit(&self.database, &runs).unwrap();
        let usual_baselines = vec![(Key::Mpi, "old".into()), (Key::Method, "datatype".into())];
        Question { runs, groups, usual_baselines, margin: 0.05, ..Question::default() }
    }

    pub fn conclusions(&self) -> Conclusions {
        let mut conclusions = Conclusions::of(&self.database, self.question()).unwrap();
        conclusions.add_events(&self.database).unwrap();
        conclusions
    }

    pub fn compare(&self, by: Key, baseline: &str) -> Comparison {
        let options = CompareOptions {
            by,
            baseline: baseline.into(),
            metric: TIME_US.into(),
            margin: 0.05,
            ignore: vec![],
        };
        halobench_analysis::compare(&self.database, &self.question().runs, &options).unwrap()
    }

    pub fn check(&self) -> Check {
        self.check_of(self.question().latest().id)
    }

    pub fn check_of(&self, id: i64) -> Check {
        let run = self.database.runs().unwrap().into_iter().find(|run| run.id == id).unwrap();
        let options = CheckOptions {
            metric: TIME_US,
            margin: 0.05,
            nights: None,
            expectations: &|_| Ok(Vec::new()),
        };
        halobench_analysis::check(&self.database, &Scope::Run(run), &options).unwrap()
    }
}
