//! `halobench-worker`: the MPI program that measures and verifies cases.
#![deny(unsafe_code)]
#![deny(clippy::undocumented_unsafe_blocks)]

mod application;
mod arguments;
mod capacity;
mod copy;
mod device;
mod disturbance;
mod field;
mod job;
mod machine;
mod methods;
mod mpi;
mod pattern;
mod phases;
mod port;
mod space;
mod survey;
mod table;
mod timing;
mod workloads;
mod world;

use std::process::ExitCode;

use arguments::{Mode, USAGE};
use halobench_model::Threads;
use world::World;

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
            table::say(USAGE.trim_end());
            ExitCode::SUCCESS
        }
        Mode::Job { path, threads, gpus } => {
            World::with(threads, &gpus, |world| job::run(world, &path))
        }
        Mode::Spawned(threads) => workloads::spawn::child(threads),
        Mode::Table(request, gpus) => {
            World::with(Threads::Single, &gpus, |world| table::run(world, &request))
        }
    }
}
