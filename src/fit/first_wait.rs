//! The time from a job's creation to its first poll.
//!
//! A creation's line does not name the job that it made. But jobs are first polled in about the
//! order of their creation, so it is enough to find how the two lists line up.

use super::sample::Sorted;

/// The most creations that are lined up at a time, and the most such stretches.
const MAX_STRETCH: usize = 4_000;
const MAX_STRETCHES: usize = 25;
const MAX_SHIFTS: usize = 4_000;

/// Both lists are in order of time. `usual` decides between shifts that fit equally well.
pub(super) fn of(
    creations: &[f64],
    first_polls: &[f64],
    usual: f64,
    resolution: f64,
) -> Option<f64> {
    let is_possible = |polls: &[f64], created: &[f64]| {
        polls
            .iter()
            .zip(created)
            .all(|(poll, created)| *poll >= created - resolution)
    };
    if creations.len() == first_polls.len() && is_possible(first_polls, creations) {
        return Some(mean_and_spread(first_polls, creations).0);
    }
    // Jobs from before the log, and jobs that are never polled, shift one list against the other.
    // A short stretch has one shift, and the right one makes the waits most alike.
    let in_a_minute = creations.partition_point(|at| *at < creations[0] + 60.0);
    let length = in_a_minute
        .clamp(20, MAX_STRETCH)
        .min(creations.len().div_ceil(2))
        .max(1);
    let mut means = Vec::new();
    for stretch in creations.chunks_exact(length).take(MAX_STRETCHES) {
        let earliest = first_polls.partition_point(|at| *at < stretch[0] - resolution);
        let shifted = first_polls[earliest..].windows(length).take(MAX_SHIFTS);
        let fits = shifted
            .filter(|polls| is_possible(&polls[..1], stretch))
            .map(|polls| mean_and_spread(polls, stretch));
        let badness = |(mean, spread): &(f64, f64)| spread + 1e-3 * (mean - usual).abs();
        means.extend(
            fits.min_by(|a, b| badness(a).total_cmp(&badness(b)))
                .map(|(mean, _)| mean),
        );
    }
    Sorted::new(means).quantile(0.5)
}

fn mean_and_spread(polls: &[f64], creations: &[f64]) -> (f64, f64) {
    let waits = || {
        polls
            .iter()
            .zip(creations)
            .map(|(poll, created)| poll - created)
    };
    let mean = waits().sum::<f64>() / creations.len() as f64;
    let variance = waits().map(|wait| (wait - mean).powi(2)).sum::<f64>() / creations.len() as f64;
    (mean, variance.sqrt())
}
