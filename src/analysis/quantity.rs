//! Settings that lie on a line, so that ranges can be stepped through and searched.

use toml::Value;

use crate::scenario::Size;
use crate::time::{Duration, Rate};

/// What an amount measures.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Scale {
    Number,
    Seconds,
    Bytes,
    /// So many in this period.
    Per(Duration),
}

impl Scale {
    /// Reads quantities of one kind. Rates all take the period of the first.
    pub fn read(texts: &[&str]) -> Result<(Self, Vec<f64>), String> {
        let quantities = texts.iter().map(|text| {
            quantity(text).ok_or(format!("`{text}` is not a number, duration, rate or size"))
        });
        let quantities = quantities.collect::<Result<Vec<_>, _>>()?;
        // A bare zero is of every kind.
        let is_bare_zero = |quantity: &(Self, f64)| *quantity == (Self::Number, 0.0);
        let first = quantities.iter().find(|quantity| !is_bare_zero(quantity));
        let scale = first.map_or(Self::Number, |(scale, _)| *scale);
        let convert = |quantity: &(Self, f64)| match (quantity.0, scale) {
            (Self::Per(_), Self::Per(_)) => Ok(quantity.0.convert(quantity.1, scale)),
            (own, _) if own == scale || is_bare_zero(quantity) => Ok(quantity.1),
            _ => Err(format!("`{}` are not of one kind", texts.join("` and `"))),
        };
        Ok((
            scale,
            quantities.iter().map(convert).collect::<Result<_, _>>()?,
        ))
    }

    /// The same rate over another period.
    pub fn convert(self, amount: f64, to: Self) -> f64 {
        match (self, to) {
            (Self::Per(own), Self::Per(other)) => amount * other.as_secs_f64() / own.as_secs_f64(),
            _ => amount,
        }
    }

    /// As a scenario would have it, without quotes.
    pub fn text(self, amount: f64) -> String {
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

    pub fn value(self, amount: f64) -> Value {
        let text = self.text(amount);
        text.parse().unwrap_or(Value::String(text))
    }

    /// In seconds, or per second.
    pub fn standard(self, amount: f64) -> f64 {
        self.convert(amount, Self::Per(Duration::SECOND))
    }
}

fn quantity(text: &str) -> Option<(Scale, f64)> {
    let text = text.trim().trim_matches(['"', '\'']);
    if let Ok(number) = text.replace('_', "").parse::<f64>() {
        return number.is_finite().then_some((Scale::Number, number));
    }
    let rate = |rate: Rate| {
        (
            Scale::Per(rate.period()),
            rate.millionths() as f64 / Rate::ONE as f64,
        )
    };
    (text.parse().map(rate))
        .or_else(|_| {
            text.parse()
                .map(|time: Duration| (Scale::Seconds, time.as_secs_f64()))
        })
        .or_else(|_| text.parse().map(|size: Size| (Scale::Bytes, size.0 as f64)))
        .ok()
}
