//! What a figure should show, from `plot`'s flags or a suite's `figures`.

use std::collections::BTreeSet;

use halobench_model::{InvalidInput, Key, Keyed, Parameters, Value};
use itertools::Itertools;

use super::FigureStyle;

/// What a figure's x axis shows: the bytes that a rank sends, or the values of a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum XAxis {
    SendBytes,
    Key(Key),
}

impl XAxis {
    pub const SIZE: Self = Self::Key(Key::Size);

    /// The key that varies along the axis.
    pub fn column(self) -> Key {
        match self {
            Self::SendBytes => Key::Size,
            Self::Key(column) => column,
        }
    }

    /// The first of size, ranks, halo and fields that varies, so that a scaling run at one size is plotted against
    /// its ranks. If none does, it is an open key such as a swept variable, or else a name that gives bars.
    pub(super) fn usual<'a>(points: impl Iterator<Item = &'a Parameters> + Clone) -> Self {
        let varies = |key: &Key| !points.clone().map(|point| point.get(*key)).all_equal();
        let open = points.clone().flat_map(|point| point.keys().filter(|&key| point.is_open(key)));
        let (numbers, names) = (
            [Key::Size, Key::Ranks, Key::Halo, Key::Fields],
            [Key::Op, Key::Messages, Key::Grid, Key::Method, Key::Mpi],
        );
        let has_size = points.clone().any(|point| *point.get(Key::Size) != Value::Null);
        let varying =
            numbers.into_iter().chain(BTreeSet::from_iter(open)).chain(names).find(varies);
        Self::Key(varying.unwrap_or(if has_size { Key::Size } else { Key::Ranks }))
    }

    pub fn parse(text: &str) -> Result<Self, InvalidInput> {
        match text.to_lowercase().as_str() {
            "send_bytes" => Ok(Self::SendBytes),
            _ => Ok(Self::Key(Key::any(text))),
        }
    }
}

/// The description of a figure. Each field that is not given is chosen to suit the rows.
#[derive(Clone, Debug, Default)]
pub struct FigureSpec {
    pub name: Option<String>,
    pub title: Option<String>,
    pub x: Option<XAxis>,
    pub y: Option<String>,
    pub by: Vec<Key>,
    pub facet: Vec<Key>,
    /// Whether the lines are those of fitted models.
    pub fit: bool,
    pub style: FigureStyle,
}

impl FigureSpec {
    pub fn parse_y(text: &str) -> Result<String, InvalidInput> {
        match text.trim().to_lowercase() {
            name if name.is_empty() => Err("it is empty".into()),
            name => Ok(name),
        }
    }

    /// Drops an extension from the name, because each kind of file gets its own.
    pub fn parse_name(text: &str) -> Result<String, InvalidInput> {
        let stem = [".png", ".svg", ".pdf"]
            .iter()
            .find_map(|ending| text.strip_suffix(ending))
            .unwrap_or(text);
        if stem.is_empty() { Err("it is empty".into()) } else { Ok(stem.to_owned()) }
    }

    /// Every key that the figure names.
    pub fn keys(&self) -> impl Iterator<Item = Key> {
        self.by.iter().chain(&self.facet).copied().chain(self.x.map(XAxis::column))
    }
}
