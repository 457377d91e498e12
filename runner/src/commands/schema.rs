//! `schema`: prints JSON Schemas for editors, made from the same tables that the parsers use.

use anyhow::Result;
use clap::{Args, ValueEnum};
use halobench_model::{Form, Key};
use serde_json::{Map, Value as Json, json};
use strum::VariantNames;

use crate::exit::Exit;
use crate::output::print_json;
use crate::site::{BATCH_SCHEDULERS, Family, MPI, SITE};
use crate::suite::{FIGURE, LIMIT, PATTERN, PROGRAM, RANGE, SUITE, TRANSFER, WEIGHT};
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
    let (description, form) = key.declaration().expect("a suite key");
    let mut schema = one_or_list(match form {
        Form::Number | Form::Size => {
            json!({"anyOf": [{"type": ["integer", "string", "array"]}, range]})
        }
        Form::Flag => json!({"type": ["boolean", "string", "array"]}),
        Form::Choice(names) if key == Key::Op => json!({"enum": ([names, &["all"]].concat())}),
        Form::Choice(names) if key == Key::Synchronization => {
            json!({"enum": ([names, &["lock", "lock_all", "pscw"]].concat())})
        }
        Form::Choice(names) => json!({"enum": names}),
        Form::Name => json!({"type": ["string", "number"]}),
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

/// The keys of a block or of an `exclude` rule. In one that runs programs, any other key may be a
/// program's own, and then has any values.
fn keys(runs_programs: bool) -> Json {
    let exact = json!({"$ref": "#/definitions/exact"});
    let typed = Key::spellings().filter(|(_, key)| !(runs_programs && key.is_free_for_programs()));
    let mut schema = closed(typed.map(|(name, key)| (name.to_owned(), values_of(key))).collect());
    schema["properties"]["env"] = json!({"type": "object", "additionalProperties": exact, "description": "Environment variables for the ranks, each with its values. `unset` leaves one out."});
    schema["patternProperties"]["^env[.]"] = exact.clone();
    if runs_programs {
        schema["additionalProperties"] = exact;
    }
    schema
}

fn block(runs_programs: bool) -> Json {
    let mut block = keys(runs_programs);
    block["properties"]["exclude"] = one_or_list(keys(runs_programs));
    if !runs_programs {
        let description = "How often an application makes each call of this block.";
        block["properties"][WEIGHT] =
            json!({"type": "number", "exclusiveMinimum": 0, "description": description});
    }
    block
}

fn program() -> Json {
    let pattern = json!({"anyOf": [{"type": "string"}, object(PATTERN, |_| scalar())]});
    object(PROGRAM, |name| match name {
        "build" | "command" | "build_per" | "inputs" => json!({"type": ["string", "array"]}),
        "time" => pattern.clone(),
        "metrics" => json!({"type": "object", "additionalProperties": pattern}),
        _ => scalar(),
    })
}

fn expect() -> Json {
    one_or_list(
        json!({"type": "object", "properties": {"where": {}}, "additionalProperties": object(LIMIT, |_| scalar())}),
    )
}

fn suite() -> Json {
    let mut schema = object(SUITE, |name| match name {
        "programs" => json!({"type": "object", "additionalProperties": program()}),
        "patterns" => {
            json!({"type": "object", "additionalProperties": one_or_list(object(TRANSFER, |_| scalar()))})
        }
        "sweep" => one_or_list(json!({"$ref": "#/definitions/block"})),
        "figures" => one_or_list(object(FIGURE, |_| json!({}))),
        "expect" => expect(),
        "repeats" | "seed" => json!({"type": ["integer", "string"]}),
        _ => scalar(),
    });
    schema["required"] = json!(["sweep"]);
    schema["definitions"] = json!({
        "block": {"if": {"required": ["program"]}, "then": block(true), "else": block(false)},
        "range": object(RANGE, |_| scalar()),
        "exact": one_or_list(json!({"anyOf": [scalar(), {"$ref": "#/definitions/range"}]})),
    });
    titled("halobench suite", schema)
}

fn site() -> Json {
    let plain = |name: &str| match name {
        "args" | "template" | "hosts" | "setup" => json!({"type": ["string", "array"]}),
        "env" => json!({"type": "object", "additionalProperties": scalar()}),
        "family" => json!({"enum": Family::VARIANTS}),
        _ => scalar(),
    };
    let sections = BATCH_SCHEDULERS.map(|scheduler| scheduler.names());
    let schema = object(&SITE, |name| match sections.iter().find(|own| own.section.0 == name) {
        Some(scheduler) => object(scheduler.fields, plain),
        None if name == "mpi" => {
            json!({"type": "object", "additionalProperties": object(MPI, plain)})
        }
        None if name == "expect" => expect(),
        None => plain(name),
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
