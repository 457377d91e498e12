//! The real command, with real mpirun, SQLite and Slurm. Launches take both cores, so these run
//! one at a time; `make test` sees to that.

mod backends;
mod drop_in;
mod faults;
mod first_steps;
mod imports;
mod invariants;
mod launchers;
mod nothing_lost;
mod reports;
mod slurm;
mod sweeps;
mod verdicts;

#[path = "../support/mod.rs"]
mod support;
