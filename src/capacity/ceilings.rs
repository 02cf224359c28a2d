//! Everything that bounds how many records a second can be sent, or jobs created.

use super::allowance::Counted;
use super::{Ceiling, CeilingKind, figure, records, tidy};
use crate::limiter::Algorithm;
use crate::metrics::figures::counted;
use crate::protocol::Endpoint;

use crate::scenario::{Charge, Ingest, LimitScope, Polling, ProviderLimit, Quota, Scenario};
use crate::time::Duration;

/// The provider's limits that apply to an endpoint, with their names.
pub(crate) fn limits_on(
    scenario: &Scenario,
    endpoint: Endpoint,
) -> impl Iterator<Item = (&String, &ProviderLimit)> {
    let limits = scenario.provider.limits.iter();
    limits.filter(move |(_, limit)| limit.applies_to(endpoint))
}

/// The longest window of any limit on an endpoint, any client limiter, or a quota that renews within
/// the run. Zero if there is none.
pub(crate) fn longest_window(scenario: &Scenario, endpoint: Endpoint) -> Duration {
    let mut policies =
        Vec::from_iter(limits_on(scenario, endpoint).map(|(_, limit)| limit.policy()));
    if let Some(ingest) = &scenario.ingest {
        for (_, limiter) in ingest.all_limiters() {
            policies.push(limiter.policy(ingest.batch_size));
        }
    }
    policies.retain(|policy| policy.algorithm != Algorithm::TokenBucket);
    let periods = policies.iter().map(|policy| policy.rate.period());
    let quota = scenario
        .provider
        .quota
        .as_ref()
        .filter(|_| endpoint == Endpoint::Records);
    let renews = quota
        .and_then(|quota| quota.renews)
        .filter(|period| *period <= scenario.duration);
    periods.chain(renews).max().unwrap_or_default()
}

/// Queue entries for each record that arrives: fewer with validation, more with repeats.
pub(super) fn queued_share(scenario: &Scenario, ingest: &Ingest) -> f64 {
    let mut share = 1.0;
    if ingest.validate {
        share *= 1.0 - scenario.provider.records.reject_permanent.get();
    }
    if !ingest.deduplicate {
        share *= 1.0 + ingest.repeats.get();
    }
    share
}

/// The mean time that the provider takes over a request with so many records, when it has no other.
pub(crate) fn service_time(scenario: &Scenario, endpoint: Endpoint, records: f64) -> Duration {
    let (latency, per_record) = scenario.provider.cost(endpoint);
    let mut time = latency.mean() + per_record.mul_f64(records);
    for (place, each) in scenario.units.by_place(&scenario.provider.latency_per_unit) {
        time += each.mul_f64(scenario.units.mean_of(place, endpoint, records).0);
    }
    time.max(Duration::MICROSECOND)
}

/// The same, with the network's delay each way.
pub(crate) fn round_trip(scenario: &Scenario, endpoint: Endpoint, records: f64) -> Duration {
    service_time(scenario, endpoint, records) + scenario.network.delay.mean() * 2
}

pub(super) fn of_ingest(scenario: &Scenario, ingest: &Ingest) -> Vec<Ceiling> {
    let batch = ingest.full_batch();
    let mut ceilings = Vec::new();
    for (name, limit) in limits_on(scenario, Endpoint::Records) {
        let key = format!("provider.limits.{name}");
        let counted = Counted {
            policy: limit.policy(),
            counts: &limit.counts,
            charge: limit.charge,
        };
        let one = counted.ceiling(
            kind_of(limit),
            &key,
            &scenario.units,
            Endpoint::Records,
            batch,
        );
        ceilings.extend(one.map(|one| times(one, ingest.copies_of_limit(limit), "keys")));
    }
    for (key, limiter) in ingest.all_limiters() {
        let counted = Counted {
            policy: limiter.policy(ingest.batch_size),
            counts: &limiter.counts,
            charge: limiter.charge,
        };
        let one = counted.ceiling(
            CeilingKind::ClientLimiter,
            &key,
            &scenario.units,
            Endpoint::Records,
            batch,
        );
        ceilings.extend(one.map(|one| times(one, ingest.copies_of_limiter(limiter), "workers")));
    }
    ceilings.extend(quota_ceiling(scenario, batch));
    ceilings.extend(size_ceiling(scenario, ingest, batch));
    ceilings.extend(concurrency_ceilings(scenario, ingest, batch));
    ceilings
}

pub(super) fn of_creations(scenario: &Scenario, polling: &Polling) -> Vec<Ceiling> {
    let mut ceilings = Vec::new();
    for (name, limit) in limits_on(scenario, Endpoint::Create) {
        let copies = match limit.scope {
            LimitScope::Client => (1.0 / busiest_tenant_share(scenario, polling)).round(),
            LimitScope::Account | LimitScope::Endpoint => 1.0,
        };
        // Without tenants, each poller has a per-client limit to itself.
        if copies.is_finite() {
            let counted = Counted {
                policy: limit.policy(),
                counts: &limit.counts,
                charge: limit.charge,
            };
            let key = format!("provider.limits.{name}");
            let one = counted.ceiling(kind_of(limit), &key, &scenario.units, Endpoint::Create, 1.0);
            ceilings.extend(one.map(|one| times(one, copies as u32, "tenants")));
        }
    }
    if let Some(slots) = scenario.provider.concurrency {
        let slowdown = scenario.provider.slowdown * slots.into();
        let service = (service_time(scenario, Endpoint::Create, 0.0) + slowdown).as_secs_f64();
        let working = format!("{slots} slots ÷ {} s of service", figure(service));
        let rate = f64::from(slots) / service;
        ceilings.push(of_concurrency("provider.concurrency", rate, working));
    }
    let jobs = &scenario.provider.jobs;
    let open = (jobs.queued.mean() + jobs.mean_running()).as_secs_f64();
    for (key, max) in [
        ("provider.jobs.max_open", jobs.max_open),
        ("polling.max_open", polling.max_open),
    ] {
        if let Some(max) = max {
            let working = format!("{max} jobs ÷ {} s open", figure(open));
            let mut ceiling = of_concurrency(key, f64::from(max) / open.max(1e-6), working);
            ceiling.at_once = max.into();
            ceilings.push(ceiling);
        }
    }
    ceilings
}

