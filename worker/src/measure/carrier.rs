//! Finds what carried a case's bytes, from the kernel's counters around one untimed call. Asking the
//! library would not show a silent fallback.

use std::cell::Cell;
use std::fs;
use std::path::Path;

use halobench_model::{Case, HaloPlan, Method, Patterns, Workload};

use crate::ranks::World;
use crate::transport::sockets;

/// Sums over the ranks.
#[derive(Clone, Copy, Default)]
struct Bytes {
    tcp_within_host: f64,
    tcp_between_hosts: f64,
    /// What the nodes' RDMA adapters have sent, for any process.
    adapters: f64,
}

fn sent_by_adapters(devices: &Path) -> u64 {
    let entries = |folder: &Path| {
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
    };
    let ports = entries(devices).flat_map(|device| entries(&device.join("ports")));
    let counter = |port: &Path, name: &str| {
        fs::read_to_string(port.join(name)).ok()?.trim().parse::<u64>().ok()
    };
    // The standard counter is in words of four bytes. Amazon's adapters have only their own.
    let sent = |port: &Path| {
        counter(port, "counters/port_xmit_data")
            .map(|words| 4 * words)
            .or_else(|| counter(port, "hw_counters/tx_bytes"))
    };
    ports.filter_map(|port| sent(&port)).sum()
}

/// Names the transports that carried the bytes, such as `shm+tcp`, or gives `None` if the counters do not
/// explain them. `within` and `between` say whether the case sends within a node and between nodes. A
/// transport counts if it carried at least `least` bytes, which rules out a large message's handshake.
fn name(bytes: Bytes, least: f64, [within, between]: [bool; 2]) -> Option<String> {
    let [near, far, adapters] =
        [bytes.tcp_within_host, bytes.tcp_between_hosts, bytes.adapters].map(|own| own >= least);
    // The adapters also count what TCP sends through them.
    let rdma = between && !near && !far && adapters;
    let is_unexplained = if between { !(near || far || rdma) } else { adapters && !near && !far };
    let ways =
        [("shm", within && !near && (between || !far)), ("tcp", near || far), ("rdma", rdma)];
    let names = Vec::from_iter(ways.into_iter().filter(|way| way.1).map(|way| way.0));
    (!is_unexplained && (within || between)).then(|| names.join("+"))
}

/// Gathers the evidence for one case. All ranks must call its methods together.
#[derive(Default)]
pub struct Carrier(Cell<Option<Bytes>>);

impl Carrier {
    /// Runs `call`, which is complete on all ranks once it has returned on all.
    pub fn observe(&self, world: &World, call: impl FnOnce()) {
        let read = || {
            let [near, far] = sockets::bytes_written();
            let adapters = (world.node.rank() == 0)
                .then(|| sent_by_adapters("/sys/class/infiniband".as_ref()));
            [near, far, adapters.unwrap_or(0)].map(|bytes| bytes as f64)
        };
        // The barriers may travel another way than the call does, so their own bytes are subtracted.
        let between_barriers = |call: Box<dyn FnOnce() + '_>| {
            world.comm.barrier();
            call();
            world.comm.barrier();
            read()
        };
        let (start, with, without) =
            (read(), between_barriers(Box::new(call)), between_barriers(Box::new(|| ())));
        let [near, far, adapters] = [0, 1, 2]
            .map(|way| world.comm.sum((with[way] - start[way]) - (without[way] - with[way])));
        let earlier = self.0.get().unwrap_or_default();
        self.0.set(Some(Bytes {
            tcp_within_host: earlier.tcp_within_host.max(near),
            tcp_between_hosts: earlier.tcp_between_hosts.max(far),
            adapters: earlier.adapters.max(adapters),
        }));
    }

    /// The value of the column `transport`.
    pub fn transport(&self, world: &World, case: &Case, patterns: &Patterns) -> Option<String> {
        let (bytes, rank) = (self.0.get()?, world.comm.rank());
        let peers: Vec<usize> = match case.workload {
            _ if case.method == Method::Copy => Vec::new(),
            Workload::Halo | Workload::Jacobi => {
                let links =
                    HaloPlan::of(&case.decomposition(), case.axis, rank).links_under(case.method);
                links.iter().map(|link| link.peer).collect()
            }
            Workload::Pattern => {
                let all = patterns[case.messages.get()?].0.iter();
                all.filter(|own| own.from == rank).map(|own| own.to).collect()
            }
            Workload::P2p => case.p2p_peer(rank).into_iter().collect(),
            _ => (0..world.comm.size()).collect(),
        };
        let reaches = |is_near| {
            world
                .comm
                .any(peers.iter().any(|&peer| peer != rank && world.shares_node(peer) == is_near))
        };
        let payload = case.traffic().map_or(case.size.first(), |traffic| traffic.send_bytes);
        name(bytes, (payload as f64 / 4.0).max(1.0), [true, false].map(reaches))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_way_is_named_only_if_it_explains_the_bytes() {
        let named = |[tcp_within_host, tcp_between_hosts, adapters]: [f64; 3], reach| {
            name(Bytes { tcp_within_host, tcp_between_hosts, adapters }, 100.0, reach)
                .unwrap_or_default()
        };
        let (within, between, both) = ([true, false], [false, true], [true, true]);
        assert_eq!(named([40.0, 0.0, 0.0], within), "shm");
        assert_eq!(named([400.0, 0.0, 0.0], within), "tcp");
        assert_eq!(named([0.0, 400.0, 400.0], both), "shm+tcp");
        assert_eq!(named([400.0, 400.0, 0.0], both), "tcp");
        assert_eq!(named([0.0, 40.0, 400.0], both), "shm+rdma");
        assert_eq!(named([0.0, 0.0, 400.0], between), "rdma");
        // A fabric without counters, an adapter that may have looped back, and a lone rank.
        assert_eq!(named([0.0; 3], both), "");
        assert_eq!(named([0.0, 0.0, 400.0], within), "");
        assert_eq!(named([0.0; 3], [false; 2]), "");
    }

    #[test]
    fn the_ports_of_all_adapters_add_up() {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in [
            ("mlx5_0/ports/1/counters/port_xmit_data", "100\n"),
            ("mlx5_1/ports/2/counters/port_xmit_data", "5\n"),
            ("rdmap0s6/ports/1/hw_counters/tx_bytes", "3\n"),
        ] {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        assert_eq!(sent_by_adapters(root.path()), 423);
    }
}
