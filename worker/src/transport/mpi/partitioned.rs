//! The partitioned messages of MPI 4: a send whose parts are marked ready one after another.

use std::ffi::{c_int, c_void};
use std::mem::transmute;
use std::ops::Range;

use mpi::ffi;

use halobench_model::{Unavailable, unavailable};

use super::comm::wait_all;
use super::library::symbol;
use super::messages::{free_all, start_all};
use super::{Comm, Handle, Message, check, constant, int};

type Init = unsafe extern "C" fn(
    *mut c_void,
    c_int,
    i64,
    ffi::MPI_Datatype,
    c_int,
    c_int,
    ffi::MPI_Comm,
    ffi::MPI_Info,
    *mut ffi::MPI_Request,
) -> c_int;
type Ready = unsafe extern "C" fn(c_int, ffi::MPI_Request) -> c_int;

/// The functions are looked up at run time, because one worker may serve libraries with and without
/// them, such as Open MPI 5 and 4.
#[derive(Clone, Copy)]
pub struct PartitionedCalls {
    send_init: Init,
    receive_init: Init,
    ready: Ready,
}

impl PartitionedCalls {
    pub fn find() -> Result<Self, Unavailable> {
        let [Some(send), Some(receive), Some(ready)] =
            [c"MPI_Psend_init", c"MPI_Precv_init", c"MPI_Pready"].map(symbol)
        else {
            return Err(unavailable!(
                "this MPI has no partitioned messages (MPI_Psend_init), which came with MPI 4"
            ));
        };
        // SAFETY: these are the standard's signatures, and `MPI_Count` has 64 bits in every library.
        Ok(unsafe {
            Self {
                send_init: transmute::<*mut c_void, Init>(send),
                receive_init: transmute::<*mut c_void, Init>(receive),
                ready: transmute::<*mut c_void, Ready>(ready),
            }
        })
    }
}

/// A fixed set of partitioned messages. Each round calls `start`, then `mark_ready` until every
/// send is complete, and then `wait`.
pub struct Partitioned {
    calls: PartitionedCalls,
    /// The sends, then the receives.
    requests: Vec<ffi::MPI_Request>,
    /// For each send, the bytes of one partition and the partitions that are not ready yet.
    unready: Vec<(usize, Range<usize>)>,
    _messages: [Vec<Message>; 2],
}

impl Partitioned {
    /// Creates the requests. MPI needs partitions of equal size, so each message gets the largest number of
    /// partitions, up to `parts`, that divides its count.
    pub fn new(
        comm: &Comm,
        calls: PartitionedCalls,
        messages: [Vec<Message>; 2],
        parts: usize,
    ) -> Self {
        let (mut requests, mut unready) = (Vec::new(), Vec::new());
        for (own, init) in messages.iter().zip([calls.send_init, calls.receive_init]) {
            for Message { items, peer, tag } in own {
                let ((data, count, datatype), info) = (items.raw(), constant!(RSMPI_INFO_NULL));
                let partitions = (1..=int(parts)).rfind(|parts| count % parts == 0).unwrap_or(1);
                let (each, mut request) = (i64::from(count / partitions), Handle::blank());
                // SAFETY: the partitions together are the message's items, which its buffer covers.
                // `_messages` keeps that alive until the request is freed.
                let status = unsafe {
                    init(
                        data,
                        partitions,
                        each,
                        datatype,
                        int(*peer),
                        *tag,
                        comm.raw,
                        info,
                        &mut request,
                    )
                };
                check("MPI_Psend_init or MPI_Precv_init", status);
                requests.push(request);
                let partitions = partitions as usize;
                unready.push((items.buffer().bytes() / partitions, partitions..partitions));
            }
        }
        unready.truncate(messages[0].len());
        Self { calls, requests, unready, _messages: messages }
    }

    pub fn start(&mut self) {
        // The requests are started one by one, because Open MPI 5.0 hangs in `MPI_Startall` on new
        // partitioned sends.
        for request in self.requests.chunks_mut(1) {
            // SAFETY: `new` made this persistent request, for a buffer that `self` owns.
            unsafe { start_all(request) };
        }
        self.unready.iter_mut().for_each(|(_, partitions)| partitions.start = 0);
    }

    /// Lets MPI take the partitions of each send that lie within its first `filled_bytes`.
    pub fn mark_ready(&mut self, filled_bytes: &[usize]) {
        let sends = self.unready.iter_mut().zip(&self.requests).zip(filled_bytes);
        for (((bytes, partitions), &request), filled) in sends {
            let count = (filled / *bytes).saturating_sub(partitions.start);
            for partition in partitions.take(count) {
                // SAFETY: `start` has made the request active, and this partition is one of its own
                // that has not been marked since.
                check("MPI_Pready", unsafe { (self.calls.ready)(int(partition), request) });
            }
        }
    }

    pub fn wait(&mut self) {
        // SAFETY: `requests` holds only requests that MPI made, for buffers that `self` owns.
        unsafe { wait_all(&mut self.requests) };
    }
}

impl Drop for Partitioned {
    fn drop(&mut self) {
        self.wait();
        // SAFETY: `new` made these persistent requests, and they have just been waited for.
        unsafe { free_all(&mut self.requests) };
    }
}
