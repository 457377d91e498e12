//! Implements [`MemorySpace`] for a GPU, on top of either vendor's [`Driver`].

use std::ffi::{CStr, CString, c_void};
use std::os::fd::AsRawFd;
use std::rc::Rc;
use std::{io, ptr};

use halobench_model::protocol::Device;
use halobench_model::{Pages, unavailable};

use super::driver::{Driver, DriverResult, RawGraph, RawHandle};
use super::kernels::Launch;
use super::{DeviceLibrary, kernels};
use crate::memory::buffer::Handle;
use crate::memory::host::Host;
use crate::memory::{
    Allocation, Buffer, Memory, MemorySpace, Move, Pattern, Stream, Sweep, Task, View,
};

/// The least size of an allocation that is shared. Drivers carve smaller allocations out of larger
/// blocks, and IPC would map the whole block.
const IPC_GRANULE: usize = 2 << 20;

/// Panics on a driver error. After a failed launch or copy the GPU context is unusable, so the case
/// cannot go on.
fn or_crash<T>(outcome: DriverResult<T>) -> T {
    outcome.unwrap_or_else(|error| panic!("the GPU failed: {error}"))
}

struct Context {
    driver: Box<dyn Driver>,
    streams: [RawHandle; 2],
    /// The event that the host polls in `sync_polling`.
    event: RawHandle,
    /// The event through which one stream waits for the other in `wait_for_other`.
    stream_event: RawHandle,
    kernels: Vec<RawHandle>,
}

impl Context {
    fn sync(&self, stream: Stream) {
        // SAFETY: `Gpu::new` created this stream with this driver, and it is never destroyed.
        or_crash(unsafe { self.driver.sync(self.streams[stream as usize]) });
    }

    fn launch<Job>(&self, launch: &Launch<Job>, stream: Stream) {
        // SAFETY: the kernel comes from this driver. The job has the layout of the kernel's argument
        // and points into live buffers, and GPU memory is freed only after both streams have been
        // synchronised.
        unsafe { self.queue(self.kernels[launch.kernel], launch.blocks, &launch.job, stream) };
    }

    /// # Safety
    /// `kernel` must come from this driver, and `job` must be a valid argument for it until it has run.
    unsafe fn queue<Job>(&self, kernel: RawHandle, blocks: u32, job: &Job, stream: Stream) {
        let (job, stream) = (ptr::from_ref(job).cast(), self.streams[stream as usize]);
        if blocks > 0 {
            // SAFETY: the stream comes from this driver, and the caller vouches for the rest.
            or_crash(unsafe { self.driver.launch(kernel, blocks, job, size_of::<Job>(), stream) });
        }
    }
}

/// How a range of GPU-visible memory was obtained, which decides how it is released.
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
            return Err(unavailable!("only a rank's own device memory can be shared"));
        };
        // SAFETY: this driver allocated `address`, and it is not freed until `self` is dropped.
        unsafe { self.context.driver.export(address) }.map(Vec::from)
    }
}

impl Drop for GpuMemory {
    fn drop(&mut self) {
        let driver = &self.context.driver;
        [Stream::Data, Stream::Compute].into_iter().for_each(|stream| self.context.sync(stream));
        // SAFETY: the last buffer in this memory is gone, and the synchronisation above has
        // finished all queued work. Each origin is released by the call that matches how it was
        // obtained.
        or_crash(unsafe {
            match &self.origin {
                Origin::Allocated(address) => driver.free(*address),
                Origin::Imported(address) => driver.close_import(*address),
                Origin::Pinned(host) => driver.unpin(host.address()),
            }
        });
    }
}

struct Graph {
    context: Rc<Context>,
    raw: RawGraph,
    /// The task that was captured. It keeps alive the memory and the communicators that the graph uses.
    _work: Task,
}

impl Graph {
    fn launch(&self) {
        let Context { driver, streams, .. } = &*self.context;
        // SAFETY: the graph and the stream come from this driver, and `_work` keeps the graph's memory alive.
        or_crash(unsafe { driver.launch_graph(self.raw, streams[Stream::Data as usize]) });
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        self.context.sync(Stream::Data);
        // SAFETY: the graph comes from this driver, and its last launch has just ended.
        or_crash(unsafe { self.context.driver.destroy_graph(self.raw) });
    }
}

/// One opened GPU, with its compiled kernels and its two streams.
pub struct Gpu {
    device: Device,
    context: Rc<Context>,
    /// Eight bytes of device memory in which the kernel of `first_mismatch` leaves the index of the
    /// first wrong cell.
    mismatch: Buffer,
}

fn buffer(context: &Rc<Context>, origin: Origin, device: u64, bytes: usize) -> Buffer {
    let host = match &origin {
        Origin::Pinned(host) => Some(host.host_address()),
        _ => None,
    };
    let owner = Rc::new(GpuMemory { context: Rc::clone(context), origin });
    // SAFETY: callers pass a range of at least `bytes` that the driver has just allocated, imported
    // or pinned, and it is released only when `owner` is dropped.
    unsafe { Buffer::new(host, Some(device), bytes, owner) }
}

