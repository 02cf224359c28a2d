//! One date or time of day, as written: whether the day comes first is the column's to decide.

use jiff::civil;

use super::layout::{DateOrder, TimeUnit};

const SECOND: i64 = TimeUnit::Seconds.nanos();
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = [
    "monday",
    "tuesday",
    "wednesday",
    "thursday",
    "friday",
    "saturday",
    "sunday",
];

/// Has a date, a time of day, or both.
#[derive(Clone, Copy, Debug)]
pub struct Moment<'a> {
    pub date: Option<Date>,
    /// Nanoseconds since midnight.
    pub clock: Option<i64>,
    pub zone: Zone<'a>,
}

#[derive(Clone, Copy, Debug)]
pub enum Date {
    Certain(civil::Date),
    YearLast {
        first: i8,
        second: i8,
        year: i16,
        short_year: bool,
        dotted: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Zone<'a> {
    /// Nanoseconds ahead of UTC.
    Offset(i64),
    /// An abbreviation such as CST, which fixes no offset. Empty if there is no zone.
    Named(&'a str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parts {
    Date,
    Clock,
    Both,
}

impl<'a> Moment<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let Some(colon) = text.find(':') else {
            return Some(Self {
                date: Some(Date::parse(text)?),
                clock: None,
                zone: Zone::Named(""),
            });
        };
        let before_hour = text[..colon]
            .trim_end_matches(|c: char| c.is_ascii_digit())
            .len();
        // Web server logs put a colon after the year: 01/Mar/2024:09:30:00.
        let (date, rest) = text.split_at(if colon - before_hour == 4 {
            colon + 1
        } else {
            before_hour
        });
        let date = match date.trim_end_matches(['T', 't']) {
            "" => None,
            date => Some(Date::parse(date)?),
        };
        let (clock, rest) = parse_clock(rest)?;
        Some(Self {
            date,
            clock: Some(clock),
            zone: parse_zone(rest)?,
        })
    }

    pub fn parts(self) -> Parts {
        match (self.date, self.clock) {
            (None, _) => Parts::Clock,
            (_, None) => Parts::Date,
            _ => Parts::Both,
        }
    }

    /// Nanoseconds since 1970, or since midnight if there is no date.
    pub fn instant(self, order: DateOrder) -> Option<i64> {
        let midnight = match self.date {
            Some(date) => date
                .read(order)?
                .duration_since(civil::date(1970, 1, 1))
                .as_secs(),
            None => 0,
        };
        let offset = if let Zone::Offset(offset) = self.zone {
            offset
        } else {
            0
        };
        midnight
            .checked_mul(SECOND)?
            .checked_add(self.clock.unwrap_or(0) - offset)
    }
}

impl Date {
    fn parse(text: &str) -> Option<Self> {
        let mut parts = text
            .split([' ', '-', '/', '.', ',', ':', '@', '\u{a0}'])
            .filter(|part| {
                !part.is_empty() && *part != "at" && position_in(&WEEKDAYS, part).is_none()
            });
        let (first, second, third) = (parts.next()?, parts.next()?, parts.next()?);
        if parts.next().is_some() {
            return None;
        }
        let small = |part| digits(part, 1..=2).map(|value| value as i8);
        let named = |part| position_in(&MONTHS, part).map(|index| index as i8 + 1);
        let certain = |year, month, day| civil::Date::new(year, month, day).ok().map(Self::Certain);

        if let Some(year) = digits(first, 4..=4) {
            return certain(
                year as i16,
                small(second).or_else(|| named(second))?,
                small(third)?,
            );
        }
        // Two-digit years run from 1969 to 2068, as in POSIX.
        let century = |year| year + if year < 69 { 2000 } else { 1900 };
        let year = digits(third, 4..=4).or_else(|| digits(third, 2..=2).map(century))? as i16;
        match (named(first), named(second)) {
            (Some(month), _) => certain(year, month, small(second)?),
            (_, Some(month)) => certain(year, month, small(first)?),
            _ => {
                let (first, second) = (small(first)?, small(second)?);
                let (short_year, dotted) = (third.len() == 2, text.contains('.'));
                let date = Self::YearLast {
                    first,
                    second,
                    year,
                    short_year,
                    dotted,
                };
                date.read(DateOrder::DayFirst)
                    .or(date.read(DateOrder::MonthFirst))
                    .map(|_| date)
            }
        }
    }

