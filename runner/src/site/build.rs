//! Builds the worker for one MPI from the source embedded in the runner, into the user's cache.

use std::env::consts::ARCH;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;

use super::MpiTools;
use super::cache::{FILE_NAME, cache};
use super::environment::Environment;
use super::tools::TOOL_TIMEOUT;
use super::wrapper::Wrapper;
use crate::fingerprint::fingerprint;
use crate::guard::{Guarded, read_log};
use crate::output::{make_folder, note, save};
use crate::signals;

const SOURCE: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/worker_source.rs"));

/// Text to look for in a failed build's output, and the explanation that the user then gets.
const MISSING_PIECES: [(&str, &str); 8] = [
    (
        "libclang",
        "libclang is missing (on Debian: apt install libclang-dev), or LIBCLANG_PATH must name its folder",
    ),
    (
        "mpi.h",
        "the MPI's headers are missing (on Debian: apt install libopenmpi-dev or libmpich-dev)",
    ),
    ("linker `cc` not found", "a C compiler is missing (on Debian: apt install build-essential)"),
    ("requires rustc", "this Rust is too old; run `rustup update`"),
    ("No space left on device", "the cache's disk is full; HALOBENCH_CACHE names another folder"),
    ("failed to download", NO_CRATES),
    ("failed to get", NO_CRATES),
    ("offline", NO_CRATES),
];
const NO_CRATES: &str = "the worker's crates cannot be fetched; run `halobench build` where there is a network, or vendor them";

/// The build of the worker for one MPI installation. If `binary` exists, it is already done.
pub struct WorkerBuild<'a> {
    tools: &'a MpiTools,
    wrapper: Wrapper,
    /// `workers/<source and MPI>/<compiler>/halobench-worker` in the cache.
    pub binary: PathBuf,
}

impl<'a> WorkerBuild<'a> {
    pub fn new(tools: &'a MpiTools, wrapper: Wrapper) -> Result<Self> {
        // `mpi.h` is part of the cache key: an MPI that is upgraded in place keeps its wrapper and
        // its flags, but its header changes.
        let header = wrapper
            .folders("-I")
            .iter()
            .find_map(|folder| fs::read_to_string(folder.join("mpi.h")).ok());
        let cray = tools.environment.get("CRAY_MPICH_DIR").filter(|_| wrapper.flags.is_empty());
        let gtl = wrapper.gtl();
        let mpi = wrapper.flags.iter().chain(&header).chain(&cray).chain(&gtl).map(String::as_str);
        let folder =
            cache()?.join("workers").join(fingerprint(SOURCE.iter().map(|file| file.1).chain(mpi)));
        let compiler = tools.environment.run_captured("rustc", &["-vV"], TOOL_TIMEOUT);
        let compiler = compiler.ok().filter(|(status, _)| *status == 0);
        let binary = match compiler {
            Some((_, version)) => folder.join(fingerprint([&*version])).join(FILE_NAME),
            // Cron jobs and compute nodes often have no Rust on PATH. The newest worker that any
            // compiler built for this source and MPI is used then.
            None => {
                let compilers = fs::read_dir(&folder).into_iter().flatten().flatten();
                let built = compilers.map(|entry| entry.path().join(FILE_NAME));
                let newest = built
                    .filter_map(|path| Some((path.metadata().ok()?.modified().ok()?, path)))
                    .max();
                newest.map_or_else(|| folder.join("unbuilt").join(FILE_NAME), |(_, path)| path)
            }
        };
        Ok(Self { tools, wrapper, binary })
    }

