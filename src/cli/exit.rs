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
    pub fn of_gate(passed: bool) -> Self {
        if passed {
            Self::Success
        } else {
            Self::CheckFailed
        }
    }
}

/// Why a command could not give its answer.
#[derive(Debug)]
pub(super) struct Failure {
    exit: Exit,
    message: String,
    excerpt: Option<Excerpt>,
}

impl Failure {
    pub fn bad_input(cause: impl Display) -> Self {
        Self::plain(Exit::BadInput, cause)
    }

    pub fn while_running(cause: impl Display) -> Self {
        Self::plain(Exit::RunFailed, cause)
    }

    fn plain(exit: Exit, cause: impl Display) -> Self {
        Self {
            exit,
            message: cause.to_string(),
            excerpt: None,
        }
    }

    pub fn report(self) -> Exit {
        let style = AnsiColor::Red.on_default().bold();
        // It is not wrapped, so that an editor or grep finds the file, line and key together.
        console::tell(&format!(
            "{style}error:{style:#} {}",
            printable(&self.message)
        ));
        if let Some(Excerpt {
            line_number,
            line,
            marked,
        }) = self.excerpt
        {
            let shown = |text: &str| printable(&text.replace('\t', " ")).into_owned();
            let margin = " ".repeat(line_number.to_string().len());
            let indent = " ".repeat(display_width(&shown(&line[..marked.start])));
            let marks = "^".repeat(display_width(&shown(&line[marked])).max(1));
            console::tell(&format!(" {line_number} │ {}", shown(&line)));
            console::tell(&format!(" {margin} │ {indent}{style}{marks}{style:#}"));
        }
        self.exit
    }
}

impl From<ScenarioError> for Failure {
    fn from(error: ScenarioError) -> Self {
        Self {
            excerpt: error.excerpt().cloned(),
            ..Self::bad_input(error)
        }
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
