//! Findings as JUnit XML, for a CI server: one test for each point, and one for each gap.

use anyhow::Result;
use halobench_analysis::{Against, Finding, Findings, Gap, GapKind, Verdict};
use halobench_dataset::{Difference, Run};
use halobench_model::{Keyed, Parameters};
use itertools::Itertools;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use crate::cells::{described, is_worth_showing};
use crate::words;

fn case(name: String, mut status: TestCaseStatus, message: String) -> TestCase {
    // GitLab shows only the body of a failure, and other servers only its message.
    status.set_description(message.as_str()).set_message(message);
    let mut case = TestCase::new(name, status);
    case.set_classname("halobench");
    case
}

/// The name of a point's test. It does not depend on the other points, so it stays the same when
/// cases are added to the suite.
fn name(point: &Parameters) -> String {
    described(point, &Vec::from_iter(point.keys().filter(|&key| is_worth_showing(point, key))))
}

fn went(differences: &[Difference]) -> impl Iterator<Item = String> {
    differences.iter().map(|own| format!("{} went from {} to {}", own.name, own.before, own.after))
}

fn of_finding(name: String, finding: &Finding, findings: &Findings) -> TestCase {
    let Finding { judgement, evidence, cause, .. } = finding;
    let against = match &findings.against {
        Against::Baseline(by, baseline) => format!("{by}={baseline}"),
        Against::History => format!("{} earlier runs", evidence.units),
    };
    let (verdict, metric, ratio) = (judgement.verdict, &findings.metric, words::ratio(judgement));
    let since = evidence.since.as_ref().map(|since| format!("{verdict} since {since:.10}"));
    let differences = went(&evidence.differences)
        .filter(|_| finding.is_slower() || since.is_some())
        .collect_vec();
    let ratio = format!("{verdict} against {against}: {metric} ratio {ratio}");
    let mut parts = match since {
        Some(since) => [vec![since], differences, vec![ratio]].concat(),
        None => [vec![ratio], differences].concat(),
    };
    parts.extend(cause.map(|cause| format!("cause: {cause}")));
    parts.extend(finding.is_pending.then(|| "pending: the next nights decide".into()));
    parts.extend(evidence.breaches.iter().map(words::breach));
    parts.extend(words::caveats(finding, &findings.against).map(|own| format!("disturbed: {own}")));
    parts.extend(evidence.run.as_ref().map(|run| format!("measured on {}", run.day())));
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
        GapKind::Stale { last, .. } => format!("{} still runs on {}", last.suite, last.machine),
        GapKind::ChangingMachine { suite, .. } => format!("{suite} has one machine name"),
        GapKind::Unmeasured { .. } if gap.last_passed.is_some() => {
            format!("{} still passes", name(&gap.subject))
        }
        _ => format!("{} is measured", name(&gap.subject)),
    };
    let error = TestCaseStatus::non_success(NonSuccessKind::Error);
    let status = gap.status().map(|status| format!("{status}: ")).unwrap_or_default();
    let message = [status + &words::gap(gap)].into_iter().chain(went(&gap.differences)).join("; ");
    case(name, if gap.is_failure { error } else { TestCaseStatus::skipped() }, message)
}

/// Points together can be slower when none is alone, so they have tests too. A check's suite is
/// named and dated after its `latest` run.
pub fn xml(findings: &Findings, latest: Option<&Run>) -> Result<String> {
    let (mut report, mut suite) = match &findings.against {
        Against::Baseline(by, baseline) => {
            (Report::new("halobench compare"), TestSuite::new(format!("against {by}={baseline}")))
        }
        Against::History => {
            (Report::new("halobench check"), TestSuite::new(latest.map_or("", |run| &run.machine)))
        }
    };
    suite
        .extra
        .extend(latest.map(|run| ("timestamp".into(), format!("{:.19}", run.started).into())));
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
