//! Whether the least that endless arrivals must send fits within each limit.
//!
//! Pollers and background requests that do not fit are retried for longer and longer, and a short
//! run ends before any of them is given up. This sum shows it at any `duration`.

use std::collections::BTreeMap;

use borsh::{BorshDeserialize, BorshSerialize};

use super::ceilings::service_time;
use super::open_jobs::open_job_limits;
use super::resubmission::Submissions;
use super::{Backlog, Shortfall, tidy};
use crate::metrics::figures::number;
use crate::protocol::Endpoint;
use crate::scenario::{Charge, Counts, LimitScope, Polling, ProviderLimit, Scenario};

/// Arrivals that state no end, and are at or above what can be served.
#[derive(Clone, Debug, PartialEq, BorshSerialize, BorshDeserialize)]
pub(crate) struct Overload {
    /// The backlog that grows. `None` if it is background requests or deliveries that wait.
    pub backlog: Option<Backlog>,
    /// What keeps that backlog's μ under its ceilings, if anything does.
    pub shortfall: Option<Shortfall>,
    /// A clause that gives the figures.
    pub reason: String,
}

/// The fewest requests a second that one workload can get by with, at one endpoint.
struct Demand {
    endpoint: Endpoint,
    per_second: f64,
    /// The part of it that falls on its busiest API key or tenant.
    client_share: f64,
    passes_limiter: bool,
}

/// How much of a limit, or of the slots, the demand at one endpoint takes.
type Load = (Endpoint, f64);

/// One allowance, and what is asked of it.
struct Allowance {
    key: String,
    unit: String,
    allowed: f64,
    loads: Vec<Load>,
}

/// The limits that endless pollers and background traffic cannot fit within. Records count towards
/// them, but whether the records themselves keep up is a question of their μ. `at_times` has other
/// settings, each with the share of the time for which it holds.
pub(crate) fn overloaded_limits(
    scenario: &Scenario,
    at_times: &[(f64, &Scenario)],
) -> Vec<Overload> {
    let mut overloads = Vec::new();
    for mut allowance in allowances(scenario) {
        let usual = allowance.allowed;
        for (share, settings) in at_times {
            if let Some(other) = allowances(settings)
                .iter()
                .find(|other| other.key == allowance.key)
            {
                allowance.allowed -= share * (usual - other.allowed);
            }
        }
        overloads.extend(overload(scenario, allowance));
    }
    overloads.extend(overloaded_receiver(scenario));
    overloads
}

fn allowances(scenario: &Scenario) -> Vec<Allowance> {
    let demands = demands(scenario);
    let mut all = Vec::new();
    let mut check = |key: &str, unit: &str, allowed, loads| {
        all.push(Allowance {
            key: key.into(),
            unit: unit.into(),
            allowed,
            loads,
        });
    };
    for (name, limit) in &scenario.provider.limits {
        let key = format!("provider.limits.{name}");
        for loads in loads_by_allowance(limit, &demands) {
            check(
                &key,
                &limit.counts.per_second(),
                limit.rate.per_second(),
                weigh(scenario, loads, &limit.counts, limit.charge),
            );
        }
    }
    if let Some(ingest) = &scenario.ingest {
        for (key, limiter) in ingest.all_limiters() {
            let mut loads = Vec::new();
            for demand in &demands {
                // Records go to whichever worker is free, and background requests to the first.
                let is_spread = demand.endpoint == Endpoint::Records && limiter.copies(ingest) > 1;
                if limiter.counts.applies_to(demand.endpoint) && demand.passes_limiter && !is_spread
                {
                    loads.push((demand.endpoint, demand.per_second));
                }
            }
            check(
                &key,
                &limiter.counts.per_second(),
                limiter.rate.per_second(),
                weigh(scenario, loads, &limiter.counts, limiter.charge),
            );
        }
    }
    for (key, max, time) in open_job_limits(scenario) {
        let open = Backlog::Creations.endless_rate(scenario) * time;
        check(key, "open jobs", max.into(), vec![(Endpoint::Create, open)]);
    }
    let slowdown = scenario.provider.slowdown;
    let mut loads = Vec::new();
    if let Some(slots) = scenario.provider.concurrency {
        for demand in &demands {
            let records = match demand.endpoint {
                Endpoint::Records => Backlog::Records.batch(scenario),
                _ => 0.0,
            };
            // The provider serves most with every slot busy, and each busy slot slows the others.
            let service =
                service_time(scenario, demand.endpoint, records) + slowdown * slots.into();
            loads.push((demand.endpoint, demand.per_second * service.as_secs_f64()));
        }
        check("provider.concurrency", "slots", slots.into(), loads);
    } else if !slowdown.is_zero() {
        // However many are in service, at most one request finishes in each `slowdown`.
        loads.extend(demands.iter().map(|each| (each.endpoint, each.per_second)));
        let allowed = 1.0 / slowdown.as_secs_f64();
        check("provider.slowdown", "requests/s", allowed, loads);
    }
    all
}

/// Turns requests a second into what a limit counts of them.
fn weigh(scenario: &Scenario, mut loads: Vec<Load>, counts: &Counts, charge: Charge) -> Vec<Load> {
    let batch = Backlog::Records.batch(scenario);
    for (endpoint, load) in &mut loads {
        *load *= scenario.units.mean(counts, charge, *endpoint, batch);
    }
    loads
}

