//! How a command ends.

use std::fmt::Display;

use anstyle::AnsiColor;
use textwrap::core::display_width;

use super::console;
use crate::analysis::{QuestionError, RunError};
use crate::report::text::printable;
use crate::results::stored::ReadError;
use crate::scenario::{Excerpt, ScenarioError};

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

/// Why a command could not give its answer.
#[derive(Debug)]
pub(super) struct CommandError {
    exit: Exit,
    message: String,
    excerpt: Option<Excerpt>,
}

impl CommandError {
    pub(super) fn bad_input(cause: impl Display) -> Self {
        Self::new(Exit::BadInput, cause)
    }

    pub(super) fn run_failed(cause: impl Display) -> Self {
        Self::new(Exit::RunFailed, cause)
    }

    fn new(exit: Exit, cause: impl Display) -> Self {
        Self {
            exit,
            message: cause.to_string(),
            excerpt: None,
        }
    }

    /// Prints the error to stderr, and returns the exit code.
    pub(super) fn report(self) -> Exit {
        let style = AnsiColor::Red.on_default().bold();
        // It is not wrapped, so that an editor or grep finds the file, line and key together.
        let message = printable(&self.message);
        console::eprint(&format!("{style}error:{style:#} {message}"));
        if let Some(excerpt) = self.excerpt {
            let (number, line) = (excerpt.line_number, &excerpt.line);
            let shown = |text: &str| printable(&text.replace('\t', " ")).into_owned();
            let margin = " ".repeat(number.to_string().len());
            let indent = " ".repeat(display_width(&shown(&line[..excerpt.marked.start])));
            let marks = "^".repeat(display_width(&shown(&line[excerpt.marked])).max(1));
            console::eprint(&format!(" {number} │ {}", shown(line)));
            console::eprint(&format!(" {margin} │ {indent}{style}{marks}{style:#}"));
        }
        self.exit
    }
}

impl From<ScenarioError> for CommandError {
    fn from(error: ScenarioError) -> Self {
        Self {
            excerpt: error.excerpt().cloned(),
            ..Self::bad_input(error)
        }
    }
}

impl From<ReadError> for CommandError {
    fn from(error: ReadError) -> Self {
        Self::bad_input(error)
    }
}

impl From<RunError> for CommandError {
    fn from(error: RunError) -> Self {
        Self::run_failed(error)
    }
}

impl From<QuestionError> for CommandError {
    fn from(error: QuestionError) -> Self {
        match error {
            QuestionError::Scenario(error) => error.into(),
            other => Self::bad_input(other),
        }
    }
}
