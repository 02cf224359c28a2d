//! The scenario in which μ is simulated.

use super::OtherTraffic;
use super::probe::BATCHES_PER_ROUND;
use crate::limiter::{Algorithm, Policy};
use crate::protocol::Endpoint;
use crate::scenario::{Arrivals, Counts, LONGEST_RUN, Process, Scenario, Watch};
use crate::time::{Duration, Time};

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
    scenario.units.shuffles_rows = true;
    // What all the workers hold beyond their true cost counts too, since a window is spent by that.
    let workers = original
        .ingest
        .as_ref()
        .map_or(1.0, |ingest| ingest.workers.into());
    let cost = |counts: &Counts, charge| {
        let units = &original.units;
        let spent = units.mean(counts, charge, Endpoint::Records, batch.ceil());
        let held = units.mean_at_first(counts, charge, Endpoint::Records, batch.ceil());
        spent + (held - spent).max(0.0) * workers
    };
    // Whether a penalty is imposed depends on the exact allowance.
    for limit in scenario
        .provider
        .limits
        .values_mut()
        .filter(|limit| limit.penalty.is_none())
    {
        let shortened = shortened(
            limit.policy(),
            &limit.counts,
            cost(&limit.counts, limit.charge),
        );
        limit.algorithm = shortened.algorithm;
        limit.burst = Some(shortened.burst as u32);
        limit.initial = shortened.initial.map(|initial| initial as u32);
    }
    let has_penalty = scenario
        .provider
        .limits
        .values()
        .any(|limit| limit.penalty.is_some());
    if let Some(ingest) = &mut scenario.ingest {
        ingest.backlog = 0;
        ingest.arrivals = None;
        ingest.backfill = None;
        ingest.replay_at = None;
        ingest.queue = None;
        ingest.autoscale = None;
        ingest.most_workers = ingest.workers;
        let named = ingest.limiters.values_mut();
        for limit in named.chain(&mut ingest.limiter).filter(|_| !has_penalty) {
            let shortened = shortened(
                limit.policy(ingest.batch_size),
                &limit.counts,
                cost(&limit.counts, limit.charge),
            );
            limit.algorithm = shortened.algorithm;
            limit.burst = Some(shortened.burst as u32);
            limit.initial = shortened.initial.map(|initial| initial as u32);
        }
    }
    scenario
}

/// A day's allowance would outlast the simulation and hide the rate. It becomes a bucket at the
/// same rate that is large enough to waste none of it.
fn shortened(mut policy: Policy, counts: &Counts, cost: f64) -> Policy {
    let (rate, allowance) = (policy.rate, policy.capacity().min(u32::MAX.into()));
    let is_bucket = policy.algorithm == Algorithm::TokenBucket;
    let is_long_window =
        rate.period() > Duration::from_secs(60) && allowance as f64 > BATCHES_PER_ROUND * cost;
    if !is_bucket && !is_long_window {
        return policy;
    }
    policy.algorithm = Algorithm::TokenBucket;
    if counts.has_units() {
        // A smaller bucket might not hold the largest request, so this one starts empty instead.
        policy.burst = allowance;
        policy.initial = Some(0);
    } else {
        let ample = (4.0 * rate.per_second()).max(20.0 * cost) as u64;
        policy.burst = if is_bucket {
            policy.burst.min(ample)
        } else {
            ample
        };
        policy.initial = None;
    }
    policy
}
