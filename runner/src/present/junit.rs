//! `check` as JUnit XML, for a CI server: one test for each point.

use anyhow::Result;
use halobench_results::statistics::Verdict;
use halobench_results::{Check, Column, Point};
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::verdicts::ratio_text;
use super::{described, is_remarkable};

fn case(name: String, mut status: TestCaseStatus, message: String) -> TestCase {
    status.set_message(message);
    let mut case = TestCase::new(name, status);
    case.set_classname("halobench");
    case
}

/// Made from the point alone, so that it stays the same when the suite grows.
fn name(point: &Point) -> String {
    described(
        point,
        &Column::all().filter(|&column| is_remarkable(point, column)).collect::<Vec<_>>(),
    )
}

pub fn check(check: &Check) -> Result<String> {
    let mut suite = TestSuite::new(&*check.machine);
    let error = || TestCaseStatus::non_success(NonSuccessKind::Error);
    for checked in &check.points {
        let status = match checked.judgement.verdict {
            Verdict::Slower => TestCaseStatus::non_success(NonSuccessKind::Failure),
            Verdict::Inconclusive => TestCaseStatus::skipped(),
            Verdict::Same | Verdict::Faster => TestCaseStatus::success(),
        };
        let message = format!(
            "{} against {} earlier runs: time ratio {}",
            checked.judgement.verdict.name(),
            checked.nights,
            ratio_text(&checked.judgement)
        );
        let caveats = checked.disturbed.iter().map(|caveats| format!("; disturbed: {caveats}"));
        suite.add_test_case(case(
            name(&checked.point),
            status,
            message + &String::from_iter(caveats),
        ));
    }
    for lapse in &check.failures {
        suite.add_test_case(case(
            format!("{} still passes", name(&lapse.point)),
            error(),
            format!("{}: {}", lapse.status, lapse.reason),
        ));
    }
    if check.missing > 0 {
        suite.add_test_case(case(
            "the run finished".into(),
            error(),
            format!("run {} lacks {} rows", check.run, check.missing),
        ));
    }
    let mut report = Report::new("halobench check");
    report.add_test_suite(suite);
    Ok(report.to_string()?)
}
