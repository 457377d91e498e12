//! The keys that describe a case, such as `ranks` and `method`, and the typed [`Case`] they make
//! up.
//!
//! The `keys!` table below is the only place where a suite key is declared. The suite parser, the
//! JSON Schema, the database's columns and the names that `--by` and `--where` accept are all
//! derived from it. Each key's one-line doc comment is printed in the JSON Schema. A key is `for` the
//! workloads that it lists, or for all `except` those.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Mutex;

use crate::{
    Algorithm, Axis, Backend, Bind, Calls, Collective, Count, Counts, Decomposition, Dtype,
    Enqueue, Flow, Form, Freshness, Grid, GridChoice, HaloWidths, Hosts, InvalidInput, KeyValue,
    Layout, Method, Name, Op, Order, Pages, Periodicity, Problem, Reduce, Route, Scaling, Size,
    Synchronization, Threads, Topology, Value, WindowCreation, Workload, invalid, unescaped,
    unknown,
};

/// Whether a key that is declared `for` or `except` some workloads applies to one of those.
macro_rules! is_listed {
    (for) => {
        true
    };
    (except) => {
        false
    };
}

macro_rules! keys {
    ($(#[doc = $doc:literal] $key:ident $field:ident: $type:ty = $default:expr, $scope:ident $($workload:ident)|*;)+) => {
        /// A case with typed values. [`Case::resolve`] builds one from settings.
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        pub struct Case {
            $(#[doc = $doc] pub $field: $type,)+
            /// The open keys, sorted by key: environment variables, and a program's own keys.
            pub open: Vec<(Key, Value)>,
        }

        /// The name of a property that results can be filtered, grouped or compared by: a suite key
        /// such as `ranks`, or a property of the run or of the MPI build. Tables show keys in the
        /// order of these variants.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Key {
            Machine, Run, Label, Started, Suite,
            $($key,)+
            /// Every edge of `size`, such as `512x256x64`.
            Shape,
            /// An open key: a parameter that halobench does not declare, such as `env.UCX_TLS`, a
            /// program's own key, or one that an imported row brings along.
            Open(&'static str),
            Mpi, MpiVersion,
        }

        /// A suite key together with a typed value, such as `ranks=4`.
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        pub enum Setting {
            $($key($type),)+
            /// A value that halobench passes on without interpreting it. The key may have a
            /// built-in name, because a user's program is free to have a `method` of its own.
            Open(Key, Value),
        }

        impl Default for Case {
            fn default() -> Self {
                Self { $($field: $default,)+ open: Vec::new() }
            }
        }

        impl Case {
            /// The case's setting for `key`, or `None` if `key` is not a suite key.
            pub fn get(&self, key: Key) -> Option<Setting> {
                match key {
                    $(Key::$key => Some(Setting::$key(self.$field.clone())),)+
                    _ => None,
                }
            }

            pub(crate) fn set(&mut self, setting: Setting) {
                match setting {
                    $(Setting::$key(value) => self.$field = value,)+
                    Setting::Open(key, value) => {
                        self.open.retain(|entry| entry.0 != key);
                        self.open.reserve_exact(1);
                        self.open.push((key, value));
                        self.open.sort();
                    }
                }
            }
        }

        impl Key {
            /// All suite keys, that is, the keys that a suite file can set.
            pub const ALL: &[Self] = &[$(Self::$key),+];

            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$key => stringify!($field),)+
                    Self::Machine => "machine",
                    Self::Run => "run",
                    Self::Label => "label",
                    Self::Started => "started",
                    Self::Suite => "suite",
                    Self::Shape => "shape",
                    Self::Open(name) => name,
                    Self::Mpi => "mpi",
                    Self::MpiVersion => "mpi_version",
                }
            }

            /// A suite key's description, and the form of its values.
            pub fn declaration(self) -> Option<(&'static str, Form)> {
                match self {
                    $(Self::$key => Some(($doc, <$type>::FORM)),)+
                    _ => None,
                }
            }

            /// Whether this is a suite key that cases of `workload` have.
            pub fn applies_to(self, workload: Workload) -> bool {
                match self {
                    $(Self::$key => [$(Workload::$workload),*].contains(&workload) == is_listed!($scope),)+
                    _ => false,
                }
            }

            pub fn parse(self, text: &str) -> Result<Setting, InvalidInput> {
                match self {
                    $(Self::$key => <$type as KeyValue>::parse(text.trim()).map(Setting::$key),)+
                    _ => Err(invalid!("`{self}` is not a suite key")),
                }
            }
        }

        impl Setting {
            pub fn key(&self) -> Key {
                match self {
                    $(Self::$key(_) => Key::$key,)+
                    Self::Open(key, _) => *key,
                }
            }

            pub fn value(&self) -> Value {
                match self {
                    $(Self::$key(value) => value.value(),)+
                    Self::Open(_, value) => value.clone(),
                }
            }
        }
    };
}

