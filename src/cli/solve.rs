//! `simctl solve`.

use std::path::PathBuf;

use clap::{ArgGroup, Args};

use super::console;
use super::exit::{Exit, Failure};
use super::load::Selection;
use super::progress::{self, Threads};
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
pub(super) struct Solve {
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
    selection: Selection,
    #[command(flatten)]
    threads: Threads,
    /// Print JSON, with every value that was tried
    #[arg(long)]
    json: bool,
}

impl Solve {
    pub fn execute(self) -> Result<Exit, Failure> {
        let goal = if self.minimize.is_some() {
            Goal::Minimize
        } else {
            Goal::Maximize
        };
        let key = self.minimize.or(self.maximize).unwrap_or_default();
        let subject = self.selection.subject(&self.file)?;
        let between = [&*self.between[0], &self.between[1]];
        let search = Search::new(&subject, &key, goal, between, self.confirm_runs)?;
        search.plan.notes.iter().for_each(|note| console::say(note));
        search
            .plan
            .warnings
            .iter()
            .for_each(|warning| console::warn(warning));
        if search
            .plan
            .strategies
            .iter()
            .all(|strategy| strategy.scenario.thresholds.is_empty())
        {
            console::warn("there are no [thresholds], so any value passes that does no harm");
        }

        self.threads.start()?;
        let control = progress::stop_on_interrupt()?;
        let Some(solution) = progress::watch(control, None, || search.run(control)) else {
            console::say("Interrupted before there was an answer.");
            return Ok(Exit::Interrupted);
        };
        console::print(&if self.json {
            json(&solution)
        } else {
            render(&solution)
        })?;
        Ok(Exit::of_gate(solution.is_confirmed()))
    }
}
