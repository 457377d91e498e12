//! Copies a program's `inputs` into the folder of a launch.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use halobench_model::Status;
use halobench_model::protocol::Failure;
use itertools::Itertools;
use sha2::{Digest, Sha256};

use super::linkage::checksum;
use crate::fingerprint::hexadecimal;
use crate::output::copy_all;

pub const INPUTS_CHECKSUM: &str = "inputs_checksum";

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

    /// The provenance entry for the contents of the inputs, if there are any.
    pub fn provenance(&self) -> anyhow::Result<Option<(String, String)>> {
        let (mut hash, mut left) = (Sha256::new(), self.0.clone());
        while let Some(path) = left.pop() {
            if path.is_dir() {
                let inner = fs::read_dir(&path)?.map_ok(|entry| entry.path());
                left.extend(inner.collect::<io::Result<BTreeSet<_>>>()?);
            } else {
                hash.update(checksum(&path)?);
            }
        }
        Ok((!self.0.is_empty()).then(|| (INPUTS_CHECKSUM.into(), hexadecimal(&hash.finalize()))))
    }

    /// `output` is the file that the program is to write. A copy of one that an earlier run left among the
    /// inputs is deleted, or it would be read as this launch's result.
    pub fn copy_into(&self, folder: &Path, output: Option<&Path>) -> io::Result<()> {
        self.places(folder).try_for_each(|(from, to)| copy_all(from, &to))?;
        let is_within = |path: &&Path| {
            path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
        };
        let stale = output.filter(is_within).map(|path| folder.join(path));
        stale.filter(|path| path.is_file()).map_or(Ok(()), fs::remove_file)
    }

    /// Deletes the copies, which would otherwise pile up over hundreds of launches.
    pub fn remove_from(&self, folder: &Path) {
        self.places(folder).for_each(|(_, copy)| {
            drop(fs::remove_file(&copy).or_else(|_| fs::remove_dir_all(&copy)))
        });
    }
}
