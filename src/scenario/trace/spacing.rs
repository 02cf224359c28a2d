//! What the gaps between sorted times say about bins.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::time::Duration;

/// Bounds memory. Bins have few different gaps, and the commonest is among the first met.
const MAX_DIFFERENT_GAPS: usize = 65_536;

/// The gaps between different times.
fn gaps(times: impl Iterator<Item = Duration> + Clone) -> impl Iterator<Item = Duration> + Clone {
    times
        .clone()
        .zip(times.skip(1))
        .map(|(earlier, later)| later - earlier)
        .filter(|gap| !gap.is_zero())
}

/// A tie goes to the shorter, of which the longer may be a multiple.
pub fn commonest_gap(times: impl Iterator<Item = Duration> + Clone) -> Option<Duration> {
    let mut tally = BTreeMap::new();
    for gap in gaps(times) {
        if tally.len() < MAX_DIFFERENT_GAPS || tally.contains_key(&gap) {
            *tally.entry(gap).or_insert(0_usize) += 1;
        }
    }
    tally
        .into_iter()
        .max_by_key(|&(gap, seen)| (seen, Reverse(gap)))
        .map(|(gap, _)| gap)
}

/// How far a collector's clock may stray from its step.
pub fn tolerance(step: Duration) -> u64 {
    step.as_nanos() / 20
}

/// The step, if rows are spaced as bins would be, allowing for gaps and for several series.
pub fn even_step(times: &[Duration]) -> Option<Duration> {
    let step = commonest_gap(times.iter().copied())?;
    let gaps = gaps(times.iter().copied()).map(Duration::as_nanos);
    let near = gaps
        .clone()
        .filter(|gap| gap.abs_diff(step.as_nanos()) <= tolerance(step))
        .count();
    let is_steady = near * 2 > gaps.clone().count();
    // A quiet service's bins are mostly left out, but the rest fall on whole minutes apart.
    let is_sparse = gaps
        .clone()
        .all(|gap| gap.is_multiple_of(Duration::from_secs(60).as_nanos()));
    // A busy log fills every tick of its clock too, but with a changing number of rows.
    let repeats = times.chunk_by(|one, other| one == other).map(<[_]>::len);
    let changes = repeats
        .clone()
        .zip(repeats.clone().skip(1))
        .filter(|(one, next)| one != next);
    let is_busy_log = step <= Duration::SECOND && changes.count() * 4 > repeats.count();
    (is_steady && !is_busy_log || is_sparse).then_some(step)
}
