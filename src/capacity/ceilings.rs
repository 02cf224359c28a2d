//! Everything that bounds how many records a second can be sent, or jobs created.

use super::demand::busiest_tenant_share;
use super::{Ceiling, figure, records, tidy};
use crate::limiter::{Algorithm, Policy};
use crate::metrics::figures::counted;
use crate::protocol::Endpoint;
use crate::random::{Purpose, Seed};
use crate::scenario::{Counts, Ingest, LimitScope, Polling, Scenario};
use crate::time::Duration;

/// Queue entries for each record that arrives: fewer with validation, more with repeats.
pub(super) fn queued_share(scenario: &Scenario) -> f64 {
    let Some(ingest) = &scenario.ingest else {
        return 1.0;
    };
    let invalid = if ingest.validate {
        scenario.provider.records.reject_permanent.get()
    } else {
        0.0
    };
    let repeats = if ingest.deduplicate {
        0.0
    } else {
        ingest.repeats.get()
    };
    (1.0 - invalid) * (1.0 + repeats)
}

/// The mean number of records in a full batch.
pub fn effective_batch(ingest: &Ingest) -> f64 {
    let Some(most) = ingest
        .batch_bytes
        .filter(|_| !ingest.record_bytes.is_zero())
    else {
        return ingest.batch_size.into();
    };
    if let Some(size) = ingest.record_bytes.constant() {
        return (most.0 / size.0).clamp(1, ingest.batch_size.into()) as f64;
    }
    // Packing has no closed form, so a fixed sample is packed as the workers would pack it.
    let sample = ingest.batch_size.max(50_000) * 2;
    let mut stream = Seed::new(0, 0).stream(Purpose::Estimate, 1);
    let (mut batches, mut packed, mut records, mut bytes) = (0, 0, 0, 0);
    for _ in 0..sample {
        let size = ingest.record_bytes.draw(&mut stream).0;
        if records == ingest.batch_size || (records > 0 && bytes + size > most.0) {
            (batches, packed, records, bytes) = (batches + 1, packed + records, 0, 0);
        }
        (records, bytes) = (records + 1, bytes + size);
    }
    f64::from(packed) / f64::from(batches)
}

/// The mean time that the provider takes over a request with so many records, when it has no other.
pub(super) fn service_time(scenario: &Scenario, endpoint: Endpoint, records: f64) -> Duration {
    let (latency, per_record) = scenario.provider.cost(endpoint);
    (latency.mean() + per_record.mul_f64(records)).max(Duration::MICROSECOND)
}

/// The same, with the network's delay each way.
pub fn round_trip(scenario: &Scenario, endpoint: Endpoint, records: f64) -> Duration {
    service_time(scenario, endpoint, records) + scenario.network.delay.mean() * 2
}

pub(super) fn of_ingest(scenario: &Scenario, ingest: &Ingest) -> Vec<Ceiling> {
    let batch = effective_batch(ingest);
    let mut ceilings = Vec::new();
    for (name, limit) in &scenario.provider.limits {
        if limit.applies_to(Endpoint::Records) {
            let key = format!("provider.limits.{name}");
            let one = of_limit(key, &limit.policy(), limit.counts, batch);
            ceilings.push(times(one, limit.copies(ingest), "keys"));
        }
    }
    for (key, limit) in ingest.all_limiters() {
        let one = of_limit(key, &limit.policy(ingest.batch_size), limit.counts, batch);
        ceilings.push(times(one, limit.copies(ingest), "workers"));
    }
    ceilings.extend(size_ceiling(scenario, ingest, batch));
    ceilings.extend(concurrency_ceilings(scenario, ingest, batch));
    ceilings
}

