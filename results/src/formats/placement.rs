//! Reads the numbers of ranks and nodes from a launcher's command line that a job has echoed.

use super::table::parse_count;

const LAUNCHERS: [&str; 7] = ["srun", "flux", "mpirun", "mpiexec", "aprun", "ibrun", "prterun"];
/// With these, `-N` is the number of nodes. With the others it is the ranks on each.
const OF_SCHEDULERS: [&str; 2] = ["srun", "flux"];

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Placement {
    pub ranks: Option<i64>,
    pub nodes: Option<i64>,
}

impl Placement {
    /// `words` end before the program's name, since a program has options of its own.
    pub fn in_command(words: &[&str]) -> Option<Self> {
        let launcher_in = |word: &str| {
            let name = word.rsplit('/').next()?.split('.').next()?;
            LAUNCHERS.into_iter().find(|&known| known == name)
        };
        let (place, launcher) =
            words.iter().enumerate().find_map(|(place, word)| Some((place, launcher_in(word)?)))?;
        let options = &words[place + 1..];
        // A count may be in the option's own word, after `=` or at once, or else in the next word.
        let count = |names: &[&str]| {
            options.iter().enumerate().find_map(|(index, word)| {
                names.iter().filter_map(|name| word.strip_prefix(name)).find_map(
                    |rest| match rest {
                        "" => parse_count(options.get(index + 1)?),
                        _ => parse_count(rest.strip_prefix('=').unwrap_or(rest)),
                    },
                )
            })
        };
        let (capital_n, counts_nodes) = (count(&["-N"]), OF_SCHEDULERS.contains(&launcher));
        let mapped = options
            .iter()
            .find_map(|word| parse_count(word.strip_prefix("ppr:")?.split_once(":node")?.0));
        let each = count(&[
            "--ntasks-per-node",
            "--tasks-per-node",
            "-ppn",
            "--ppn",
            "-npernode",
            "--npernode",
        ]);
        let each = each.or(mapped).or(capital_n.filter(|_| !counts_nodes));
        let nodes = count(&["--nodes"]).or(capital_n.filter(|_| counts_nodes));
        let ranks = count(&["-n", "-np", "--np", "--ntasks"])
            .or(nodes.zip(each).map(|(nodes, each)| nodes * each));
        let filled = ranks.zip(each).map(|(ranks, each)| (ranks + each - 1) / each);
        Some(Self { ranks, nodes: nodes.or(filled) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_launcher_has_its_own_options() {
        for (line, expected) in [
            ("+ srun -N16 -n64", [Some(64), Some(16)]),
            ("$ srun --nodes=2 --ntasks-per-node=4 --mpi=pmix", [Some(8), Some(2)]),
            ("srun -N 2 -n $RANKS", [None, Some(2)]),
            ("/opt/bin/mpirun.openmpi -np 8 --map-by ppr:4:node", [Some(8), Some(2)]),
            ("mpirun -n 8 -N 2", [Some(8), Some(4)]),
            ("nice -n 5 mpiexec -n 3 -ppn 2", [Some(3), Some(2)]),
        ] {
            let found = Placement::in_command(&Vec::from_iter(line.split(' '))).unwrap();
            assert_eq!([found.ranks, found.nodes], expected, "{line}");
        }
    }
}
