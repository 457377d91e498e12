//! The errors that both programs have: an invalid value, and something that a machine lacks.

use serde::{Deserialize, Serialize};

/// Says what a machine lacks for a case, such as a GPU, a library or memory. The case is skipped.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{0}")]
pub struct Unavailable(pub String);

/// Makes an [`Unavailable`] from the arguments of `format!`.
#[macro_export]
macro_rules! unavailable {
    ($($message:tt)+) => { $crate::Unavailable(format!($($message)+)) };
}

/// Says what is wrong with a value and, where possible, what to write instead. The caller adds
/// where the value came from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{0}")]
pub struct InvalidInput(pub String);

/// Makes an [`InvalidInput`] from the arguments of `format!`.
#[macro_export]
macro_rules! invalid {
    ($($message:tt)+) => { $crate::InvalidInput(format!($($message)+)) };
}

impl From<&str> for InvalidInput {
    fn from(message: &str) -> Self {
        Self(message.into())
    }
}

/// The one of `known` that `word` is most likely a misspelling of, if any is close to it.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let lowercase = word.to_lowercase();
    let length = lowercase.chars().count();
    let nearest = known
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(length) <= length / 2)
        .map(|candidate| (strsim::osa_distance(&lowercase, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= (length + 1) / 3)
        .min_by_key(|(distance, _)| *distance);
    nearest.map(|(_, candidate)| candidate)
}

/// Builds an error such as "unknown key `szie`; did you mean `size`?", where `what` is "key". If
/// none of `known` is close to `word`, the error lists them all.
pub fn unknown<'a>(
    what: &str,
    word: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> InvalidInput {
    let known: Vec<&str> = known.into_iter().collect();
    match nearest(word, known.iter().copied()) {
        Some(candidate) => invalid!("unknown {what} `{word}`; did you mean `{candidate}`?"),
        None => invalid!("unknown {what} `{word}`; use one of {}", known.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::unknown;

    #[test]
    fn suggests_only_a_close_word() {
        let known = ["size", "halo", "x"];
        assert!(unknown("key", "szie", known).0.ends_with("did you mean `size`?"));
        assert!(unknown("key", "w", known).0.ends_with("use one of size, halo, x"));
    }
}
