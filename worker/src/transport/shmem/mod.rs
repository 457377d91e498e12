//! NVSHMEM over all ranks: its symmetric heap, its barrier, and the kernel that puts faces. A rank's
//! number is also its number in NVSHMEM. Work is only queued, on the GPU's `Stream::Data`.

mod api;
mod puts;

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::rc::Rc;

pub use api::Installation;
use api::{
    Api, INIT_WITH_UNIQUE_ID, IS_INITIALIZED, InitAttributes, RawModule, RawStream, UniqueId,
};
use halobench_model::{GpuLibrary, Unavailable, human_bytes, unavailable};
pub use puts::{Put, Puts, Tiling};

use super::failure::fail;
use super::mpi::Comm;
use crate::memory::{Allocation, Buffer, Gpu, MemorySpace, RawHandle, Stream};

/// Calls the library, and ends the rank if it reports an error.
macro_rules! call {
    ($api:expr, $function:ident($($argument:expr),*)) => {
        match ($api.$function)($($argument),*) {
            0 => {}
            status => fail(GpuLibrary::Nvshmem, &format!("{}: error {status}", stringify!($function))),
        }
    };
}

pub struct Shmem {
    api: Api,
    gpu: Rc<Gpu>,
    module: RawHandle,
    kernels: Vec<RawHandle>,
    bytes_in_use: Cell<usize>,
    heap_bytes: Cell<usize>,
}

/// Memory in the symmetric heap. All ranks must drop theirs together, and in the same order.
struct SymmetricMemory {
    shmem: Rc<Shmem>,
    address: *mut c_void,
    bytes: usize,
}

impl Allocation for SymmetricMemory {}

impl Drop for SymmetricMemory {
    fn drop(&mut self) {
        let Shmem { api, gpu, bytes_in_use, .. } = &*self.shmem;
        [Stream::Data, Stream::Compute].into_iter().for_each(|stream| gpu.sync(stream));
        bytes_in_use.set(bytes_in_use.get() - self.bytes);
        // SAFETY: the last buffer in this memory is gone, and this rank's work is done. The call
        // begins with a barrier, which waits for the other ranks' puts.
        unsafe { (api.free)(self.address) };
    }
}

impl Shmem {
    /// All ranks must call this, each with the GPU that it has opened last. The error says why the library
    /// cannot start here.
    pub fn start(
        Installation { api, device_library, .. }: Installation,
        comm: &Comm,
        gpu: Rc<Gpu>,
    ) -> Result<Self, Unavailable> {
        let linked = gpu.link(puts::SOURCE, &device_library, &puts::KERNELS);
        let (module, kernels) = match comm.any(linked.is_err()) {
            true => Err(linked
                .err()
                .unwrap_or(unavailable!("NVSHMEM's kernel did not build on some rank"))),
            false => linked,
        }?;
        let id: Option<Vec<u8>> = comm.share(0, || {
            let mut id = UniqueId::new([0; 124]);
            // SAFETY: the output `id` is a live local, with the layout that it announces.
            (unsafe { (api.unique_id)(&mut id) } == 0).then(|| id.internal.into())
        });
        let id = id.ok_or(unavailable!(
            "NVSHMEM cannot start: it finds no network interface; name one in NVSHMEM_BOOTSTRAP_UID_SOCK_IFNAME"
        ))?;
        let (id, mut attributes) =
            (UniqueId::new(id.try_into().expect("a whole id")), InitAttributes::blank());
        // SAFETY: both structs have the layout that they announce, and outlive the initialisation.
        // The module was linked with this library's own archive.
        unsafe {
            call!(
                api,
                set_unique_id(comm.rank() as c_int, comm.size() as c_int, &id, &mut attributes)
            );
            // The initialisation can fail and still return success.
            if (api.init)(INIT_WITH_UNIQUE_ID, &mut attributes) != 0
                || (api.init_status)() < IS_INITIALIZED
            {
                return Err(unavailable!(
                    "NVSHMEM cannot start; without a network that it supports, set NVSHMEM_REMOTE_TRANSPORT=none. NVSHMEM_DEBUG=INFO tells more"
                ));
            }
            call!(api, init_module(RawModule(module.0)));
        }
        Ok(Self { api, gpu, module, kernels, bytes_in_use: Cell::new(0), heap_bytes: Cell::new(0) })
    }

    /// Allocates the most `bytes` that any rank asks for. All ranks must call this.
    pub fn allocate(self: &Rc<Self>, comm: &Comm, bytes: usize) -> Result<Buffer, Unavailable> {
        let bytes = comm.max(bytes.max(1) as f64) as usize;
        // SAFETY: all ranks make this call, with the same size.
        let address = unsafe { (self.api.malloc)(bytes) };
        if comm.any(address.is_null()) && !address.is_null() {
            // Freeing is collective, so the heaps could not be made alike again.
            fail(GpuLibrary::Nvshmem, "its heap has room on this rank, but not on another");
        }
        if address.is_null() {
            return Err(unavailable!(
                "does not fit: NVSHMEM's heap has no room for {}; see NVSHMEM_SYMMETRIC_SIZE",
                human_bytes(bytes as u64)
            ));
        }
        self.bytes_in_use.set(self.bytes_in_use.get() + bytes);
        self.heap_bytes.set(self.heap_bytes.get().max(self.bytes_in_use.get()));
        let owner = Rc::new(SymmetricMemory { shmem: Rc::clone(self), address, bytes });
        // SAFETY: the library has just allocated the range, which is freed only with `owner`.
        Ok(unsafe { Buffer::new(None, Some(address as u64), bytes, owner) })
    }

    /// The bytes that the heap has taken from the GPU and does not use. It never gives any back.
    pub fn spare_bytes(&self) -> usize {
        self.heap_bytes.get() - self.bytes_in_use.get()
    }

    /// Queues a barrier of all ranks, which also completes their earlier puts.
    pub fn barrier(&self) {
        // SAFETY: the stream belongs to the context that the library was started in.
        unsafe { (self.api.barrier)(RawStream(self.gpu.data_stream().0)) };
    }

    pub fn put(&self, puts: &Puts) {
        // SAFETY: `Puts::new` has checked the job's shapes, and its memory is freed only after the
        // streams have been synchronised.
        unsafe { self.gpu.launch(self.kernels[puts.kernel], puts.blocks, &puts.job) };
    }
}

impl Drop for Shmem {
    fn drop(&mut self) {
        // SAFETY: all symmetric memory is gone, because it keeps `self` alive.
        unsafe {
            call!(self.api, finalize_module(RawModule(self.module.0)));
            (self.api.finalize)();
        }
    }
}
