//! The `[thresholds]` and `[tolerances]` keys.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::values::{number, numeric};
use crate::metrics::{Unit, figures};
use crate::random::Probability;

/// A bound on a metric. An unknown value never passes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Threshold {
    /// The most that passes, in the metric's unit.
    #[serde(deserialize_with = "bound")]
    pub max: Option<f64>,
    /// The least that passes.
    #[serde(deserialize_with = "bound")]
    pub min: Option<f64>,
    /// The share of runs in which it must hold; all if left out.
    pub share_of_runs: Option<Probability>,
}

/// Such as "≤ 600", or "≥ 0.99 in 90% of runs".
impl fmt::Display for Threshold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Fifteen digits give back any bound that a person wrote.
        let min = self
            .min
            .map(|min| format!("≥ {}", figures::significant(min, 15)));
        let max = self
            .max
            .map(|max| format!("≤ {}", figures::significant(max, 15)));
        f.write_str(&Vec::from_iter(min.into_iter().chain(max)).join(" and "))?;
        match self.share_of_runs {
            Some(share) => {
                write!(
                    f,
                    " in {} of runs",
                    figures::value(Unit::Ratio, share.get().into())
                )
            }
            None => Ok(()),
        }
    }
}

fn bound<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    numeric(
        deserializer,
        |value| value.is_finite().then_some(Some(value)),
        || "a plain number, in the metric's unit".into(),
    )
}

/// How much worse than its baseline a metric may be. A change must exceed both to be a regression.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Tolerance {
    /// As a fraction of the baseline: 0.1 is 10%.
    #[serde(deserialize_with = "number::<_, _, 0, 1_000_000>")]
    pub relative: Option<f64>,
    /// In the metric's unit.
    #[serde(deserialize_with = "number::<_, _, 0, 4_000_000_000>")]
    pub absolute: Option<f64>,
}