keys! {
    /// What is measured.
    Workload workload: Workload = Workload::Halo, except;
    /// The collective, point-to-point or start-up operation, or all.
    Op op: Op = Op::Allreduce, for Collective | P2p | Links | Startup;
    /// What a reduction computes.
    Reduce reduce: Reduce = Reduce::Sum, for Collective;
    /// The equation that the Jacobi sweeps solve.
    Problem problem: Problem = Problem::Poisson, for Jacobi;
    /// Where the data lives.
    Backend backend: Backend = Backend::Host, except Spawn | Program | Startup;
    /// The number of MPI ranks, or all for one on each core of the allocation.
    Ranks ranks: Count = Count::new(2), except;
    /// The number of nodes that the ranks are spread over.
    Nodes nodes: Option<Count> = None, except Spawn;
    /// The number of ranks on each node.
    RanksPerNode ranks_per_node: Option<Count> = None, except Spawn;
    /// What each rank is pinned to.
    Bind bind: Bind = Bind::Core, except Spawn;
    /// The thread level asked of MPI.
    Threads threads: Threads = Threads::Single, except Program;
    /// Which neighbours are exchanged with.
    Axis axis: Axis = Axis::Faces, for Halo | Jacobi;
    /// Ranks along x, y and z (4x2x1), or a rule: along, auto, ring, or all for every grid that fits.
    Grid grid: GridChoice = GridChoice::Along, for Halo | Jacobi;
    /// The domain's dimensions: 3 or 2.
    Dims dims: Count = Count::new(3), for Halo | Jacobi;
    /// Whether the domain wraps around, or the axes along which it does (xy).
    Periodic periodic: Periodicity = Periodicity([true; 3]), for Halo | Jacobi;
    /// Whether `size` is the whole domain (strong) or one rank's block (weak).
    Scaling scaling: Scaling = Scaling::Strong, for Halo | Jacobi;
    /// The type of an element.
    Dtype dtype: Dtype = Dtype::F64, for Halo | Jacobi | Collective;
    /// The halo's width in cells, or one width for each axis (2x2x1).
    Halo halo: HaloWidths = HaloWidths::Uniform(Count::new(1)), for Halo | Jacobi;
    /// Whether what is sent is rewritten before each iteration: fresh (a halo's default) or static.
    Data data: Freshness = Freshness::Static, for Halo | Collective | P2p | Pattern;
    /// Cells along an edge (256, 512x256x64), or bytes for collective, p2p and links (8, 4MiB).
    Size size: Size = Size::Number(0), except Spawn | Startup;
    /// How a face travels; for collective and p2p, the library: mpi or nccl.
    Method method: Method = Method::Datatype, for Halo | Jacobi | Collective | P2p;
    /// How a message leaves a GPU.
    Route route: Route = Route::Auto, except Spawn | Program | Startup;
    /// Whether the interior is updated while the halo travels.
    Overlap overlap: bool = false, for Jacobi;
    /// The edge of the GPU's shared-memory tile: 16, 24 or 32.
    Tile tile: Option<Count> = None, for Jacobi;
    /// The mesh sizes whose sweeps take turns, such as 1024 4096 2048.
    Order order: Option<Order> = None, for Jacobi;
    /// The hosts to spawn on.
    Hosts hosts: Option<Hosts> = None, for Spawn;
    /// The number of timed iterations.
    Iters iters: Option<Count> = None, except Program;
    /// The number of iterations before the timing.
    Warmup warmup: Option<u32> = None, except Program;
    /// The pages of host arrays and message buffers: normal (what malloc gives) or huge.
    Pages pages: Pages = Pages::Normal, except Spawn | Program | Startup;
    /// The number of fields that are exchanged together.
    Fields fields: Count = Count::new(1), for Halo;
    /// How several fields are stored: an array each (separate), or cell by cell (interleaved).
    Layout layout: Layout = Layout::Separate, for Halo;
    /// The program to run, by its name under `programs`.
    Program program: Name = Name::default(), for Program;
    /// Whether each message or collective is a call of its own (plain), or a persistent request.
    Calls calls: Calls = Calls::Plain, for Collective | P2p | Pattern;
    /// How a one-sided call is completed: flush, flush_local, lock, lock_all, fence or pscw.
    Synchronization synchronization: Synchronization = Synchronization::Flush, for P2p;
    /// Whether MPI allocates a one-sided window's memory, or creates it over the application's.
    WindowCreation window_creation: WindowCreation = WindowCreation::Allocate, for P2p;
    /// The neighbours of a neighbourhood collective: a ring (graph), or a periodic grid (cartesian).
    Topology topology: Topology = Topology::Graph, for Collective;
    /// Whether the messages of a collective such as alltoallv are equal, or uneven up to twice `size`.
    Counts counts: Counts = Counts::Equal, for Collective;
    /// How the library carries out a collective: default, one of its own algorithms, or all.
    Algorithm algorithm: Algorithm = Algorithm::DEFAULT, for Collective;
    /// The cores that each rank gets: 1, or for a program its OMP_NUM_THREADS.
    CoresPerRank cores_per_rank: Count = Count::new(1), except Spawn;
    /// The messages of an irregular exchange, by their name under `patterns`.
    Messages messages: Name = Name::default(), for Pattern;
    /// On a GPU: wait after each exchange (single), or once for many on a stream or in a graph.
    Enqueue enqueue: Enqueue = Enqueue::Single, except Spawn | Program | Startup;
}

