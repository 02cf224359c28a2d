//! The scenario in which μ is simulated.

use super::OtherTraffic;
use super::probe::BATCHES_PER_ROUND;
use crate::limiter::Algorithm;
use crate::scenario::{Arrivals, Counts, LONGEST_RUN, Process, Scenario, Watch};
use crate::time::{Duration, Rate, Time};

/// The scenario with nothing that comes and goes: no faults, changes or quota, and steady other traffic.
pub(super) fn steady_state(original: &Scenario, others: &OtherTraffic, batch: f64) -> Scenario {
    let mut scenario = original.clone();
    scenario.duration = LONGEST_RUN;
    scenario.faults.clear();
    scenario.changes.clear();
    scenario.thresholds.clear();
    scenario.provider.quota = None;
    let steady = |rate: f64| Arrivals::steady(rate, Time::at(LONGEST_RUN));
    if others.pollers == 0.0 {
        scenario.polling = None;
    }
    if let Some(polling) = &mut scenario.polling {
        polling.clients = None;
        polling.arrivals = Some(steady(others.pollers));
    }
    scenario.watch = None;
    scenario.resources.take_if(|_| others.changes == 0.0);
    let kinds = scenario
        .resources
        .as_mut()
        .map(Watch::kinds_mut)
        .unwrap_or_default();
    let total_of =
        |kind: &Watch| kind.changes.as_ref().map_or(0.0, |own| own.profile.total()) + 1.0;
    let total: f64 = kinds.iter().map(|kind| total_of(kind)).sum();
    for kind in kinds {
        kind.resources = (kind.population(original.arrivals_end()) as u32).max(1);
        kind.changes = Some(steady(others.changes * (total_of(kind) / total)));
        kind.arrivals = None;
        kind.lifetime = None;
    }
    for (index, traffic) in scenario.background.values_mut().enumerate() {
        traffic.arrivals = steady(others.background.get(index).copied().unwrap_or(0.0));
        // Traffic that goes ahead of the records takes the same share however it is spaced, and
        // even spacing makes less noise.
        if !traffic.bypass_limiter {
            traffic.arrivals.process = Process::Even;
        }
    }
    let cost = |counts: Counts| counts.cost(batch.ceil() as u64) as f64;
    for limit in scenario.provider.limits.values_mut() {
        let cost = cost(limit.counts);
        shorten_allowance(&mut limit.algorithm, &mut limit.burst, limit.rate, cost);
    }
    if let Some(ingest) = &mut scenario.ingest {
        ingest.backlog = 0;
        ingest.arrivals = None;
        ingest.backfill = None;
        ingest.replay_at = None;
        ingest.autoscale = None;
        ingest.most_workers = ingest.workers;
        let named = ingest.limiters.values_mut();
        for limit in named.chain(&mut ingest.limiter) {
            let cost = cost(limit.counts);
            shorten_allowance(&mut limit.algorithm, &mut limit.burst, limit.rate, cost);
        }
    }
    scenario
}

/// A day's allowance would outlast the simulation and hide the rate. It becomes a bucket at the
/// same rate that is large enough to waste none of it.
fn shorten_allowance(algorithm: &mut Algorithm, burst: &mut Option<u32>, rate: Rate, cost: f64) {
    let ample = (4.0 * rate.per_second()).max(20.0 * cost) as u32;
    let allowance = rate.per_second() * rate.period().as_secs_f64();
    if *algorithm == Algorithm::TokenBucket {
        *burst = burst.map(|burst| burst.min(ample));
    } else if rate.period() > Duration::from_secs(60) && allowance > BATCHES_PER_ROUND * cost {
        *algorithm = Algorithm::TokenBucket;
        *burst = Some(ample);
    }
}
