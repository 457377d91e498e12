//! `fit`: gives the latency and the bandwidth of each curve, and predicts the times of other sizes.

use anyhow::{Result, ensure};
use clap::Args;
use halobench_analysis::Model;
use halobench_analysis::statistics::MIN_SIZES;
use halobench_dataset::{Dataset, Detail};
use halobench_model::{InvalidInput, Key, KeyValue, Size, invalid, split_values};
use halobench_report::{Section, models, results};
use itertools::Itertools;

use super::selection::Selection;
use super::{Printing, Shared};
use crate::exit::{Exit, bad_input};

#[derive(Args)]
pub struct FitArgs {
    /// Predict the times of these sizes, such as size=8MiB. For a halo, a plain number is cells along an edge
    #[arg(long, value_name = "size=A,B", value_parser = sizes)]
    at: Vec<Vec<Size>>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    printing: Printing,
}

fn sizes(text: &str) -> Result<Vec<Size>, InvalidInput> {
    let (name, values) = text.split_once('=').unwrap_or((Key::Size.name(), text));
    match Key::any(name) {
        Key::Size => split_values(values).iter().map(|value| Size::parse(value.trim())).collect(),
        key => {
            Err(invalid!("only a size can be predicted, not `{key}`; `--where` chooses the curve"))
        }
    }
}

pub fn fit(shared: &Shared, args: &FitArgs) -> Result<Exit> {
    let database = shared.read_with(args.selection.conditions.filter(), [])?;
    let runs = args.selection.runs_or_latest(&database)?;
    let groups: Vec<_> =
        runs.iter().map(|run| database.groups(run, Detail::Times)).flatten_ok().try_collect()?;
    let (fitted, sizes) = (Model::of_all(&groups), args.at.concat());
    ensure!(
        !fitted.is_empty(),
        "nothing to fit: the chosen rows of run {} have no halo or message at {MIN_SIZES} or more sizes; --run and --where choose others",
        runs.iter().map(|run| run.id).join(", ")
    );
    if let Some(size) =
        sizes.iter().find(|&&size| fitted.iter().all(|model| model.predict(size).is_none()))
    {
        return Err(bad_input(format!("--at: no curve can have the size {size}")));
    }
    let sections = || {
        let predictions = (!sizes.is_empty()).then(|| models::predictions(&fitted, &sizes));
        let title = runs.iter().exactly_one().ok().map(|run| results::title(run));
        let ranges = models::ranges(&fitted);
        Ok([Section { title: title.unwrap_or(ranges.title), ..ranges }, models::peaks(&fitted)]
            .into_iter()
            .chain(predictions)
            .collect())
    };
    args.printing.print(sections, || Ok(models::json(&fitted, &sizes)))?;
    Ok(Exit::Success)
}
