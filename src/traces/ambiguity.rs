//! Decides from a whole column how to read values such as 1.234 and 03/04/2024.

use std::collections::BTreeMap;

use super::datetime::Date;
use super::error::{Result, bail, cite};
use super::layout::DateOrder::{self, DayFirst, MonthFirst};
use super::layout::DecimalMark::{self, Comma, Point};
use super::number::Number;

/// The earliest cells that show which of two formats a column has, cited for messages.
#[derive(Default)]
pub(super) struct Evidence {
    /// For each format, a cell that is valid only in that format.
    only: [Option<String>; 2],
    /// A cell that is valid in both formats, with different values.
    ambiguous: Option<String>,
    has_ambiguous_date_without_dots: bool,
    /// The dates with two-digit years, by their first and last numbers.
    short_years: BTreeMap<(u8, u8), String>,
}

impl Evidence {
    /// `values` has the value of `text` in each format.
    fn add<T: PartialEq>(&mut self, line: u64, text: &str, values: [Option<T>; 2]) {
        let example = match values {
            [first, second] if first == second => return,
            [Some(_), Some(_)] => &mut self.ambiguous,
            [Some(_), None] => &mut self.only[0],
            [None, _] => &mut self.only[1],
        };
        example.get_or_insert_with(|| cite(line, text));
    }

    /// Returns whether the text is a number at all.
    pub(super) fn add_number(&mut self, line: u64, text: &str) -> bool {
        let values = [Point, Comma].map(|mark| Number::parse(text, mark));
        self.add(line, text, values);
        values != [None, None]
    }

    pub(super) fn add_date(&mut self, line: u64, text: &str, date: &Date) {
        self.add(line, text, [date.day_first, date.month_first]);
        let has_dots = text.chars().find(|&c| "./-:".contains(c)) == Some('.');
        self.has_ambiguous_date_without_dots |= !has_dots && date.day_first != date.month_first;
        if let Some(ends) = date.possible_years {
            let example = self.short_years.entry(ends);
            example.or_insert_with(|| cite(line, text));
        }
    }

    /// Returns the format that a row proves, or else the one that the scenario's `key` states.
    fn choose<T: PartialEq>(
        &self,
        formats: [T; 2],
        key: &str,
        stated: Option<T>,
    ) -> Result<Option<T>> {
        for (format, example) in formats.into_iter().zip(&self.only) {
            let Some(at) = example else { continue };
            if stated.is_some_and(|stated| stated != format) {
                bail!("{at} is not written as `{key}` says; change the key or the row");
            }
            return Ok(Some(format));
        }
        Ok(stated)
    }

    /// Commas between cells suggest a decimal point. That is trusted only if it also gives the
    /// more likely value: "1,234" in a column of `whole` numbers, or 1.234 in any other column.
    pub(super) fn decimal_mark(
        &self,
        stated: Option<DecimalMark>,
        separator: u8,
        whole: bool,
    ) -> Result<DecimalMark> {
        if let [Some(point), Some(comma)] = &self.only {
            bail!("{point} has a decimal point but {comma} a decimal comma; use only one of them");
        }
        match (
            self.choose([Point, Comma], "decimal", stated)?,
            &self.ambiguous,
        ) {
            (None, Some(at)) if separator != b',' || at.contains(',') != whole => bail!(
                "{at} could have a decimal mark or a thousands separator, and no row shows which; \
                 set decimal = \"point\" or \"comma\""
            ),
            (mark, _) => Ok(mark.unwrap_or(Point)),
        }
    }

    /// Returns `None` if the order makes no difference.
    pub(super) fn date_order(&self, stated: Option<DateOrder>) -> Result<Option<DateOrder>> {
        const FIX: &str = "set dates = \"day-first\" or \"month-first\"";
        // 24-03-14 and 24-03-15 are more likely two days of 2024 than the same day of two years.
        if let [(lowest, at), .., (highest, _)] = Vec::from_iter(&self.short_years)[..]
            && lowest.0 == highest.0
            && stated.is_none()
        {
            bail!(
                "{at} may start with a two-digit year; write years in full or, if the year is \
                 last, {FIX}"
            );
        }
        if let [Some(one), Some(other)] = &self.only {
            bail!("{one} and {other} put the day and the month in different orders; use one order");
        }
        let order = self.choose([DayFirst, MonthFirst], "dates", stated)?;
        match (order, &self.ambiguous) {
            (None, Some(at)) if self.has_ambiguous_date_without_dots => {
                bail!("{at} could have the day or the month first, and no row shows which; {FIX}")
            }
            // Nobody writes 03.04.2024 with the month first.
            (None, Some(_)) => Ok(Some(DayFirst)),
            (_, None) if self.only == [None, None] => Ok(None),
            _ => Ok(order),
        }
    }
}
