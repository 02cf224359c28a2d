//! Parses one date or time of day. The whole column decides later whether the day comes first.

use jiff::civil;
use jiff::fmt::strtime::BrokenDownTime;

use super::layout::{DateOrder, TimeUnit};

const HOUR: i64 = TimeUnit::Hours.nanos();

/// A date, a time of day, or both.
pub(super) struct DateTime<'a> {
    pub date: Option<Date>,
    /// Nanoseconds since midnight, minus any offset from UTC.
    pub clock: Option<i64>,
    /// `None` if the offset is known. Otherwise it is empty, or an abbreviation such as CST.
    pub zone_name: Option<&'a str>,
}

/// A date read in both orders. They are equal if the text leaves no doubt.
pub(super) struct Date {
    pub day_first: Option<civil::Date>,
    pub month_first: Option<civil::Date>,
    /// The first and last numbers of a date such as 24-03-14, where either could be the year.
    pub possible_years: Option<(u8, u8)>,
}

impl<'a> DateTime<'a> {
    pub(super) fn parse(text: &'a str) -> Option<Self> {
        let Some((before, _)) = text.split_once(':') else {
            return Some(Self {
                date: Some(Date::parse(text)?),
                clock: None,
                zone_name: Some(""),
            });
        };
        let mut hour_start = before.trim_end_matches(|c: char| c.is_ascii_digit()).len();
        // Web server logs put a colon after the year, as in 01/Mar/2024:09:30:00.
        if before.len() - hour_start == 4 {
            hour_start = before.len() + 1;
        }
        let date = match text[..hour_start].trim_end_matches(['T', 't']) {
            "" => None,
            date => Some(Date::parse(date)?),
        };
        let (clock, zone) = parse_clock(&text[hour_start..])?;
        let offset = parse_offset(zone);
        if offset.is_none() && !is_zone_name(zone) {
            return None;
        }
        Some(Self {
            date,
            clock: Some(clock - offset.unwrap_or(0)),
            zone_name: offset.is_none().then_some(zone),
        })
    }

    /// Nanoseconds since 1970, or since midnight if there is no date.
    pub(super) fn nanos(&self, order: Option<DateOrder>) -> Option<i64> {
        let date = match &self.date {
            None => return self.clock,
            Some(date) if order == Some(DateOrder::MonthFirst) => date.month_first?,
            Some(date) => date.day_first?,
        };
        let midnight = date.duration_since(civil::date(1970, 1, 1)).as_nanos();
        i64::try_from(midnight + i128::from(self.clock.unwrap_or(0))).ok()
    }
}

impl Date {
    fn parse(text: &str) -> Option<Self> {
        // Most traces have ISO dates, and jiff reads those much faster than a format string.
        if text.trim_end().len() == "2024-03-01".len()
            && let Ok(date) = text.trim_end().parse()
        {
            return Some(Self {
                day_first: Some(date),
                month_first: Some(date),
                possible_years: None,
            });
        }
        let mut fields = Vec::new();
        for word in text.split([' ', '-', '/', '.', ',', ':', '@', '\u{a0}']) {
            if is_name(word, "%b", "%B") {
                fields.push(&word[..3]);
            } else if !word.is_empty() && word != "at" && !is_name(word, "%a", "%A") {
                fields.push(word);
            }
        }
        let [first, second, last] = fields[..] else {
            return None;
        };
        // `%Y` and `%y` also accept fewer digits, so the field lengths choose the format.
        let formats = match (first.len(), second.len(), last.len()) {
            (4, 3, _) => ["%Y %b %d"; 2],
            (4, _, _) => ["%Y %m %d"; 2],
            (3, _, 4) => ["%b %d %Y"; 2],
            (3, _, 2) => ["%b %d %y"; 2],
            (_, 3, 4) => ["%d %b %Y"; 2],
            (_, 3, 2) => ["%d %b %y"; 2],
            (_, _, 4) => ["%d %m %Y", "%m %d %Y"],
            (_, _, 2) => ["%d %m %y", "%m %d %y"],
            _ => return None,
        };
        let spaced = fields.join(" ");
        let [day_first, month_first] = formats.map(|f| civil::Date::strptime(f, &spaced).ok());
        let mut possible_years = None;
        if formats[0] == "%d %m %y" {
            possible_years = first.parse().ok().zip(last.parse().ok());
        }
        (day_first.is_some() || month_first.is_some()).then_some(Self {
            day_first,
            month_first,
            possible_years,
        })
    }
}

/// Whether the word is a month or weekday name cut to three letters or more, such as "Sept".
fn is_name(word: &str, short_format: &str, full_format: &str) -> bool {
    if word.starts_with(char::is_alphabetic)
        && let Ok((parsed, _)) = BrokenDownTime::parse_prefix(short_format, word)
        && let Ok(full_name) = parsed.to_string(full_format)
    {
        return full_name.to_lowercase().starts_with(&word.to_lowercase());
    }
    false
}

/// Returns the nanoseconds since midnight, and the text after the time of day.
fn parse_clock(text: &str) -> Option<(i64, &str)> {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit() || ":.,".contains(c));
    let digits = &text[..text.len() - rest.len()];
    // ISO 8601 needs two digits for the hour, and jiff accepts at most nine for the fraction.
    let zero = if digits.find(':')? == 1 { "0" } else { "" };
    let mut iso = [zero, digits].concat();
    iso.truncate("00:00:00.123456789".len());
    let time: civil::Time = iso.parse().ok()?;
    let nanos = time.duration_since(civil::Time::midnight()).as_nanos() as i64;

    let rest = rest.trim_start();
    let zone = rest.trim_start_matches(|c: char| c.is_alphabetic() || c == '.');
    let word = &rest[..rest.len() - zone.len()];
    let half_day = 12 * HOUR;
    match word.to_ascii_lowercase().as_str() {
        "am" | "a.m." | "pm" | "p.m." if time.hour() > 12 => None,
        "am" | "a.m." => Some((nanos % half_day, zone.trim())),
        "pm" | "p.m." => Some((nanos % half_day + half_day, zone.trim())),
        _ => Some((nanos, rest)),
    }
}

fn is_zone_name(text: &str) -> bool {
    text.len() <= 5 && text.bytes().all(|byte| byte.is_ascii_uppercase())
}

/// Returns the nanoseconds ahead of UTC.
fn parse_offset(zone: &str) -> Option<i64> {
    if matches!(zone, "UTC" | "GMT" | "Z" | "z") {
        return Some(0);
    }
    // A name may follow the offset, as in "+0100 CET" and "+01:00[Europe/Paris]".
    let (offset, name) = zone.split_at(zone.find([' ', '[']).unwrap_or(zone.len()));
    let offset = offset.trim_start_matches("UTC").trim_start_matches("GMT");
    let mut offset = offset.replace('−', "-");
    let is_valid_name = is_zone_name(name.trim_start()) || name.ends_with([']', ')']);
    if !offset.starts_with(['+', '-']) || !is_valid_name {
        return None;
    }
    // jiff needs two digits for the hours, but "GMT+1" has one.
    if offset.find(':').unwrap_or(offset.len()) == 2 {
        offset.insert(1, '0');
    }
    let format = if offset.len() == 5 { "%z" } else { "%:::z" };
    let offset = BrokenDownTime::parse(format, offset).ok()?.offset()?;
    let nanos = i64::from(offset.seconds()) * TimeUnit::Seconds.nanos();
    // No zone is this far from UTC, so "09:00-17:00" is a range of times.
    (nanos.abs() < 15 * HOUR).then_some(nanos)
}