/// Redeliveries hide a receiver that is too small, since they go on after the arrivals have ended.
/// Where reconciliation makes failed deliveries good, the receiver need not keep up.
fn overloaded_receiver(scenario: &Scenario) -> Option<Overload> {
    let (webhooks, resources) = scenario.shipment_events()?;
    if resources.is_polled() {
        return None;
    }
    let slots = webhooks.receiver.concurrency?;
    let changes: f64 = resources
        .sources()
        .iter()
        .map(|each| each.endless_rate())
        .sum();
    let sent = changes * f64::from(resources.burst) * (1.0 - webhooks.drop.get());
    let needed = tidy(sent * webhooks.receiver.write_time.mean().as_secs_f64());
    let key = "webhooks.receiver.concurrency";
    (needed >= slots.into()).then(|| Overload {
        backlog: None,
        shortfall: None,
        reason: reason(needed, "slots", key, slots.into()),
    })
}

fn reason(needed: f64, unit: &str, key: &str, allowed: f64) -> String {
    let (needed, allowed) = (number(needed), number(allowed));
    format!(
        "the arrivals have no end and need at least {needed} {unit}, where `{key}` allows {allowed}"
    )
}

/// `None` if the loads fit within the allowance.
fn overload(scenario: &Scenario, allowance: Allowance) -> Option<Overload> {
    let Allowance {
        key,
        unit,
        allowed,
        mut loads,
    } = allowance;
    loads.retain(|(_, load)| *load > 0.0);
    let needed = tidy(loads.iter().map(|(_, load)| load).sum());
    let are_all_at = |endpoints: &[Endpoint]| loads.iter().all(|(at, _)| endpoints.contains(at));
    if needed < tidy(allowed) || are_all_at(&[Endpoint::Records]) {
        return None;
    }
    let no_room = format!("`{key}` has no room for the other requests of more jobs");
    let created = Backlog::Creations.endless_rate(scenario) * allowed / needed;
    let shortfall = Shortfall::new(created, Some(no_room));
    let has_pollers = !are_all_at(&[Endpoint::Records, Endpoint::Background]);
    Some(Overload {
        backlog: has_pollers.then_some(Backlog::Creations),
        shortfall: (!are_all_at(&[Endpoint::Create])).then_some(shortfall),
        reason: reason(needed, &unit, &key, allowed),
    })
}

/// A limit has one allowance for the account, for each endpoint or for each client. Of the clients,
/// only the busiest tenant and the busiest API key are checked.
fn loads_by_allowance(limit: &ProviderLimit, demands: &[Demand]) -> Vec<Vec<Load>> {
    let mut allowances: BTreeMap<usize, Vec<Load>> = BTreeMap::new();
    for demand in demands {
        let has_api_key = matches!(demand.endpoint, Endpoint::Records | Endpoint::Background);
        let (allowance, share) = match limit.scope {
            LimitScope::Account => (0, 1.0),
            LimitScope::Endpoint => (demand.endpoint as usize, 1.0),
            LimitScope::Client => (usize::from(has_api_key), demand.client_share),
        };
        if limit.applies_to(demand.endpoint) {
            let load = (demand.endpoint, demand.per_second * share);
            allowances.entry(allowance).or_default().push(load);
        }
    }
    allowances.into_values().collect()
}

fn demands(scenario: &Scenario) -> Vec<Demand> {
    let mut demands = Vec::new();
    if let Some(ingest) = &scenario.ingest {
        let has_several_keys = ingest.api_keys.min(ingest.workers) > 1;
        demands.push(Demand {
            endpoint: Endpoint::Records,
            per_second: Backlog::Records.endless_rate(scenario) / Backlog::Records.batch(scenario),
            // With several keys, the records can keep off the one that background traffic uses.
            client_share: if has_several_keys { 0.0 } else { 1.0 },
            passes_limiter: true,
        });
    }
    for traffic in scenario.background.values() {
        demands.push(Demand {
            endpoint: Endpoint::Background,
            per_second: traffic.arrivals.endless_rate(),
            client_share: 1.0,
            passes_limiter: !traffic.bypass_limiter,
        });
    }
    let Some(polling) = &scenario.polling else {
        return demands;
    };
    let client_share = busiest_tenant_share(scenario, polling);
    for fleet in scenario.fleets() {
        let pollers = Backlog::Creations.endless_rate(scenario) * fleet.fraction();
        let cancel = fleet.cancel.as_ref();
        let staying = 1.0 - cancel.map_or(0.0, |cancel| cancel.share.get());
        let succeeding = staying * (1.0 - scenario.provider.jobs.source_failure.get());
        let fetching = if fleet.fetch_result { succeeding } else { 0.0 };
        for (endpoint, share) in [
            (Endpoint::Create, Submissions::of(scenario, fleet).requests),
            (Endpoint::Status, staying / f64::from(fleet.batch_size)),
            (Endpoint::Result, fetching),
        ] {
            demands.push(Demand {
                endpoint,
                per_second: pollers * share,
                client_share,
                passes_limiter: false,
            });
        }
    }
    demands
}

/// The largest share of the pollers that belongs to one tenant. It is zero without tenants.
pub(super) fn busiest_tenant_share(scenario: &Scenario, polling: &Polling) -> f64 {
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
