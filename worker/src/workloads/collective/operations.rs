//! The calls that make up each collective, in MPI and in NCCL. Each returns when it is complete.

use std::ops::Range;
use std::rc::Rc;

use halobench_model::{Case, Op, Unavailable};

use crate::memory::Buffer;
use crate::transport::mpi::{Comm, Items, Parts};
use crate::transport::nccl::Nccl;

pub type Operation = Box<dyn Fn()>;

pub fn over_mpi(
    &Case { op, dtype, reduce, .. }: &Case,
    comm: Rc<Comm>,
    [from, to]: [Buffer; 2],
    [send_runs, receive_runs]: [Vec<Range<usize>>; 2],
) -> Result<Operation, Unavailable> {
    let root = comm.rank() == 0;
    Ok(match op {
        Op::Alltoall => Box::new(move || comm.alltoall(&from, &to, dtype)),
        Op::Ialltoallv | Op::Allgatherv | Op::Gatherv => {
            let (sent, own) = (Parts::new(&from, dtype, &send_runs)?, Items::dense(&from, dtype));
            let all = Parts::new(&to, dtype, &receive_runs)?;
            Box::new(move || match op {
                Op::Ialltoallv => comm.ialltoallv_and_wait(&sent, &all),
                Op::Allgatherv => comm.allgatherv_in_place(&all),
                _ if root => comm.gatherv_in_place(&all),
                _ => comm.gatherv_contribute(&own),
            })
        }
        _ => {
            let items = Items::dense(&to, dtype);
            Box::new(move || match op {
                Op::Bcast => comm.bcast(&items),
                Op::Allreduce => comm.allreduce_in_place(&items, reduce),
                _ => comm.sendrecv_replace(&items),
            })
        }
    })
}

pub fn over_nccl(case: &Case, nccl: Rc<Nccl>, [from, to]: [Buffer; 2]) -> Operation {
    let (&Case { op, dtype, reduce, .. }, bytes) = (case, case.size.first() as usize);
    // `ncclAlltoAll` exists only since 2.28, and is itself such a group.
    let [sends, receives] = [&from, &to].map(|buffer| {
        let peers = (0..case.ranks.get()).filter(|_| op == Op::Alltoall);
        Vec::from_iter(peers.map(|peer| (buffer.slice(peer * bytes, bytes), peer)))
    });
    Box::new(move || {
        match op {
            Op::Bcast => nccl.bcast(&to, dtype),
            Op::Allreduce => nccl.allreduce_in_place(&to, dtype, reduce),
            Op::Alltoall => nccl.group(&sends, &receives),
            _ => unreachable!("the case is invalid"),
        }
        nccl.sync();
    })
}
