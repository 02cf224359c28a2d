//! Reads rows as bins that have one width and do not overlap.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::Rows;
use super::ambiguity::Evidence;
use super::error::{Result, bail, cite};
use super::layout::{DecimalMark, Layout, Unit};
use super::number::{Number, is_missing};
use super::records::Record;
use super::table::Table;
use super::times::Times;
use crate::metrics::figures::counted;
use crate::time::Duration;

/// A float holds whole numbers exactly up to a little more than this.
const MAX_COUNT: f64 = 1e15;
/// Limits memory. Bins have few different gaps, so the commonest is among the first ones seen.
const MAX_DIFFERENT_GAPS: usize = 65_536;
const OR_ARRIVALS: &str = "or set count = \"none\" if each row is one arrival";

type Bin = (Duration, f64);

/// Returns the bins, and a description of how their counts were read.
pub(super) fn read(
    table: &Table,
    times: &Times,
    column: usize,
    layout: &Layout,
) -> Result<(Rows, String)> {
    let (mut bins, mut description) = read_counts(table, times, column, layout)?;
    let gap_before = |index: usize| bins[index].0 - bins[index - 1].0;
    let closest = (1..bins.len()).map(|i| (gap_before(i), i)).min();
    if let Some((Duration::ZERO, index)) = closest {
        let [other, at] = cite_pair(times, index)?;
        bail!(
            "{at} is the same time as {other}, so two bins overlap; keep one row for each time \
             (add series together, and use UTC if the clocks went back), {OR_ARRIVALS}"
        );
    }
    let width = match layout.bin.or_else(|| commonest_gap(&bins)) {
        None => bail!("one row cannot show how wide its bin is; set `bin`, as in bin = \"1m\""),
        Some(Duration::ZERO) => bail!("`bin` must be longer than zero"),
        Some(width) => width,
    };
    if let Some((gap, index)) = closest
        && gap < width
    {
        let Some(moved) = align(&mut bins, width) else {
            let [other, at] = cite_pair(times, index)?;
            bail!(
                "{at} is only {gap} after {other}, but bins are {width} wide; fix the row, set \
                 bin = \"{gap}\", {OR_ARRIVALS}"
            );
        };
        description += &format!("; moved {} to the nearest whole bin", counted(moved, "row"));
    }
    if layout.unit == Unit::PerSecond {
        for (_, count) in &mut bins {
            *count *= width.as_secs_f64();
        }
    }
    Ok((Rows::Bins { width, bins }, description))
}

/// Cites the bin at `index` and the one before it. Lines are not stored, so it takes another pass.
fn cite_pair(times: &Times, index: usize) -> Result<[String; 2]> {
    let rows = times.read(|row| Ok(cite(row.line, &times.column.text(row))))?;
    Ok([index - 1, index].map(|i| rows.get(i).cloned().unwrap_or_default().1))
}

fn read_counts(
    table: &Table,
    times: &Times,
    column: usize,
    layout: &Layout,
) -> Result<(Vec<Bin>, String)> {
    let label = table.label(column);
    let parse = |row: &Record, number: Option<Number>| match number.map(Number::as_f64) {
        Some(count) if (0.0..=MAX_COUNT).contains(&count) => Ok(count),
        // A row with no count is an empty bin, like a row that the export left out.
        None if is_missing(row.cell(column)) => Ok(0.0),
        _ => {
            let at = cite(row.line, row.cell(column));
            bail!(
                "{at} in {label} is not a count: expected a plain number from 0 to 1e15, with no \
                 unit; fix the row, or set `count` to another column or to \"none\""
            )
        }
    };
    let mut evidence = Evidence::default();
    let mut missing = 0;
    let mut first_missing = None;
    table.each_row(times.column.main, |row| {
        if !evidence.add_number(row.line, row.cell(column)) {
            parse(row, None)?;
            missing += 1;
            first_missing.get_or_insert(row.line);
        }
        Ok(())
    })?;
    let mark =
        evidence.decimal_mark(layout.decimal, table.separator, layout.unit == Unit::Count)?;
    let bins = times.read(|row| parse(row, Number::parse(row.cell(column), mark)))?;
    if missing == bins.len() {
        bail!("{label} has no counts at all; set `count` to another column or to \"none\"");
    }

    let mut description = match layout.unit {
        Unit::Count => format!("counts from {label}"),
        Unit::PerSecond => format!("rates per second from {label}"),
    };
    if mark == DecimalMark::Comma {
        description += " (decimal comma)";
    }
    if let Some(line) = first_missing {
        let rows = counted(missing, "row");
        description += &format!("; took {rows} with no count as zero (first on line {line})");
    }
    Ok((bins, description))
}

/// Whether two times differ by at most 5% of a step, which allows for an inexact clock.
fn is_near(one: Duration, other: Duration, step: Duration) -> bool {
    one.as_nanos().abs_diff(other.as_nanos()) <= step.as_nanos() / 20
}

/// Moves each bin to the nearest multiple of `width`, and returns how many moved.
/// Returns `None` if a bin is not near a multiple, or if two bins would share one.
fn align(bins: &mut [Bin], width: Duration) -> Option<usize> {
    let half = Duration::from_nanos(width.as_nanos() / 2);
    let mut moved = 0;
    for (start, _) in bins.iter_mut() {
        let nearest = width * ((*start + half).as_nanos() / width.as_nanos());
        if !is_near(*start, nearest, width) {
            return None;
        }
        moved += usize::from(*start != nearest);
        *start = nearest;
    }
    let are_apart = bins.windows(2).all(|pair| pair[1].0 - pair[0].0 >= width);
    are_apart.then_some(moved)
}

/// The gaps between the different times of sorted rows.
fn gaps<T>(rows: &[(Duration, T)]) -> impl Iterator<Item = Duration> {
    let gaps = rows.windows(2).map(|pair| pair[1].0 - pair[0].0);
    gaps.filter(|gap| !gap.is_zero())
}

/// In a tie the shorter gap wins, because the longer one may be a multiple of it.
fn commonest_gap<T>(rows: &[(Duration, T)]) -> Option<Duration> {
    let mut counts = BTreeMap::new();
    for gap in gaps(rows) {
        if counts.len() < MAX_DIFFERENT_GAPS || counts.contains_key(&gap) {
            *counts.entry(gap).or_insert(0_usize) += 1;
        }
    }
    let gaps = counts.keys().copied();
    gaps.min_by_key(|gap| Reverse(counts[gap]))
}

/// Returns the step if the rows are spaced like bins, allowing for gaps and for several series.
pub(super) fn even_step(rows: &[(Duration, ())]) -> Option<Duration> {
    let step = commonest_gap(rows)?;
    let near = gaps(rows).filter(|&gap| is_near(gap, step, step)).count();
    let is_steady = near * 2 > gaps(rows).count();
    // A quiet service leaves out most bins, but the rest are still whole minutes apart.
    let minute = Duration::from_secs(60).as_nanos();
    let is_sparse = gaps(rows).all(|gap| gap.as_nanos().is_multiple_of(minute));
    // A busy log also has rows at every tick of its clock, but their number keeps changing.
    let sizes = rows.chunk_by(PartialEq::eq).map(<[_]>::len);
    let pairs = sizes.clone().zip(sizes.clone().skip(1));
    let changes = pairs.filter(|(size, next)| size != next).count();
    let is_busy_log = step <= Duration::SECOND && changes * 4 > sizes.count();
    (is_steady && !is_busy_log || is_sparse).then_some(step)
}
