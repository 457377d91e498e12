//! A run's conclusions in plain sentences, the most important first. They end `run`, and open the
//! report.

use halobench_model::{Key, Parameters, Status, TIME_US, Workload};
use halobench_plots::{Cell, Tone, significant};
use halobench_results::statistics::{Cause, Judgement, SuspectKind, Verdict};
use halobench_results::{Check, Comparison, Diagnosis, Group, Overall, Ranking};
use itertools::Itertools;

use super::cells::{KeyColumns, described, side_name};
use super::findings::Findings;
use super::verdicts::tone;
use super::{checks, ranking, results};
use crate::output::counted;

/// The most sentences of one kind, and the most names in one sentence.
const FEW: usize = 3;

fn sentence(text: String, tone: Tone) -> Cell {
    Cell::text(text).toned(tone)
}

fn few(names: impl Iterator<Item = String>) -> String {
    let names = names.unique().collect_vec();
    let more = names.len().checked_sub(FEW + 1).map(|more| format!("and {} more", more + 1));
    names.into_iter().take(FEW).chain(more).join("; ")
}

fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

/// Such as `23% longer (18% to 29%)` or `40% less time (35% to 44%)`.
fn amount(judgement: &Judgement) -> String {
    let (ratio, ends) = (judgement.ratio.unwrap_or(1.0), judgement.low.zip(judgement.high));
    let (main, interval) = match ends {
        _ if ratio >= 2.0 => (
            format!("{ratio:.1} times as long"),
            ends.map(|(low, high)| format!("{low:.1} to {high:.1}")),
        ),
        Some((low, high)) if low >= 1.0 => (
            format!("{} longer", percent(ratio - 1.0)),
            Some(format!("{} to {}", percent(low - 1.0), percent(high - 1.0))),
        ),
        Some((low, high)) if high <= 1.0 => (
            format!("{} less time", percent(1.0 - ratio)),
            Some(format!("{} to {}", percent(1.0 - high), percent(1.0 - low))),
        ),
        _ => (
            format!("{ratio:.2} times as long"),
            ends.map(|(low, high)| format!("{low:.2} to {high:.2}")),
        ),
    };
    main + &interval.map(|text| format!(" ({text})")).unwrap_or_default()
}

/// Names points by the keys that tell those of a whole run apart.
struct Namer(Vec<Key>);

impl Namer {
    fn name(&self, point: &Parameters, but: Key) -> String {
        let name = described(&point.without(&[but]), &self.0);
        if name.is_empty() { point.subject() } else { name }
    }
}

fn wrong_data(findings: &Findings, namer: &Namer) -> Option<Cell> {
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
            "Wrong data: {mpis} gave corrupted results in {count} ({places}){when}. Do not rely on it until that is explained."
        ),
        Tone::Bad,
    ))
}

/// A sentence for each of the commonest reasons why rows of the latest run have one of `statuses`.
fn unmeasured(findings: &Findings, statuses: &[Status], most: usize) -> Vec<Cell> {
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

fn suspects(diagnosis: &Diagnosis) -> Vec<Cell> {
    let say = |suspect: &halobench_results::Suspect| {
        let (hosts, ranks) = (suspect.hosts.join(" and "), suspect.ranks.iter().join(" and "));
        let what = match suspect.kind {
            SuspectKind::Node => format!("The node {hosts}"),
            SuspectKind::Rank => format!("Rank {ranks} on {hosts}"),
            SuspectKind::Link if suspect.hosts.len() > 1 => format!("The link between {hosts}"),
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
            "{count} among {pairs} of ranks. Jobs avoid the hosts with --exclude={}",
            diagnosis.exclude.join(",")
        ))),
    });
    sentences
}

/// What is slower than in earlier nights, if anything is.
fn regression(check: &Check, namer: &Namer) -> Option<Cell> {
    let slower = check
        .points
        .iter()
        .filter(|point| point.judgement.verdict == Verdict::Slower)
        .collect_vec();
    let nights = counted(check.earlier_runs, "earlier run");
    let Some(worst) = slower.iter().max_by(|a, b| {
        a.judgement.ratio.partial_cmp(&b.judgement.ratio).unwrap_or(std::cmp::Ordering::Equal)
    }) else {
        let shared = check.overall.iter().find(|shared| shared.cause.is_some())?;
        let text = format!(
            "Slower than in {nights}: {} take {}.",
            checks::shared_name(shared),
            amount(&shared.judgement)
        );
        return Some(sentence(text, Tone::Bad));
    };
    let kinds = [
        (Cause::Step, "by a sudden step"),
        (Cause::Drift, "by a slow drift"),
        (Cause::Expect, "beyond a fixed limit"),
    ];
    let count = |(cause, words)| {
        Some(slower.iter().filter(|point| point.cause == Some(cause)).count())
            .filter(|&count| count > 0)
            .map(|count| format!("{count} {words}"))
    };
    let (kinds, place) =
        (kinds.into_iter().filter_map(count).join(", "), namer.name(&worst.point, Key::Run));
    let how = worst
        .broken_limits
        .first()
        .cloned()
        .unwrap_or_else(|| format!("it takes {}", amount(&worst.judgement)));
    let against =
        if check.earlier_runs > 0 { format!("Slower than in {nights}") } else { "Too slow".into() };
    Some(sentence(
        format!(
            "{against}: {} of {}, {kinds}. The worst is {place}: {how}.",
            slower.len(),
            counted(check.points.len(), "point")
        ),
        Tone::Bad,
    ))
}

