//! What an OSU title says about its test. Nothing else tells `osu_bw` from `osu_bibw`.

use std::sync::LazyLock;

use halobench_model::{Op, Workload};
use regex::Regex;

static TITLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^OSU (MPI|[NRX]CCL|OpenSHMEM|UPC\+\+|UPC)([ _-].*?) Test\b(.*)")
        .expect("a valid pattern")
});
/// The accelerator follows the library's name, or in a one-sided test the operation's.
static ACCELERATOR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)-(CUDA MANAGED|CUDA|ROCM|HIP|OPENACC|SYCL|MANAGED)\b")
        .expect("a valid pattern")
});

/// The titles of point-to-point tests, with the `op` that each is stored as. These either match an
/// operation of halobench, or could not be classified from their title alone.
const OPERATIONS: [(&str, &str); 8] = [
    ("Latency", "latency"),
    ("Bandwidth", "bandwidth"),
    ("Bi-Directional Bandwidth", "bibandwidth"),
    ("Multiple Bandwidth / Message Rate", "multi_bandwidth"),
    ("Multi Latency", "multi_latency"),
    ("Multi-threaded Latency", "threaded_latency"),
    ("Multi-process Latency", "forked_latency"),
    ("Partitioned Latency", "partitioned_latency"),
];

pub struct Title {
    pub workload: Workload,
    pub op: String,
    /// The library, if it is not MPI.
    pub method: Option<&'static str>,
    /// In lower case. The buffers of a point-to-point test may still be in host memory.
    pub accelerator: Option<String>,
    pub is_persistent: bool,
}

fn operation(name: &str) -> (Workload, String) {
    if let Some((_, op)) = OPERATIONS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) {
        return (Workload::P2p, (*op).to_owned());
    }
    if name == "Init" {
        return (Workload::Startup, Op::Init.name().into());
    }
    let name = name.to_lowercase().replace("non-blocking ", "i").replace("-to-all", "toall");
    let name = name.replace(" personalized exchange", "").replace("broadcast", "bcast");
    let between_two = ["put", "get", "accumulate", "fetch", "compare", "atomic", "bandwidth"];
    let (workload, name) = match between_two.iter().any(|word| name.contains(word)) {
        true => (Workload::P2p, &*name),
        false => (Workload::Collective, name.trim_end_matches("latency").trim_end()),
    };
    (workload, name.replace(['(', ')'], "").replace([' ', '-'], "_"))
}

impl Title {
    pub fn parse(text: &str) -> Option<Self> {
        // Up to release 4, the titles of one-sided tests say so, before or after `MPI`.
        let text = &text.replace("MPI One Sided MPI_", "MPI_").replace("One Sided MPI_", "MPI_");
        let parts = TITLE.captures(text)?;
        let accelerator = ACCELERATOR.captures(&parts[2]).map(|found| found[1].to_lowercase());
        let name = ACCELERATOR.replace(&parts[2], "").replace(" Persistent", "");
        let (workload, op) = operation(name.trim_start_matches([' ', '_']));
        // The operations of other programming models get names of their own, so that they are never
        // taken for MPI's.
        let (method, op) = match &parts[1] {
            "MPI" => (None, op),
            "OpenSHMEM" => (Some("shmem"), format!("shmem_{op}")),
            "UPC" => (Some("upc"), format!("upc_{op}")),
            "UPC++" => (Some("upcxx"), format!("upcxx_{op}")),
            _ => (Some("nccl"), op),
        };
        let implied =
            [("NCCL", "cuda"), ("RCCL", "rocm")].into_iter().find(|known| known.0 == &parts[1]);
        let accelerator = accelerator.or(implied.map(|known| known.1.into()));
        let is_persistent = text.contains(" Persistent");
        Some(Self { workload, op, method, accelerator, is_persistent })
    }

    pub fn is_bidirectional(&self) -> bool {
        self.op.starts_with("bi") || self.op.contains("bi_directional")
    }
}
