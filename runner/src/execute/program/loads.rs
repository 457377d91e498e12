//! Finds the MPI libraries that a script's processes really load, which `ldd` cannot tell. glibc's dynamic
//! linker lists them under `LD_DEBUG`, in a file for each process.

use std::path::{Path, PathBuf};
use std::{fs, io};

use itertools::Itertools;

use super::linkage::is_mpi_library;
use super::rank_labels::OWN_RANK;
use crate::output::{make_folder, shell_line};

pub struct LoadWatch {
    folder: PathBuf,
}

impl LoadWatch {
    /// Returns the watch, and the words to put before the ranks' command.
    pub fn beside(log: &Path) -> anyhow::Result<(Self, [String; 2])> {
        let folder = log.with_extension("loads");
        make_folder(&folder)?;
        let (script, listing) =
            (folder.join("watch.sh"), shell_line([folder.join("of").to_string_lossy()]));
        // Only rank 0 is watched, so that thousands of ranks do not each write files.
        fs::write(
            &script,
            format!(
                "[ \"{OWN_RANK}\" != 0 ] || export LD_DEBUG=files LD_DEBUG_OUTPUT={listing}\nexec \"$@\"\n"
            ),
        )?;
        Ok((Self { folder }, ["/bin/sh".into(), script.to_string_lossy().into_owned()]))
    }

    pub fn mpi_libraries(&self) -> io::Result<Vec<String>> {
        let mut paths = Vec::new();
        for entry in fs::read_dir(&self.folder)? {
            let listing = fs::read(entry?.path())?;
            let listing = String::from_utf8_lossy(&listing);
            let loaded = listing
                .lines()
                .filter_map(|line| Some(Path::new(line.split_once("calling init: ")?.1)));
            let own = loaded.filter(|path| {
                path.file_name().is_some_and(|name| is_mpi_library(&name.to_string_lossy()))
            });
            paths.extend(own.map(|path| {
                path.canonicalize().unwrap_or(path.into()).to_string_lossy().into_owned()
            }));
        }
        Ok(paths.into_iter().unique().collect())
    }
}

impl Drop for LoadWatch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.folder);
    }
}
