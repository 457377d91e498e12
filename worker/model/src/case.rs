//! A case and its keys. The table below is the one list of suite keys: the parser, the JSON
//! Schema, the database's columns and every `--by` and `--where` follow from it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{
    Axis, Backend, Bind, Count, Dtype, Form, Freshness, Grid, GridChoice, Hosts, KeyValue, Method,
    Op, Order, Pages, Problem, Reduce, Route, Scaling, Size, Threads, Value, Workload, unknown,
};

macro_rules! keys {
    ($(#[doc = $doc:literal] $key:ident $field:ident: $type:ty = $default:expr, for $($workload:ident)|+;)+) => {
        /// One thing to measure. Build it with [`Case::resolve`].
        #[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub struct Case {
            $(#[doc = $doc] pub $field: $type),+
        }

        /// The name of one of a case's fields.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Key {
            $($key),+
        }

        /// A key with a value.
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        pub enum Setting {
            $($key($type)),+
        }

        impl Default for Case {
            fn default() -> Self {
                Self { $($field: $default),+ }
            }
        }

        impl Case {
            pub fn get(&self, key: Key) -> Setting {
                match key {
                    $(Key::$key => Setting::$key(self.$field.clone())),+
                }
            }

            pub(crate) fn set(&mut self, setting: Setting) {
                match setting {
                    $(Setting::$key(value) => self.$field = value),+
                }
            }
        }

        impl Key {
            pub const ALL: &[Self] = &[$(Self::$key),+];

            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$key => stringify!($field)),+
                }
            }

            pub fn description(self) -> &'static str {
                match self {
                    $(Self::$key => $doc.trim()),+
                }
            }

            pub const fn form(self) -> Form {
                match self {
                    $(Self::$key => <$type>::FORM),+
                }
            }

            /// The workloads that have this key.
            pub const fn workloads(self) -> &'static [Workload] {
                match self {
                    $(Self::$key => &[$(Workload::$workload),+]),+
                }
            }

            pub fn parse(self, text: &str) -> Result<Setting, String> {
                match self {
                    $(Self::$key => <$type as KeyValue>::parse(text.trim()).map(Setting::$key)),+
                }
            }
        }

        impl Setting {
            pub fn key(&self) -> Key {
                match self {
                    $(Self::$key(_) => Key::$key),+
                }
            }

            pub fn value(&self) -> Value {
                match self {
                    $(Self::$key(value) => value.value()),+
                }
            }
        }
    };
}

