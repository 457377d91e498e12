//! Identifies the binary of a user's program, and the MPI library that it loads.
//!
//! A binary that is linked to another MPI than its launcher's usually starts as N separate worlds
//! of one rank each, prints a plausible time, and exits with status 0.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use halobench_model::protocol::Library;
use itertools::Itertools;
use regex::Regex;
use sha2::{Digest, Sha256};

use crate::fingerprint::hexadecimal;
use crate::site::MpiTools;

pub const BINARY_CHECKSUM: &str = "binary_checksum";

/// Matches the name of the core library of an MPI, but not of its language bindings, such as
/// `libmpi_mpifh`. Cray names the library after the compiler, as in `libmpi_gnu_123`.
const NAME: &str =
    r"lib(?:mpi|mpich|mpi_abi|mpi_ibm|mpi(?:ch)?_(?:cray|gnu|intel|nvidia|amd|aocc)\w*)\.so[.\d]*";
/// Its line in the output of `ldd`.
static MPI_LIBRARY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r"(?m)^\s*({NAME}) => (.+?)(?: \(0x\w+\))?$")).expect("a valid pattern")
});

pub fn is_mpi_library(file_name: &str) -> bool {
    static WHOLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!("^{NAME}$")).expect("a valid pattern"));
    WHOLE.is_match(file_name)
}

/// The file that a command runs.
#[derive(Clone)]
pub struct Binary {
    /// The path, or for a program that the run built, the path within the build's folder. That is
    /// the same every night.
    name: String,
    pub checksum: String,
    /// The paths of the MPI libraries that it loads. There are none for a script.
    pub libraries: Vec<String>,
}

pub(super) fn checksum(path: &Path) -> Result<String> {
    let (mut file, mut hash) =
        (BufReader::with_capacity(1 << 20, File::open(path)?), Sha256::new());
    while let bytes @ [_, ..] = file.fill_buf()? {
        hash.update(bytes);
        let length = bytes.len();
        file.consume(length);
    }
    Ok(hexadecimal(&hash.finalize()))
}

fn is_elf(path: &Path) -> bool {
    let mut magic = [0; 4];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && magic == *b"\x7fELF"
}

/// The MPI libraries that the dynamic linker would load for `binary`.
fn mpi_libraries(binary: &str, tools: &MpiTools) -> Result<Vec<String>> {
    let (_, listing) =
        tools.environment_of_ranks().run_captured("ldd", &[binary], Duration::from_secs(60))?;
    let library = |found: regex::Captures| match fs::canonicalize(&found[2]) {
        Ok(path) => path.to_string_lossy().into_owned(),
        Err(_) => format!("{} (which is not found)", &found[1]),
    };
    Ok(MPI_LIBRARY.captures_iter(&listing).map(library).collect())
}

impl Binary {
    /// Every binary on the command line counts, so that `numactl -l /path/to/app` is checked too.
    pub fn of(command: &[String], build_folder: &Path, tools: &MpiTools) -> Result<Self> {
        let binaries = command.iter().filter(|word| word.starts_with('/') && is_elf(word.as_ref()));
        let linked: Vec<_> =
            binaries.map(|word| Ok((word, mpi_libraries(word, tools)?))).collect::<Result<_>>()?;
        let main = linked.iter().find(|(_, libraries)| !libraries.is_empty());
        let path = Path::new(main.map_or(&command[0], |main| main.0));
        let name = path
            .strip_prefix(build_folder)
            .map_or(path.to_owned(), |inner| PathBuf::from(".").join(inner));
        Ok(Self {
            name: name.to_string_lossy().into_owned(),
            checksum: checksum(path).with_context(|| format!("cannot read {}", path.display()))?,
            libraries: linked.into_iter().flat_map(|(_, libraries)| libraries).unique().collect(),
        })
    }

    /// Fails unless the binary loads `expected`, a copy of it, or no MPI at all. `fault` says what it does otherwise.
    pub fn check_library(&self, expected: &Library, fault: &str) -> Result<()> {
        for path in self.libraries.iter().filter(|&path| *path != expected.path) {
            let checksum = fs::read(path).map(|bytes| format!("{:08x}", crc32fast::hash(&bytes)));
            ensure!(
                checksum.is_ok_and(|checksum| checksum == expected.checksum),
                "{} {fault}: it loads {path}, and this entry's is {} ({}); build it with $MPICC",
                self.name,
                expected.path,
                expected.version
            );
        }
        Ok(())
    }

    pub fn provenance(&self) -> [(String, String); 3] {
        let libraries =
            if self.libraries.is_empty() { "none".into() } else { self.libraries.join(", ") };
        let entries = [
            ("binary", self.name.clone()),
            (BINARY_CHECKSUM, self.checksum.clone()),
            ("binary_library", libraries),
        ];
        entries.map(|(name, value)| (name.to_owned(), value))
    }
}
