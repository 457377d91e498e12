//! Tells which rank printed a line, through the labels that launchers can put before each rank's output.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::guard::BRACKETED_LABEL;
use crate::site::Family;

/// A longer line is read as several, so that output with no line breaks cannot fill the memory.
pub const MAX_LINE_BYTES: usize = 1 << 20;

/// A shell's word for the rank that it runs in, under any launcher.
pub const OWN_RANK: &str = "${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-${PMIX_RANK:-${PALS_RANKID:-${SLURM_PROCID:-${FLUX_TASK_RANK:-0}}}}}}";

/// `srun` writes `12: `, and PALS `host 12: `. Both label whole lines only.
static NUMBER_LABEL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(?:[\w.-]+ )? *(\d+): ").expect("a valid pattern"));

/// Where a line came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Rank(u32),
    /// The launcher, or any rank if the output has no labels.
    #[default]
    Unlabelled,
    /// The program's `output` file.
    File,
}

/// Sorts labelled output into each rank's lines. Launchers label each piece as it comes, so the pieces of one
/// line may have other ranks' between them.
#[derive(Default)]
pub struct RankLabels {
    label: Option<&'static Regex>,
    /// Whose a line without a label is.
    usual: Source,
    /// Whether a space follows each label.
    has_space: bool,
    /// The beginning of the current line of each rank and stream.
    unfinished: BTreeMap<(Source, bool), String>,
}

impl RankLabels {
    /// The words before the ranks' command that label its output, and their reader. `library` is the MPI's
    /// version, and `given` are the launcher's arguments from the site file.
    pub fn of(family: Option<Family>, library: &str, given: &[String]) -> (Vec<String>, Self) {
        let release = library
            .strip_prefix("Open MPI v")
            .and_then(|rest| rest.split('.').next()?.parse::<u32>().ok());
        let is_open_mpi_5 = family == Some(Family::OpenMpi) && release >= Some(5);
        let is_given = |option: &str| given.iter().any(|word| word == option);
        let (options, label): (&[&str], &Regex) = match family {
            Some(Family::OpenMpi) if is_open_mpi_5 || is_given("--tag-output") => {
                (&["--tag-output"], &BRACKETED_LABEL)
            }
            // Before release 5, `--tag-output` drops part of a burst of short lines.
            Some(Family::OpenMpi) | None => return Self::by_the_ranks(),
            Some(Family::Mpich | Family::Intel) => {
                (&["-prepend-pattern", "[1,%r]<output>:"], &BRACKETED_LABEL)
            }
            Some(Family::Srun) => (&["--label"], &NUMBER_LABEL),
            Some(Family::Pals) => (&["--label", "--line-buffer"], &NUMBER_LABEL),
        };
        let missing = options.iter().filter(|_| !is_given(options[0]));
        let reader = Self { label: Some(label), has_space: is_open_mpi_5, ..Self::default() };
        (missing.map(|&word| word.to_owned()).collect(), reader)
    }

    /// Has each rank label its own lines, except for rank 0. That one prints the most, and a pipe would make
    /// it buffer its output. `-p` and `--norc` keep bash from reading the user's start-up files.
    fn by_the_ranks() -> (Vec<String>, Self) {
        let script = format!(
            r#"rank={OWN_RANK}; label() {{ LC_ALL=C exec grep -aH --line-buffered --label="[1,$rank]<$1>" ""; }}; [ "$rank" = 0 ] || exec 2> >(label stderr >&2) > >(label stdout); exec "$@""#
        );
        let words = ["bash", "--norc", "-p", "-c", &script, "bash"].map(str::to_owned);
        let usual = Source::Rank(0);
        (words.into(), Self { label: Some(&BRACKETED_LABEL), usual, ..Self::default() })
    }

    /// Takes the output up to one line break, and calls `each` for the lines that are complete with it.
    pub fn read(&mut self, text: &str, mut each: impl FnMut(Source, &str)) {
        let (mut stream, mut start) = ((self.usual, false), 0);
        for found in self.label.iter().flat_map(|label| label.captures_iter(text)) {
            let whole = found.get_match();
            self.unfinished.entry(stream).or_default().push_str(&text[start..whole.start()]);
            stream = (
                found[1].parse().map_or(Source::Unlabelled, Source::Rank),
                whole.as_str().contains("stderr"),
            );
            start =
                whole.end() + usize::from(self.has_space && text[whole.end()..].starts_with(' '));
        }
        let line = self.unfinished.entry(stream).or_default();
        line.push_str(&text[start..]);
        if line.ends_with('\n') || line.len() >= MAX_LINE_BYTES {
            each(stream.0, line);
            line.clear();
        }
    }

    /// Calls `each` for the last lines, which had no line break.
    pub fn finish(self, mut each: impl FnMut(Source, &str)) {
        self.unfinished
            .iter()
            .filter(|own| !own.1.is_empty())
            .for_each(|(stream, line)| each(stream.0, line));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(family: Family, library: &str, output: &str) -> String {
        let (mut labels, mut all) = (RankLabels::of(Some(family), library, &[]).1, String::new());
        let mut each = |source, line: &str| all += &format!("{source:?}={};", line.trim_end());
        output.split_inclusive('\n').for_each(|text| labels.read(text, &mut each));
        labels.finish(each);
        all
    }

    #[test]
    fn the_pieces_of_a_line_are_put_together_again() {
        let mixed =
            "[1,0]<stdout>:t=9[1,1]<stdout>: t=1[1,0]<stderr>:note\n[1,0]<stdout>:00\nwarning\n";
        assert_eq!(
            lines(Family::Mpich, "", mixed),
            "Rank(0)=note;Rank(0)=t=900;Unlabelled=warning;Rank(1)= t=1;"
        );
        assert_eq!(
            lines(Family::OpenMpi, "Open MPI v4.1.4", "t=9[1,1]<stdout>:t=1\n00\n"),
            "Rank(1)=t=1;Rank(0)=t=900;"
        );
        assert_eq!(
            lines(Family::OpenMpi, "Open MPI v5.0.11", "[1,3]<stdout>:  t=1\n"),
            "Rank(3)= t=1;"
        );
        assert_eq!(
            lines(Family::Srun, "", " 3: 1: t=1\n12: t=2\nsrun: error\n"),
            "Rank(3)=1: t=1;Rank(12)=t=2;Unlabelled=srun: error;"
        );
        assert_eq!(lines(Family::Pals, "", "nid001 3: t=1\n"), "Rank(3)=t=1;");
    }
}
