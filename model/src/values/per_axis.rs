//! The keys that may differ from axis to axis: `halo` and `periodic`. Each is stored as an integer
//! if all axes agree, and otherwise as text.

use std::fmt;

use super::{Count, Form, KeyValue, Value};
use crate::{InvalidInput, invalid};

/// The width of the halo in cells. Nothing is exchanged along an axis whose width is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum HaloWidths {
    Uniform(Count),
    Plane([u32; 2]),
    Volume([u32; 3]),
}

impl HaloWidths {
    /// `None` unless there are two or three widths, and one of them is above 0.
    fn of(widths: &[u32]) -> Option<Self> {
        let widest = widths.iter().copied().max().filter(|&widest| widest > 0)?;
        match *widths {
            [x, y, z] if x == y && y == z => Some(Self::Uniform(Count::new(widest))),
            [x, y] => Some(Self::Plane([x, y])),
            [x, y, z] => Some(Self::Volume([x, y, z])),
            _ => None,
        }
    }

    /// The widths along x, y and z in a domain of `dims` dimensions.
    pub fn along_axes(self, dims: usize) -> [usize; 3] {
        let [x, y, z] = match self {
            Self::Uniform(width) => [width.get() as u32; 3],
            Self::Plane([x, y]) => [x, y, 0],
            Self::Volume(widths) => widths,
        };
        [x, y, if dims == 3 { z } else { 0 }].map(|width| width as usize)
    }

    /// The one spelling of these widths in a domain of `dims` dimensions: in 2D, `2x2x1` is `2`.
    pub(crate) fn in_dims(self, dims: usize) -> Self {
        match (self, self.along_axes(dims)) {
            (_, [x, y, _]) if dims == 2 && x == y && x > 0 => Self::Uniform(Count::new(x as u32)),
            (Self::Volume(widths), _) => Self::of(&widths[..dims]).unwrap_or(self),
            _ => self,
        }
    }
}

impl fmt::Display for HaloWidths {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Uniform(width) => width.fmt(out),
            Self::Plane([x, y]) => write!(out, "{x}x{y}"),
            Self::Volume([x, y, z]) => write!(out, "{x}x{y}x{z}"),
        }
    }
}

impl KeyValue for HaloWidths {
    const FORM: Form = Form::Number;

    fn parse(text: &str) -> Result<Self, InvalidInput> {
        const SEPARATORS: [char; 3] = ['x', 'X', '×'];
        if !text.contains(SEPARATORS) {
            return Count::parse(text).map(Self::Uniform);
        }
        let widths: Option<Vec<u32>> =
            text.split(SEPARATORS).map(|width| u32::parse(width.trim()).ok()).collect();
        widths.and_then(|widths| Self::of(&widths)).ok_or_else(|| {
            invalid!(
                "`{text}` is not a width for each axis, such as 2x2x1, of which one is above 0"
            )
        })
    }

    fn value(&self) -> Value {
        match self {
            Self::Uniform(width) => width.value(),
            widths => Value::Text(widths.to_string()),
        }
    }
}

/// Whether the domain wraps around along x, y and z.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Periodicity(pub [bool; 3]);

impl Periodicity {
    const AXES: [char; 3] = ['x', 'y', 'z'];

    /// Normalises the flags for a domain of `dims` dimensions, so that in 2D `xy` and `true` are equal.
    pub(crate) fn in_dims(self, dims: usize) -> Self {
        let [x, y, z] = self.0;
        Self([x, y, if dims == 3 { z } else { x && y }])
    }
}

impl KeyValue for Periodicity {
    const FORM: Form = Form::Flag;

    fn parse(text: &str) -> Result<Self, InvalidInput> {
        if let Ok(all) = bool::parse(text) {
            return Ok(Self([all; 3]));
        }
        let axes = Self::AXES.map(|name| text.contains([name, name.to_ascii_uppercase()]));
        match axes.into_iter().filter(|&is_named| is_named).count() {
            count @ 1.. if count == text.len() => Ok(Self(axes)),
            _ => Err(invalid!(
                "`{text}` is neither true nor false, nor the periodic axes, such as xy"
            )),
        }
    }

    fn value(&self) -> Value {
        match self.0 {
            [x, y, z] if x == y && y == z => x.value(),
            axes => Value::Text(
                Self::AXES.into_iter().zip(axes).filter(|axis| axis.1).map(|axis| axis.0).collect(),
            ),
        }
    }
}
