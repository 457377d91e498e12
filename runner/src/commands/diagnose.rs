//! `diagnose`: names the slow nodes, links and ranks of a run, and the operations that are slower than
//! they need be.

use std::collections::HashSet;
use std::rc::Rc;

use anyhow::{Result, ensure};
use clap::Args;
use halobench_analysis::{Diagnosis, Guidelines};
use halobench_dataset::{Dataset, Detail, Group, Run};
use halobench_model::Workload;
use halobench_report::formats::json;
use halobench_report::{guidelines, results, suspects};
use halobench_results::Database;

use super::selection::{Conditions, all_runs, one_run};
use super::{Printing, Shared};
use crate::exit::Exit;
use crate::output::note;

#[derive(Args)]
pub struct DiagnoseArgs {
    /// A run's number or label [default: the latest with a `links` case, and any later one that has operations to compare]
    run: Option<String>,
    #[command(flatten)]
    conditions: Conditions,
    #[command(flatten)]
    printing: Printing,
}

/// `chosen` are the groups that pass `--where`. Their rivals need not, or `--where op=reduce` would clear a
/// slow `reduce` for lack of an `allreduce`.
fn slow_operations(database: &Database, run: &Rc<Run>, chosen: &[Group]) -> Result<Guidelines> {
    let all =
        database.load(run, &database.selection.without(&Guidelines::RIVAL_KEYS), Detail::Times)?;
    let chosen = HashSet::<_>::from_iter(chosen.iter().map(|group| (group.case_id, &group.mpi)));
    Ok(Guidelines::of(&all, |group| chosen.contains(&(group.case_id, &group.mpi))))
}

pub fn diagnose(shared: &Shared, args: &DiagnoseArgs) -> Result<Exit> {
    let database = shared.read_with(args.conditions.filter(), [])?;
    let runs = if args.run.is_some() {
        vec![one_run(&database, args.run.as_deref())?]
    } else {
        all_runs(&database)?
    };
    let (mut sections, mut is_partial) = (Vec::new(), false);
    let (mut diagnosis, mut operations) = (Diagnosis::default(), Guidelines::default());
    // The operations are those of the latest run that has anything to diagnose. The links may be an earlier run's.
    for run in runs.iter().rev() {
        let mut groups = database.groups(run, Detail::Times)?;
        let own = sections.is_empty().then(|| slow_operations(&database, run, &groups));
        let own = own.transpose()?.filter(|own| own.judged + own.unjudged > 0);
        groups.retain(|group| group.case.workload() == Some(Workload::Links));
        if let Some(own) = own {
            is_partial = own.judged == 0 && groups.is_empty();
            sections.push(guidelines::findings(&results::title(run), &own));
            operations = own;
        }
        if groups.is_empty() {
            continue;
        }
        diagnosis = Diagnosis::of(&database, &groups)?;
        sections.insert(0, suspects::findings(&results::title(run), &diagnosis));
        sections.extend(results::unmeasured(&groups));
        is_partial =
            diagnosis.matrices.is_empty() || groups.iter().any(|own| own.status().failed());
        if is_partial {
            note(format!(
                "run {} lacks the pairs of some `links` case; `halobench show {0}` says why",
                run.id
            ));
        }
        break;
    }
    ensure!(
        !sections.is_empty(),
        "there is no `links` case to diagnose, and no operation to compare with another; \
         measure them with `halobench run health --set nodes=N` or `halobench run qualify`"
    );
    args.printing.print(|| Ok(sections), || Ok(json::diagnosis(&diagnosis, &operations)))?;
    Ok(match () {
        () if !diagnosis.suspects.is_empty() || !operations.slow.is_empty() => Exit::Slower,
        () if is_partial => Exit::Failed,
        () => Exit::Success,
    })
}
