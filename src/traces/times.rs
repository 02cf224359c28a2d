//! Detects the format of the column of times, and reads it.

use std::borrow::Cow;
use std::ops::Range;

use super::ambiguity::Evidence;
use super::datetime::DateTime;
use super::error::{Result, TraceError, bail, cite};
use super::heading;
use super::layout::TimeUnit::{self, Days, Microseconds, Milliseconds, Nanoseconds, Seconds};
use super::layout::{DateOrder, DecimalMark, Layout};
use super::number::Number;
use super::records::Record;
use super::table::Table;
use crate::time::Duration;

/// The years 1989 to 2103. The range is narrow so that no number fits it in two units.
const EPOCH_SECONDS: Range<f64> = 6e8..4.2e9;
/// The same years as a spreadsheet's serial dates.
const SERIAL_DAYS: Range<f64> = 32_500.0..74_200.0;
/// About 115 days. A larger number is more likely a date such as 20240301, or in a smaller unit.
const MAX_RELATIVE_SECONDS: f64 = 1e7;
const DAY: i64 = Days.nanos();
const WRITE_ALIKE: &str = "write every time in the same way";

/// Times can be compared only if they are of one kind and have the same zone name.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Number,
    Date,
    TimeOfDay,
}

#[derive(Clone, Copy)]
enum Format {
    Numbers(DecimalMark, TimeUnit),
    /// The order is `None` if it makes no difference.
    Dates(Option<DateOrder>),
    TimesOfDay,
}

/// The column of times, with its format.
pub(super) struct Times<'a> {
    table: &'a Table,
    pub column: TimeColumn,
    format: Format,
    /// Descriptions for the user: the column with its format, and the rows that are not data.
    pub label: String,
    pub skipped: String,
}

impl<'a> Times<'a> {
    pub(super) fn detect(table: &'a Table, column: TimeColumn, layout: &Layout) -> Result<Self> {
        let mut label = table.label(column.main);
        let mut evidence = Evidence::default();
        let mut midnights = Midnights::default();
        let mut first: Option<(Kind, Option<String>, String)> = None;
        let skipped = table.each_row(column.main, |row| {
            let text = column.text(row);
            let at = || cite(row.line, &text);
            let mut zone = None;
            let kind = if evidence.add_number(row.line, &text) {
                Kind::Number
            } else if let Some(time) = DateTime::parse(&text)
                && (column.clock.is_none() || time.clock.is_some())
            {
                zone = time.zone_name;
                if let Some(date) = &time.date {
                    evidence.add_date(row.line, &text, date);
                    Kind::Date
                } else {
                    midnights.follow(time.clock, at)?;
                    Kind::TimeOfDay
                }
            } else {
                bail!(
                    "{} in {label} is not a time like 2024-03-01 09:30:00 or 1709285400; fix or \
                     remove the row, or set `time` to another column",
                    at()
                );
            };
            let (first_kind, first_zone, other) =
                first.get_or_insert_with(|| (kind, zone.map(Into::into), at()));
            let problem = if kind != *first_kind {
                "are different kinds of time"
            } else if zone != first_zone.as_deref() {
                "cannot be compared unless both have an offset such as +01:00"
            } else {
                return Ok(());
            };
            bail!("{} and {other} {problem}; {WRITE_ALIKE}", at())
        })?;
        if first.is_none() && !layout.filter.is_empty() {
            bail!("no row passes `filter`; its values must be written exactly as in the file");
        }
        let format = match first.ok_or(TraceError::NoRows)?.0 {
            Kind::Date => Format::Dates(evidence.date_order(layout.dates)?),
            Kind::TimeOfDay => Format::TimesOfDay,
            Kind::Number => {
                let mark = evidence.decimal_mark(layout.decimal, table.separator, false)?;
                Format::Numbers(mark, detect_unit(table, column.main, mark, layout)?)
            }
        };
        if let Some(clock) = column.clock {
            label += &format!(" and {}", table.label(clock));
        }
        match format {
            Format::Numbers(_, unit) => label += &format!(" ({unit:?})").to_lowercase(),
            Format::Dates(Some(DateOrder::DayFirst)) => label += " (day first)",
            Format::Dates(Some(DateOrder::MonthFirst)) => label += " (month first)",
            Format::Dates(None) => {}
            Format::TimesOfDay if midnights.passed != 0 => label += " (across midnight)",
            Format::TimesOfDay => label += " (within one day)",
        }
        Ok(Self {
            table,
            column,
            format,
            label,
            skipped,
        })
    }

    /// Returns each row's offset from the earliest row, and its `value`, in order of time.
    pub(super) fn read<T>(
        &self,
        value: impl Fn(&Record) -> Result<T>,
    ) -> Result<Vec<(Duration, T)>> {
        let mut rows = Vec::new();
        let mut midnights = Midnights::default();
        self.table.each_row(self.column.main, |row| {
            let text = self.column.text(row);
            let at = || cite(row.line, &text);
            let parse = |order| DateTime::parse(&text)?.nanos(order);
            let nanos = match self.format {
                Format::Numbers(mark, unit) => {
                    Number::parse(&text, mark).and_then(|n| n.nanos(unit))
                }
                Format::Dates(order) => parse(order),
                Format::TimesOfDay => midnights.follow(parse(None), at)?,
            };
            let Some(nanos) = nanos else {
                bail!("{} is out of range: at most 292 years from 1970", at());
            };
            rows.push((nanos, value(row)?));
            Ok(())
        })?;
        rows.sort_by_key(|&(nanos, _)| nanos);
        let earliest = rows.first().ok_or(TraceError::NoRows)?.0;
        let offset = |nanos| Duration::from_nanos(earliest.abs_diff(nanos));
        let with_offset = |(nanos, value)| (offset(nanos), value);
        Ok(rows.into_iter().map(with_offset).collect())
    }
}

