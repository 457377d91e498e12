//! What `delete` and `prune` share: finding the logs that are a run's own, and removing data while
//! nobody measures it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use halobench_dataset::Run;
use halobench_results::{Database, Removal};

use super::Shared;
use crate::execute::{Lock, Settings};
use crate::output::{file_name, note};

#[derive(Args)]
pub struct DryRun {
    /// Say what would be removed, and remove nothing
    #[arg(long)]
    pub dry_run: bool,
}

/// The files and folders that halobench has made for one run.
pub struct OwnLogs {
    /// The run's own folder, to which a user may have added files.
    folder: PathBuf,
    pub paths: Vec<PathBuf>,
}

/// Whether `name` is one that a launch under one of `mpis` gives its files, such as `0012-mpich.log`.
fn is_of_launch(name: &str, mpis: &[String]) -> bool {
    let (stem, ending) = name.split_once('.').unwrap_or((name, ""));
    stem.split_once('-').is_some_and(|(number, mpi)| {
        number.parse::<u64>().is_ok()
            && mpis.iter().any(|known| file_name(known) == mpi)
            && ["", "log", "job", "events", "seconds"].contains(&ending)
    })
}

impl OwnLogs {
    pub fn of(shared: &Shared, database: &Database, run: &Run) -> Result<Self> {
        let (folder, all, mut paths) = (shared.logs_of(run)?, shared.log_folder("")?, Vec::new());
        if let Some(settings) = Settings::of_run(database, run.id)? {
            let (entries, mpis) =
                (fs::read_dir(&folder).into_iter().flatten().flatten(), settings.mpi_names());
            let own =
                entries.filter(|entry| is_of_launch(&entry.file_name().to_string_lossy(), &mpis));
            paths.extend(own.map(|entry| entry.path()));
            // A merged database may hold any paths, so none outside the folder of logs is trusted.
            let of_job =
                settings.job_logs.iter().map(|name| all.join(name)).filter(|path| path.is_file());
            let builds = [settings.builds_folder(&folder)].into_iter().filter(|path| {
                path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("builds"))
                    && path.is_dir()
            });
            paths.extend(
                of_job
                    .chain(builds)
                    .filter(|path| [Some(&*all), Some(&*folder)].contains(&path.parent())),
            );
        }
        Ok(Self { folder, paths })
    }

    /// A line for each path, in which the run's folder stands for its launches' files.
    pub fn listing(&self) -> String {
        let (inside, outside): (Vec<&PathBuf>, _) =
            self.paths.iter().partition(|path| path.starts_with(&self.folder));
        let folder =
            (!inside.is_empty()).then(|| format!("\n  its logs in {}", self.folder.display()));
        folder
            .into_iter()
            .chain(outside.iter().map(|path| format!("\n  {}", path.display())))
            .collect()
    }

    fn remove(&self) -> Result<()> {
        let remove = |path: &Path| {
            if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }
        };
        for path in self.paths.iter().filter(|path| path.exists()) {
            remove(path).with_context(|| format!("cannot remove {}", path.display()))?;
        }
        if fs::remove_dir(&self.folder).is_err() && !self.paths.is_empty() && self.folder.exists() {
            note(format!(
                "{} stays, because it holds files that halobench did not write",
                self.folder.display()
            ));
        }
        Ok(())
    }
}

/// A removal that is being planned. Nobody begins to measure a run meanwhile.
pub struct PlannedRemoval<'a> {
    shared: &'a Shared,
    pub database: Database,
    lock: Option<Lock>,
}

impl<'a> PlannedRemoval<'a> {
    pub fn begin(shared: &'a Shared, options: &DryRun) -> Result<Self> {
        let path = shared.database_path();
        let lock =
            (!options.dry_run && path.is_file()).then(|| Lock::for_removal(&path)).transpose()?;
        Ok(Self { shared, database: shared.read()?, lock: lock.flatten() })
    }

    /// The logs go first, which makes room on a full disk. `report` is called once the data is gone.
    pub fn carry_out(
        self,
        logs: &[OwnLogs],
        remove: impl FnOnce(&mut Removal) -> Result<()>,
        report: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let Self { shared, database, lock } = self;
        let path = shared.database_path();
        drop(database);
        let mut removal = Removal::open(&path, shared.access(&path))?;
        logs.iter().try_for_each(OwnLogs::remove)?;
        remove(&mut removal)?;
        drop(lock);
        report()?;
        removal.shrink()
    }
}
