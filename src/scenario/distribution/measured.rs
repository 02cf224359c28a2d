//! Distributions that are written from measurements: percentiles, histograms and mixtures, and
//! any distribution moved to another median.

use serde::de::DeserializeOwned;
use serde::{Serialize, Serializer};
use toml::{Table, Value};

use super::curve::{Between, Curve, Point};
use super::{Distribution, Quantity};
use crate::random::{Estimate, Stream};
use crate::scenario::error::{Invalid, ensure, refuse};

#[derive(Debug, PartialEq)]
pub(crate) struct Measured<T> {
    shape: Shape<T>,
    pub(super) mean: f64,
    written: Table,
}

#[derive(Debug, PartialEq)]
enum Shape<T> {
    Curve(Curve),
    /// Each part with its weight. The weights add up to 1.
    Mixture(Vec<(f64, Distribution<T>)>),
    /// A distribution, and the factor by which each of its draws is multiplied.
    Scaled(Distribution<T>, f64),
}

impl<T> Serialize for Measured<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.written.serialize(serializer)
    }
}

impl<T: Quantity> Measured<T> {
    #[inline(never)]
    pub(super) fn draw(&self, stream: &mut Stream) -> f64 {
        let parts = match &self.shape {
            Shape::Curve(curve) => return curve.quantile(stream.uniform()),
            Shape::Scaled(original, factor) => return original.draw(stream).units() * factor,
            Shape::Mixture(parts) => parts,
        };
        let mut share = stream.uniform();
        for (weight, part) in &parts[1..] {
            share -= weight;
            if share < 0.0 {
                return part.draw(stream).units();
            }
        }
        parts[0].1.draw(stream).units()
    }

    pub(super) fn quantile(&self, share: f64) -> f64 {
        match &self.shape {
            Shape::Curve(curve) => return curve.quantile(share),
            Shape::Scaled(original, factor) => return original.quantile(share).units() * factor,
            Shape::Mixture(_) => {}
        }
        // A mixture has no formula for it, so a fixed sample stands in.
        const SAMPLE: usize = 20_000;
        let mut stream = Estimate::MeanOfMeasured.stream();
        let mut draws = Vec::from_iter((0..SAMPLE).map(|_| self.draw(&mut stream)));
        *draws
            .select_nth_unstable_by((share * SAMPLE as f64) as usize, f64::total_cmp)
            .1
    }
}

impl<T: Quantity + DeserializeOwned> Measured<T> {
    /// `None` if `dist` names none of these.
    pub(super) fn read(written: &Table) -> Option<Result<Self, Invalid>> {
        let mut keys = written.clone();
        let shape: Result<Shape<T>, Invalid> = match keys.remove("dist")?.as_str()? {
            "quantiles" => quantiles::<T>(&keys).map(Shape::Curve),
            "histogram" => histogram::<T>(keys).map(Shape::Curve),
            "mixture" => mixture(keys).map(Shape::Mixture),
            "scaled" => scaled(keys),
            _ => return None,
        };
        Some(shape.map(|shape| {
            Self {
                mean: match &shape {
                    Shape::Curve(curve) => curve.mean(),
                    Shape::Scaled(original, factor) => original.mean().units() * factor,
                    Shape::Mixture(parts) => parts
                        .iter()
                        .map(|(weight, part)| weight * part.mean().units())
                        .sum(),
                },
                shape,
                written: written.clone(),
            }
        }))
    }
}

fn read<T: DeserializeOwned>(value: Value, key: &str) -> Result<T, Invalid> {
    serde_path_to_error::deserialize(value)
        .map_err(|error| Invalid::from_serde(error).under(&[key]))
}

fn amount<T: Quantity + DeserializeOwned>(value: Value, key: &str) -> Result<f64, Invalid> {
    let units = read::<T>(value, key)?.units();
    ensure(
        units >= 0.0 && units.is_finite(),
        key,
        "expected a value from zero up",
    )?;
    Ok(units)
}

/// TOML reads a bare key such as `p99.9` or `0.25` as two keys, so they are joined again.
pub(crate) fn with_whole_keys(table: &Table) -> Vec<(String, Value)> {
    let mut entries = Vec::new();
    for (key, value) in table {
        match value {
            Value::Table(inner) => entries.extend(
                inner
                    .iter()
                    .map(|(rest, value)| (format!("{key}.{rest}"), value.clone())),
            ),
            _ => entries.push((key.clone(), value.clone())),
        }
    }
    entries
}

fn quantiles<T: Quantity + DeserializeOwned>(keys: &Table) -> Result<Curve, Invalid> {
    let mut points = Vec::new();
    for (key, value) in with_whole_keys(keys) {
        let Some(share) = share_named(&key) else {
            return refuse(
                &key,
                "expected a percentile such as p50, p99 or \"p99.9\", or `min` or `max`",
            );
        };
        points.push((
            Point {
                share,
                value: amount::<T>(value, &key)?,
            },
            key,
        ));
    }
    ensure(
        points.len() >= 2,
        "",
        "this `dist` needs at least two percentiles, such as `p50` and `p99`",
    )?;
    points.sort_by(|(a, _), (b, _)| a.share.total_cmp(&b.share));
    for [(low, before), (high, key)] in points.array_windows() {
        ensure(
            low.share < high.share,
            key,
            format!("it is the same percentile as `{before}`"),
        )?;
        ensure(
            low.value <= high.value,
            key,
            format!("it is less than `{before}`"),
        )?;
    }
    Ok(Curve::new(
        points.into_iter().map(|(point, _)| point).collect(),
        Between::Lognormal,
    ))
}

