//! The column of counts: one pass learns its decimal mark, and a later one reads it.

use super::cell;
use super::error::TraceError;
use super::layout::{DecimalMark, Layout, Unit};
use super::number::Number;
use super::records::Record;
use super::table::Table;
use super::written_numbers::WrittenNumbers;

/// A float holds whole numbers exactly to a little past this.
const LARGEST: f64 = 1e15;

pub struct Counts {
    column: usize,
    pub mark: DecimalMark,
    /// How many rows have no count, and the line of the first.
    pub missing: Option<(usize, u64)>,
}

impl Counts {
    pub fn survey(
        table: &Table,
        time: usize,
        column: usize,
        layout: &Layout,
    ) -> Result<Self, TraceError> {
        let mut numbers = WrittenNumbers::default();
        let mut missing = None;
        let tally = table.each_row(time, |row| {
            if cell::is_missing(row.cell(column)) {
                missing.get_or_insert((0, row.line)).0 += 1;
            } else if !numbers.observe(row.line, row.cell(column)) {
                return Err(not_a_count(table, row, column));
            }
            Ok(())
        })?;
        if missing.is_some_and(|(rows, _)| rows == tally.rows) {
            return Err(TraceError::NoCounts {
                column: table.label(column),
            });
        }
        let mark = numbers.mark(
            layout.decimal,
            table.head.separator,
            layout.unit == Unit::Count,
        )?;
        Ok(Self {
            column,
            mark,
            missing,
        })
    }

    /// A row with no count is an empty bin, like a row that the export left out.
    pub fn read(&self, table: &Table, row: &Record) -> Result<f64, TraceError> {
        let text = row.cell(self.column);
        if cell::is_missing(text) {
            return Ok(0.0);
        }
        Number::parse(text, self.mark)
            .map(Number::as_f64)
            .filter(|count| (0.0..=LARGEST).contains(count))
            .ok_or_else(|| not_a_count(table, row, self.column))
    }
}

fn not_a_count(table: &Table, row: &Record, column: usize) -> TraceError {
    TraceError::NotACount {
        at: row.place(column),
        column: table.label(column),
    }
}
