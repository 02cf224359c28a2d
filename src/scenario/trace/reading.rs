//! Says how a trace was read, so that a misreading shows.

use std::fmt;

use super::Rows;
use super::layout::{DateOrder, DecimalMark, Unit};
use super::table::{Table, Tally};
use super::times::{Notation, Times};
use crate::metrics::figures::counted;
use crate::time::Duration;

/// How a file was read. Displays as two sentences.
#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    /// From the earliest row to the latest arrival, or to the end of the last bin.
    pub span: Duration,
    /// Arrivals in the whole trace.
    pub total: f64,
    /// Arrivals in the fullest bin or, without bins, the busiest second.
    pub peak: f64,
    time_column: String,
    notation: Notation,
    tally: Tally,
    content: Content,
    grid: Option<Grid>,
}

/// What the rows were taken for.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Content {
    Arrivals,
    Bins {
        column: String,
        unit: Unit,
        mark: DecimalMark,
        missing: Option<(usize, u64)>,
        moved: usize,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Grid {
    width: Duration,
    gaps: usize,
    time_in_gaps: Duration,
}

impl Reading {
    pub(super) fn new(table: &Table, times: &Times, rows: &Rows, content: Content) -> Self {
        let (span, total, peak, grid) = match rows {
            Rows::Arrivals(offsets) => {
                let seconds = offsets.chunk_by(|one, other| one.as_secs() == other.as_secs());
                let peak = seconds.map(<[_]>::len).max().unwrap_or(0);
                (
                    offsets.last().copied().unwrap_or_default(),
                    offsets.len() as f64,
                    peak as f64,
                    None,
                )
            }
            &Rows::Bins { width, ref bins } => {
                let counts = bins.iter().map(|&(_, count)| count);
                let gaps = bins
                    .windows(2)
                    .map(|pair| pair[1].0 - pair[0].0 - width)
                    .filter(|gap| !gap.is_zero());
                let time_in_gaps = gaps.clone().fold(Duration::ZERO, |sum, gap| sum + gap);
                let grid = Grid {
                    width,
                    gaps: gaps.count(),
                    time_in_gaps,
                };
                let span = bins
                    .last()
                    .map_or(Duration::ZERO, |&(start, _)| start + width);
                (
                    span,
                    counts.clone().sum(),
                    counts.fold(0.0, f64::max),
                    Some(grid),
                )
            }
        };
        let columns = [Some(times.column.main), times.column.clock]
            .into_iter()
            .flatten();
        let time_column = columns
            .map(|column| table.label(column))
            .collect::<Vec<_>>()
            .join(" and ");
        Self {
            span,
            total,
            peak,
            time_column,
            notation: times.notation,
            tally: times.tally,
            content,
            grid,
        }
    }

    fn write_columns(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Read {}, with times from {}",
            counted(self.tally.rows, "row"),
            self.time_column
        )?;
        match self.notation {
            Notation::Numbers(_, unit) => write!(f, " ({})", unit.name())?,
            Notation::Dates(Some(DateOrder::DayFirst)) => f.write_str(" (day first)")?,
            Notation::Dates(Some(DateOrder::MonthFirst)) => f.write_str(" (month first)")?,
            Notation::Dates(None) => {}
            Notation::TimesOfDay {
                cross_midnight: true,
            } => f.write_str(" (across midnight)")?,
            Notation::TimesOfDay {
                cross_midnight: false,
            } => f.write_str(" (within one day)")?,
        }
        let Content::Bins {
            column,
            unit,
            mark,
            missing,
            moved,
        } = &self.content
        else {
            return f.write_str(" and one arrival a row");
        };
        let values = if *unit == Unit::PerSecond {
            "rates per second"
        } else {
            "counts"
        };
        write!(f, " and {values} from {column}")?;
        if *mark == DecimalMark::Comma {
            f.write_str(" (decimal comma)")?;
        }
        if let Some((rows, line)) = *missing {
            write!(
                f,
                "; took {} with no count as zero (first on line {line})",
                counted(rows, "row")
            )?;
        }
        if *moved > 0 {
            write!(
                f,
                "; moved {} to the nearest whole bin",
                counted(*moved, "row")
            )?;
        }
        Ok(())
    }

    fn write_skipped(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Tally {
            rows: _,
            titles,
            blanks,
            totals,
            notes,
            repeated_headers,
        } = self.tally;
        let skipped = [
            (titles, "title row"),
            (blanks, "blank row"),
            (totals, "totals row"),
            (notes, "comment row"),
            (repeated_headers, "repeated header"),
        ];
        let mut lead = "; skipped";
        for (rows, noun) in skipped.into_iter().filter(|&(rows, _)| rows > 0) {
            write!(f, "{lead} {}", counted(rows, noun))?;
            lead = ",";
        }
        Ok(())
    }
}

impl fmt::Display for Reading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_columns(f)?;
        self.write_skipped(f)?;
        let (total, peak) = (figure(self.total), figure(self.peak));
        write!(f, ". Total {total} over {}", self.span)?;
        let Some(Grid {
            width,
            gaps,
            time_in_gaps,
        }) = self.grid
        else {
            return write!(f, "; peak {peak} in one second.");
        };
        write!(f, " in bins of {width}")?;
        if gaps > 0 {
            write!(
                f,
                ", with {} ({time_in_gaps} with no arrivals)",
                counted(gaps, "gap")
            )?;
        }
        write!(
            f,
            "; peak {peak} in one bin ({}/s).",
            figure(self.peak / width.as_secs_f64())
        )
    }
}

/// Thousands separated, and to two decimals, or more where that would round to zero.
fn figure(value: f64) -> String {
    let decimals = if value < 0.1 { 6 } else { 2 };
    let mut text = format!("{value:.decimals$}");
    let point = text.len().saturating_sub(decimals + 1);
    for index in (1..point)
        .rev()
        .filter(|index| (point - index).is_multiple_of(3))
    {
        text.insert(index, ',');
    }
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}
