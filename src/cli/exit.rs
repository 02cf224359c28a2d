//! How a command ends.

use std::fmt::Display;

use miette::{MietteHandlerOpts, Report};

use super::console;
use crate::analysis::{QuestionError, RunError};
use crate::report::text::printable;
use crate::results::stored::ReadError;
use crate::scenario::ScenarioError;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Exit {
    Success = 0,
    CheckFailed = 1,
    BadInput = 2,
    RunFailed = 3,
    Interrupted = 130,
}

impl Exit {
    pub fn of_gate(passed: bool) -> Self {
        if passed { Self::Success } else { Self::CheckFailed }
    }
}

/// Why a command could not give its answer.
#[derive(Debug)]
pub(super) struct Failure {
    exit: Exit,
    cause: Report,
}

impl Failure {
    pub fn bad_input(cause: impl Display) -> Self {
        Self::plain(Exit::BadInput, cause)
    }

    pub fn while_running(cause: impl Display) -> Self {
        Self::plain(Exit::RunFailed, cause)
    }

    fn plain(exit: Exit, cause: impl Display) -> Self {
        Self { exit, cause: Report::msg(printable(&cause.to_string()).into_owned()) }
    }

    pub fn report(self) -> Exit {
        // Unwrapped, so that an editor or grep finds the file, line and key together.
        let handler = MietteHandlerOpts::new().wrap_lines(false).build();
        let text = std::fmt::from_fn(|f| miette::ReportHandler::debug(&handler, &*self.cause, f));
        console::tell(text.to_string().trim_end());
        self.exit
    }
}

impl From<ScenarioError> for Failure {
    fn from(error: ScenarioError) -> Self {
        Self { exit: Exit::BadInput, cause: error.into() }
    }
}

impl From<ReadError> for Failure {
    fn from(error: ReadError) -> Self {
        Self::bad_input(error)
    }
}

impl From<RunError> for Failure {
    fn from(error: RunError) -> Self {
        Self::while_running(error)
    }
}

impl From<QuestionError> for Failure {
    fn from(error: QuestionError) -> Self {
        match error {
            QuestionError::Scenario(error) => error.into(),
            other => Self::bad_input(other),
        }
    }
}
