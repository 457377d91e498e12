//! A scratch folder in which the real command runs.
#![allow(dead_code, reason = "each test binary uses a part")]

mod browser;
pub mod coverage;
mod hosts;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use rusqlite::Connection;
use rusqlite::functions::{Aggregate, Context, FunctionFlags};
use rusqlite::types::ValueRef;
use rustix::process::Pid;
use serde_json::Value as Json;

pub const OPEN_MPI: &str = "mpicc: mpicc.openmpi, launcher: mpirun.openmpi";
pub const MPICH: &str = "mpicc: mpicc.mpich, launcher: mpirun.mpich";
/// A suite's `programs`, with the script `app` that prints its time in microseconds, as in `t 50`.
pub const TIMED_APP: &str =
    r"programs: {app: {command: ./app, time: {pattern: 't (\S+)', unit: us}}}";
/// Keeps NCCL and NVSHMEM off the network.
pub const ON_ONE_NODE: [(&str, &str); 4] = [
    ("NCCL_SOCKET_IFNAME", "lo"),
    ("NCCL_IB_DISABLE", "1"),
    ("NVSHMEM_REMOTE_TRANSPORT", "none"),
    ("NVSHMEM_BOOTSTRAP_UID_SOCK_IFNAME", "lo"),
];

/// HALOBENCH_BIN names another build, so that these tests can be carried to a GPU node.
pub fn binary() -> PathBuf {
    env::var_os("HALOBENCH_BIN").map_or(env!("CARGO_BIN_EXE_halobench").into(), PathBuf::from)
}

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            status: output.status.code().unwrap_or(-1),
            out: text(&output.stdout),
            err: text(&output.stderr),
        }
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "\n{:.6000}\n{:.6000}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.err.contains(text), "no `{text}` in:\n{}", self.err);
        self
    }

    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.out.contains(text), "no `{text}` in:\n{:.6000}", self.out);
        self
    }

    pub fn json(&self) -> Json {
        serde_json::from_str(&self.out).unwrap()
    }
}

struct Median;

impl Aggregate<Vec<f64>, f64> for Median {
    fn init(&self, _: &mut Context) -> rusqlite::Result<Vec<f64>> {
        Ok(Vec::new())
    }

    fn step(&self, row: &mut Context, values: &mut Vec<f64>) -> rusqlite::Result<()> {
        row.get(0).map(|value| values.push(value))
    }

    fn finalize(&self, _: &mut Context, values: Option<Vec<f64>>) -> rusqlite::Result<f64> {
        Ok(halobench_model::median(&values.unwrap_or_default()))
    }
}

pub struct Lab {
    folder: tempfile::TempDir,
    pub env: Vec<(String, String)>,
}

impl Lab {
    pub fn new() -> Self {
        let cache = env::var("HALOBENCH_CACHE")
            .unwrap_or(concat!(env!("CARGO_TARGET_TMPDIR"), "/cache").into());
        Self { folder: tempfile::tempdir().unwrap(), env: vec![("HALOBENCH_CACHE".into(), cache)] }
    }

    /// With a site file that every command uses.
    pub fn with_site(site: &str) -> Self {
        let mut lab = Self::new();
        lab.set("HALOBENCH_SITE", lab.write("site.yaml", site).display());
        lab
    }

    /// With a site file that names Debian's two MPI builds.
    pub fn with_both_mpis() -> Self {
        Self::with_site(&format!("mpi: {{openmpi: {{{OPEN_MPI}}}, mpich: {{{MPICH}}}}}"))
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.env.push((name.into(), value.to_string()));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Written by another process: a file that this one has open for writing cannot be run.
    pub fn script(&self, name: &str, body: &str) -> PathBuf {
        self.write("script.txt", format!("#!/bin/bash\n{body}\n"));
        self.shell(&format!("install -D script.txt '{name}'")).exits(0);
        self.path(name)
    }

    pub fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(self.folder.path()).envs(self.env.iter().cloned()).stdin(Stdio::null());
        command
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = self.program(binary());
        command.args(shlex::split(line).unwrap());
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        Ran::of(&mut self.command(line))
    }

    /// `$halobench` is the command.
    pub fn shell(&self, line: &str) -> Ran {
        Ran::of(self.program("bash").args(["-c", line]).env("halobench", binary()))
    }

    pub fn sweep(&self, suite: &str) -> Ran {
        self.write("suite.yaml", suite);
        self.run("run suite.yaml --no-report")
    }

    /// Builds `fixtures/<source>` as a shared library.
    pub fn library(&self, compiler: &str, source: &str) -> PathBuf {
        let (source, name) =
            (repository().join("runner/tests/fixtures").join(source), format!("lib{source}.so"));
        self.shell(&format!("{compiler} -O1 -shared -fPIC '{}' -o {name}", source.display()))
            .exits(0);
        self.path(&name)
    }

    pub fn database(&self) -> Connection {
        let connection = Connection::open(self.path("halobench-out/results.db")).unwrap();
        connection.busy_timeout(Duration::from_secs(30)).unwrap();
        connection
            .create_aggregate_function("median", 1, FunctionFlags::SQLITE_UTF8, Median)
            .unwrap();
        connection
    }

    /// Each row as its cells joined by `|`, as sqlite3 prints it.
    pub fn query(&self, sql: &str) -> Vec<String> {
        let connection = self.database();
        let mut statement = connection.prepare(sql).unwrap();
        let width = statement.column_count();
        let cell = |value: ValueRef| match value {
            ValueRef::Integer(number) => number.to_string(),
            ValueRef::Real(number) => number.to_string(),
            other => other.as_str().unwrap_or_default().to_owned(),
        };
        let line = |row: &rusqlite::Row| {
            Ok((0..width)
                .map(|index| cell(row.get_ref_unwrap(index)))
                .collect::<Vec<_>>()
                .join("|"))
        };
        statement.query_map([], line).unwrap().map(Result::unwrap).collect()
    }

    pub fn number(&self, sql: &str) -> f64 {
        self.query(sql)[0].parse().unwrap()
    }

    /// Asserts that no row meets `condition`, and shows those that do.
    #[track_caller]
    pub fn none_where(&self, condition: &str) {
        let columns = "mpi, workload, op, dtype, ranks, axis, size, method, route, status, reason";
        assert_eq!(
            self.query(&format!("SELECT {columns} FROM results WHERE {condition} LIMIT 12")),
            [""; 0]
        );
    }

    /// The number and the command line of each live process that works in this folder.
    fn own_processes(&self) -> impl Iterator<Item = (Pid, String)> {
        let is_ours = |path: &PathBuf| {
            fs::read_link(path.join("cwd"))
                .is_ok_and(|folder| folder.starts_with(self.folder.path()))
        };
        let paths =
            fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path()).filter(is_ours);
        paths.filter_map(|path| {
            let number = Pid::from_raw(path.file_name()?.to_str()?.parse().ok()?)?;
            Some((number, fs::read_to_string(path.join("cmdline")).ok()?))
        })
    }

    pub fn processes(&self) -> Vec<String> {
        self.own_processes().map(|(_, line)| line).collect()
    }

    /// The processes with `text` in their command line, whose words are parted by NUL.
    pub fn processes_with(&self, text: &str) -> Vec<Pid> {
        self.own_processes()
            .filter(|(_, line)| line.contains(text))
            .map(|(number, _)| number)
            .collect()
    }
}

#[track_caller]
pub fn eventually(what: &str, seconds: u64, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed().as_secs() < seconds, "not within {seconds} s: {what}");
        thread::sleep(Duration::from_millis(20));
    }
}
