//! Why a trace was refused, and what settles it.

use std::{fmt, io};

use crate::time::Duration;

/// Messages leave out the file's path, which the caller knows as the user wrote it.
#[derive(Debug, thiserror::Error)]
pub enum TraceError {
    #[error("cannot read the file: {0}")]
    Unreadable(io::Error),
    #[error("it is not a regular file; save the trace to one, as it is read more than once")]
    NotAFile,
    #[error(
        "found no rows with a time such as 2024-03-01 09:30:00 or 1709285400; expected CSV text, \
         in UTF-8 or with a byte-order mark"
    )]
    NoRows,
    #[error("{at} opens a quote that runs over the rows below it; close or remove the quote")]
    OpenQuote { at: Place },
    #[error(
        "{at} has {found} cells where {expected} were expected; quote any value that holds the \
         separator, and give every column a heading"
    )]
    TooManyCells {
        at: Place,
        found: usize,
        expected: usize,
    },

    #[error("`{key}` is {name:?}, but the columns are {columns}; give a heading or a number")]
    NoSuchColumn {
        key: &'static str,
        name: String,
        columns: String,
    },
    #[error(
        "cannot tell which column holds the {key}s, of {columns}; set `{key}` to its heading or \
         number, as in {key} = {example:?}"
    )]
    WhichColumn {
        key: &'static str,
        columns: String,
        example: String,
    },
    #[error("{column} cannot hold both times and counts; change `time` or `count`")]
    SameColumn { column: String },
    #[error(
        "the rows are evenly spaced, {step} apart, and have numbers in {columns}, so they may be \
         bins; set count = {example:?} (or another column) if so, or count = \"none\" if each \
         row is one arrival"
    )]
    PerhapsBins {
        step: Duration,
        columns: String,
        example: String,
    },
    #[error("`{key}` applies to bins, but each row is one arrival; set `count` to a column")]
    NeedsCount { key: &'static str },

    #[error(
        "{at} in {column} is not a time like 2024-03-01 09:30:00 or 1709285400; mend or remove \
         the row, or set `time` to another column"
    )]
    NotATime { at: Place, column: String },
    #[error("{at} is out of range: times reach 292 years either side of 1970")]
    TimeOutOfRange { at: Place },
    #[error("{at} and {other} {difference}; write every time in the same way")]
    MixedTimes {
        at: Place,
        other: Place,
        difference: &'static str,
    },
    #[error(
        "{at} could have the day or the month first, and no row shows which; set \
         dates = \"day-first\" or \"month-first\""
    )]
    WhichDateOrder { at: Place },
    #[error("{at} is not a date with the {first} first, as `dates` says; change one or the other")]
    WrongDateOrder { at: Place, first: &'static str },
    #[error(
        "{at} may start with a two-digit year; write years in full or, if the year is last, set \
         dates = \"day-first\" or \"month-first\""
    )]
    PerhapsYearFirst { at: Place },
    #[error(
        "{at} has no date, and the order of the rows does not show whether midnight has passed; \
         add dates, or put the rows in the order they happened"
    )]
    WhichDay { at: Place },
    #[error("{at} {doubt}; set `time_unit`, as in time_unit = \"{example}\"")]
    WhichTimeUnit {
        at: Place,
        doubt: &'static str,
        example: &'static str,
    },
    #[error("{at} was rounded by a spreadsheet; export the times again with all their digits")]
    RoundedTimes { at: Place },

    #[error(
        "{at} could have a decimal mark or a thousands separator, and no row shows which; set \
         decimal = \"point\" or \"comma\""
    )]
    WhichDecimalMark { at: Place },
    #[error(
        "{at} is not a number with a decimal {mark}, as `decimal` says; change one or the other"
    )]
    WrongDecimalMark { at: Place, mark: &'static str },
    #[error(
        "{point} has a decimal point but {comma} a decimal comma; write every number in one way"
    )]
    MixedDecimalMarks { point: Place, comma: Place },
    #[error(
        "{at} in {column} is not a count: expected a plain number from 0 to 1e15, with no unit; \
         mend the row, or set `count` to another column or to \"none\""
    )]
    NotACount { at: Place, column: String },
    #[error("{column} has no counts at all; set `count` to another column or to \"none\"")]
    NoCounts { column: String },

    #[error("one row cannot show how wide its bin is; set `bin`, as in bin = \"1m\"")]
    WhichWidth,
    #[error("`bin` must be longer than zero")]
    ZeroWidth,
    #[error(
        "{at} is the same time as {other}, so two bins overlap; keep one row for each time (add \
         series together, and use UTC if the clocks went back), or set count = \"none\" if each \
         row is one arrival"
    )]
    RepeatedBin { at: Place, other: Place },
    #[error(
        "{at} is only {gap} after {other}, but bins are {width} wide; mend the row, set \
         bin = \"{gap}\", or set count = \"none\" if each row is one arrival"
    )]
    OverlappingBins {
        at: Place,
        other: Place,
        gap: Duration,
        width: Duration,
    },
}

impl From<io::Error> for TraceError {
    fn from(error: io::Error) -> Self {
        Self::Unreadable(error)
    }
}

/// A value in the file, and its line.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub line: u64,
    pub value: String,
}

impl Place {
    pub(super) fn new(line: u64, value: &str) -> Self {
        Self {
            line,
            value: shorten(value),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} (line {})", self.value, self.line)
    }
}

/// A cell can be as long as the file.
pub(super) fn shorten(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
