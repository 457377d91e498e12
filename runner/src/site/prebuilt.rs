//! The workers that a binary distribution ships: one for each of the two common MPI ABIs.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, io};

use anyhow::Result;
use itertools::Itertools;

use super::cache::{FILE_NAME, cache};
use super::cray::CrayMpich;
use super::wrapper::Wrapper;
use super::{Family, MpiTools};
use crate::fingerprint::fingerprint;
use crate::output::make_folder;

/// For each ABI: the folder of the prebuilt worker, the library name that the worker is linked
/// against, and the file name under which an MPI installation provides that library.
const ABIS: [(&str, &str, &str); 3] = [
    ("openmpi", "libmpi.so.40", "libmpi.so.40"),
    ("mpich", "libmpi.so.12", "libmpi.so.12"),
    // Debian renames MPICH's library.
    ("mpich", "libmpi.so.12", "libmpich.so.12"),
];

/// The folders that may hold the MPI library: the wrapper's `-L` folders or, with no wrapper, the
/// usual library folders under the launcher's prefix.
fn library_folders(tools: &MpiTools, wrapper: Option<&Wrapper>) -> Vec<PathBuf> {
    let launcher = tools.launcher.canonicalize().unwrap_or_default();
    let root = launcher.ancestors().nth(2).unwrap_or(Path::new("/"));
    let multiarch = format!("lib/{}-linux-gnu", env::consts::ARCH);
    let mut folders = wrapper.map_or_else(
        || ["lib/release", "lib", "lib64", &multiarch].map(|folder| root.join(folder)).into(),
        |wrapper| wrapper.folders("-L"),
    );
    folders.extend(wrapper.and_then(|wrapper| wrapper.cray.as_ref()).map(CrayMpich::abi_folder));
    // Debian's wrapper names a folder that has only a link to the library.
    let target =
        |folder: &PathBuf| Some(folder.join("libmpi.so").canonicalize().ok()?.parent()?.to_owned());
    let linked = folders.iter().filter_map(target).collect_vec();
    folders.extend(linked);
    folders
}

/// The prebuilt worker that fits this MPI, and the folder in which it finds the MPI library. If the
/// library has another name than the worker expects, that is a cache folder with a link to it.
pub fn find_worker(
    tools: &MpiTools,
    wrapper: Option<&Wrapper>,
    may_write: bool,
) -> Result<Option<[PathBuf; 2]>> {
    let runner = env::current_exe()?;
    let shipped = runner.ancestors().nth(2).unwrap_or(Path::new("/")).join("libexec/halobench");
    // One folder can hold the libraries of both ABIs. The wrapper's flags, or else the launcher's
    // family, then tell which one belongs to this MPI.
    let allowed = |abi: &str| match (wrapper, tools.family) {
        (Some(wrapper), _) => abi == "mpich" || !wrapper.flags.iter().any(|flag| flag == "-lmpich"),
        (None, Some(Family::OpenMpi)) => abi == "openmpi",
        (None, family) => abi == "mpich" && matches!(family, Some(Family::Mpich | Family::Intel)),
    };
    let folders = library_folders(tools, wrapper);
    for (abi, asked, provided) in ABIS.into_iter().filter(|abi| allowed(abi.0)) {
        let path = shipped.join(abi).join(FILE_NAME);
        let Some(library) = folders
            .iter()
            .map(|folder| folder.join(provided))
            .find(|library| path.is_file() && library.is_file())
        else {
            continue;
        };
        let mut folder = library.parent().expect("joined above").to_owned();
        if asked != provided {
            folder = cache()?.join("links").join(fingerprint([&*library.to_string_lossy()]));
            if may_write {
                make_folder(&folder)?;
                symlink(&library, folder.join(asked)).or_else(|error| {
                    if error.kind() == io::ErrorKind::AlreadyExists { Ok(()) } else { Err(error) }
                })?;
            }
        }
        return Ok(Some([path, folder]));
    }
    Ok(None)
}
