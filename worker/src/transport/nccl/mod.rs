//! A communicator of NCCL, or of RCCL, over all ranks. Its operations are only queued, on the GPU's
//! `Stream::Data`. That makes it sound to pass buffers by reference: GPU memory is freed only after
//! the streams have been synchronised.

mod advice;
mod api;
pub mod log;

use std::ffi::{CStr, c_int};
use std::ptr;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

pub use advice::advice;
pub use api::Installation;
use api::{DataType, IN_PROGRESS, RawComm, RawStream, Reduction, Status, UniqueId};
use halobench_model::{Dtype, Reduce};

use super::failure::fail;
use super::mpi::Comm;
use crate::memory::{Buffer, Gpu, MemorySpace, Stream};

const WATCH_INTERVAL: Duration = Duration::from_millis(250);

/// Calls the library, and ends the rank if it reports an error.
macro_rules! call {
    ($installation:expr, $function:ident($($argument:expr),*)) => {
        $installation.check(stringify!($function), ($installation.api.$function)($($argument),*))
    };
}

impl Installation {
    fn check(&self, call: &str, status: c_int) {
        if status != 0 {
            // SAFETY: both functions return C strings that the library keeps, and the second ignores
            // its communicator.
            let [kind, detail] = unsafe {
                [
                    (self.api.error_string)(Status(status)),
                    (self.api.last_error)(RawComm(ptr::null_mut())),
                ]
                .map(|text| CStr::from_ptr(text).to_string_lossy())
            };
            fail(self.library, &format!("{call}: {kind}. {detail}"));
        }
    }
}

/// A message's buffer, and the rank at its other end.
pub type Message = (Buffer, usize);

pub struct Nccl {
    installation: Arc<Installation>,
    gpu: Rc<Gpu>,
    raw: RawComm,
    /// Dropping the sender ends the thread.
    watchdog: Option<(Sender<()>, JoinHandle<()>)>,
}

/// After a network error the library's kernels wait for ever, and only a query tells of the error.
fn watch(installation: Arc<Installation>, raw: RawComm) -> (Sender<()>, JoinHandle<()>) {
    let (stop, stopped) = mpsc::channel();
    let thread = thread::spawn(move || {
        while stopped.recv_timeout(WATCH_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            let mut status = Status(0);
            // SAFETY: the communicator is destroyed only after this thread has ended.
            unsafe { call!(installation, async_error(raw, &mut status)) };
            if status.0 != IN_PROGRESS {
                installation.check("a queued operation", status.0);
            }
        }
    });
    (stop, thread)
}

impl Nccl {
    /// All ranks must call this, each with the GPU that it has opened last.
    pub fn start(installation: Installation, comm: &Comm, gpu: Rc<Gpu>) -> Self {
        let id: Vec<u8> = comm.share(0, || {
            let mut id = UniqueId([0; 128]);
            // SAFETY: the output `id` is a live local.
            unsafe { call!(installation, unique_id(&mut id)) };
            id.0.into()
        });
        let (id, mut raw) =
            (UniqueId(id.try_into().expect("a whole id")), RawComm(ptr::null_mut()));
        let [size, rank] = [comm.size(), comm.rank()].map(|number| number as c_int);
        // SAFETY: the output `raw` is a live local.
        unsafe { call!(installation, init(&mut raw, size, id, rank)) };
        let installation = Arc::new(installation);
        Self { watchdog: Some(watch(Arc::clone(&installation), raw)), installation, gpu, raw }
    }

    fn stream(&self) -> RawStream {
        RawStream(self.gpu.data_stream().0)
    }

    /// Queues one group of sends and receives, which proceed together. There are no tags: the
    /// messages between two ranks match in their order.
    pub fn group(&self, sends: &[Message], receives: &[Message]) {
        let (Self { installation, raw, .. }, stream, byte) =
            (self, self.stream(), DataType::of(Dtype::U8));
        // SAFETY: each count is the bytes of its buffer, which the GPU can reach.
        unsafe {
            call!(installation, group_start());
            for (buffer, peer) in sends {
                let from = buffer.device_address() as _;
                call!(installation, send(from, buffer.bytes(), byte, *peer as c_int, *raw, stream));
            }
            for (buffer, peer) in receives {
                let to = buffer.device_address() as _;
                call!(
                    installation,
                    receive(to, buffer.bytes(), byte, *peer as c_int, *raw, stream)
                );
            }
            call!(installation, group_end());
        }
    }

    /// Queues a broadcast from rank 0, in place.
    pub fn bcast(&self, buffer: &Buffer, dtype: Dtype) {
        let (data, count) = (buffer.device_address(), buffer.bytes() / dtype.bytes());
        let (kind, stream) = (DataType::of(dtype), self.stream());
        // SAFETY: the buffer holds `count` elements, and the GPU can reach it.
        unsafe {
            call!(
                self.installation,
                broadcast(data as _, data as _, count, kind, 0, self.raw, stream)
            )
        };
    }

    /// The two buffers may be the same.
    pub fn allreduce(&self, [from, to]: [&Buffer; 2], dtype: Dtype, reduce: Reduce) {
        assert_eq!(from.bytes(), to.bytes());
        let (count, from, to) =
            (to.bytes() / dtype.bytes(), from.device_address(), to.device_address());
        let (kind, op, stream) = (DataType::of(dtype), Reduction::of(reduce), self.stream());
        // SAFETY: both buffers hold `count` elements, and the GPU can reach them.
        unsafe {
            call!(
                self.installation,
                allreduce(from as _, to as _, count, kind, op, self.raw, stream)
            )
        };
    }

    /// Waits for all that was queued.
    pub fn sync(&self) {
        self.gpu.sync(Stream::Data);
    }
}

impl Drop for Nccl {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.watchdog.take() {
            drop(stop);
            thread.join().expect("the watchdog does not panic");
        }
        // SAFETY: nothing uses the communicator after this.
        unsafe { call!(self.installation, destroy(self.raw)) };
    }
}
