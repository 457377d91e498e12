//! The `halobench` command. It expands a suite into cases, launches them under each MPI build,
//! stores the results as rows in a database, and makes tables, figures and verdicts from those.
#![forbid(unsafe_code)]

mod algorithms;
mod cli;
mod commands;
mod execute;
mod exit;
mod fingerprint;
mod guard;
mod output;
mod schedule;
mod signals;
mod site;
mod suite;
mod yaml;

use std::env;
use std::process::ExitCode;

use clap::Parser;
use halobench_results::{advice_on, secrets};

use crate::cli::Cli;
use crate::exit::Exit;

/// Large plans and tables allocate millions of small values, and glibc's allocator is slow at that.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Any program that is launched can print the secrets of this process's environment and arguments.
fn learn_secrets() {
    for (name, value) in env::vars_os() {
        secrets::learn_variable(&name.to_string_lossy(), &value.to_string_lossy());
    }
    env::args_os().for_each(|word| secrets::learn(&word.to_string_lossy()));
}

fn main() -> ExitCode {
    learn_secrets();
    let exit = Cli::parse().dispatch().unwrap_or_else(|error| {
        let advice = advice_on(&error).map(|advice| format!("; {advice}"));
        output::note(format!("error: {error:#}{}", advice.unwrap_or_default()));
        Exit::of_error(&error)
    });
    signals::received().map_or(exit, Exit::Interrupted).into()
}
