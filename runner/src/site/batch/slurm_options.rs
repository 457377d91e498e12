//! Reads what options of `sbatch` and `srun` say about a job's size, and completes that.

use std::env;

use itertools::Itertools;

use super::scheduler::{JobRequest, ask};
use crate::site::nodes::RankShare;

/// The last value of an option, written as `--name=V`, `--name V`, `-xV` or `-x V`.
fn value<'a>(words: &'a [String], long: &str, short: Option<&str>) -> Option<&'a str> {
    words.iter().enumerate().rev().find_map(|(index, word)| {
        let attached = word.strip_prefix(long).and_then(|rest| rest.strip_prefix('='));
        match word == long || Some(word.as_str()) == short {
            true => words.get(index + 1).map(String::as_str),
            false => attached.or_else(|| word.strip_prefix(short?)),
        }
    })
}

fn number(words: &[String], long: &str, short: Option<&str>) -> Option<usize> {
    value(words, long, short)?.parse().ok().filter(|&number| number > 0)
}

/// The number in `4` or `a100:4`, added up over a list of those.
pub(super) fn gpu_count(text: &str) -> usize {
    text.split(',').filter_map(|one| one.rsplit(':').next()?.parse::<usize>().ok()).sum()
}

/// What these options set aside for each task. Zero stands for what they do not mention.
pub fn share_of_task(words: &[String]) -> RankShare {
    RankShare {
        cores: number(words, "--cpus-per-task", Some("-c")).unwrap_or(0),
        gpus: value(words, "--gpus-per-task", None).map_or(0, gpu_count),
    }
}

/// The tasks that fit on every node of the `wanted` partitions, or of the default one. Each line of
/// `listing` has a partition, sockets, cores in each, and resources such as `gpu:a100:4(S:0-1)`.
fn tasks_on_a_node(listing: &str, wanted: Option<&str>, share: RankShare) -> Option<usize> {
    let of_line = |line: &str| {
        let (partition, sockets, cores, resources) = line.split_whitespace().collect_tuple()?;
        let is_wanted = wanted.map_or(partition.ends_with('*'), |names| {
            names.split(',').contains(&partition.trim_end_matches('*'))
        });
        let cores = sockets.parse::<usize>().ok()? * cores.parse::<usize>().ok()?;
        let gpus = resources.split(',').filter(|one| one.starts_with("gpu:"));
        let gpus: usize = gpus.filter_map(|one| one.split('(').next()).map(gpu_count).sum();
        let tasks = (cores / share.cores).min(gpus.checked_div(share.gpus).unwrap_or(usize::MAX));
        (is_wanted && tasks > 0).then_some(tasks)
    };
    listing.lines().filter_map(of_line).min()
}

/// The fewest nodes that hold `tasks`. It is one if Slurm does not tell, so that `sbatch` refuses a job
/// that needs more.
fn fewest_nodes(tasks: usize, cores_per_rank: usize, given: &[String]) -> usize {
    let of_site = share_of_task(given);
    let share = RankShare { cores: of_site.cores.max(cores_per_rank), ..of_site };
    // The variable outranks a script's directives.
    let variable = env::var("SBATCH_PARTITION").ok();
    let partition = variable.as_deref().or(value(given, "--partition", Some("-p")));
    let listing = ask("sinfo", &["--noheader", "--exact", "--format=%P %X %Y %G"]);
    let room = listing.and_then(|listing| tasks_on_a_node(&listing, partition, share));
    room.map_or(1, |room| tasks.div_ceil(room))
}

/// The options that size a job, before the site's own, which are `given`. They name the nodes and the
/// tasks on each: Slurm would otherwise scatter the tasks over whatever is free, differently each night.
pub(super) fn size_options(request: &JobRequest, given: &[String]) -> Vec<String> {
    let tasks = number(given, "--ntasks", Some("-n")).unwrap_or(request.ranks);
    let of_site = number(given, "--ntasks-per-node", None);
    let (count, each) = match (request.nodes, value(given, "--nodes", Some("-N"))) {
        // Whole nodes are requested, because with --overcommit the job would get one core a node.
        (nodes, _) if request.oversubscribe => {
            return vec![format!("--nodes={}", nodes.map_or(1, |own| own.0)), "--exclusive".into()];
        }
        (Some((count, each)), _) => (count, each.max(tasks.div_ceil(count))),
        (None, named) => {
            let count = match named.map(str::parse::<usize>) {
                Some(Ok(count @ 1..)) => count,
                // With a range, the site leaves the choice to Slurm.
                Some(_) => return vec![format!("--ntasks={tasks}")],
                None => of_site.map_or_else(
                    || fewest_nodes(tasks, request.cores_per_rank, given),
                    |each| tasks.div_ceil(each),
                ),
            };
            (count, tasks.div_ceil(count))
        }
    };
    vec![format!("--nodes={count}"), format!("--ntasks-per-node={each}")]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_option_is_read_in_each_of_its_spellings() {
        for line in
            ["--cpus-per-task=8", "--cpus-per-task 8", "-c 2 -c8", "--cpu-bind=none -c 8 -C gpu"]
        {
            let words = Vec::from_iter(line.split(' ').map(String::from));
            assert_eq!(share_of_task(&words).cores, 8, "{line}");
        }
        assert_eq!(share_of_task(&["--gpus-per-task=a100:2".into()]).gpus, 2);
        assert_eq!(number(&["--ntasks-per-node=4".into()], "--ntasks", Some("-n")), None);
    }

    #[test]
    fn the_smallest_node_that_can_serve_decides() {
        let listing =
            "cpu* 2 64 (null)\ncpu* 2 32 (null)\ngpu 1 64 gpu:a100:4(S:0,1),nvme:1\ngpu 1 8 (null)";
        let tasks =
            |wanted, cores, gpus| tasks_on_a_node(listing, wanted, RankShare { cores, gpus });
        assert_eq!([tasks(None, 1, 0), tasks(Some("cpu"), 8, 0)], [Some(64), Some(8)]);
        assert_eq!([tasks(Some("cpu,gpu"), 1, 1), tasks(Some("gpu"), 32, 1)], [Some(4), Some(2)]);
        assert_eq!(tasks(Some("other"), 1, 0), None);
    }
}
