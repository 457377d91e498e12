//! The enums for keys whose value is one word from a fixed list, such as `method`, and for a
//! result's status.

/// Declares an enum whose variants are written in snake case, and read in any letter case.
macro_rules! choice {
    ($(#[$doc:meta])* $type:ident $what:literal { $($(#[$mark:meta])* $variant:ident),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
        #[derive(strum::Display, strum::EnumString, strum::IntoStaticStr, strum::VariantNames)]
        #[strum(serialize_all = "snake_case", ascii_case_insensitive)]
        #[serde(rename_all = "snake_case")]
        pub enum $type { $($(#[$mark])* $variant),+ }

        impl $type {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn name(self) -> &'static str {
                self.into()
            }
        }

        impl $crate::KeyValue for $type {
            const FORM: $crate::Form = $crate::Form::Choice(<Self as strum::VariantNames>::VARIANTS);

            fn parse(text: &str) -> Result<Self, $crate::InvalidInput> {
                let known = Self::ALL.iter().map(|value| value.name());
                text.parse().map_err(|_| $crate::unknown($what, text, known))
            }

            fn value(&self) -> $crate::Value {
                self.name().into()
            }
        }
    };
}
pub(super) use choice;

choice! { Workload "workload" { Halo, Jacobi, Collective, P2p, Spawn, Program, Links, Startup, Pattern } }
choice! { Axis "axis" { Faces, X, Y, Z, All } }
choice! { Scaling "scaling" { Strong, Weak } }
choice! { Backend "backend" { Host, Cuda, Hip } }
choice! { Bind "binding" { Core, Numa, Socket, None } }
choice! { Pages "page size" { Normal, Huge } }
choice! { Freshness "data" { Static, Fresh } }
choice! { Problem "problem" { Poisson, Laplace } }
choice! { Reduce "reduction" { Sum, Min, Max, Prod } }
choice! { Dtype "dtype" { F64, F32, I64, I32, I8, U64, U32, U8, Bool } }
choice! { Layout "layout" { Separate, Interleaved } }
choice! { Method "method" {
    Datatype, Packed, Persistent, Neighbor, Put, Direct, Auto, Copy, Shift, Partitioned,
    Nccl, Shmem, Mpi,
} }
choice! { Route "route" { Auto, Aware, Staged, Pageable } }
choice! { Enqueue "way to enqueue" { Single, Stream, Graph } }
choice! { Calls "kind of calls" { Plain, Persistent } }
choice! { Counts "counts" { Equal, Uneven } }
choice! { Topology "topology" { Graph, Cartesian } }
choice! { WindowCreation "window creation" { Allocate, Create } }
// The stored names are those of OSU's headers, and the short ones those of its `-s` option.
choice! { Synchronization "synchronization" {
    Flush,
    FlushLocal,
    #[strum(to_string = "lock/unlock", serialize = "lock")]
    Lock,
    #[strum(to_string = "lock_all/unlock_all", serialize = "lock_all")]
    LockAll,
    Fence,
    #[strum(to_string = "post/start/complete/wait", serialize = "pscw")]
    Pscw,
} }
// MPI's thread levels are listed from the lowest to the highest.
choice! { Threads "thread level" { Single, Funneled, Serialized, Multiple } }
choice! {
    /// How a case ended. Only `Ok` has a time.
    #[derive(Default)]
    Status "status" { #[default] Ok, Skipped, Wrong, Crashed, Timeout }
}

impl Workload {
    /// Whether the workload operates on a field, that is, an array decomposed over the ranks. Its
    /// `size` then counts cells rather than bytes.
    pub fn has_field(self) -> bool {
        matches!(self, Self::Halo | Self::Jacobi)
    }

    /// The default of `data`. A halo is measured as an application pays for it, and messages as the
    /// OSU micro-benchmarks define them.
    pub fn usual_data(self) -> Freshness {
        if matches!(self, Self::Halo | Self::Pattern) {
            Freshness::Fresh
        } else {
            Freshness::Static
        }
    }

    /// Whether the workload's `size` is in bytes.
    pub fn sizes_in_bytes(self) -> bool {
        matches!(self, Self::Collective | Self::P2p | Self::Links | Self::Pattern)
    }
}

impl Axis {
    /// The index of the exchanged axis (0 for x), or `None` for `faces` and `all`.
    pub fn single(self) -> Option<usize> {
        [Self::X, Self::Y, Self::Z].iter().position(|&a| a == self)
    }
}

impl Dtype {
    pub fn bytes(self) -> usize {
        match self {
            Self::F64 | Self::I64 | Self::U64 => 8,
            Self::F32 | Self::I32 | Self::U32 => 4,
            Self::I8 | Self::U8 | Self::Bool => 1,
        }
    }
}

impl Synchronization {
    /// Whether the target takes part, rather than only the origin.
    pub fn is_active(self) -> bool {
        matches!(self, Self::Fence | Self::Pscw)
    }
}

impl Status {
    /// Whether something went wrong. A skipped case, which cannot run here, has not failed.
    pub fn failed(self) -> bool {
        !matches!(self, Self::Ok | Self::Skipped)
    }
}
