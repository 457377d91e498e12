//! Brings each rank of a node together with a GPU, by choosing the GPU or the cores. A GPU's number says nothing about
//! its place: on Frontier and LUMI the first cores are nearest to GPU 4, and on Polaris to GPU 3.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

/// A set of logical processors.
pub type Processors = BTreeSet<usize>;

/// The processors that are local to the card with this PCI address, or none if the kernel does not
/// tell. `root` is `/`, except in tests.
pub fn local_processors(root: &Path, pci_address: &str) -> Processors {
    // The partitions of an MI300 count up the address's last digit, but the kernel lists only the card.
    let card =
        pci_address.rsplit_once('.').map(|(card, _)| format!("{card}.0")).unwrap_or_default();
    let read = |address: &str| {
        let folder = root.join("sys/bus/pci/devices").join(address.to_lowercase());
        fs::read_to_string(folder.join("local_cpulist"))
    };
    halobench_model::processors(
        read(pci_address).or_else(|_| read(&card)).unwrap_or_default().trim(),
    )
    .collect()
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

/// The index of a rank's GPU, and `count` of the `allowed` cores, beside that GPU as long as some are free.
/// Each rank works out the earlier ranks' cores too, so they need not talk. `None` if there are too few cores,
/// or if no GPU is nearer to some of them than to others.
pub fn gpu_and_cores(
    gpus: &[Processors],
    allowed: &Processors,
    local_rank: usize,
    count: usize,
) -> Option<(usize, Processors)> {
    let near = Vec::from_iter(gpus.iter().map(|local| local & allowed));
    near.iter().find(|near| (1..allowed.len()).contains(&near.len()))?;
    let (mut order, mut free) = (Vec::from_iter(0..gpus.len()), allowed.clone());
    order.sort_by_key(|&gpu| near[gpu].is_empty());
    let take = |&gpu: &usize| {
        // GPUs that are local to the same cores each start at a different offset among them, because each
        // group of cores often has its own cache.
        let alike = |among: &[Processors]| among.iter().filter(|own| **own == near[gpu]).count();
        let start = alike(&near[..gpu]) * near[gpu].len() / alike(&near);
        let candidates = near[gpu].iter().skip(start).chain(&near[gpu]).chain(allowed);
        (
            gpu,
            Processors::from_iter(candidates.copied().filter(|core| free.remove(core)).take(count)),
        )
    };
    let earlier_and_own = order.iter().cycle().take(local_rank + 1).map(take);
    earlier_and_own.fold(None, |_, own| Some(own)).filter(|(_, cores)| cores.len() == count)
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
            local_processors(root.path(), &format!("0000:C{index}:00.{}", index % 2))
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
        }
        assert_eq!(assign(&on_cores(5, 1), &polaris), [3, 0, 1, 2, 3]);
        assert_eq!(assign(&on_cores(3, 1), &vec![Processors::new(); 2]), [0, 1, 0]);
    }

    #[test]
    fn each_rank_gets_cores_of_its_own_beside_its_gpu() {
        let domains = ["48-63,112-127", "16-31,80-95", "0-15,64-79", "32-47,96-111"];
        let frontier = gpus(&domains.map(|list| [list; 2]).concat());
        let first_cores = |gpus: &[Processors], allowed: &Processors, ranks: usize, count| {
            let all = (0..ranks).map(|rank| gpu_and_cores(gpus, allowed, rank, count).unwrap());
            Vec::from_iter(all.map(|(gpu, cores)| (gpu, *cores.first().unwrap())))
        };
        // The first core of every eight belongs to the system. This is the map that LUMI's guide gives.
        let allowed = (0..64).filter(|core| core % 8 > 0).collect();
        let lumi = Vec::from_iter([49, 57, 17, 25, 1, 9, 33, 41].into_iter().enumerate());
        assert_eq!(first_cores(&frontier, &allowed, 8, 7), lumi);
        assert_eq!(first_cores(&frontier, &allowed, 9, 2)[8], (0, 51));
        assert_eq!(gpu_and_cores(&frontier, &allowed, 8, 7), None, "no core is left");

        // A job that shares its node has cores beside only some of the GPUs.
        assert_eq!(first_cores(&frontier, &[1, 2, 17].into(), 3, 1), [(2, 17), (3, 1), (4, 2)]);
        assert_eq!(gpu_and_cores(&frontier, &[1, 2].into(), 0, 1), None);
    }
}
