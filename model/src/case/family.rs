//! The families of operations, in which a report sums up a suite of hundreds of cases.

use serde::Serialize;

use super::{Key, Parameters};
use crate::{Calls, KeyValue, Means, Op, Operation, Workload};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
pub enum Family {
    #[strum(to_string = "start-up")]
    Startup,
    #[strum(to_string = "halo exchanges")]
    Halos,
    #[strum(to_string = "point-to-point messages")]
    Messages,
    #[strum(to_string = "one-sided operations")]
    OneSided,
    #[strum(to_string = "blocking collectives")]
    Blocking,
    #[strum(to_string = "nonblocking collectives")]
    Nonblocking,
    #[strum(to_string = "persistent collectives")]
    Persistent,
    #[strum(to_string = "neighbourhood collectives")]
    Neighborhood,
    /// Programs, solvers, and other tools' operations that halobench does not have.
    #[strum(to_string = "other cases")]
    Other,
}

impl Family {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;
}

impl Parameters {
    /// The case's operation, if halobench has it.
    pub fn op(&self) -> Option<Op> {
        self.get(Key::Op).to_string().parse().ok().filter(|_| !self.is_open(Key::Op))
    }

    pub fn is_persistent(&self) -> bool {
        *self.get(Key::Calls) == Calls::Persistent.value()
    }

    pub fn family(&self) -> Family {
        match (self.workload(), self.op().map(Op::operation)) {
            (Some(Workload::Halo | Workload::Pattern), _) => Family::Halos,
            (Some(Workload::Spawn | Workload::Startup), _) => Family::Startup,
            (_, Some(Operation::PointToPoint(_, Means::OneSided(_)))) => Family::OneSided,
            (_, Some(Operation::PointToPoint(..))) => Family::Messages,
            (_, Some(Operation::Collective { collective, is_nonblocking })) => match () {
                () if collective.flow().is_among_neighbors() => Family::Neighborhood,
                () if is_nonblocking => Family::Nonblocking,
                () if self.is_persistent() => Family::Persistent,
                () => Family::Blocking,
            },
            _ => Family::Other,
        }
    }
}
