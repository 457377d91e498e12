//! A YAML tree that keeps each scalar as it was typed, and each node's line for error messages.
//!
//! The caller chooses a value's type from its key. That way `no`, `y` and `4.10` can be names, and
//! are not turned into booleans or numbers.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::Duration;
use std::{fmt, iter};

use anyhow::Result;
use halobench_model::{InvalidInput, invalid, unknown};
use halobench_results::secrets::{learn, mask};
use serde::de;
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess};
use serde_saphyr::Spanned;

use crate::exit::bad_input;

const MAX_BYTES: u64 = 4 << 20;
const MAX_ALIASED_NODES: usize = 200_000;

/// The name of a key that a map may have, and its description for the JSON Schema.
pub type Field = (&'static str, &'static str);

enum Shape {
    Null,
    Text(String),
    /// A number or a boolean. The parser loses its spelling, so `Node::scalar` reads the source.
    Typed,
    List(Vec<Spanned<Shape>>),
    Map(Vec<(Spanned<String>, Spanned<Shape>)>),
}

impl<'de> Deserialize<'de> for Shape {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;
        macro_rules! typed {
            ($($visit:ident $type:ty),+) => {
                $(fn $visit<E: de::Error>(self, _: $type) -> Result<Shape, E> {
                    Ok(Shape::Typed)
                })+
            };
        }
        impl<'de> de::Visitor<'de> for Visitor {
            type Value = Shape;
            typed!(visit_bool bool, visit_i64 i64, visit_u64 u64, visit_i128 i128, visit_u128 u128, visit_f64 f64);

            fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
                out.write_str("a value, a list or a map")
            }

            fn visit_unit<E: de::Error>(self) -> Result<Shape, E> {
                Ok(Shape::Null)
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Shape, E> {
                Ok(Shape::Text(text.to_owned()))
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Shape, A::Error> {
                iter::from_fn(|| items.next_element().transpose())
                    .collect::<Result<_, _>>()
                    .map(Shape::List)
            }

            fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Shape, A::Error> {
                iter::from_fn(|| entries.next_entry().transpose())
                    .collect::<Result<_, _>>()
                    .map(Shape::Map)
            }
        }
        deserializer.deserialize_any(Visitor)
    }
}

/// A parsed YAML file, with its name and source text for error messages.
pub struct Document {
    name: String,
    pub text: String,
    root: Spanned<Shape>,
}

impl Document {
    pub fn read(path: &Path) -> Result<Self> {
        let (name, mut bytes) = (path.display().to_string(), Vec::new());
        let read =
            File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
        match read.map_err(|error| bad_input(format!("cannot read {name}: {error}")))? as u64 {
            ..=MAX_BYTES => Self::parse(&name, &encoding_rs::UTF_8.decode(&bytes).0),
            _ => Err(bad_input(format!("{name} is past the limit of 4 MiB"))),
        }
    }

    pub fn parse(name: &str, text: &str) -> Result<Self> {
        let options = serde_saphyr::options! {
            strict_booleans: true,
            budget: serde_saphyr::budget! {
                enforce_alias_anchor_ratio: false,
                max_events: 3_000_000,
                max_nodes: 1_200_000,
                max_merge_keys: 50_000,
                max_total_scalar_bytes: 4 * MAX_BYTES as usize,
            },
            alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_ALIASED_NODES },
        };
        match serde_saphyr::from_str_with_options(text, options) {
            Ok(root) => Ok(Self { name: name.to_owned(), text: text.to_owned(), root }),
            Err(error) => {
                let (line, plain) =
                    (error.location().map_or(0, |place| place.line()), error.without_snippet());
                let message = plain.render_with_formatter(&serde_saphyr::UserMessageFormatter);
                let message = format!("{message:.300}");
                Err(located(name, text, line as usize, &message))
            }
        }
    }

    pub fn root(&self) -> Node<'_> {
        Node { document: self, shape: &self.root, line: 1 }
    }
}

/// A bad-input error that names the file and quotes the offending line.
fn located(name: &str, text: &str, line: usize, message: &str) -> anyhow::Error {
    match line.checked_sub(1).and_then(|index| text.lines().nth(index)) {
        Some(source) => {
            // Text copied from a web page often has no-break spaces. One after a key joins that
            // line to the next, so the line before the error is searched too.
            let hint = (text.lines().zip(1..).take(line).skip(line.saturating_sub(2)))
                .find(|(source, _)| source.contains('\u{a0}'))
                .map(|(_, n)| format!("; line {n} has a no-break space, which is no space to YAML"))
                .unwrap_or_default();
            // The message may quote a secret without the name that marks it.
            learn(text);
            let source: String = mask(source).trim_end().chars().take(160).collect();
            bad_input(format!("{name}, line {line}: {message}{hint}\n{line:>5} | {source}"))
        }
        None => bad_input(format!("{name}: {message}")),
    }
}

/// A value in a `Document`, with the line that errors about it point to.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    document: &'a Document,
    shape: &'a Spanned<Shape>,
    line: usize,
}

impl<'a> Node<'a> {
    pub fn error(self, message: impl fmt::Display) -> anyhow::Error {
        located(&self.document.name, &self.document.text, self.line, &message.to_string())
    }

    fn child(self, shape: &'a Spanned<Shape>, line: u64) -> Self {
        Self { shape, line: if line == 0 { self.line } else { line as usize }, ..self }
    }

    /// Whether this entry's value defines an anchor (`&name`) that some alias (`*name`) uses.
    pub fn is_anchored(self) -> bool {
        let text = &self.document.text;
        let words = text.lines().nth(self.line - 1).unwrap_or_default().split_whitespace();
        words
            .take(2)
            .filter_map(|word| word.strip_prefix('&'))
            .any(|name| text.contains(&format!("*{name}")))
    }