    pub fn build(&self) -> Result<()> {
        let (name, mut environment) = (&self.tools.name, self.tools.environment.clone());
        let cargo = environment.find("cargo").context(
            "its worker must be built, and `cargo` is not on PATH; install Rust, use the binary distribution, or name a `worker` in the site file",
        )?;
        let folder = cache()?.join("build");
        make_folder(&folder)?;
        let lock = lock(&folder)?;
        if self.binary.exists() {
            return Ok(());
        }
        note(format!(
            "{name}: building its worker with {}; this is done once, and takes a minute or two",
            self.wrapper.path.display()
        ));
        let start = Instant::now();
        write_source(&folder)?;
        self.set_build_variables(&mut environment, &folder);

        // All MPIs share one target folder, which saves most of a second build. Cargo does not see
        // a change of MPICC, so the crates that depend on it are cleaned first.
        let clean = ["clean", "--release", "-p", "mpi-sys", "-p", "mpi", "-p", FILE_NAME];
        let log = folder.join("cargo.log");
        for arguments in [&clean[..], &["build", "--release", "-p", FILE_NAME]] {
            let mut program = environment.program(&cargo, arguments.iter().copied());
            program.folder = Some(folder.clone());
            let mut running = Guarded::start(&program, &log, Some(&lock))?;
            let status = loop {
                ensure!(signals::received().is_none(), "the build was interrupted");
                if let Some(status) = running.wait(Duration::from_millis(200)) {
                    break status;
                }
            };
            if status != 0 {
                let (output, log) = (read_log(&log), log.display());
                bail!("its worker did not build: {}. The output is in {log}", cause(&output));
            }
        }
        save(&self.binary, fs::read(folder.join("target/release").join(FILE_NAME))?, 0o777)?;
        note(format!("{name}: built in {} s", start.elapsed().as_secs()));
        Ok(())
    }

    fn set_build_variables(&self, environment: &mut Environment, folder: &Path) {
        environment.set("MPICC", self.wrapper.path.to_string_lossy());
        environment.set("CARGO_TARGET_DIR", folder.join("target").to_string_lossy());
        environment.set("HALOBENCH_GTL", self.wrapper.gtl().unwrap_or_default());
        // On a Cray, `cc` adds Cray MPICH to all that it links, whichever MPI is meant, and may be a
        // compiler that does not know Rust's linker options.
        if ["CRAYPE_DIR", "CRAY_MPICH_DIR"].iter().any(|name| environment.get(name).is_some()) {
            let linker = format!("CARGO_TARGET_{}_UNKNOWN_LINUX_GNU_LINKER", ARCH.to_uppercase());
            environment.set(&linker, environment.get(&linker).unwrap_or("gcc".into()));
            environment.set("CC", "gcc");
        }
        // The `mpi` crate prefers CRAY_MPICH_DIR and MPI_PKG_CONFIG to MPICC, so they are removed.
        // CRAY_MPICH_DIR stays for Cray's `cc`, which reports no flags.
        let cray = (!self.wrapper.flags.is_empty()).then_some("CRAY_MPICH_DIR");
        cray.into_iter()
            .chain(["MPI_PKG_CONFIG", "CARGO_BUILD_TARGET"])
            .for_each(|name| environment.remove(name));
    }
}

/// Locks the build folder, waiting for any other build to finish. On a file system without working
/// locks it goes ahead unlocked, as cargo does.
fn lock(folder: &Path) -> Result<File> {
    let file = File::create(folder.join("lock")).with_context(|| {
        format!("cannot write to {}; HALOBENCH_CACHE names another folder", folder.display())
    })?;
    for attempt in 0.. {
        if !matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
            break;
        }
        if attempt == 0 {
            note("waiting for another halobench to finish building a worker");
        }
        ensure!(signals::received().is_none(), "the build was interrupted");
        thread::sleep(Duration::from_millis(200));
    }
    Ok(file)
}

/// Replaces the source in `folder`, which other releases use too. None of their files may stay: Rust
/// refuses a module that is both `name.rs` and `name/mod.rs`.
fn write_source(folder: &Path) -> Result<()> {
    for old in ["worker", "model"].map(|name| folder.join(name)).iter().filter(|old| old.exists()) {
        fs::remove_dir_all(old)?;
    }
    let members = Regex::new(r"members = \[[^]]*]")?;
    SOURCE.iter().try_for_each(|&(name, text)| {
        let text = match name {
            "Cargo.toml" => members.replace(text, r#"members = ["worker", "model"]"#),
            _ => text.into(),
        };
        save(&folder.join(name), &*text, 0o666)
    })
}

fn cause(output: &str) -> &str {
    let errors = &output[output.find("error").unwrap_or(0)..];
    let known = MISSING_PIECES.iter().find(|(mark, _)| errors.contains(mark));
    known.map_or(errors.lines().next().unwrap_or("cargo failed"), |(_, piece)| piece)
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_source_file_of_another_release_stays_in_the_build_folder() {
        let folder = tempfile::tempdir().unwrap();
        let stale = folder.path().join("worker/src/methods.rs");
        crate::output::save(&stale, "", 0o666).unwrap();
        super::write_source(folder.path()).unwrap();
        assert!(!stale.exists() && folder.path().join("worker/src/methods/mod.rs").exists());
    }
}
