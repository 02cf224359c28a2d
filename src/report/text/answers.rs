//! What `solve` and `sweep` say of an answer, and of the values that fail.

use super::checks::how_to_allow;
use super::{counted, value};
use crate::analysis::{Confirmation, Objection};
use crate::metrics::{Part, Unit, Value};

/// Such as "It held in 59 of 59 fresh runs, so …".
pub fn confirmation(confirmation: &Confirmation) -> String {
    format!(
        "It held in {} of {} with fresh seeds, so with 95% confidence it holds in at least {} of runs.",
        confirmation.held,
        counted(confirmation.runs as usize, "run"),
        value(Unit::Ratio, confirmation.holds_in().into())
    )
}

pub fn objections(objections: &[Objection]) -> String {
    let words = objections.iter().map(|objection| match objection {
        Objection::Threshold { metric, value } => format!("{metric} is {}", exact(metric, *value)),
        Objection::Harm { metric, value, .. } => {
            format!(
                "{metric} is {}, which no threshold allows",
                exact(metric, *value)
            )
        }
        Objection::Runaway { cause } => cause.clone(),
    });
    Vec::from_iter(words).join("; ")
}

/// For each kind of harm among the `tried`, which are rows or values: the line that would allow the
/// least of it, and whether it failed them all.
pub fn harm(tried: &[&[Objection]], noun: &str) -> Vec<String> {
    let mut kinds: indexmap::IndexMap<&str, (usize, Value, &str)> = indexmap::IndexMap::new();
    for objection in tried.iter().copied().flatten() {
        if let Objection::Harm {
            metric,
            value,
            allowed_by: Some(line),
        } = objection
        {
            let (count, least, least_line) = kinds.entry(metric).or_insert((0, *value, line));
            *count += 1;
            if value.0 < least.0 {
                *least = *value;
                *least_line = line;
            }
        }
    }
    let sentence = |(metric, (count, _, line)): (&str, (usize, Value, &str))| {
        let allow = how_to_allow([line].into_iter());
        if count == tried.len() && count > 1 {
            format!(
                "The same harm, {metric}, fails every {noun} tried, so its cause may lie in another setting. {allow}"
            )
        } else {
            format!("No threshold allows {metric}. {allow}")
        }
    };
    kinds.into_iter().map(sentence).collect()
}

/// In the threshold's own unit, with enough digits to show a near miss.
fn exact(metric: &str, figure: Value) -> String {
    match figure.0.filter(|figure| figure.is_finite()) {
        Some(figure) => format!("{figure:.5e}")
            .parse()
            .unwrap_or(figure)
            .to_string(),
        None => value(
            Part::parse(metric).map_or(Unit::Number, |(_, metric)| metric.unit()),
            figure,
        ),
    }
}
