//! Allocates the memory that an application would own itself: fields and message buffers. It is put
//! on the kind of pages (normal or huge) that the case asks for, and after the measurement the
//! kernel is asked which kind it really granted.

use std::cell::RefCell;
use std::rc::Rc;

use halobench_model::protocol::Failure;
use halobench_model::{Pages, Unavailable, unavailable};
use procfs::process::{MemoryMap, Process};

use crate::memory::{Buffer, MIN_HUGE_BYTES, Memory, MemorySpace};
use crate::ranks::{World, machine};

/// Memory counts as being on one kind of page if at most this share of it is on the other kind.
/// Some slack is needed because a block from `malloc` seldom begins or ends at a huge page
/// boundary.
const TOLERANCE: f64 = 0.1;

/// The allocator for one case's fields and message buffers. It keeps the large ones, so that
/// [`Self::granted`] can check their pages.
pub struct ApplicationMemory {
    space: Rc<dyn MemorySpace>,
    pages: Pages,
    /// The host buffers that are large enough for a huge page.
    large: RefCell<Vec<Buffer>>,
}

/// Estimates how many bytes of `buffer` lie on huge pages. The kernel reports only a total for each
/// mapping, so the buffer is assumed to have the same share as the mapping around it.
fn huge_bytes(buffer: &Buffer, maps: &[MemoryMap]) -> f64 {
    let start = buffer.address().addr() as u64;
    let end = start + buffer.bytes() as u64;
    let within = |map: &MemoryMap| {
        let count = |name: &str| map.extension.map.get(name).copied().unwrap_or(0) as f64;
        let huge = count("AnonHugePages") + count("ShmemPmdMapped");
        let reserved = count("Private_Hugetlb") + count("Shared_Hugetlb");
        let overlap = end.min(map.address.1).saturating_sub(start.max(map.address.0));
        overlap as f64 * (huge + reserved) / (count("Rss") + reserved).max(1.0)
    };
    maps.iter().map(within).sum()
}

impl ApplicationMemory {
    pub fn new(space: &Rc<dyn MemorySpace>, pages: Pages) -> Self {
        Self { space: Rc::clone(space), pages, large: RefCell::default() }
    }

    pub fn allocate(&self, bytes: usize, memory: Memory) -> Result<Buffer, Unavailable> {
        let buffer = self.space.allocate_on(bytes, memory, self.pages)?;
        if !self.space.is_gpu() && bytes >= MIN_HUGE_BYTES {
            self.large.borrow_mut().push(buffer.clone());
        }
        Ok(buffer)
    }

    /// Allocates a buffer for messages, which on the host begins on a page, as OSU's do. Wherever
    /// `malloc` happened to put it, some CPUs would copy it at half the speed in some launches.
    pub fn allocate_messages(&self, bytes: usize) -> Result<Buffer, Unavailable> {
        const PAGE: usize = 4096;
        if self.space.is_gpu() || self.pages == Pages::Huge {
            return self.allocate(bytes, Memory::Private);
        }
        let block = self.allocate(bytes + PAGE, Memory::Private)?;
        Ok(block.slice(block.address().align_offset(PAGE), bytes))
    }

    /// The share of this rank's large buffers that lies on huge pages, if it has any.
    fn huge_share(&self) -> Option<f64> {
        let large = self.large.borrow();
        large.first()?;
        let maps = Process::myself().and_then(|own| own.smaps()).map_or(Vec::new(), |maps| maps.0);
        let huge: f64 = large.iter().map(|buffer| huge_bytes(buffer, &maps)).sum();
        Some(huge / large.iter().map(Buffer::bytes).sum::<usize>() as f64)
    }

    /// Returns the kind of pages that the ranks got: `normal`, `huge` or `mixed`. A case that asked
    /// for huge pages and did not get them is skipped, since its time would be mislabelled. All
    /// ranks must call this.
    pub fn granted(&self, world: &World) -> Result<&'static str, Failure> {
        let share = self.huge_share();
        let shortfall = share.filter(|&share| share < 1.0 - TOLERANCE);
        world.or_skip(match shortfall {
            Some(share) if self.pages == Pages::Huge => Err(unavailable!(
                "huge pages were not granted: {:.0}% of a rank's data on {} got them, where the kernel's setting is {}",
                100.0 * share,
                machine::host(),
                machine::huge_pages()
            )),
            _ => Ok(()),
        })?;
        let some_huge = world.comm.any(share.is_some_and(|share| share > TOLERANCE));
        Ok(match (some_huge, world.comm.any(shortfall.is_some())) {
            (false, _) => "normal",
            (true, false) => "huge",
            (true, true) => "mixed",
        })
    }
}
