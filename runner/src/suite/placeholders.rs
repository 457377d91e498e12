//! The placeholders in a program's `command`, such as `{size}`.
//!
//! Only a name between braces is a placeholder. Other braces are ordinary text, as in an awk
//! program or in the shell's `${HOME}`, and `{{size}}` gives the text `{size}`.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// The placeholders that stand for folders rather than for keys.
pub const SUITE_DIR: &str = "suite_dir";
pub const BUILD_DIR: &str = "build_dir";

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    let name = r"[\p{L}_][\w.-]*";
    Regex::new(&format!(r"\$\{{{name}\}}|\{{(?<escaped>\{{{name}\}})\}}|\{{(?<name>{name})\}}"))
        .expect("a valid pattern")
});

pub fn names(word: &str) -> impl Iterator<Item = &str> {
    PLACEHOLDER.captures_iter(word).filter_map(|found| Some(found.name("name")?.as_str()))
}

/// Replaces each placeholder in one pass, so that braces within a value stay as they are.
pub fn fill(word: &str, value_of: impl Fn(&str) -> String) -> String {
    let replacement = |found: &Captures| match found.name("name") {
        Some(name) => value_of(name.as_str()),
        None => found.name("escaped").map_or(&found[0], |text| text.as_str()).to_owned(),
    };
    PLACEHOLDER.replace_all(word, replacement).into_owned()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn only_a_name_between_braces_is_a_placeholder() {
        let word = r#"-n={n}x{env.A} ${HOME} {{n}} {print $1} {"a": 1} {}"#;
        assert_eq!(Vec::from_iter(names(word)), ["n", "env.A"]);
        assert_eq!(fill(word, |_| "7".into()), r#"-n=7x7 ${HOME} {n} {print $1} {"a": 1} {}"#);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_value_is_never_interpreted(value in "[ab{}$1 \\\\]{0,12}") {
            prop_assert_eq!(fill("<{a}|{b}>", |_| value.clone()), format!("<{value}|{value}>"));
        }
    }
}
