//! A GPU as a memory space, on either driver.

use std::ffi::{CString, c_void};
use std::rc::Rc;

use halobench_model::Pages;
use halobench_model::protocol::Device;

use super::driver::{Driver, DriverResult, RawHandle};
use super::kernels;
use super::kernels::Launch;
use crate::memory::buffer::Handle;
use crate::memory::host::Host;
use crate::memory::{
    Allocation, Buffer, Memory, MemorySpace, Move, Pattern, Stream, Sweep, Task, View,
};

/// Drivers carve smaller allocations out of shared blocks, and IPC would map the whole block.
const IPC_GRANULE: usize = 2 << 20;

/// After a failed launch or copy the context is lost, and the case with it.
fn or_crash<T>(outcome: DriverResult<T>) -> T {
    outcome.unwrap_or_else(|error| panic!("the GPU failed: {error}"))
}

struct Context {
    driver: Box<dyn Driver>,
    streams: [RawHandle; 2],
    kernels: Vec<RawHandle>,
}

impl Context {
    fn sync(&self, stream: Stream) {
        // SAFETY: the driver made this stream.
        or_crash(unsafe { self.driver.sync(self.streams[stream as usize]) });
    }

    fn launch<Job>(&self, launch: &Launch<Job>, stream: Stream) {
        if launch.blocks == 0 {
            return;
        }
        let (kernel, stream) = (self.kernels[launch.kernel], self.streams[stream as usize]);
        let job = (&raw const launch.job).cast();
        // SAFETY: the job is laid out as the kernel's argument and points into live buffers.
        // These wait for the streams before they are freed.
        or_crash(unsafe {
            self.driver.launch(kernel, launch.blocks, job, size_of::<Job>(), stream)
        });
    }
}

enum Origin {
    Allocated(u64),
    Imported(u64),
    Pinned(Buffer),
}

struct GpuMemory {
    context: Rc<Context>,
    origin: Origin,
}

impl Allocation for GpuMemory {
    fn export(&self) -> DriverResult<Vec<u8>> {
        let Origin::Allocated(address) = self.origin else {
            return Err("only a rank's own device memory can be shared".into());
        };
        // SAFETY: the allocation lives as long as `self`.
        unsafe { self.context.driver.export(address) }.map(Vec::from)
    }
}

impl Drop for GpuMemory {
    fn drop(&mut self) {
        let driver = &self.context.driver;
        [Stream::Data, Stream::Compute].into_iter().for_each(|stream| self.context.sync(stream));
        // SAFETY: the last buffer is gone, and no queued work is left to use the memory.
        or_crash(unsafe {
            match &self.origin {
                Origin::Allocated(address) => driver.free(*address),
                Origin::Imported(address) => driver.close_import(*address),
                Origin::Pinned(host) => driver.unpin(host.address()),
            }
        });
    }
}

pub struct Gpu {
    context: Rc<Context>,
    /// Where the checking kernel leaves its finding.
    mismatch: Buffer,
}

fn buffer(context: &Rc<Context>, origin: Origin, device: u64, bytes: usize) -> Buffer {
    let host = match &origin {
        Origin::Pinned(host) => Some(host.host_address()),
        _ => None,
    };
    let owner = Rc::new(GpuMemory { context: Rc::clone(context), origin });
    // SAFETY: the driver has just handed out this range, and only `owner` gives it back.
    unsafe { Buffer::new(host, Some(device), bytes, owner) }
}

impl Gpu {
    pub(super) fn new(driver: Box<dyn Driver>) -> DriverResult<Self> {
        let module = driver.module(kernels::SOURCE)?;
        // SAFETY: the driver has just loaded this module.
        let kernel =
            |name| unsafe { driver.kernel(module, &CString::new(name).expect("no NUL in a name")) };
        let kernels = kernels::names().map(kernel).collect::<DriverResult<_>>()?;
        // The halo's small kernels must not queue behind the interior's large one.
        let streams = [driver.stream(true)?, driver.stream(false)?];
        let address = driver.allocate(8)?;
        let context = Rc::new(Context { driver, streams, kernels });
        let mismatch = buffer(&context, Origin::Allocated(address), address, 8);
        Ok(Self { context, mismatch })
    }

    pub fn device(&self) -> &Device {
        self.context.driver.device()
    }