impl Key {
    const PLURALS: [(&str, Self); 6] = [
        ("sizes", Self::Size),
        ("axes", Self::Axis),
        ("grids", Self::Grid),
        ("backends", Self::Backend),
        ("halos", Self::Halo),
        ("methods", Self::Method),
    ];

    /// The keys that describe a run, so that all its rows have the same value for them.
    const OF_RUNS: [Self; 5] = [Self::Machine, Self::Run, Self::Label, Self::Started, Self::Suite];

    pub fn belongs_to_run(self) -> bool {
        Self::OF_RUNS.contains(&self)
    }

    /// Every accepted spelling of every suite key, including plurals such as `sizes`.
    pub fn spellings() -> impl Iterator<Item = (&'static str, Self)> {
        let singulars = Self::ALL.iter().map(|&key| (key.name(), key));
        singulars.chain(Self::PLURALS)
    }

    /// The suite key with this name.
    pub fn named(name: &str) -> Result<Self, InvalidInput> {
        let found = Self::spellings().find(|(known, _)| known.eq_ignore_ascii_case(name));
        let known = Self::ALL.iter().map(|key| key.name());
        found.map(|(_, key)| key).ok_or_else(|| unknown("key", name, known))
    }

    /// Every key that halobench itself declares, that is, all but [`Key::Open`].
    pub fn built_in() -> impl Iterator<Item = Self> {
        Self::OF_RUNS.into_iter().chain(Self::ALL.iter().copied()).chain([
            Self::Shape,
            Self::Mpi,
            Self::MpiVersion,
        ])
    }

