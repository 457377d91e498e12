//! `plot`: draws figures of stored results as SVG, PNG or PDF files.

use anyhow::{Result, ensure};
use clap::Args;
use halobench_dataset::{Dataset, Detail};
use halobench_model::Key;
use halobench_report::figures;
use halobench_report::figures::{FigureSpec, FigureStyle, Gain, XAxis};
use itertools::Itertools;

use super::Shared;
use super::arguments::any_key;
use super::figure_files::save_figures;
use super::publish::{check_y, declared_figures};
use super::selection::Selection;
use crate::exit::Exit;
use crate::output::{note, print};

#[derive(Args)]
pub struct PlotArgs {
    /// A key, or send_bytes [default: the size, else the ranks]
    #[arg(long, value_name = "KEY", value_parser = XAxis::parse)]
    x: Option<XAxis>,
    /// time_us, uni_gbps, duplex_gbps, speedup, efficiency, or a metric such as mean_us or p99_us [default: bandwidth and time]
    #[arg(long, value_name = "FIGURE", value_parser = FigureSpec::parse_y)]
    y: Option<String>,
    /// The keys whose values make the curves of a panel
    #[arg(long, value_name = "KEY,KEY", value_parser = any_key, value_delimiter = ',')]
    by: Vec<Key>,
    /// The keys whose values make the panels
    #[arg(long, value_name = "KEY,KEY", value_parser = any_key, value_delimiter = ',')]
    facet: Vec<Key>,
    /// Draw the lines of `halobench fit` through the points
    #[arg(long)]
    fit: bool,
    /// The heading. An empty one also leaves out the line below it and the notes
    #[arg(long)]
    title: Option<String>,
    /// The name of the files in DIR/plots, without an ending
    #[arg(long, value_parser = FigureSpec::parse_name)]
    name: Option<String>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    style: FigureStyle,
}

pub fn plot(shared: &Shared, args: PlotArgs) -> Result<Exit> {
    let PlotArgs { x, y, by, facet, fit, title, name, selection, style } = args;
    let is_plain = x.is_none()
        && [&y, &name, &title].iter().all(|text| text.is_none())
        && by.is_empty()
        && facet.is_empty()
        && !fit;
    let spec = FigureSpec { name, title, x, y, by, facet, fit, style };
    let database = shared.read_with(selection.conditions.filter(), spec.keys())?;
    // A figure over runs, labels or machines needs more than the latest run.
    let runs = match spec.keys().any(Key::belongs_to_run) {
        true => selection.runs_or_all(&database)?,
        false => selection.runs_or_latest(&database)?,
    };
    let groups = runs.iter().map(|run| database.groups(run, Detail::Metrics));
    let groups: Vec<_> = groups.flatten_ok().try_collect()?;
    spec.y.iter().try_for_each(|y| check_y(&groups, y))?;
    let mut figures = if is_plain {
        declared_figures(&database, &runs, &groups, &spec.style)?
    } else {
        Vec::new()
    };
    figures.extend(figures::of_results(&groups, &spec));
    let lack = match spec.y.as_deref().map(str::parse::<Gain>) {
        _ if fit => "--fit needs --y time_us or a bandwidth, over three or more sizes of a halo or a message".into(),
        Some(Ok(gain)) => format!("{gain} needs a halo, a jacobi or a program on several numbers of ranks, nodes or threads, with the same `cores_per_rank`, and the same `size` unless it has `scaling: weak`"),
        _ => "no chosen row has such a figure".into(),
    };
    ensure!(!figures.is_empty(), "nothing to plot: {lack}; --run chooses other runs");
    for rename in &spec.style.renames {
        if !figures.iter().any(|own| own.figure.names().any(|name| name.contains(&rename.new))) {
            note(format!(
                "warning: no curve, panel or axis is named `{}`, so nothing was renamed",
                rename.old
            ));
        }
    }
    save_figures(&shared.out, &figures)?.iter().try_for_each(|path| print(path.display()))?;
    Ok(Exit::Success)
}
