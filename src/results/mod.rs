//! What a simulation found.

mod folder;
pub(crate) mod stored;

use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

pub(crate) use folder::{Contents, Folder};

use crate::ledger::Measurement;
use crate::metrics::{Metric, Value};
use crate::scenario::{Scenario, Threshold};

/// Every strategy of one scenario, run and judged.
#[derive(Clone, Debug)]
pub struct Results {
    /// The scenario's name.
    pub name: String,
    pub(crate) engine: Engine,
    /// With a run's number, it decides every random draw.
    pub seed: u64,
    /// How many times each strategy was to be run.
    pub runs: u32,
    /// Reproduces the figures. It leaves out what cannot change them, such as threads and folders.
    pub(crate) command: String,
    pub(crate) interrupted: bool,
    /// Why the command fails whatever the thresholds say, as a sentence.
    pub(crate) failure: Option<String>,
    /// The thresholds and tolerances that are looser than the baseline's, as sentences.
    pub(crate) loosened: Vec<String>,
    /// How each trace was read.
    pub(crate) notes: Vec<String>,
    /// In the order of the scenario file.
    pub strategies: Vec<StrategyResults>,
    /// The most severe is first.
    pub findings: Vec<Finding>,
}

impl Results {
    /// Whether every threshold held and no harm failed a strategy, as for exit code 0.
    pub fn passed(&self) -> bool {
        self.thresholds_held() && self.failure.is_none()
    }

    pub(crate) fn thresholds_held(&self) -> bool {
        self.checks().all(|check| check.passed)
    }

    /// The checks of all the strategies.
    pub(crate) fn checks(&self) -> impl Iterator<Item = &Check> {
        self.strategies.iter().flat_map(|each| &each.checks)
    }

    /// The names of the strategies that `keep` accepts.
    pub(crate) fn strategy_names(&self, keep: impl Fn(&StrategyResults) -> bool) -> Vec<&str> {
        let kept = self.strategies.iter().filter(|strategy| keep(strategy));
        kept.map(|strategy| strategy.name.as_str()).collect()
    }

    /// The most runs that any strategy has. After an interruption it can be less than `runs`.
    pub(crate) fn max_runs(&self) -> usize {
        let counts = self.strategies.iter().map(|strategy| strategy.runs.len());
        counts.max().unwrap_or(0)
    }

    pub(crate) fn has_several_runs(&self) -> bool {
        self.max_runs() > 1
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Engine {
    Simulated,
    Live,
    Target,
    Serve,
}

/// What one strategy measured, over all its runs.
#[derive(Clone, Debug)]
pub struct StrategyResults {
    /// The name of its `[strategies.NAME]` table.
    pub name: String,
    pub(crate) scenario: Arc<Scenario>,
    /// At least one. Every series in one [`Results`] has the same bin width.
    pub(crate) runs: Vec<Measurement>,
    /// Each metric over the runs, by its full name.
    pub(crate) metrics: IndexMap<String, Spread>,
    /// Each threshold, then any harm that fails the strategy.
    pub(crate) checks: Vec<Check>,
}

impl StrategyResults {
    /// The mean over the runs. It is infinite for never, and `None` if the metric is unknown or
    /// does not apply to this strategy.
    pub fn mean(&self, metric: Metric) -> Option<f64> {
        self.metrics.get(metric.name())?.mean.0
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Spread {
    /// It is unknown or never if any run's value is.
    pub mean: Value,
    /// The mean's 95% interval, given several finite runs.
    pub interval: Option<(f64, f64)>,
    pub worst: Value,
}

/// One threshold, or one kind of harm, judged.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Check {
    pub metric: String,
    pub threshold: Threshold,
    /// The value in the run that decided it.
    pub value: Value,
    pub runs_held: u32,
    pub passed: bool,
    /// For harm that no threshold bounds: the line under `[thresholds]` that would allow it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allowed_by: Option<String>,
}

impl Severity {
    /// Whether it reports harm. Such findings are shown above the figures.
    pub(crate) fn is_grave(self) -> bool {
        self <= Self::Loss
    }
}

/// What happened, in words.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    /// How much it matters.
    pub severity: Severity,
    /// The strategies that it applies to. It is empty if it applies to all.
    pub strategies: Vec<String>,
    /// One or more whole sentences.
    pub text: String,
}

/// How much a finding matters. The most severe sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    /// The arrivals cannot be kept up with, whatever else the figures say.
    Overload,
    /// Work was lost, doubled or left unfinished, or the figures cannot be compared.
    Loss,
    /// Something that probably needs a change.
    Warning,
    /// Something that explains the figures.
    Note,
}
