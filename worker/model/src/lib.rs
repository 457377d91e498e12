//! Pure data shared by the runner and the worker: what a case is, whether it can run, how its
//! domain is split, and what the two programs say to each other. Nothing here does I/O.
#![forbid(unsafe_code)]

mod case;
mod choices;
mod decomposition;
mod footprint;
mod grid;
mod halo;
mod legality;
mod lists;
mod processors;
pub mod protocol;
mod resolve;
mod size;
mod suggest;
mod traffic;
mod value;

pub use case::{Case, Key, Setting};
pub use choices::{
    Axis, Backend, Bind, Dtype, Freshness, Method, Op, Pages, Problem, Reduce, Route, Scaling,
    Status, Threads, Workload,
};
pub use decomposition::{Block, Decomposition};
pub use footprint::Footprint;
pub use grid::{Grid, GridChoice};
pub use halo::{Direction, HaloPlan, Link, Region};
pub use lists::{Hosts, Order};
pub use processors::processors;
pub use size::{Size, human_bytes};
pub use suggest::unknown;
pub use traffic::{Traffic, is_one_way};
pub use value::{Count, Form, KeyValue, Value};
