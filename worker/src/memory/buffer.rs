//! A range of host or device memory that keeps its allocation alive.

use std::ffi::c_void;
use std::rc::Rc;
use std::sync::atomic::AtomicU64;

use serde::{Deserialize, Serialize};

use halobench_model::{Unavailable, unavailable};

/// What another process on the node needs to map an allocation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Handle {
    /// Identifies the allocation: a GPU's IPC handle, or the inode and path of a host memory file.
    pub token: Vec<u8>,
    pub bytes: usize,
}

/// The owner of the memory behind a [`Buffer`]. It frees that memory when it is dropped.
pub trait Allocation {
    /// Returns the token with which another process on the node can map this memory.
    fn export(&self) -> Result<Vec<u8>, Unavailable> {
        Err(unavailable!("this memory cannot be shared"))
    }
}

/// A range of memory with a host address, a device address, or both (for pinned memory). Clones and
/// slices refer to the same memory, which is freed when the last of them is dropped.
#[derive(Clone)]
pub struct Buffer {
    host: Option<*mut u8>,
    device: Option<u64>,
    bytes: usize,
    owner: Rc<dyn Allocation>,
}

impl Buffer {
    /// # Safety
    /// `host`, if given, must be valid on the host for `bytes` bytes until `owner` is dropped. The
    /// same holds for `device` on the GPU.
    pub unsafe fn new(
        host: Option<*mut u8>,
        device: Option<u64>,
        bytes: usize,
        owner: Rc<dyn Allocation>,
    ) -> Self {
        Self { host, device, bytes, owner }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn slice(&self, offset: usize, bytes: usize) -> Self {
        assert!(offset + bytes <= self.bytes, "a slice leaves its buffer");
        Self {
            host: self.host.map(|start| start.wrapping_add(offset)),
            device: self.device.map(|start| start + offset as u64),
            bytes,
            owner: Rc::clone(&self.owner),
        }
    }

    pub fn host_address(&self) -> *mut u8 {
        self.host.expect("the host cannot reach this memory")
    }

    pub fn device_address(&self) -> u64 {
        self.device.expect("the GPU cannot reach this memory")
    }

    /// The host address if there is one, and otherwise the device address. It is meant for MPI and
    /// for a GPU driver's copies, which work out for themselves which kind of address they got.
    pub fn address(&self) -> *mut c_void {
        match self.host {
            Some(host) => host.cast(),
            None => self.device_address() as *mut c_void,
        }
    }

    /// Returns the handle with which another process on the node can map this memory. The handle
    /// always refers to the start of the allocation, so do not call this on a slice.
    pub fn export(&self) -> Result<Handle, Unavailable> {
        let (token, bytes) = (self.owner.export()?, self.bytes);
        Ok(Handle { token, bytes })
    }

    /// The first eight bytes, as a counter that other processes may watch.
    pub fn counter(&self) -> &AtomicU64 {
        let address = self.host_address().cast::<u64>();
        assert!(self.bytes >= 8 && address.is_aligned());
        // SAFETY: the assertion shows that the eight bytes are in bounds and aligned, and `self`
        // keeps them alive. Other processes access a counter only atomically too.
        unsafe { AtomicU64::from_ptr(address) }
    }
}
