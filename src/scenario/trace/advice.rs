//! Refuses readings that would give a wrong total, and says which keys give the right one.

use indexmap::IndexSet;
use rustc_hash::FxHashSet;

use super::error::{Result, bail, shorten};
use super::header::CellType;
use super::heading;
use super::layout::Layout;
use super::records::Record;
use super::table::Table;
use crate::time::Duration;

/// The first few different values of a column, among the first rows that pass the filter.
fn values_of(table: &Table, column: usize) -> IndexSet<&str> {
    let rows = table
        .sample
        .iter()
        .filter(|row| table.selection.passes_filter(row));
    rows.map(|row| row.cell(column)).collect()
}

fn filter_key(table: &Table, column: usize, value: &str) -> String {
    format!(
        "filter = {{ {:?} = {:?} }}",
        table.key(column),
        shorten(value)
    )
}

/// Tools such as k6 write a row for each metric of each request.
pub(super) fn check_one_metric(table: &Table, layout: &Layout) -> Result<()> {
    for column in table.columns_where(|column| heading::names_metric(table.heading(column))) {
        let values = values_of(table, column);
        let is_told = table.selection.filter.iter().any(|(own, _)| *own == column)
            || layout.series.is_some()
            || layout.distinct.is_some();
        if values.len() < 2 || is_told {
            continue;
        }
        let label = table.label(column);
        if values.contains("http_reqs") {
            let filter = filter_key(table, column, "http_reqs");
            bail!(
                "{label} names several metrics, so a request has several rows; set {filter} and count = \"none\""
            );
        }
        let some = Vec::from_iter(
            values
                .iter()
                .take(5)
                .map(|value| format!("{:?}", shorten(value))),
        )
        .join(", ");
        bail!(
            "{label} names several metrics, such as {some}, which cannot be added up; set `filter` to the one that counts arrivals, as in {}",
            filter_key(table, column, "NAME")
        );
    }
    Ok(())
}

/// Completes "if they are bins, …". It names a column only if its heading says what it holds.
pub(super) fn for_counts(table: &Table, numeric: &[usize]) -> String {
    let of_requests = |column: &&usize| !heading::counts_something_else(table.heading(**column));
    let find = |test: fn(&str) -> bool| {
        let column = numeric
            .iter()
            .filter(of_requests)
            .find(|column| test(table.heading(**column)))?;
        Some(table.key(*column))
    };
    if let Some(key) = find(heading::is_cumulative) {
        format!(
            "set count = {key:?}, with unit = \"running-total\" if it counts up from row to row"
        )
    } else if let Some(key) = find(heading::is_rate) {
        format!("set count = {key:?} and unit = \"per-second\"")
    } else if let Some(key) =
        find(heading::counts_arrivals).or_else(|| find(|_| true).filter(|_| numeric.len() == 1))
    {
        format!("set count = {key:?}")
    } else {
        "set `count` to the column that holds the arrivals".into()
    }
}

/// With no `unit`, values that are plainly rates or a running total are not added up.
pub(super) fn check_are_counts(
    table: &Table,
    column: usize,
    samples: &[(Duration, f64)],
    step: Duration,
) -> Result<()> {
    let (label, name) = (table.label(column), table.heading(column));
    let (mut rises, mut resets, mut falls) = (0, 0, 0);
    for [(_, before), (_, after)] in samples.array_windows() {
        rises += usize::from(after > before);
        resets += usize::from(*after < before / 2.0);
        falls += usize::from(after < before);
    }
    let enough = if heading::is_cumulative(name) { 2 } else { 7 };
    if falls == resets && rises >= enough + 10 * resets {
        bail!(
            "{label} only goes up, so it may be a running total; set unit = \"running-total\" if it is, or unit = \"count\" if each row counts only its own bin"
        );
    }
    if heading::is_rate(name) && step != Duration::SECOND {
        bail!(
            "{label} looks like a rate; set unit = \"per-second\" if it is, or unit = \"count\" if each row counts its own bin"
        );
    }
    Ok(())
}

/// What to do about two bins at one time.
pub(super) fn for_overlap(table: &Table, time: &dyn Fn(&Record) -> String) -> String {
    let rows = Vec::from_iter(
        table
            .sample
            .iter()
            .filter(|row| table.selection.passes_filter(row)),
    );
    let tells_apart = |column: usize| {
        let mut pairs = FxHashSet::default();
        let values = values_of(table, column);
        values.len() > 1
            && values
                .iter()
                .all(|value| CellType::of(value) == CellType::Text)
            && rows
                .iter()
                .all(|row| pairs.insert((time(row), row.cell(column))))
    };
    let Some(&column) = table.columns_where(tells_apart).first() else {
        return "keep one row for each time (use UTC if the clocks went back), or set `series` to the column that tells them apart".into();
    };
    let values = values_of(table, column);
    match values.iter().find(|value| heading::is_all_series(value)) {
        Some(total) => format!("set {}", filter_key(table, column, total)),
        None => format!(
            "set series = {:?} to add them together, or {} for one of them",
            table.key(column),
            filter_key(table, column, values[0])
        ),
    }
}

/// A series that is the sum of the others would count everything twice.
pub(super) fn check_no_total<'a>(
    table: &Table,
    column: usize,
    mut names: impl ExactSizeIterator<Item = &'a String>,
) -> Result<()> {
    if names.len() > 1
        && let Some(total) = names.find(|name| heading::is_all_series(name))
    {
        bail!(
            "the series {total:?} is the sum of the others; set {} in place of `series`",
            filter_key(table, column, total)
        );
    }
    Ok(())
}
