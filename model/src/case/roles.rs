//! What some keys mean to comparisons, tables and figures. Those ask here, and name no key
//! themselves. A key that is in none of these lists is an ordinary one: points pair only if they
//! agree on it, and it gets a column or a panel if it varies.

use super::Key::{
    *, {self},
};

impl Key {
    /// Keys that say how a case was run, not what it measured. They may differ between runs and
    /// between MPI builds. The least important come first, and are given up first in pairing.
    pub const CIRCUMSTANCES: &[Key] = &[Pages, Warmup, Iters, Threads, Bind, RanksPerNode, Nodes];
    /// The key that imported rows do not know. Its null pairs with any value, and a change of its
    /// value does not end a point's history.
    pub const OFTEN_UNKNOWN: Key = Pages;
    /// A verdict gets a caveat if its two sides asked for different values of one of these.
    pub const CAVEATS: &[Key] = &[Iters, Warmup];
    /// Keys that a table leaves out if the others already tell its rows apart.
    pub const IMPLIED: &[Key] = &[Shape, MpiVersion, Started, Run, Grid, Periodic, Dims, Bind];
    /// The keys that people compare, and that therefore share a panel, the most wanted first.
    pub const CONTRASTS: &[Key] =
        &[Method, Mpi, Label, Run, Machine, Pages, Route, Overlap, Tile, Reduce, Backend];
    /// The keys along which a curve runs unless the user names one: the first that varies.
    pub const ABSCISSAS: [Key; 3] = [Size, Ranks, Halo];
    /// Keys that a heading names even at their default value.
    pub const ESSENTIAL: &[Key] = &[Workload, Op, Backend, Ranks, Axis, Method, Problem];
    /// Keys whose values need no name beside them in a legend, as `openmpi` needs no `mpi=`.
    pub const SELF_EXPLANATORY: &[Key] = &[Mpi, Label, Machine, Method, Backend, Op, Route, Dtype];
    /// What a report compares with if there is only one MPI build.
    pub const USUAL_BASELINE: (Key, &str) = (Method, "datatype");

    /// Whether all rows of a run have the same value.
    pub fn belongs_to_run(self) -> bool {
        matches!(self, Machine | Run | Label | Started)
    }

    /// Whether the number of nodes is meant to change with this key.
    pub fn sets_node_count(self) -> bool {
        matches!(self, Nodes | RanksPerNode)
    }

    /// The keys that change along with this one. With `--by ranks` the grid changes too, so points
    /// pair even though their grids differ.
    pub fn followers(self) -> &'static [Key] {
        match self {
            Backend => &[Route, Tile, Method],
            Method => &[Route],
            Ranks => &[Grid, Nodes],
            Nodes | RanksPerNode => &[Grid, Ranks],
            Grid => &[Ranks],
            Size | Dims => &[Shape, Grid],
            Shape => &[Size, Grid],
            Axis | Scaling => &[Grid],
            Problem => &[Periodic],
            Op => &[Reduce],
            MpiVersion => &[Mpi],
            _ => &[],
        }
    }
}
