//! What `solve` and `sweep` say of an answer, and of the values that fail.

use std::cmp::Ordering;

use indexmap::IndexMap;

use super::checks::how_to_allow;
use super::{counted, metric_value, percent};
use crate::analysis::{Confirmation, Objection};
use crate::metrics::Value;
use crate::time::Duration;

/// Such as "It held in 59 of 59 fresh runs, so …".
pub(crate) fn confirmation(confirmation: &Confirmation) -> String {
    format!(
        "It held in {} of {} with fresh seeds, so with 95% confidence it holds in at least {} of runs.",
        confirmation.held,
        counted(confirmation.runs as usize, "run"),
        percent(confirmation.holds_in())
    )
}

pub(crate) fn objections(objections: &[Objection]) -> String {
    let words = objections.iter().map(|objection| match objection {
        Objection::Threshold {
            metric,
            value,
            settled_after_s,
        } => {
            let when = settled_after_s.map(Duration::from_secs_f64);
            let when = when.map(|length| format!(" once settled, in a run of {length}"));
            format!(
                "{metric} is {}{}",
                exact(metric, *value),
                when.unwrap_or_default()
            )
        }
        Objection::Harm { metric, value, .. } => {
            let value = exact(metric, *value);
            format!("{metric} is {value}, which no threshold allows")
        }
        Objection::Runaway { cause } => cause.clone(),
    });
    Vec::from_iter(words).join("; ")
}

/// A sentence for each kind of harm in the rows or values that were tried. It gives the threshold
/// that would allow the smallest amount, and says so if that harm failed them all.
pub(crate) fn harm(tried: &[&[Objection]], noun: &str) -> Vec<String> {
    let mut kinds: IndexMap<&str, Vec<(Value, &str)>> = IndexMap::new();
    for objection in tried.iter().copied().flatten() {
        if let Objection::Harm {
            metric,
            value,
            allowed_by: Some(line),
        } = objection
        {
            kinds.entry(metric).or_default().push((*value, line));
        }
    }
    let mut sentences = Vec::new();
    for (metric, mut cases) in kinds {
        cases.sort_by(|(a, _), (b, _)| a.0.partial_cmp(&b.0).unwrap_or(Ordering::Equal));
        let (_, line_for_smallest) = cases[0];
        let allow = how_to_allow(&[line_for_smallest]);
        sentences.push(if cases.len() == tried.len() && cases.len() > 1 {
            format!(
                "The same harm, {metric}, fails every {noun} tried, so its cause may lie in another setting. {allow}"
            )
        } else {
            format!("No threshold allows {metric}. {allow}")
        });
    }
    sentences
}

/// In the threshold's own unit, with enough digits to show a near miss.
pub(crate) fn exact(metric: &str, value: Value) -> String {
    match value.0 {
        Some(figure) if figure.is_finite() => {
            let rounded = format!("{figure:.5e}").parse().unwrap_or(figure);
            rounded.to_string()
        }
        _ => metric_value(metric, value),
    }
}
