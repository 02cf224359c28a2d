//! Reads the amounts of units that each row carries.

use super::MAX_AMOUNT;
use super::ambiguity::Evidence;
use super::error::{Result, bail, cite};
use super::layout::Layout;
use super::number::Number;
use super::table::Table;
use super::times::Times;

/// One column's values, in order of time. A missing one is an error, since zero would be free.
pub(super) fn read(
    table: &Table,
    times: &Times,
    column: usize,
    layout: &Layout,
) -> Result<Vec<f64>> {
    if column == times.column.main {
        bail!(
            "{} cannot hold both times and amounts; change `time` or `column`",
            table.label(column)
        );
    }
    let mut evidence = Evidence::default();
    table.each_row(times.column.main, |row| {
        evidence.add_number(row.line, row.cell(column));
        Ok(())
    })?;
    let mark = evidence.decimal_mark(layout.decimal, table.separator, true)?;
    let rows = times.read(|row| match Number::parse(row.cell(column), mark).map(Number::as_f64) {
        Some(amount) if (0.0..=MAX_AMOUNT).contains(&amount) => Ok(amount),
        _ => bail!(
            "{} in {} is not an amount: expected a plain number from 0 to 1e9; fix or remove the row",
            cite(row.line, row.cell(column)),
            table.label(column)
        ),
    })?;
    Ok(rows.into_iter().map(|(_, amount)| amount).collect())
}
