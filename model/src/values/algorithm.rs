//! The type of the key `algorithm`. Apart from three names of halobench's own, its values are those
//! of the MPI library, and so are known only at run time.

use std::borrow::Cow;

use super::{Form, KeyValue, Value};
use crate::{InvalidInput, invalid};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Algorithm(Cow<'static, str>);

impl Algorithm {
    /// Whatever the library chooses under the site's settings.
    pub const DEFAULT: Self = Self(Cow::Borrowed("default"));
    /// Stands for the default and each of the library's algorithms, until the library has been asked.
    pub const ALL: Self = Self(Cow::Borrowed("all"));
    /// Whatever the library chooses under the files that `tune` writes.
    pub const TUNED: Self = Self(Cow::Borrowed("tuned"));

    pub fn name(&self) -> &str {
        &self.0
    }

    /// Whether this names one algorithm, which the library must be made to use.
    pub fn is_forced(&self) -> bool {
        ![Self::DEFAULT, Self::ALL, Self::TUNED].contains(self)
    }
}

impl KeyValue for Algorithm {
    const FORM: Form = Form::Name;

    fn parse(text: &str) -> Result<Self, InvalidInput> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
        // A spreadsheet may save one of Intel MPI's numbers as `8.0`.
        let name = text.strip_suffix(".0").unwrap_or(text);
        match !name.is_empty() && name.chars().all(is_plain) {
            true => Ok(Self(name.to_ascii_lowercase().into())),
            false => {
                Err(invalid!("`{text}` is not an algorithm's name; `halobench doctor` lists them"))
            }
        }
    }

    fn value(&self) -> Value {
        self.name().into()
    }
}
