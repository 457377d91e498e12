//! Embeds the sources of the worker and of the profiler, and the bundled suites, so that an installed runner needs no checkout.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn files_in(path: &Path, found: &mut Vec<PathBuf>) -> io::Result<()> {
    if path.is_file() {
        found.push(path.to_owned());
        return Ok(());
    }
    fs::read_dir(path)?.try_for_each(|entry| files_in(&entry?.path(), found))
}

/// Writes an array of each file's path below `root` and its text.
fn embed(name: &str, root: &Path, sources: &[&str]) -> io::Result<()> {
    let mut files = Vec::new();
    for source in sources.iter().map(|source| root.join(source)) {
        println!("cargo::rerun-if-changed={}", source.display());
        files_in(&source, &mut files)?;
    }
    files.sort();
    let entry = |file: &PathBuf| {
        format!("({:?}, include_str!({file:?})),", file.strip_prefix(root).expect("below the root"))
    };
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("set by cargo"));
    fs::write(folder.join(name), format!("&[{}]", files.iter().map(entry).collect::<String>()))
}

fn main() -> io::Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the workspace");
    let worker = [
        "Cargo.toml",
        "Cargo.lock",
        "worker/Cargo.toml",
        "worker/build.rs",
        "worker/src",
        "model/Cargo.toml",
        "model/src",
    ];
    embed("worker_source.rs", root, &worker)?;
    embed("profiler_source.rs", &root.join("profiler"), &[""])?;
    embed("suites.rs", &root.join("suites"), &[""])
}
