//! The types of the keys' values: how each is read from text, and how it is stored.

mod choices;
mod grid;
mod lists;
mod per_axis;
mod size;
mod value;

pub use choices::{
    Axis, Backend, Bind, Dtype, Freshness, Layout, Method, Op, Pages, Problem, Reduce, Route,
    Scaling, Status, Threads, Workload,
};
pub use grid::{Grid, GridChoice};
pub use lists::{Hosts, Order, split_values, unescaped};
pub use per_axis::{HaloWidths, Periodicity};
pub(crate) use size::MAX_VOLUME;
pub use size::{Size, human_bytes};
pub use value::{Count, Form, KeyValue, Name, Value};
