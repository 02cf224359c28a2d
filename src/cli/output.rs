//! A run's result folder.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;

use super::console;
use super::decisions::{self, DecisionFiles};
use super::exit::{Result, bad_input};
use crate::real::Journal;
use crate::report::{charts, csv, grades, html, json, terminal};
use crate::results::{Contents, Folder, Results};
use crate::scenario::{Plan, Scenario};

/// The fingerprint and then each strategy's runs in order, gzipped. Only the same version of simctl can read it.
pub(super) const SHARD_RUNS: &str = "shard-runs.gz";

const SUMMARY: &str = "summary.csv";
const RUNS: &str = "runs.csv";
const TIMESERIES: &str = "timeseries.csv";
const REPORT: &str = "report.html";
pub(super) const WINDOWS: &str = "windows.csv";

/// Every name that simctl may write in a result folder.
pub(super) fn all_file_names() -> Vec<&'static str> {
    let mut names = vec![SUMMARY, RUNS, TIMESERIES, REPORT];
    names.extend([WINDOWS, decisions::FILE, grades::FILE, Journal::FILE]);
    names.extend(super::sweep::FILES);
    names.push(SHARD_RUNS);
    names.extend(charts::file_names());
    for contents in [Contents::Run, Contents::Sweep, Contents::Shard] {
        names.extend([contents.index(), contents.manifest()]);
    }
    names
}

/// It is opened before the run, so that a folder that cannot be written is reported at once.
/// How much of a run's results is shown and written.
#[derive(Clone, Copy, Debug, Default, Args)]
pub(super) struct AmountArgs {
    /// Print every figure, backlog and note
    #[arg(long)]
    details: bool,
    /// Keep every run in timeseries.csv [default: past eight runs, the median and the worst]
    #[arg(long)]
    all_series: bool,
}

pub(super) struct Output {
    folder: Folder,
    pub decisions: Option<DecisionFiles>,
    charts: bool,
    /// Whether stdout gets `summary.json` in place of the report.
    pub json: bool,
    pub amount: AmountArgs,
    /// The contents of `grades.csv`, which only `serve` writes.
    pub grades: Option<Vec<u8>>,
    pub journal: Option<Journal>,
}

impl Output {
    /// `optional` names the files that this run writes beside the usual ones.
    pub(super) fn prepare(out: &Path, charts: bool, optional: &[&'static str]) -> Result<Self> {
        let mut names = vec![SUMMARY, RUNS, TIMESERIES, REPORT, Contents::Run.index()];
        names.extend(optional);
        if charts {
            names.extend(charts::file_names());
        }
        let folder = Folder::open(out, Contents::Run, &names).map_err(bad_input)?;
        let logs_decisions = optional.contains(&decisions::FILE);
        let decisions = logs_decisions.then(|| DecisionFiles::new(folder.scratch()));
        Ok(Self {
            folder,
            decisions,
            charts,
            json: false,
            amount: AmountArgs::default(),
            grades: None,
            journal: None,
        })
    }

    /// The folder for a plan's runs.
    pub(super) fn for_plan(
        out: &Path,
        charts: bool,
        plan: &Plan,
        logs_decisions: bool,
    ) -> Result<Self> {
        let mut optional = Vec::from_iter(logs_decisions.then_some(decisions::FILE));
        if has_windows(plan.strategies.iter().map(|each| &each.scenario)) {
            optional.push(WINDOWS);
        }
        Self::prepare(out, charts, &optional)
    }

    /// A place for temporary files, on the disk that the results go to.
    pub(super) fn scratch(&self) -> &Path {
        self.folder.scratch()
    }

    /// Writes the folder and prints the report. Either is still done if the other fails.
    pub(super) fn publish(self, results: &Results) -> Result<()> {
        let format = match (self.json, self.amount.details) {
            (true, _) => json::summary,
            (false, true) => terminal::render_details,
            (false, false) => terminal::render,
        };
        console::print_report(&format(results), self.write(results))
    }

    fn write(self, results: &Results) -> Result<PathBuf, Box<dyn Error>> {
        let mut charts = Vec::new();
        if self.charts {
            charts = charts::draw(results)?;
        }
        let page = html::render(results, &charts)?;
        // `self.folder` stays open after an interruption, as its scratch space holds the decisions.
        let mut folder = if results.interrupted {
            self.folder.partial()?
        } else {
            self.folder
        };
        folder.write_with(SUMMARY, |out| csv::summary(results, out))?;
        folder.write_with(RUNS, |out| csv::runs(results, out))?;
        folder.write_with(TIMESERIES, |out| {
            csv::timeseries(results, self.amount.all_series, out)
        })?;
        if has_windows(results.strategies.iter().map(|each| &each.scenario)) {
            folder.write_with(WINDOWS, |out| csv::windows(results, out))?;
        }
        if let Some(log) = self.decisions {
            folder.write_with(decisions::FILE, |out| log.join(out))?;
        }
        for chart in &charts {
            folder.write(&chart.file_name, &chart.png)?;
        }
        if let Some(bytes) = &self.grades {
            folder.write(grades::FILE, bytes)?;
        }
        if let Some(journal) = self.journal {
            folder.write_with(Journal::FILE, |out| journal.write_to(out))?;
        }
        folder.write(REPORT, page)?;
        folder.write(Contents::Run.index(), json::summary(results))?;
        Ok(folder.commit()?)
    }
}

/// Whether any of them has a threshold that holds in every window.
pub(super) fn has_windows<'s>(scenarios: impl Iterator<Item = &'s Arc<Scenario>>) -> bool {
    let mut thresholds = scenarios.flat_map(|scenario| scenario.thresholds.values());
    thresholds.any(|threshold| threshold.every.is_some())
}
