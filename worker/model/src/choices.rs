//! The keys whose value is one word out of a list.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Form, KeyValue, Value, unknown};

macro_rules! choice {
    ($(#[$doc:meta])* $type:ident $what:literal { $($variant:ident = $name:literal),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum $type {
            $(#[serde(rename = $name)] $variant),+
        }

        impl $type {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name),+
                }
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.pad(self.name())
            }
        }

        impl KeyValue for $type {
            const FORM: Form = Form::Choice(&[$($name),+]);

            fn parse(text: &str) -> Result<Self, String> {
                let found = Self::ALL.iter().find(|one| one.name().eq_ignore_ascii_case(text));
                found.copied().ok_or_else(|| unknown($what, text, [$($name),+]))
            }

            fn value(&self) -> Value {
                self.name().into()
            }
        }
    };
}

choice! { Workload "workload" {
    Halo = "halo", Jacobi = "jacobi", Collective = "collective", P2p = "p2p", Spawn = "spawn",
} }
choice! { Axis "axis" { Faces = "faces", X = "x", Y = "y", Z = "z", All = "all" } }
choice! { Scaling "scaling" { Strong = "strong", Weak = "weak" } }
choice! { Backend "backend" { Host = "host", Cuda = "cuda", Hip = "hip" } }
choice! { Bind "binding" { Core = "core", Socket = "socket", None = "none" } }
choice! {
    /// The memory pages under the application's host arrays and message buffers.
    Pages "page size" { Normal = "normal", Huge = "huge" }
}
choice! { Freshness "data" { Static = "static", Fresh = "fresh" } }
choice! { Problem "problem" { Poisson = "poisson", Laplace = "laplace" } }
choice! { Reduce "reduction" { Sum = "sum", Min = "min", Max = "max", Prod = "prod" } }
choice! { Dtype "dtype" {
    F64 = "f64", F32 = "f32", I64 = "i64", I32 = "i32", I8 = "i8",
    U64 = "u64", U32 = "u32", U8 = "u8", Bool = "bool",
} }
choice! { Method "method" {
    Datatype = "datatype", Packed = "packed", Persistent = "persistent", Neighbor = "neighbor",
    Put = "put", Direct = "direct", Auto = "auto", Copy = "copy",
} }
choice! {
    /// How a message leaves a GPU.
    Route "route" { Auto = "auto", Aware = "aware", Staged = "staged", Pageable = "pageable" }
}
choice! { Op "op" {
    Barrier = "barrier", Bcast = "bcast", Allreduce = "allreduce", Alltoall = "alltoall",
    Ialltoallv = "ialltoallv", Gatherv = "gatherv", Allgatherv = "allgatherv",
    SendrecvReplace = "sendrecv_replace",
    Latency = "latency", Bandwidth = "bandwidth", Bibandwidth = "bibandwidth",
} }
choice! {
    /// MPI's thread levels, lowest first.
    Threads "thread level" {
        Single = "single", Funneled = "funneled", Serialized = "serialized", Multiple = "multiple",
    }
}
choice! {
    /// How a case ended. Only `Ok` has a time.
    Status "status" {
        Ok = "ok", Skipped = "skipped", Wrong = "wrong", Crashed = "crashed", Timeout = "timeout",
    }
}

impl Workload {
    /// Whether it works on a decomposed field, whose `size` is in cells rather than bytes.
    pub fn has_field(self) -> bool {
        matches!(self, Self::Halo | Self::Jacobi)
    }
}

impl Axis {
    /// The index of the one axis that is exchanged, if it is just one.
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

impl Op {
    pub fn workload(self) -> Workload {
        match self {
            Self::Latency | Self::Bandwidth | Self::Bibandwidth => Workload::P2p,
            _ => Workload::Collective,
        }
    }
}

impl Status {
    /// Whether something went wrong; a case that cannot run here has not failed.
    pub fn failed(self) -> bool {
        !matches!(self, Self::Ok | Self::Skipped)
    }
}