/// The largest share of the pollers that belongs to one tenant. It is zero without tenants.
fn busiest_tenant_share(scenario: &Scenario, polling: &Polling) -> f64 {
    let (mut busiest, mut on_shared_tenants) = (0.0, 0.0);
    for fleet in scenario.fleets() {
        match fleet.tenants {
            Some(own) => busiest = f64::max(busiest, fleet.fraction() / f64::from(own)),
            None => on_shared_tenants += fleet.fraction(),
        }
    }
    let shared = polling.tenants.map_or(f64::INFINITY, f64::from);
    busiest.max(on_shared_tenants / shared)
}

/// A quota bounds the rate only if it renews within the run. A month's says nothing of an hour's peak.
fn quota_ceiling(scenario: &Scenario, batch: f64) -> Option<Ceiling> {
    let quota = scenario.provider.quota.as_ref()?;
    let period = quota.renews.filter(|period| *period <= scenario.duration)?;
    let cost = |records| {
        let units = &scenario.units;
        units.mean(&quota.counts, Charge::Actual, Endpoint::Records, records)
    };
    let each = (cost(batch) - cost(0.0)) / batch;
    let mut working = format!("{} {} in each {period}", quota.size(), quota.counts.noun());
    if quota.counts.has_units() {
        working += &format!(" ÷ {} a record", figure(each));
    }
    let at_once = quota.size() as f64 / each;
    let per_second = at_once / period.as_secs_f64();
    (each > 0.0).then(|| Ceiling {
        at_once,
        ..Ceiling::new(CeilingKind::OwnLimit, Quota::KEY, per_second, working)
    })
}

pub(super) fn of_concurrency(key: &str, per_second: f64, working: String) -> Ceiling {
    Ceiling::new(CeilingKind::Concurrency, key, per_second, working)
}

fn kind_of(limit: &ProviderLimit) -> CeilingKind {
    if limit.applies_to(Endpoint::Status) {
        CeilingKind::SharedLimit
    } else {
        CeilingKind::OwnLimit
    }
}

/// The ceiling where each of several `holders` has the allowance of `one`.
fn times(mut one: Ceiling, copies: u32, holders: &str) -> Ceiling {
    one.per_second = tidy(one.per_second * f64::from(copies));
    one.at_once = tidy(one.at_once * f64::from(copies));
    if copies > 1 {
        one.working += &format!(" × {copies} {holders}");
    }
    one
}

fn size_ceiling(scenario: &Scenario, ingest: &Ingest, batch: f64) -> Option<Ceiling> {
    let records = &scenario.provider.records;
    let bytes = batch * ingest.record_bytes.mean().0 as f64;
    let (key, size, unit) = if records.max_batch.is_some_and(|max| batch > max.into()) {
        ("provider.records.max_batch", batch, "records")
    } else if records.max_bytes.is_some_and(|max| bytes > max.0 as f64) {
        ("provider.records.max_bytes", bytes, "bytes")
    } else if let Some((name, amount)) = too_many_units(scenario, batch) {
        ("provider.records.max_units", amount, name)
    } else {
        return None;
    };
    let working = format!("a full batch of {} {unit} gets 413", figure(size));
    Some(Ceiling::new(CeilingKind::BatchSize, key, 0.0, working))
}

/// A unit of which a mean full batch has more than the provider takes, and how much it has.
fn too_many_units(scenario: &Scenario, batch: f64) -> Option<(&str, f64)> {
    let units = &scenario.units;
    for (place, max) in units.by_place(&scenario.provider.records.max_units) {
        let mean = |records| units.mean_of(place, Endpoint::Records, records).0;
        let amount = mean(batch) - mean(0.0);
        if amount > max.0 as f64 {
            return Some((&units.names[place], amount));
        }
    }
    None
}

fn concurrency_ceilings(scenario: &Scenario, ingest: &Ingest, batch: f64) -> Vec<Ceiling> {
    let provider = &scenario.provider;
    let in_service = ingest.workers.min(provider.concurrency.unwrap_or(u32::MAX));
    let slowdown = provider.slowdown * in_service.into();
    let ceiling = |key: &str, count: u32, noun: &str, time: Duration, what: &str| {
        let seconds = (time + slowdown).as_secs_f64();
        let (holders, each) = (counted(count as usize, noun), records(batch));
        let working = format!("{holders} × {each} ÷ {} s {what}", figure(seconds));
        of_concurrency(key, f64::from(count) * batch / seconds, working)
    };
    let time = round_trip(scenario, Endpoint::Records, batch);
    let workers = ingest.workers;
    let of_workers = ceiling("ingest.workers", workers, "worker", time, "round trip");
    let Some(slots) = provider.concurrency else {
        return vec![of_workers];
    };
    let time = service_time(scenario, Endpoint::Records, batch);
    let of_slots = ceiling("provider.concurrency", slots, "slot", time, "of service");
    vec![of_workers, of_slots]
}
