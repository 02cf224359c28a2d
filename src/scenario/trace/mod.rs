//! Arrival traces: a CSV export read into arrival times or bins.

mod bins;
mod cell;
mod columns;
mod counts;
mod error;
mod head;
mod heading;
mod layout;
mod midnight;
mod moment;
mod number;
mod pattern;
mod reading;
mod records;
mod remark;
mod spacing;
mod table;
#[cfg(test)]
mod tests;
mod time_unit;
mod times;
mod written_dates;
mod written_numbers;

use std::path::Path;

pub use error::{Place, TraceError};
pub use layout::{DateOrder, DecimalMark, Layout, TimeUnit, Unit};
pub use reading::Reading;

use crate::time::Duration;
use reading::Content;
use table::Table;
use times::Times;

/// What a trace says arrived. Offsets count from its earliest row and are sorted.
#[derive(Clone, Debug, PartialEq)]
pub enum Rows {
    /// One arrival at each offset.
    Arrivals(Vec<Duration>),
    /// Bins that do not overlap: where each starts, and how many arrive in it.
    Bins {
        width: Duration,
        bins: Vec<(Duration, f64)>,
    },
}

/// A trace, and an account of how its file was read.
#[derive(Clone, Debug, PartialEq)]
pub struct Trace {
    pub rows: Rows,
    pub reading: Reading,
}

/// Reads the file in several passes, keeping only each row's time and count.
pub fn read(path: &Path, layout: &Layout) -> Result<Trace, TraceError> {
    let table = Table::open(path)?;
    let count = columns::count(&table, layout)?;
    let time = columns::time(&table, layout, count)?;
    let mut times = Times::survey(&table, time, layout)?;
    let (rows, content) = match count {
        Some(count) => bins::read(&table, &mut times, count, layout)?,
        None => read_arrivals(&table, &mut times, layout)?,
    };
    let reading = Reading::new(&table, &times, &rows, content);
    Ok(Trace { rows, reading })
}

fn read_arrivals(
    table: &Table,
    times: &mut Times,
    layout: &Layout,
) -> Result<(Rows, Content), TraceError> {
    let mut instants = Vec::with_capacity(times.tally.rows);
    times.each(table, |_, instant| {
        instants.push(instant);
        Ok(())
    })?;
    instants.sort_unstable();
    let earliest = *instants.first().ok_or(TraceError::NoRows)?;
    let offsets: Vec<_> = instants
        .into_iter()
        .map(|instant| times::between(earliest, instant))
        .collect();

    if layout.count.is_none()
        && let Some(step) = spacing::even_step(&offsets)
    {
        let numeric = columns::numeric(table, times.column)?;
        if let Some(&first) = numeric.first() {
            let (columns, example) = (table.list(numeric), table.key(first));
            return Err(TraceError::PerhapsBins {
                step,
                columns,
                example,
            });
        }
    }
    if layout.unit == Unit::PerSecond || layout.bin.is_some() {
        let key = if layout.bin.is_some() { "bin" } else { "unit" };
        return Err(TraceError::NeedsCount { key });
    }
    Ok((Rows::Arrivals(offsets), Content::Arrivals))
}
