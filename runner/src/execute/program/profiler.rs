//! Preloads the profiler of `capture` into a program's ranks, and reads what it has counted.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use halobench_analysis::capture::{Profile, RankCounts};
use serde_json::Deserializer;

use crate::output::{make_folder, save, shell_line};
use crate::suite::ProgramSpec;

const SOURCE: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/profiler_source.rs"));
const LIBRARY: &str = "libhalobench_profiler.so";
const FOLDER_ENDING: &str = "profile";

/// Writes the profiler's source into `folder`, and returns how to build it.
pub fn unpack_profiler(folder: &Path) -> Result<ProgramSpec> {
    SOURCE.iter().try_for_each(|(name, text)| save(&folder.join(name), text, 0o666))?;
    let build = format!(
        r#""$MPICC" -O2 -std=gnu11 -shared -fPIC -pthread "$SUITE_DIR"/*.c -ldl -o {LIBRARY}"#
    );
    Ok(ProgramSpec { suite_dir: folder.into(), build: Some(build), ..ProgramSpec::default() })
}

/// The words to put before the ranks' command. `build` is the folder in which the profiler was built.
pub fn preloading(build: &Path, log: &Path) -> Result<[String; 2]> {
    let folder = log.with_extension(FOLDER_ENDING);
    make_folder(&folder)?;
    let [build, counts] = [build, &folder].map(|path| shell_line([path.to_string_lossy()]));
    // A path in LD_PRELOAD cannot hold a space, and one in LD_LIBRARY_PATH can.
    let script = format!(
        "export HALOBENCH_PROFILE={counts} LD_PRELOAD=\"{LIBRARY}${{LD_PRELOAD:+:$LD_PRELOAD}}\"\n\
         export LD_LIBRARY_PATH=\"${{LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}}\"{build}\nexec \"$@\"\n"
    );
    let path = folder.join("preload.sh");
    save(&path, script, 0o666)?;
    Ok(["/bin/sh".into(), path.to_string_lossy().into_owned()])
}

/// Adds the counts of the launch with this log to `profile`, and deletes their files.
pub fn read_profile(log: &Path, mut profile: Profile) -> Result<Profile> {
    let folder = log.with_extension(FOLDER_ENDING);
    for rank in 0..profile.ranks() {
        let path = folder.join(format!("{rank}.json"));
        ensure!(
            path.exists(),
            "rank {rank} left no profile; the program must link its MPI dynamically and call MPI_Finalize, \
             and every node must be able to write to {}",
            folder.display()
        );
        let context = || format!("cannot read {}", path.display());
        for counts in Deserializer::from_slice(&fs::read(&path).with_context(context)?)
            .into_iter::<RankCounts>()
        {
            profile.add(counts.with_context(context)?);
        }
    }
    fs::remove_dir_all(folder)?;
    Ok(profile)
}
