//! Describes what a trace holds, so that the user can notice if it was read wrongly.

use super::Rows;
use crate::metrics::figures::{counted, significant};
use crate::time::Duration;

/// Returns two sentences. `source` says where the times and the counts came from.
pub(super) fn describe(rows: &Rows, source: &str) -> String {
    let total = match rows {
        Rows::Arrivals(offsets) => describe_arrivals(offsets),
        Rows::Bins { width, bins } => describe_bins(*width, bins),
    };
    let rows = counted(rows.len(), "row");
    format!("Read {rows}, with {source}. Total {total}.")
}

fn describe_arrivals(offsets: &[Duration]) -> String {
    let span = offsets.last().copied().unwrap_or_default();
    let seconds = offsets.chunk_by(|one, next| one.as_secs() == next.as_secs());
    let peak = seconds.map(<[_]>::len).max().unwrap_or(0);
    let total = rounded(offsets.len() as f64);
    let peak = rounded(peak as f64);
    format!("{total} over {span}; peak {peak} in one second")
}

fn describe_bins(width: Duration, bins: &[(Duration, f64)]) -> String {
    let mut end = Duration::ZERO;
    let mut peak = 0.0;
    let mut gaps = 0;
    let mut idle = Duration::ZERO;
    for &(start, count) in bins {
        if start > end {
            gaps += 1;
            idle += start - end;
        }
        end = start + width;
        peak = count.max(peak);
    }
    let total = rounded(bins.iter().map(|&(_, count)| count).sum());
    let mut text = format!("{total} over {end} in bins of {width}");
    if gaps > 0 {
        text += &format!(", with {} ({idle} with no arrivals)", counted(gaps, "gap"));
    }
    let rate = rounded(peak / width.as_secs_f64());
    format!("{text}; peak {} in one bin ({rate}/s)", rounded(peak))
}

/// Shows two decimals, or six for a small value so that it does not become zero.
fn rounded(value: f64) -> String {
    let scale = if value < 0.1 { 1e6 } else { 1e2 };
    significant((value * scale).round() / scale, 15)
}
