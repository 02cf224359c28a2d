//! How much worse a metric may get before it counts.

use crate::metrics::{Metric, Unit, Worse};
use crate::scenario::Tolerance;

/// The means on either side, and what is known of how they were measured.
pub(super) struct Figures {
    pub before: f64,
    pub after: f64,
    /// The fewest runs on either side.
    pub runs: usize,
    pub is_wall_time: bool,
}

/// The change that is let pass, in the metric's unit. A stated tolerance replaces the default whole.
pub(super) fn allowance(metric: Metric, stated: Option<&Tolerance>, figures: &Figures) -> f64 {
    let (before, after, runs) = (figures.before, figures.after, figures.runs);
    if let Some(Tolerance { relative, absolute }) = stated {
        return (relative.unwrap_or(0.0) * before).max(absolute.unwrap_or(0.0));
    }
    let relative = match metric.unit() {
        // A maximum is noisier than other times, since a single draw sets it.
        Unit::Seconds if metric.name().ends_with("_max_s") => 0.25 * before,
        // From 99% on time to 90% is ten times as many late.
        Unit::Ratio if metric.worse() == Worse::Lower => 0.1 * (1.0 - before),
        _ => 0.1 * before,
    };
    let is_count = metric.unit() == Unit::Count
        || (metric.unit() == Unit::PerSecond && metric.worse() == Worse::Higher);
    let absolute = match metric.unit() {
        _ if before == 0.0 && metric.is_harm() => 0.0,
        // Three standard deviations of the difference between two Poisson counts.
        _ if is_count => (3.0 * ((before + after) / runs as f64).sqrt()).max(2.0),
        Unit::Seconds if figures.is_wall_time => 0.05,
        Unit::Seconds => 0.001,
        Unit::Ratio => 0.01,
        _ => 0.0,
    };
    relative.max(absolute)
}
