//! Wraps MPI in types that own their buffers and requests.
//!
//! Calls into the library go through [`attempt`] or [`call`], which check that this thread has a
//! running [`Session`]. They do not check the arguments, so each use is an `unsafe` block.
//! `MPI_Error_string` and `MPI_Abort`, which handle failures, are called without that check, and so
//! is the tool interface, which needs no session.

mod collective;
mod comm;
mod datatype;
mod library;
mod messages;
mod neighborhood;
mod one_sided;
mod partitioned;
mod parts;
mod responder;
mod settings;
mod spawn;
mod topology;
mod window;

use std::cell::Cell;
use std::ffi::{CStr, c_int};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{mem, panic, ptr};

pub use collective::{CollectiveCall, Form};
pub use comm::Comm;
pub use datatype::Items;
use halobench_model::Threads;
pub use library::{gpu_query, loaded_library, mca_file_paths};
pub use messages::{Message, Nonblocking, Persistent};
use mpi::ffi;
pub use neighborhood::Neighborhood;
pub use one_sided::{OneSided, Transfer};
pub use partitioned::{Partitioned, PartitionedCalls};
pub use parts::Parts;
pub use responder::Responder;
pub use settings::{ChangedSetting, UndecodedSetting, read_settings};
pub use spawn::Intercomm;
pub use window::{Puts, Window};

/// Transfers a fixed set of messages repeatedly. Each round calls `expect`, `send` and `wait`, in
/// that order.
pub trait Transport {
    /// Makes the receive buffers available to the peers, for example by posting the receives.
    fn expect(&mut self);
    /// Lets the sends start. The caller must have filled the send buffers.
    fn send(&mut self);
    /// Returns when everything has arrived and the send buffers may be reused.
    fn wait(&mut self);
}

thread_local! {
    /// Whether MPI is initialised, and this thread may call it.
    static RUNNING: Cell<bool> = const { Cell::new(false) };
}

/// Calls an MPI function, and turns its status code into a `Result`.
macro_rules! attempt {
    ($function:ident($($argument:expr),*)) => {{
        assert!($crate::transport::mpi::RUNNING.get(), "{} was called outside an MPI session", stringify!($function));
        match mpi::ffi::$function($($argument),*) {
            0 => Ok(()),
            status => Err(halobench_model::unavailable!("{} failed: {}", stringify!($function), $crate::transport::mpi::explain(status))),
        }
    }};
}

/// Calls an MPI function whose failure cannot be recovered from. It panics, which aborts the job.
macro_rules! call {
    ($($call:tt)+) => {
        $crate::transport::mpi::attempt!($($call)+).unwrap_or_else(|error| panic!("{error}"))
    };
}

/// Reads one of the library's constants, which the `mpi` crate exports as C statics.
macro_rules! constant {
    ($name:ident) => {
        // SAFETY: these statics are initialised before `main` and never written afterwards.
        unsafe { mpi::ffi::$name }
    };
}
use attempt;
use call;
use constant;

/// An MPI handle type, which is an integer in some libraries and a pointer in others. `blank` gives
/// a placeholder for MPI to overwrite.
trait Handle: Sized {
    fn blank() -> Self {
        // SAFETY: every implementor is an integer or a raw pointer, and all-zero bits are a valid
        // value of both.
        unsafe { mem::zeroed() }
    }
}
impl Handle for ffi::MPI_Comm {}
impl Handle for ffi::MPI_Datatype {}
impl Handle for ffi::MPI_Group {}
impl Handle for ffi::MPI_Info {}
impl Handle for ffi::MPI_Request {}
impl Handle for ffi::MPI_Win {}

fn int(number: usize) -> c_int {
    c_int::try_from(number).expect("a count that MPI can hold")
}

fn text(buffer: &[u8]) -> String {
    let text = CStr::from_bytes_until_nul(buffer).unwrap_or_default();
    text.to_string_lossy().trim().to_owned()
}

fn explain(status: c_int) -> String {
    let (mut buffer, mut length) = (vec![0_u8; ffi::MPI_MAX_ERROR_STRING as usize + 1], 0);
    // SAFETY: the buffer has room for `MPI_MAX_ERROR_STRING` bytes, as the standard requires.
    unsafe { ffi::MPI_Error_string(status, buffer.as_mut_ptr().cast(), &mut length) };
    text(&buffer).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Panics unless `status`, from a function that was looked up at run time, is success.
fn check(function: &str, status: c_int) {
    assert!(status == 0, "{function} failed: {}", explain(status));
}

/// Keeps MPI initialised, until dropping it calls `MPI_Finalize`. As in an application, `start` calls
/// `MPI_Init_thread` only if it wants threads, and otherwise `MPI_Init`.
pub struct Session {
    pub threads_granted: Threads,
}

impl Session {
    pub fn start(threads: Threads) -> Self {
        static STARTED: AtomicBool = AtomicBool::new(false);
        assert!(!STARTED.swap(true, Ordering::Relaxed), "MPI can be initialised only once");
        RUNNING.set(true);
        let levels = [
            constant!(RSMPI_THREAD_SINGLE),
            constant!(RSMPI_THREAD_FUNNELED),
            constant!(RSMPI_THREAD_SERIALIZED),
            constant!(RSMPI_THREAD_MULTIPLE),
        ];
        let (asked, mut granted) = (levels[threads as usize], 0);
        // SAFETY: the standard allows null for `argc` and `argv`, `granted` is a live local, and
        // the assertion above ensures that MPI is initialised only once.
        unsafe {
            if threads == Threads::Single {
                call!(MPI_Init(ptr::null_mut(), ptr::null_mut()));
                call!(MPI_Query_thread(&mut granted));
            } else {
                call!(MPI_Init_thread(ptr::null_mut(), ptr::null_mut(), asked, &mut granted));
            }
        }

        // A panic must abort the whole job. A rank that unwound would drop its session, and wait
        // for ever in `MPI_Finalize` for the other ranks.
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            report(panic);
            abort();
        }));
        let level = levels.iter().position(|&level| level == granted);
        Self { threads_granted: Threads::ALL[level.unwrap_or(0)] }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // SAFETY: this session initialised MPI. Once `RUNNING` is cleared below, `call!` and
        // `attempt!` refuse any further call.
        unsafe { call!(MPI_Finalize()) };
        RUNNING.set(false);
    }
}

/// Ends every rank of the job.
pub fn abort() -> ! {
    // SAFETY: the call takes only a predefined communicator and an exit code, and no pointer to our
    // memory.
    unsafe { ffi::MPI_Abort(ffi::RSMPI_COMM_WORLD, 70) };
    std::process::abort()
}

#[cfg(test)]
mod tests {
    #[test]
    #[should_panic = "outside an MPI session"]
    fn a_communicator_needs_a_running_session() {
        super::Comm::world();
    }
}
