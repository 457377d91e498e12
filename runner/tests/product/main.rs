//! The real command, with real mpirun, SQLite and Slurm. Launches take both cores, so these run
//! one at a time; `make test` sees to that.

mod adaptive;
mod algorithms;
mod answers;
mod applications;
mod backends;
mod bisection;
mod capture;
mod cray;
mod disturbances;
mod drop_in;
mod false_success;
mod faults;
mod figures;
mod first_steps;
mod gate;
mod gpu_libraries;
mod health;
mod hidden_locks;
mod housekeeping;
mod imports;
mod imports_between_modules;
mod invariants;
mod launchers;
mod left_out;
mod limits;
mod logs;
mod nothing_lost;
mod open_keys;
mod operations;
mod other_formats;
mod other_hosts;
mod papers;
mod patterns;
mod pbs;
mod programs;
mod qualify;
mod reports;
mod secrets;
mod shapes;
mod slurm;
mod spreadsheets;
mod states;
mod sweeps;
mod timing;
mod tuned_files;
mod tuning;
mod upgrades;
mod variables;
mod verdicts;
mod verification;
mod watched;
mod weights;

#[path = "../support/mod.rs"]
mod support;
