//! Numbers as spreadsheets save them, with a decimal comma or with digits in groups of three.

use std::sync::LazyLock;

use regex::Regex;

/// The number that `text` is if `mark` is the decimal mark, written in the plain way.
pub fn with_decimal_mark(text: &str, mark: char) -> Option<String> {
    static FORMS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [(r"\.", ","), (",", r"\.")].map(|(mark, group)| {
            let form = format!(r"^([1-9][0-9]{{0,2}}(?:[{group}\s'’][0-9]{{3}})+|[0-9]*)(?:{mark}([0-9]+))?([eE][+-]?[0-9]+)?$");
            Regex::new(&form).expect("a valid pattern")
        })
    });
    let parts = FORMS[usize::from(mark == ',')].captures(text).filter(|_| !text.is_empty())?;
    let whole: String = parts[1].matches(|c: char| c.is_ascii_digit()).collect();
    let fraction =
        parts.get(2).map(|digits| digits.as_str().trim_end_matches('0')).unwrap_or_default();
    let exponent = parts.get(3).map_or("", |exponent| exponent.as_str());
    let point = if fraction.is_empty() { "" } else { "." };
    Some(format!("{whole:0>1}{point}{fraction}{exponent}"))
}

/// The decimal mark, if `text` is a number with only one of the two. `1,234` is one with either.
pub fn evident_mark(text: &str) -> Option<char> {
    match ['.', ','].map(|mark| with_decimal_mark(text, mark).is_some()) {
        [true, false] => Some('.'),
        [false, true] => Some(','),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_three_digits_after_a_mark_are_ambiguous() {
        let marks =
            ["81,5", "0,125", "1.234,5", "1234.567", "1,234,567", "1,234", "12"].map(evident_mark);
        assert_eq!(marks, [Some(','), Some(','), Some(','), Some('.'), Some('.'), None, None]);
        let plain = ["1.234,50", "1\u{a0}024", "64,0", "1,5E-03"]
            .map(|text| with_decimal_mark(text, ',').unwrap());
        assert_eq!(plain, ["1234.5", "1024", "64", "1.5E-03"]);
    }
}