    /// Whether this list item follows its comma with no space between, as `b` does in `[a,b]`.
    pub fn follows_bare_comma(self) -> bool {
        let start = self.shape.defined.span().byte_offset().unwrap_or(0) as usize;
        self.document.text.get(..start).is_some_and(|before| before.ends_with(','))
    }

    /// Whether this node is an alias (`*name`) of a value that is defined elsewhere.
    pub fn is_alias(self) -> bool {
        self.shape.referenced != self.shape.defined
    }

    pub fn is_null(self) -> bool {
        matches!(self.shape.value, Shape::Null)
    }

    pub fn is_map(self) -> bool {
        matches!(self.shape.value, Shape::Map(_))
    }

    pub fn scalar(self) -> Option<&'a str> {
        match &self.shape.value {
            Shape::Text(text) => Some(text),
            Shape::Typed => {
                let span = self.shape.defined.span();
                let start = span.byte_offset()? as usize;
                self.document.text.get(start..start + span.byte_len()? as usize)
            }
            _ => None,
        }
    }

    pub fn text(self) -> Result<&'a str> {
        let text = self.scalar().ok_or_else(|| match self.is_null() {
            true => self.error("a value is missing here"),
            false => self.error("expected one value here, not a list or a map"),
        })?;
        if text.contains('\0') {
            Err(self.error("a value cannot hold a NUL character"))
        } else {
            Ok(text)
        }
    }

    /// One word of a command line. YAML reads a bare `{ranks}` as a map, which is undone here.
    pub fn word(self) -> Result<String> {
        match self.entries().as_deref() {
            Ok([(name, value)]) if value.is_null() => Ok(format!("{{{name}}}")),
            _ => self.text().map(str::to_owned),
        }
    }

    /// A shell script, written as one text or as a list of lines.
    pub fn lines(self) -> Result<String> {
        Ok(self.items().into_iter().map(Node::text).collect::<Result<Vec<_>>>()?.join("\n"))
    }

    pub fn parse<T>(self, parse: impl FnOnce(&str) -> Result<T, InvalidInput>) -> Result<T> {
        parse(self.text()?.trim()).map_err(|error| self.error(error))
    }

    pub fn list(self) -> Option<Vec<Self>> {
        let Shape::List(items) = &self.shape.value else { return None };
        Some(items.iter().map(|item| self.child(item, item.defined.line())).collect())
    }

    /// The items of a list. A single value counts as a list of one, and null as an empty list.
    pub fn items(self) -> Vec<Self> {
        self.list().unwrap_or_else(|| Vec::from_iter((!self.is_null()).then_some(self)))
    }

    /// The entries of a map. An error about a value points to the line of its key.
    pub fn entries(self) -> Result<Vec<(&'a str, Self)>> {
        match &self.shape.value {
            Shape::Null => Ok(Vec::new()),
            Shape::Map(entries) => Ok(entries
                .iter()
                .map(|(key, value)| (&*key.value, self.child(value, key.defined.line())))
                .collect()),
            _ => {
                Err(self.error("expected `key: value` pairs here; a colon needs a space after it"))
            }
        }
    }

    /// Matches the entries of a map to `known`, ignoring case. Any other key is an error, unless it
    /// begins with `x-` or its value defines an anchor that is used.
    pub fn fields(self, known: &[Field]) -> Result<Fields<'a>> {
        let mut fields = Vec::new();
        for (key, node) in self.entries()? {
            match known.iter().find(|field| field.0.eq_ignore_ascii_case(key)) {
                Some(&(name, _)) if fields.iter().any(|&(seen, _)| seen == name) => {
                    return Err(node.error(format!("duplicate key `{name}`")));
                }
                Some(&(name, _)) => fields.push((name, node)),
                None if key.starts_with("x-") || node.is_anchored() => {}
                None => {
                    return Err(node.error(unknown("key", key, known.iter().map(|field| field.0))));
                }
            }
        }
        Ok(Fields(fields))
    }
}

/// The entries of a map, after their keys were checked against the known ones.
pub struct Fields<'a>(Vec<(&'static str, Node<'a>)>);

impl<'a> Fields<'a> {
    pub fn only(name: &'static str, node: Node<'a>) -> Self {
        Self(vec![(name, node)])
    }

    pub fn get(&self, name: &str) -> Option<Node<'a>> {
        self.0.iter().find(|field| field.0 == name).map(|field| field.1)
    }

    pub fn parse<T>(
        &self,
        name: &str,
        parse: impl FnOnce(&str) -> Result<T, InvalidInput>,
    ) -> Result<Option<T>> {
        let named = |text: &str| parse(text).map_err(|error| invalid!("`{name}`: {error}"));
        self.get(name).map(|node| node.parse(named)).transpose()
    }

    pub fn text(&self, name: &str) -> Result<Option<String>> {
        self.parse(name, |text| {
            if text.is_empty() { Err("it is empty".into()) } else { Ok(text.to_owned()) }
        })
    }
}

/// Parses a duration such as `30s` or `10m`. A bare number means seconds.
pub fn duration(text: &str) -> Result<Duration, InvalidInput> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let time = seconds.or_else(|| humantime::parse_duration(&text.to_lowercase()).ok());
    let year = Duration::from_secs(366 * 86_400);
    time.filter(|time| !time.is_zero() && *time <= year)
        .ok_or_else(|| invalid!("`{text}` is not a time such as 30s, 10m or 2h"))
}