pub(super) fn of_creations(scenario: &Scenario, polling: &Polling) -> Vec<Ceiling> {
    let mut ceilings = Vec::new();
    for (name, limit) in &scenario.provider.limits {
        let copies = match limit.scope {
            LimitScope::Client => (1.0 / busiest_tenant_share(scenario, polling)).round(),
            LimitScope::Account | LimitScope::Endpoint => 1.0,
        };
        // Without tenants, each poller has a per-client limit to itself.
        if limit.applies_to(Endpoint::Create) && copies.is_finite() {
            let rate = limit.rate.per_second();
            let one = Ceiling {
                key: format!("provider.limits.{name}"),
                per_second: rate,
                at_once: limit.policy().capacity() as f64,
                working: format!("{} requests/s", figure(rate)),
            };
            ceilings.push(times(one, copies as u32, "tenants"));
        }
    }
    if let Some(slots) = scenario.provider.concurrency {
        let service = service_time(scenario, Endpoint::Create, 0.0).as_secs_f64();
        ceilings.push(Ceiling {
            key: "provider.concurrency".into(),
            per_second: tidy(f64::from(slots) / service),
            at_once: 0.0,
            working: format!("{slots} slots ÷ {} s of service", figure(service)),
        });
    }
    ceilings
}

/// What one allowance of a limit lets through.
fn of_limit(key: String, policy: &Policy, counts: Counts, batch: f64) -> Ceiling {
    let rate = policy.rate.per_second();
    let capacity = policy.capacity() as f64;
    if counts == Counts::Requests {
        return Ceiling {
            at_once: capacity * batch,
            ..Ceiling::of_requests(&key, rate, batch)
        };
    }
    let batches = (capacity / batch).floor();
    let period = policy.rate.period();
    let (per_second, working) = if batches == 0.0 {
        (
            0.0,
            format!("a batch of {} never fits in {capacity}", figure(batch)),
        )
    } else if policy.algorithm == Algorithm::TokenBucket {
        (rate, format!("{} records/s", figure(rate)))
    } else {
        let working = format!(
            "{batches} whole batches of {} in each {period}",
            figure(batch)
        );
        (batches * batch / period.as_secs_f64(), working)
    };
    Ceiling {
        key,
        per_second,
        at_once: batches * batch,
        working,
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
    let bounds = [
        (
            "max_batch",
            batch,
            records.max_batch.map(f64::from),
            "records",
        ),
        (
            "max_bytes",
            bytes,
            records.max_bytes.map(|size| size.0 as f64),
            "bytes",
        ),
    ];
    let (key, size, _, unit) = bounds
        .into_iter()
        .find(|(_, size, most, _)| most.is_some_and(|most| *size > most))?;
    let working = format!("a full batch of {} {unit} gets 413", figure(size));
    Some(Ceiling {
        key: format!("provider.records.{key}"),
        per_second: 0.0,
        at_once: 0.0,
        working,
    })
}

fn concurrency_ceilings(scenario: &Scenario, ingest: &Ingest, batch: f64) -> Vec<Ceiling> {
    let provider = &scenario.provider;
    let in_service = ingest.workers.min(provider.concurrency.unwrap_or(u32::MAX));
    let slowdown = provider.slowdown * in_service.into();
    let ceiling = |key: &str, count: u32, noun: &str, time: Duration, what: &str| {
        let seconds = (time + slowdown).as_secs_f64();
        let holders = counted(count as usize, noun);
        Ceiling {
            key: key.into(),
            per_second: tidy(f64::from(count) * batch / seconds),
            at_once: 0.0,
            working: format!(
                "{holders} × {} ÷ {} s {what}",
                records(batch),
                figure(seconds)
            ),
        }
    };
    let time = round_trip(scenario, Endpoint::Records, batch);
    let mut ceilings = vec![ceiling(
        "ingest.workers",
        ingest.workers,
        "worker",
        time,
        "round trip",
    )];
    if let Some(slots) = provider.concurrency {
        let time = service_time(scenario, Endpoint::Records, batch);
        ceilings.push(ceiling(
            "provider.concurrency",
            slots,
            "slot",
            time,
            "of service",
        ));
    }
    ceilings
}
