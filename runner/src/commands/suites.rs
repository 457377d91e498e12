//! `suites`: lists the bundled suites, or prints one of them.

use anyhow::Result;
use clap::Args;
use halobench_model::unknown;
use halobench_report::{Cell, Table, cells, section};
use itertools::Itertools;
use serde_json::json;

use super::Printing;
use crate::exit::{Exit, bad_input};
use crate::output::print;
use crate::suite::{Repeats, Suite, bundled};

#[derive(Args)]
pub struct SuitesArgs {
    /// Print this suite's text
    name: Option<String>,
    #[command(flatten)]
    printing: Printing,
}

pub fn suites(args: &SuitesArgs) -> Result<Exit> {
    if let Some(name) = &args.name {
        let text = bundled::text(name)
            .ok_or_else(|| bad_input(unknown("suite", name, bundled::names())))?;
        return print(text.trim_end()).map(|()| Exit::Success);
    }
    let suites = bundled::names().map(Suite::bundled).collect::<Result<Vec<_>>>()?;
    let row = |suite: &Suite| {
        let repeats = match suite.repeats {
            Repeats::Fixed(count) => Cell::from(count as usize),
            Repeats::Auto => Cell::text("auto"),
        };
        cells![&suite.name, suite.cases.len(), repeats, &suite.description]
    };
    let object = |suite: &Suite| json!({"name": suite.name, "cases": suite.cases.len(), "repeats": suite.repeats.most(), "description": suite.description});
    let table = Table::block(["name", "cases", "repeats", "description"], suites.iter().map(row));
    args.printing.print(
        || Ok(vec![section("", [table])]),
        || Ok(json!({"suites": suites.iter().map(object).collect_vec()})),
    )?;
    Ok(Exit::Success)
}
