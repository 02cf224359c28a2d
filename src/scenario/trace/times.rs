//! The column of times: one pass learns how it is written, and later ones read it that way.

use std::borrow::Cow;

use super::columns::TimeColumn;
use super::error::{Place, TraceError};
use super::layout::{DateOrder, DecimalMark, Layout, TimeUnit};
use super::midnight::Midnights;
use super::moment::{Moment, Zone};
use super::number::Number;
use super::records::Record;
use super::table::{Table, Tally};
use super::time_unit::{self, Extent};
use super::written_dates::WrittenDates;
use super::written_numbers::WrittenNumbers;
use crate::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notation {
    Numbers(DecimalMark, TimeUnit),
    /// With their order, if it matters.
    Dates(Option<DateOrder>),
    TimesOfDay {
        cross_midnight: bool,
    },
}

pub struct Times {
    pub column: TimeColumn,
    pub notation: Notation,
    pub tally: Tally,
}

/// What every row must share for their times to be comparable.
#[derive(PartialEq, Eq)]
enum Form {
    Number,
    /// The zone's name is `None` where an offset stands for it.
    Moment {
        has_date: bool,
        zone: Option<String>,
    },
}

impl Times {
    pub fn survey(table: &Table, column: TimeColumn, layout: &Layout) -> Result<Self, TraceError> {
        let (mut numbers, mut dates) = (WrittenNumbers::default(), WrittenDates::default());
        let mut first: Option<(Form, Place)> = None;
        let tally = table.each_row(column.main, |row| {
            let text = text(row, column);
            let at = || Place::new(row.line, &text);
            let form = if numbers.observe(row.line, &text) {
                Form::Number
            } else if let Some(moment) = Moment::parse(&text)
                .filter(|moment| column.clock.is_none() || moment.clock.is_some())
            {
                if let Some(date) = moment.date {
                    dates.observe(row.line, &text, date);
                }
                let zone = if let Zone::Named(name) = moment.zone {
                    Some(name.to_owned())
                } else {
                    None
                };
                Form::Moment {
                    has_date: moment.date.is_some(),
                    zone,
                }
            } else {
                return Err(TraceError::NotATime {
                    at: at(),
                    column: table.label(column.main),
                });
            };
            match &first {
                None => first = Some((form, at())),
                Some((expected, _)) if *expected == form => {}
                Some((expected, other)) => {
                    let difference = form.difference(expected);
                    return Err(TraceError::MixedTimes {
                        at: at(),
                        other: other.clone(),
                        difference,
                    });
                }
            }
            Ok(())
        })?;

        let notation = match first.ok_or(TraceError::NoRows)?.0 {
            Form::Moment { has_date: true, .. } => Notation::Dates(dates.order(layout.dates)?),
            Form::Moment { .. } => Notation::TimesOfDay {
                cross_midnight: false,
            },
            Form::Number => {
                let mark = numbers.mark(layout.decimal, table.head.separator, false)?;
                let extent = extent(table, column.main, mark)?;
                Notation::Numbers(
                    mark,
                    extent.unit(layout.time_unit, table.heading(column.main))?,
                )
            }
        };
        Ok(Self {
            column,
            notation,
            tally,
        })
    }

    /// Visits each row with its time, in nanoseconds from an origin that all rows share.
    pub fn each(
        &mut self,
        table: &Table,
        mut visit: impl FnMut(&Record, i64) -> Result<(), TraceError>,
    ) -> Result<(), TraceError> {
        let mut midnights = Midnights::default();
        table.each_row(self.column.main, |row| {
            let text = text(row, self.column);
            let at = || Place::new(row.line, &text);
            let moment = |order: Option<_>| {
                Moment::parse(&text)?.instant(order.unwrap_or(DateOrder::DayFirst))
            };
            let instant = match self.notation {
                Notation::Numbers(mark, unit) => {
                    Number::parse(&text, mark).and_then(|number| time_unit::instant(number, unit))
                }
                Notation::Dates(order) => moment(order),
                Notation::TimesOfDay { .. } => moment(None)
                    .map(|clock| midnights.follow(clock, at))
                    .transpose()?,
            };
            visit(
                row,
                instant.ok_or_else(|| TraceError::TimeOutOfRange { at: at() })?,
            )
        })?;
        if let Notation::TimesOfDay { cross_midnight } = &mut self.notation {
            *cross_midnight = midnights.days != 0;
        }
        Ok(())
    }

    pub fn place(column: TimeColumn, row: &Record) -> Place {
        Place::new(row.line, &text(row, column))
    }
}

impl Form {
    fn difference(&self, other: &Self) -> &'static str {
        match (self, other) {
            (
                Self::Moment { has_date, .. },
                Self::Moment {
                    has_date: other, ..
                },
            ) if has_date == other => {
                "cannot be compared unless both have an offset such as +01:00"
            }
            _ => "are different kinds of time",
        }
    }
}

pub fn between(earlier: i64, later: i64) -> Duration {
    Duration::from_nanos(later.abs_diff(earlier))
}

fn text(row: &Record, column: TimeColumn) -> Cow<'_, str> {
    match column.clock {
        Some(clock) => format!("{} {}", row.cell(column.main), row.cell(clock)).into(),
        None => row.cell(column.main).into(),
    }
}

fn extent(table: &Table, column: usize, mark: DecimalMark) -> Result<Extent, TraceError> {
    let mut extent = Extent::default();
    table.each_row(column, |row| {
        if let Some(number) = Number::parse(row.cell(column), mark) {
            extent.observe(row.line, row.cell(column), number);
        }
        Ok(())
    })?;
    Ok(extent)
}
