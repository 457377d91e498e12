//! A second thread that answers messages.

use std::ffi::{c_int, c_void};
use std::rc::Rc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};

use mpi::ffi;

use super::{Comm, Message, RUNNING, call, constant, int};

/// The arguments of a send or a receive.
struct Arguments(*mut c_void, c_int, ffi::MPI_Datatype, c_int, c_int, ffi::MPI_Comm);

// SAFETY: any thread may use MPI's handles under `MPI_THREAD_MULTIPLE`, which `Responder::new`
// checks. The responder keeps the buffer alive until its thread has ended.
unsafe impl Send for Arguments {}

/// Each round calls `start` and then `wait`. In between, the thread receives each question in turn
/// and sends its answer.
pub struct Responder {
    starts: Option<Sender<()>>,
    ends: Receiver<()>,
    thread: Option<JoinHandle<()>>,
    _kept: (Rc<Comm>, Vec<[Message; 2]>),
}

impl Responder {
    pub fn new(comm: &Rc<Comm>, trips: Vec<[Message; 2]>) -> Self {
        let mut level = 0;
        // SAFETY: `level` is a live local.
        unsafe { call!(MPI_Query_thread(&mut level)) };
        assert_eq!(level, constant!(RSMPI_THREAD_MULTIPLE));
        let arguments = |Message { items, peer, tag }: &Message| {
            let (data, count, datatype) = items.raw();
            Arguments(data, count, datatype, int(*peer), *tag, comm.raw)
        };
        let own = Vec::from_iter(trips.iter().map(|trip| trip.each_ref().map(arguments)));
        let ((starts, started), (ended, ends)) = (mpsc::channel(), mpsc::channel());
        let thread = thread::spawn(move || {
            RUNNING.set(true);
            let ignore = constant!(RSMPI_STATUS_IGNORE);
            for () in started {
                for [question, answer] in &own {
                    let Arguments(to, count, datatype, peer, tag, comm) = *question;
                    // SAFETY: `Items` guarantees that the buffer covers its count and datatype.
                    unsafe { call!(MPI_Recv(to, count, datatype, peer, tag, comm, ignore)) };
                    let Arguments(from, count, datatype, peer, tag, comm) = *answer;
                    // SAFETY: as above.
                    unsafe { call!(MPI_Send(from, count, datatype, peer, tag, comm)) };
                }
                ended.send(()).expect("the responder outlives its thread");
            }
        });
        Self { starts: Some(starts), ends, thread: Some(thread), _kept: (Rc::clone(comm), trips) }
    }

    pub fn start(&self) {
        self.starts.iter().for_each(|starts| starts.send(()).expect("the thread is running"));
    }

    pub fn wait(&self) {
        self.ends.recv().expect("the thread is running");
    }
}

impl Drop for Responder {
    fn drop(&mut self) {
        drop(self.starts.take());
        self.thread.take().map(JoinHandle::join);
    }
}
