//! The chance of a miss, and what drives it.

use std::fmt;

use serde::{Deserialize, Serialize};
use statrs::distribution::{Beta, ContinuousCDF};

use crate::metrics::{Unit, figures};

/// So many of so many runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Chance {
    pub missed: u32,
    pub runs: u32,
}

impl Chance {
    pub(crate) fn of(missed: impl IntoIterator<Item = bool>) -> Self {
        let mut chance = Self::default();
        for is_miss in missed {
            chance.missed += u32::from(is_miss);
            chance.runs += 1;
        }
        chance
    }

    pub(crate) fn share(self) -> f64 {
        f64::from(self.missed) / f64::from(self.runs)
    }

    /// The Clopper-Pearson 95% interval, which stays honest with few misses or none.
    pub(crate) fn interval(self) -> (f64, f64) {
        let (missed, held) = (f64::from(self.missed), f64::from(self.runs - self.missed));
        // Rounded, so that the last bit of a platform's logarithm cannot change the results.
        let bound = |beta: Beta, share| (beta.inverse_cdf(share) * 1e6).round() / 1e6;
        let low = Beta::new(missed, held + 1.0).map_or(0.0, |beta| bound(beta, 0.025));
        let high = Beta::new(missed + 1.0, held).map_or(1.0, |beta| bound(beta, 0.975));
        (low, high)
    }
}

/// Such as "4% (1.1% to 9.93%)".
impl fmt::Display for Chance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (low, high) = self.interval();
        let [share, low, high] =
            [self.share(), low, high].map(|share| figures::value(Unit::Ratio, share.into()));
        write!(f, "{share} ({low} to {high})")
    }
}

/// How one check fared over several runs.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Risk {
    #[serde(flatten)]
    pub miss: Chance,
    pub chance: f64,
    pub interval: (f64, f64),
    /// The number of the run that was furthest outside the bounds, or nearest to them.
    pub worst_run: u32,
    /// The uncertain inputs that tell misses from other runs beyond chance, the most telling first.
    pub drivers: Vec<Driver>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Driver {
    pub key: String,
    /// The values at which misses were most common, such as "from 3.6 to 4".
    pub values: String,
    pub within: Chance,
    pub elsewhere: Chance,
    /// The share of the variance in missing that this input accounts for by itself.
    pub explains: f64,
}
