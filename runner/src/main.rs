//! `halobench`: suites become launches, launches become rows, and rows become answers.
#![forbid(unsafe_code)]

mod cli;
mod commands;
mod exit;
mod guard;
mod input;
mod mpi;
mod output;
mod present;
mod signals;
mod sweep;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use cli::{Cli, Command};
use commands::{compare, doctor, export, import, init, plan, plot, run, show, submit};
use exit::Exit;

/// Large plans and tables are millions of small values, over which glibc's allocator is slow.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn dispatch(Cli { command, shared }: Cli) -> Result<Exit> {
    match command {
        Command::Run(args) => run::run(&shared, &args),
        Command::Plan(args) => plan::plan(&shared, &args),
        Command::Resume(args) => run::resume(&shared, &args),
        Command::Submit(args) => submit::submit(&shared, &args),
        Command::Build(args) => doctor::build(&shared, &args),
        Command::Doctor(args) => doctor::doctor(&shared, &args),
        Command::Runs(printing) => show::runs(&shared, printing),
        Command::Show(args) => show::show(&shared, &args),
        Command::Export(args) => export::export(&shared, &args),
        Command::Import(args) => import::import(&shared, &args),
        Command::Merge(args) => import::merge(&shared, &args),
        Command::Compare(args) => compare::compare(&shared, &args),
        Command::Check(args) => compare::check(&shared, &args),
        Command::Plot(args) => plot::plot(&shared, &args),
        Command::Report(args) => plot::report(&shared, &args),
        Command::Init(args) => init::init(&args),
        Command::Schema(args) => init::schema(&args),
        Command::Suites(args) => init::suites(&args),
        Command::Manual(args) => init::manual(&args),
        Command::Guard { log } => guard::run(&log),
    }
}

fn main() -> ExitCode {
    let exit = dispatch(Cli::parse()).unwrap_or_else(|error| {
        if output::is_closed_pipe(&error) {
            return Exit::Fine;
        }
        output::note(format!("error: {error:#}"));
        Exit::of_error(&error)
    });
    signals::received().map_or(exit, Exit::Interrupted).into()
}