/// The unit in which the value is a recent time since 1970.
fn epoch_unit(value: f64) -> Option<TimeUnit> {
    [Seconds, Milliseconds, Microseconds, Nanoseconds]
        .into_iter()
        .find(|unit| EPOCH_SECONDS.contains(&(value * unit.nanos() as f64 / 1e9)))
}

pub(super) fn is_epoch(cell: &str) -> bool {
    Number::parse_either(cell).is_some_and(|number| epoch_unit(number.as_f64()).is_some())
}

/// Decides the unit of numeric times from their range and their heading.
fn detect_unit(table: &Table, column: usize, mark: DecimalMark, keys: &Layout) -> Result<TimeUnit> {
    let mut min = (f64::INFINITY, String::new());
    let mut max = (f64::NEG_INFINITY, String::new());
    let mut all_abbreviated = true;
    table.each_row(column, |row| {
        if let Some(number) = Number::parse(row.cell(column), mark) {
            let value = number.as_f64();
            if value <= min.0 {
                min = (value, cite(row.line, row.cell(column)));
            }
            if value >= max.0 {
                max = (value, cite(row.line, row.cell(column)));
            }
            all_abbreviated &= number.is_abbreviated();
        }
        Ok(())
    })?;
    let (min, other) = min;
    let (max, at) = max;
    if all_abbreviated && epoch_unit(max).is_some() {
        bail!("{at} was rounded by a spreadsheet; export the times again with all their digits");
    }
    if keys.time_unit.is_none() && epoch_unit(min) != epoch_unit(max) {
        bail!(
            "{at} and {other} are too far apart to be in one unit (if they are, set \
             `time_unit`); {WRITE_ALIKE}"
        );
    }
    // The size comes before the heading, because a column called `minute` may hold epoch seconds.
    let name = table.heading(column);
    let detected = epoch_unit(max).or(heading::time_unit(name));
    if let Some(unit) = keys.time_unit.or(detected) {
        return Ok(unit);
    }
    let is_serial = SERIAL_DAYS.contains(&min) && SERIAL_DAYS.contains(&max);
    if is_serial && heading::is_date(name) {
        Ok(Days)
    } else if is_serial {
        bail!(
            "{at} could be seconds, or a spreadsheet's date in days; set `time_unit`, as in \
             time_unit = \"days\""
        )
    } else if min.abs().max(max.abs()) < MAX_RELATIVE_SECONDS && !heading::is_date(name) {
        Ok(Seconds)
    } else {
        bail!(
            "{at} is neither an epoch time nor plainly seconds from the start (write dates as \
             2024-03-01); set `time_unit`, as in time_unit = \"milliseconds\""
        )
    }
}

/// Follows times of day across midnight, by the order of their rows.
#[derive(Default)]
struct Midnights {
    previous: Option<i64>,
    /// It is negative if the file runs backwards.
    passed: i64,
    rises: bool,
    falls: bool,
    first_crossing: Option<String>,
}

impl Midnights {
    /// Returns the time since the first row's midnight, or `None` if that overflows.
    /// Each row is assumed to be within half a day of the row before it.
    fn follow(&mut self, clock: Option<i64>, at: impl Fn() -> String) -> Result<Option<i64>> {
        const PROBLEM: &str = "has no date, and the order of the rows does not show whether \
            midnight has passed; add dates, or put the rows in the order they happened";
        let Some(clock) = clock else { return Ok(None) };
        let mut step = clock - self.previous.unwrap_or(clock);
        self.previous = Some(clock);
        if step.abs() > DAY / 2 {
            self.passed -= step.signum();
            step -= step.signum() * DAY;
            // After such a long gap, the row could as well be earlier as later.
            if step.abs() > DAY / 4 {
                bail!("{} {PROBLEM}", at());
            }
            self.first_crossing.get_or_insert_with(at);
        }
        self.rises |= step > 0;
        self.falls |= step < 0;
        let is_unordered = self.rises && self.falls;
        if is_unordered && let Some(at) = &self.first_crossing {
            bail!("{at} {PROBLEM}");
        }
        let midnight = self.passed.checked_mul(DAY);
        Ok(midnight.and_then(|midnight| midnight.checked_add(clock)))
    }
}

#[derive(Clone, Copy)]
pub(super) struct TimeColumn {
    pub main: usize,
    /// The column of times of day, if `main` holds only dates.
    pub clock: Option<usize>,
}

impl TimeColumn {
    pub(super) fn text(self, row: &Record) -> Cow<'_, str> {
        match self.clock {
            Some(clock) => format!("{} {}", row.cell(self.main), row.cell(clock)).into(),
            None => row.cell(self.main).into(),
        }
    }
}
