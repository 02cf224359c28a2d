//! `simctl run`.

use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};

use super::console;
use super::exit::{Exit, Failure};
use super::gate::Gate;
use super::load::{self, Selection};
use super::output::Output;
use super::progress::{self, Threads};
use crate::analysis::compare::Evidence;
use crate::analysis::{Mode, Runner, require_workload};
use crate::engine::live;
use crate::report::comparison;
use crate::results::Results;
use crate::results::stored::Stored;
use crate::scenario::{Plan, Source};

/// Run a scenario's strategies, judge its thresholds, and write the results
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  simctl run peak.toml
  simctl run peak.toml --strategy fixed --set polling.interval=5s --runs 10
  simctl run peak.toml --baseline baseline --junit gate.xml
  simctl run peak.toml --live --set duration=30s")]
pub(super) struct Run {
    /// The scenario
    file: PathBuf,
    /// Run in wall time, over HTTP to a provider on a loopback port
    #[arg(long)]
    live: bool,
    /// Run in wall time, sending real load to a service of your own
    #[arg(long, value_name = "URL", conflicts_with = "live", value_hint = ValueHint::Url)]
    target: Option<String>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    threads: Threads,
    /// The folder for the results [default: results/<file stem>]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    out: Option<PathBuf>,
    /// Print summary.json in place of the report
    #[arg(long)]
    json: bool,
    /// Draw no charts
    #[arg(long)]
    no_charts: bool,
    /// Also write decisions.csv: what the client did after each failure, and why
    #[arg(long)]
    decisions: bool,
    /// Compare with the results in this folder, and exit 1 on a regression
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    baseline: Option<PathBuf>,
    #[command(flatten)]
    gate: Gate,
}

impl Run {
    pub fn execute(self) -> Result<Exit, Failure> {
        let mode = self.mode()?;
        let source = Source::read(&self.file)?;
        let source = if self.target.is_some() {
            source.with_real_provider()
        } else {
            source
        };
        let plan = self.selection.plan_of(&source)?;
        require_workload(&plan)?;
        if let Mode::Target(target) = &mode {
            for strategy in &plan.strategies {
                live::check_target(target, &strategy.scenario).map_err(Failure::bad_input)?;
                console::say(&format!(
                    "{}: {}",
                    strategy.name,
                    live::announce(target, &strategy.scenario)
                ));
            }
        }
        let out = self
            .out
            .clone()
            .unwrap_or_else(|| load::default_out(&self.file));
        let mut output = Output::prepare(&out, !self.no_charts, self.decisions, &[])?;
        let baseline = self.baseline(&out)?;
        output.json = self.json;
        let folders = Vec::from_iter(self.baseline.iter().chain([&out]).map(PathBuf::as_path));
        self.gate.prepare(&source.files(), &folders)?;
        if let Some(baseline) = &baseline {
            let scenario = &plan.strategies[0].scenario;
            Evidence::against(baseline, scenario.seed, scenario.runs as usize)
                .map_err(Failure::bad_input)?;
        }

        let mut results = self.measure(mode, &plan, &output)?;
        let compared = baseline
            .filter(|_| !results.interrupted)
            .map(|baseline| self.gate.compare(&baseline, &Stored::from(&results)))
            .transpose()?;
        let gate_written = self.gate.write(Some(&results), compared.as_ref());
        let regressed = compared.as_ref().filter(|compared| !compared.passed);
        results.failure = regressed.map(comparison::verdict);
        results.loosened = compared
            .iter()
            .flat_map(|compared| compared.loosened.clone())
            .collect();
        output.publish(&results)?;
        match compared.as_ref().map(comparison::render) {
            // Nothing but JSON may reach stdout.
            Some(text) if self.json => console::tell(text.trim_end()),
            Some(text) => console::print(&format!("\n{text}"))?,
            None => {}
        }
        gate_written?;
        Ok(match results.interrupted {
            true => Exit::Interrupted,
            false => Exit::of_gate(results.passed()),
        })
    }

    fn mode(&self) -> Result<Mode, Failure> {
        let Some(target) = &self.target else {
            return Ok(if self.live {
                Mode::Live
            } else {
                Mode::Simulated
            });
        };
        // The URL is not repeated, as it may hold a password.
        let refusal = |_| Failure::bad_input("--target needs a URL like http://localhost:8080");
        target.parse().map(Mode::Target).map_err(refusal)
    }

    /// `out` must exist by now, so that any spelling of it can be resolved.
    fn baseline(&self, out: &Path) -> Result<Option<Stored>, Failure> {
        let Some(folder) = &self.baseline else {
            return match self.gate.tolerances.is_empty() {
                true => Ok(None),
                false => Err(Failure::bad_input("--tolerance needs --baseline")),
            };
        };
        let baseline = Stored::read(folder)?;
        if out.canonicalize().ok() == folder.canonicalize().ok() {
            return Err(Failure::bad_input(format!(
                "the results would overwrite the baseline in {}; give another folder with --out",
                folder.display()
            )));
        }
        Ok(Some(baseline))
    }

    fn measure(&self, mode: Mode, plan: &Plan, output: &Output) -> Result<Results, Failure> {
        let own = match &mode {
            Mode::Simulated => Vec::new(),
            Mode::Live => vec!["--live".into()],
            // One with a password or a query has been refused by now.
            Mode::Target(target) => vec!["--target".into(), target.to_string()],
        };
        self.threads.start()?;
        let control = progress::stop_on_interrupt()?;
        let open_log = output
            .decisions
            .as_ref()
            .map(|files| |place: usize, run| files.open(place, &plan.strategies[place].name, run));
        let runner = Runner {
            mode,
            control,
            decisions: open_log.as_ref().map(|open| open as _),
        };
        let runs = plan
            .strategies
            .iter()
            .map(|strategy| u64::from(strategy.scenario.runs))
            .sum();
        let results = progress::watch(control, Some(runs), || runner.run(plan))?;
        Ok(Results {
            command: self.selection.command("run", &self.file, &own),
            ..results
        })
    }
}
