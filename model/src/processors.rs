//! Parses the CPU list format that Linux uses, for example for affinity masks.

/// The processor numbers in a list. For example, `0-3,8` gives 0, 1, 2, 3 and 8.
pub fn processors(list: &str) -> impl Iterator<Item = usize> {
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        Some(first.parse().ok()?..=last.parse().ok()?)
    };
    list.trim().split(',').filter_map(range).flatten()
}
