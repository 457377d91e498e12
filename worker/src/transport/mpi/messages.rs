//! Point-to-point messages: blocking, nonblocking and persistent.

use std::rc::Rc;

use mpi::ffi;

use super::comm::wait_all;
use super::{Comm, Handle, Items, Transport, call, constant, int};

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
        // SAFETY: the buffer holds the message.
        unsafe { post!(MPI_Send(message, self)) };
    }

    pub fn receive(&self, message: &Message) {
        let ignore = constant!(RSMPI_STATUS_IGNORE);
        // SAFETY: the buffer holds the message.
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
            // SAFETY: the buffer holds the message, and lives until the request has been waited for.
            unsafe { post!(MPI_Irecv(message, self.comm, &mut request)) };
            self.pending.push(request);
        }
    }

    fn send(&mut self) {
        for message in &self.sends {
            let mut request = Handle::blank();
            // SAFETY: the buffer holds the message, and lives until the request has been waited for.
            unsafe { post!(MPI_Isend(message, self.comm, &mut request)) };
            self.pending.push(request);
        }
    }

    fn wait(&mut self) {
        wait_all(&mut self.pending);
        self.pending.clear();
    }
}

impl Drop for Nonblocking {
    /// A request must not outlive its buffer.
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
            // SAFETY: the buffer holds the message, and is kept until the request is freed.
            unsafe { post!(MPI_Recv_init(message, comm, request)) };
        }
        for (message, request) in sends.iter().zip(outgoing) {
            // SAFETY: the buffer holds the message, and is kept until the request is freed.
            unsafe { post!(MPI_Send_init(message, comm, request)) };
        }
        Self { requests, receives: receives.len(), _messages: [sends, receives] }
    }
}

fn start_all(requests: &mut [ffi::MPI_Request]) {
    if !requests.is_empty() {
        // SAFETY: every request was made by MPI, and its buffer is alive.
        unsafe { call!(MPI_Startall(int(requests.len()), requests.as_mut_ptr())) };
    }
}

impl Transport for Persistent {
    fn expect(&mut self) {
        start_all(&mut self.requests[..self.receives]);
    }

    fn send(&mut self) {
        start_all(&mut self.requests[self.receives..]);
    }

    fn wait(&mut self) {
        wait_all(&mut self.requests);
    }
}

impl Drop for Persistent {
    fn drop(&mut self) {
        self.wait();
        for request in &mut self.requests {
            // SAFETY: this is the one owner of the handle, and it is not used again.
            unsafe { call!(MPI_Request_free(request)) };
        }
    }
}
