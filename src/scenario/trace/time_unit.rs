//! Decides the unit of a column of times written as plain numbers.

use super::error::{Place, TraceError};
use super::heading;
use super::layout::TimeUnit::{self, Days, Microseconds, Milliseconds, Nanoseconds, Seconds};
use super::number::Number;

/// 1989 to 2103: narrow enough that the units cannot be taken for one another.
const EPOCH_SECONDS: std::ops::Range<f64> = 6e8..4.2e9;
/// The same years in a spreadsheet's days.
const SERIAL_DAYS: std::ops::Range<f64> = 32_500.0..74_200.0;
/// About 115 days. Past it, a number is likelier to be 20240301, or in a finer unit.
const MAX_RELATIVE_SECONDS: f64 = 1e7;

/// The unit in which this is a recent time since 1970.
pub fn of_epoch(value: f64) -> Option<TimeUnit> {
    [Seconds, Milliseconds, Microseconds, Nanoseconds]
        .into_iter()
        .find(|unit| EPOCH_SECONDS.contains(&(value * unit.nanos() as f64 / 1e9)))
}

/// The ends of a column's range.
pub struct Extent {
    least: (f64, Place),
    greatest: (f64, Place),
    all_abbreviated: bool,
}

impl Default for Extent {
    fn default() -> Self {
        Self {
            least: (f64::INFINITY, Place::default()),
            greatest: (f64::NEG_INFINITY, Place::default()),
            all_abbreviated: true,
        }
    }
}

impl Extent {
    pub fn observe(&mut self, line: u64, text: &str, number: Number) {
        let value = number.as_f64();
        if value <= self.least.0 {
            self.least = (value, Place::new(line, text));
        }
        if value >= self.greatest.0 {
            self.greatest = (value, Place::new(line, text));
        }
        self.all_abbreviated &= number.is_abbreviated();
    }

    pub fn unit(self, stated: Option<TimeUnit>, title: &str) -> Result<TimeUnit, TraceError> {
        let ((least, other), (greatest, at)) = (self.least, self.greatest);
        let is_serial = SERIAL_DAYS.contains(&least) && SERIAL_DAYS.contains(&greatest);
        match (
            stated,
            of_epoch(least),
            of_epoch(greatest),
            heading::time_unit(title),
        ) {
            (_, _, Some(_), _) if self.all_abbreviated => Err(TraceError::RoundedTimes { at }),
            (Some(unit), ..) => Ok(unit),
            // Ahead of the heading, as a column called `minute` may hold epoch seconds.
            (None, Some(low), Some(high), _) if low == high => Ok(low),
            (None, low, high, _) if low != high => {
                let difference =
                    "are too far apart to be in one unit (if they are, set `time_unit`)";
                Err(TraceError::MixedTimes {
                    at,
                    other,
                    difference,
                })
            }
            (.., Some(unit)) => Ok(unit),
            _ if is_serial && heading::is_date(title) => Ok(Days),
            _ if is_serial => {
                let doubt = "could be seconds, or a spreadsheet's date in days";
                Err(TraceError::WhichTimeUnit {
                    at,
                    doubt,
                    example: "days",
                })
            }
            _ if least.abs().max(greatest.abs()) < MAX_RELATIVE_SECONDS
                && !heading::is_date(title) =>
            {
                Ok(Seconds)
            }
            _ => {
                let doubt = "is neither an epoch time nor plainly seconds from the start (write dates as 2024-03-01)";
                Err(TraceError::WhichTimeUnit {
                    at,
                    doubt,
                    example: "milliseconds",
                })
            }
        }
    }
}

/// In nanoseconds. A fraction of a day seldom ends, so its last digit is a rounded one.
pub fn instant(number: Number, unit: TimeUnit) -> Option<i64> {
    let exact = number.times(unit.nanos())?;
    if unit != Days {
        return Some(exact);
    }
    let nearest = |step: i64| {
        exact
            .checked_add(step / 2)?
            .div_euclid(step)
            .checked_mul(step)
    };
    let second = nearest(Seconds.nanos())?;
    let precision = number.precision().times(unit.nanos())?;
    if (second - exact).abs() <= precision / 2 {
        Some(second)
    } else {
        nearest(Milliseconds.nanos())
    }
}
