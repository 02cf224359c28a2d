//! Ways in which the scenario or the machine, and not the design under test, shaped the figures.

use super::Notes;
use crate::limiter::{Algorithm, Policy};
use crate::metrics::Metric;
use crate::protocol::Endpoint;
use crate::results::Severity;
use crate::scenario::{Counts, Scenario, Sources};

pub(super) fn note(notes: &mut Notes<'_>) {
    let strategy = notes.strategy;
    let cautions = strategy
        .runs
        .iter()
        .flat_map(|run| run.cautions.iter().cloned());
    for caution in cautions.chain(strategy.scenario.arrivals_left_out()) {
        notes.say(Severity::Warning, caution);
    }
    // Against a real service the scenario's provider plays no part.
    if strategy.mean(Metric::PeakConcurrency).is_none() {
        return;
    }
    if jobs_lock_to_polls(&strategy.scenario) {
        let text = "Every job takes the same time, so the lag depends on where that time falls between two polls, and the ranking \
                    of strategies can reverse. Give `provider.jobs.running` a distribution.";
        notes.say(Severity::Warning, text.into());
    }
    if let Some((ours, theirs)) = limiter_without_slack(&strategy.scenario) {
        let text = format!(
            "`{ours}` has no slack against `provider.limits.{theirs}`: on a real network, timing noise alone will bring 429s. \
             Lower its rate by a few per cent."
        );
        notes.say(Severity::Warning, text);
    }
}

fn jobs_lock_to_polls(scenario: &Scenario) -> bool {
    let jobs = &scenario.provider.jobs;
    let is_constant = match &jobs.sources {
        Sources::Even(_) => jobs.running.constant().is_some(),
        Sources::Timed(times) => times.iter().all(|time| time.constant().is_some()),
    };
    scenario.polling.is_some()
        && is_constant
        && jobs.queued.constant().is_some()
        && jobs.workers.is_none()
}

/// A client limiter at the provider's own rate, with not one request of burst to spare.
fn limiter_without_slack(scenario: &Scenario) -> Option<(String, &String)> {
    let ingest = scenario.ingest.as_ref()?;
    // Both in full batches: a second, and at once.
    let size = |policy: Policy, counts: Counts, copies: u32| {
        let each = counts.cost(ingest.batch_size.into());
        (
            policy.rate.per_second() / each as f64 * f64::from(copies),
            policy.capacity() / each * u64::from(copies),
        )
    };
    ingest.all_limiters().find_map(|(key, ours)| {
        let (our_rate, our_burst) = size(
            ours.policy(ingest.batch_size),
            ours.counts,
            ours.copies(ingest),
        );
        let mut limits = scenario
            .provider
            .limits
            .iter()
            .filter(|(_, limit)| limit.applies_to(Endpoint::Records));
        let (name, _) = limits.find(|(_, theirs)| {
            let (rate, burst) = size(theirs.policy(), theirs.counts, theirs.copies(ingest));
            (our_rate / rate - 1.0).abs() < 1e-9
                && (theirs.algorithm != Algorithm::TokenBucket || burst <= our_burst)
        })?;
        Some((key, name))
    })
}
