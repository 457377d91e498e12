//! The message for a word that is not in a known list.

/// Says that `word` is no known `what`, and offers the nearest of `known`, or else all of them.
pub fn unknown<'a>(what: &str, word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let lowercase = word.to_lowercase();
    let length = lowercase.chars().count();
    let nearest = known
        .iter()
        .filter(|candidate| candidate.len().abs_diff(length) <= length / 2)
        .map(|candidate| (strsim::osa_distance(&lowercase, candidate), candidate))
        .filter(|(distance, _)| *distance <= (length + 1) / 3)
        .min_by_key(|(distance, _)| *distance);
    match nearest {
        Some((_, candidate)) => format!("unknown {what} `{word}`; did you mean `{candidate}`?"),
        None => format!("unknown {what} `{word}`; use one of {}", known.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::unknown;

    #[test]
    fn suggests_only_a_close_word() {
        let known = ["size", "halo", "x"];
        assert!(unknown("key", "szie", known).ends_with("did you mean `size`?"));
        assert!(unknown("key", "w", known).ends_with("use one of size, halo, x"));
    }
}
