//! Reads a CSV export into arrival times or bins.
//!
//! The first rows show the separator, the header and the columns. One pass over the file then
//! finds how a column is written, and the next pass reads its values in that format.

mod ambiguity;
mod bins;
mod columns;
mod datetime;
mod error;
mod header;
mod heading;
mod layout;
mod number;
mod records;
mod summary;
mod table;
#[cfg(test)]
mod tests;
mod times;

use std::path::Path;

pub(crate) use error::TraceError;
pub(crate) use layout::{DateOrder, DecimalMark, Layout, TimeUnit, Unit};

use crate::time::Duration;
use error::{Result, bail};
use table::Table;
use times::Times;

/// What a trace says arrived. Offsets count from its earliest row and are sorted.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Rows {
    /// One arrival at each offset.
    Arrivals(Vec<Duration>),
    /// Bins that do not overlap: where each starts, and how many arrive in it.
    Bins {
        width: Duration,
        bins: Vec<(Duration, f64)>,
    },
}

impl Rows {
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Arrivals(offsets) => offsets.len(),
            Self::Bins { bins, .. } => bins.len(),
        }
    }
}

/// The content of a trace file.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Trace {
    pub rows: Rows,
    /// Two sentences for the user that say how the file was read.
    pub reading: String,
}

/// Reads the file in several passes, keeping only each row's time and count.
pub(crate) fn read(path: &Path, layout: &Layout) -> Result<Trace> {
    let table = Table::open(path)?;
    let count = columns::count(&table, layout)?;
    let time = columns::time(&table, layout, count)?;
    let times = Times::detect(&table, time, layout)?;
    let (rows, values) = match count {
        Some(count) => bins::read(&table, &times, count, layout)?,
        None => read_arrivals(&table, &times, layout)?,
    };
    let source = format!("times from {} and {values}{}", times.label, times.skipped);
    let reading = summary::describe(&rows, &source);
    Ok(Trace { rows, reading })
}

fn read_arrivals(table: &Table, times: &Times, layout: &Layout) -> Result<(Rows, String)> {
    let rows = times.read(|_| Ok(()))?;
    if layout.count.is_none()
        && let Some(step) = bins::even_step(&rows)
        && let numeric = columns::numeric(table, times.column.main)?
        && let Some(&first) = numeric.first()
    {
        let columns = table.labels(&numeric);
        let example = table.key(first);
        bail!(
            "the rows are evenly spaced, {step} apart, and have numbers in {columns}, so they may \
             be bins; set count = {example:?} (or another column) if so, or count = \"none\" if \
             each row is one arrival"
        );
    }
    if layout.unit == Unit::PerSecond || layout.bin.is_some() {
        let key = if layout.bin.is_some() { "bin" } else { "unit" };
        bail!("`{key}` applies to bins, but each row is one arrival; set `count` to a column");
    }
    let offsets = rows.into_iter().map(|(offset, ())| offset).collect();
    Ok((Rows::Arrivals(offsets), "one arrival a row".into()))
}
