//! One setting, simulated and judged: the step that `sweep` and `solve` repeat.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::spread::{by_metric, mean};
use super::{BacklogJudge, verdict};
use crate::engine::{Control, EngineError, RunOptions, simulated};
use crate::metrics::{Measures, Value};
use crate::results::Check;
use crate::scenario::{Override, Plan, Scenario, ScenarioError, Source};

/// Why a question cannot be asked.
#[derive(Debug, thiserror::Error)]
pub enum QuestionError {
    #[error(transparent)]
    Scenario(#[from] ScenarioError),
    #[error("strategy `{0}` has nothing to run: add [polling], [ingest] or [webhooks]")]
    NoWorkload(String),
    #[error("{0}")]
    Invalid(String),
}

/// Refuses a scenario that only `serve` has a use for.
pub fn require_workload(plan: &Plan) -> Result<(), QuestionError> {
    match plan
        .strategies
        .iter()
        .find(|strategy| !strategy.scenario.has_workload())
    {
        Some(idle) => Err(QuestionError::NoWorkload(idle.name.clone())),
        None => Ok(()),
    }
}

/// What a question is asked of.
#[derive(Debug)]
pub struct Subject {
    pub source: Source,
    /// All of them, if empty.
    pub strategies: Vec<String>,
    pub overrides: Vec<Override>,
}

impl Subject {
    /// The settings that are tried win over all others.
    pub(super) fn plan(&self, tried: &[Override]) -> Result<Plan, QuestionError> {
        let plan = self
            .source
            .plan(&self.strategies, &[&self.overrides, tried].concat())?;
        require_workload(&plan)?;
        Ok(plan)
    }
}

/// Why a setting does not pass.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Objection {
    Threshold {
        metric: String,
        value: Value,
    },
    /// Harm that no threshold allows for.
    #[serde(rename = "loss")]
    Harm {
        metric: String,
        value: Value,
        /// The line under `[thresholds]` that would.
        #[serde(default)]
        allowed_by: Option<String>,
    },
    /// The simulation hit one of its caps.
    Runaway {
        cause: String,
    },
}

impl Objection {
    pub(super) fn of(check: Check) -> Self {
        let Check {
            metric,
            value,
            allowed_by,
            ..
        } = check;
        match allowed_by {
            Some(_) => Self::Harm {
                metric,
                value,
                allowed_by,
            },
            None => Self::Threshold { metric, value },
        }
    }
}

pub(super) struct Trial {
    /// Means over the runs.
    pub metrics: Measures,
    pub objections: Vec<Objection>,
}

/// Simulates the scenario's own runs. `None` if it was stopped.
pub(super) fn run(scenario: &Scenario, control: &Control) -> Option<Trial> {
    let numbers = Vec::from_iter(1..=scenario.runs);
    let runs = match measure(scenario, &BacklogJudge::new(scenario), &numbers, control)? {
        Ok(runs) => runs,
        Err(error) => {
            let objections = vec![Objection::Runaway {
                cause: error.to_string(),
            }];
            return Some(Trial {
                metrics: Measures::default(),
                objections,
            });
        }
    };
    let runs = Vec::from_iter(&runs);
    let means = by_metric(&runs)
        .into_iter()
        .map(|(name, values)| (name.into(), mean(&values)));
    let failed = verdict::judge(&scenario.thresholds, &runs)
        .into_iter()
        .filter(|check| !check.passed);
    Some(Trial {
        metrics: Measures(means.collect()),
        objections: failed.map(Objection::of).collect(),
    })
}

/// The metrics of the runs with these numbers. `None` if it was stopped.
pub(super) fn measure(
    scenario: &Scenario,
    judge: &BacklogJudge<'_>,
    numbers: &[u32],
    control: &Control,
) -> Option<Result<Vec<Measures>, EngineError>> {
    let once = |number: &u32| {
        if control.is_stopped() {
            return None;
        }
        Some(
            simulated::run(scenario, RunOptions::new(*number, control)).map(|mut run| {
                judge.judge(&mut run);
                run.measures
            }),
        )
    };
    let runs: Vec<_> = numbers.par_iter().map(once).collect::<Option<_>>()?;
    (!control.is_stopped()).then(|| runs.into_iter().collect())
}
