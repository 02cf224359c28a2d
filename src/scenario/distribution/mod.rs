//! Times and sizes that vary.

mod curve;
mod measured;

use std::borrow::Cow;
use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, de};
use statrs::distribution::{ContinuousCDF, Normal};

use super::error::{Invalid, ensure};
use super::values::{Either, Size};
use crate::random::Stream;
use crate::time::Duration;
use measured::Measured;
pub(super) use measured::with_whole_keys;

/// The standard normal distribution's 99th percentile.
const Z_99: f64 = 2.326_347_874_040_841;

pub(crate) trait Quantity: Copy + Default + PartialOrd {
    /// The schema's name for a distribution of this quantity.
    const SCHEMA_NAME: &str;
    /// How many of its units a bare bound of a histogram stands for.
    const IN_PROMETHEUS: f64 = 1.0;
    fn units(self) -> f64;
    /// Rounds to a whole unit. A negative value becomes zero.
    fn from_units(units: f64) -> Self;
}

impl Quantity for Duration {
    const SCHEMA_NAME: &str = "time";
    const IN_PROMETHEUS: f64 = 1e9;

    fn units(self) -> f64 {
        self.as_nanos_f64()
    }

    fn from_units(units: f64) -> Self {
        Self::from_nanos_f64(units)
    }
}

impl Quantity for Size {
    const SCHEMA_NAME: &str = "varying-size";

    fn units(self) -> f64 {
        self.0 as f64
    }

    fn from_units(units: f64) -> Self {
        Self(((units + 0.5) as u32).into())
    }
}

impl Quantity for f64 {
    const SCHEMA_NAME: &str = "amount";

    fn units(self) -> f64 {
        self
    }

    fn from_units(units: f64) -> Self {
        units.max(0.0)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "dist", rename_all = "kebab-case")]
pub(crate) enum Distribution<T> {
    Uniform {
        min: T,
        max: T,
    },
    Exponential {
        mean: T,
    },
    /// Negative draws become zero.
    Normal {
        mean: T,
        sd: T,
    },
    Lognormal {
        median: T,
        p99: T,
        #[serde(skip)]
        sigma: f64,
    },
    #[serde(untagged)]
    Constant(T),
    #[serde(untagged)]
    Measured(Arc<Measured<T>>),
}

impl<T: Default> Default for Distribution<T> {
    fn default() -> Self {
        Self::Constant(T::default())
    }
}

impl<T: Quantity> Distribution<T> {
    #[inline(always)]
    pub(crate) fn draw(&self, stream: &mut Stream) -> T {
        T::from_units(match *self {
            Self::Constant(value) => return value,
            Self::Uniform { min, max } => {
                min.units() + (max.units() - min.units()) * stream.uniform()
            }
            Self::Exponential { mean } => mean.units() * stream.exponential(),
            Self::Measured(ref measured) => measured.draw(stream),
            Self::Normal { mean, sd } => mean.units() + sd.units() * stream.normal(),
            Self::Lognormal { median, sigma, .. } => {
                median.units() * libm::exp(sigma * stream.normal())
            }
        })
    }

    /// The value that this share of the draws lies under. The share is above 0 and below 1.
    pub(super) fn quantile(&self, share: f64) -> T {
        let z = Normal::standard().inverse_cdf(share);
        T::from_units(match *self {
            Self::Constant(value) => return value,
            Self::Uniform { min, max } => min.units() + (max.units() - min.units()) * share,
            Self::Exponential { mean } => -mean.units() * libm::log1p(-share),
            Self::Normal { mean, sd } => mean.units() + sd.units() * z,
            Self::Measured(ref measured) => measured.quantile(share),
            Self::Lognormal { median, sigma, .. } => median.units() * libm::exp(sigma * z),
        })
    }

    pub(crate) fn mean(&self) -> T {
        T::from_units(match *self {
            Self::Constant(mean) | Self::Exponential { mean } => return mean,
            Self::Measured(ref measured) => measured.mean,
            Self::Uniform { min, max } => f64::midpoint(min.units(), max.units()),
            Self::Normal { mean, sd } => {
                let z = mean.units() / sd.units();
                let above_zero = libm::erfc(-z / std::f64::consts::SQRT_2) / 2.0;
                mean.units() * above_zero
                    + sd.units() * libm::exp(-z * z / 2.0) / std::f64::consts::TAU.sqrt()
            }
            Self::Lognormal { median, sigma, .. } => {
                median.units() * libm::exp(sigma * sigma / 2.0)
            }
        })
    }

    pub(crate) fn constant(&self) -> Option<T> {
        match *self {
            Self::Constant(value) => Some(value),
            _ => None,
        }
    }

