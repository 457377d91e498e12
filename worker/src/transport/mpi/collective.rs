//! The collectives that are measured, on host or device buffers. Each is one row of a table, from
//! which its blocking, nonblocking and persistent forms all come. Rank 0 is the root.

use std::ffi::{CString, c_int, c_void};
use std::mem::transmute;
use std::ptr;
use std::rc::Rc;

use halobench_model::{Collective, Reduce, Unavailable, unavailable};
use mpi::ffi;

use super::comm::wait;
use super::library::symbol;
use super::messages::{free_all, start_all};
use super::{Comm, Handle, Parts, attempt, call, check, constant, int};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Blocking,
    Nonblocking,
    Persistent,
}

/// The value of `MPI_IN_PLACE`, which the bindings lack because C defines it as a macro with a
/// cast. It is -1 in the libraries whose handles are integers (the MPICH family), and 1 in Open MPI
/// and the standard ABI.
fn in_place() -> *mut c_void {
    let integer_handles = size_of::<ffi::MPI_Comm>() == size_of::<c_int>();
    ptr::without_provenance_mut(if integer_handles { usize::MAX } else { 1 })
}

/// The persistent form of the function `blocking`. It is looked up at run time, because it came
/// with MPI 4. Open MPI had it earlier, as an extension.
fn persistent(blocking: &str) -> Result<*mut c_void, Unavailable> {
    let names = [blocking.to_owned(), blocking.replace("MPI_", "MPIX_")];
    let found = names.iter().find_map(|name| symbol(&CString::new(format!("{name}_init")).ok()?));
    found.ok_or_else(|| {
        unavailable!("this MPI has no persistent collectives, which came with MPI 4")
    })
}

/// One buffer, in each of the ways in which MPI's functions take it.
struct Side {
    data: *mut c_void,
    count: c_int,
    datatype: ffi::MPI_Datatype,
    counts: Vec<c_int>,
    starts: Vec<c_int>,
    /// `MPI_Neighbor_alltoallw` takes its displacements as wider numbers than the others.
    addresses: Vec<ffi::MPI_Aint>,
    datatypes: Vec<ffi::MPI_Datatype>,
    _parts: Parts,
}

impl Side {
    fn new(parts: Parts, collective: Collective) -> Result<Self, Unavailable> {
        let width = parts.dtype.bytes();
        Ok(Self {
            data: parts.address(),
            count: parts.count(),
            datatype: parts.datatype(),
            counts: parts.counts(),
            starts: match collective {
                Collective::Alltoallw => parts.starts(width)?,
                _ if collective.takes_counts() => parts.starts(1)?,
                _ => Vec::new(),
            },
            addresses: parts.starts(width)?,
            datatypes: vec![parts.datatype(); parts.runs.len()],
            _parts: parts,
        })
    }
}

/// A collective with its buffers, ready to be called many times. Each round calls `start` and `wait`.
pub struct CollectiveCall {
    collective: Collective,
    form: Form,
    comm: Rc<Comm>,
    send: Side,
    receive: Side,
    op: ffi::MPI_Op,
    /// The persistent request, or a nonblocking one until it is complete.
    requests: Vec<ffi::MPI_Request>,
}

