//! Lists the processes that use a GPU, through NVML for NVIDIA and through sysfs for AMD. The
//! result is `None` where the driver does not provide the list.

use std::ffi::{CString, c_char, c_uint, c_void};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{fs, ptr};

use super::libraries::{api, load};

/// `nvmlProcessInfo_t`, as the `_v3` call fills it.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct NvmlProcess {
    pub process: c_uint,
    memory: u64,
    instances: [c_uint; 2],
}

api! { Nvml {
    init = "nvmlInit_v2"();
    device = "nvmlDeviceGetHandleByUUID"(*const c_char, *mut *mut c_void);
    processes = "nvmlDeviceGetComputeRunningProcesses_v3"(*mut c_void, *mut c_uint, *mut NvmlProcess);
} }

/// NVIDIA's management library, which is installed with the driver. It is `None` if it cannot be
/// loaded or initialised.
static NVML: LazyLock<Option<Nvml>> = LazyLock::new(|| {
    let library = load(&["libnvidia-ml.so.1"], &["CUDA_HOME"], "/usr/local/cuda").ok()?;
    // SAFETY: `nvmlInit_v2` takes no arguments.
    Nvml::bind(library, str::to_owned).ok().filter(|nvml| unsafe { (nvml.init)() } == 0)
});

/// The PIDs of the compute processes on an NVIDIA GPU. `uuid` is its UUID as 32 hexadecimal digits.
pub fn of_nvidia(uuid: &str) -> Option<Vec<u32>> {
    let groups = [0..8, 8..12, 12..16, 16..20, 20..32].map(|digits| &uuid[digits]);
    let (nvml, name) = (NVML.as_ref()?, CString::new(format!("GPU-{}", groups.join("-"))).ok()?);
    let (mut device, mut list) = (ptr::null_mut(), [NvmlProcess::default(); 256]);
    let mut count = list.len() as c_uint;
    // SAFETY: `name` is a C string, `device` is used only if its lookup succeeded, and `count`
    // tells NVML how many entries `list` has room for.
    let listed = unsafe {
        (nvml.device)(name.as_ptr(), &mut device) == 0
            && (nvml.processes)(device, &mut count, list.as_mut_ptr()) == 0
    };
    listed.then(|| list.iter().take(count as usize).map(|entry| entry.process).collect())
}

/// The processes with a queue on an AMD GPU. `kfd` is the driver's folder in sysfs, and `uuid` is
/// HIP's: the card's `unique_id` as 16 hexadecimal digits.
pub fn of_amd(kfd: &Path, uuid: &[u8]) -> Option<Vec<u32>> {
    let folders = |path: PathBuf| fs::read_dir(path).into_iter().flatten().flatten();
    let read = |path: PathBuf| fs::read_to_string(path).unwrap_or_default().trim().to_owned();
    let unique_id =
        format!("unique_id {}", u64::from_str_radix(str::from_utf8(uuid).ok()?, 16).ok()?);
    let mut nodes = folders(kfd.join("topology/nodes"))
        .filter(|node| read(node.path().join("properties")).lines().any(|line| line == unique_id));
    // If several partitions of a card share this ID, give up: one partition's processes would be blamed on
    // another.
    let node = nodes.next().filter(|_| nodes.next().is_none())?;
    let gpu = read(node.path().join("gpu_id"));
    let users = folders(kfd.join("proc")).filter(|process| {
        folders(process.path().join("queues")).any(|queue| read(queue.path().join("gpuid")) == gpu)
    });
    Some(users.filter_map(|process| process.file_name().to_str()?.parse().ok()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_processes_with_a_queue_on_this_amd_gpu_count() {
        let kfd = tempfile::tempdir().unwrap();
        for (path, text) in [
            ("topology/nodes/1/properties", "simd_count 440\nunique_id 255\n"),
            ("topology/nodes/1/gpu_id", "41\n"),
            ("topology/nodes/2/properties", "unique_id 2550\n"),
            ("topology/nodes/2/gpu_id", "42\n"),
            ("topology/nodes/3/properties", "unique_id 2550\n"),
            ("proc/100/queues/0/gpuid", "41"),
            ("proc/200/queues/0/gpuid", "42"),
        ] {
            let path = kfd.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        assert_eq!(of_amd(kfd.path(), b"00000000000000ff"), Some(vec![100]));
        assert_eq!(of_amd(kfd.path(), &[1; 16]), None);
        assert_eq!(of_amd(kfd.path(), b"00000000000009f6"), None, "two partitions");
    }
}
