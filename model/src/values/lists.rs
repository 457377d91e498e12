//! Lists in text: several values on a command line, and the types of `order` and `hosts`, the keys
//! for which a single value is itself a list.

use super::{Count, Form, KeyValue, Value};
use crate::{InvalidInput, invalid};

/// Replaces each `\,` with a comma.
pub fn unescaped(text: &str) -> String {
    text.replace("\\,", ",")
}

/// Splits the values on a command line at their commas. `\,` is a comma within a value, so
/// `rc\,sm, tcp` gives `rc,sm` and `tcp`. A single value keeps any spaces around it.
pub fn split_values(text: &str) -> Vec<String> {
    // A command line cannot hold a NUL, so that can stand in for the escaped commas.
    let hidden = text.replace("\\,", "\0");
    let parts = hidden.split(',').map(|part| if hidden.contains(',') { part.trim() } else { part });
    parts.map(|part| part.replace('\0', ",")).collect()
}

fn items(text: &str) -> impl Iterator<Item = &str> {
    text.split([',', ' ']).filter(|item| !item.is_empty())
}

/// The edge lengths of the square meshes that a Jacobi case alternates between, in the order in
/// which it sweeps them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Order(pub Vec<Count>);

impl KeyValue for Order {
    const FORM: Form = Form::Compound;

    fn parse(text: &str) -> Result<Self, InvalidInput> {
        let edges: Vec<Count> = items(text).map(Count::parse).collect::<Result<_, _>>()?;
        if !(1..=64).contains(&edges.len()) {
            return Err("an order lists 1 to 64 mesh sizes, such as 1024 4096 2048".into());
        }
        Ok(Self(edges))
    }

    fn value(&self) -> Value {
        let edges: Vec<String> = self.0.iter().map(Count::to_string).collect();
        Value::Text(edges.join(" "))
    }
}

/// The hosts that spawned ranks are distributed over.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Hosts(pub Vec<String>);

impl KeyValue for Hosts {
    const FORM: Form = Form::Compound;

    fn parse(text: &str) -> Result<Self, InvalidInput> {
        let hosts: Vec<String> = items(text).map(str::to_owned).collect();
        let plain = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
        if hosts.is_empty() || !hosts.iter().all(|host| host.chars().all(plain)) {
            return Err(invalid!("`{text}` is not a list of host names"));
        }
        Ok(Self(hosts))
    }

    fn value(&self) -> Value {
        Value::Text(self.0.join(" "))
    }
}
