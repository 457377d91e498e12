//! How a key's value is read from text and written to a column.

use std::fmt;
use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

use crate::{InvalidInput, invalid};

/// A key's value as the database holds it.
/// Values sort as SQLite sorts them: nulls, then numbers, then text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Value {
    #[default]
    Null,
    Integer(i64),
    Text(String),
}

impl Value {
    /// Converts the text of an open key's value. Text such as `12` becomes an integer, so that it
    /// sorts and plots as a number. Text that would not print back unchanged, such as `012`, stays
    /// text.
    pub fn of_text(text: &str) -> Self {
        let number = text.parse().ok().filter(|number: &i64| number.to_string() == text);
        number.map_or_else(|| text.into(), Self::Integer)
    }

    pub fn integer(&self) -> Option<i64> {
        match self {
            Self::Integer(number) => Some(*number),
            _ => None,
        }
    }

    /// The value as a number, if it is one. Text such as `0.5` counts.
    pub fn number(&self) -> Option<f64> {
        self.to_string().parse().ok().filter(|number: &f64| number.is_finite())
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Integer(number)
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => out.write_str("-"),
            Self::Integer(number) => number.fmt(out),
            Self::Text(text) => text.fmt(out),
        }
    }
}

/// What a key's values look like, for the suite's parser and its JSON Schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// A whole number. A suite may also give a range of them.
    Number,
    /// A number with a unit (`4MiB`) or several edges (`512x256x64`). A suite may also give a
    /// range.
    Size,
    Flag,
    Choice(&'static [&'static str]),
    /// One value made of several items, which may be written as a list of them.
    Compound,
    /// Any text.
    Name,
}

/// Implemented by every type that a suite key can have, to parse it and to convert it for storage.
pub trait KeyValue: Sized {
    const FORM: Form;
    fn parse(text: &str) -> Result<Self, InvalidInput>;
    fn value(&self) -> Value;
}

/// A number of things, at least one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Count(NonZeroU32);

impl Count {
    /// `ranks: all` until the allocation is known. No number that a user can write is so large.
    pub const ALL: Self = Self::new(u32::MAX);

    pub const fn new(count: u32) -> Self {
        Self(NonZeroU32::new(count).expect("a count is at least 1"))
    }

    pub const fn get(self) -> usize {
        self.0.get() as usize
    }
}

impl fmt::Display for Count {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

/// A name that the user chose, such as that of a program. It is empty if there is none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Name(Box<str>);

impl Name {
    pub fn get(&self) -> Option<&str> {
        Some(&*self.0).filter(|name| !name.is_empty())
    }
}

impl KeyValue for Name {
    const FORM: Form = Form::Name;

    fn parse(text: &str) -> Result<Self, InvalidInput> {
        if text.is_empty() { Err("it is empty".into()) } else { Ok(Self(text.into())) }
    }

    fn value(&self) -> Value {
        self.get().into()
    }
}

impl KeyValue for u32 {
    const FORM: Form = Form::Number;

    fn parse(text: &str) -> Result<Self, InvalidInput> {
        let digits = text.strip_suffix(".0").unwrap_or(text);
        // MPI's ranks and counts are signed 32-bit numbers.
        let number = digits.parse().ok().filter(|&n| n <= i32::MAX as u32);
        number.ok_or_else(|| invalid!("`{text}` is not a whole number from 0 to {}", i32::MAX))
    }

    fn value(&self) -> Value {
        Value::Integer(i64::from(*self))
    }
}

impl KeyValue for Count {
    const FORM: Form = Form::Number;

    fn parse(text: &str) -> Result<Self, InvalidInput> {
        let number = u32::parse(text).ok().and_then(NonZeroU32::new);
        let refusal = || invalid!("`{text}` is not a whole number from 1 to {}", i32::MAX);
        number.map(Self).ok_or_else(refusal)
    }

    fn value(&self) -> Value {
        self.0.get().value()
    }
}

impl KeyValue for bool {
    const FORM: Form = Form::Flag;

    fn parse(text: &str) -> Result<Self, InvalidInput> {
        match text.to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Ok(true),
            "false" | "no" | "off" | "0" => Ok(false),
            _ => Err(invalid!("`{text}` is neither true nor false")),
        }
    }

    fn value(&self) -> Value {
        Value::Integer(i64::from(*self))
    }
}

/// `None` leaves the choice to halobench, and is written `auto`.
impl<T: KeyValue> KeyValue for Option<T> {
    const FORM: Form = T::FORM;

    fn parse(text: &str) -> Result<Self, InvalidInput> {
        if text.eq_ignore_ascii_case("auto") {
            return Ok(None);
        }
        T::parse(text).map(Some)
    }

    fn value(&self) -> Value {
        self.as_ref().map_or(Value::Null, T::value)
    }
}
