//! Describes what a trace holds, so that the user can notice if it was read wrongly.

use super::{Bin, Rows};
use crate::metrics::figures::{counted, significant};
use crate::time::Duration;

/// Returns two sentences. `source` says where the times and the counts came from.
pub(super) fn describe(rows: &Rows, rows_read: usize, source: &str) -> String {
    let total = match rows {
        Rows::Arrivals(offsets) => describe_arrivals(offsets),
        Rows::Bins(bins) => describe_bins(bins),
    };
    let rows = counted(rows_read, "row");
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

fn describe_bins(bins: &[Bin]) -> String {
    let mut end = Duration::ZERO;
    let mut peak = bins[0];
    let mut gaps = 0;
    let mut idle = Duration::ZERO;
    for bin in bins {
        if bin.start > end {
            gaps += 1;
            idle += bin.start - end;
        }
        end = bin.end();
        if bin.rate() > peak.rate() {
            peak = *bin;
        }
    }
    let total = rounded(bins.iter().map(|bin| bin.count).sum());
    let widths = || bins.iter().map(|bin| bin.width);
    let (narrowest, widest) = (
        widths().min().unwrap_or_default(),
        widths().max().unwrap_or_default(),
    );
    let mut text = format!("{total} over {end} in bins of {narrowest}");
    if widest > narrowest {
        text += &format!(" to {widest}");
    }
    if gaps > 0 {
        text += &format!(", with {} ({idle} with no arrivals)", counted(gaps, "gap"));
    }
    let rate = rounded(peak.rate());
    format!("{text}; peak {} in one bin ({rate}/s)", rounded(peak.count))
}

/// Shows two decimals, or six for a small value so that it does not become zero.
fn rounded(value: f64) -> String {
    let scale = if value < 0.1 { 1e6 } else { 1e2 };
    significant((value * scale).round() / scale, 15)
}
