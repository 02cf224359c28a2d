//! The figures of the thresholds in a long run, and whether they clearly fail there.

use indexmap::IndexMap;

use crate::ledger::Measurement;
use crate::metrics::{Metric, Unit};
use crate::scenario::{Scenario, Threshold};
use crate::time::Duration;

/// A figure fails clearly if it is out by this share of its bound.
const CLEARLY: f64 = 0.05;
/// A figure within this share of its bound may cross it as the warm-up fades, so it gets a second look.
const NEAR: f64 = 0.25;
/// A ratio must also be out by this much, or a bound of zero would fail on one request in a million.
const LEAST_RATIO: f64 = 0.001;

/// Whether a threshold's figure would settle in a long run. A total or a maximum only grows with it.
pub(super) fn settles(name: &str, threshold: &Threshold) -> bool {
    threshold.every.is_some() || Metric::named(name).is_some_and(Metric::is_typical)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Standing {
    Holds,
    /// It is within reach of its bound, on either side.
    Near,
    ClearlyFails,
}

/// Each threshold's figure, by the name of its metric. One on work that has an end has none.
pub(super) type Figures = IndexMap<String, (f64, Standing)>;

/// `span` is the length of time that the user's own run stands for.
pub(super) fn of(scenario: &Scenario, run: &Measurement, span: Duration) -> Figures {
    let mut figures = Figures::new();
    for (name, threshold) in &scenario.thresholds {
        let figure = match threshold.every {
            Some(_) => typical_worst_window(scenario, run, name, span),
            None => run.measures.named(name),
        };
        if let (Some(figure), Some(metric)) = (figure, Metric::named(name)) {
            figures.insert(name.clone(), (figure, standing(metric, threshold, figure)));
        }
    }
    figures
}

/// The more windows there are, the worse the worst of them is by chance alone. So this takes the
/// worst in each `span` of the run's second half, and gives the median of those.
fn typical_worst_window(
    scenario: &Scenario,
    run: &Measurement,
    name: &str,
    span: Duration,
) -> Option<f64> {
    let (windows, threshold) = (run.windows.get(name)?, &scenario.thresholds[name]);
    let count_in = |time: Duration| (time.as_nanos() / windows.every.as_nanos()) as usize;
    let whole = count_in(scenario.duration).min(windows.values.len());
    let per_span = count_in(span).clamp(1, whole.max(1));
    let settled = &windows.values[(whole / 2).min(whole.saturating_sub(per_span))..whole];
    let by_excess = |a: &f64, b: &f64| {
        let [a, b] = [a, b].map(|figure| threshold.excess(Some(*figure)));
        a.total_cmp(&b)
    };
    let mut worst = Vec::new();
    for span in settled.chunks_exact(per_span) {
        let figures = span.iter().filter_map(|value| (*value)?.0);
        worst.extend(figures.max_by(by_excess));
    }
    worst.sort_by(by_excess);
    worst.get(worst.len().saturating_sub(1) / 2).copied()
}

/// Whether a figure of the long run is clearly worse than the one that short runs give.
pub(super) fn is_clearly_worse(name: &str, threshold: &Threshold, long: f64, short: f64) -> bool {
    let as_in_short_runs = Threshold {
        max: threshold.max.map(|_| short),
        min: threshold.min.map(|_| short),
        ..Threshold::default()
    };
    let is_worse = |metric| standing(metric, &as_in_short_runs, long) == Standing::ClearlyFails;
    Metric::named(name).is_some_and(is_worse)
}

fn standing(metric: Metric, threshold: &Threshold, figure: f64) -> Standing {
    // Work that has an end helps to make up a least total, and the long run has none of that.
    let min = threshold.min.filter(|_| !metric.is_total());
    let sides = [
        threshold.max.map(|max| (max, figure - max)),
        min.map(|min| (min, min - figure)),
    ];
    let mut standing = Standing::Holds;
    for (bound, excess) in sides.into_iter().flatten() {
        // What matters of a target like 99% is the 1% that it leaves.
        let (size, least) = match metric.unit() {
            Unit::Ratio => (bound.min(1.0 - bound), LEAST_RATIO),
            _ => (bound, 0.0),
        };
        if excess > (CLEARLY * size).max(least) {
            return Standing::ClearlyFails;
        } else if excess > -NEAR * size {
            standing = Standing::Near;
        }
    }
    standing
}
