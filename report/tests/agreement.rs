//! On seeded datasets, every view of a comparison or a check says the same: the exit status, the
//! terminal, the summary, JSON, JUnit and the report.

mod support;

use std::collections::BTreeSet;

use fastrand::Rng;
use halobench_analysis::{Conclusions, Findings, Outcome};
use halobench_model::Key;
use halobench_report::formats::{json, junit, text};
use halobench_report::{Section, checks, html, summary, verdicts};
use serde_json::{Value as Json, json};
use support::{Stored, row};

const SEEDS: u64 = 60;

/// How a seed's candidates differ from their baseline.
struct Truth {
    random: Rng,
    noise: f64,
    ratios: Vec<f64>,
    failures: f64,
}

impl Truth {
    fn of(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut pick = |all: &[f64]| all[random.usize(..all.len())];
        let (noise, failures, shared) =
            (pick(&[0.01, 0.05, 0.3]), pick(&[0.0, 0.0, 0.1]), pick(&[0.7, 1.0, 1.0, 1.12]));
        let ratios =
            (0..16).map(|_| shared * pick(&[1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 0.8, 1.4])).collect();
        Self { random, noise, ratios, failures }
    }

    /// `candidate` counts from 1, and the baseline is 0.
    fn row(&mut self, night: u32, candidate: usize, point: usize, mut keys: Json) -> Json {
        let ratio = if candidate == 0 { 1.0 } else { self.ratios[(4 * candidate + point) % 16] };
        if candidate > 0 && point > 0 && self.random.f64() < self.failures {
            keys["status"] =
                (*self.random.choice(&["crashed", "timeout", "wrong", "skipped"]).unwrap()).into();
            (keys["time_us"], keys["reason"]) = (Json::Null, "a reason".into());
        }
        row(night, "old", 8 << point, 10.0 * ratio * (self.noise * self.random.f64()).exp(), keys)
    }
}

fn printed(sections: &[Section]) -> String {
    console::strip_ansi_codes(&text::terminal(sections)).into_owned()
}

fn count(json: &Json, verdict: &str) -> usize {
    json.as_array().unwrap().iter().filter(|own| own["verdict"] == verdict).count()
}

/// The summary, and the report's sentences.
fn answers(stored: &Stored, conclusions: &Conclusions) -> [String; 2] {
    let page = html(&stored.database, conclusions, &[]).unwrap();
    let header = page.split("<h1").nth(1).unwrap().split("</ul>").next().unwrap();
    [printed(&[summary(conclusions, None)]), header.into()]
}

/// Returns whether JSON has something slower.
fn views_agree(findings: &Findings, json: &Json, failures: usize, terminal: &str) -> bool {
    let (xml, points) = (junit::xml(findings, None).unwrap(), count(&json["points"], "slower"));
    let slower = points + count(&json["overall"], "slower");
    assert_eq!(
        (xml.matches("<failure").count(), xml.matches("<error").count()),
        (slower, failures),
        "{xml}"
    );
    let possible = match (slower > 0, failures > 0) {
        (false, false) => vec![Outcome::Passed],
        (true, false) => vec![Outcome::Slower],
        (false, true) => vec![Outcome::Failed],
        (true, true) => vec![Outcome::Slower, Outcome::Failed],
    };
    assert!(possible.contains(&findings.outcome()), "{json}");
    assert_eq!(terminal.contains(&format!("Points: {points} slower")), points > 0, "{terminal}");
    assert_eq!(
        terminal.contains("Failing: ") || terminal.contains("No longer passing"),
        failures > 0
    );
    for cause in json["points"].as_array().unwrap().iter().filter_map(|own| own["cause"].as_str()) {
        assert!(xml.contains(&format!("cause: {cause}")) && terminal.contains(cause), "{xml}");
    }
    slower > 0
}

