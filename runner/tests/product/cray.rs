//! Cray MPICH, imitated by Debian's MPICH in Cray's layout and with its modules' variables.

use crate::support::{Lab, MPICH, binary};

const LOADED: &str = "SELECT value FROM provenance WHERE name = 'env MPICH_GTL_LOADED'";

fn cray() -> Lab {
    let lab = Lab::new();
    let root = lab.path("mpich").display().to_string();
    // The real `cc` would link its own libraries into everything, so nothing may be built with it.
    lab.script("craype/cc", "echo \"cc: unknown option $1\" >&2; exit 1");
    lab.library("cc", "gtl.c");
    lab.shell(
        "set -e; mkdir -p mpich/{lib/pkgconfig,lib-abi-mpich} gtl; mv libgtl.c.so gtl/libmpi_gtl_hsa.so
         cp $(pkg-config --path mpich) mpich/lib/pkgconfig
         ln -s $(cc -print-file-name=libmpich.so.12) mpich/lib-abi-mpich/libmpi.so.12",
    )
    .exits(0);
    let modules = format!(
        "export PATH={root}/../craype:$PATH CRAY_MPICH_DIR={root} PE_MPICH_GTL_DIR_amd_gfx90a=-L{root}/../gtl PE_MPICH_GTL_LIBS_amd_gfx90a=-lmpi_gtl_hsa"
    );
    lab.write(
        "cray.yaml",
        format!(
            "mpi:
  host: {{mpicc: cc, launcher: mpirun.mpich, setup: '{modules}'}}
  gpu: {{mpicc: cc, launcher: mpirun.mpich, setup: '{modules} CRAY_ACCEL_TARGET=amd_gfx90a'}}"
        ),
    );
    lab.write("suite.yaml", "{repeats: 1, sweep: {size: 8, iters: 2}}");
    lab
}

#[test]
fn the_accelerator_module_gives_a_worker_of_its_own_that_links_the_gtl() {
    let mut lab = cray();
    lab.set("HALOBENCH_CACHE", lab.path("cache").display());
    lab.run("run suite.yaml --site cray.yaml --mpi gpu --no-report").exits(0);
    assert_eq!(lab.query(LOADED), ["yes"]);
    let built = lab.run("build --site cray.yaml --mpi gpu").exits(0).out;
    let plan = |mpi| {
        lab.run(&format!("plan suite.yaml --site cray.yaml --mpi {mpi} --format json")).exits(0).out
    };
    assert!(plan("gpu").contains(built.trim()) && !plan("host").contains(built.trim()));
}

#[test]
fn a_shipped_worker_serves_cc_and_gets_the_gtl_preloaded() {
    let lab = cray();
    lab.write("plain.yaml", format!("mpi: {{mpich: {{{MPICH}}}}}"));
    let worker = lab.run("build --site plain.yaml").exits(0).out;
    let shipped = "dist/libexec/halobench/mpich/halobench-worker";
    lab.shell(&format!(
        "set -e; install -D {} dist/bin/halobench; install -D {} {shipped}
         patchelf --replace-needed libmpich.so.12 libmpi.so.12 {shipped}",
        binary().display(),
        worker.trim()
    ))
    .exits(0);
    lab.shell("dist/bin/halobench build --site cray.yaml --mpi host").exits(0).prints(shipped);
    lab.shell("dist/bin/halobench run suite.yaml --site cray.yaml --no-report").exits(0);
    assert_eq!(lab.query(&LOADED.replace("value", "mpi")), ["gpu"]);
}
