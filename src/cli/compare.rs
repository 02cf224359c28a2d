//! `simctl compare`.

use std::path::PathBuf;

use clap::{Args, ValueHint};

use super::console;
use super::exit::{Exit, Failure};
use super::gate::Gate;
use crate::report::{comparison, json};
use crate::results::stored::Stored;

/// Show what changed between two result folders, and exit 1 on a regression
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  simctl compare baseline results/peak
  simctl compare baseline results/peak --tolerance polls=25% --markdown comment.md")]
pub(super) struct Compare {
    /// The baseline's folder
    #[arg(value_name = "BEFORE_DIR", value_hint = ValueHint::DirPath)]
    before: PathBuf,
    /// The folder to judge
    #[arg(value_name = "AFTER_DIR", value_hint = ValueHint::DirPath)]
    after: PathBuf,
    #[command(flatten)]
    gate: Gate,
    /// Print JSON in place of the tables
    #[arg(long)]
    json: bool,
}

impl Compare {
    pub fn execute(self) -> Result<Exit, Failure> {
        let (before, after) = (Stored::read(&self.before)?, Stored::read(&self.after)?);
        self.gate.prepare(&[], &[&self.before, &self.after])?;
        let compared = self.gate.compare(&before, &after)?;
        self.gate.write(None, Some(&compared))?;
        console::print(&if self.json {
            json::text(&compared)
        } else {
            comparison::render(&compared)
        })?;
        Ok(Exit::of_gate(compared.passed))
    }
}
