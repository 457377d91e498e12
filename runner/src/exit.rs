//! The program's exit statuses. Users' scripts depend on the numbers, so those must not change.

use std::process::ExitCode;

use halobench_analysis::Outcome;

/// How a command ended, which decides the exit status of the process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success,
    /// A case failed, nothing was measured, or the command could not do its job.
    Failed,
    /// Bad arguments, suite or site file; nothing was launched.
    BadInput,
    /// `compare` or `check` found something that is slower than its baseline.
    Slower,
    /// The signal with this number stopped the command.
    Interrupted(i32),
    /// The exit status of another program, such as `sbatch`, passed on unchanged.
    Forwarded(u8),
}

impl Exit {
    pub fn of_error(error: &anyhow::Error) -> Self {
        if error.is::<BadInput>() { Self::BadInput } else { Self::Failed }
    }
}

impl From<Outcome> for Exit {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Passed => Self::Success,
            Outcome::Failed => Self::Failed,
            Outcome::Slower => Self::Slower,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(match exit {
            Exit::Success => 0,
            Exit::Failed => 1,
            Exit::BadInput => 2,
            Exit::Slower => 3,
            Exit::Interrupted(signal) => 128 + signal as u8,
            Exit::Forwarded(status) => status,
        })
    }
}

/// An error that the user can fix by changing an argument or a file. It gives exit status 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadInput(pub String);

pub fn bad_input(message: impl ToString) -> anyhow::Error {
    BadInput(message.to_string()).into()
}
