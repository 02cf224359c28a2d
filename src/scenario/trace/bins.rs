//! Reads rows as bins of one width that do not overlap.

use super::counts::Counts;
use super::error::{Place, TraceError};
use super::layout::{Layout, Unit};
use super::reading::Content;
use super::table::Table;
use super::times::{self, Times};
use super::{Rows, spacing};
use crate::time::Duration;

type Bin = (Duration, f64);

pub fn read(
    table: &Table,
    times: &mut Times,
    column: usize,
    layout: &Layout,
) -> Result<(Rows, Content), TraceError> {
    let counts = Counts::survey(table, times.column.main, column, layout)?;
    let mut rows = Vec::with_capacity(times.tally.rows);
    times.each(table, |row, instant| {
        rows.push((instant, counts.read(table, row)?));
        Ok(())
    })?;
    rows.sort_unstable_by_key(|&(instant, _)| instant);
    let earliest = rows.first().ok_or(TraceError::NoRows)?.0;
    let mut bins: Vec<Bin> = rows
        .into_iter()
        .map(|(instant, count)| (times::between(earliest, instant), count))
        .collect();

    if let Some(starts) = closer_than(&bins, Duration::from_nanos(1)) {
        let [other, at] = find_rows(table, times, earliest, starts)?;
        return Err(TraceError::RepeatedBin { at, other });
    }
    let commonest = || spacing::commonest_gap(bins.iter().map(|&(start, _)| start));
    let width = layout
        .bin
        .or_else(commonest)
        .ok_or(TraceError::WhichWidth)?;
    if width.is_zero() {
        return Err(TraceError::ZeroWidth);
    }
    let mut moved = 0;
    if let Some(starts) = closer_than(&bins, width) {
        let Some(aligned) = align(&mut bins, width) else {
            let [other, at] = find_rows(table, times, earliest, starts)?;
            return Err(TraceError::OverlappingBins {
                at,
                other,
                gap: starts[1] - starts[0],
                width,
            });
        };
        moved = aligned;
    }
    if layout.unit == Unit::PerSecond {
        bins.iter_mut()
            .for_each(|(_, count)| *count *= width.as_secs_f64());
    }
    let content = Content::Bins {
        column: table.label(column),
        unit: layout.unit,
        mark: counts.mark,
        missing: counts.missing,
        moved,
    };
    Ok((Rows::Bins { width, bins }, content))
}

/// The starts of the closest two bins, if they are closer than `width`.
fn closer_than(bins: &[Bin], width: Duration) -> Option<[Duration; 2]> {
    let starts = bins.windows(2).map(|pair| [pair[0].0, pair[1].0]);
    starts
        .min_by_key(|&[earlier, later]| later - earlier)
        .filter(|&[earlier, later]| later - earlier < width)
}

/// Puts bins that a wavering clock stamped back on their steps, and says how many moved.
/// Changes nothing unless every bin is near a step of its own.
fn align(bins: &mut [Bin], width: Duration) -> Option<usize> {
    let nearest = |start: Duration| {
        width * ((start + Duration::from_nanos(width.as_nanos() / 2)).as_nanos() / width.as_nanos())
    };
    let is_near = |&(start, _): &Bin| {
        nearest(start).as_nanos().abs_diff(start.as_nanos()) <= spacing::tolerance(width)
    };
    let are_apart = |pair: &[Bin]| nearest(pair[1].0) - nearest(pair[0].0) >= width;
    if !bins.iter().all(is_near) || !bins.windows(2).all(are_apart) {
        return None;
    }
    let moved = bins
        .iter()
        .filter(|&&(start, _)| start != nearest(start))
        .count();
    bins.iter_mut()
        .for_each(|(start, _)| *start = nearest(*start));
    Some(moved)
}

/// Lines are not kept with the bins, so naming two of them takes another pass.
fn find_rows(
    table: &Table,
    times: &mut Times,
    earliest: i64,
    starts: [Duration; 2],
) -> Result<[Place; 2], TraceError> {
    let mut places = [None, None];
    let column = times.column;
    times.each(table, |row, instant| {
        let start = times::between(earliest, instant);
        if let Some(index) = (0..2).find(|&index| starts[index] == start && places[index].is_none())
        {
            places[index] = Some(Times::place(column, row));
        }
        Ok(())
    })?;
    Ok(places.map(Option::unwrap_or_default))
}
