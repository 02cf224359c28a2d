//! Everything that bounds how many records a second the ingest workers can send.

use std::ops::Range;

use super::demand::Demand;
use super::{Capacity, Ceiling, figure, records, tidy};
use crate::limiter::{Algorithm, Policy};
use crate::metrics::figures::counted;
use crate::protocol::Endpoint;
use crate::random::{Purpose, Seed};
use crate::scenario::{Counts, Ingest, LimitScope, Scenario};
use crate::time::{Duration, Time};

/// Queue entries for each record that arrives: fewer with validation, more with repeats.
pub(super) fn queued_share(scenario: &Scenario) -> f64 {
    let Some(ingest) = &scenario.ingest else { return 1.0 };
    let invalid =
        if ingest.validate { scenario.provider.records.reject_permanent.get() } else { 0.0 };
    let repeats = if ingest.deduplicate { 0.0 } else { ingest.repeats.get() };
    (1.0 - invalid) * (1.0 + repeats)
}

/// The mean number of records in a full batch.
pub fn effective_batch(ingest: &Ingest) -> f64 {
    let Some(most) = ingest.batch_bytes.filter(|_| !ingest.record_bytes.is_zero()) else {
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

pub(super) fn of_ingest(scenario: &Scenario, ingest: &Ingest, window: &Range<Time>) -> Capacity {
    let provider = &scenario.provider;
    let batch = effective_batch(ingest);
    let others = Demand::over(scenario, window);
    let mut ceilings = Vec::new();

    for (name, limit) in
        provider.limits.iter().filter(|(_, limit)| limit.applies_to(Endpoint::Records))
    {
        let taken = match limit.scope {
            LimitScope::Account => others.rate(|flow| limit.applies_to(flow.endpoint)),
            LimitScope::Client => {
                others.rate(|flow| flow.shares_key && limit.applies_to(flow.endpoint))
            }
            LimitScope::Endpoint => 0.0,
        };
        let share = Share { copies: limit.copies(ingest), holders: "keys", taken };
        ceilings.push(share.ceiling(
            format!("provider.limits.{name}"),
            &limit.policy(),
            limit.counts,
            batch,
        ));
    }
    for (key, limit) in ingest.all_limiters() {
        let copies = limit.copies(ingest);
        let share =
            Share { copies, holders: "workers", taken: others.rate(|flow| flow.passes_limiter) };
        ceilings.push(share.ceiling(key, &limit.policy(ingest.batch_size), limit.counts, batch));
    }
    ceilings.extend(size_ceiling(scenario, ingest, batch));
    ceilings.extend(concurrency_ceilings(scenario, ingest, batch, &others));
    Capacity { ceilings, success: 1.0 - provider.records.reject_retryable.get() }
}

/// How much of a limit the workers have: so many copies of it, less what others take a second.
struct Share {
    copies: u32,
    holders: &'static str,
    taken: f64,
}

impl Share {
    fn ceiling(&self, key: String, policy: &Policy, counts: Counts, batch: f64) -> Ceiling {
        let rate = policy.rate.per_second();
        let copies = if self.copies > 1 {
            format!(" × {} {}", self.copies, self.holders)
        } else {
            String::new()
        };
        let capacity = policy.capacity() as f64;
        let (per_copy, working) = match counts {
            Counts::Requests if self.taken > 0.0 => (
                (rate - self.taken / f64::from(self.copies)).max(0.0) * batch,
                format!(
                    "({} requests/s{copies} − {} taken by others) × {}",
                    figure(rate),
                    figure(self.taken),
                    records(batch)
                ),
            ),
            Counts::Requests => {
                (rate * batch, format!("{} requests/s{copies} × {}", figure(rate), records(batch)))
            }
            Counts::Records if batch > capacity => {
                (0.0, format!("a batch of {} never fits in {capacity}", figure(batch)))
            }
            Counts::Records if policy.algorithm == Algorithm::TokenBucket => {
                (rate, format!("{} records/s{copies}", figure(rate)))
            }
            Counts::Records => {
                let (batches, period) = ((capacity / batch).floor(), policy.rate.period());
                (
                    batches * batch / period.as_secs_f64(),
                    format!(
                        "{batches} whole batches of {} in each {period}{copies}",
                        figure(batch)
                    ),
                )
            }
        };
        let batches =
            if counts == Counts::Requests { capacity } else { (capacity / batch).floor() };
        let [per_second, at_once] =
            [per_copy, batches * batch].map(|each| tidy(each * f64::from(self.copies)));
        Ceiling { key, per_second, at_once, working }
    }
}

fn size_ceiling(scenario: &Scenario, ingest: &Ingest, batch: f64) -> Option<Ceiling> {
    let records = &scenario.provider.records;
    let bytes = batch * ingest.record_bytes.mean().0 as f64;
    let bounds = [
        ("max_batch", batch, records.max_batch.map(f64::from), "records"),
        ("max_bytes", bytes, records.max_bytes.map(|size| size.0 as f64), "bytes"),
    ];
    let (key, size, _, unit) =
        bounds.into_iter().find(|(_, size, most, _)| most.is_some_and(|most| *size > most))?;
    let working = format!("a full batch of {} {unit} gets 413", figure(size));
    Some(Ceiling { key: format!("provider.records.{key}"), per_second: 0.0, at_once: 0.0, working })
}

fn concurrency_ceilings(
    scenario: &Scenario,
    ingest: &Ingest,
    batch: f64,
    others: &Demand,
) -> Vec<Ceiling> {
    let provider = &scenario.provider;
    let in_service = ingest.workers.min(provider.concurrency.unwrap_or(u32::MAX));
    let service = |endpoint, records: f64| {
        let (latency, per_record) = provider.cost(endpoint);
        let time =
            latency.mean() + per_record.mul_f64(records) + provider.slowdown * in_service.into();
        time.max(Duration::MICROSECOND).as_secs_f64()
    };
    let ceiling = |key: &str, slots: f64, label: String, seconds: f64, what: &str| Ceiling {
        key: key.into(),
        per_second: tidy(slots * batch / seconds),
        at_once: 0.0,
        working: format!("{label} × {} ÷ {} s {what}", records(batch), figure(seconds)),
    };
    let own_service = service(Endpoint::Records, batch);
    let round_trip = own_service + 2.0 * scenario.network.delay.mean().as_secs_f64();
    let workers = counted(ingest.workers as usize, "worker");
    let workers =
        ceiling("ingest.workers", ingest.workers.into(), workers, round_trip, "round trip");
    let slots = provider.concurrency.map(|slots| {
        let busy: f64 = others
            .flows
            .iter()
            .map(|flow| flow.per_second * service(flow.endpoint, flow.items))
            .sum();
        let label = if busy > 0.0 {
            format!("({slots} slots − {} taken by others)", figure(busy))
        } else {
            format!("{slots} slots")
        };
        ceiling(
            "provider.concurrency",
            (f64::from(slots) - busy).max(0.0),
            label,
            own_service,
            "of service",
        )
    });
    [workers].into_iter().chain(slots).collect()
}
