//! The `size` key: cells along the edges of a domain, or the bytes of a message.

use std::fmt;

use super::{Form, KeyValue, Value};
use crate::{InvalidInput, invalid};

/// The largest size allowed, in cells or bytes. The byte count of such a domain, ghost cells
/// included, still fits in 64 bits.
pub(crate) const MAX_VOLUME: u64 = 1 << 52;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Size {
    /// A number with no byte unit. The workload decides whether it is an edge length or bytes.
    Number(u64),
    Bytes(u64),
    Plane([u64; 2]),
    Volume([u64; 3]),
}

impl Size {
    /// The number of bytes, or the length of the first edge.
    pub fn first(self) -> u64 {
        match self {
            Self::Number(first) | Self::Bytes(first) => first,
            Self::Plane([first, _]) | Self::Volume([first, ..]) => first,
        }
    }

    /// Cells along x, y and z; 1 where there is no such edge.
    pub fn edges(self) -> [u64; 3] {
        match self {
            Self::Number(x) | Self::Bytes(x) => [x, 1, 1],
            Self::Plane([x, y]) => [x, y, 1],
            Self::Volume(edges) => edges,
        }
    }

    pub(crate) fn volume(self) -> u64 {
        self.edges().into_iter().fold(1, u64::saturating_mul)
    }
}

impl fmt::Display for Size {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(first) | Self::Bytes(first) => write!(out, "{first}"),
            Self::Plane([x, y]) => write!(out, "{x}x{y}"),
            Self::Volume([x, y, z]) => write!(out, "{x}x{y}x{z}"),
        }
    }
}

impl KeyValue for Size {
    const FORM: Form = Form::Size;

    fn parse(text: &str) -> Result<Self, InvalidInput> {
        let parts = text.split(['x', 'X', '×']).map(quantity);
        let size = match parts.collect::<Option<Vec<_>>>().as_deref() {
            Some(&[one]) => one,
            Some(&[Self::Number(x), Self::Number(y)]) => Self::Plane([x, y]),
            Some(&[Self::Number(x), Self::Number(y), Self::Number(z)]) => Self::Volume([x, y, z]),
            _ => {
                return Err(invalid!(
                    "`{text}` is not a size; write cells as 256 or 512x256x64, bytes as 8 or 4MiB"
                ));
            }
        };
        if size.volume() > MAX_VOLUME {
            return Err(invalid!("`{text}` is past the limit of 2^52 cells or bytes"));
        }
        Ok(size)
    }

    fn value(&self) -> Value {
        Value::Integer(self.first() as i64)
    }
}

/// Parses a number with an optional unit. `4MiB` is binary and `4MB` is decimal. A bare `4M` is
/// binary, as in the size options of OSU and IMB.
fn quantity(text: &str) -> Option<Size> {
    let text = text.trim().to_lowercase();
    let digits = text.trim_end_matches(|c: char| c.is_alphabetic() || c.is_whitespace());
    let unit = text[digits.len()..].trim();
    let (prefix, base) = match (unit.strip_suffix("ib"), unit.strip_suffix('b')) {
        (Some(prefix), _) => (prefix, 1024_f64),
        (None, Some(prefix)) => (prefix, 1000_f64),
        (None, None) => (unit.strip_suffix('i').unwrap_or(unit), 1024_f64),
    };
    let power = ["", "k", "m", "g", "t"].iter().position(|&p| p == prefix)?;
    let number = digits.parse::<f64>().ok()? * base.powi(power as i32);
    if number < 0.0 || (number - number.round()).abs() > 1e-6 {
        return None;
    }
    // The cast saturates, and the caller refuses what is too large.
    let number = number.round() as u64;
    Some(match unit.ends_with('b') {
        true => Size::Bytes(number),
        false => Size::Number(number),
    })
}

/// Bytes in binary units with at most three digits, such as `64 KiB` or `1.5 GiB`.
pub fn human_bytes(bytes: u64) -> String {
    const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    let power = bytes.checked_ilog(1024).unwrap_or(0);
    let amount = bytes as f64 / 1024_f64.powi(power as i32);
    let scale = match amount {
        ..10.0 => 100.0,
        ..100.0 => 10.0,
        _ => 1.0,
    };
    let rounded = (amount * scale).round() / scale;
    format!("{rounded} {}", UNITS[power as usize])
}
