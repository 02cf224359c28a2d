//! The scenario keys that say how to read a trace.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::time::Duration;

/// What the file cannot show for itself. A column is given by its heading or its number from 1.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Layout {
    /// The column of times.
    pub time: Option<String>,
    /// The column of counts, or "none" if each row is one arrival.
    pub count: Option<String>,
    pub unit: Option<Unit>,
    /// Only rows that have one of these values in each of these columns are read.
    pub filter: Vec<(String, Vec<String>)>,
    /// A column in which only the first row with each value is read.
    pub distinct: Option<String>,
    /// The column that tells apart series of bins, which are added together.
    pub series: Option<String>,
    pub dates: Option<DateOrder>,
    pub decimal: Option<DecimalMark>,
    pub time_unit: Option<TimeUnit>,
    /// The width of a bin, in place of the commonest gap between rows.
    pub bin: Option<Duration>,
    /// The columns that hold an amount for each row, such as its tokens.
    pub amounts: Vec<String>,
}

/// What the column of counts holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Unit {
    /// Arrivals in the bin.
    #[default]
    Count,
    /// A rate, which holds until the next sample.
    PerSecond,
    /// The same, for each minute.
    PerMinute,
    /// The same, for each hour.
    PerHour,
    /// A counter, whose increases are the arrivals.
    RunningTotal,
}

impl Unit {
    /// For a rate: the time that it is for, and the word for that.
    pub(super) fn period(self) -> Option<(Duration, &'static str)> {
        match self {
            Self::PerSecond => Some((Duration::SECOND, "second")),
            Self::PerMinute => Some((Duration::from_secs(60), "minute")),
            Self::PerHour => Some((Duration::from_secs(3_600), "hour")),
            Self::Count | Self::RunningTotal => None,
        }
    }
}

/// How to read a date such as 03/04/2024.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum DateOrder {
    DayFirst,
    MonthFirst,
}

/// The mark before a number's fraction. The other one may separate thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum DecimalMark {
    Point,
    Comma,
}

/// The unit of times written as plain numbers. A spreadsheet's serial dates are days.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum TimeUnit {
    Days,
    Hours,
    Minutes,
    Seconds,
    Milliseconds,
    Microseconds,
    Nanoseconds,
}

impl TimeUnit {
    pub(super) const fn nanos(self) -> i64 {
        match self {
            Self::Days => 86_400_000_000_000,
            Self::Hours => 3_600_000_000_000,
            Self::Minutes => 60_000_000_000,
            Self::Seconds => 1_000_000_000,
            Self::Milliseconds => 1_000_000,
            Self::Microseconds => 1_000,
            Self::Nanoseconds => 1,
        }
    }
}
