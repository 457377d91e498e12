//! What NCCL and RCCL need on some machines. Without it they still work, but slowly and in silence.

use std::path::Path;
use std::{env, mem};

use halobench_model::GpuLibrary;

use crate::memory::load;

/// Whether the library will find a network plugin. NCCL_NET_PLUGIN names a file, or the end of its name.
fn has_network_plugin(stem: &str) -> bool {
    let names = match env::var("NCCL_NET_PLUGIN") {
        Ok(name) => vec![format!("{stem}-{name}.so"), format!("libnccl-net-{name}.so"), name],
        Err(_) => vec![format!("{stem}.so")],
    };
    let names = Vec::from_iter(names.iter().map(String::as_str));
    // A plugin need not survive being closed.
    load(&names, &["ROCM_PATH"], "/opt/rocm").map(mem::forget).is_ok()
}

/// A sentence for each thing that `library` lacks on this node, whose GPU has this name.
pub fn advice(library: GpuLibrary, gpu: &str) -> Vec<String> {
    let (stem, plugin) = match library {
        GpuLibrary::Rccl => ("librccl-net", "aws-ofi-rccl, or the module rccl-net-plugin"),
        _ => ("libnccl-net", "aws-ofi-nccl"),
    };
    let lacks_plugin = Path::new("/sys/class/cxi").is_dir() && !has_network_plugin(stem);
    let reclaims = gpu.contains("MI300") && env::var_os("HSA_NO_SCRATCH_RECLAIM").is_none();
    let of_plugin = format!(
        "{stem}.so was not found, so it uses TCP sockets between nodes rather than Slingshot; load {plugin}"
    );
    let of_scratch = "some MI300 systems need HSA_NO_SCRATCH_RECLAIM=1 for short messages to be fast; try it in `env`";
    [lacks_plugin.then_some(of_plugin), reclaims.then(|| of_scratch.into())]
        .into_iter()
        .flatten()
        .collect()
}
