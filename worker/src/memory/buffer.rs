//! A range of host or device memory that keeps its allocation alive.

use std::ffi::c_void;
use std::rc::Rc;
use std::sync::atomic::AtomicU64;

use serde::{Deserialize, Serialize};

/// What another process on the node needs to map an allocation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Handle {
    pub token: Vec<u8>,
    pub bytes: usize,
}

/// Frees its memory when dropped.
pub trait Allocation {
    fn export(&self) -> Result<Vec<u8>, String> {
        Err("this memory cannot be shared".into())
    }
}

#[derive(Clone)]
pub struct Buffer {
    host: Option<*mut u8>,
    device: Option<u64>,
    bytes: usize,
    owner: Rc<dyn Allocation>,
}

impl Buffer {
    /// # Safety
    /// Each address given must be valid for `bytes`, on its side, until `owner` is dropped.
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

    /// The address for MPI and for a driver's copies, which tell the two kinds apart themselves.
    pub fn address(&self) -> *mut c_void {
        match self.host {
            Some(host) => host.cast(),
            None => self.device_address() as *mut c_void,
        }
    }

    /// The handle of the whole allocation.
    pub fn export(&self) -> Result<Handle, String> {
        let (token, bytes) = (self.owner.export()?, self.bytes);
        Ok(Handle { token, bytes })
    }

    /// The first eight bytes, as a counter that other processes may watch.
    pub fn counter(&self) -> &AtomicU64 {
        let address = self.host_address().cast::<u64>();
        assert!(self.bytes >= 8 && address.is_aligned());
        // SAFETY: in bounds and aligned, and an atomic tolerates writers elsewhere.
        unsafe { AtomicU64::from_ptr(address) }
    }
}
