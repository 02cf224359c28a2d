//! `simctl solve`.

use std::path::PathBuf;

use clap::{ArgGroup, Args};

use super::console;
use super::exit::{Exit, Result};
use super::progress::{self, ThreadArgs};
use super::scenario_args::ScenarioArgs;
use super::signals;
use crate::analysis::solve::{Goal, Search};
use crate::report::solve::{json, render};

/// Find the smallest or largest value of one key at which every threshold holds
#[derive(Debug, Args)]
#[command(group = ArgGroup::new("goal").required(true))]
#[command(after_help = "\
Examples:
  simctl solve peak.toml --minimize ingest.workers --between 1 64
  simctl solve peak.toml --maximize ingest.arrivals.scale --between 0.5 4 --runs 10
  simctl solve peak.toml --maximize faults.outage.until --between 4m 30m --json")]
pub(super) struct SolveArgs {
    /// The scenario
    file: PathBuf,
    /// The key to make as small as will pass
    #[arg(long, value_name = "KEY", group = "goal")]
    minimize: Option<String>,
    /// The key to make as large as will pass
    #[arg(long, value_name = "KEY", group = "goal")]
    maximize: Option<String>,
    /// The range to search: numbers, durations, rates or sizes
    #[arg(long, required = true, num_args = 2, value_names = ["LOW", "HIGH"])]
    #[arg(action = clap::ArgAction::Set)]
    between: Vec<String>,
    /// Fresh runs to confirm the answer on. Fewer are quicker, and give a weaker bound [default: enough for 95%]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    confirm_runs: Option<u32>,
    #[command(flatten)]
    scenario: ScenarioArgs,
    #[command(flatten)]
    threads: ThreadArgs,
    /// Print JSON, with every value that was tried
    #[arg(long)]
    json: bool,
}

impl SolveArgs {
    pub(super) fn execute(self) -> Result<Exit> {
        let (goal, key) = match self.minimize {
            Some(key) => (Goal::Minimize, key),
            None => (Goal::Maximize, self.maximize.unwrap_or_default()),
        };
        let subject = self.scenario.subject(&self.file)?;
        let between = [&*self.between[0], &self.between[1]];
        let search = Search::new(&subject, &key, goal, between, self.confirm_runs)?;
        console::remarks(&search.remarks);
        let mut strategies = search.plan.strategies.iter();
        if strategies.all(|strategy| strategy.scenario.thresholds.is_empty()) {
            console::warn("there are no [thresholds], so any value passes that does no harm");
        }

        self.threads.start()?;
        let control = signals::stop_on_interrupt()?;
        let solution = progress::with_bar(control, None, || search.run(control));
        progress::check_memory(control)?;
        let Some(solution) = solution else {
            console::note(
                "Interrupted before there was an answer. For a slow scenario, `--confirm-runs 5` is quicker.",
            );
            return Ok(Exit::Interrupted);
        };
        let format = if self.json { json } else { render };
        console::print(&format(&solution))?;
        Ok(Exit::from_passed(solution.is_confirmed()))
    }
}
