//! Sentences on wrong data, failures, suspects and disturbances.

use halobench_analysis::statistics::SuspectKind;
use halobench_analysis::{Caveat, Conclusions, Diagnosis, Suspect};
use halobench_dataset::Group;
use halobench_model::{Key, Status, Workload};
use itertools::Itertools;

use super::phrases::{FEW, Namer, few, sentence};
use crate::suspects::{ranges, slow_or_distant};
use crate::{Cell, Tone, counted, words};

pub fn wrong_data(
    Conclusions { question, troubled, .. }: &Conclusions,
    namer: &Namer,
) -> Option<Cell> {
    let wrong = troubled.iter().filter(|group| group.status() == Status::Wrong).collect_vec();
    let last = Some(&wrong.last()?.run).filter(|run| run.id != question.latest().id);
    let when = last.map(|run| format!(", last on {}", run.day())).unwrap_or_default();
    let mpis = wrong.iter().map(|group| &group.mpi).unique().join(" and ");
    let cases = wrong.iter().unique_by(|group| group.case_id);
    let count = counted(cases.clone().count(), "case");
    let places = few(cases.map(|group| namer.name(&group.case, Key::Mpi)));
    let text = format!("Wrong data: {mpis} gave corrupted results in {count} ({places}){when}.");
    Some(sentence(format!("{text} Do not rely on {mpis} until that is explained."), Tone::Bad))
}

/// A sentence for each of the commonest reasons why rows of the latest run have one of `statuses`.
pub fn unmeasured(
    Conclusions { question, troubled, .. }: &Conclusions,
    statuses: &[Status],
) -> Vec<Cell> {
    let groups = troubled.iter().filter(|group| group.run.id == question.latest().id);
    let rows = groups.flat_map(|group| group.rows.iter().map(move |row| (&group.mpi, row)));
    let rows = rows.filter(|(_, row)| statuses.contains(&row.status)).unique_by(|(_, row)| row.id);
    let kinds = rows.map(|(mpi, row)| ((row.status, row.cause()), mpi)).into_group_map();
    let others = kinds.len().saturating_sub(FEW - 1);
    let kinds = kinds.into_iter().sorted_by(|a, b| b.1.len().cmp(&a.1.len()).then(a.0.cmp(&b.0)));
    let sentences = (1..FEW).zip(kinds).map(|(number, ((status, cause), mpis))| {
        let (count, mpis) = (counted(mpis.len(), "row"), mpis.iter().unique().join(" and "));
        let more = (number + 1 == FEW && others > 0)
            .then(|| format!(" (and {})", counted(others, "other reason")));
        let (word, tone) = match status {
            Status::Skipped => ("Skipped", Tone::Plain),
            Status::Timeout => ("Timed out", Tone::Bad),
            _ => ("Crashed", Tone::Bad),
        };
        sentence(
            format!("{word}: {count} of {mpis}{}: {cause:.300}", more.unwrap_or_default()),
            tone,
        )
    });
    sentences.collect()
}

pub fn suspects(Diagnosis { suspects, exclude, undecided, pairs, .. }: &Diagnosis) -> Vec<Cell> {
    let say = |Suspect { kind, hosts, ranks, ratio, .. }: &Suspect| {
        let (names, numbers) = (hosts.join(" and "), ranks.iter().join(" and "));
        let what = match (kind, hosts.len()) {
            (SuspectKind::Node, _) => format!("The node {names}"),
            (SuspectKind::Rank, _) => format!("Rank {numbers} on {names}"),
            (SuspectKind::Link, 1) => format!("The link between ranks {numbers} on {names}"),
            (SuspectKind::Link, _) => format!("The link between {names} (ranks {})", ranges(ranks)),
        };
        let text =
            format!("{what} is slow: messages take {ratio:.1} times as long as on others like it.");
        sentence(text, Tone::Bad)
    };
    let mut all = suspects.iter().take(FEW - 1).map(say).collect_vec();
    let (count, among) =
        (counted(suspects.len(), "suspect"), format!("among {} of ranks.", counted(pairs, "pair")));
    if !all.is_empty() {
        let advice = "To keep jobs off these hosts, submit them with --exclude=";
        all.push(Cell::text(format!("{count} {among} {advice}{}", exclude.join(","))));
    } else if *pairs > 1 && undecided.is_empty() {
        all.push(sentence(format!("No node, rank or link stands out {among}"), Tone::Good));
    }
    all.extend(undecided.iter().take(FEW - 1).map(|own| Cell::text(slow_or_distant(own))));
    all
}

/// Says that nothing went wrong, and how far that was checked.
pub fn assurance(Conclusions { question, counts, .. }: &Conclusions) -> Option<Cell> {
    let is_own = |group: &Group| {
        let is_program = group.case.workload() == Some(Workload::Program);
        !is_program && group.planned_case.is_none() && !group.run.is_imported()
    };
    let measured =
        question.latest_groups().iter().filter(|group| group.is_measured()).collect_vec();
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
    counts.is_success().then(|| Cell::text(text))
}

pub fn disturbances(
    Conclusions { question, comparison, sign_offs, .. }: &Conclusions,
) -> Option<Cell> {
    let compared = comparison.iter().map(|own| &own.findings);
    let caveats = compared.flat_map(|all| {
        all.overall.iter().flat_map(|own| &own.caveats).map(move |own| (own, &all.against))
    });
    // A sign-off is of the candidate with its own parameter files, and names them among the causes.
    let caveats = caveats.filter(|own| sign_offs.is_empty() || *own.0 != Caveat::DifferentMcaFiles);
    let is_said = |cause: &&_| {
        caveats.clone().any(|own| matches!(own.0, Caveat::Disturbed(_, said) if said == *cause))
    };
    let own = question.latest_groups().iter().flat_map(|group| group.disturbances().into_keys());
    let others = own.unique().filter(|cause| !is_said(cause)).map(ToString::to_string);
    let causes =
        few(caveats.clone().map(|(own, against)| words::caveat(own, against)).chain(others));
    (!causes.is_empty()).then(|| sentence(format!("Some times may mislead: {causes}."), Tone::Bad))
}
