//! The operations that the key `op` names, as rows of one table. A row says how its data flows, and
//! the buffers, the limits and the expected result all follow from that. Each has the name that
//! `import` gives its counterpart among the OSU micro-benchmarks.

use super::choices::choice;
use crate::Workload;

/// Who sends to whom in a collective. Rank 0 is the root.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Nothing,
    /// The root sends one message to all.
    FromRoot,
    /// The root sends each rank a message of its own.
    FromRootToEach,
    ToRoot,
    /// Each rank sends one message to all.
    ToAll,
    /// Each rank sends each rank a message of its own.
    ToEach,
    ToAllNeighbors,
    ToEachNeighbor,
    /// Each rank sends to the next in a ring.
    ToNext,
    /// The ranks' vectors are combined element by element.
    Reduced(Recipients),
}

/// Who gets what of a reduction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recipients {
    Root,
    All,
    /// Each rank gets one block of the result.
    Scattered,
    /// Each rank gets the result of the ranks up to itself.
    Prefix,
    /// Each rank gets the result of the ranks before itself.
    ExclusivePrefix,
}

/// The messages of one iteration between two ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Traversal {
    /// One at a time, each complete before the next begins.
    OneByOne,
    /// A window of them at once, from the first rank.
    Window,
    /// Such a window in each direction.
    BothWays,
}

/// The calls that move those messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Means {
    Messages,
    /// Messages in all pairs of ranks at once.
    ManyPairs,
    /// Messages that two threads answer.
    Threads,
    Partitions,
    OneSided(Access),
}

/// What a one-sided call does to the target's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Put,
    Get,
    Accumulate,
    GetAccumulate,
    FetchAndOp,
    CompareAndSwap,
}

/// What an [`Op`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Collective { collective: Collective, is_nonblocking: bool },
    PointToPoint(Traversal, Means),
    Startup(Startup),
}

macro_rules! operations {
    (
        collectives { $($blocking:ident $($nonblocking:ident)?: $flow:expr $(, $mark:ident)*;)+ }
        point_to_point { $($pair:ident: $traversal:ident, $means:expr;)+ }
        startup { $($step:ident),+ }
    ) => {
        choice! { Op "op" { $($blocking, $($nonblocking,)?)+ $($pair,)+ $($step),+ } }

        /// A collective, in whichever form it is called.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Collective { $($blocking),+ }

        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Startup { $($step),+ }

        impl Op {
            pub fn operation(self) -> Operation {
                use {Access::*, Means::*};
                let of = |collective, is_nonblocking| Operation::Collective { collective, is_nonblocking };
                match self {
                    $(
                        Self::$blocking => of(Collective::$blocking, false),
                        $(Self::$nonblocking => of(Collective::$blocking, true),)?
                    )+
                    $(Self::$pair => Operation::PointToPoint(Traversal::$traversal, $means),)+
                    $(Self::$step => Operation::Startup(Startup::$step),)+
                }
            }
        }

        impl Collective {
            pub fn flow(self) -> Flow {
                use {Flow::*, Recipients::*};
                match self { $(Self::$blocking => $flow,)+ }
            }

            fn marks(self) -> &'static [Mark] {
                match self { $(Self::$blocking => &[$(Mark::$mark),*],)+ }
            }
        }
    };
}

#[derive(PartialEq)]
enum Mark {
    Counts,
    InPlace,
}

operations! {
    collectives {
        Barrier Ibarrier: Nothing;
        Bcast Ibcast: FromRoot, InPlace;
        Reduce Ireduce: Reduced(Root);
        Allreduce Iallreduce: Reduced(All), InPlace;
        ReduceScatter IreduceScatter: Reduced(Scattered), Counts;
        ReduceScatterBlock IreduceScatterBlock: Reduced(Scattered);
        Scan Iscan: Reduced(Prefix);
        Exscan Iexscan: Reduced(ExclusivePrefix);
        Gather Igather: ToRoot;
        Gatherv Igatherv: ToRoot, Counts, InPlace;
        Scatter Iscatter: FromRootToEach;
        Scatterv Iscatterv: FromRootToEach, Counts;
        Allgather Iallgather: ToAll;
        Allgatherv Iallgatherv: ToAll, Counts, InPlace;
        Alltoall Ialltoall: ToEach;
        Alltoallv Ialltoallv: ToEach, Counts;
        Alltoallw Ialltoallw: ToEach, Counts;
        NeighborhoodAllgather IneighborhoodAllgather: ToAllNeighbors;
        NeighborhoodAllgatherv IneighborhoodAllgatherv: ToAllNeighbors, Counts;
        NeighborhoodAlltoall IneighborhoodAlltoall: ToEachNeighbor;
        NeighborhoodAlltoallv IneighborhoodAlltoallv: ToEachNeighbor, Counts;
        NeighborhoodAlltoallw IneighborhoodAlltoallw: ToEachNeighbor, Counts;
        SendrecvReplace: ToNext, InPlace;
    }
    point_to_point {
        Latency: OneByOne, Messages;
        Bandwidth: Window, Messages;
        Bibandwidth: BothWays, Messages;
        MultiLatency: OneByOne, ManyPairs;
        MultiBandwidth: Window, ManyPairs;
        ThreadedLatency: OneByOne, Threads;
        PartitionedLatency: OneByOne, Partitions;
        PutLatency: OneByOne, OneSided(Put);
        PutBandwidth: Window, OneSided(Put);
        PutBiDirectionalBandwidth: BothWays, OneSided(Put);
        GetLatency: OneByOne, OneSided(Get);
        GetBandwidth: Window, OneSided(Get);
        AccumulateLatency: OneByOne, OneSided(Accumulate);
        GetAccumulateLatency: OneByOne, OneSided(GetAccumulate);
        FetchAndOpLatency: OneByOne, OneSided(FetchAndOp);
        CompareAndSwapLatency: OneByOne, OneSided(CompareAndSwap);
    }
    startup { Init, FirstContact, CommDup, CommSplit }
}

