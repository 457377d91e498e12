//! Gives each rank of a node the nearest GPU that is still free. A GPU's number says nothing about
//! its place: on Frontier and LUMI the first cores are nearest to GPU 4, and on Polaris to GPU 3.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

/// A set of logical processors.
pub type Processors = BTreeSet<usize>;

/// The processors that are local to the card with this PCI address, or none if the kernel does not
/// tell. `root` is `/`, except in tests.
pub fn local_processors(root: &Path, pci_address: &str) -> Processors {
    let path =
        root.join("sys/bus/pci/devices").join(pci_address.to_lowercase()).join("local_cpulist");
    halobench_model::processors(fs::read_to_string(path).unwrap_or_default().trim()).collect()
}

/// The index of each rank's GPU. No GPU gets a second rank while another has none. The ranks that
/// can have a near one choose first, and with no near ones the GPUs are dealt out in their order.
pub fn assign(ranks: &[Processors], gpus: &[Processors]) -> Vec<usize> {
    let (mut loads, mut chosen) = (vec![0; gpus.len()], vec![None; ranks.len()]);
    let fair_share = (ranks.len() / gpus.len()).max(1);
    for only_near in [true, false] {
        for (cores, choice) in ranks.iter().zip(&mut chosen).filter(|(_, choice)| choice.is_none())
        {
            let is_far = |gpu: usize| gpus[gpu].is_disjoint(cores);
            let allowed = (0..gpus.len())
                .filter(|&gpu| !only_near || (!is_far(gpu) && loads[gpu] < fair_share));
            *choice = allowed.min_by_key(|&gpu| (loads[gpu], is_far(gpu)));
            choice.iter().for_each(|&gpu| loads[gpu] += 1);
        }
    }
    chosen.into_iter().flatten().collect()
}

/// The processors that the ranks up to `local_rank` probably have, for a choice that must be made
/// before they can be asked. Launchers place ranks at equal distances from the first core.
pub fn presumed_ranks(own: &Processors, local_rank: usize) -> Vec<Processors> {
    let first = own.first().copied().unwrap_or(0);
    let earlier =
        |rank: usize| own.iter().map(|core| core - first + first * rank / local_rank).collect();
    (0..local_rank).map(earlier).chain([own.clone()]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gpus(cpu_lists: &[&str]) -> Vec<Processors> {
        let root = tempfile::tempdir().unwrap();
        let read = |(index, list): (usize, &&str)| {
            let folder = root.path().join(format!("sys/bus/pci/devices/0000:c{index}:00.0"));
            fs::create_dir_all(&folder).unwrap();
            fs::write(folder.join("local_cpulist"), format!("{list}\n")).unwrap();
            local_processors(root.path(), &format!("0000:C{index}:00.0"))
        };
        cpu_lists.iter().enumerate().map(read).collect()
    }

    fn on_cores(count: usize, distance: usize) -> Vec<Processors> {
        (0..count).map(|rank| [rank * distance].into()).collect()
    }

    #[test]
    fn each_rank_gets_a_near_gpu_of_its_own_where_there_is_one() {
        let domains = ["48-63,112-127", "16-31,80-95", "0-15,64-79", "32-47,96-111"];
        let frontier = gpus(&domains.map(|list| [list; 2]).concat());
        let polaris = gpus(&["24-31,56-63", "16-23,48-55", "8-15,40-47", "0-7,32-39"]);
        for (ranks, gpus, expected) in [
            (on_cores(8, 8), &frontier, &[4, 5, 2, 3, 6, 7, 0, 1][..]),
            (on_cores(8, 1), &frontier, &[4, 5, 0, 1, 2, 3, 6, 7]),
            (on_cores(4, 8), &polaris, &[3, 2, 1, 0]),
            (on_cores(2, 1), &polaris, &[3, 0]),
        ] {
            assert_eq!(assign(&ranks, gpus), expected);
            let early = ranks
                .iter()
                .enumerate()
                .map(|(rank, own)| assign(&presumed_ranks(own, rank), gpus)[rank]);
            assert_eq!(Vec::from_iter(early), expected, "the choice before MPI_Init is the same");
        }
        assert_eq!(assign(&on_cores(5, 1), &polaris), [3, 0, 1, 2, 3]);
        assert_eq!(assign(&on_cores(3, 1), &vec![Processors::new(); 2]), [0, 1, 0]);
    }
}
