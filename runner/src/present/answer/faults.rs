//! Sentences on wrong data, failures, suspects and disturbances.

use halobench_model::{Key, Status, Workload};
use halobench_plots::{Cell, Tone};
use halobench_results::statistics::SuspectKind;
use halobench_results::{Diagnosis, Group};
use itertools::Itertools;

use super::phrases::{FEW, Namer, few, sentence};
use crate::output::counted;
use crate::present::findings::Findings;
use crate::present::suspects::ranges;

pub fn wrong_data(findings: &Findings, namer: &Namer) -> Option<Cell> {
    let wrong = findings
        .troubled
        .iter()
        .filter(|group| group.rows.iter().any(|row| row.status == Status::Wrong));
    let wrong = wrong.collect_vec();
    let when = match wrong.last()?.run.id == findings.question.latest().id {
        true => String::new(),
        false => format!(", last on {}", wrong.last()?.run.day()),
    };
    let (mpis, cases) = (
        wrong.iter().map(|group| &group.mpi).unique().join(" and "),
        wrong.iter().unique_by(|group| group.case_id),
    );
    let (count, places) = (
        counted(cases.clone().count(), "case"),
        few(cases.map(|group| namer.name(&group.case, Key::Mpi))),
    );
    Some(sentence(
        format!(
            "Wrong data: {mpis} gave corrupted results in {count} ({places}){when}. Do not rely on {mpis} until that is explained."
        ),
        Tone::Bad,
    ))
}

/// A sentence for each of the commonest reasons why rows of the latest run have one of `statuses`.
pub fn unmeasured(findings: &Findings, statuses: &[Status], most: usize) -> Vec<Cell> {
    let groups =
        findings.troubled.iter().filter(|group| group.run.id == findings.question.latest().id);
    let rows = groups.flat_map(|group| group.rows.iter().map(move |row| (group, row)));
    let rows = rows.filter(|(_, row)| statuses.contains(&row.status));
    // The path of a log differs from launch to launch.
    let cause = |row: &halobench_results::Row| {
        Some(row.reason.as_deref()?.split("; see /").next()?.to_owned())
    };
    let kinds = rows.into_group_map_by(|(_, row)| (row.status, cause(row)));
    let kinds = kinds
        .into_iter()
        .sorted_by(|a, b| b.1.len().cmp(&a.1.len()).then(a.0.cmp(&b.0)))
        .collect_vec();
    kinds
        .iter()
        .enumerate()
        .take(most)
        .map(|(index, ((status, cause), rows))| {
            let (count, mpis) = (
                counted(rows.len(), "row"),
                rows.iter().map(|row| &row.0.mpi).unique().join(" and "),
            );
            let others = kinds.len() - index - 1;
            let more = if index + 1 == most && others > 0 {
                format!(" (and {})", counted(others, "other reason"))
            } else {
                String::new()
            };
            let (word, tone) = match status {
                Status::Skipped => ("Skipped", Tone::Plain),
                Status::Timeout => ("Timed out", Tone::Bad),
                _ => ("Crashed", Tone::Bad),
            };
            sentence(
                format!(
                    "{word}: {count} of {mpis}{more}: {:.300}",
                    cause.as_deref().unwrap_or_default()
                ),
                tone,
            )
        })
        .collect()
}

pub fn suspects(diagnosis: &Diagnosis) -> Vec<Cell> {
    let say = |suspect: &halobench_results::Suspect| {
        let (hosts, ranks) = (suspect.hosts.join(" and "), suspect.ranks.iter().join(" and "));
        let what = match suspect.kind {
            SuspectKind::Node => format!("The node {hosts}"),
            SuspectKind::Rank => format!("Rank {ranks} on {hosts}"),
            SuspectKind::Link if suspect.hosts.len() > 1 => {
                format!("The link between {hosts} (ranks {})", ranges(&suspect.ranks))
            }
            SuspectKind::Link => format!("The link between ranks {ranks} on {hosts}"),
        };
        sentence(
            format!(
                "{what} is slow: messages take {:.1} times as long as on others like it.",
                suspect.ratio
            ),
            Tone::Bad,
        )
    };
    let mut sentences = diagnosis.suspects.iter().take(FEW - 1).map(say).collect_vec();
    let (count, pairs) =
        (counted(diagnosis.suspects.len(), "suspect"), counted(diagnosis.pairs, "pair"));
    sentences.extend(match (sentences.len(), diagnosis.pairs) {
        (0, 0 | 1) => None,
        (0, _) => Some(sentence(
            format!("No node, rank or link stands out among {pairs} of ranks."),
            Tone::Good,
        )),
        _ => Some(Cell::text(format!(
            "{count} among {pairs} of ranks. To keep jobs off these hosts, submit them with --exclude={}",
            diagnosis.exclude.join(",")
        ))),
    });
    sentences
}

/// Says that nothing went wrong, and how far that was checked.
pub fn assurance(findings: &Findings) -> Option<Cell> {
    let counts = &findings.counts;
    let is_own = |group: &Group| {
        group.case.workload() != Some(Workload::Program)
            && group.planned_case.is_none()
            && group.run.version.is_some()
    };
    let measured = findings.question.latest_groups().iter();
    let measured = measured.filter(|group| group.measured().next().is_some()).collect_vec();
    let throughout = measured.iter().filter(|group| group.case.is_verified_throughout()).count();
    let text = match (throughout, measured.len() - throughout) {
        _ if !measured.iter().all(|group| is_own(group)) => {
            "Nothing failed, and no wrong data was reported.".into()
        }
        (1.., 0) => "Nothing failed, and every timed iteration delivered correct data.".into(),
        (0, _) => "Nothing failed. The data was correct before and after the timing, but not every timed iteration was checked.".into(),
        (_, others) => format!(
            "Nothing failed. Every timed iteration delivered correct data at {}; at {others} more, it was checked before and after the timing.",
            counted(throughout, "point")
        ),
    };
    let is_clean = !counts.has_failures()
        && counts.missing == 0
        && counts.count(|status| status == Status::Ok) > 0;
    is_clean.then(|| Cell::text(text))
}

pub fn disturbances(findings: &Findings) -> Option<Cell> {
    let own =
        findings.question.latest_groups().iter().flat_map(|group| group.disturbances().into_keys());
    let of_verdicts = findings
        .comparison
        .iter()
        .flat_map(|own| &own.overall)
        .filter_map(|overall| overall.disturbed.as_deref());
    let of_verdicts = of_verdicts.flat_map(|all| all.split("; ")).collect_vec();
    let others = own.filter(|cause| of_verdicts.iter().all(|known| !known.contains(cause)));
    let causes = few(of_verdicts.iter().copied().chain(others).map(String::from));
    (!causes.is_empty()).then(|| sentence(format!("Some times may mislead: {causes}."), Tone::Bad))
}
