//! `tune`: races the values of some keys, and confirms the winner against the default.

use anyhow::Result;
use clap::Args;
use halobench_model::Key;

use super::Shared;
use super::arguments::{Margin, any_key};
use super::run::{Goal, RunArgs, start};
use crate::exit::Exit;

#[derive(Args)]
pub struct TuneArgs {
    #[command(flatten)]
    run: RunArgs,
    /// The keys whose values are raced, such as env.UCX_RNDV_THRESH, method or grid
    #[arg(long, required = true, value_name = "KEY,KEY", value_parser = any_key, value_delimiter = ',')]
    over: Vec<Key>,
    #[command(flatten)]
    margin: Margin,
}

pub fn tune(shared: &Shared, args: &TuneArgs) -> Result<Exit> {
    start(shared, &args.run, Goal::Tune(&args.over), args.margin.margin)
}
