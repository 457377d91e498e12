//! Starting more ranks, and merging with them.

use std::ffi::{CString, c_char, c_int};
use std::ptr;

use mpi::ffi;

use super::{Comm, Handle, attempt, call, constant, int};

/// The link between a parent and the ranks that it spawned.
pub struct Intercomm {
    link: ffi::MPI_Comm,
    is_child: bool,
}

impl Intercomm {
    /// Starts `command` as often as each of `groups` says, on its host if it names one.
    pub fn spawn(
        parent: &Comm,
        command: &[String],
        groups: &[(Option<&str>, usize)],
    ) -> Result<Self, String> {
        let c_string = |text: &str| CString::new(text).expect("no NUL in a path or host name");
        let words: Vec<CString> = command.iter().map(|word| c_string(word)).collect();
        let pointers = words.iter().map(|word| word.as_ptr().cast_mut());
        let mut argv: Vec<*mut c_char> = pointers.chain([ptr::null_mut()]).collect();
        let mut programs = vec![argv[0]; groups.len()];
        let mut arguments = vec![argv[1..].as_mut_ptr(); groups.len()];
        let counts: Vec<c_int> = groups.iter().map(|group| int(group.1)).collect();
        let mut infos: Vec<ffi::MPI_Info> = vec![Handle::blank(); groups.len()];
        for (info, (host, _)) in infos.iter_mut().zip(groups) {
            // SAFETY: the output is a live handle.
            unsafe { call!(MPI_Info_create(info)) };
            if let Some(host) = host.map(c_string) {
                // SAFETY: the info object is alive, and both strings end in NUL.
                unsafe { call!(MPI_Info_set(*info, c"host".as_ptr(), host.as_ptr())) };
            }
        }
        let mut statuses = vec![0; groups.iter().map(|group| group.1).sum()];
        let mut link = Handle::blank();
        let spawned = parent.with_errors_returned(|| {
            // SAFETY: each list has an entry for every group, and the strings outlive the call.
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
            // SAFETY: this is the one owner of the handle, and it is not used again.
            unsafe { call!(MPI_Info_free(info)) };
        }
        spawned.map(|()| Self { link, is_child: false })
    }

    /// The link to the rank that spawned this one.
    pub fn of_child() -> Option<Self> {
        let mut link = Handle::blank();
        // SAFETY: the output is a live handle.
        unsafe { call!(MPI_Comm_get_parent(&mut link)) };
        (link != constant!(RSMPI_COMM_NULL)).then(|| Self { link, is_child: true })
    }

    /// One world, in which the parent is rank 0.
    pub fn merge(&self) -> Comm {
        let mut merged = Handle::blank();
        // SAFETY: the communicator is alive, and the output is a live local.
        unsafe { call!(MPI_Intercomm_merge(self.link, c_int::from(self.is_child), &mut merged)) };
        Comm::new(merged, true)
    }
}

impl Drop for Intercomm {
    fn drop(&mut self) {
        // SAFETY: this is the one owner of the handle, and it is not used again.
        unsafe { call!(MPI_Comm_disconnect(&mut self.link)) };
    }
}
