//! The types of the keys' values: how each is read from text, and how it is stored.

mod algorithm;
mod choices;
mod grid;
mod lists;
mod operation;
mod per_axis;
mod size;
mod value;

pub use algorithm::Algorithm;
pub use choices::{
    Axis, Backend, Bind, Calls, Counts, Dtype, Enqueue, Freshness, Layout, Method, Pages, Problem,
    Reduce, Route, Scaling, Status, Synchronization, Threads, Topology, WindowCreation, Workload,
};
pub use grid::{Grid, GridChoice};
pub use lists::{Hosts, Order, split_values, unescaped};
pub use operation::{
    Access, Collective, Flow, Means, Op, Operation, Recipients, Startup, Traversal,
};
pub use per_axis::{HaloWidths, Periodicity};
pub(crate) use size::MAX_VOLUME;
pub use size::{Size, human_bytes};
pub use value::{Count, Form, KeyValue, Name, Value};
