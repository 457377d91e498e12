//! Exit statuses. Scripts depend on them.

use std::process::ExitCode;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Fine,
    /// A case failed, nothing was measured, or the command could not do its job.
    Failed,
    /// Bad arguments, suite or site file; nothing was launched.
    BadInput,
    Slower,
    Interrupted(i32),
    /// The status of a program that ran on our behalf.
    Passed(u8),
}

impl Exit {
    pub fn of_error(error: &anyhow::Error) -> Self {
        if error.is::<BadInput>() { Self::BadInput } else { Self::Failed }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(match exit {
            Exit::Fine => 0,
            Exit::Failed => 1,
            Exit::BadInput => 2,
            Exit::Slower => 3,
            Exit::Interrupted(signal) => 128 + signal as u8,
            Exit::Passed(status) => status,
        })
    }
}

/// An error that the user mends by changing an argument or a file.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadInput(pub String);

pub fn bad_input(message: impl ToString) -> anyhow::Error {
    BadInput(message.to_string()).into()
}
