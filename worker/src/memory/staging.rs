//! How a message gets between a memory space and MPI: the `route` key.

use std::collections::BTreeMap;
use std::rc::Rc;

use halobench_model::protocol::{Awareness, Failure};
use halobench_model::{Backend, Case, Method, Route};

use super::host::Host;
use super::{Buffer, Memory, MemorySpace, Stream};

/// The route that a case really takes. MPI reads host memory where it is, which is `Aware`.
pub fn route_of(case: &Case, awareness: &BTreeMap<Backend, Awareness>) -> Result<Route, Failure> {
    let known = awareness.get(&case.backend);
    let aware = known.is_some_and(|known| known.aware);
    let by_datatype = case.workload.has_field() && case.method == Method::Datatype;
    match case.route {
        _ if case.backend == Backend::Host => Ok(Route::Aware),
        // Windows on device memory are a feature of their own, which no message proves.
        Route::Auto if aware && case.method != Method::Put => Ok(Route::Aware),
        Route::Auto if !by_datatype => Ok(Route::Staged),
        Route::Auto | Route::Aware if !aware => Err(Failure::skipped(format!(
            "this MPI is not GPU-aware for {}: {}",
            case.backend,
            known.map_or("it was not tried", |known| &known.evidence)
        ))),
        route => Ok(route),
    }
}

/// A buffer that the space works on, and the one that MPI sees. They may be the same.
#[derive(Clone)]
pub struct StagingBuffer {
    space: Rc<dyn MemorySpace>,
    pub local: Buffer,
    pub wire: Buffer,
}

impl StagingBuffer {
    /// `local` lies in the space's own memory. Unless MPI takes that, it gets a staging buffer.
    pub fn around(
        space: &Rc<dyn MemorySpace>,
        local: Buffer,
        route: Route,
    ) -> Result<Self, String> {
        let bytes = local.bytes();
        let wire = match route {
            Route::Staged => space.allocate(bytes, Memory::Pinned)?,
            Route::Pageable => Host.allocate(bytes, Memory::Private)?,
            Route::Aware | Route::Auto => local.clone(),
        };
        Ok(Self { space: Rc::clone(space), local, wire })
    }

    /// For packed faces. Kernels reach pinned memory, so staging needs no second copy.
    pub fn for_packing(
        space: &Rc<dyn MemorySpace>,
        bytes: usize,
        route: Route,
    ) -> Result<Self, String> {
        match route {
            Route::Staged => Ok(Self::single(space, space.allocate(bytes, Memory::Pinned)?)),
            _ => Self::around(space, space.allocate(bytes, Memory::Private)?, route),
        }
    }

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

    /// Queues the copy towards MPI.
    pub fn push(&self) {
        if !self.is_single() {
            self.space.transfer(&self.local, &self.wire);
        }
    }

    /// Queues the copy of what MPI received.
    pub fn pull(&self) {
        if !self.is_single() {
            self.space.transfer(&self.wire, &self.local);
        }
    }

    /// Waits for the copies, if this port makes any.
    pub fn settle(&self) {
        if !self.is_single() {
            self.space.sync(Stream::Data);
        }
    }
}
