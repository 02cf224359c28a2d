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
pub(crate) struct Threshold {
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
        // Fifteen digits are enough to show any bound as the user wrote it.
        let mut bounds = Vec::new();
        if let Some(min) = self.min {
            bounds.push(format!("≥ {}", figures::significant(min, 15)));
        }
        if let Some(max) = self.max {
            bounds.push(format!("≤ {}", figures::significant(max, 15)));
        }
        f.write_str(&bounds.join(" and "))?;
        if let Some(share) = self.share_of_runs {
            let share = figures::value(Unit::Ratio, share.get().into());
            write!(f, " in {share} of runs")?;
        }
        Ok(())
    }
}

fn bound<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    let accept = |value: f64| value.is_finite().then_some(value);
    numeric(deserializer, accept, "a plain number, in the metric's unit").map(Some)
}

/// How much worse than its baseline a metric may be. A change must exceed both to be a regression.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Tolerance {
    /// As a fraction of the baseline: 0.1 is 10%.
    #[serde(deserialize_with = "number::<_, _, 0, 1_000_000>")]
    pub relative: Option<f64>,
    /// In the metric's unit.
    #[serde(deserialize_with = "number::<_, _, 0, 4_000_000_000>")]
    pub absolute: Option<f64>,
}
