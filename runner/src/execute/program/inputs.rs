//! Copies a program's `inputs` into the folder of a launch.

use std::path::{Path, PathBuf};
use std::{fs, io};

use halobench_model::Status;
use halobench_model::protocol::Failure;

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    if !from.is_dir() {
        return fs::copy(from, to).map(drop);
    }
    fs::create_dir(to)?;
    fs::read_dir(from)?.try_for_each(|entry| {
        let name = entry?.file_name();
        copy(&from.join(&name), &to.join(name))
    })
}

/// Files and folders, each of which keeps only the last part of its path.
pub struct Inputs(pub Vec<PathBuf>);

impl Inputs {
    fn places(&self, folder: &Path) -> impl Iterator<Item = (&PathBuf, PathBuf)> {
        self.0.iter().map(|path| (path, folder.join(path.file_name().unwrap_or_default())))
    }

    pub fn check(&self, folder: &Path) -> Result<(), Failure> {
        let fault = |path: &PathBuf| match path.canonicalize() {
            Err(error) => Some(format!("the input {} cannot be read: {error}", path.display())),
            Ok(real) if folder.starts_with(&real) => Some(format!(
                "the input {} holds the launch's own folder; name its files",
                path.display()
            )),
            Ok(_) => (self.0.iter().filter(|other| other.file_name() == path.file_name()).count()
                > 1)
            .then(|| format!("two inputs have the name of {}", path.display())),
        };
        self.0
            .iter()
            .find_map(fault)
            .map_or(Ok(()), |reason| Err(Failure::new(Status::Crashed, reason)))
    }

    pub fn copy_into(&self, folder: &Path) -> io::Result<()> {
        self.places(folder).try_for_each(|(from, to)| copy(from, &to))
    }

    /// Deletes the copies, which would otherwise pile up over hundreds of launches.
    pub fn remove_from(&self, folder: &Path) {
        self.places(folder).for_each(|(_, copy)| {
            drop(fs::remove_file(&copy).or_else(|_| fs::remove_dir_all(&copy)))
        });
    }
}
