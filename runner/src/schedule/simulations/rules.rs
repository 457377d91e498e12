//! `tune --over algorithm`: how often it writes a rule that it should not, and misses one that it should.

use std::cell::RefCell;

use halobench_analysis::{Elsewhere, RuleLimits, RuleSet, Tuning};
use halobench_dataset::{Dropped, Rule, RuleRace};
use halobench_model::{Algorithm, KeyValue, Op};

use super::*;
use crate::suite::Suite;

/// The true time of an algorithm over the default's, for an operation and a size.
type Truth<'a> = &'a dyn Fn(&str, Op, u64) -> f64;

/// Races four algorithms on two curves of the bundled suite. Each time has 6% noise, and each launch 3% more
/// that all its cases share.
fn raced(seed: usize, elsewhere: Elsewhere, truth: Truth) -> (RuleSet, Vec<Rule>) {
    let (mut suite, over) = (Suite::bundled("tune-collectives").unwrap(), [Key::Algorithm]);
    suite.cases.retain(|case| [Op::Bcast, Op::Allreduce].contains(&case.op));
    suite.name_all_algorithms(|_| {
        ["a", "b", "c", "d"].map(|name| Algorithm::parse(name).unwrap()).into()
    });
    let mut run = Simulated::new(150, &over);
    (run.adaptive.required_cases, run.adaptive.rule_race) =
        (Some(suite.add_optional_cases(&over)), Some(RuleRace::default()));
    let limits = |_: &str, _| {
        Some(RuleLimits {
            by_size: true,
            by_ranks: true,
            elsewhere,
            barred: Vec::new(),
            why_barred: "",
        })
    };
    let mut noise = Noise(fastrand::Rng::with_seed(seed as u64));
    // The first run is killed and resumed after every launch.
    let most = if seed == 0 { 1 } else { usize::MAX };
    let rules = Rc::new(RefCell::new(Vec::<Rule>::new()));
    while run.launches == 0 || run.adaptive.missing_rows > 0 {
        let strategy = Watched { strategy: RaceAlgorithms { limits }, rules: Rc::clone(&rules) };
        run.run(strategy, &suite.cases, &["m"], most, |(case, _), launch| {
            let (case, rules) = (&suite.cases[case], rules.borrow());
            let rule = rules.iter().find(|rule| rule.covers("m", &case.parameters()));
            let name = if case.algorithm == Algorithm::TUNED {
                &rule.unwrap().algorithm
            } else {
                case.algorithm.name()
            };
            let ratio =
                if name == "default" { 1.0 } else { truth(name, case.op, case.size.first()) };
            let shared =
                Noise(fastrand::Rng::with_seed((seed * 1000 + launch) as u64)).launch(0.03);
            timed(10.0 * ratio * shared * noise.launch(0.06))
        });
    }
    assert!(run.launches <= 150);
    let written = run.adaptive.rule_race.clone().unwrap().rules;
    (Tuning::of(&run.groups().unwrap(), &over, TIME_US, MARGIN).unwrap().rules.unwrap(), written)
}

/// Tells which rules are in force, as the executor learns it.
struct Watched<S> {
    strategy: S,
    rules: Rc<RefCell<Vec<Rule>>>,
}

impl<S: Strategy> Strategy for Watched<S> {
    fn choose(
        &self,
        groups: &[Group],
        number: u32,
        status: &mut crate::schedule::Status,
    ) -> Vec<Vec<usize>> {
        let chosen = self.strategy.choose(groups, number, status);
        self.rules.replace(status.adaptive.rule_race.clone().unwrap().rules);
        chosen
    }
}

#[test]
fn equal_algorithms_get_no_rule() {
    assert!(share(|seed| raced(seed, Elsewhere::Unchanged, &|_, _, _| 1.0).1.is_empty()) >= 0.95);
}

/// `a` gains on middling broadcasts, and `b` on large ones. Each loses on the others.
fn two_winners(name: &str, op: Op, bytes: u64) -> f64 {
    match (name, op, bytes >> 10) {
        ("a", Op::Bcast, 2..=100) => 0.7,
        ("b", Op::Bcast, 101..) => 0.5,
        ("c", ..) => 1.0,
        _ => 1.3,
    }
}

fn never_loses(rules: &[Rule], truth: Truth) -> bool {
    rules.iter().filter(|rule| rule.is_forced()).all(|rule| {
        rule.sizes.unwrap().iter().all(|&size| truth(&rule.algorithm, rule.op, size) <= 1.0)
    })
}

#[test]
fn rules_end_where_the_winner_changes_and_state_their_true_gain() {
    let is_right = |seed| {
        let (set, written) = raced(seed, Elsewhere::Unchanged, &two_winners);
        assert!(never_loses(&written, &two_winners), "{written:?}");
        let has = |name: &str, sizes: [u64; 2], ratio: f64| {
            set.confirmed.iter().any(|own| {
                let judgement = own.overall.judgement;
                own.rule.algorithm == name
                    && sizes.iter().all(|size| own.rule.has_size(size << 10))
                    && (judgement.low.unwrap()..judgement.high.unwrap()).contains(&ratio)
            })
        };
        written.len() == 2 && has("a", [2, 64], 0.7) && has("b", [128, 2048], 0.5)
    };
    assert!(share(is_right) >= 0.85);
}

#[test]
fn a_rule_that_loses_between_the_raced_sizes_is_dropped() {
    // The raced sizes are 8 times the powers of four.
    let truth = |name: &str, _, bytes: u64| {
        if name == "a" && bytes.is_power_of_two() && bytes.ilog2() % 2 == 1 { 0.6 } else { 1.25 }
    };
    let is_dropped = |seed| {
        let (set, written) = raced(seed, Elsewhere::Unchanged, &truth);
        written.is_empty() && set.dropped.iter().any(|own| matches!(own.1, Dropped::LostAt(_)))
    };
    assert!(share(is_dropped) >= 0.98);
}

#[test]
fn where_no_size_can_keep_the_default_the_gaps_get_a_harmless_algorithm() {
    let is_right = |seed| {
        let (set, written) = raced(seed, Elsewhere::SomeAlgorithm, &two_winners);
        assert!(never_loses(&written, &two_winners), "{written:?}");
        !set.confirmed.is_empty()
            && written
                .iter()
                .any(|rule| rule.fills_gap && rule.algorithm == "c" && rule.has_size(8))
    };
    assert!(share(is_right) >= 0.8);
}