    /// The processes that the driver knows to use this GPU.
    pub fn processes(&self) -> Vec<u32> {
        self.context.driver.processes().unwrap_or_default()
    }

    pub fn free_bytes(&self) -> DriverResult<usize> {
        self.context.driver.free_bytes()
    }

    /// # Safety
    /// Both ranges must stay valid until the data lane has been synchronised.
    unsafe fn copy(&self, from: *const c_void, to: *mut c_void, bytes: usize) {
        let stream = self.context.streams[Stream::Data as usize];
        if bytes > 0 {
            // SAFETY: the caller's promise.
            or_crash(unsafe { self.context.driver.copy(from, to, bytes, stream) });
        }
    }
}

impl MemorySpace for Gpu {
    fn is_gpu(&self) -> bool {
        true
    }

    fn allocate_on(&self, bytes: usize, memory: Memory, pages: Pages) -> DriverResult<Buffer> {
        let driver = &self.context.driver;
        if memory == Memory::Pinned {
            // Our own huge pages, registered: MPI copies between processes faster from those than
            // from the small pages that a driver hands out.
            let host = Host.allocate_on(bytes.max(1), Memory::Private, pages)?;
            // SAFETY: `Origin::Pinned` keeps the pages until it has unpinned them.
            let device = unsafe { driver.pin(host.address(), host.bytes()) }?;
            return Ok(buffer(&self.context, Origin::Pinned(host), device, bytes));
        }
        let least = if memory == Memory::Shared { IPC_GRANULE } else { 1 };
        let address = driver.allocate(bytes.max(least))?;
        Ok(buffer(&self.context, Origin::Allocated(address), address, bytes))
    }

    fn import(&self, handle: &Handle) -> DriverResult<Buffer> {
        let token = handle.token.as_slice().try_into().map_err(|_| "not a GPU's handle")?;
        let address = self.context.driver.import(token).map_err(|error| {
            format!("cannot map a neighbour's GPU memory ({error}); every rank must see its neighbours' GPUs")
        })?;
        Ok(buffer(&self.context, Origin::Imported(address), address, handle.bytes))
    }

    fn copies(&self, moves: Vec<Move>) -> Task {
        let (context, launches) = (Rc::clone(&self.context), kernels::copies(moves));
        Box::new(move || launches.iter().for_each(|launch| context.launch(launch, Stream::Data)))
    }

    fn sweep(&self, sweep: Sweep, stream: Stream) -> Task {
        let (context, launch) = (Rc::clone(&self.context), kernels::sweep(&sweep));
        Box::new(move || context.launch(&launch, stream))
    }

    fn transfer(&self, from: &Buffer, to: &Buffer) {
        assert_eq!(from.bytes(), to.bytes());
        // SAFETY: device and pinned memory wait for the streams before they are freed, and
        // drivers are done with pageable memory when the call returns.
        unsafe { self.copy(from.address(), to.address(), to.bytes()) };
    }

    fn upload(&self, bytes: &[u8], to: &Buffer) {
        assert_eq!(bytes.len(), to.bytes());
        // SAFETY: both outlive the sync.
        unsafe { self.copy(bytes.as_ptr().cast(), to.address(), bytes.len()) };
        self.sync(Stream::Data);
    }

    fn download(&self, from: &Buffer) -> Vec<u8> {
        let mut bytes = vec![0; from.bytes()];
        // SAFETY: both outlive the sync.
        unsafe { self.copy(from.address(), bytes.as_mut_ptr().cast(), bytes.len()) };
        self.sync(Stream::Data);
        bytes
    }

    fn fill(&self, view: &View, pattern: Pattern) {
        self.context.launch(&kernels::filling(view, pattern, None), Stream::Data);
    }

    fn first_mismatch(&self, view: &View, pattern: Pattern) -> Option<[usize; 3]> {
        self.upload(&u64::MAX.to_ne_bytes(), &self.mismatch);
        let check = kernels::filling(view, pattern, Some(&self.mismatch));
        self.context.launch(&check, Stream::Data);
        let found = self.download(&self.mismatch).try_into().expect("eight bytes");
        let (index, [nx, ny, _]) = (u64::from_ne_bytes(found) as usize, view.cells());
        (index < view.volume()).then(|| [index % nx, index / nx % ny, index / (nx * ny)])
    }

    fn sync(&self, stream: Stream) {
        self.context.sync(stream);
    }
}