impl CollectiveCall {
    /// A rank that calls in place gives no `send` parts. All ranks of `comm` must call this.
    pub fn new(
        (collective, form): (Collective, Form),
        comm: &Rc<Comm>,
        [send, receive]: [Parts; 2],
        reduce: Reduce,
    ) -> Result<Self, Unavailable> {
        let flow = collective.flow();
        let peers = if flow.is_among_neighbors() { comm.neighbor_count() } else { comm.size() };
        let [sends, receives] = flow.messages(comm.rank() == 0, peers);
        let is_in_place = collective.is_in_place() && receives > 0;
        assert_eq!(
            [send.runs.len(), receive.runs.len()],
            [if is_in_place { 0 } else { sends }, receives]
        );
        let mut lengths = send.runs.iter().chain(&receive.runs).map(|run| run.len());
        let first = lengths.next();
        assert!(collective.takes_counts() || lengths.all(|length| Some(length) == first));
        let has_starts = collective.takes_counts() && collective != Collective::ReduceScatter;
        assert!(has_starts || (send.is_dense() && receive.is_dense()));
        assert!(
            collective != Collective::ReduceScatter
                || send.runs[comm.rank()].len() == receive.runs[0].len()
        );

        let op = match reduce {
            Reduce::Sum => constant!(RSMPI_SUM),
            Reduce::Min => constant!(RSMPI_MIN),
            Reduce::Max => constant!(RSMPI_MAX),
            Reduce::Prod => constant!(RSMPI_PROD),
        };
        let (mut send, receive) = (Side::new(send, collective)?, Side::new(receive, collective)?);
        if is_in_place {
            send.data = in_place();
        }
        let (comm, requests) = (Rc::clone(comm), Vec::with_capacity(1));
        Ok(Self { collective, form, comm, send, receive, op, requests })
    }

    /// Creates the request if the form is persistent. That call is collective, so the ranks must first have
    /// agreed that `new` succeeded on all of them.
    pub fn prepare(&mut self) -> Result<(), Unavailable> {
        if self.form == Form::Persistent { self.call() } else { Ok(()) }
    }

    /// The blocking form is complete when this returns.
    pub fn start(&mut self) {
        match self.form {
            // SAFETY: `prepare` made this persistent request, for buffers that `self` owns.
            Form::Persistent => unsafe { start_all(&mut self.requests) },
            _ => self.call().unwrap_or_else(|error| panic!("{error}")),
        }
    }

    /// Makes one call, and returns whether the library carried it out rather than refuse it.
    pub fn is_accepted(&mut self) -> bool {
        let is_started = Rc::clone(&self.comm).with_errors_returned(|| self.call().is_ok());
        self.wait();
        is_started
    }

    pub fn wait(&mut self) {
        // SAFETY: `requests` holds only a request that MPI made, for buffers that `self` owns.
        unsafe { wait(&mut self.requests) };
        if self.form == Form::Nonblocking {
            self.requests.clear();
        }
    }

