//! The `mpi` crate sets no rpath, so a worker would silently load the system's library in place
//! of the one it was built for.

use std::path::PathBuf;

/// Unlike -Wl, -Xlinker does not split a path at its commas.
fn tell_linker(argument: &str) {
    println!("cargo::rustc-link-arg=-Xlinker");
    println!("cargo::rustc-link-arg={argument}");
}

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-env-changed=HALOBENCH_GTL");
    let library = build_probe_mpi::probe().expect("no MPI found; set MPICC to its C wrapper");
    // Cray MPICH looks for its GPU transport library at run time. The worker calls nothing in it,
    // so the linker must be told to keep it.
    let gtl = std::env::var("HALOBENCH_GTL").ok().filter(|path| !path.is_empty());
    if let Some(gtl) = &gtl {
        ["--push-state", "--no-as-needed", gtl, "--pop-state"].into_iter().for_each(tell_linker);
    }
    let gtl_folder = gtl.and_then(|path| PathBuf::from(path).parent().map(PathBuf::from));
    for folder in library.lib_paths.into_iter().chain(gtl_folder) {
        ["-rpath", &folder.to_string_lossy()].into_iter().for_each(tell_linker);
    }
}
