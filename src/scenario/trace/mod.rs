//! Reads a CSV export into arrival times or bins.
//!
//! The first rows show the separator, the header and the columns. One pass over the file then
//! finds how a column is written, and the next pass reads its values in that format.

mod ambiguity;
mod amounts;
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

use crate::metrics::figures;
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
    /// For each of the layout's columns of amounts, the value of each row.
    pub amounts: Vec<Vec<f64>>,
    /// Two sentences for the user that say how the file was read.
    pub reading: String,
}

/// Reads the file in several passes, keeping only each row's time, count and amounts.
pub(crate) fn read(path: &Path, layout: &Layout) -> Result<Trace> {
    let table = Table::open(path)?;
    let mut amount_columns = Vec::new();
    for name in &layout.amounts {
        amount_columns.push(columns::amount(&table, name)?);
    }
    let count = columns::count(&table, layout, &amount_columns)?;
    if let (Some(count), [_, ..]) = (count, &amount_columns[..]) {
        bail!(
            "{} makes each row a bin, but a unit's `column` needs one row for each record; set count = \"none\" if that is what they are, or else give the unit a distribution",
            table.label(count)
        );
    }
    let time = columns::time(&table, layout, count)?;
    let times = Times::detect(&table, time, layout)?;
    let (rows, mut values) = match count {
        Some(count) => bins::read(&table, &times, count, layout)?,
        None => read_arrivals(&table, &times, layout)?,
    };
    let mut amounts = Vec::new();
    for column in amount_columns {
        let read = amounts::read(&table, &times, column, layout)?;
        let mean = figures::number(read.iter().sum::<f64>() / read.len() as f64);
        values += &format!(", with a mean of {mean} in {}", table.label(column));
        amounts.push(read);
    }
    let source = format!("times from {} and {values}{}", times.label, times.skipped);
    let reading = summary::describe(&rows, &source);
    Ok(Trace {
        rows,
        amounts,
        reading,
    })
}

fn read_arrivals(table: &Table, times: &Times, layout: &Layout) -> Result<(Rows, String)> {
    let rows = times.read(|_| Ok(()))?;
    if layout.count.is_none()
        && layout.amounts.is_empty()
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