impl Collective {
    /// Whether the call takes a count for each rank, as `MPI_Gatherv` does.
    pub fn takes_counts(self) -> bool {
        self.marks().contains(&Mark::Counts)
    }

    /// Whether a rank that receives has its own contribution in its receive buffer.
    pub fn is_in_place(self) -> bool {
        self.marks().contains(&Mark::InPlace)
    }
}

impl Flow {
    pub fn is_among_neighbors(self) -> bool {
        matches!(self, Self::ToAllNeighbors | Self::ToEachNeighbor)
    }

    /// The messages in the send buffer and in the receive buffer of a rank, without `MPI_IN_PLACE`.
    /// `peers` counts all ranks, or a neighbourhood collective's neighbours.
    pub fn messages(self, is_root: bool, peers: usize) -> [usize; 2] {
        let at_root = |count| if is_root { count } else { 0 };
        match self {
            Self::Nothing => [0, 0],
            Self::FromRoot => [at_root(1), 1],
            Self::FromRootToEach => [at_root(peers), 1],
            Self::ToRoot => [1, at_root(peers)],
            Self::ToAll | Self::ToAllNeighbors => [1, peers],
            Self::ToEach | Self::ToEachNeighbor => [peers, peers],
            Self::Reduced(Recipients::Root) => [1, at_root(1)],
            Self::Reduced(Recipients::Scattered) => [peers, 1],
            Self::Reduced(_) | Self::ToNext => [1, 1],
        }
    }
}

impl Access {
    /// Whether the call works on one integer, whose width is then the case's `size`.
    pub fn is_on_one_element(self) -> bool {
        matches!(self, Self::FetchAndOp | Self::CompareAndSwap)
    }
}

impl Op {
    pub fn workload(self) -> Workload {
        match self.operation() {
            Operation::Collective { .. } => Workload::Collective,
            Operation::PointToPoint(..) => Workload::P2p,
            Operation::Startup(_) => Workload::Startup,
        }
    }

    pub fn belongs_to(self, workload: Workload) -> bool {
        match workload {
            Workload::Links => matches!(self, Self::Latency | Self::Bandwidth),
            _ => self.workload() == workload,
        }
    }

    pub fn collective(self) -> Option<Collective> {
        match self.operation() {
            Operation::Collective { collective, .. } => Some(collective),
            _ => None,
        }
    }

    pub fn is_blocking(self) -> bool {
        !matches!(self.operation(), Operation::Collective { is_nonblocking: true, .. })
    }

    pub fn flow(self) -> Option<Flow> {
        self.collective().map(Collective::flow)
    }

    pub fn point_to_point(self) -> Option<(Traversal, Means)> {
        match self.operation() {
            Operation::PointToPoint(traversal, means) => Some((traversal, means)),
            _ => None,
        }
    }

    pub fn means(self) -> Option<Means> {
        self.point_to_point().map(|(_, means)| means)
    }

    pub fn access(self) -> Option<Access> {
        if let Some(Means::OneSided(access)) = self.means() { Some(access) } else { None }
    }

    pub fn is_reduction(self) -> bool {
        matches!(self.flow(), Some(Flow::Reduced(_)))
    }

    /// Whether MPI can make a persistent request of it.
    pub fn can_persist(self) -> bool {
        match self.operation() {
            Operation::Collective { collective, is_nonblocking } => {
                !is_nonblocking && collective != Collective::SendrecvReplace
            }
            Operation::PointToPoint(_, means) => {
                matches!(means, Means::Messages | Means::ManyPairs)
            }
            Operation::Startup(_) => false,
        }
    }
}
