//! `diagnose`: names the slow nodes, links and ranks of a run.

use anyhow::{Result, bail};
use clap::Args;
use halobench_analysis::Diagnosis;
use halobench_dataset::{Dataset, Detail};
use halobench_model::Workload;
use halobench_report::{results, suspects};

use super::selection::{Conditions, all_runs, one_run};
use super::{Printing, Shared};
use crate::exit::Exit;
use crate::output::note;

#[derive(Args)]
pub struct DiagnoseArgs {
    /// A run's number or label [default: the latest with a `links` case]
    run: Option<String>,
    #[command(flatten)]
    conditions: Conditions,
    #[command(flatten)]
    printing: Printing,
}

pub fn diagnose(shared: &Shared, args: &DiagnoseArgs) -> Result<Exit> {
    let database = shared.read_with(args.conditions.filter(), [])?;
    let runs = if args.run.is_some() {
        vec![one_run(&database, args.run.as_deref())?]
    } else {
        all_runs(&database)?
    };
    for run in runs.iter().rev() {
        let mut groups = database.groups(run, Detail::Times)?;
        groups.retain(|group| group.case.workload() == Some(Workload::Links));
        if groups.is_empty() {
            continue;
        }
        let diagnosis = Diagnosis::of(&database, &groups)?;
        let findings = suspects::findings(&results::title(run), &diagnosis);
        args.printing.print(
            || Ok([findings].into_iter().chain(results::unmeasured(&groups)).collect()),
            || Ok(&diagnosis),
        )?;
        let is_partial =
            diagnosis.matrices.is_empty() || groups.iter().any(|own| own.status().failed());
        if is_partial {
            note(format!(
                "run {} lacks the pairs of some `links` case; `halobench show {0}` says why",
                run.id
            ));
        }
        return Ok(match () {
            () if !diagnosis.suspects.is_empty() => Exit::Slower,
            () if is_partial => Exit::Failed,
            () => Exit::Success,
        });
    }
    bail!(
        "there is no `links` case to diagnose; measure one with `halobench run health --set nodes=N`"
    )
}
