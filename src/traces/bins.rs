//! Reads rows as bins that do not overlap.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::ambiguity::Evidence;
use super::error::{Result, bail, cite};
use super::layout::{DecimalMark, Layout, Unit};
use super::number::{Number, is_missing};
use super::records::Record;
use super::series::{self, Sample};
use super::table::Table;
use super::times::Times;
use super::{Bin, Rows, advice, columns, heading};
use crate::metrics::figures::counted;
use crate::time::Duration;

/// A float holds whole numbers exactly up to a little more than this.
const MAX_COUNT: f64 = 1e15;
/// Limits memory. Bins have few different gaps, so the commonest is among the first ones seen.
const MAX_DIFFERENT_GAPS: usize = 65_536;
const MAX_SERIES: usize = 100_000;

/// Returns the bins, how many rows they came from, and a description of how those were read.
pub(super) fn read(
    table: &Table,
    times: &Times,
    column: usize,
    layout: &Layout,
) -> Result<(Rows, usize, String)> {
    let series_column = layout
        .series
        .as_ref()
        .map(|name| columns::one_named(table, "series", name))
        .transpose()?;
    let reader = Reader {
        table,
        times,
        column,
        series_column,
        layout,
    };
    let name = table.heading(column);
    let is_a_level = layout.unit.map_or(
        heading::is_cumulative(name) || heading::is_rate(name),
        |unit| unit != Unit::Count,
    );
    if is_a_level && series_column.is_none() {
        advice::check_one_series(table, times)?;
    }
    let (all, mut description) = reader.samples()?;
    let rows_read = all.values().map(Vec::len).sum();
    if let Some(column) = series_column {
        advice::check_no_total(table, column, all.keys())?;
        description += &format!(
            ", added over {} series in {}",
            all.len(),
            table.label(column)
        );
    }
    let usual_step = reader.usual_step(&all)?;
    let (mut bins, mut adjusted) = (Vec::new(), 0);
    for (name, samples) in all {
        bins.push(reader.bins(&name, samples, usual_step, &mut adjusted)?);
    }
    let bins = series::add_up(bins);
    if bins.is_empty() {
        bail!("a running total needs two rows, since arrivals are its increases after the first");
    }
    match layout.unit {
        _ if adjusted == 0 => {}
        Some(Unit::RunningTotal) => {
            description += &format!("; it started again from zero {}", counted(adjusted, "time"))
        }
        _ => {
            description += &format!(
                "; moved {} to the nearest whole bin",
                counted(adjusted, "row")
            )
        }
    }
    Ok((Rows::Bins(bins), rows_read, description))
}

struct Reader<'a> {
    table: &'a Table,
    times: &'a Times<'a>,
    column: usize,
    series_column: Option<usize>,
    layout: &'a Layout,
}

