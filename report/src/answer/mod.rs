//! A run's conclusions in plain sentences, the most important first. They end `run`, and open the
//! report.

mod faults;
mod nights;
mod phrases;
mod sides;
mod sign_off;

use faults::{assurance, disturbances, suspects, unmeasured, wrong_data};
use halobench_analysis::{Change, Comparison, Conclusions, Finding, Verdict};
use halobench_dataset::{Group, LIBRARY, Spread};
use halobench_model::{Key, Status, TIME_US};
use itertools::Itertools;
use nights::{gain, missing, onsets, regression, steadiness};
use phrases::{FEW, Namer, sentence};
use sides::{best_method, compared, explanation};

use crate::checks::spending;
use crate::{Cell, KeyColumns, Tone, counted, ranking, results, tuning, words};

fn range_of_times(groups: &[Group]) -> Cell {
    let times = groups.iter().filter_map(|group| group.median(TIME_US));
    let Some(Spread { low, high, .. }) = Spread::of(times.clone()) else {
        return sentence("No time was measured.".into(), Tone::Bad);
    };
    let range = [low, high].map(|time| words::duration(time, 3)).iter().dedup().join(" to ");
    let count = counted(times.count(), "point");
    Cell::text(format!("{count} took {range}, with nothing to compare with yet."))
}

/// The worst candidates come first, even those that are slower only at some points.
fn between_sides(comparison: &Comparison, namer: &Namer) -> Vec<Cell> {
    let candidates = Finding::without_copy(&comparison.findings.overall);
    let candidates = candidates.sorted_by_key(|own| own.judgement.verdict);
    let say = |overall: &Finding| {
        // Between two MPIs so much differs that only the transport is worth a sentence.
        let differences = &overall.evidence.differences;
        let is_same_mpi = differences.iter().all(|own| own.name != LIBRARY);
        let mut verdicts = comparison
            .findings
            .points_of(overall)
            .chain([overall])
            .map(|own| own.judgement.verdict);
        let has_changed = is_same_mpi && verdicts.any(|verdict| verdict <= Verdict::Faster);
        (compared(comparison, overall, namer), explanation(overall, has_changed))
    };
    let mut all = candidates.map(say).sorted_by_key(|own| own.0.tone != Tone::Bad).collect_vec();
    let rest = (all.len() > FEW).then(|| counted(all.split_off(FEW).len(), "more candidate"));
    let rest =
        rest.map(|rest| Cell::text(format!("`halobench compare` has the verdicts on {rest}.")));
    all.into_iter()
        .flat_map(|(verdict, cause)| [Some(verdict), cause])
        .chain([rest])
        .flatten()
        .collect()
}

/// Each candidate's decision, and then the details of each in turn.
fn signed(conclusions: &Conclusions, comparison: &Comparison) -> Vec<Cell> {
    let Conclusions { question, counts, sign_offs, .. } = conclusions;
    let (mut all, mut details) = (Vec::new(), Vec::new());
    for own in sign_offs {
        let mut sentences = sign_off::sentences(own, comparison).into_iter();
        all.extend(sentences.next());
        let name = if sign_offs.len() > 1 { format!("{}: ", own.candidate) } else { String::new() };
        details.extend(sentences.map(|one| Cell { text: format!("{name}{}", one.text), ..one }));
    }
    let is_incomplete = counts.missing > 0 || counts.launch_faults > 0;
    all.extend(is_incomplete.then(|| results::row_counts(question.latest(), counts)));
    all.into_iter().chain(details).chain(disturbances(conclusions)).collect()
}

/// There is always at least one.
pub fn sentences(conclusions: &Conclusions) -> Vec<Cell> {
    let Conclusions { question, counts, comparison, check, .. } = conclusions;
    if let Some(comparison) = comparison.as_ref().filter(|_| !conclusions.sign_offs.is_empty()) {
        return signed(conclusions, comparison);
    }
    let identities = question.latest_groups().iter().map(Group::identity).collect_vec();
    let namer = Namer(KeyColumns::of(identities.iter()).columns);
    let mut all = Vec::from_iter(wrong_data(conclusions, &namer));
    let has_wrong_data = !all.is_empty();
    all.extend(unmeasured(conclusions, &[Status::Crashed, Status::Timeout]));
    if counts.missing > 0 || counts.launch_faults > 0 {
        all.push(results::row_counts(question.latest(), counts));
    }
    all.extend(suspects(&conclusions.diagnosis));
    all.extend(conclusions.race.iter().map(|race| Cell::text(tuning::answer(race))));
    all.extend(
        conclusions.race.iter().filter_map(|race| ranking::saving(&race.ranking)).map(Cell::text),
    );

    // What changed tells the reader where to look, so it comes straight after the regression.
    let slower = regression(check, &namer).into_iter().chain(spending(check, Finding::is_slower));
    let slower = slower.chain(onsets(check, Change::Slower)).collect_vec();
    // A baseline that the user named is the question. Otherwise a regression is, and no method mends it.
    let is_history_first = !slower.is_empty() && question.baseline.is_none();
    let comparison = comparison.as_ref().filter(|own| !is_history_first || own.by != Key::Method);
    let sides = comparison.iter().flat_map(|own| between_sides(own, &namer)).collect_vec();
    let headline = all.len() + slower.len();
    let over_time =
        slower.into_iter().chain(onsets(check, Change::Failing)).chain(missing(check)).collect();
    all.extend(if is_history_first { [over_time, sides] } else { [sides, over_time] }.concat());
    let best = comparison.filter(|own| own.by == Key::Method).and_then(Comparison::best);
    all.extend(
        best.map(|best| {
            Cell::text(format!("The best method is {}.", ranking::short(&best.subject)))
        }),
    );
    all.extend(
        conclusions.methods.iter().filter(|_| !is_history_first).map(best_method).map(Cell::text),
    );
    all.extend(onsets(check, Change::Faster).chain(gain(check)));
    all.extend(steadiness(check));
    if all.is_empty() {
        all.push(range_of_times(question.latest_groups()));
    }
    // Beside corrupted results, no gain is shown as good news.
    for good in all.iter_mut().filter(|own| has_wrong_data && own.tone == Tone::Good) {
        good.tone = Tone::Plain;
    }
    // What qualifies the headline comes straight after it.
    let assurance = assurance(conclusions).filter(|_| !has_wrong_data);
    let place = if is_history_first { headline } else { 1 };
    all.splice(place..place, disturbances(conclusions).into_iter().chain(assurance));
    all.extend(unmeasured(conclusions, &[Status::Skipped]));
    all
}
