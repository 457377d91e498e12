//! The lines of a log that look like rows and gave none.

use std::fmt;

use super::table::{parse_decimal, parse_number};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LeftOut {
    pub lines: u64,
    pub first_line: u64,
}

impl fmt::Display for LeftOut {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self { lines: 1, first_line } => write!(out, "1 line was left out, line {first_line}"),
            Self { lines, first_line } => {
                write!(out, "{lines} lines were left out, the first of them line {first_line}")
            }
        }?;
        out.write_str(": damaged, cut, or not under a title and a header that halobench knows")
    }
}

/// Within a table, any line that begins or ends as a row does is suspect. Elsewhere it must be
/// mostly numbers.
pub fn looks_like_a_row(words: &[&str], is_in_table: bool) -> bool {
    let [first, .., last] = words else {
        return is_in_table && words.first().is_some_and(|word| parse_number(word).is_some());
    };
    let begins = first.parse::<u64>().is_ok();
    let numbers = words.iter().filter(|word| parse_number(word).is_some()).count();
    let has_figure = words.iter().any(|word| parse_decimal(word).is_some());
    let is_mostly_numbers = has_figure && 2 * numbers >= words.len();
    match is_in_table {
        true => {
            begins
                || is_mostly_numbers
                || (parse_decimal(last).is_some() && !words.contains(&"NCCL"))
        }
        false => begins && is_mostly_numbers,
    }
}
