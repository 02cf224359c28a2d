//! What pollers cost and achieve, with the working.

use crate::metrics::Metric::{self, *};
use crate::metrics::figures::{number, value};
use crate::results::StrategyResults;

/// Nothing, if no job was started.
pub(super) fn describe(strategy: &StrategyResults) -> Vec<String> {
    let Some((jobs, polls)) = strategy
        .mean(JobsStarted)
        .zip(strategy.mean(Polls))
        .filter(|(jobs, _)| *jobs > 0.0)
    else {
        return Vec::new();
    };
    let mean = |metric: Metric| value(metric.unit(), strategy.mean(metric).into());
    vec![
        format!(
            "Load: {} jobs × {} polls each = {} polls, of {} requests in all. The peak is {}, with {} at once.",
            number(jobs),
            number(polls / jobs),
            number(polls.round()),
            mean(Requests),
            mean(PeakRps),
            mean(PeakConcurrency)
        ),
        format!(
            "Lag: a job's end is seen after {} on average, and within {} for 95% of jobs.",
            mean(DetectionLagMean),
            mean(DetectionLagP95)
        ),
    ]
}
