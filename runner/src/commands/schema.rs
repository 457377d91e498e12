//! `schema`: prints JSON Schemas for editors, made from the same tables that the parsers use.

use anyhow::Result;
use clap::{Args, ValueEnum};
use halobench_model::{Form, Key};
use serde_json::{Map, Value as Json, json};
use strum::VariantNames;

use crate::exit::Exit;
use crate::output::print_json;
use crate::site::{Family, MPI, SITE, SLURM};
use crate::suite::{FIGURE, RANGE, SUITE};
use crate::yaml::Field;

fn scalar() -> Json {
    json!({"type": ["string", "number", "boolean"]})
}

fn one_or_list(item: Json) -> Json {
    json!({"anyOf": [item, {"type": "array", "minItems": 1, "items": item}]})
}

fn closed(properties: Map<String, Json>) -> Json {
    json!({"type": "object", "properties": properties, "patternProperties": {"^(x-|<<$)": {}}, "additionalProperties": false})
}

fn object(fields: &[Field], schema_of: impl Fn(&str) -> Json) -> Json {
    let property = |&(name, description): &Field| {
        let mut schema = schema_of(name);
        schema["description"] = description.into();
        (name.to_owned(), schema)
    };
    closed(fields.iter().map(property).collect())
}

fn values_of(key: Key) -> Json {
    let range = json!({"$ref": "#/definitions/range"});
    let (description, form, _) = key.declaration().expect("a suite key");
    let mut schema = one_or_list(match form {
        Form::Number | Form::Size => {
            json!({"anyOf": [{"type": ["integer", "string", "array"]}, range]})
        }
        Form::Flag => json!({"type": ["boolean", "string"]}),
        Form::Choice(names) => json!({"enum": names}),
        Form::Compound => json!({"type": ["string", "integer", "array"]}),
    });
    schema["description"] = description.trim().into();
    schema
}

fn titled(title: &str, mut schema: Json) -> Json {
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = title.into();
    schema
}

fn suite() -> Json {
    let keys: Map<String, Json> =
        Key::spellings().map(|(name, key)| (name.to_owned(), values_of(key))).collect();
    let mut block = closed(keys.clone());
    block["properties"]["exclude"] = one_or_list(json!({"$ref": "#/definitions/exclusion"}));
    let mut schema = object(SUITE, |name| match name {
        "sweep" => one_or_list(json!({"$ref": "#/definitions/block"})),
        "figures" => one_or_list(object(FIGURE, |_| json!({}))),
        "repeats" | "seed" => json!({"type": ["integer", "string"]}),
        _ => scalar(),
    });
    schema["required"] = json!(["sweep"]);
    schema["definitions"] =
        json!({"block": block, "exclusion": closed(keys), "range": object(RANGE, |_| scalar())});
    titled("halobench suite", schema)
}

fn site() -> Json {
    let plain = |name: &str| match name {
        "args" | "template" | "hosts" | "setup" => json!({"type": ["string", "array"]}),
        "env" => json!({"type": "object", "additionalProperties": scalar()}),
        "family" => json!({"enum": Family::VARIANTS}),
        _ => scalar(),
    };
    let schema = object(SITE, |name| match name {
        "mpi" => json!({"type": "object", "additionalProperties": object(MPI, plain)}),
        "slurm" => object(SLURM, plain),
        other => plain(other),
    });
    titled("halobench site file", schema)
}

#[derive(Clone, Copy, ValueEnum)]
enum Kind {
    Suite,
    Site,
}

#[derive(Args)]
pub struct SchemaArgs {
    /// The kind of file
    #[arg(value_enum, default_value = "suite")]
    kind: Kind,
}

pub fn schema(args: &SchemaArgs) -> Result<Exit> {
    print_json(&match args.kind {
        Kind::Suite => suite(),
        Kind::Site => site(),
    })?;
    Ok(Exit::Success)
}
