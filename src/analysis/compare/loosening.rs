//! Thresholds and tolerances that a change removes or loosens. A gate passes more easily for them,
//! so a reviewer must hear of them first.

use indexmap::{IndexMap, IndexSet};

use super::tolerance;
use crate::analysis::spread::{finite, mean};
use crate::metrics::{Metric, Part, Unit, Value};
use crate::results::stored::StoredStrategy;
use crate::scenario::{Threshold, Tolerance};
use crate::time::Duration;

/// A sentence for each. `baseline` has each metric's value in the earlier runs.
pub(super) fn between(
    old: &StoredStrategy,
    new: &StoredStrategy,
    baseline: &IndexMap<&str, Vec<Value>>,
    is_wall_time: bool,
) -> Vec<String> {
    let exceeds_default = |name: &str, stated: &Tolerance| {
        let (Some((_, metric)), Some(values)) = (Part::parse(name), baseline.get(name)) else {
            return false;
        };
        let figure = finite(mean(values)).unwrap_or(0.0);
        let default = tolerance::default(metric, [figure; 2], values.len(), is_wall_time);
        tolerance::stated(stated, figure) > default
    };
    let mut sentences = thresholds(&old.scenario.thresholds(), &new.scenario.thresholds());
    let (before, after) = (old.scenario.tolerances(), new.scenario.tolerances());
    for name in before.keys().chain(after.keys()).collect::<IndexSet<_>>() {
        let (before, after) = (before.get(name), after.get(name));
        let Some(after) = after else {
            sentences.push(format!("The tolerance on {name} is removed."));
            continue;
        };
        let amount = |part: Option<f64>| part.unwrap_or(0.0);
        let is_looser = match before {
            Some(before) => {
                amount(after.relative) > amount(before.relative)
                    || amount(after.absolute) > amount(before.absolute)
            }
            None => exceeds_default(name, after),
        };
        if is_looser {
            let old = before.map_or("the default".into(), describe_tolerance);
            let new = describe_tolerance(after);
            let sentence = format!("The tolerance on {name} is loosened from {old} to {new}.");
            sentences.push(sentence);
        }
    }
    sentences
}

fn thresholds(
    before: &IndexMap<String, Threshold>,
    after: &IndexMap<String, Threshold>,
) -> Vec<String> {
    let mut sentences = Vec::new();
    for (name, old) in before {
        match after.get(name) {
            None => sentences.push(format!("The threshold {name} {old} is removed.")),
            Some(new) if is_looser(old, new) || has_looser_windows(name, old, new) => {
                let sentence = format!("The threshold on {name} is loosened from {old} to {new}.");
                sentences.push(sentence);
            }
            Some(_) => {}
        }
    }
    // A strategy with any threshold may do no harm, so a new bound on harm allows more than before.
    for (name, new) in after {
        let is_harm = Part::parse(name).is_some_and(|(_, metric)| metric.is_harm());
        let was_bounded = before.get(name).is_some_and(|old| old.max.is_some());
        if is_harm && !was_bounded && !before.is_empty() && new.max > Some(0.0) {
            sentences.push(format!("A new threshold allows harm: {name} {new}."));
        }
    }
    sentences
}

fn is_looser(old: &Threshold, new: &Threshold) -> bool {
    let max = |threshold: &Threshold| threshold.max.unwrap_or(f64::INFINITY);
    let min = |threshold: &Threshold| threshold.min.unwrap_or(f64::NEG_INFINITY);
    let share = |threshold: &Threshold| threshold.share_of_runs.map_or(1.0, |share| share.get());
    max(new) > max(old) || min(new) < min(old) || share(new) < share(old)
}

/// A longer window hides a bad hour in a share or a percentile. A shorter one lets more pass under
/// a `max` on a count.
fn has_looser_windows(name: &str, old: &Threshold, new: &Threshold) -> bool {
    let length = |threshold: &Threshold| threshold.every.unwrap_or(Duration::MAX);
    let is_count = Metric::named(name)
        .is_some_and(|metric| matches!(metric.unit(), Unit::Count | Unit::Bytes));
    if is_count && new.max.is_some() {
        length(new) < length(old)
    } else {
        length(new) > length(old)
    }
}

fn describe_tolerance(tolerance: &Tolerance) -> String {
    let percent = |share: f64| crate::metrics::figures::number(share * 100.0);
    match (tolerance.relative, tolerance.absolute) {
        (Some(share), Some(amount)) => format!("{}% or {amount}", percent(share)),
        (Some(share), None) => format!("{}%", percent(share)),
        (None, amount) => amount.unwrap_or(0.0).to_string(),
    }
}
