//! What the ceilings of any queue are made of: the limits on an endpoint, and the time of a request.

use super::CeilingKind;
use crate::limiter::Algorithm;
use crate::protocol::Endpoint;

use crate::scenario::{ProviderLimit, Scenario};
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
    let limiters = scenario.shared_client().limiters;
    policies.extend(limiters.iter().map(|limiter| limiter.policy));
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

pub(crate) fn kind_of(limit: &ProviderLimit) -> CeilingKind {
    if limit.applies_to(Endpoint::Status) {
        CeilingKind::SharedLimit
    } else {
        CeilingKind::OwnLimit
    }
}
