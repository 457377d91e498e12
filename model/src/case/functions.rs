//! The MPI functions that a case spends its time in, by which a report can name what has become slower.

use super::{Key, Parameters};
use crate::{
    Access, Means, Method, Operation, Startup, Synchronization, Threads, Traversal, Workload,
};

const NONBLOCKING: &[&str] = &["Isend", "Irecv", "Waitall"];
const PERSISTENT: &[&str] = &["Startall", "Waitall"];

fn of_access(access: Access) -> &'static str {
    match access {
        Access::Put => "Put",
        Access::Get => "Get",
        Access::Accumulate => "Accumulate",
        Access::GetAccumulate => "Get_accumulate",
        Access::FetchAndOp => "Fetch_and_op",
        Access::CompareAndSwap => "Compare_and_swap",
    }
}

fn of_synchronization(synchronization: Synchronization) -> &'static [&'static str] {
    match synchronization {
        Synchronization::Flush => &["Win_flush"],
        Synchronization::FlushLocal => &["Win_flush_local"],
        Synchronization::Lock => &["Win_lock", "Win_unlock"],
        Synchronization::LockAll => &["Win_lock_all", "Win_unlock_all"],
        Synchronization::Fence => &["Win_fence"],
        Synchronization::Pscw => &["Win_post", "Win_start", "Win_complete", "Win_wait"],
    }
}

impl Parameters {
    /// The MPI functions that the case times, such as `MPI_Iallreduce` and `MPI_Wait`, or none if they are
    /// unknown.
    pub fn mpi_functions(&self) -> Vec<String> {
        let text = |key| self.get(key).to_string();
        let (op, is_persistent) =
            (text(Key::Op).replace("neighborhood", "neighbor"), self.is_persistent());
        let own = op
            .chars()
            .take(1)
            .flat_map(char::to_uppercase)
            .chain(op.chars().skip(1))
            .collect::<String>();
        let init = format!("{own}_init");
        let names: Vec<&str> = match (self.op().map(|op| op.operation()), text(Key::Method).parse())
        {
            (_, Ok(Method::Datatype | Method::Packed | Method::Shift))
                if self.workload() == Some(Workload::Halo) =>
            {
                NONBLOCKING.into()
            }
            (None, _) | (_, Ok(Method::Nccl)) => Vec::new(),
            (Some(operation), _) => match operation {
                Operation::Collective { .. } if is_persistent => vec![&init, "Start", "Wait"],
                Operation::Collective { is_nonblocking: true, .. } => vec![&own, "Wait"],
                Operation::PointToPoint(_, Means::OneSided(access)) => {
                    let around =
                        text(Key::Synchronization).parse().map_or(&[][..], of_synchronization);
                    [&[of_access(access)], around].concat()
                }
                Operation::PointToPoint(_, Means::Partitions) => vec!["Pready", "Start", "Waitall"],
                Operation::PointToPoint(Traversal::OneByOne, _) if is_persistent => {
                    vec!["Start", "Wait"]
                }
                Operation::PointToPoint(Traversal::OneByOne, _) => vec!["Send", "Recv"],
                Operation::PointToPoint(..) => {
                    if is_persistent { PERSISTENT } else { NONBLOCKING }.into()
                }
                Operation::Startup(Startup::Init)
                    if text(Key::Threads)
                        .parse()
                        .is_ok_and(|own: Threads| own > Threads::Single) =>
                {
                    vec!["Init_thread"]
                }
                Operation::Startup(Startup::FirstContact) => vec!["Sendrecv"],
                Operation::Collective { .. } | Operation::Startup(_) => vec![&own],
            },
        };
        names.into_iter().map(|name| format!("MPI_{name}")).collect()
    }
}
