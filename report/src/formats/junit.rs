//! Findings as JUnit XML, for a CI server: one test for each point, and one for each gap.

use anyhow::Result;
use halobench_analysis::{Against, Finding, Findings, Gap, GapKind, Verdict};
use halobench_model::{Keyed, Parameters};
use itertools::Itertools;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use crate::cells::{described, is_worth_showing};
use crate::words;

fn case(name: String, mut status: TestCaseStatus, message: String) -> TestCase {
    status.set_message(message);
    let mut case = TestCase::new(name, status);
    case.set_classname("halobench");
    case
}

/// The name of a point's test. It does not depend on the other points, so it stays the same when
/// cases are added to the suite.
fn name(point: &Parameters) -> String {
    described(point, &Vec::from_iter(point.keys().filter(|&key| is_worth_showing(point, key))))
}

fn of_finding(name: String, finding: &Finding, findings: &Findings) -> TestCase {
    let Finding { judgement, evidence, cause, .. } = finding;
    let against = match &findings.against {
        Against::Baseline(by, baseline) => format!("{by}={baseline}"),
        Against::History => format!("{} earlier runs", evidence.units),
    };
    let (verdict, metric, ratio) = (judgement.verdict, &findings.metric, words::ratio(judgement));
    let mut parts = vec![format!("{verdict} against {against}: {metric} ratio {ratio}")];
    parts.extend(cause.map(|cause| format!("cause: {cause}")));
    parts.extend(evidence.breaches.iter().map(words::breach));
    parts.extend(words::caveats(finding, &findings.against).map(|own| format!("disturbed: {own}")));
    for own in evidence.differences.iter().filter(|_| finding.is_slower()) {
        parts.push(format!("{} went from {} to {}", own.name, own.before, own.after));
    }
    let status = match verdict {
        Verdict::Slower => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Verdict::Inconclusive => TestCaseStatus::skipped(),
        Verdict::Same | Verdict::Faster => TestCaseStatus::success(),
    };
    case(name, status, parts.join("; "))
}

fn of_gap(gap: &Gap) -> TestCase {
    let name = match &gap.kind {
        GapKind::Unfinished { .. } => "the run finished".into(),
        GapKind::UnmatchedRule(rule) => format!("expect {rule}"),
        GapKind::NothingJudged => "some point is measured".into(),
        _ if gap.last_passed.is_some() => format!("{} still passes", name(&gap.subject)),
        _ => format!("{} is measured", name(&gap.subject)),
    };
    let error = TestCaseStatus::non_success(NonSuccessKind::Error);
    let mut parts =
        gap.status().map(|status| status.to_string()).into_iter().chain([words::gap(gap)]);
    case(name, if gap.is_failure { error } else { TestCaseStatus::skipped() }, parts.join(": "))
}

/// Points together can be slower when none is alone, so they have tests too. A check's suite is
/// named after `machine`.
pub fn xml(findings: &Findings, machine: &str) -> Result<String> {
    let (mut report, mut suite) = match &findings.against {
        Against::Baseline(by, baseline) => {
            (Report::new("halobench compare"), TestSuite::new(format!("against {by}={baseline}")))
        }
        Against::History => (Report::new("halobench check"), TestSuite::new(machine)),
    };
    let overall = findings.overall.iter().filter_map(|own| match findings.against {
        Against::Baseline(..) => Some((format!("{} overall", words::named(&own.subject)), own)),
        Against::History => own.is_slower().then(|| (words::shared_name(&own.subject), own)),
    });
    let all = overall.chain(findings.points.iter().map(|own| (name(&own.subject), own)));
    suite.add_test_cases(all.map(|(name, finding)| of_finding(name, finding, findings)));
    suite.add_test_cases(findings.gaps.iter().map(of_gap));
    report.add_test_suite(suite);
    // The library removes control characters, but not the two others that XML forbids.
    Ok(report.to_string()?.trim_end().replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}"))
}
