//! When new work arrived, as stages of steady rate.

use super::jobs::Polling;
use super::routes::Role;
use super::segments::{self, Segment};
use super::traffic::Traffic;

const MAX_STAGES: usize = 200;

pub(super) struct Arrivals {
    /// Their rates are in arrivals a second.
    pub stages: Vec<Segment>,
    pub is_even: bool,
    pub total: f64,
}

impl Arrivals {
    pub(super) fn of(traffic: &Traffic, polling: Option<&Polling>) -> Self {
        let counts = match polling {
            Some(polling) => new_pollers(traffic, polling.waits.gap(1)),
            None => traffic
                .bins
                .iter()
                .map(|bin| bin.requests[Role::Write as usize].into())
                .collect(),
        };
        let stages = segments::find(
            counts.iter().map(|count| (*count, traffic.bin_width)),
            segments::poisson,
            MAX_STAGES,
        );
        Self {
            is_even: is_even(&counts, &stages),
            total: counts.iter().sum(),
            stages,
        }
    }
}

/// A creation that fails is tried again after a wait, so its client came before its job did. The
/// clients so far are those that have a job, and those that failed within the last wait.
fn new_pollers(traffic: &Traffic, wait: f64) -> Vec<f64> {
    let bins_in_a_wait = wait / traffic.bin_width;
    let mut failed_before = vec![0.0];
    let (mut created, mut so_far) = (0.0, Vec::new());
    for (place, bin) in traffic.bins.iter().enumerate() {
        created += f64::from(bin.served_writes);
        failed_before.push(
            failed_before[place]
                + f64::from(bin.requests[Role::Create as usize] - bin.served_writes),
        );
        let since = ((place + 1) as f64 - bins_in_a_wait).max(0.0);
        let earlier = failed_before[since as usize]
            + since.fract()
                * (failed_before[since.ceil() as usize] - failed_before[since as usize]);
        so_far.push(created + (failed_before[place + 1] - earlier).round());
    }
    // A client that never tried again is no arrival, and the count cannot go down.
    for place in (1..so_far.len()).rev() {
        so_far[place - 1] = f64::min(so_far[place - 1], so_far[place]);
    }
    so_far.insert(0, 0.0);
    so_far
        .array_windows()
        .map(|[before, after]| after - before)
        .collect()
}

/// Random arrivals have a variance equal to their mean, and even ones have far less.
fn is_even(counts: &[f64], stages: &[Segment]) -> bool {
    let (mut squares, mut expected_in_all, mut windows) = (0.0, 0.0, 0);
    for stage in stages.iter().filter(|stage| stage.count > 0.0) {
        let in_a_bin = stage.count / stage.bins.len() as f64;
        let width = (8.0 / in_a_bin).ceil();
        for window in counts[stage.bins.clone()].chunks_exact(width as usize) {
            squares += (window.iter().sum::<f64>() - in_a_bin * width).powi(2);
            expected_in_all += in_a_bin * width;
            windows += 1;
        }
    }
    windows >= 10 && squares < 0.25 * expected_in_all
}
