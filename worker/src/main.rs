//! `halobench-worker`: the MPI program that measures and verifies cases.
#![deny(unsafe_code)]
#![deny(clippy::undocumented_unsafe_blocks)]

mod measure;
mod memory;
mod methods;
mod modes;
mod ranks;
mod transport;
mod workloads;

use std::process::ExitCode;

use halobench_model::Threads;

use crate::modes::{Mode, USAGE, arguments, job, table};
use crate::ranks::{World, print_line};
use crate::transport::mpi::read_settings;
use crate::transport::nccl;
use crate::workloads::spawn;

fn main() -> ExitCode {
    let mode = match arguments::parse(lexopt::Parser::from_env()) {
        Ok(mode) => mode,
        Err(error) => {
            eprintln!("halobench-worker: {error}\nSee halobench-worker --help.");
            return ExitCode::from(2);
        }
    };
    match mode {
        Mode::Help => {
            print_line(USAGE.trim_end());
            ExitCode::SUCCESS
        }
        Mode::Job { path, threads, gpus, cores_beside_gpu, lists_settings } => {
            if !gpus.is_empty() {
                nccl::log::keep_log();
            }
            let settings = if lists_settings { read_settings() } else { Vec::new() };
            World::with(threads, &gpus, cores_beside_gpu, |world| job::run(world, &path, settings))
        }
        Mode::Spawned(threads) => spawn::child(threads),
        Mode::Table(request, gpus) => {
            World::with(Threads::Single, &gpus, None, |world| table::run(world, &request))
        }
    }
}
