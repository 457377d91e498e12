//! Removes the files that MPI leaves in `/dev/shm` when its launcher is killed. They would hold
//! memory until the node reboots, and a full `/dev/shm` makes later launches slow or fail.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use procfs::process::{FDTarget, MMapPath, all_processes};

/// The prefixes of the segment names that MPI libraries and their transports use.
const PREFIXES: [&str; 10] = [
    "vader_segment.",
    "sm_segment.",
    "osc_sm.",
    "osc_rdma.",
    "open_mpi.",
    "mpich_shar_",
    "Intel_MPI_",
    "ucx_shm_",
    "psm2_shm.",
    "psm3_shm.",
];

/// A snapshot of this user's MPI shared-memory segments on this host.
pub struct Segments(HashSet<PathBuf>);

impl Segments {
    pub fn now() -> Self {
        let files = fs::read_dir("/dev/shm").into_iter().flatten().flatten();
        let own = files.filter(|file| {
            PREFIXES.iter().any(|start| file.file_name().to_string_lossy().starts_with(start))
                && file
                    .metadata()
                    .is_ok_and(|file| file.uid() == rustix::process::geteuid().as_raw())
        });
        Self(own.map(|file| file.path()).collect())
    }

    /// Removes the segments that have appeared since this snapshot. A segment that a live process
    /// uses belongs to another job, and is kept.
    pub fn remove_newer(&self) {
        let mut newer = &Self::now().0 - &self.0;
        for process in all_processes().into_iter().flatten().flatten() {
            if newer.is_empty() {
                return;
            }
            // A process opens a segment and then maps it. Checking in the same order cannot miss a
            // segment that is between the two steps.
            for descriptor in process.fd().into_iter().flatten().flatten() {
                if let FDTarget::Path(path) = descriptor.target {
                    newer.remove(&path);
                }
            }
            for map in process.maps().into_iter().flatten() {
                if let MMapPath::Path(path) = map.pathname {
                    newer.remove(&path);
                }
            }
        }
        newer.iter().for_each(|path| drop(fs::remove_file(path)));
    }
}