keys! {
    /// What is measured.
    Workload workload: Workload = Workload::Halo, for Halo | Jacobi | Collective | P2p | Spawn;
    /// The collective or point-to-point operation.
    Op op: Op = Op::Allreduce, for Collective | P2p;
    /// The reduction of `allreduce`.
    Reduce reduce: Reduce = Reduce::Sum, for Collective;
    /// The equation that the Jacobi sweeps solve.
    Problem problem: Problem = Problem::Poisson, for Jacobi;
    /// Where the data lives.
    Backend backend: Backend = Backend::Host, for Halo | Jacobi | Collective | P2p;
    /// The number of MPI ranks.
    Ranks ranks: Count = Count::new(2), for Halo | Jacobi | Collective | P2p | Spawn;
    /// The number of nodes that the ranks are spread over.
    Nodes nodes: Option<Count> = None, for Halo | Jacobi | Collective | P2p;
    /// The number of ranks on each node.
    RanksPerNode ranks_per_node: Option<Count> = None, for Halo | Jacobi | Collective | P2p;
    /// What each rank is pinned to.
    Bind bind: Bind = Bind::Core, for Halo | Jacobi | Collective | P2p;
    /// The thread level asked of MPI.
    Threads threads: Threads = Threads::Single, for Halo | Jacobi | Collective | P2p | Spawn;
    /// Which neighbours are exchanged with.
    Axis axis: Axis = Axis::Faces, for Halo | Jacobi;
    /// Ranks along x, y and z (4x2x1), or a rule: along, auto or ring.
    Grid grid: GridChoice = GridChoice::Along, for Halo | Jacobi;
    /// The domain's dimensions: 3 or 2.
    Dims dims: Count = Count::new(3), for Halo | Jacobi;
    /// Whether the domain wraps around.
    Periodic periodic: bool = true, for Halo | Jacobi;
    /// Whether `size` is the whole domain (strong) or one rank's block (weak).
    Scaling scaling: Scaling = Scaling::Strong, for Halo | Jacobi;
    /// The type of an element.
    Dtype dtype: Dtype = Dtype::F64, for Halo | Jacobi | Collective;
    /// The halo's width in cells.
    Halo halo: Count = Count::new(1), for Halo | Jacobi;
    /// Whether the faces are rewritten before each exchange.
    Data data: Freshness = Freshness::Static, for Halo;
    /// Cells along an edge (256, 512x256x64), or bytes for collective and p2p (8, 4MiB).
    Size size: Size = Size::Number(0), for Halo | Jacobi | Collective | P2p;
    /// How a face travels.
    Method method: Method = Method::Datatype, for Halo | Jacobi;
    /// How a message leaves a GPU.
    Route route: Route = Route::Auto, for Halo | Jacobi | Collective | P2p;
    /// Whether the interior is updated while the halo travels.
    Overlap overlap: bool = false, for Jacobi;
    /// The edge of the GPU's shared-memory tile: 16, 24 or 32.
    Tile tile: Option<Count> = None, for Jacobi;
    /// The mesh sizes whose sweeps take turns, such as 1024 4096 2048.
    Order order: Option<Order> = None, for Jacobi;
    /// The hosts to spawn on.
    Hosts hosts: Option<Hosts> = None, for Spawn;
    /// The number of timed iterations.
    Iters iters: Option<Count> = None, for Halo | Jacobi | Collective | P2p | Spawn;
    /// The number of iterations before the timing.
    Warmup warmup: Option<u32> = None, for Halo | Jacobi | Collective | P2p | Spawn;
    /// The pages of host arrays and message buffers: normal (what malloc gives) or huge.
    Pages pages: Pages = Pages::Normal, for Halo | Jacobi | Collective | P2p;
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

    /// Every accepted spelling of every key.
    pub fn spellings() -> impl Iterator<Item = (&'static str, Self)> {
        let singulars = Self::ALL.iter().map(|&key| (key.name(), key));
        singulars.chain(Self::PLURALS)
    }

    pub fn named(name: &str) -> Result<Self, String> {
        let found = Self::spellings().find(|(known, _)| known.eq_ignore_ascii_case(name));
        let known = Self::ALL.iter().map(|key| key.name());
        found.map(|(_, key)| key).ok_or_else(|| unknown("key", name, known))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.name())
    }
}

impl Case {
    /// Whether `key` makes a difference to this case.
    pub fn uses(&self, key: Key) -> bool {
        let on_gpu = self.backend != Backend::Host;
        let barrier = self.workload == Workload::Collective && self.op == Op::Barrier;
        key.workloads().contains(&self.workload)
            && match key {
                Key::Reduce => self.op == Op::Allreduce,
                Key::Size | Key::Dtype | Key::Backend => !barrier,
                Key::Route => on_gpu && self.method != Method::Copy,
                Key::Tile => on_gpu,
                Key::Pages => !on_gpu && !barrier,
                _ => true,
            }
    }

    /// The column of `key`: null where the case has no use for it.
    pub fn value(&self, key: Key) -> Value {
        match self.uses(key) {
            true => self.get(key).value(),
            false => Value::Null,
        }
    }

    /// The grid of a resolved case with a field.
    pub fn exact_grid(&self) -> Grid {
        match self.grid {
            GridChoice::Exact(grid) => grid,
            _ => unreachable!("resolving makes every grid exact"),
        }
    }

    /// The size of the world that the launcher starts for this case.
    pub fn launched_ranks(&self) -> usize {
        match self.workload {
            Workload::Spawn => 1,
            _ => self.ranks.get(),
        }
    }

    /// Whether it matters to this case if MPI takes device pointers.
    pub fn may_pass_device_pointers(&self) -> bool {
        let sends = self.ranks.get() > 1 || !self.workload.has_field();
        let by_datatype = self.workload.has_field() && self.method == Method::Datatype;
        self.uses(Key::Route)
            && (self.route == Route::Aware || (self.route == Route::Auto && (sends || by_datatype)))
    }
}

/// The keys that differ from their defaults, such as `halo axis=x size=64x64x64`.
impl fmt::Display for Case {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let default = Self::default();
        write!(out, "{}", self.workload)?;
        for &key in &Key::ALL[1..] {
            let telling = matches!(key, Key::Ranks | Key::Method | Key::Op);
            match self.get(key) {
                _ if !self.uses(key) => {}
                Setting::Size(size) => write!(out, " size={size}")?,
                setting if telling || setting != default.get(key) => {
                    write!(out, " {key}={}", setting.value())?;
                }
                _ => {}
            }
        }
        Ok(())
    }
}
