//! Settings that are numbers with a unit, so that they can be drawn, stepped through and searched.

use std::mem::discriminant;

use toml::Value;

use super::values::{Size, bytes_of};
use crate::metrics::Unit;
use crate::time::{Duration, Rate};

/// What an amount measures.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Scale {
    Number,
    Seconds,
    Bytes,
    /// So many in this period.
    Per(Duration),
}

impl Scale {
    /// Reads quantities of one kind. Rates all take the period of the first.
    pub(crate) fn read(texts: &[&str]) -> Result<(Self, Vec<f64>), String> {
        let mut quantities = Vec::new();
        for text in texts {
            let error = || format!("`{text}` is not a number, duration, rate or size");
            quantities.push(quantity(text).ok_or_else(error)?);
        }
        // A bare zero is of every kind.
        const BARE_ZERO: (Scale, f64) = (Scale::Number, 0.0);
        let first = quantities.iter().find(|quantity| **quantity != BARE_ZERO);
        let (scale, _) = *first.unwrap_or(&BARE_ZERO);
        let mut amounts = Vec::new();
        for (own, amount) in quantities {
            if discriminant(&own) != discriminant(&scale) && (own, amount) != BARE_ZERO {
                return Err(format!("`{}` are not of one kind", texts.join("` and `")));
            }
            amounts.push(own.convert(amount, scale));
        }
        Ok((scale, amounts))
    }

    /// The same rate over another period.
    pub(crate) fn convert(self, amount: f64, to: Self) -> f64 {
        match (self, to) {
            (Self::Per(own), Self::Per(other)) => amount * other.as_secs_f64() / own.as_secs_f64(),
            _ => amount,
        }
    }

    /// As a scenario would have it, without quotes.
    pub(crate) fn text(self, amount: f64) -> String {
        // Steps of 0.1 must not add up to 0.30000000000000004.
        let amount = format!("{amount:.12e}").parse().unwrap_or(amount);
        match self {
            Self::Number => amount.to_string(),
            Self::Seconds => Duration::from_secs_f64(amount).to_string(),
            Self::Bytes => Size(amount.round() as u64).to_string(),
            Self::Per(period) => {
                let exact = format!("{amount}/{period}");
                exact.parse::<Rate>().map_or(exact, |rate| rate.to_string())
            }
        }
    }

    pub(crate) fn value(self, amount: f64) -> Value {
        let text = self.text(amount);
        text.parse().unwrap_or(Value::String(text))
    }

    /// That of a standard amount.
    pub(crate) fn unit(self) -> Unit {
        match self {
            Self::Number => Unit::Number,
            Self::Seconds => Unit::Seconds,
            Self::Bytes => Unit::Bytes,
            Self::Per(_) => Unit::PerSecond,
        }
    }

    /// In seconds, or per second.
    pub(crate) fn standard(self, amount: f64) -> f64 {
        self.convert(amount, Self::Per(Duration::SECOND))
    }
}

fn quantity(text: &str) -> Option<(Scale, f64)> {
    let text = text.trim().trim_matches(['"', '\'']);
    if let Ok(number) = text.replace('_', "").parse::<f64>() {
        return number.is_finite().then_some((Scale::Number, number));
    }
    if let Ok(rate) = text.parse::<Rate>() {
        let amount = rate.millionths() as f64 / Rate::ONE as f64;
        return Some((Scale::Per(rate.period()), amount));
    }
    if let Ok(time) = text.parse::<Duration>() {
        return Some((Scale::Seconds, time.as_secs_f64()));
    }
    Some((Scale::Bytes, bytes_of(text)?))
}

/// A bound such as "5m" or "99%", as a plain number in a metric's unit.
pub(super) fn in_unit(text: &str, unit: Unit) -> Result<f64, String> {
    let percentage = text.trim().strip_suffix('%').map(str::trim);
    // The exponent is applied in decimal, so that "99.9%" is exactly 0.999.
    let share = percentage.and_then(|digits| format!("{digits}e-2").parse().ok());
    let (found, example) = match (unit, quantity(text)) {
        (_, Some((Scale::Number, number))) => return Ok(number),
        (Unit::Seconds, Some((Scale::Seconds, amount)))
        | (Unit::Bytes, Some((Scale::Bytes, amount))) => return Ok(amount),
        (Unit::PerSecond, Some((scale @ Scale::Per(_), amount))) => {
            return Ok(scale.standard(amount));
        }
        (Unit::Ratio, _) => (share, "a share, like 0.99 or \"99%\""),
        (Unit::Seconds, _) => (None, "a time, like 300 or \"5m\""),
        (Unit::Bytes, _) => (None, "a size, like 2000 or \"2kB\""),
        (Unit::PerSecond, _) => (None, "a rate, like 2 or \"120/min\""),
        (Unit::Count | Unit::Number | Unit::Money, _) => (None, "a plain number"),
    };
    found.ok_or_else(|| format!("expected {example}, found {text:?}"))
}
