//! One setting, simulated and judged: the step that `sweep` and `solve` repeat.

use std::ops::RangeInclusive;

use indexmap::IndexMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::spread::{by_metric, mean};
use super::thresholds::judge;
use crate::engine::{Control, Run, simulated};
use crate::metrics::{Measures, Metric, Part, Value};
use crate::results::Check;
use crate::scenario::{Override, Plan, Scenario, ScenarioError, Source, Threshold};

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
    match plan.strategies.iter().find(|strategy| !strategy.scenario.has_workload()) {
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
        let plan = self.source.plan(&self.strategies, &[&self.overrides, tried].concat())?;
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
    /// Work was lost or abandoned, and no threshold allows for it.
    Loss {
        metric: String,
        value: Value,
    },
    /// The simulation hit one of its caps.
    Runaway {
        cause: String,
    },
}

pub(super) struct Trial {
    /// Means over the runs.
    pub metrics: Measures,
    pub objections: Vec<Objection>,
}

/// `None` if it was stopped.
pub(super) fn run(
    scenario: &Scenario,
    numbers: RangeInclusive<u32>,
    control: &Control,
) -> Option<Trial> {
    let once = |number| {
        let run = || simulated::run(scenario, Run::new(number, control));
        (!control.is_stopped()).then(|| run().map(|measured| measured.measures))
    };
    let runs: Vec<_> = numbers.into_par_iter().map(once).collect::<Option<_>>()?;
    if control.is_stopped() {
        return None;
    }
    Some(match runs.into_iter().collect::<Result<Vec<_>, _>>() {
        Ok(runs) => judged(scenario, &Vec::from_iter(&runs)),
        Err(error) => Trial {
            metrics: Measures::default(),
            objections: vec![Objection::Runaway { cause: error.to_string() }],
        },
    })
}

fn judged(scenario: &Scenario, runs: &[&Measures]) -> Trial {
    let means = by_metric(runs).into_iter().map(|(name, values)| (name.into(), mean(&values)));
    let metrics = Measures(means.collect());
    let failed = |thresholds| judge(thresholds, runs).into_iter().filter(|check| !check.passed);
    let unstated = loss_bounds(&scenario.thresholds, &metrics);
    let objections = failed(&scenario.thresholds)
        .map(|Check { metric, value, .. }| Objection::Threshold { metric, value })
        .chain(
            failed(&unstated).map(|Check { metric, value, .. }| Objection::Loss { metric, value }),
        );
    Trial { objections: objections.collect(), metrics }
}

/// A maximum of zero for each kind of loss that has none. Dropping work would otherwise be the
/// cheapest way to pass.
fn loss_bounds(
    stated: &IndexMap<String, Threshold>,
    metrics: &Measures,
) -> IndexMap<String, Threshold> {
    let is_bounded = |name: &str| stated.get(name).is_some_and(|bound| bound.max.is_some());
    let mut bounds = IndexMap::new();
    for loss in Metric::LOSSES.into_iter().filter(|loss| !is_bounded(loss.name())) {
        let names = metrics.0.keys().filter(|name| name.ends_with(loss.name()));
        let (whole, parts): (Vec<_>, Vec<_>) =
            names.partition(|name| Part::parse(name) == Some((Part::Whole, loss)));
        // An allowance for one group or lane leaves the others with none.
        let names = if parts.iter().any(|name| is_bounded(name)) { parts } else { whole };
        for name in names.into_iter().filter(|name| !is_bounded(name)) {
            bounds.insert(name.clone(), Threshold { max: Some(0.0), ..Threshold::default() });
        }
    }
    bounds
}