    pub(crate) fn is_zero(&self) -> bool {
        self.constant() == Some(T::default())
    }
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Shape {
    Uniform,
    Exponential,
    Normal,
    Lognormal,
    Quantiles,
    Histogram,
    Mixture,
    Scaled,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
struct Keys<T> {
    dist: Shape,
    min: Option<T>,
    max: Option<T>,
    mean: Option<T>,
    sd: Option<T>,
    median: Option<T>,
    p99: Option<T>,
}

impl<T: Quantity> Keys<T> {
    fn build(mut self) -> Result<Distribution<T>, Invalid> {
        // Each key that is used is taken out, so any key that remains is a mistake.
        let take = |value: &mut Option<T>, key| {
            let missing = Invalid::at("", format!("this `dist` needs `{key}`"));
            value.take().ok_or(missing)
        };
        let zero = T::default();
        let distribution = match self.dist {
            Shape::Quantiles | Shape::Histogram | Shape::Mixture | Shape::Scaled => {
                unreachable!("`Measured` reads these")
            }
            Shape::Uniform => {
                let min = take(&mut self.min, "min")?;
                let max = take(&mut self.max, "max")?;
                ensure(min <= max, "max", "it is less than `min`")?;
                if min == max {
                    Distribution::Constant(min)
                } else {
                    Distribution::Uniform { min, max }
                }
            }
            Shape::Exponential => Distribution::Exponential {
                mean: take(&mut self.mean, "mean")?,
            },
            Shape::Normal => {
                let mean = take(&mut self.mean, "mean")?;
                let sd = take(&mut self.sd, "sd")?;
                if sd == zero {
                    Distribution::Constant(mean)
                } else {
                    Distribution::Normal { mean, sd }
                }
            }
            Shape::Lognormal => {
                let median = take(&mut self.median, "median")?;
                let p99 = take(&mut self.p99, "p99")?;
                ensure(median > zero, "median", "it must be above zero")?;
                ensure(median <= p99, "p99", "it is less than `median`")?;
                let sigma = libm::log(p99.units() / median.units()) / Z_99;
                if median == p99 {
                    Distribution::Constant(median)
                } else {
                    Distribution::Lognormal { median, p99, sigma }
                }
            }
        };
        let unused = [
            ("min", self.min),
            ("max", self.max),
            ("mean", self.mean),
            ("sd", self.sd),
            ("median", self.median),
            ("p99", self.p99),
        ];
        for (key, value) in unused {
            ensure(value.is_none(), key, "this `dist` does not take it")?;
        }
        Ok(distribution)
    }
}

impl<'de, T: Quantity + DeserializeOwned> Deserialize<'de> for Distribution<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = toml::Value::deserialize(deserializer)?;
        if let Some(measured) = value.as_table().and_then(Measured::read) {
            return Ok(Self::Measured(Arc::new(
                measured.map_err(de::Error::custom)?,
            )));
        }
        match Either::<T, Keys<T>>::deserialize(value)
            .map_err(|error| de::Error::custom(error.message()))?
        {
            Either::Short(value) => Ok(Self::Constant(value)),
            Either::Long(keys) => keys.build().map_err(de::Error::custom),
        }
    }
}

impl<T: Quantity + JsonSchema> JsonSchema for Distribution<T> {
    fn schema_name() -> Cow<'static, str> {
        T::SCHEMA_NAME.into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let measured = json_schema!({ "type": "object", "properties": { "dist": { "enum": ["quantiles", "histogram", "mixture", "scaled"] } }, "required": ["dist"] });
        json_schema!({ "anyOf": [Either::<T, Keys<T>>::json_schema(generator), measured] })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::{Purpose, Seed};

    fn sorted_draws(keys: &str) -> (Distribution<Duration>, Vec<f64>) {
        let distribution: Distribution<Duration> =
            keys.parse::<toml::Value>().unwrap().try_into().unwrap();
        let mut stream = Seed::new(1, 1).stream(Purpose::JobTime, 0);
        let mut draws: Vec<f64> = (0..200_000)
            .map(|_| distribution.draw(&mut stream).as_secs_f64())
            .collect();
        draws.sort_by(f64::total_cmp);
        (distribution, draws)
    }

    #[test]
    fn draws_average_to_the_stated_mean() {
        for keys in [
            r#"{ dist = "uniform", min = "1s", max = "3s" }"#,
            r#"{ dist = "exponential", mean = "2s" }"#,
            r#"{ dist = "normal", mean = "1s", sd = "2s" }"#,
            r#"{ dist = "lognormal", median = "40s", p99 = "2m" }"#,
        ] {
            let (distribution, draws) = sorted_draws(keys);
            let mean = draws.iter().sum::<f64>() / draws.len() as f64;
            let ratio = mean / distribution.mean().as_secs_f64();
            assert!((ratio - 1.0).abs() < 0.01, "{keys}: {mean}");
        }
    }

    #[test]
    fn a_lognormal_meets_its_median_and_p99() {
        let (_, draws) = sorted_draws(r#"{ dist = "lognormal", median = "40s", p99 = "2m" }"#);
        assert!((draws[100_000] - 40.0).abs() < 0.3 && (draws[198_000] - 120.0).abs() < 2.0);
    }
}
