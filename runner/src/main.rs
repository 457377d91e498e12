//! The `halobench` command. It expands a suite into cases, launches them under each MPI build,
//! stores the results as rows in a database, and makes tables, figures and verdicts from those.
#![forbid(unsafe_code)]

mod cli;
mod commands;
mod execute;
mod exit;
mod guard;
mod output;
mod present;
mod schedule;
mod signals;
mod site;
mod suite;
mod yaml;

use std::process::ExitCode;

use clap::Parser;

use crate::cli::Cli;
use crate::exit::Exit;

/// Large plans and tables allocate millions of small values, and glibc's allocator is slow at that.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let exit = Cli::parse().dispatch().unwrap_or_else(|error| {
        if output::is_closed_pipe(&error) {
            return Exit::Success;
        }
        output::note(format!("error: {error:#}"));
        Exit::of_error(&error)
    });
    signals::received().map_or(exit, Exit::Interrupted).into()
}