fn share_named(key: &str) -> Option<f64> {
    let digits = match key {
        "min" => "0",
        "median" => "50",
        "max" => "100",
        _ => key.strip_prefix('p')?,
    };
    // Dashboards write the 99.9th percentile as p999.
    let text = match digits.strip_prefix("99") {
        Some(rest) if rest.starts_with(|c: char| c.is_ascii_digit()) => format!("99.{rest}"),
        _ => digits.replace('_', "."),
    };
    let percent: f64 = text.parse().ok()?;
    (0.0..=100.0).contains(&percent).then_some(percent / 100.0)
}

fn histogram<T: Quantity + DeserializeOwned>(mut keys: Table) -> Result<Curve, Invalid> {
    let Some(Value::Table(buckets)) = keys.remove("buckets") else {
        return refuse(
            "",
            "this `dist` needs `buckets`, like buckets = { \"0.1\" = 240, \"0.5\" = 990, \"+Inf\" = 990 }",
        );
    };
    let max = keys
        .remove("max")
        .map(|max| amount::<T>(max, "max"))
        .transpose()?;
    refuse_the_rest(&keys)?;
    let mut points = read_buckets::<T>(&buckets).map_err(|invalid| invalid.under(&["buckets"]))?;
    if let [.., below, last] = &mut points[..]
        && last.value.is_infinite()
    {
        let beyond = last.share - below.share;
        let reason = format!(
            "{beyond} of the values are above the last bound, and nothing says how far; give `max`"
        );
        ensure(beyond == 0.0 || max.is_some(), "", reason)?;
        last.value = max.unwrap_or(below.value);
        ensure(
            last.value >= below.value,
            "max",
            "it is less than the last bound",
        )?;
    } else {
        ensure(
            max.is_none(),
            "max",
            "it bounds only a \"+Inf\" bucket, and there is none",
        )?;
    }
    let total = points.last().map_or(0.0, |last| last.share);
    ensure(total > 0.0, "buckets", "they hold nothing")?;
    for point in &mut points {
        point.share /= total;
    }
    Ok(Curve::new(points, Between::Even))
}

/// From zero up, with each count in the place of a share.
fn read_buckets<T: Quantity + DeserializeOwned>(buckets: &Table) -> Result<Vec<Point>, Invalid> {
    let mut points = Vec::new();
    for (key, count) in with_whole_keys(buckets) {
        let value = match key.parse::<f64>() {
            Ok(bare) if bare >= 0.0 => bare * T::IN_PROMETHEUS,
            _ => amount::<T>(key.as_str().into(), &key)?,
        };
        points.push((
            Point {
                share: amount::<f64>(count, &key)?,
                value,
            },
            key,
        ));
    }
    points.sort_by(|(a, _), (b, _)| a.value.total_cmp(&b.value));
    for [(low, before), (high, key)] in points.array_windows() {
        let reason = format!(
            "its count is less than that of `{before}`; each bucket must include all those below it"
        );
        ensure(low.share <= high.share, key, reason)?;
    }
    let origin = Point {
        share: 0.0,
        value: 0.0,
    };
    Ok([origin]
        .into_iter()
        .chain(points.into_iter().map(|(point, _)| point))
        .collect())
}

fn scaled<T: Quantity + DeserializeOwned>(mut keys: Table) -> Result<Shape<T>, Invalid> {
    let (Some(median), Some(original)) = (keys.remove("median"), keys.remove("of")) else {
        return refuse("", "this `dist` needs `median`, and a distribution in `of`");
    };
    refuse_the_rest(&keys)?;
    let original: Distribution<T> = read(original, "of")?;
    let own_median = original.quantile(0.5).units();
    let reason = "the distribution has a median of zero, so it cannot be scaled to another";
    ensure(own_median > 0.0, "", reason)?;
    Ok(Shape::Scaled(
        original,
        amount::<T>(median, "median")? / own_median,
    ))
}

fn mixture<T: Quantity + DeserializeOwned>(
    mut keys: Table,
) -> Result<Vec<(f64, Distribution<T>)>, Invalid> {
    let Some(Value::Array(written)) = keys.remove("parts") else {
        return refuse(
            "",
            "this `dist` needs `parts`, a list in which each has a `weight`, and a `value` or a `dist`",
        );
    };
    refuse_the_rest(&keys)?;
    let mut parts = Vec::new();
    for (index, part) in written.into_iter().enumerate() {
        parts.push(
            read_part(part).map_err(|invalid| invalid.under(&["parts", &index.to_string()]))?,
        );
    }
    let total: f64 = parts.iter().map(|(weight, _)| weight).sum();
    ensure(total > 0.0, "parts", "no part has any weight")?;
    for (weight, _) in &mut parts {
        *weight /= total;
    }
    Ok(parts)
}

fn read_part<T: Quantity + DeserializeOwned>(
    part: Value,
) -> Result<(f64, Distribution<T>), Invalid> {
    let Value::Table(mut keys) = part else {
        return refuse(
            "",
            "expected a table with a `weight`, and a `value` or a `dist`",
        );
    };
    let weight = amount::<f64>(
        keys.remove("weight")
            .ok_or(Invalid::at("", "it needs a `weight`"))?,
        "weight",
    )?;
    let Some(value) = keys.remove("value") else {
        return Ok((
            weight,
            serde_path_to_error::deserialize(keys).map_err(Invalid::from_serde)?,
        ));
    };
    refuse_the_rest(&keys)?;
    Ok((
        weight,
        Distribution::Constant(T::from_units(amount::<T>(value, "value")?)),
    ))
}

fn refuse_the_rest(keys: &Table) -> Result<(), Invalid> {
    match keys.keys().next() {
        Some(key) => refuse(key, "this `dist` does not take it"),
        None => Ok(()),
    }
}
