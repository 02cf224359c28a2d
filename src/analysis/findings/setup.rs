//! Ways in which the scenario or the machine, and not the design under test, shaped the figures.

use super::Notes;
use crate::limiter::Algorithm;
use crate::metrics::Metric;
use crate::protocol::Endpoint;
use crate::results::Severity;
use crate::scenario::{Counts, Scenario, Sources};

pub(super) fn note(notes: &mut Notes<'_>) {
    let strategy = notes.strategy;
    for caution in strategy.runs.iter().flat_map(|run| &run.cautions) {
        notes.say(Severity::Warning, caution.clone());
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
    ingest.all_limiters().find_map(|(key, ours)| {
        let mut limits = scenario
            .provider
            .limits
            .iter()
            .filter(|(_, limit)| limit.applies_to(Endpoint::Records));
        let (name, _) = limits.find(|(_, theirs)| {
            let [ours_each, theirs_each] = [ours.counts, theirs.counts]
                .map(|counts: Counts| counts.cost(ingest.batch_size.into()));
            let (ours, theirs) = (ours.policy(ingest.batch_size), theirs.policy());
            let same_rate = (ours.rate.per_second()
                / ours_each as f64
                / (theirs.rate.per_second() / theirs_each as f64)
                - 1.0)
                .abs()
                < 1e-9;
            let is_window = theirs.algorithm != Algorithm::TokenBucket;
            same_rate
                && (is_window || theirs.capacity() / theirs_each <= ours.capacity() / ours_each)
        })?;
        Some((key, name))
    })
}
