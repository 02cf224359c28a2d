//! Whether the least that endless arrivals must send fits within each limit.
//!
//! Pollers and background requests that do not fit are retried for longer and longer, and a short
//! run ends before any of them is given up. This sum shows it at any `duration`.

use super::ceilings::service_time;
use super::{Backlog, Shortfall, tidy};
use crate::metrics::figures::number;
use crate::protocol::Endpoint;
use crate::scenario::{Counts, LimitScope, Polling, ProviderLimit, Scenario};

/// Arrivals that state no end, and are at or above what can be served.
#[derive(Clone, Debug, PartialEq)]
pub struct Overload {
    /// The backlog that grows. `None` if it is background traffic that waits.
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

impl Demand {
    fn is_polling(&self) -> bool {
        !matches!(self.endpoint, Endpoint::Records | Endpoint::Background)
    }
}

/// The limits that endless pollers and background traffic cannot fit within. Records count towards
/// them, but whether the records themselves keep up is a question of their μ.
pub fn overloaded_limits(scenario: &Scenario) -> Vec<Overload> {
    let demands = demands(scenario);
    let mut overloads = Vec::new();
    let mut check = |key: &str, unit: &str, allowed: f64, load: &dyn Fn(&Demand) -> f64| {
        let needed = tidy(demands.iter().map(load).sum());
        let counted = || demands.iter().filter(|demand| load(demand) > 0.0);
        let is_records_alone = counted().all(|demand| demand.endpoint == Endpoint::Records);
        if needed < tidy(allowed) || is_records_alone {
            return;
        }
        let reason = format!(
            "the arrivals have no end and need at least {} {unit}, where `{key}` allows {}",
            number(needed),
            number(allowed)
        );
        let shortfall = Shortfall {
            per_second: tidy(Backlog::Creations.endless_rate(scenario) * allowed / needed),
            reason: Some(format!(
                "`{key}` has no room for the other requests of more jobs"
            )),
        };
        let is_creations_alone = counted().all(|demand| demand.endpoint == Endpoint::Create);
        overloads.push(Overload {
            backlog: counted()
                .any(Demand::is_polling)
                .then_some(Backlog::Creations),
            shortfall: (!is_creations_alone).then_some(shortfall),
            reason,
        });
    };
    for (name, limit) in &scenario.provider.limits {
        let key = format!("provider.limits.{name}");
        for load in allowances(limit) {
            let counted = |demand: &Demand| {
                if limit.applies_to(demand.endpoint) {
                    load(demand)
                } else {
                    0.0
                }
            };
            check(&key, "requests/s", limit.rate.per_second(), &counted);
        }
    }
    if let Some(ingest) = &scenario.ingest {
        for (key, limit) in ingest.all_limiters() {
            let load = |demand: &Demand| match demand.endpoint {
                _ if limit.counts != Counts::Requests || !demand.passes_limiter => 0.0,
                // Records go to whichever worker is free, and background requests to the first.
                Endpoint::Records if limit.copies(ingest) > 1 => 0.0,
                _ => demand.per_second,
            };
            check(&key, "requests/s", limit.rate.per_second(), &load);
        }
    }
    if let Some(slots) = scenario.provider.concurrency {
        let batch = Backlog::Records.batch(scenario);
        let load = |demand: &Demand| {
            let records = if demand.endpoint == Endpoint::Records {
                batch
            } else {
                0.0
            };
            demand.per_second * service_time(scenario, demand.endpoint, records).as_secs_f64()
        };
        check("provider.concurrency", "slots", slots.into(), &load);
    }
    overloads
}

/// The requests a second that a demand puts on one allowance of a limit.
type Load = Box<dyn Fn(&Demand) -> f64>;

fn allowances(limit: &ProviderLimit) -> Vec<Load> {
    let of_endpoint = |endpoint: Endpoint| -> Load {
        Box::new(move |demand| {
            if demand.endpoint == endpoint {
                demand.per_second
            } else {
                0.0
            }
        })
    };
    let of_client = |is_tenant: bool| -> Load {
        Box::new(move |demand| {
            let share = if demand.is_polling() == is_tenant {
                demand.client_share
            } else {
                0.0
            };
            demand.per_second * share
        })
    };
    match limit.scope {
        LimitScope::Account => vec![Box::new(|demand| demand.per_second)],
        LimitScope::Endpoint => Endpoint::ALL.map(of_endpoint).into(),
        LimitScope::Client => vec![of_client(true), of_client(false)],
    }
}

fn demands(scenario: &Scenario) -> Vec<Demand> {
    let mut demands = Vec::new();
    if let Some(ingest) = &scenario.ingest {
        demands.push(Demand {
            endpoint: Endpoint::Records,
            per_second: Backlog::Records.endless_rate(scenario) / Backlog::Records.batch(scenario),
            // With several keys, the records can keep off the one that background traffic uses.
            client_share: if ingest.api_keys.min(ingest.workers) > 1 {
                0.0
            } else {
                1.0
            },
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
        let staying = 1.0
            - fleet
                .cancel
                .as_ref()
                .map_or(0.0, |cancel| cancel.share.get());
        let succeeding = staying * (1.0 - scenario.provider.jobs.source_failure.get());
        let fetching = if fleet.fetch_result { succeeding } else { 0.0 };
        for (endpoint, share) in [
            (Endpoint::Create, 1.0),
            (Endpoint::Status, staying),
            (Endpoint::Result, fetching),
        ] {
            let per_second = pollers * share;
            demands.push(Demand {
                endpoint,
                per_second,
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
    match polling.tenants {
        Some(shared) => busiest.max(on_shared_tenants / f64::from(shared)),
        None => busiest,
    }
}