    /// The built-in key with this name. Any other name gives a [`Key::Open`].
    pub fn any(name: &str) -> Self {
        // The name of each open key is interned and never freed, so that `Key` can be `Copy`.
        static OPEN_NAMES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
        let name = name.trim();
        let mut spellings = Self::built_in().map(|key| (key.name(), key)).chain(Self::PLURALS);
        let built_in = spellings.find(|(known, _)| known.eq_ignore_ascii_case(name));
        built_in.map(|(_, key)| key).unwrap_or_else(|| {
            let mut names = OPEN_NAMES.lock().expect("nothing panics while it is held");
            let stored = names.get(name).copied().unwrap_or_else(|| name.to_owned().leak());
            names.insert(stored);
            Self::Open(stored)
        })
    }

    /// Whether this is the name of a suite key that a user's program may take for a key of its own,
    /// with any values. That is so for `method` or `threads`, but not for `ranks` or `size`.
    pub fn is_free_for_programs(self) -> bool {
        self.form().is_some() && !self.applies_to(Workload::Program)
    }

    /// Whether this key applies to the operation `op`. For example, `reduce` applies only to reductions.
    pub fn suits(self, op: Op) -> bool {
        match self {
            Self::Reduce => op.is_reduction(),
            Self::Size | Self::Dtype | Self::Backend | Self::Data | Self::Pages => {
                op.flow() != Some(Flow::Nothing)
            }
            // `MPI_Init` and the first messages happen once in a launch, so they cannot be iterated.
            Self::Iters | Self::Warmup => !matches!(op, Op::Init | Op::FirstContact),
            Self::Calls => op.can_persist(),
            Self::Synchronization | Self::WindowCreation => op.access().is_some(),
            Self::Topology => op.flow().is_some_and(Flow::is_among_neighbors),
            Self::Counts => op.collective().is_some_and(Collective::takes_counts),
            Self::Algorithm => op.flow().is_some_and(|flow| flow != Flow::ToNext),
            _ => true,
        }
    }

    pub fn form(self) -> Option<Form> {
        self.declaration().map(|(_, form)| form)
    }

    /// Whether this suite key was added after database format 2. This relies on the `keys!` table listing
    /// keys in the order in which they were added.
    pub fn is_after_format_2(self) -> bool {
        self > Self::Program && self.form().is_some()
    }

    /// Whether `text` is a value that only rows from other tools' logs have for this key.
    pub fn is_imported_value(self, text: &str) -> bool {
        matches!(
            (self, text.trim()),
            (Self::Method, "upc" | "upcxx")
                | (Self::Route, "device-to-host" | "host-to-device")
                | (Self::Calls, "blocking")
                | (Self::WindowCreation, "create_dynamic")
        )
    }

    /// Parses `text` as a value of this key in a `--where` or `--baseline` option, and returns it
    /// with the key that it must be compared against. That is this key, except that a size with
    /// several edges, such as `512x256x64`, is compared against `shape`.
    pub fn parse_value(self, text: &str) -> Result<(Self, Value), InvalidInput> {
        let not_a_run = |_| invalid!("`{text}` is not a run's number; see `halobench runs`");
        Ok(match (self, self.parse(text)) {
            (_, Ok(Setting::Size(size @ (Size::Plane(_) | Size::Volume(_))))) => {
                (Self::Shape, Value::Text(size.to_string()))
            }
            (_, Ok(setting)) => (self, setting.value()),
            // Imported logs may name operations that halobench does not run, so any name is valid.
            (Self::Op, _) => (self, Value::Text(text.trim().to_lowercase())),
            _ if self.is_imported_value(text) => (self, text.trim().into()),
            (Self::Run, _) => (self, Value::Integer(text.trim().parse().map_err(not_a_run)?)),
            (Self::Open(_), _) => (self, Value::of_text(&unescaped(text))),
            (_, Err(error)) if self.form().is_some() => return Err(error),
            _ => (self, text.into()),
        })
    }
}

impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.name())
    }
}

impl Case {
    /// Whether `key` affects what this case measures. For example, `tile` matters only on a GPU,
    /// and a barrier has no `size`.
    pub fn uses(&self, key: Key) -> bool {
        let on_gpu = self.backend != Backend::Host;
        key.applies_to(self.workload)
            && key.suits(self.op)
            && match key {
                Key::Size if self.workload == Workload::Program => self.size.first() > 0,
                Key::Route if self.gpu_library().is_some() => false,
                Key::Route => on_gpu && !(self.workload.has_field() && self.method == Method::Copy),
                Key::Tile | Key::Enqueue => on_gpu,
                Key::Pages => !on_gpu,
                _ => true,
            }
    }

    /// The value of `key` as the database stores it. It is null if the case does not use the key.
    pub fn value(&self, key: Key) -> Value {
        match key {
            Key::Shape if self.uses(Key::Size) => Value::Text(self.size.to_string()),
            _ if self.uses(key) => self.get(key).map_or(Value::Null, |setting| setting.value()),
            _ => self.open.iter().find(|entry| entry.0 == key).map(|entry| entry.1.clone()).into(),
        }
    }

    /// The process grid. The case must be a resolved `halo` or `jacobi` case.
    pub fn exact_grid(&self) -> Grid {
        match self.grid {
            GridChoice::Exact(grid) => grid,
            _ => unreachable!("resolving makes every grid exact"),
        }
    }

    /// How the domain is split among the ranks. The case must be a resolved `halo` or `jacobi`
    /// case.
    pub fn decomposition(&self) -> Decomposition {
        let (grid, edges) = (self.exact_grid(), self.size.edges());
        let blocks = if self.scaling == Scaling::Weak { grid.0 } else { [1; 3] };
        let domain = [0, 1, 2].map(|axis| edges[axis] as usize * blocks[axis]);
        let ghosts = self.halo.along_axes(self.dims.get());
        Decomposition { domain, grid, ghosts, periodic: self.periodic.0 }
    }

    /// The bytes of one cell of a `halo` or `jacobi` case, all its fields together.
    pub fn cell_bytes(&self) -> usize {
        self.fields.get() * self.dtype.bytes()
    }

    /// Whether this case may hand device pointers to MPI, so that it matters whether the MPI is
    /// GPU-aware.
    pub fn may_pass_device_pointers(&self) -> bool {
        let sends = self.ranks.get() > 1 || !self.workload.has_field();
        self.uses(Key::Route)
            && (self.route == Route::Aware
                || (self.route == Route::Auto && (sends || self.cannot_stage())))
    }

    /// Whether MPI must be given a GPU's own memory, and not a copy of it.
    pub fn cannot_stage(&self) -> bool {
        (self.workload.has_field() && self.method == Method::Datatype) || self.op.access().is_some()
    }
}

/// Prints the workload, or the program's name, and the keys that differ from their defaults. Where the case uses `op`,
/// `ranks`, `size` and `method`, they are always printed, as in
/// `halo ranks=2 axis=x size=64x64x64 method=datatype`.
impl fmt::Display for Case {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let default = Self { data: self.workload.usual_data(), ..Self::default() };
        write!(out, "{}", self.program.get().unwrap_or(self.workload.name()))?;
        for &key in Key::ALL[1..].iter().filter(|&&key| key != Key::Program && self.uses(key)) {
            if key == Key::Size {
                write!(out, " size={}", self.size)?;
            } else if key == Key::Method && self.method == Method::Mpi {
                continue;
            } else if matches!(key, Key::Ranks | Key::Method | Key::Op)
                || self.get(key) != default.get(key)
            {
                write!(out, " {key}={}", self.value(key))?;
            }
        }
        self.open.iter().try_for_each(|(key, value)| write!(out, " {key}={value}"))
    }
}
