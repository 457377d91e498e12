//! A communicator, and the small collectives with which ranks share values and agree on decisions.

use std::ffi::c_int;
use std::{ptr, thread};

use mpi::ffi;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Handle, call, constant, int};

/// Added to the tags of [`Comm::swap_with_peers`], to keep them apart from the tags of faces, which
/// are below 27.
const SWAP_TAG: c_int = 100;
/// The tag of [`Comm::send_time`], which is above those of `swap_with_peers`.
const TIME_TAG: c_int = 200;
const RANK_TAG: c_int = 201;

/// An MPI communicator, whose handle stays valid until this is dropped. All of its ranks must call
/// a collective method (such as `barrier`, `max`, `any`, `share` or `collect`) together.
pub struct Comm {
    pub(super) raw: ffi::MPI_Comm,
    rank: usize,
    size: usize,
    owned: bool,
    /// The neighbours that this rank has, if the communicator has a topology.
    neighbor_count: usize,
    /// Whether ranks share cores. If so, barriers and reductions are nonblocking and yield the core
    /// while they wait. MPICH spins in a blocking call, so each of the many small collectives
    /// around a measurement would otherwise take whole scheduler time slices.
    pub is_oversubscribed: bool,
}

fn encode<T: Serialize>(value: &T) -> Vec<u8> {
    serde_json::to_vec(value).expect("plain data")
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> T {
    serde_json::from_slice(bytes).expect("MPI delivered a damaged control message")
}

impl Comm {
    pub(super) fn new(raw: ffi::MPI_Comm, owned: bool) -> Self {
        let (mut rank, mut size) = (0, 0);
        // SAFETY: callers pass a predefined or newly created communicator, and `rank` is a live
        // local.
        unsafe { call!(MPI_Comm_rank(raw, &mut rank)) };
        // SAFETY: `raw` is valid as in the call above, and `size` is a live local.
        unsafe { call!(MPI_Comm_size(raw, &mut size)) };
        Self {
            raw,
            rank: rank as usize,
            size: size as usize,
            owned,
            neighbor_count: 0,
            is_oversubscribed: false,
        }
    }

    pub fn world() -> Self {
        Self::new(constant!(RSMPI_COMM_WORLD), false)
    }

    /// Takes ownership of a communicator that was made from this one.
    pub(super) fn derived(&self, raw: ffi::MPI_Comm, neighbor_count: usize) -> Self {
        let mut derived = Self::new(raw, true);
        (derived.neighbor_count, derived.is_oversubscribed) =
            (neighbor_count, self.is_oversubscribed);
        derived
    }

    /// All ranks must call this.
    pub fn duplicate(&self) -> Self {
        let mut raw = Handle::blank();
        // SAFETY: `self.raw` is a valid communicator, and the output `raw` is a live local.
        unsafe { call!(MPI_Comm_dup(self.raw, &mut raw)) };
        self.derived(raw, self.neighbor_count)
    }

    /// A duplicate for ranks that share cores. Its nonblocking collectives cannot mix with those that
    /// Open MPI 5 starts on `MPI_COMM_WORLD` for its partitioned messages. All ranks must call this.
    pub fn oversubscribed(&self) -> Self {
        let mut duplicate = self.duplicate();
        duplicate.is_oversubscribed = true;
        duplicate
    }

    /// Creates the communicator of the ranks that can share memory with this one. All ranks must
    /// call this.
    pub fn node(&self) -> Self {
        let (kind, info) = (constant!(RSMPI_COMM_TYPE_SHARED), constant!(RSMPI_INFO_NULL));
        let mut raw = Handle::blank();
        // SAFETY: `self.raw` is a valid communicator, and the output `raw` is a live local.
        unsafe { call!(MPI_Comm_split_type(self.raw, kind, int(self.rank), info, &mut raw)) };
        Self::new(raw, true)
    }

    /// Creates the communicator of the ranks that give the same `color`, in their present order. All
    /// ranks must call this.
    pub fn split(&self, color: usize) -> Self {
        let mut raw = Handle::blank();
        // SAFETY: `self.raw` is a valid communicator, and the output `raw` is a live local.
        unsafe { call!(MPI_Comm_split(self.raw, int(color), int(self.rank), &mut raw)) };
        self.derived(raw, 0)
    }

    pub fn rank(&self) -> usize {
        self.rank
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub(super) fn neighbor_count(&self) -> usize {
        self.neighbor_count
    }

    /// Runs `calls` with MPI returning its errors instead of aborting.
    pub(super) fn with_errors_returned<T>(&self, calls: impl FnOnce() -> T) -> T {
        let (lenient, fatal) = (constant!(RSMPI_ERRORS_RETURN), constant!(RSMPI_ERRORS_ARE_FATAL));
        // SAFETY: `self.raw` is a valid communicator, and the error handler is a predefined one.
        unsafe { call!(MPI_Comm_set_errhandler(self.raw, lenient)) };
        let result = calls();
        // SAFETY: `self.raw` is a valid communicator, and the error handler is a predefined one.
        unsafe { call!(MPI_Comm_set_errhandler(self.raw, fatal)) };
        result
    }

    /// Lets `start` create a request, and polls it until it completes, yielding the core in
    /// between.
    fn wait_yielding(start: impl FnOnce(*mut ffi::MPI_Request)) {
        let (mut request, mut done, ignore) = (Handle::blank(), 0, constant!(RSMPI_STATUS_IGNORE));
        start(&mut request);
        while done == 0 {
            thread::yield_now();
            // SAFETY: `start` has created the request, and the caller keeps its buffers alive until
            // this function returns.
            unsafe { call!(MPI_Test(&mut request, &mut done, ignore)) };
        }
    }

    /// Waits for all ranks. If they share cores, it yields the core while it waits.
    pub fn barrier(&self) {
        if !self.is_oversubscribed {
            // SAFETY: `self.raw` is a valid communicator, and the call takes nothing else.
            return unsafe { call!(MPI_Barrier(self.raw)) };
        }
        // SAFETY: `self.raw` is a valid communicator, and `request` points to a local of
        // `wait_yielding`, which completes the request.
        Self::wait_yielding(|request| unsafe { call!(MPI_Ibarrier(self.raw, request)) });
    }

    /// Lets MPI move messages while this rank waits for something else.
    pub fn progress(&self) {
        let (source, tag) = (constant!(RSMPI_ANY_SOURCE), constant!(RSMPI_ANY_TAG));
        let (mut found, ignore) = (0, constant!(RSMPI_STATUS_IGNORE));
        // SAFETY: `self.raw` is a valid communicator, `found` is a live local, and a probe receives
        // no data.
        unsafe { call!(MPI_Iprobe(source, tag, self.raw, &mut found, ignore)) };
    }

    fn combine(&self, values: &[f64], combined: &mut [f64], op: ffi::MPI_Op) {
        assert_eq!(values.len(), combined.len());
        let (from, to) = (values.as_ptr().cast(), combined.as_mut_ptr().cast());
        let double = constant!(RSMPI_DOUBLE);
        let count = int(values.len());
        match self.is_oversubscribed {
            true => Self::wait_yielding(|request| {
                // SAFETY: both slices hold `count` doubles, and outlive the request.
                unsafe { call!(MPI_Iallreduce(from, to, count, double, op, self.raw, request)) }
            }),
            // SAFETY: `values` and `combined` are distinct, and each holds `count` doubles.
            false => unsafe { call!(MPI_Allreduce(from, to, count, double, op, self.raw)) },
        }
    }

    /// The largest of each value over all ranks.
    pub fn maxima<Values: AsMut<[f64]> + Clone>(&self, mut values: Values) -> Values {
        let mut combined = values.clone();
        self.combine(values.as_mut(), combined.as_mut(), constant!(RSMPI_MAX));
        combined
    }

    pub fn max(&self, value: f64) -> f64 {
        self.maxima([value])[0]
    }

    pub fn sum(&self, value: f64) -> f64 {
        let mut sum = [0.0];
        self.combine(&[value], &mut sum, constant!(RSMPI_SUM));
        sum[0]
    }

    pub fn any(&self, flag: bool) -> bool {
        self.max(f64::from(flag)) > 0.0
    }

    /// Broadcasts a value: `value` is called only on rank `root`, and every rank gets its result.
    pub fn share<T: Serialize + DeserializeOwned>(
        &self,
        root: usize,
        value: impl FnOnce() -> T,
    ) -> T {
        let mut bytes = if self.rank == root { encode(&value()) } else { Vec::new() };
        bytes.resize(self.max(bytes.len() as f64) as usize, 0);
        let (buffer, byte) = (bytes.as_mut_ptr().cast(), constant!(RSMPI_UINT8_T));
        // SAFETY: `buffer` points into `bytes`, whose length is the count and is the same on every
        // rank.
        unsafe { call!(MPI_Bcast(buffer, int(bytes.len()), byte, int(root), self.raw)) };
        decode(&bytes)
    }

    /// Gathers every rank's value on rank 0. The other ranks get an empty vector.
    pub fn collect<T: Serialize + DeserializeOwned>(&self, value: &T) -> Vec<T> {
        let mut own = encode(value);
        // JSON allows trailing spaces, so every value is padded to the longest and a plain
        // `MPI_Gather` is enough.
        let length = self.max(own.len() as f64) as usize;
        own.resize(length, b' ');
        let mut all = vec![0_u8; if self.rank == 0 { length * self.size } else { 0 }];
        let (from, to) = (own.as_ptr().cast(), all.as_mut_ptr().cast());
        let (count, byte) = (int(length), constant!(RSMPI_UINT8_T));
        // SAFETY: `own` holds `count` bytes, and on the root `all` has room for `count` bytes from
        // every rank. The other ranks' receive buffers are ignored.
        unsafe { call!(MPI_Gather(from, count, byte, to, count, byte, 0, self.raw)) };
        all.chunks(length).map(decode).collect()
    }

    /// Gathers every rank's value on every rank. Use it only within a node: over all ranks, the
    /// total data would grow with the square of their number.
    pub fn allgather_values<T: Serialize + DeserializeOwned>(&self, value: &T) -> Vec<T> {
        let all = self.collect(value);
        self.share(0, || all)
    }

    /// Sends a clock's reading. Unlike the calls that encode a value, this and
    /// [`Self::receive_time`] add no delay of their own.
    pub fn send_time(&self, peer: usize, time: f64) {
        let (from, double) = (ptr::from_ref(&time).cast(), constant!(RSMPI_DOUBLE));
        // SAFETY: `from` points to one double, which outlives this blocking call.
        unsafe { call!(MPI_Send(from, 1, double, int(peer), TIME_TAG, self.raw)) };
    }

    pub fn receive_time(&self, peer: usize) -> f64 {
        let (mut time, ignore) = (0.0, constant!(RSMPI_STATUS_IGNORE));
        let (to, double) = (ptr::from_mut(&mut time).cast(), constant!(RSMPI_DOUBLE));
        // SAFETY: `to` points to one double, which outlives this blocking call.
        unsafe { call!(MPI_Recv(to, 1, double, int(peer), TIME_TAG, self.raw, ignore)) };
        time
    }

    /// Sends this rank's number to `target`, and returns the number that comes from `source`.
    pub fn pass_rank(&self, target: usize, source: usize) -> usize {
        let (own, mut told, ignore) = (self.rank as u64, u64::MAX, constant!(RSMPI_STATUS_IGNORE));
        let (from, to, word) = (
            ptr::from_ref(&own).cast(),
            ptr::from_mut(&mut told).cast(),
            constant!(RSMPI_UINT64_T),
        );
        let (target, source) = (int(target), int(source));
        // SAFETY: `from` and `to` each point to one word, which outlives this blocking call.
        unsafe {
            call!(MPI_Sendrecv(
                from, 1, word, target, RANK_TAG, to, 1, word, source, RANK_TAG, self.raw, ignore
            ))
        };
        told as usize
    }

    /// Exchanges one small value with each of several peers. An offer is
    /// `(peer, tag to send with, tag to receive with, value)`, and the peers' values are returned
    /// in the order of `offers`. Only the peers need to call this, not all ranks.
    pub fn swap_with_peers<T: Serialize + DeserializeOwned>(
        &self,
        offers: &[(usize, i32, i32, T)],
    ) -> Vec<T> {
        const LONGEST: usize = 1024;
        let byte = constant!(RSMPI_UINT8_T);
        let outgoing: Vec<Vec<u8>> = offers.iter().map(|offer| encode(&offer.3)).collect();
        let mut incoming = vec![[b' '; LONGEST]; offers.len()];
        let mut requests: Vec<ffi::MPI_Request> = Vec::new();
        for ((&(peer, sent, expected, _), out), answer) in
            offers.iter().zip(&outgoing).zip(&mut incoming)
        {
            let (peer, mut pair) = (int(peer), [Handle::blank(), Handle::blank()]);
            let (sent, expected) = (SWAP_TAG + sent, SWAP_TAG + expected);
            let (from, to) = (out.as_ptr().cast(), answer.as_mut_ptr().cast());
            // SAFETY: `to` points to `LONGEST` bytes in `incoming`, which is not moved or read
            // until `wait_all` below has completed the request.
            unsafe {
                call!(MPI_Irecv(to, int(LONGEST), byte, peer, expected, self.raw, &mut pair[0]))
            };
            // SAFETY: `from` points to the `out.len()` bytes of `out`, which stay unchanged until
            // `wait_all` below has completed the request.
            unsafe {
                call!(MPI_Isend(from, int(out.len()), byte, peer, sent, self.raw, &mut pair[1]))
            };
            requests.extend(pair);
        }
        // SAFETY: the requests were made above, and their buffers are locals that are still alive.
        unsafe { wait_all(&mut requests) };
        incoming.iter().map(|answer| decode(answer)).collect()
    }
}

/// # Safety
/// MPI must have created each request, and its buffers must stay alive until this returns.
pub(super) unsafe fn wait_all(requests: &mut [ffi::MPI_Request]) {
    let ignore = constant!(RSMPI_STATUSES_IGNORE);
    if !requests.is_empty() {
        // SAFETY: the count is the slice's length, and the caller vouches for the requests.
        unsafe { call!(MPI_Waitall(int(requests.len()), requests.as_mut_ptr(), ignore)) };
    }
}

/// As [`wait_all`], but a single request gets `MPI_Wait`, as it would in an application.
///
/// # Safety
/// As for [`wait_all`].
pub(super) unsafe fn wait(requests: &mut [ffi::MPI_Request]) {
    let ignore = constant!(RSMPI_STATUS_IGNORE);
    match requests {
        // SAFETY: the caller vouches for the request.
        [only] => unsafe { call!(MPI_Wait(only, ignore)) },
        // SAFETY: the caller vouches for the requests.
        _ => unsafe { wait_all(requests) },
    }
}

impl Drop for Comm {
    fn drop(&mut self) {
        if self.owned {
            // SAFETY: `owned` means that this value alone holds the communicator, and it is not
            // used after this drop.
            unsafe { call!(MPI_Comm_free(ptr::from_mut(&mut self.raw))) };
        }
    }
}
