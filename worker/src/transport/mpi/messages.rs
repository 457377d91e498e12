//! Point-to-point messages: blocking, nonblocking and persistent.

use std::rc::Rc;

use mpi::ffi;

use super::comm::{wait, wait_all};
use super::{Comm, Handle, Items, Transport, call, constant, int};

/// One message to send to, or receive from, the rank `peer`.
#[derive(Clone)]
pub struct Message {
    pub items: Items,
    pub peer: usize,
    pub tag: i32,
}

/// Calls one of MPI's sends or receives, which share their first six arguments.
macro_rules! post {
    ($function:ident($message:expr, $comm:expr $(, $last:expr)?)) => {{
        let Message { items, peer, tag } = $message;
        let (data, count, datatype) = items.raw();
        call!($function(data, count, datatype, int(*peer), *tag, $comm.raw $(, $last)?))
    }};
}

impl Comm {
    pub fn send(&self, message: &Message) {
        // SAFETY: `Items` guarantees that its buffer covers its count and datatype, and this
        // blocking send is done with the buffer when it returns.
        unsafe { post!(MPI_Send(message, self)) };
    }

    pub fn receive(&self, message: &Message) {
        let ignore = constant!(RSMPI_STATUS_IGNORE);
        // SAFETY: `Items` guarantees that its buffer covers its count and datatype, and this
        // blocking receive is done with the buffer when it returns.
        unsafe { post!(MPI_Recv(message, self, ignore)) };
    }
}

/// One `MPI_Irecv` and one `MPI_Isend` for each message, then `MPI_Waitall`.
pub struct Nonblocking {
    comm: Rc<Comm>,
    sends: Vec<Message>,
    receives: Vec<Message>,
    pending: Vec<ffi::MPI_Request>,
}

impl Nonblocking {
    pub fn new(comm: &Rc<Comm>, sends: Vec<Message>, receives: Vec<Message>) -> Self {
        let pending = Vec::with_capacity(sends.len() + receives.len());
        Self { comm: Rc::clone(comm), sends, receives, pending }
    }
}

impl Transport for Nonblocking {
    fn expect(&mut self) {
        for message in &self.receives {
            let mut request = Handle::blank();
            // SAFETY: the message's buffer covers its count and datatype. `self.receives` keeps it
            // alive until the request is waited for, at the latest in `drop`.
            unsafe { post!(MPI_Irecv(message, self.comm, &mut request)) };
            self.pending.push(request);
        }
    }

    fn send(&mut self) {
        for message in &self.sends {
            let mut request = Handle::blank();
            // SAFETY: the message's buffer covers its count and datatype. `self.sends` keeps it
            // alive until the request is waited for, at the latest in `drop`.
            unsafe { post!(MPI_Isend(message, self.comm, &mut request)) };
            self.pending.push(request);
        }
    }

    fn wait(&mut self) {
        // SAFETY: `pending` holds only requests that MPI made, for buffers that `self` owns.
        unsafe { wait_all(&mut self.pending) };
        self.pending.clear();
    }
}

impl Drop for Nonblocking {
    /// Completes any pending requests, because a request must not outlive its buffer.
    fn drop(&mut self) {
        self.wait();
    }
}

/// Requests that are made once and started for every exchange.
pub struct Persistent {
    /// The receives, then the sends.
    requests: Vec<ffi::MPI_Request>,
    receives: usize,
    _messages: [Vec<Message>; 2],
}

impl Persistent {
    pub fn new(comm: &Comm, sends: Vec<Message>, receives: Vec<Message>) -> Self {
        let mut requests = vec![Handle::blank(); receives.len() + sends.len()];
        let (incoming, outgoing) = requests.split_at_mut(receives.len());
        for (message, request) in receives.iter().zip(incoming) {
            // SAFETY: the message's buffer covers its count and datatype, and `_messages` keeps it
            // alive until the request is freed.
            unsafe { post!(MPI_Recv_init(message, comm, request)) };
        }
        for (message, request) in sends.iter().zip(outgoing) {
            // SAFETY: the message's buffer covers its count and datatype, and `_messages` keeps it
            // alive until the request is freed.
            unsafe { post!(MPI_Send_init(message, comm, request)) };
        }
        Self { requests, receives: receives.len(), _messages: [sends, receives] }
    }
}

/// # Safety
/// Each must be a persistent request that MPI has made, whose buffers stay alive until it is freed.
pub(super) unsafe fn start_all(requests: &mut [ffi::MPI_Request]) {
    match requests {
        [] => {}
        // SAFETY: the caller vouches for the request.
        [only] => unsafe { call!(MPI_Start(only)) },
        // SAFETY: the count is the slice's length, and the caller vouches for the requests.
        _ => unsafe { call!(MPI_Startall(int(requests.len()), requests.as_mut_ptr())) },
    }
}

impl Transport for Persistent {
    fn expect(&mut self) {
        // SAFETY: `new` made these persistent requests, for buffers that `self` owns.
        unsafe { start_all(&mut self.requests[..self.receives]) };
    }

    fn send(&mut self) {
        // SAFETY: as in `expect`.
        unsafe { start_all(&mut self.requests[self.receives..]) };
    }

    fn wait(&mut self) {
        // SAFETY: `requests` holds only requests that MPI made, for buffers that `self` owns.
        unsafe { wait(&mut self.requests) };
    }
}

impl Drop for Persistent {
    fn drop(&mut self) {
        self.wait();
        // SAFETY: `new` made these persistent requests, and they have just been waited for.
        unsafe { free_all(&mut self.requests) };
    }
}

/// # Safety
/// Each must be a persistent request that MPI has made, and none may be active.
pub(super) unsafe fn free_all(requests: &mut Vec<ffi::MPI_Request>) {
    for mut request in requests.drain(..) {
        // SAFETY: the caller vouches for the request. It is gone from the list, so nothing uses it again.
        unsafe { call!(MPI_Request_free(&mut request)) };
    }
}