    pub fn read(self, order: DateOrder) -> Option<civil::Date> {
        match (self, order) {
            (Self::Certain(date), _) => Some(date),
            (
                Self::YearLast {
                    first: day,
                    second: month,
                    year,
                    ..
                },
                DateOrder::DayFirst,
            )
            | (
                Self::YearLast {
                    first: month,
                    second: day,
                    year,
                    ..
                },
                DateOrder::MonthFirst,
            ) => civil::Date::new(year, month, day).ok(),
        }
    }
}

/// The time of day, and the text after it.
fn parse_clock(text: &str) -> Option<(i64, &str)> {
    let (hour, rest) = text.split_once(':')?;
    let (minute, mut rest) = split_digits(rest);
    let (mut second, mut fraction) = ("00", "0");
    if let Some(after) = rest.strip_prefix(':') {
        (second, rest) = split_digits(after);
        if let Some(after) = rest.strip_prefix(['.', ',']) {
            (fraction, rest) = split_digits(after);
        }
    }
    let (mut hour, minute, second) = (
        digits(hour, 1..=2)?,
        digits(minute, 2..=2)?,
        digits(second, 2..=2)?,
    );
    let fraction = &fraction[..fraction.len().min(9)];
    let nanos = digits(fraction, 1..=9)? * 10_i64.pow(9 - fraction.len() as u32);

    rest = rest.trim_start();
    for (suffix, added) in [("am", 0), ("a.m.", 0), ("pm", 12), ("p.m.", 12)] {
        if let Some((start, after)) = rest.split_at_checked(suffix.len())
            && start.eq_ignore_ascii_case(suffix)
            && !after.starts_with(char::is_alphabetic)
        {
            hour = (hour <= 12).then_some(hour % 12 + added)?;
            rest = after.trim_start();
            break;
        }
    }
    // Second 60 is a leap second.
    (hour < 24 && minute < 60 && second <= 60)
        .then_some((((hour * 60 + minute) * 60 + second) * SECOND + nanos, rest))
}

fn parse_zone(text: &str) -> Option<Zone<'_>> {
    let is_name =
        |text: &str| text.len() <= 5 && text.bytes().all(|byte| byte.is_ascii_uppercase());
    let offset = ["UTC", "GMT", "Z", "z"]
        .iter()
        .find_map(|utc| text.strip_prefix(utc));
    let offset = match offset {
        Some("") => return Some(Zone::Offset(0)),
        _ if is_name(text) => return Some(Zone::Named(text)),
        _ => offset.unwrap_or(text),
    };
    // A name may follow the offset: +0100 CET, +01:00[Europe/Paris].
    let (offset, name) = offset.split_at(offset.find([' ', '[']).unwrap_or(offset.len()));
    if !is_name(name.trim_start()) && !name.ends_with([']', ')']) {
        return None;
    }
    let sign = if offset.starts_with('+') { 1 } else { -1 };
    let offset = offset.strip_prefix(['+', '-', '−'])?;
    let (hours, minutes) = match offset.split_once(':') {
        Some(parts) => parts,
        None if offset.len() == 4 => offset.split_at_checked(2)?,
        None => (offset, "00"),
    };
    let (hours, minutes) = (digits(hours, 1..=2)?, digits(minutes, 2..=2)?);
    (hours <= 14 && minutes < 60)
        .then_some(Zone::Offset(sign * (hours * 60 + minutes) * 60 * SECOND))
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

fn digits(text: &str, length: std::ops::RangeInclusive<usize>) -> Option<i64> {
    let fits = length.contains(&text.len()) && split_digits(text).1.is_empty();
    fits.then(|| text.parse().ok())?
}

/// Names may be cut to three letters or more.
fn position_in(names: &[&str], word: &str) -> Option<usize> {
    if word.len() < 3 {
        return None;
    }
    names.iter().position(|name| {
        name.get(..word.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(word))
    })
}
