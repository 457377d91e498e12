//! `bisect`: finds the first value of a key that is slower than its first.

use anyhow::Result;
use clap::Args;
use halobench_model::Key;

use super::Shared;
use super::arguments::{Margin, any_key};
use super::run::{Goal, RunArgs, start};
use crate::exit::Exit;

#[derive(Args)]
pub struct BisectArgs {
    #[command(flatten)]
    run: RunArgs,
    /// The key whose values are searched in their written order, such as commit, mpi or env.UCX_RNDV_THRESH
    #[arg(long, value_name = "KEY", value_parser = any_key)]
    over: Key,
    #[command(flatten)]
    margin: Margin,
}

pub fn bisect(shared: &Shared, args: &BisectArgs) -> Result<Exit> {
    start(shared, &args.run, Goal::Bisect(args.over), args.margin.margin)
}