impl Reader<'_> {
    fn series_of<'r>(&self, row: &'r Record) -> &'r str {
        self.series_column.map_or("", |column| row.cell(column))
    }

    /// Each series' samples in order of time, and a description of how their values were read.
    fn samples(&self) -> Result<(IndexMap<String, Vec<Sample>>, String)> {
        let (table, column, unit) = (
            self.table,
            self.column,
            self.layout.unit.unwrap_or_default(),
        );
        let label = table.label(column);
        let parse = |row: &Record, number: Option<Number>| match number.map(Number::as_f64) {
            Some(count) if (0.0..=MAX_COUNT).contains(&count) => Ok(Some(count)),
            None if is_missing(row.cell(column)) => Ok(None),
            _ => {
                let at = cite(row.line, row.cell(column));
                bail!(
                    "{at} in {label} is not a count: expected a plain number from 0 to 1e15, with no \
                     unit; fix the row, or set `count` to another column"
                )
            }
        };
        let mut evidence = Evidence::default();
        let mut all: IndexMap<String, Vec<Sample>> = IndexMap::new();
        let (mut missing, mut first_missing) = (0, None);
        table.each_row(self.times.column.main, |row| {
            if !evidence.add_number(row.line, row.cell(column)) {
                parse(row, None)?;
                missing += 1;
                first_missing.get_or_insert(row.line);
            }
            if !all.contains_key(self.series_of(row)) && all.insert_full(self.series_of(row).into(), Vec::new()).0 == MAX_SERIES {
                bail!("`series` has over {MAX_SERIES} values; to count each of them once, set `distinct` in its place");
            }
            Ok(())
        })?;
        let mark = evidence.decimal_mark(
            self.layout.decimal,
            table.separator,
            unit.period().is_none(),
        )?;
        let rows = self.times.read(|row| {
            let place = all.get_index_of(self.series_of(row)).unwrap_or(0);
            Ok((place, parse(row, Number::parse(row.cell(column), mark))?))
        })?;
        if missing == rows.len() {
            bail!("{label} has no counts at all; set `count` to another column or to \"none\"");
        }
        for (at, (place, value)) in rows {
            // A row with no count is an empty bin, but a running total has not gone back to zero.
            if value.is_some() || unit != Unit::RunningTotal {
                all[place].push((at, value.unwrap_or(0.0)));
            }
        }
        let mut description = match unit {
            _ if let Some((_, period)) = unit.period() => {
                format!("rates per {period} from {label}")
            }

            Unit::RunningTotal => format!("the increases of {label}"),
            _ => format!("counts from {label}"),
        };
        if mark == DecimalMark::Comma {
            description += " (decimal comma)";
        }
        if let Some(line) = first_missing {
            let rows = counted(missing, "row");
            description +=
                &format!("; took {rows} with no count as no arrivals (first on line {line})");
        }
        Ok((all, description))
    }

    /// The width of a bin. Samples of a rate come at uneven times, so theirs is the median gap.
    fn usual_step(&self, all: &IndexMap<String, Vec<Sample>>) -> Result<Duration> {
        for (name, samples) in all {
            if let Some(index) =
                (1..samples.len()).find(|index| samples[*index].0 == samples[index - 1].0)
            {
                let [other, at] = self.cite_pair(name, samples[index].0, samples[index].0)?;
                let advice = advice::for_overlap(self.table, &|row| {
                    self.times.column.text(row).into_owned()
                });
                bail!("{at} is the same time as {other}, so two bins overlap; {advice}");
            }
        }
        let all_gaps = all.values().flat_map(|samples| gaps(samples));
        let found = if self.layout.unit.and_then(Unit::period).is_some() {
            let mut sorted = Vec::from_iter(all_gaps);
            sorted.sort_unstable();
            sorted.get(sorted.len().saturating_sub(1) / 2).copied()
        } else {
            commonest(all_gaps)
        };
        match self.layout.bin.or(found) {
            None if self.layout.unit == Some(Unit::RunningTotal) => Ok(Duration::ZERO),
            None => bail!("one row cannot show how wide its bin is; set `bin`, as in bin = \"1m\""),
            Some(Duration::ZERO) => bail!("`bin` must be longer than zero"),
            Some(step) => Ok(step),
        }
    }

    /// `adjusted` counts the rows that were moved, or at which a running total started again.
    fn bins(
        &self,
        name: &str,
        mut samples: Vec<Sample>,
        step: Duration,
        adjusted: &mut usize,
    ) -> Result<Vec<Bin>> {
        match self.layout.unit {
            Some(unit) if let Some((period, _)) = unit.period() => {
                return Ok(series::of_rates(&samples, period, step));
            }
            Some(Unit::RunningTotal) => {
                for &[(earlier, before), (later, after)] in samples.array_windows() {
                    if after < before && after > before / 2.0 {
                        let [other, at] = self.cite_pair(name, earlier, later)?;
                        bail!(
                            "the total at {at} is a little less than at {other}, so it is not one running total; check `unit`, or set `series` if the rows mix several"
                        );
                    }
                    *adjusted += usize::from(after < before);
                }
                return Ok(series::of_running_total(&samples));
            }
            Some(_) => {}
            None => advice::check_are_counts(self.table, self.column, &samples, step)?,
        }
        let closest = samples
            .array_windows()
            .map(|[(earlier, _), (later, _)]| (*later - *earlier, *earlier))
            .min();
        if let Some((gap, earlier)) = closest
            && gap < step
        {
            let Some(moved) = align(&mut samples, step) else {
                let [other, at] = self.cite_pair(name, earlier, earlier + gap)?;
                // `bin` takes nothing under a millisecond.
                let or_bin = if gap >= Duration::from_millis(1) {
                    format!(", or set bin = \"{gap}\"")
                } else {
                    String::new()
                };
                bail!(
                    "{at} is only {gap} after {other}, but bins are {step} wide; fix the row{or_bin}"
                );
            };
            *adjusted += moved;
        }
        Ok(Vec::from_iter(samples.into_iter().map(|(start, count)| {
            Bin {
                start,
                width: step,
                count,
            }
        })))
    }

    /// Cites two rows of a series by their times. Lines are not stored, so it takes another pass.
    fn cite_pair(&self, name: &str, earlier: Duration, later: Duration) -> Result<[String; 2]> {
        let mut rows = self.times.read(|row| {
            Ok((self.series_of(row) == name).then(|| cite(row.line, &self.times.column.text(row))))
        })?;
        rows.retain(|(at, cited)| cited.is_some() && [earlier, later].contains(at));
        Ok([0, 1].map(|index| {
            rows.get(index)
                .and_then(|(_, cited)| cited.clone())
                .unwrap_or_default()
        }))
    }
}

/// Whether two times differ by at most 5% of a step, which allows for an inexact clock.
fn is_near(one: Duration, other: Duration, step: Duration) -> bool {
    one.as_nanos().abs_diff(other.as_nanos()) <= step.as_nanos() / 20
}

/// Moves each bin to the nearest multiple of `width`, and returns how many moved.
/// Returns `None` if a bin is not near a multiple, or if two bins would share one.
fn align(bins: &mut [Sample], width: Duration) -> Option<usize> {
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
fn commonest(gaps: impl Iterator<Item = Duration>) -> Option<Duration> {
    let mut counts = BTreeMap::new();
    for gap in gaps {
        if counts.len() < MAX_DIFFERENT_GAPS || counts.contains_key(&gap) {
            *counts.entry(gap).or_insert(0_usize) += 1;
        }
    }
    let gaps = counts.keys().copied();
    gaps.min_by_key(|gap| Reverse(counts[gap]))
}

/// Returns the step if the rows are spaced like bins, allowing for gaps and for several series.
pub(super) fn even_step(rows: &[(Duration, ())]) -> Option<Duration> {
    let step = commonest(gaps(rows))?;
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
