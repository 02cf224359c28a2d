//! The `start` key, and the labels that reports give to moments.

use std::fmt;
use std::str::FromStr;

use jiff::civil::DateTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

use crate::metrics::figures;
use crate::time::Duration;

/// The date and time of time zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Start {
    local: DateTime,
    offset: Option<Offset>,
    /// The scenario's `duration`, which decides how much a label has to say.
    pub(super) span: Duration,
}

impl FromStr for Start {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Ok(pieces) = Pieces::parse(text.trim()) else {
            return Err(format!(
                "\"{text}\" is not a date and time like 2027-11-26T00:00:00-05:00"
            ));
        };
        if pieces.time_zone_annotation().is_some() {
            return Err("give an offset such as -05:00 and no zone name, since the clocks never change in a run".into());
        }
        Ok(Self {
            local: pieces.date().to_datetime(pieces.time().unwrap_or_default()),
            offset: pieces.to_numeric_offset(),
            span: Duration::ZERO,
        })
    }
}

impl fmt::Display for Start {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut pieces = Pieces::from(self.local);
        if let Some(offset) = self.offset {
            pieces = pieces.with_offset(offset);
        }
        pieces.fmt(f)
    }
}

impl Start {
    /// The time from this start until a date. A date without an offset has that of the start.
    pub(super) fn until(self, date: Self) -> Result<Duration, String> {
        let mut time = date.local.duration_since(self.local);
        match (self.offset, date.offset) {
            (Some(own), Some(other)) => time -= other.duration_since(own),
            (None, Some(_)) => {
                return Err("it has an offset from UTC, so `start` needs one too".into());
            }
            (_, None) => {}
        }
        let time = std::time::Duration::try_from(time);
        time.map(Duration::from)
            .map_err(|_| format!("{date} is before `start`, which is {self}"))
    }

    /// The time so many seconds after the start, in one of jiff's formats.
    pub(crate) fn format(self, seconds: f64, format: &str) -> String {
        let since = jiff::SignedDuration::from_secs(seconds as i64);
        self.local
            .saturating_add(since)
            .strftime(format)
            .to_string()
    }

    /// The seconds since the last midnight.
    pub(crate) fn time_of_day(self) -> f64 {
        let midnight = self.local.start_of_day();
        self.local.duration_since(midnight).as_secs_f64()
    }
}

/// A moment as a report gives it: "Fri 16:00", or the time since the start if there is no `start`.
pub(crate) fn moment(start: Option<Start>, seconds: f64) -> String {
    const WEEK: f64 = 7.0 * 86_400.0;
    let Some(start) = start.filter(|_| seconds.is_finite()) else {
        return figures::seconds(seconds);
    };
    let span = start.span.as_secs_f64();
    if span.max(seconds) >= WEEK {
        start.format(seconds, "%a %-d %b %H:%M")
    } else if span <= 7_200.0 && seconds % 60.0 >= 1.0 {
        start.format(seconds, "%a %H:%M:%S")
    } else {
        start.format(seconds, "%a %H:%M")
    }
}
