//! Whether `fit` finds Open MPI's eager limit, and follows it.

use crate::{lab, setting, show};

pub fn eager_limit() {
    let (lab, limit) = (lab(), "env.OMPI_MCA_btl_vader_eager_limit");
    let block = format!(
        "workload: p2p, size: {{from: 8, to: 4MiB, times: 2}}, {limit}: [1024, 4096, 16384, 65536]"
    );
    lab.write(
        "suite.yaml",
        format!("{{repeats: {}, sweep: {{{block}}}}}", setting("REPEATS", "5")),
    );
    lab.run("run suite.yaml --mpi openmpi --no-report").exits(0);
    let fitted = lab.run("fit --format json").exits(0).json();
    let line = |curve: &serde_json::Value| {
        let later = curve["segments"].as_array().unwrap().iter().skip(1);
        let starts = later
            .map(|own| format!("|{} (×{:.2})", own["from_bytes"], own["step"].as_f64().unwrap()));
        format!("{}:{}", curve["parameters"][limit].as_str().unwrap(), String::from_iter(starts))
    };
    show(
        "The eager limit, and the bytes at which ranges begin, with their steps",
        fitted["curves"].as_array().unwrap().iter().map(line).collect(),
    );
}