    fn call(&mut self) -> Result<(), Unavailable> {
        const ROOT: c_int = 0;
        let Self { send, receive, op, .. } = &*self;
        let (from, to, op, comm) = (send.data, receive.data, *op, self.comm.raw);
        let (sent, received, datatype) = (send.count, receive.count, receive.datatype);
        let [
            (from_counts, from_starts, from_addresses, from_types),
            (to_counts, to_starts, to_addresses, to_types),
        ] = [send, receive].map(|own| {
            (
                own.counts.as_ptr(),
                own.starts.as_ptr(),
                own.addresses.as_ptr(),
                own.datatypes.as_ptr(),
            )
        });
        let mut request = Handle::blank();

        /// The three forms share their first arguments.
        macro_rules! forms {
            ($blocking:ident, $nonblocking:ident $(, $argument:ident)*) => {
                // SAFETY: `new` checked that each buffer has the messages that this collective moves,
                // and `self` keeps them and their descriptions alive until the request is gone. The
                // persistent form has the blocking one's arguments, whose types the compiler checks,
                // and then an `MPI_Info` and a request.
                unsafe {
                    match self.form {
                        Form::Blocking => attempt!($blocking($($argument,)* comm))?,
                        Form::Nonblocking => attempt!($nonblocking($($argument,)* comm, &mut request))?,
                        Form::Persistent => {
                            let address = persistent(stringify!($blocking))?;
                            let init = transmute::<*mut c_void, unsafe extern "C" fn($(forms!(@any $argument),)* _, _, _) -> c_int>(address);
                            let status = init($($argument,)* comm, ffi::RSMPI_INFO_NULL, &raw mut request);
                            check(concat!(stringify!($blocking), "_init"), status);
                        }
                    }
                }
            };
            (@any $argument:ident) => { _ };
        }
        /// Keeps each row on one line.
        macro_rules! table {
            ($($collective:ident: $blocking:ident, $nonblocking:ident($($argument:ident),*);)+) => {
                match self.collective {
                    $(Collective::$collective => forms!($blocking, $nonblocking $(, $argument)*),)+
                    Collective::SendrecvReplace => self.pass_round_the_ring(),
                }
            };
        }
        table! {
            Barrier: MPI_Barrier, MPI_Ibarrier();
            Bcast: MPI_Bcast, MPI_Ibcast(to, received, datatype, ROOT);
            Reduce: MPI_Reduce, MPI_Ireduce(from, to, sent, datatype, op, ROOT);
            Allreduce: MPI_Allreduce, MPI_Iallreduce(from, to, received, datatype, op);
            ReduceScatter: MPI_Reduce_scatter, MPI_Ireduce_scatter(from, to, from_counts, datatype, op);
            ReduceScatterBlock: MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block(from, to, received, datatype, op);
            Scan: MPI_Scan, MPI_Iscan(from, to, sent, datatype, op);
            Exscan: MPI_Exscan, MPI_Iexscan(from, to, sent, datatype, op);
            Gather: MPI_Gather, MPI_Igather(from, sent, datatype, to, received, datatype, ROOT);
            Gatherv: MPI_Gatherv, MPI_Igatherv(from, sent, datatype, to, to_counts, to_starts, datatype, ROOT);
            Scatter: MPI_Scatter, MPI_Iscatter(from, sent, datatype, to, received, datatype, ROOT);
            Scatterv: MPI_Scatterv, MPI_Iscatterv(from, from_counts, from_starts, datatype, to, received, datatype, ROOT);
            Allgather: MPI_Allgather, MPI_Iallgather(from, sent, datatype, to, received, datatype);
            Allgatherv: MPI_Allgatherv, MPI_Iallgatherv(from, sent, datatype, to, to_counts, to_starts, datatype);
            Alltoall: MPI_Alltoall, MPI_Ialltoall(from, sent, datatype, to, received, datatype);
            Alltoallv: MPI_Alltoallv, MPI_Ialltoallv(from, from_counts, from_starts, datatype, to, to_counts, to_starts, datatype);
            Alltoallw: MPI_Alltoallw, MPI_Ialltoallw(from, from_counts, from_starts, from_types, to, to_counts, to_starts, to_types);
            NeighborhoodAllgather: MPI_Neighbor_allgather, MPI_Ineighbor_allgather(from, sent, datatype, to, received, datatype);
            NeighborhoodAllgatherv: MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv(from, sent, datatype, to, to_counts, to_starts, datatype);
            NeighborhoodAlltoall: MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall(from, sent, datatype, to, received, datatype);
            NeighborhoodAlltoallv: MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv(from, from_counts, from_starts, datatype, to, to_counts, to_starts, datatype);
            NeighborhoodAlltoallw: MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw(from, from_counts, from_addresses, from_types, to, to_counts, to_addresses, to_types);
        }
        self.requests.extend((self.form != Form::Blocking).then_some(request));
        Ok(())
    }

    /// Sends the buffer to the next rank, and replaces it with that of the previous one.
    fn pass_round_the_ring(&self) {
        assert!(self.form == Form::Blocking);
        let (Side { data, count, datatype, .. }, comm) = (&self.receive, &self.comm);
        let [next, previous] =
            [1, comm.size() - 1].map(|step| int((comm.rank() + step) % comm.size()));
        let ignore = constant!(RSMPI_STATUS_IGNORE);
        // SAFETY: the call blocks, and `Parts` guarantees that its one buffer holds `count` items.
        unsafe {
            call!(MPI_Sendrecv_replace(
                *data, *count, *datatype, next, 0, previous, 0, comm.raw, ignore
            ))
        };
    }
}

impl Drop for CollectiveCall {
    fn drop(&mut self) {
        self.wait();
        // SAFETY: only a persistent request outlasts `wait`, after which it is inactive.
        unsafe { free_all(&mut self.requests) };
    }
}