/// The lasting steps up that concern the most points. `check` passes them once they have aged.
fn steps(check: &Check) -> Vec<Cell> {
    let is_large = |shift: &&halobench_results::Shift| shift.ratio > 1.0 + check.margin;
    let weight = |shift: &&halobench_results::Shift| {
        -(shift.points.len() as f64 * shift.ratio.ln() * 1e3) as i64
    };
    let say = |shift: &halobench_results::Shift| {
        let change = shift.differences.first().map(|one| {
            format!(
                " That night {} changed from {:.60} to {:.60}.",
                one.name, one.before, one.after
            )
        });
        let (points, more) = (counted(shift.points.len(), "point"), percent(shift.ratio - 1.0));
        sentence(
            format!(
                "On {:.10}, {points} of {} became {more} slower in one step.{}",
                shift.started,
                shift.mpi,
                change.unwrap_or_default()
            ),
            Tone::Bad,
        )
    };
    let shifts = check.change_points.iter().filter(is_large).sorted_by_key(weight).collect_vec();
    // A step far smaller than the largest is left to the table.
    let is_major = |shift: &&&halobench_results::Shift| 3 * weight(shift) <= weight(&shifts[0]);
    shifts.iter().filter(is_major).take(FEW - 1).map(|shift| say(shift)).collect()
}

fn compared(comparison: &Comparison, overall: &Overall, namer: &Namer) -> Cell {
    let [candidate, baseline] =
        [&overall.candidate, &comparison.baseline].map(|value| side_name(comparison.by, value));
    let (judgement, margin) = (&overall.judgement, (comparison.margin * 1e4).round() / 1e2);
    let own = comparison
        .points
        .iter()
        .filter(|own| *own.point.get(comparison.by) == overall.candidate)
        .collect_vec();
    let mut text = match judgement.verdict {
        Verdict::Same => format!("{candidate} is as fast as {baseline}, to within {margin}%."),
        Verdict::Inconclusive => format!(
            "{candidate} is not shown to differ from {baseline} overall: it takes {}.",
            amount(judgement)
        ),
        verdict => {
            format!("{candidate} is {verdict} than {baseline}: it takes {}.", amount(judgement))
        }
    };
    let count = |verdict| own.iter().filter(|point| point.judgement.verdict == verdict).count();
    if own.len() > 1 {
        let counts = Verdict::ALL.into_iter().filter(|&verdict| count(verdict) > 0);
        text += &format!(
            " Of {} points, {}.",
            own.len(),
            counts.map(|verdict| format!("{} {verdict}", count(verdict))).join(", ")
        );
    }
    let slower =
        own.iter().filter(|point| point.judgement.verdict == Verdict::Slower && own.len() > 1);
    let worst = slower.max_by(|a, b| {
        a.judgement.ratio.partial_cmp(&b.judgement.ratio).unwrap_or(std::cmp::Ordering::Equal)
    });
    text.extend(worst.map(|worst| {
        format!(
            " At {} it takes {}.",
            namer.name(&worst.point, comparison.by),
            amount(&worst.judgement)
        )
    }));
    sentence(
        text,
        match judgement.verdict {
            _ if count(Verdict::Slower) > 0 => Tone::Bad,
            Verdict::Inconclusive => Tone::Plain,
            verdict => tone(verdict),
        },
    )
}

/// If the sides that are compared are the methods, their sentences already give the gain.
fn best_method(methods: &Ranking, is_compared: bool) -> Cell {
    let (overall, name) =
        (&methods.overall, |own: &halobench_results::Candidate| own.values().join(" "));
    let (best, default) = (name(&overall.best), name(&overall.default));
    let losses = if methods.losses.is_empty() {
        String::new()
    } else {
        format!(" It loses at {}.", counted(methods.losses.len(), "point"))
    };
    Cell::text(match overall.judgement.verdict {
        Verdict::Faster if is_compared => format!("The best method is {best}.{losses}"),
        Verdict::Faster => format!(
            "The best method is {best}: it takes {} against {default}.{losses}",
            amount(&overall.judgement)
        ),
        _ => format!("No method is shown to be faster than {best} overall."),
    })
}

