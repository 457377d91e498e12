//! The special roles that some keys play in comparisons, tables and figures. That code consults the
//! lists here rather than hard-coding suite keys.
//!
//! A key that is in none of these lists is an ordinary one: two results are compared only if they
//! agree on it, and it gets a table column or a plot panel if its value varies.

use super::Key::{self, *};

impl Key {
    /// Keys that say how a case was run, not what it measured. Results from different runs or MPI
    /// builds may be paired even though they differ in these. Pairing ignores them one at a time in
    /// this order, so the least important come first.
    pub const CIRCUMSTANCES: &[Key] = &[Pages, Warmup, Iters, Threads, Bind, RanksPerNode, Nodes];
    /// The key that imported rows usually have no value for. A null in it matches any value, and
    /// `check` continues a case's history when its value changes.
    pub const WILDCARD_IF_NULL: Key = Pages;
    /// A verdict carries a caveat if the baseline and the candidate asked for different values of
    /// one of these keys.
    pub const CAVEATS: &[Key] = &[Iters, Warmup];
    /// Keys that a table leaves out if the others already tell its rows apart.
    pub const IMPLIED: &[Key] = &[Shape, MpiVersion, Started, Run, Grid, Periodic, Dims, Bind];
    /// The keys whose values people want to see side by side, as curves in one panel. Earlier keys
    /// are preferred.
    pub const LEGEND_KEYS: &[Key] = &[
        Method, Mpi, Label, Run, Machine, Pages, Route, Layout, Overlap, Tile, Reduce, Backend,
        Program,
    ];
    /// The candidates for a figure's x axis. Unless the user names one, the first that varies is
    /// used.
    pub const X_AXIS_KEYS: [Key; 4] = [Size, Ranks, Halo, Fields];
    /// A plot of times against one of these keys gets a line of ideal scaling.
    pub const SCALING_AXES: &[Key] = &[Ranks, Nodes];
    /// Keys that a heading names even at their default value.
    pub const ESSENTIAL: &[Key] =
        &[Workload, Op, Backend, Ranks, Axis, Data, Method, Problem, Program];
    /// Keys whose values need no name beside them in a legend, as `openmpi` needs no `mpi=`.
    pub const SELF_EXPLANATORY: &[Key] =
        &[Mpi, Label, Machine, Method, Backend, Op, Route, Dtype, Layout, Program];
    /// The baseline of a report's comparison if there is only one MPI build.
    pub const USUAL_BASELINE: (Key, &str) = (Method, "datatype");
    /// The value that is stored as null, but is shown and can be asked for by its name.
    pub const NAMED_NULL: (Key, &str) = (Method, "mpi");
    /// The workloads in which that null has the name. In the others it is a plain null.
    pub const NAMED_NULL_WORKLOADS: [crate::Workload; 2] =
        [crate::Workload::Collective, crate::Workload::P2p];

    /// Whether this key describes a run, so that all rows of one run have the same value for it.
    pub fn belongs_to_run(self) -> bool {
        matches!(self, Machine | Run | Label | Started)
    }

    /// Whether a comparison by this key changes the number of nodes on purpose, so that the change
    /// needs no caveat.
    pub fn sets_node_count(self) -> bool {
        matches!(self, Nodes | RanksPerNode)
    }

    /// The keys that may differ between the candidates of `best --over` this key. Grids for different
    /// numbers of ranks are not alternatives to each other.
    pub fn keys_of_a_choice(self) -> &'static [Key] {
        if self == Grid { &[] } else { self.dependent_keys() }
    }

    /// The keys that change along with this one. With `--by ranks` the grid changes too, so points
    /// pair even though their grids differ.
    pub fn dependent_keys(self) -> &'static [Key] {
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
