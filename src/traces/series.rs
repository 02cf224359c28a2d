//! Turns one series of samples into bins, and adds series together.

use super::Bin;
use crate::time::Duration;

/// When it was taken, and its value.
pub(super) type Sample = (Duration, f64);

/// A rate holds until the next sample, for at most two usual steps. The last holds for one.
pub(super) fn of_rates(samples: &[Sample], period: Duration, step: Duration) -> Vec<Bin> {
    let mut bins = Vec::with_capacity(samples.len());
    for (index, &(start, rate)) in samples.iter().enumerate() {
        let width = samples
            .get(index + 1)
            .map_or(step, |(next, _)| (*next - start).min(step * 2));
        bins.push(Bin {
            start,
            width,
            count: rate * width.as_secs_f64() / period.as_secs_f64(),
        });
    }
    bins
}

/// The increases of a running total. One that falls has started again from zero.
pub(super) fn of_running_total(samples: &[Sample]) -> Vec<Bin> {
    let increase = |&[(start, before), (end, after)]: &[Sample; 2]| Bin {
        start,
        width: end - start,
        count: if after < before {
            after
        } else {
            after - before
        },
    };
    samples.array_windows().map(increase).collect()
}

/// The sum of several series. A bin is cut wherever one of another series starts or ends.
pub(super) fn add_up(mut all: Vec<Vec<Bin>>) -> Vec<Bin> {
    if all.len() == 1 {
        return all.remove(0);
    }
    let mut edges = Vec::from_iter(all.iter().flatten().flat_map(|bin| [bin.start, bin.end()]));
    edges.sort_unstable();
    edges.dedup();
    // A stretch that no bin covers stays a gap.
    let mut counts: Vec<Option<f64>> = vec![None; edges.len()];
    for bin in all.iter().flatten() {
        let first = edges.partition_point(|edge| *edge < bin.start);
        for index in (first..).take_while(|index| edges[*index] < bin.end()) {
            let share = (edges[index + 1] - edges[index]).as_secs_f64() / bin.width.as_secs_f64();
            *counts[index].get_or_insert(0.0) += bin.count * share;
        }
    }
    let stretches = edges.array_windows().zip(counts);
    stretches
        .filter_map(|(&[start, end], count)| {
            Some(Bin {
                start,
                width: end - start,
                count: count?,
            })
        })
        .collect()
}
