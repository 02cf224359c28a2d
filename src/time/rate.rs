//! Rates, exact enough for integer arithmetic.

use std::fmt;
use std::str::FromStr;

use super::Duration;

/// So many in a period. The period is kept, as a window limit uses it for its window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rate {
    millionths: u64,
    period: Duration,
}

impl Rate {
    /// How many parts of [`Rate::millionths`] make one.
    pub(crate) const ONE: u64 = 1_000_000;
    pub(crate) const ONE_A_SECOND: Self = Self {
        millionths: Self::ONE,
        period: Duration::SECOND,
    };
    const MAX_COUNT: f64 = 1e12;

    /// The count in one period, in millionths, so that limits need no floating point.
    pub(crate) const fn millionths(self) -> u64 {
        self.millionths
    }

    pub(crate) const fn period(self) -> Duration {
        self.period
    }

    /// The count in one period, if it is a whole number.
    pub(crate) fn whole_count(self) -> Option<u64> {
        let is_whole = self.millionths.is_multiple_of(Self::ONE);
        is_whole.then_some(self.millionths / Self::ONE)
    }

    pub(crate) fn per_second(self) -> f64 {
        self.millionths as f64 * 1e3 / self.period.0 as f64
    }
}

impl FromStr for Rate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        parse(text).map_err(|why| format!("\"{text}\" is not a rate: {why}"))
    }
}

fn parse(text: &str) -> Result<Rate, String> {
    let form = "expected a form like \"2/s\", \"900/min\", \"5000/h\" or \"100/10s\"";
    let (count, period) = text.split_once('/').ok_or(form)?;
    let count: f64 = count.trim().replace('_', "").parse().map_err(|_| form)?;
    if !(0.0..=Rate::MAX_COUNT).contains(&count) {
        return Err("the count must be from 0 to a million million".into());
    }
    let millionths = (count * Rate::ONE as f64).round() as u64;
    if millionths == 0 && count > 0.0 {
        return Err("the count is under a millionth; use a longer period".into());
    }
    let period: Duration = match period.trim() {
        unit if unit.starts_with(char::is_alphabetic) => format!("1{unit}").parse()?,
        period => period.parse()?,
    };
    if period.is_zero() {
        return Err("the period is zero".into());
    }
    Ok(Rate { millionths, period })
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let period = self.period.to_string();
        let period = match period.as_str() {
            "1s" => "s",
            "1m" => "min",
            "1h" => "h",
            "1d" => "d",
            other => other,
        };
        let count = self.millionths as f64 / Self::ONE as f64;
        f.pad(&format!("{count}/{period}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_keeps_its_period() {
        let rate: Rate = "100/10s".parse().unwrap();
        assert_eq!(rate.per_second(), 10.0);
        assert_eq!(rate.period(), Duration::from_secs(10));
        assert_eq!("900 / MIN".parse::<Rate>().unwrap().to_string(), "900/min");
        assert!("nan/s".parse::<Rate>().is_err());
    }
}