/// Whether the CPU can read device memory at `address`. The test is a `write` system call, which returns an
/// error where a direct read would crash.
fn is_readable(address: u64) -> bool {
    // SAFETY: `write` only reads, and answers an address that it cannot read with an error.
    io::pipe().is_ok_and(
        |(_reader, writer)| unsafe { libc::write(writer.as_raw_fd(), address as _, 1) } == 1,
    )
}

impl Gpu {
    pub(super) fn new(driver: Box<dyn Driver>) -> DriverResult<Self> {
        let module = driver.module(kernels::SOURCE)?;
        // SAFETY: this driver has just loaded `module`, and it is never unloaded.
        let kernel =
            |name| unsafe { driver.kernel(module, &CString::new(name).expect("no NUL in a name")) };
        let kernels = kernels::names().map(kernel).collect::<DriverResult<_>>()?;
        // `Stream::Data` gets the higher priority, so that the exchange's small kernels do not wait
        // behind the large kernel that updates the interior.
        let streams = [driver.stream(true)?, driver.stream(false)?];
        let (event, stream_event, address) =
            (driver.event()?, driver.event()?, driver.allocate(8)?);
        let context = Rc::new(Context { driver, streams, event, stream_event, kernels });
        let mismatch = buffer(&context, Origin::Allocated(address), address, 8);
        let device =
            Device { is_host_readable: is_readable(address), ..context.driver.device().clone() };
        Ok(Self { device, context, mismatch })
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The PIDs of the processes that use this GPU. The list is empty if the driver does not tell.
    pub fn processes(&self) -> Vec<u32> {
        self.context.driver.processes().unwrap_or_default()
    }

    pub fn free_bytes(&self) -> DriverResult<usize> {
        self.context.driver.free_bytes()
    }

    /// The driver's handle of `Stream::Data`, on which a communication library can queue its work.
    pub fn data_stream(&self) -> RawHandle {
        self.context.streams[Stream::Data as usize]
    }

    /// Says what is missing for [`Self::link`], if anything is.
    pub fn can_link(&self) -> DriverResult {
        self.context.driver.can_link()
    }

    /// Builds `source`, which calls into `library`. Returns the module, and its kernels with these `names`.
    pub fn link(
        &self,
        source: &str,
        library: &DeviceLibrary,
        names: &[&CStr],
    ) -> DriverResult<(RawHandle, Vec<RawHandle>)> {
        let module = self.context.driver.linked_module(source, library)?;
        // SAFETY: this driver has just loaded `module`, and it is never unloaded.
        let kernels = names.iter().map(|name| unsafe { self.context.driver.kernel(module, name) });
        Ok((module, kernels.collect::<DriverResult<_>>()?))
    }

    /// Queues a kernel on `Stream::Data`.
    ///
    /// # Safety
    /// `kernel` must come from [`Self::link`], and `job` must be a valid argument for it until it has run.
    pub unsafe fn launch<Job>(&self, kernel: RawHandle, blocks: u32, job: &Job) {
        // SAFETY: the caller makes the same promises.
        unsafe { self.context.queue(kernel, blocks, job, Stream::Data) };
    }

    /// The least index, within its view, of a cell that differs from that view's pattern.
    fn least_mismatch<'a>(
        &self,
        views: impl IntoIterator<Item = (&'a View, Pattern)>,
    ) -> Option<usize> {
        static NONE: [u8; 8] = [u8::MAX; 8];
        // SAFETY: both ranges have eight bytes, and neither is freed before the download below.
        unsafe { self.copy(NONE.as_ptr().cast(), self.mismatch.address(), NONE.len()) };
        for (view, pattern) in views {
            let check = kernels::fill_or_check(view, pattern, Some(&self.mismatch));
            self.context.launch(&check, Stream::Data);
        }
        let found = self.download(&self.mismatch).try_into().expect("eight bytes");
        (found != NONE).then(|| usize::from_ne_bytes(found))
    }

    /// Queues a copy on `Stream::Data`.
    ///
    /// # Safety
    /// Both ranges must be valid for `bytes` bytes, and stay valid for as long as the driver uses
    /// them. That is at most until the stream has been synchronised.
    unsafe fn copy(&self, from: *const c_void, to: *mut c_void, bytes: usize) {
        let stream = self.context.streams[Stream::Data as usize];
        if bytes > 0 {
            // SAFETY: the caller keeps both ranges valid, and the stream comes from this driver.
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
            // We allocate the pages ourselves and register them with the driver, so that they can
            // be huge. MPI copies between processes faster from huge pages than from the normal
            // pages that a driver would allocate.
            let host = Host.allocate_on(bytes.max(1), Memory::Private, pages)?;
            // SAFETY: the range is exactly `host`, which `Origin::Pinned` keeps alive until it has
            // been unpinned.
            let device = unsafe { driver.pin(host.address(), host.bytes()) }?;
            return Ok(buffer(&self.context, Origin::Pinned(host), device, bytes));
        }
        let least = if memory == Memory::Shared { IPC_GRANULE } else { 1 };
        let address = driver.allocate(bytes.max(least))?;
        Ok(buffer(&self.context, Origin::Allocated(address), address, bytes))
    }

    fn import(&self, handle: &Handle) -> DriverResult<Buffer> {
        let token =
            handle.token.as_slice().try_into().map_err(|_| unavailable!("not a GPU's handle"))?;
        let address = self.context.driver.import(token).map_err(|error| {
            unavailable!("cannot map a neighbour's GPU memory ({error}); every rank must see its neighbours' GPUs")
        })?;
        Ok(buffer(&self.context, Origin::Imported(address), address, handle.bytes))
    }

    fn copies(&self, moves: Vec<Move>) -> Task {
        let (context, launches) = (Rc::clone(&self.context), kernels::copies(moves));
        Rc::new(move || launches.iter().for_each(|launch| context.launch(launch, Stream::Data)))
    }

    fn sweep(&self, sweep: Sweep, stream: Stream) -> Task {
        let (context, launches) = (Rc::clone(&self.context), kernels::sweep(&sweep));
        Rc::new(move || launches.iter().for_each(|launch| context.launch(launch, stream)))
    }

    fn transfer(&self, from: &Buffer, to: &Buffer) {
        assert_eq!(from.bytes(), to.bytes());
        // SAFETY: the lengths are equal (asserted above). Device and pinned memory is freed only
        // after the streams have been synchronised, and drivers are done with pageable memory when
        // the call returns.
        unsafe { self.copy(from.address(), to.address(), to.bytes()) };
    }

    fn upload(&self, bytes: &[u8], to: &Buffer) {
        assert_eq!(bytes.len(), to.bytes());
        // SAFETY: the lengths are equal (asserted above), and both ranges stay borrowed until the
        // `sync` below has finished the copy.
        unsafe { self.copy(bytes.as_ptr().cast(), to.address(), bytes.len()) };
        self.sync(Stream::Data);
    }

    fn download(&self, from: &Buffer) -> Vec<u8> {
        let mut bytes = vec![0; from.bytes()];
        // SAFETY: the vector has the buffer's length, and both stay alive until the `sync` below
        // has finished the copy.
        unsafe { self.copy(from.address(), bytes.as_mut_ptr().cast(), bytes.len()) };
        self.sync(Stream::Data);
        bytes
    }

    fn fill(&self, view: &View, pattern: Pattern) {
        self.context.launch(&kernels::fill_or_check(view, pattern, None), Stream::Data);
    }

    fn first_mismatch(&self, view: &View, pattern: Pattern) -> Option<[usize; 3]> {
        let (index, [nx, ny, _]) = (self.least_mismatch([(view, pattern)])?, view.cells());
        Some([index % nx, index / nx % ny, index / (nx * ny)])
    }

    fn all_match(&self, views: &[(View, Pattern)]) -> bool {
        self.least_mismatch(views.iter().map(|(view, pattern)| (view, *pattern))).is_none()
    }

    fn wait_for_other(&self, stream: Stream) {
        let Context { driver, streams, stream_event, .. } = &*self.context;
        // SAFETY: `Gpu::new` created the event and the streams with this driver, and none is ever destroyed.
        unsafe {
            or_crash(driver.record(*stream_event, streams[1 - stream as usize]));
            or_crash(driver.wait(streams[stream as usize], *stream_event));
        }
    }

    fn graph(&self, work: Task) -> DriverResult<Task> {
        let (context, stream) = (Rc::clone(&self.context), self.data_stream());
        // SAFETY: the stream comes from this driver.
        let raw = unsafe {
            context.driver.begin_capture(stream).and_then(|()| {
                work();
                context.driver.end_capture(stream)
            })
        };
        let raw =
            raw.map_err(|error| unavailable!("the GPU's driver cannot record a graph ({error})"))?;
        let graph = Graph { context, raw, _work: work };
        Ok(Rc::new(move || graph.launch()))
    }

    fn sync(&self, stream: Stream) {
        self.context.sync(stream);
    }

    fn sync_polling(&self, poll: &mut dyn FnMut()) {
        let Context { driver, event, .. } = &*self.context;
        // SAFETY: `Gpu::new` created the event and the stream with this driver, and neither is ever destroyed.
        unsafe {
            or_crash(driver.record(*event, self.data_stream()));
            while !or_crash(driver.has_happened(*event)) {
                poll();
            }
        }
    }
}
