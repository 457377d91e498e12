//! Parses the worker's command line into the [`Mode`] that it runs in.

use std::env;
use std::path::PathBuf;

use halobench_model::{
    Axis, Backend, Case, Freshness, InvalidInput, Key, KeyValue, Setting, Size, Threads, invalid,
};
use lexopt::Arg::{Long, Short};
use lexopt::{Parser, ValueExt};

pub const USAGE: &str = "\
Measures verified halo exchanges of an n x n x n periodic f64 field and prints a table.

Usage: mpirun -n RANKS halobench-worker [OPTIONS]

  --cuda, --hip    Keep the field on a GPU
  --axis AXIS      x, y, z, faces or all [x]
  --faces          The same as --axis faces
  --halo CELLS     The halo's width, or one for each axis such as 2x2x1 [1]
  --iters N        Timed exchanges [50]
  --warmup N       Exchanges before the timing [5]
  --sizes N,N,...  Edges of the field [64,128,256,512,768,1024,1536,2048]
  --method METHOD  datatype, packed, persistent, neighbor, put, partitioned, shift, direct,
                   nccl, shmem, auto or copy [datatype; packed on a GPU]
  --route ROUTE    staged, pageable or aware [staged]; aware crashes an MPI that is not
  --set KEY=VALUE  Any other key of a halo suite, such as fields=3 or data=fresh
  --print-field    Print each rank's array before and after an exchange (up to 4096 cells)
  --mpi-info       Print the MPI library and where the ranks run, and measure nothing
  -h, --help       Print this

OPENPFC_FD_PROC_GRID=2x1x1 sets the grid of ranks; unset or empty, it has the least surface.

Example:
  mpirun -n 2 halobench-worker --axis z --sizes 128,256 --method auto
";

const GRID_VARIABLE: &str = "OPENPFC_FD_PROC_GRID";

/// What the worker was started to do.
pub enum Mode {
    Help,
    /// The runner started the worker to measure the cases in the job file at `path`.
    Job {
        path: PathBuf,
        threads: Threads,
        gpus: Vec<Backend>,
        /// The number of cores beside its GPU that each rank is to move to.
        cores_beside_gpu: Option<usize>,
        /// Whether the provenance is to include the library's settings.
        lists_settings: bool,
    },
    /// Another worker started this one as a child, while measuring the `spawn` workload.
    Spawned(Threads),
    /// A user started the worker by hand, to print a table of halo exchange times.
    Table(TableRequest, Vec<Backend>),
}

/// The options of table mode. Each entry of `sizes` becomes one case, and one row of the table.
#[derive(Default)]
pub struct TableRequest {
    /// The settings that all cases share. If a key is set more than once, the last setting wins.
    pub settings: Vec<Setting>,
    pub sizes: Vec<Setting>,
    pub print_field: bool,
    pub mpi_info: bool,
}

fn setting(key: Key, text: &str) -> Result<Setting, InvalidInput> {
    key.parse(text).map_err(|error| invalid!("--{key}: {error}"))
}

fn sizes(text: &str) -> Result<Vec<Setting>, InvalidInput> {
    let size = |text: &str| match Size::parse(text.trim())? {
        size if size.edges().contains(&0) => Err("a size is at least 1".into()),
        size => Case::resolve([&Setting::Size(size)]).map(|_| Setting::Size(size)),
    };
    let sizes: Result<_, InvalidInput> = text.split(',').map(size).collect();
    sizes.map_err(|error| invalid!("--sizes: {error}"))
}

fn grid() -> Result<Setting, InvalidInput> {
    let text = env::var(GRID_VARIABLE).unwrap_or_default();
    let grid = Key::Grid.parse(if text.trim().is_empty() { "auto" } else { &text });
    grid.map_err(|error| invalid!("{GRID_VARIABLE}: {error}"))
}

pub fn parse(mut parser: Parser) -> Result<Mode, Box<dyn std::error::Error>> {
    let mut request = TableRequest {
        // These are the defaults of OpenPFC's program, which table mode stands in for.
        settings: vec![
            Setting::Axis(Axis::X),
            Setting::Data(Freshness::Static),
            Key::Iters.parse("50")?,
            Key::Warmup.parse("5")?,
        ],
        sizes: sizes("64,128,256,512,768,1024,1536,2048")?,
        ..TableRequest::default()
    };
    let (mut job, mut spawned, mut threads, mut gpus) = (None, false, Threads::Single, Vec::new());
    let (mut lists_settings, mut cores_beside_gpu) = (false, None);
    while let Some(argument) = parser.next()? {
        match argument {
            Short('h') | Long("help") => return Ok(Mode::Help),
            Long("job") => job = Some(PathBuf::from(parser.value()?)),
            Long("settings") => lists_settings = true,
            Long("cores-beside-gpu") => cores_beside_gpu = Some(parser.value()?.parse()?),
            Long("spawned") => spawned = true,
            Long("threads") => threads = Threads::parse(&parser.value()?.string()?)?,
            Long(name @ ("cuda" | "hip")) => gpus.push(Backend::parse(name)?),
            Long("faces") => request.settings.push(Setting::Axis(Axis::Faces)),
            Long("print-field") => request.print_field = true,
            Long("mpi-info") => request.mpi_info = true,
            Long("sizes") => request.sizes = sizes(&parser.value()?.string()?)?,
            Long(name @ ("axis" | "halo" | "iters" | "warmup" | "method" | "route")) => {
                let key = Key::named(name)?;
                request.settings.push(setting(key, &parser.value()?.string()?)?);
            }
            Long("set") => {
                let pair = parser.value()?.string()?;
                let (name, value) = pair.split_once('=').ok_or("--set takes KEY=VALUE")?;
                match Key::named(name)? {
                    key
                    @ (Key::Workload | Key::Ranks | Key::Size | Key::Threads | Key::Program) => {
                        return Err(invalid!("--set cannot change `{key}`").into());
                    }
                    key => request.settings.push(key.parse(value)?),
                }
            }
            _ => return Err(argument.unexpected().into()),
        }
    }
    Ok(match job {
        Some(path) => Mode::Job { path, threads, gpus, cores_beside_gpu, lists_settings },
        None if spawned => Mode::Spawned(threads),
        None => {
            request.settings.insert(0, grid()?);
            request.settings.extend(gpus.last().map(|&gpu| Setting::Backend(gpu)));
            Mode::Table(request, gpus)
        }
    })
}
