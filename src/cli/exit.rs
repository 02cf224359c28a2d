//! How a command ends.

use std::fmt::Display;

use anstyle::{AnsiColor, Style};
use textwrap::core::display_width;

use super::console;
use crate::analysis::{QuestionError, RunError};
use crate::report::text::printable;
use crate::results::stored::ReadError;
use crate::scenario::{Excerpt, ScenarioError};

const ERROR: Style = AnsiColor::Red.on_default().bold();

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Exit {
    Success = 0,
    CheckFailed = 1,
    BadInput = 2,
    RunFailed = 3,
    Interrupted = 130,
}

impl Exit {
    pub(super) fn from_passed(passed: bool) -> Self {
        if passed {
            Self::Success
        } else {
            Self::CheckFailed
        }
    }
}

pub(super) type Result<T, E = CommandError> = std::result::Result<T, E>;

/// Why a command could not give its answer.
#[derive(Debug, thiserror::Error)]
pub(super) enum CommandError {
    #[error("{0}")]
    BadInput(String),
    #[error("{0}")]
    RunFailed(String),
    #[error(transparent)]
    Scenario(#[from] ScenarioError),
    #[error(transparent)]
    Question(#[from] QuestionError),
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    Run(#[from] RunError),
}

/// An error that ends the command with [`Exit::BadInput`].
pub(super) fn bad_input(cause: impl Display) -> CommandError {
    CommandError::BadInput(cause.to_string())
}

/// An error that ends the command with [`Exit::RunFailed`].
pub(super) fn run_failed(cause: impl Display) -> CommandError {
    CommandError::RunFailed(cause.to_string())
}

impl CommandError {
    /// Prints the error to stderr, and returns the exit code.
    pub(super) fn report(self) -> Exit {
        // It is not wrapped, so that an editor or grep finds the file, line and key together.
        let message = console::line(&self.to_string());
        console::eprint(&format!("{ERROR}error:{ERROR:#} {message}"));
        if let Self::Scenario(error) | Self::Question(QuestionError::Scenario(error)) = &self
            && let Some(excerpt) = error.excerpt()
        {
            print_excerpt(excerpt);
        }
        match self {
            Self::RunFailed(_) | Self::Run(_) => Exit::RunFailed,
            _ => Exit::BadInput,
        }
    }
}

/// Prints a scenario's line, with marks under the mistake.
fn print_excerpt(excerpt: &Excerpt) {
    let number = excerpt.line_number.to_string();
    let shown = |text: &str| printable(&text.replace('\t', " "));
    let margin = " ".repeat(number.len());
    let [before, marked, after] =
        [&excerpt.before, &excerpt.marked, &excerpt.after].map(|part| shown(part));
    let indent = " ".repeat(display_width(&before));
    let marks = "^".repeat(display_width(&marked).max(1));
    console::eprint(&format!(" {number} │ {before}{marked}{after}"));
    console::eprint(&format!(" {margin} │ {indent}{ERROR}{marks}{ERROR:#}"));
}