#[test]
fn the_views_of_a_comparison_agree() {
    let mut outcomes = BTreeSet::new();
    for seed in 0..SEEDS {
        let (mut truth, mut rows) = (Truth::of(seed), Vec::new());
        let methods = &["datatype", "packed", "auto", "direct", "put"][..truth.random.usize(2..=5)];
        let (points, repeats) = (truth.random.usize(1..=4), truth.random.usize(2..=9));
        for index in 0..repeats * points {
            let row = |(candidate, name)| {
                truth.row(1, candidate, index % points, json!({"method": name}))
            };
            rows.extend(methods.iter().enumerate().map(row));
        }
        let stored = Stored::of(rows);
        let comparison = stored.compare(Key::Method, "datatype");
        let (json, terminal) =
            (json::comparison(&comparison), printed(&verdicts::sections(&comparison)));
        let is_slower = views_agree(
            &comparison.findings,
            &json,
            json["broken"].as_u64().unwrap() as usize,
            &terminal,
        );
        for answer in answers(&stored, &stored.conclusions()) {
            let says_slower = answer.contains(" is slower than ")
                || answer.contains(" slower,")
                || answer.contains(" slower.");
            let says_failed =
                ["Crashed: ", "Timed out: ", "Wrong data: "].iter().any(|own| answer.contains(own));
            assert_eq!(
                (says_slower, says_failed),
                (is_slower, json["broken"] != 0),
                "{seed}: {answer}"
            );
            for own in json["overall"].as_array().unwrap() {
                let (name, verdict) = (own["candidate"].as_str().unwrap(), &own["verdict"]);
                for (words, meant) in [
                    (" is faster", "faster"),
                    (" is slower", "slower"),
                    (" is as fast", "same"),
                    (" took", "inconclusive"),
                ] {
                    assert!(
                        !answer.contains(&format!("{name}{words}")) || verdict == meant,
                        "{seed}: {answer}"
                    );
                }
                let is_best = answer.contains(&format!("The best method is {name}"));
                let has_failed = |left: &Json| {
                    left["method"] == name
                        && left["status"] != "skipped"
                        && !left["status"].is_null()
                };
                let is_sound = !json["left_out"].as_array().unwrap().iter().any(has_failed);
                assert!(!is_best || (verdict == "faster" && is_sound), "{seed}: {answer}");
            }
        }
        outcomes.insert(format!("{:?}", comparison.findings.outcome()));
    }
    assert_eq!(outcomes.len(), 3);
}

#[test]
fn the_views_of_a_check_agree() {
    let mut outcomes = BTreeSet::new();
    for seed in 0..SEEDS {
        let mut truth = Truth::of(seed);
        let (nights, points) = (truth.random.u32(2..=16), truth.random.usize(1..=6));
        let places = (1..=nights).flat_map(|night| (0..points).map(move |point| (night, point)));
        let stored = Stored::of(places.map(|(night, point)| {
            truth.row(night, usize::from(night == nights), point, json!({}))
        }));
        let check = stored.check();
        let (json, terminal) = (json::check(&check), printed(&checks::sections(&check)));
        let is_slower = views_agree(
            &check.findings,
            &json,
            json["failures"].as_array().unwrap().len(),
            &terminal,
        );
        for answer in answers(&stored, &stored.conclusions()) {
            assert_eq!(answer.contains("Slower than in"), is_slower, "{seed}: {answer}");
            let is_judged =
                json["points"].as_array().unwrap().iter().any(|own| !own["low"].is_null());
            let passes = is_judged && check.findings.outcome() == Outcome::Passed;
            assert_eq!(answer.contains("check` passes"), passes, "{seed}: {answer}");
        }
        outcomes.insert(format!("{:?}", check.findings.outcome()));
    }
    assert_eq!(outcomes.len(), 3);
}

#[test]
fn any_history_gets_verdicts_that_fit_their_figures() {
    let mut slower = 0;
    for seed in 0..SEEDS / 4 {
        let (mut random, mut rows) = (Rng::with_seed(seed), Vec::new());
        let (mut levels, noise) = ([10.0; 12], [0.0, 0.03, 0.5][seed as usize % 3]);
        let run = |number: u32| format!("2026-03-{:02}T{:02}:00:00Z", 1 + number / 2, number % 2);
        for number in 0..40 {
            for (size, level) in (8..).zip(&mut levels) {
                *level *= if random.f64() < 0.05 { 0.5 + 1.5 * random.f64() } else { 1.0 };
                let status = if random.f64() < 0.03 { "crashed" } else { "ok" };
                let keys = json!({"started": run(number), "status": status});
                let time = *level * (noise * random.f64()).exp();
                rows.extend(
                    (size == 8 || random.f64() < 0.8).then(|| row(1, "old", size, time, keys)),
                );
            }
        }
        let stored = Stored::of(rows);
        for id in 1..=40 {
            let check = stored.check_of(id);
            assert!(!printed(&checks::sections(&check)).contains("NaN"), "{seed}");
            for point in check.findings.points.iter().filter(|point| point.is_slower()) {
                let (since, figures) = (point.evidence.since.as_ref(), point.judgement);
                assert!(
                    since.is_some_and(|since| *since <= check.run.started),
                    "{seed}: {point:?}"
                );
                assert!(
                    figures.low.or(figures.ratio) > Some(1.0) && !point.is_pending,
                    "{seed}: {point:?}"
                );
                slower += 1;
            }
        }
    }
    assert!(slower > 100);
}
