//! `plan`: shows what `run` would do with a suite, without launching anything.

use anyhow::Result;
use clap::Args;
use halobench_model::Algorithm;

use super::arguments::{Format, SuiteChoice};
use super::plan_summary::PlanSummary;
use super::{Printing, Shared};
use crate::exit::{BadInput, Exit, bad_input};
use crate::output::note;

#[derive(Args)]
pub struct PlanArgs {
    #[command(flatten)]
    choice: SuiteChoice,
    #[command(flatten)]
    printing: Printing,
}

pub fn plan(shared: &Shared, args: &PlanArgs) -> Result<Exit> {
    let mut site = shared.site()?;
    let suite = args.choice.load(&site, true)?;
    match site.complete(&args.choice.mpis.mpi) {
        Err(error) if !error.is::<BadInput>() => note(format!("warning: {error:#}")),
        other => other.and_then(|()| args.choice.check_baseline(&suite, &site))?,
    }
    if suite.cases.iter().any(|case| case.algorithm == Algorithm::ALL) {
        note(
            "note: `algorithm: all` counts as one case here. A run has one for each algorithm that `halobench doctor` lists",
        );
    }
    let summary = PlanSummary::of(&suite, &site, &shared.log_folder("RUN")?);
    match args.printing.format {
        Some(Format::Json) => {}
        Some(Format::Latex) => {
            return Err(bad_input("a plan is printed as a table, as Markdown or as JSON"));
        }
        format => summary.print_cases(format == Some(Format::Markdown))?,
    }
    args.printing.print(|| Ok(summary.launches_and_totals()), || Ok(&summary))?;
    Ok(Exit::Success)
}
