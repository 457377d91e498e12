//! Reads facts about this rank's host and processors from `/proc` and `/sys`.

use std::collections::BTreeSet;
use std::fs;

use rustix::process::Pid;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

fn read(path: &str) -> String {
    fs::read_to_string(path).unwrap_or_default().trim().to_owned()
}

/// The value after `name:` in a file such as `/proc/meminfo`.
pub fn entry<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let mut pairs = text.lines().filter_map(|line| line.split_once(':'));
    pairs.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim())
}

pub fn host() -> String {
    read("/proc/sys/kernel/hostname")
}

pub fn kernel() -> String {
    read("/proc/sys/kernel/osrelease")
}

pub fn cpu() -> String {
    let info = read("/proc/cpuinfo");
    let model = entry(&info, "model name").or(entry(&info, "CPU part"));
    model.unwrap_or(std::env::consts::ARCH).to_owned()
}

pub fn microcode() -> String {
    entry(&read("/proc/cpuinfo"), "microcode").unwrap_or_default().to_owned()
}

/// The frequency governor of the first core that this rank may run on.
pub fn governor() -> String {
    let core = cores().pop_first().unwrap_or(0);
    read(&format!("/sys/devices/system/cpu/cpu{core}/cpufreq/scaling_governor"))
}

/// Each RDMA adapter with its firmware.
pub fn adapter_firmware() -> String {
    let names = fs::read_dir("/sys/class/infiniband").into_iter().flatten().flatten();
    let names = BTreeSet::from_iter(names.filter_map(|entry| entry.file_name().into_string().ok()));
    let describe =
        |name| format!("{name} {}", read(&format!("/sys/class/infiniband/{name}/fw_ver")));
    Vec::from_iter(names.into_iter().map(describe)).join(", ")
}

/// The processors that this rank may run on, such as `0-3,8`.
pub fn affinity() -> String {
    let status = read("/proc/self/status");
    entry(&status, "Cpus_allowed_list").unwrap_or_default().to_owned()
}

/// The physical core of a processor, named by its first hardware thread.
pub fn core_of(processor: usize) -> usize {
    let siblings =
        read(&format!("/sys/devices/system/cpu/cpu{processor}/topology/thread_siblings_list"));
    halobench_model::processors(&siblings).next().unwrap_or(processor)
}

pub fn cores_among(processors: impl IntoIterator<Item = usize>) -> BTreeSet<usize> {
    processors.into_iter().map(core_of).collect()
}

/// The physical cores that this rank may run on.
pub fn cores() -> BTreeSet<usize> {
    cores_among(halobench_model::processors(&affinity()))
}

/// The processors that a process may run on. `None` stands for this thread.
pub fn processors_of(process: Option<Pid>) -> BTreeSet<usize> {
    let set = sched_getaffinity(process).unwrap_or_default();
    (0..CpuSet::MAX_CPU).filter(|&processor| set.is_set(processor)).collect()
}

/// The processors of `process` that this rank's cgroup also allows. They are found by binding to them and
/// reading back what the kernel granted.
pub fn usable_processors_of(process: Option<Pid>) -> BTreeSet<usize> {
    let own = processors_of(None);
    bind(None, &processors_of(process));
    let usable = processors_of(None);
    bind(None, &own);
    usable
}

/// Binds a thread, or with `None` this one. It stays as it is if it may use none of `processors`.
pub fn bind(thread: Option<Pid>, processors: &BTreeSet<usize>) {
    let mut set = CpuSet::new();
    processors.iter().for_each(|&processor| set.set(processor));
    let _ = sched_setaffinity(thread, &set);
}

/// Binds all threads of this rank, among them those that a GPU's driver has started.
pub fn move_to(processors: impl Iterator<Item = usize>) {
    let processors = processors.collect();
    let threads = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    for thread in threads.filter_map(|entry| entry.file_name().to_str()?.parse().ok()) {
        bind(Pid::from_raw(thread), &processors);
    }
}

/// The socket that this rank runs in, if it is bound to one.
pub fn socket() -> Option<usize> {
    let socket = |core| {
        read(&format!("/sys/devices/system/cpu/cpu{core}/topology/physical_package_id"))
            .parse()
            .ok()
    };
    let mut sockets = BTreeSet::from_iter(cores().into_iter().map(socket));
    sockets.pop_first().filter(|_| sockets.is_empty())?
}

/// The kernel's settings for transparent huge pages, such as `madvise (shared memory: never)`.
pub fn huge_pages() -> String {
    let [private, shared] = ["enabled", "shmem_enabled"].map(|file| {
        let choices = read(&format!("/sys/kernel/mm/transparent_hugepage/{file}"));
        choices.split(['[', ']']).nth(1).unwrap_or("unavailable").to_owned()
    });
    format!("{private} (shared memory: {shared})")
}

/// The bytes left in `/dev/shm`. A tmpfs with no limit reports no blocks at all.
pub fn shared_memory_free() -> Option<u64> {
    let space = rustix::fs::statvfs("/dev/shm").ok().filter(|space| space.f_blocks > 0)?;
    Some(space.f_bavail * space.f_frsize)
}
