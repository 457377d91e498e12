//! `check` and `compare` as JUnit XML, for a CI server: one test for each point.

use anyhow::Result;
use halobench_model::{Keyed, Parameters, TIME_US};
use halobench_results::statistics::Verdict;
use halobench_results::{Check, Comparison};
use itertools::Itertools;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::cells::{described, is_worth_showing};
use super::checks::{shared_name, unmatched_text};
use super::verdicts::ratio_text;

fn case(name: String, mut status: TestCaseStatus, message: String) -> TestCase {
    status.set_message(message);
    let mut case = TestCase::new(name, status);
    case.set_classname("halobench");
    case
}

/// The library removes control characters, but not the two others that XML forbids.
fn xml(name: &str, suite: TestSuite) -> Result<String> {
    let mut report = Report::new(name);
    report.add_test_suite(suite);
    Ok(report.to_string()?.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}"))
}

/// The name of a point's test. It does not depend on the other points, so it stays the same when
/// cases are added to the suite.
fn name(point: &Parameters) -> String {
    described(point, &Vec::from_iter(point.keys().filter(|&key| is_worth_showing(point, key))))
}

fn status(verdict: Verdict) -> TestCaseStatus {
    match verdict {
        Verdict::Slower => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Verdict::Inconclusive => TestCaseStatus::skipped(),
        Verdict::Same | Verdict::Faster => TestCaseStatus::success(),
    }
}

/// Each candidate also has a test for its points together, which can be slower when none is alone.
pub fn comparison(comparison: &Comparison) -> Result<String> {
    let Comparison { by, baseline, metric, .. } = comparison;
    let mut suite = TestSuite::new(format!("against {by}={baseline}"));
    let overall = comparison
        .overall
        .iter()
        .map(|own| (format!("{by}={} overall", own.candidate), &own.judgement, &own.disturbed));
    let points =
        comparison.points.iter().map(|own| (name(&own.point), &own.judgement, &own.disturbed));
    for (name, judgement, caveats) in overall.chain(points) {
        let mut message = format!(
            "{} against {by}={baseline}: {metric} ratio {}",
            judgement.verdict,
            ratio_text(judgement)
        );
        message.extend(caveats.iter().map(|caveats| format!("; disturbed: {caveats}")));
        suite.add_test_case(case(name, status(judgement.verdict), message));
    }
    for left in &comparison.left_out {
        let status = match left.status.is_some_and(|status| status.failed()) {
            true => TestCaseStatus::non_success(NonSuccessKind::Error),
            false => TestCaseStatus::skipped(),
        };
        let message =
            left.status.iter().map(ToString::to_string).chain([left.reason.clone()]).join(": ");
        suite.add_test_case(case(format!("{} is measured", name(&left.point)), status, message));
    }
    xml("halobench compare", suite)
}

pub fn check(check: &Check) -> Result<String> {
    let mut suite = TestSuite::new(&*check.machine);
    let metric = if check.metric == TIME_US { "time" } else { &check.metric };
    let error = || TestCaseStatus::non_success(NonSuccessKind::Error);
    for checked in &check.points {
        let status = status(checked.judgement.verdict);
        let (verdict, ratio) = (checked.judgement.verdict, ratio_text(&checked.judgement));
        let mut message =
            format!("{verdict} against {} earlier runs: {metric} ratio {ratio}", checked.nights);
        message.extend(checked.cause.map(|cause| format!("; cause: {cause}")));
        message.extend(checked.broken_limits.iter().map(|limit| format!("; {limit}")));
        let mut caveats = checked.disturbed.iter().map(|caveats| format!("; disturbed: {caveats}"));
        suite.add_test_case(case(name(&checked.point), status, message + &caveats.join("")));
    }
    for (shared, cause) in check.overall.iter().filter_map(|shared| Some((shared, shared.cause?))) {
        let message =
            format!("slower: {metric} ratio {}; cause: {cause}", ratio_text(&shared.judgement));
        suite.add_test_case(case(
            shared_name(shared),
            TestCaseStatus::non_success(NonSuccessKind::Failure),
            message,
        ));
    }
    for rule in check.unmatched_rules.iter().filter(|rule| rule.is_required) {
        suite.add_test_case(case(format!("expect {}", rule.rule), error(), unmatched_text(rule)));
    }
    for failure in &check.failures {
        let (name, message) =
            (name(&failure.point), format!("{}: {}", failure.status, failure.reason));
        suite.add_test_case(case(format!("{name} still passes"), error(), message));
    }
    if check.missing > 0 {
        let message = format!("run {} lacks {} rows", check.run, check.missing);
        suite.add_test_case(case("the run finished".into(), error(), message));
    }
    xml("halobench check", suite)
}
