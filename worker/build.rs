//! The `mpi` crate sets no rpath, so a worker would silently load the system's library in place
//! of the one it was built for.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let library = build_probe_mpi::probe().expect("no MPI found; set MPICC to its C wrapper");
    for folder in library.lib_paths {
        // Unlike -Wl, -Xlinker does not split a path at its commas.
        for argument in ["-Xlinker", "-rpath", "-Xlinker", &folder.to_string_lossy()] {
            println!("cargo::rustc-link-arg={argument}");
        }
    }
}
