//! A run's conclusions in plain sentences, the most important first. They end `run`, and open the
//! report.

mod faults;
mod nights;
mod phrases;
mod sides;

use faults::{assurance, disturbances, suspects, unmeasured, wrong_data};
use halobench_model::{Key, Status, TIME_US};
use halobench_plots::{Cell, Tone, significant};
use halobench_results::Group;
use itertools::Itertools;
use nights::{regression, steps};
use phrases::{FEW, Namer, sentence};
use sides::{best_method, compared};

use super::cells::KeyColumns;
use super::findings::Findings;
use super::{ranking, results};
use crate::output::counted;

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

/// There is always at least one.
pub fn sentences(findings: &Findings) -> Vec<Cell> {
    let Findings { question, counts, comparison, check, .. } = findings;
    let identities = question.latest_groups().iter().map(Group::identity).collect_vec();
    let namer = Namer(KeyColumns::of(identities.iter()).columns);
    let wrong = wrong_data(findings, &namer);
    let assurance = assurance(findings).filter(|_| wrong.is_none());
    let has_wrong_data = wrong.is_some();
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
    over_time.extend(steps(history, &namer));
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
            0 => "so `halobench check`, which looks no further back, passes".into(),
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
    // Beside corrupted results, no gain is shown as good news.
    for good in all.iter_mut().filter(|own| has_wrong_data && own.tone == Tone::Good) {
        good.tone = Tone::Plain;
    }
    // What qualifies the headline comes straight after it.
    all.splice(1..1, disturbances(findings).into_iter().chain(assurance));
    all.extend(unmeasured(findings, &[Status::Skipped], FEW - 1));
    all
}
