//! The error of a check of data.

/// Says where the first wrong element is, what it should hold, and what it holds.
#[derive(Debug, PartialEq)]
pub struct Mismatch(pub String);

/// Makes a [`Mismatch`] from the arguments of `format!`.
macro_rules! mismatch {
    ($($message:tt)+) => { Mismatch(format!($($message)+)) };
}
pub(crate) use mismatch;
