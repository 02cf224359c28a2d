//! Decides from all of a column's dates whether the day or the month comes first.

use super::error::{Place, TraceError};
use super::layout::DateOrder;
use super::moment::Date;

/// The first cell of each sort that bears on the order.
#[derive(Default)]
pub struct WrittenDates {
    only_day_first: Option<Place>,
    only_month_first: Option<Place>,
    /// A different date under each order, such as 03/04/2024.
    either: Option<Place>,
    /// Nobody writes 03.04.2024 with the month first, so dots settle what no row does.
    undotted: bool,
    short_years: Option<ShortYears>,
}

/// 24-03-14 then 24-03-15 is likelier to be two days of 2024 than the same day in two years.
struct ShortYears {
    at: Place,
    ends: (i8, i16),
    first_varies: bool,
    last_varies: bool,
}

impl WrittenDates {
    pub fn observe(&mut self, line: u64, text: &str, date: Date) {
        let Date::YearLast {
            first,
            year,
            short_year,
            dotted,
            ..
        } = date
        else {
            return;
        };
        let place = || Place::new(line, text);
        self.undotted |= !dotted;
        if short_year {
            let seen = self.short_years.get_or_insert_with(|| ShortYears {
                at: place(),
                ends: (first, year),
                first_varies: false,
                last_varies: false,
            });
            seen.first_varies |= seen.ends.0 != first;
            seen.last_varies |= seen.ends.1 != year;
        }
        let first = match (
            date.read(DateOrder::DayFirst),
            date.read(DateOrder::MonthFirst),
        ) {
            (one, other) if one == other => return,
            (Some(_), Some(_)) => &mut self.either,
            (Some(_), None) => &mut self.only_day_first,
            (None, _) => &mut self.only_month_first,
        };
        first.get_or_insert_with(place);
    }

    /// `None` if the order makes no difference.
    pub fn order(self, stated: Option<DateOrder>) -> Result<Option<DateOrder>, TraceError> {
        if let Some(ShortYears {
            at,
            first_varies: false,
            last_varies: true,
            ..
        }) = self.short_years
            && stated.is_none()
        {
            return Err(TraceError::PerhapsYearFirst { at });
        }
        match (stated, self.only_day_first, self.only_month_first) {
            (_, Some(at), Some(other)) => {
                let difference = "put the day and the month in different orders";
                Err(TraceError::MixedTimes {
                    at,
                    other,
                    difference,
                })
            }
            (Some(DateOrder::DayFirst), _, Some(at)) => {
                Err(TraceError::WrongDateOrder { at, first: "day" })
            }
            (Some(DateOrder::MonthFirst), Some(at), _) => {
                Err(TraceError::WrongDateOrder { at, first: "month" })
            }
            (_, Some(_), None) => Ok(Some(DateOrder::DayFirst)),
            (_, None, Some(_)) => Ok(Some(DateOrder::MonthFirst)),
            (_, None, None) => match self.either {
                None => Ok(None),
                Some(at) if self.undotted && stated.is_none() => {
                    Err(TraceError::WhichDateOrder { at })
                }
                Some(_) => Ok(stated.or(Some(DateOrder::DayFirst))),
            },
        }
    }
}
