//! Checks whether a case fits in the memory that is really available. Trying to allocate would not
//! tell: Linux overcommits memory, and kills the process later when it touches the pages.

use std::fs;
use std::path::Path;

use halobench_model::protocol::Failure;
use halobench_model::{Backend, Case, Unavailable, human_bytes, unavailable};

use super::{World, machine};
use crate::memory::free_spare_memory;

/// The share of free memory that a case may take; the rest is for MPI and page tables.
const USABLE: f64 = 0.95;

/// Skips the case on every rank if it does not fit in the memory of some node or GPU. All ranks
/// must call this.
pub fn check(world: &World, case: &Case) -> Result<(), Failure> {
    let (footprint, is_idle) = (case.footprint(), case.is_idle(world.comm.rank()));
    let on_node = world.node_ranks.iter().filter(|&&rank| !case.is_idle(rank)).count();
    // Every rank must have freed the previous case's memory before any rank reads what is free.
    world.comm.barrier();
    let gpu = (case.backend != Backend::Host)
        .then(|| world.or_skip(world.gpu(case.backend)))
        .transpose()?;
    let is_one_memory = gpu.as_ref().is_some_and(|gpu| gpu.device().is_integrated);
    let host_bytes =
        footprint.host_bytes.saturating_add(if is_one_memory { footprint.device_bytes } else { 0 });
    let on_host = || world.or_skip(fits("memory", host_bytes, on_node, available(Path::new("/"))));
    on_host().or_else(|_| {
        free_spare_memory();
        world.comm.barrier();
        on_host()
    })?;
    let Some(gpu) = gpu else { return Ok(()) };
    let sharers = world.gpu_sharers(&gpu, !is_idle);
    let in_heaps = world.shmem().map_or(0, |shmem| shmem.spare_bytes() * sharers);
    let free = gpu.free_bytes().map(|free| free + in_heaps);
    let on_gpu =
        free.and_then(|free| fits("GPU memory", footprint.device_bytes, sharers, free as u64));
    world.or_skip(on_gpu)
}

fn fits(memory: &str, each: u64, ranks: usize, available: u64) -> Result<(), Unavailable> {
    let needed = each.saturating_mul(ranks as u64);
    if needed as f64 <= available as f64 * USABLE {
        return Ok(());
    }
    let (host, needed, available) = (machine::host(), human_bytes(needed), human_bytes(available));
    Err(unavailable!(
        "does not fit: {host} needs {needed} of {memory} for its ranks, and has {available} available"
    ))
}

/// The bytes that this process can still use: the smallest of the node's `MemAvailable` and the
/// room left in each cgroup that contains the process. `root` is `/`, except in tests.
fn available(root: &Path) -> u64 {
    let read = |path: &Path| fs::read_to_string(path).unwrap_or_default();
    let meminfo = read(&root.join("proc/meminfo"));
    let kibibytes =
        machine::entry(&meminfo, "MemAvailable").map(|text| text.trim_end_matches(" kB"));
    let mut least =
        kibibytes.and_then(|text| text.parse().ok()).map_or(u64::MAX, |n: u64| n * 1024);

    for line in read(&root.join("proc/self/cgroup")).lines() {
        let (mount, [limit, usage, cache], group) = match *line.splitn(3, ':').collect::<Vec<_>>() {
            [_, "", group] => ("", ["memory.max", "memory.current", ""], group),
            [_, "memory", group] => {
                ("memory", ["memory.limit_in_bytes", "memory.usage_in_bytes", "total_"], group)
            }
            _ => continue,
        };
        for group in Path::new(group.trim_start_matches('/')).ancestors() {
            let folder = root.join("sys/fs/cgroup").join(mount).join(group);
            let number = |file| read(&folder.join(file)).trim().parse::<u64>().ok();
            let (Some(limit), Some(usage)) = (number(limit), number(usage)) else {
                continue;
            };
            // The page cache counts as usage, but the kernel reclaims it when memory is needed.
            let statistics = read(&folder.join("memory.stat"));
            let cached = statistics.lines().filter_map(|line| {
                match line.strip_prefix(cache)?.split_once(' ')? {
                    ("active_file" | "inactive_file", bytes) => bytes.parse::<u64>().ok(),
                    _ => None,
                }
            });
            least = least.min(limit.saturating_sub(usage.saturating_sub(cached.sum())));
        }
    }
    least
}

/// Checks that `/dev/shm`, where MPI keeps its RMA windows, has room for the `bytes` of all ranks
/// on the node. If it ran out, a rank would die of a bus error when it first touched its window.
/// A rank that is alone on its node gets ordinary memory. All ranks must call this.
pub fn check_shared_memory(world: &World, bytes: usize) -> Result<(), Failure> {
    let needed = if world.node.size() > 1 { world.node.sum(bytes as f64) as u64 } else { 0 };
    world.or_skip(fits("/dev/shm", needed, 1, machine::shared_memory_free().unwrap_or(u64::MAX)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn available_in(files: &[(&str, &str)]) -> u64 {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in files.iter().chain([&("proc/meminfo", "MemAvailable:  8 kB\n")]) {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        available(root.path())
    }

    #[test]
    fn the_tightest_limit_counts() {
        assert_eq!(available_in(&[]), 8192);
        let version_2 = [
            ("proc/self/cgroup", "0::/job/step\n"),
            ("sys/fs/cgroup/job/step/memory.max", "max\n"),
            ("sys/fs/cgroup/job/step/memory.current", "10\n"),
            ("sys/fs/cgroup/job/memory.max", "5000\n"),
            ("sys/fs/cgroup/job/memory.current", "3000\n"),
            ("sys/fs/cgroup/job/memory.stat", "anon 2000\ninactive_file 600\nactive_file 400\n"),
        ];
        assert_eq!(available_in(&version_2), 3000);
        let version_1 = [
            ("proc/self/cgroup", "5:cpu:/\n4:memory:/hidden/by/container\n"),
            ("sys/fs/cgroup/memory/memory.limit_in_bytes", "4000\n"),
            ("sys/fs/cgroup/memory/memory.usage_in_bytes", "1500\n"),
            ("sys/fs/cgroup/memory/memory.stat", "inactive_file 7\ntotal_inactive_file 500\n"),
        ];
        assert_eq!(available_in(&version_1), 3000);
    }
}
