//! Helpers for printing and for writing files. Results go to standard output and to files, and
//! messages go to standard error. A closed pipe, as in `halobench export | head`, is not an error.

use std::fmt::Display;
use std::fs::Permissions;
use std::io::{BufWriter, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};
use halobench_results::FORMULA_STARTS;
use halobench_results::secrets::mask_known;
use itertools::Itertools;
use serde_json::Value as Json;

/// Buffers what `write` writes, so that long output need not be held in memory.
pub fn print_with(write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| Ok(out.flush()?)) {
        Err(error) => match error.downcast_ref::<io::Error>().map(io::Error::kind) {
            Some(ErrorKind::BrokenPipe) => Ok(()),
            Some(_) => Err(error.context("cannot write to standard output")),
            None => Err(error),
        },
        done => done,
    }
}

pub fn print(text: impl Display) -> Result<()> {
    print_lines([text])
}

pub fn print_lines(lines: impl IntoIterator<Item = impl Display>) -> Result<()> {
    print_with(|out| Ok(lines.into_iter().try_for_each(|line| writeln!(out, "{line}"))?))
}

pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    print_with(|out| {
        serde_json::to_writer_pretty(&mut *out, value).map_err(io::Error::from)?;
        Ok(writeln!(out)?)
    })
}

/// Prints a message for the user on standard error.
pub fn note(text: impl Display) {
    let _ = writeln!(io::stderr(), "{}", mask_known(&text.to_string()));
}

pub fn make_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).with_context(|| format!("cannot make the folder {}", path.display()))
}

/// Copies a file, or a folder with all that it holds.
pub fn copy_all(from: &Path, to: &Path) -> io::Result<()> {
    if !from.is_dir() {
        return fs::copy(from, to).map(drop);
    }
    fs::create_dir_all(to)?;
    fs::read_dir(from)?.try_for_each(|entry| {
        let name = entry?.file_name();
        copy_all(&from.join(&name), &to.join(name))
    })
}

/// The absolute path of a file that can be read again later, as a pipe cannot.
pub fn lasting_path(path: &Path) -> Option<PathBuf> {
    std::path::absolute(path).ok().filter(|path| {
        path.is_file() && !path.starts_with("/dev/fd") && !path.ends_with("/dev/stdin")
    })
}

/// Replaces `path` atomically, so that a reader never sees a partly written file.
pub fn save(path: &Path, contents: impl AsRef<[u8]>, mode: u32) -> Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    make_folder(folder)?;
    let attempt = || {
        let mut file = tempfile::Builder::new()
            .permissions(Permissions::from_mode(mode))
            .tempfile_in(folder)?;
        file.write_all(contents.as_ref())?;
        io::Result::Ok(file.persist(path).map(drop)?)
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}

/// Makes `name` safe for a file system and a shell: `my mpi/4.1` becomes `my_mpi_4_1`.
pub fn file_name(name: &str) -> String {
    let safe = |c: char| if c.is_alphanumeric() || c == '-' { c } else { '_' };
    name.chars().take(60).map(safe).collect()
}

/// Joins `words` into a command line, quoting those that a shell would otherwise misread.
pub fn shell_line<T: AsRef<str>>(words: impl IntoIterator<Item = T>) -> String {
    let quote = |word: T| {
        let word = word.as_ref();
        // shlex would also quote some of these characters, which makes `--ntasks=2` hard to read.
        let plain = !word.is_empty()
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "=,:+@%-_./".contains(c));
        if plain {
            word.to_owned()
        } else {
            shlex::try_quote(&word.replace('\0', "")).expect("no NUL").into_owned()
        }
    };
    words.into_iter().map(quote).join(" ")
}

pub fn csv_line(cells: impl IntoIterator<Item = Json>) -> Result<Vec<u8>> {
    let field = |cell| match cell {
        Json::Null => String::new(),
        // A spreadsheet would run such text as a formula, unless it begins with an apostrophe.
        Json::String(text) if text.starts_with(FORMULA_STARTS) => {
            format!("'{text}")
        }
        Json::String(text) => text,
        number => number.to_string(),
    };
    let mut writer = csv::WriterBuilder::new().buffer_capacity(512).from_writer(Vec::new());
    writer.write_record(cells.into_iter().map(field))?;
    Ok(writer.into_inner()?)
}