/// Says that nothing went wrong, and how far that was checked.
fn assurance(findings: &Findings) -> Option<Cell> {
    let counts = &findings.counts;
    let is_own = |group: &Group| {
        group.case.workload() != Some(Workload::Program)
            && group.planned_case.is_none()
            && group.run.version.is_some()
    };
    let text = match findings.question.latest_groups().iter().all(is_own) {
        true => "Nothing failed, and every measurement delivered correct data.",
        false => "Nothing failed, and no wrong data was reported.",
    };
    let is_clean = !counts.has_failures()
        && counts.missing == 0
        && counts.count(|status| status == Status::Ok) > 0;
    is_clean.then(|| Cell::text(text))
}

fn range_of_times(groups: &[Group]) -> Cell {
    let times = groups.iter().filter_map(|group| Some(group.spread(TIME_US)?.median)).collect_vec();
    let Some(ends) = times.iter().minmax().into_option() else {
        return sentence("No time was measured.".into(), Tone::Bad);
    };
    let range = [ends.0, ends.1].map(|&time| significant(time, 3)).iter().dedup().join(" to ");
    Cell::text(format!(
        "{} took {range} µs, with nothing to compare with yet.",
        counted(times.len(), "point")
    ))
}

fn disturbances(findings: &Findings) -> Option<Cell> {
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

/// There is always at least one.
pub fn sentences(findings: &Findings) -> Vec<Cell> {
    let Findings { question, counts, comparison, check, .. } = findings;
    let identities = question.latest_groups().iter().map(Group::identity).collect_vec();
    let namer = Namer(KeyColumns::of(identities.iter()).columns);
    let wrong = wrong_data(findings, &namer);
    let assurance = assurance(findings).filter(|_| wrong.is_none());
    let mut all = Vec::from_iter(wrong);
    all.extend(unmeasured(findings, &[Status::Crashed, Status::Timeout], FEW - 1));
    if counts.missing > 0 || counts.launch_faults > 0 {
        all.push(results::row_counts(question.latest(), counts));
    }
    all.extend(suspects(&findings.diagnosis));
    all.extend(findings.race.iter().map(|race| Cell::text(ranking::answer(race))));

    let (history, lately) = (findings.history(), regression(check, &namer));
    let mut over_time = Vec::from_iter(lately.clone());
    over_time.extend(findings.year.as_ref().and_then(|year| regression(year, &namer)));
    over_time.extend(steps(history));
    let mut between_sides = Vec::new();
    if let Some(comparison) = comparison {
        let worst_first = comparison
            .overall
            .iter()
            .sorted_by_key(|overall| overall.judgement.verdict)
            .collect_vec();
        between_sides.extend(
            worst_first.iter().take(FEW).map(|overall| compared(comparison, overall, &namer)),
        );
        let rest =
            worst_first.len().checked_sub(FEW + 1).map(|rest| counted(rest + 1, "more candidate"));
        between_sides.extend(
            rest.map(|rest| Cell::text(format!("`halobench compare` has the verdicts on {rest}."))),
        );
    }
    // An old step is no news beside today's comparison, and a baseline that the user named is the question.
    let is_history_first = (lately.is_some() || history.is_slower()) && question.baseline.is_none();
    all.extend(
        if is_history_first { [over_time, between_sides] } else { [between_sides, over_time] }
            .concat(),
    );
    let is_by_method = comparison.as_ref().is_some_and(|own| own.by == Key::USUAL_BASELINE.0);
    all.extend(findings.methods.iter().map(|methods| best_method(methods, is_by_method)));
    if lately.is_none() && check.points.iter().any(|point| point.is_judged()) {
        let verdict = match check.failures.len() {
            0 => "so `halobench check` passes".into(),
            count => format!("but {} no longer pass", counted(count, "case")),
        };
        let is_passing = !check.has_failed() || !check.failures.is_empty();
        let text = format!(
            "No point is newly slower than in the last {}",
            counted(check.earlier_runs, "run")
        );
        all.push(Cell::text(if is_passing { format!("{text}, {verdict}.") } else { text + "." }));
    }
    if all.is_empty() {
        all.push(range_of_times(question.latest_groups()));
    }
    // What qualifies the headline comes straight after it.
    all.splice(1..1, disturbances(findings).into_iter().chain(assurance));
    all.extend(unmeasured(findings, &[Status::Skipped], FEW - 1));
    all
}
