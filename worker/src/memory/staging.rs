//! Implements the `route` key: whether MPI gets a GPU's buffer itself, or a copy staged in host
//! memory.

use std::collections::BTreeMap;
use std::rc::Rc;

use halobench_model::protocol::{Awareness, Failure};
use halobench_model::{Backend, Case, Method, Route, Unavailable};

use super::host::Host;
use super::{Buffer, Memory, MemorySpace, Stream};

/// Resolves the route that a case really takes. On the host backend MPI uses the buffers where they
/// are, which counts as `Aware`, and so does a GPU library. A case that needs a GPU-aware MPI is skipped without one.
pub fn route_of(case: &Case, awareness: &BTreeMap<Backend, Awareness>) -> Result<Route, Failure> {
    let known = awareness.get(&case.backend);
    let aware = known.is_some_and(|known| known.aware);
    let cannot_stage = case.cannot_stage();
    match case.route {
        _ if case.backend == Backend::Host || case.gpu_library().is_some() => Ok(Route::Aware),
        // An MPI that sends from device memory may still lack RMA windows on it, so `put` is staged
        // by default.
        Route::Auto if aware && case.method != Method::Put => Ok(Route::Aware),
        Route::Auto if !cannot_stage => Ok(Route::Staged),
        Route::Auto | Route::Aware if !aware => Err(Failure::skipped(format!(
            "this MPI is not GPU-aware for {}: {}",
            case.backend,
            known.map_or("it was not tried", |known| &known.evidence)
        ))),
        route => Ok(route),
    }
}

/// A message buffer, with the host copy of it that MPI uses if the route needs one. If it needs
/// none, `local` and `wire` are the same memory, and `push`, `pull` and `settle` do nothing.
#[derive(Clone)]
pub struct StagingBuffer {
    space: Rc<dyn MemorySpace>,
    /// The buffer that the memory space reads and writes.
    pub local: Buffer,
    /// The buffer that is passed to MPI.
    pub wire: Buffer,
}

impl StagingBuffer {
    /// Wraps `local`, a buffer in the space's own memory. On the `staged` and `pageable` routes
    /// this allocates a host buffer of the same size for MPI to use.
    pub fn around(
        space: &Rc<dyn MemorySpace>,
        local: Buffer,
        route: Route,
    ) -> Result<Self, Unavailable> {
        let bytes = local.bytes();
        let wire = match route {
            Route::Staged => space.allocate(bytes, Memory::Pinned)?,
            Route::Pageable => Host.allocate(bytes, Memory::Private)?,
            Route::Aware | Route::Auto => local.clone(),
        };
        Ok(Self { space: Rc::clone(space), local, wire })
    }

    /// Allocates a buffer for packed faces. On the `staged` route, kernels pack directly into
    /// pinned host memory and unpack from it, so no second buffer or copy is needed.
    pub fn for_packing(
        space: &Rc<dyn MemorySpace>,
        bytes: usize,
        route: Route,
    ) -> Result<Self, Unavailable> {
        match route {
            Route::Staged => Ok(Self::single(space, space.allocate(bytes, Memory::Pinned)?)),
            _ => Self::around(space, space.allocate(bytes, Memory::Private)?, route),
        }
    }

    /// Uses `buffer` as both `local` and `wire`.
    pub fn single(space: &Rc<dyn MemorySpace>, buffer: Buffer) -> Self {
        Self { space: Rc::clone(space), local: buffer.clone(), wire: buffer }
    }

    pub fn slice(&self, offset: usize, bytes: usize) -> Self {
        Self {
            space: Rc::clone(&self.space),
            local: self.local.slice(offset, bytes),
            wire: self.wire.slice(offset, bytes),
        }
    }

    pub fn is_single(&self) -> bool {
        self.local.address() == self.wire.address()
    }

    /// Queues the copy from `local` to `wire`, before a send.
    pub fn push(&self) {
        if !self.is_single() {
            self.space.transfer(&self.local, &self.wire);
        }
    }

    /// Queues the copy from `wire` to `local`, after a receive.
    pub fn pull(&self) {
        if !self.is_single() {
            self.space.transfer(&self.wire, &self.local);
        }
    }

    /// Waits for the copies that `push` and `pull` have queued, if this buffer makes any.
    pub fn settle(&self) {
        if !self.is_single() {
            self.space.sync(Stream::Data);
        }
    }
}
