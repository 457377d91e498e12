//! Turns the race's ratios into few rules.

use halobench_dataset::Rule;
use itertools::Itertools;

use super::curves::{Curve, Curves, Elsewhere};
use super::racing::Ratios;

/// The penalty, in margins, for each rule of a curve after the first. The rule's gain over all its sizes
/// must make up for it.
const COST_OF_A_RULE: f64 = 2.0;
/// A rule may span a size at which its algorithm seems to lose by at most this share of the margin.
const TOLERATED_LOSS: f64 = 0.5;

/// A total cost, and the algorithm chosen for each size so far. `None` is the default.
type Path<'a> = (f64, Vec<Option<&'a String>>);

/// Chooses an algorithm for each size by Viterbi's algorithm. It minimises the sum of log ratios, plus one
/// margin for each size under a rule, plus `COST_OF_A_RULE` margins for each rule after the first. Without
/// `by_size`, one choice holds for all sizes.
fn cheapest(ratios: &[Ratios], log_margin: f64, by_size: bool) -> Vec<Option<String>> {
    let has_rule = |path: &Path| path.1.iter().any(Option::is_some);
    let mut paths: Vec<Path> = vec![(0.0, Vec::new())];
    for own in ratios {
        let allowed = own.iter().filter(|own| *own.1 < TOLERATED_LOSS * log_margin);
        let steps =
            allowed.map(|(name, ratio)| (Some(name), ratio + log_margin)).chain([(None, 0.0)]);
        let extended = steps.cartesian_product(&paths).filter_map(|((name, cost), path)| {
            let changes = path.1.last().is_some_and(|last| *last != name);
            let rule = if changes && name.is_some() && has_rule(path) {
                COST_OF_A_RULE * log_margin
            } else {
                0.0
            };
            (by_size || !changes).then(|| (path.0 + cost + rule, [&path.1[..], &[name]].concat()))
        });
        let sorted = extended.sorted_by(|a, b| a.0.total_cmp(&b.0));
        paths = sorted.unique_by(|path| (path.1.last().copied(), has_rule(path))).collect();
    }
    paths[0].1.iter().map(|name| name.cloned()).collect()
}

impl Curves<'_> {
    pub(super) fn choices(&self, curve: &Curve, sizes: &[u64]) -> Vec<Option<String>> {
        let ratios = sizes.iter().map(|&size| self.ratios(curve, size)).collect_vec();
        cheapest(&ratios, self.margin.ln_1p(), curve.limits.by_size)
    }

    /// Each rule reaches halfway to the next raced size, where the confirmation then measures it.
    fn proposed_for(&self, curve: &Curve) -> Vec<Rule> {
        let raced = self.raced_sizes(curve);
        let chosen = self.choices(curve, &raced);
        let choice = |size: &u64| match raced.binary_search(size) {
            Ok(index) => chosen[index].as_ref(),
            Err(above) => chosen[above - 1].as_ref().or(chosen[above].as_ref()),
        };
        let sizes = self.trial_sizes(curve);
        let rule = |own: &[u64]| Some(curve.rule(choice(&own[0])?, [own[0], own[own.len() - 1]]));
        sizes.chunk_by(|a, b| choice(a) == choice(b)).filter_map(rule).collect()
    }

    pub fn proposed(&self) -> Vec<Rule> {
        self.completed(&self.all.iter().flat_map(|curve| self.proposed_for(curve)).collect_vec())
    }

    /// The algorithm that loses least at the raced sizes of a gap, or else beside it.
    fn least_harmful(&self, curve: &Curve, gap: &[u64]) -> Option<String> {
        let raced = self.raced_sizes(curve);
        let [first, last] =
            [gap[0], gap[gap.len() - 1]].map(|size| raced.partition_point(|&own| own < size));
        let near = &raced[if raced[first] == gap[0] { first } else { first - 1 }..=last];
        let ratios = near.iter().map(|&size| self.ratios(curve, size)).collect_vec();
        let is_skipped = |name: &String, size: &u64| {
            let groups = curve.points[size].iter().filter_map(|point| point.get(name));
            groups
                .map(|&group| &self.groups[group])
                .any(|group| !group.rows.is_empty() && !group.is_measured())
        };
        // Prefer the algorithm that is skipped at the fewest sizes, where the library would substitute
        // another. Break ties by the worst ratio.
        let harm = |name: &String| {
            let worst =
                ratios.iter().filter_map(|own| own.get(name)).copied().fold(f64::MIN, f64::max);
            (near.iter().filter(|size| is_skipped(name, size)).count(), worst)
        };
        let names = ratios.iter().flat_map(Ratios::keys);
        names.min_by(|a, b| harm(a).partial_cmp(&harm(b)).expect("times are finite")).cloned()
    }

    /// Sorts `rules`, and links each to the rule that ends directly below it. If the rules also affect the
    /// sizes between them (see [`Elsewhere`]), those gaps get filler rules.
    pub(super) fn completed(&self, rules: &[Rule]) -> Vec<Rule> {
        let mut all: Vec<Rule> = Vec::new();
        for curve in &self.all {
            let is_ruled =
                rules.iter().any(|rule| (&rule.mpi, rule.op) == (&curve.whole.mpi, curve.whole.op));
            let rule_at = |size: &u64| {
                rules.iter().find(|rule| rule.shares_curve(&curve.whole) && rule.has_size(*size))
            };
            let mut above = None;
            for own in self
                .trial_sizes(curve)
                .chunk_by(|a, b| rule_at(a) == rule_at(b))
                .filter(|_| is_ruled)
            {
                let ends = [own[0], own[own.len() - 1]];
                let filler = |name: &str| Rule { fills_gap: true, ..curve.rule(name, ends) };
                let rule = rule_at(&own[0]).cloned().or_else(|| match curve.limits.elsewhere {
                    Elsewhere::Unchanged => None,
                    Elsewhere::LibraryChoice => Some(filler(&curve.whole.algorithm)),
                    Elsewhere::SomeAlgorithm => {
                        Some(filler(&self.least_harmful(curve, own).unwrap_or("0".into())))
                    }
                });
                let next = rule.as_ref().filter(|rule| rule.is_forced()).map(|_| ends[1]);
                all.extend(rule.map(|rule| Rule { above, ..rule }));
                above = next;
            }
        }
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(curves: &[(&str, [f64; 6])], by_size: bool) -> String {
        let at = |size: usize| {
            curves.iter().map(|(name, ratios)| (name.to_string(), ratios[size].ln())).collect()
        };
        let choices = cheapest(&(0..6).map(at).collect_vec(), 0.05, by_size);
        choices.iter().map(|name| name.as_deref().unwrap_or("-")).collect()
    }

    #[test]
    fn rules_are_few_and_cover_no_loss() {
        let (a, b) =
            (("a", [1.0, 0.7, 0.72, 0.7, 1.3, 2.0]), ("b", [2.0, 1.5, 0.69, 0.9, 0.6, 0.5]));
        assert_eq!(chosen(&[a, b], true), "-aaabb");
        assert_eq!(chosen(&[a, b], false), "------");
        assert_eq!(chosen(&[("a", [0.7, 0.7, 1.0, 0.7, 1.1, 0.7])], true), "aaaa-a");
        assert_eq!(chosen(&[("a", [0.97, 0.96, 0.98, 0.97, 0.96, 0.99])], true), "------");
        assert_eq!(chosen(&[("a", [1.0, 1.0, 0.9, 1.0, 1.0, 1.0])], true), "--a---");
        assert_eq!(chosen(&[("a", [1.0, 1.0, 1.01, 0.7, 0.7, 0.7])], false), "aaaaaa");
    }
}
