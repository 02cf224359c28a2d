//! Chooses the columns of times and of counts.

use super::cell::{self, Kind};
use super::error::TraceError;
use super::layout::Layout;
use super::moment::{Moment, Parts};
use super::number::Number;
use super::table::Table;
use super::{heading, time_unit};

#[derive(Clone, Copy, Debug)]
pub struct TimeColumn {
    pub main: usize,
    /// The times of day, where `main` holds only dates.
    pub clock: Option<usize>,
}

/// `None` if each row is one arrival.
pub fn count(table: &Table, layout: &Layout) -> Result<Option<usize>, TraceError> {
    match &layout.count {
        Some(name) if name.trim().eq_ignore_ascii_case("none") => Ok(None),
        Some(name) => named(table, "count", name).map(Some),
        None => match &matching(table, |column| heading::is_count(table.heading(column)))[..] {
            [] => Ok(None),
            several => only(table, "count", several).map(Some),
        },
    }
}

pub fn time(
    table: &Table,
    layout: &Layout,
    count: Option<usize>,
) -> Result<TimeColumn, TraceError> {
    let chosen = match &layout.time {
        Some(name) => named(table, "time", name)?,
        None => likeliest_time(table, count)?,
    };
    if count == Some(chosen) {
        return Err(TraceError::SameColumn {
            column: table.label(chosen),
        });
    }
    Ok(match (clock_for(table, chosen), date_for(table, chosen)) {
        (None, Some(date)) => TimeColumn {
            main: date,
            clock: Some(chosen),
        },
        (clock, _) => TimeColumn {
            main: chosen,
            clock,
        },
    })
}

/// The other columns that hold mostly numbers, over the whole file.
pub fn numeric(table: &Table, time: TimeColumn) -> Result<Vec<usize>, TraceError> {
    let mut lead = vec![0_i64; table.width()];
    table.each_row(time.main, |row| {
        for (lead, cell) in lead
            .iter_mut()
            .zip(row.cells())
            .filter(|(_, cell)| !cell::is_missing(cell))
        {
            *lead += if cell::is_quantity(cell) { 2 } else { -1 };
        }
        Ok(())
    })?;
    Ok(matching(table, |column| {
        column != time.main && lead[column] > 0
    }))
}

fn likeliest_time(table: &Table, count: Option<usize>) -> Result<usize, TraceError> {
    let is_plain = |column| heading::is_time(table.heading(column));
    let is_number = |column| {
        Some(column) != count && mostly(table, column, |cell| Kind::of(cell) == Kind::Number)
    };
    let is_epoch = |cell: &str| {
        Number::parse_either(cell)
            .is_some_and(|number| time_unit::of_epoch(number.as_f64()).is_some())
    };

    let moments = matching(table, |column| {
        mostly(table, column, cell::is_moment) && date_for(table, column).is_none()
    });
    let is_complete =
        |column| clock_for(table, column).is_some() || holds(table, column, Parts::Both);
    let complete: Vec<_> = moments
        .iter()
        .copied()
        .filter(|&column| is_complete(column))
        .collect();
    let epochs = matching(table, |column| {
        is_number(column) && mostly(table, column, is_epoch)
    });
    let headed = matching(table, |column| is_number(column) && is_plain(column));

    let mut candidates = if complete.is_empty() {
        [moments, headed].concat()
    } else {
        complete
    };
    // A large id looks like an epoch time, so beside a written time it needs a heading too.
    let is_alone = candidates.is_empty();
    candidates.extend(
        epochs
            .into_iter()
            .filter(|&column| is_alone || heading::mentions_time(table.heading(column))),
    );
    candidates.sort_unstable();
    candidates.dedup();

    let plain: Vec<_> = candidates
        .iter()
        .copied()
        .filter(|&column| is_plain(column))
        .collect();
    match (&candidates[..], &plain[..]) {
        // A bare `date` is too coarse to be preferred to another column.
        (_, &[column]) if !holds(table, column, Parts::Date) || is_complete(column) => Ok(column),
        ([], _) if table.width() == 1 && table.heading(0).is_empty() => Ok(0),
        ([], _) => Err(which(table, "time", &matching(table, |_| true))),
        (candidates, _) => only(table, "time", candidates),
    }
}

/// The column of times of day that completes a column of dates.
fn clock_for(table: &Table, date: usize) -> Option<usize> {
    [Some(date + 1), date.checked_sub(1)]
        .into_iter()
        .flatten()
        .find(|&clock| is_pair(table, date, clock))
}

fn date_for(table: &Table, clock: usize) -> Option<usize> {
    [clock.checked_sub(1), Some(clock + 1)]
        .into_iter()
        .flatten()
        .find(|&date| is_pair(table, date, clock))
}

fn is_pair(table: &Table, date: usize, clock: usize) -> bool {
    holds(table, date, Parts::Date)
        && holds(table, clock, Parts::Clock)
        && !heading::is_length(table.heading(clock))
}

fn holds(table: &Table, column: usize, parts: Parts) -> bool {
    mostly(table, column, |cell| {
        Moment::parse(cell).is_some_and(|moment| moment.parts() == parts)
    })
}

fn mostly(table: &Table, column: usize, test: impl Fn(&str) -> bool) -> bool {
    let cells = table
        .head
        .sample
        .iter()
        .map(|row| row.cell(column))
        .filter(|cell| !cell::is_missing(cell));
    let (passed, all) = cells.fold((0, 0), |(passed, all), cell| {
        (passed + usize::from(test(cell)), all + 1)
    });
    passed > 0 && passed * 2 >= all
}

/// By its exact heading, else by one like it, else by its number.
fn named(table: &Table, key: &'static str, name: &str) -> Result<usize, TraceError> {
    let (name, plain) = (name.trim(), heading::plain(name));
    let exact = matching(table, |column| table.heading(column) == name);
    let alike = matching(table, |column| {
        !plain.is_empty() && heading::plain(table.heading(column)) == plain
    });
    let numbered = matching(table, |column| name.parse() == Ok(column + 1));
    match [exact, alike, numbered]
        .iter()
        .find(|found| !found.is_empty())
    {
        Some(found) => only(table, key, found),
        None => Err(TraceError::NoSuchColumn {
            key,
            name: name.to_owned(),
            columns: table.list(0..table.width()),
        }),
    }
}

fn matching(table: &Table, test: impl Fn(usize) -> bool) -> Vec<usize> {
    (0..table.width()).filter(|&column| test(column)).collect()
}

fn only(table: &Table, key: &'static str, candidates: &[usize]) -> Result<usize, TraceError> {
    match candidates {
        &[column] => Ok(column),
        _ => Err(which(table, key, candidates)),
    }
}

fn which(table: &Table, key: &'static str, candidates: &[usize]) -> TraceError {
    let example = table.key(candidates.first().copied().unwrap_or(0));
    TraceError::WhichColumn {
        key,
        columns: table.list(candidates.iter().copied()),
        example,
    }
}
