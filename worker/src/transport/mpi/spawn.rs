//! Spawns more ranks, and merges them with their parent into one communicator.

use std::ffi::{CString, c_char, c_int};
use std::ptr;

use mpi::ffi;

use halobench_model::Unavailable;

use super::{Comm, Handle, attempt, call, constant, int};

/// The intercommunicator between a parent and the ranks that it spawned.
pub struct Intercomm {
    link: ffi::MPI_Comm,
    is_child: bool,
}

impl Intercomm {
    /// Spawns ranks that run `command`. Each of `groups` is a host and a number of ranks; for
    /// example `(Some("n1"), 3)` starts three ranks on `n1`. Without a host, MPI chooses where.
    pub fn spawn(
        parent: &Comm,
        command: &[String],
        groups: &[(Option<&str>, usize)],
    ) -> Result<Self, Unavailable> {
        let c_string = |text: &str| CString::new(text).expect("no NUL in a path or host name");
        let words: Vec<CString> = command.iter().map(|word| c_string(word)).collect();
        let pointers = words.iter().map(|word| word.as_ptr().cast_mut());
        let mut argv: Vec<*mut c_char> = pointers.chain([ptr::null_mut()]).collect();
        let mut programs = vec![argv[0]; groups.len()];
        let mut arguments = vec![argv[1..].as_mut_ptr(); groups.len()];
        let counts: Vec<c_int> = groups.iter().map(|group| int(group.1)).collect();
        let mut infos: Vec<ffi::MPI_Info> = vec![Handle::blank(); groups.len()];
        for (info, (host, _)) in infos.iter_mut().zip(groups) {
            // SAFETY: `info` points to an element of `infos`, which receives the new handle.
            unsafe { call!(MPI_Info_create(info)) };
            if let Some(host) = host.map(c_string) {
                // SAFETY: the info object is alive, and both strings end in NUL.
                unsafe { call!(MPI_Info_set(*info, c"host".as_ptr(), host.as_ptr())) };
            }
        }
        let mut statuses = vec![0; groups.iter().map(|group| group.1).sum()];
        let mut link = Handle::blank();
        let spawned = parent.with_errors_returned(|| {
            // SAFETY: the four input lists have an entry for every group, and `statuses` has one
            // for every new rank. The arguments end in a null pointer, and the strings outlive the
            // call.
            unsafe {
                attempt!(MPI_Comm_spawn_multiple(
                    int(groups.len()),
                    programs.as_mut_ptr(),
                    arguments.as_mut_ptr(),
                    counts.as_ptr(),
                    infos.as_ptr(),
                    0,
                    parent.raw,
                    &mut link,
                    statuses.as_mut_ptr()
                ))
            }
        });
        for info in &mut infos {
            // SAFETY: each info object was created above, and is freed once and not used again.
            unsafe { call!(MPI_Info_free(info)) };
        }
        spawned.map(|()| Self { link, is_child: false })
    }

    /// The intercommunicator to this rank's parent, or `None` if this rank was not spawned.
    pub fn of_child() -> Option<Self> {
        let mut link = Handle::blank();
        // SAFETY: the output `link` is a live local.
        unsafe { call!(MPI_Comm_get_parent(&mut link)) };
        (link != constant!(RSMPI_COMM_NULL)).then(|| Self { link, is_child: true })
    }

    /// Merges the parent and its children into one communicator, in which the parent is rank 0. All
    /// of them must call this.
    pub fn merge(&self) -> Comm {
        let mut merged = Handle::blank();
        // SAFETY: `self.link` is valid until `self` is dropped, and `merged` is a live local.
        unsafe { call!(MPI_Intercomm_merge(self.link, c_int::from(self.is_child), &mut merged)) };
        Comm::new(merged, true)
    }
}

impl Drop for Intercomm {
    fn drop(&mut self) {
        // SAFETY: this value alone owns the intercommunicator, and nothing uses it after this drop.
        unsafe { call!(MPI_Comm_disconnect(&mut self.link)) };
    }
}
