//! `simctl check`.

use std::path::PathBuf;

use clap::Args;

use super::console;
use super::exit::{Exit, Failure};
use super::load::Selection;
use crate::report::json;
use crate::report::text::{counted, wrap};
use crate::results::stored::Settings;

/// Find the mistakes in a scenario, and say how its traces are read, without running it
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  simctl check peak.toml
  simctl check peak.toml --strategy fixed --json")]
pub(super) struct Check {
    /// The scenario
    file: PathBuf,
    #[command(flatten)]
    selection: Selection,
    /// Print each strategy's resolved settings, defaults included, as JSON
    #[arg(long)]
    json: bool,
}

impl Check {
    pub fn execute(self) -> Result<Exit, Failure> {
        let plan = self.selection.plan(&self.file)?;
        let strategies = plan.strategies.iter();
        let text = if self.json {
            plan.notes.iter().for_each(|note| console::say(note));
            let settings =
                strategies.map(|strategy| (&strategy.name, Settings::of(&strategy.scenario)));
            json::text(&indexmap::IndexMap::<_, _>::from_iter(settings))
        } else {
            let names = Vec::from_iter(strategies.map(|strategy| strategy.name.as_str()));
            let verdict = format!(
                "{} is valid, with {}. Strategies: {}.",
                self.file.display(),
                counted(plan.warnings.len(), "warning"),
                names.join(", ")
            );
            plan.notes
                .iter()
                .chain([&verdict])
                .map(|line| wrap(line) + "\n")
                .collect()
        };
        console::print(&text)?;
        Ok(Exit::Success)
    }
}
