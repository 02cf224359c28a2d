//! The workloads that compete with the records for a limit or for the provider's slots.

use std::ops::Range;

use crate::capacity::limits_on;
use crate::protocol::Endpoint;
use crate::scenario::{Arrivals, LimitScope, Scenario};
use crate::time::Time;

/// Arrivals a second. A workload that cannot compete with the records is left at zero.
#[derive(Clone, Debug, Default)]
pub(crate) struct OtherTraffic {
    pub(super) pollers: f64,
    /// To resources that are watched or reconciled.
    pub(super) changes: f64,
    pub(super) background: Vec<f64>,
}

impl OtherTraffic {
    /// Mean rates, to three digits, so that nearly equal windows share one simulation.
    pub(crate) fn during(scenario: &Scenario, window: &Range<Time>) -> Self {
        let end = scenario.arrivals_end();
        let window = window.start.min(end)..window.end.min(end);
        let round = |rate: f64| format!("{rate:.2e}").parse().unwrap_or(rate);
        let mut traffic = Self::of(scenario, |arrivals| {
            round(arrivals.profile.mean_rate(window.start, window.end))
        });
        if let Some(polling) = &scenario.polling
            && let Some(clients) = polling.clients
            && pollers_compete(scenario)
            && window == (Time::ZERO..end)
        {
            traffic.pollers = f64::from(clients) / end.as_secs_f64().max(1.0);
        }
        traffic
    }

    pub(crate) fn over_the_run(scenario: &Scenario) -> Self {
        Self::during(scenario, &(Time::ZERO..scenario.arrivals_end()))
    }

    /// The rates in force as `duration` ends. One moment says too little of a trace or a loop.
    pub(crate) fn at_the_end(scenario: &Scenario) -> Self {
        let end = scenario.arrivals_end();
        Self::of(scenario, |arrivals| {
            let share = if arrivals.trace.is_some() { 0.9 } else { 1.0 };
            let from = Time::at(scenario.duration.mul_f64(share));
            let loop_mean = arrivals.profile.loop_mean();
            loop_mean.unwrap_or_else(|| arrivals.profile.mean_rate(from, end))
        })
    }

    fn of(scenario: &Scenario, rate: impl Fn(&Arrivals) -> f64) -> Self {
        let mut traffic = Self::default();
        if let Some(polling) = &scenario.polling
            && pollers_compete(scenario)
        {
            traffic.pollers = polling.arrivals.as_ref().map_or(0.0, &rate);
        }
        if let Some(resources) = scenario.polled_resources() {
            // The rounds go on when nothing changes.
            let changes: f64 = resources.sources().into_iter().map(&rate).sum();
            traffic.changes = changes.max(f64::MIN_POSITIVE);
        }
        for background in scenario.background.values() {
            traffic.background.push(rate(&background.arrivals));
        }
        traffic
    }

    /// Equal for two mixes that can share one simulation, and empty if there is no traffic.
    pub(super) fn key(&self) -> Vec<u64> {
        let mut rates = vec![self.pollers, self.changes];
        rates.extend(&self.background);
        if rates.iter().all(|rate| *rate == 0.0) {
            return Vec::new();
        }
        rates.into_iter().map(f64::to_bits).collect()
    }

    pub(crate) fn is_any(&self) -> bool {
        !self.key().is_empty()
    }
}

fn pollers_compete(scenario: &Scenario) -> bool {
    let shares_a_limit = limits_on(scenario, Endpoint::Records)
        .any(|(_, limit)| limit.scope == LimitScope::Account && limit.applies_to(Endpoint::Status));
    shares_a_limit
        || scenario.provider.concurrency.is_some()
        || !scenario.provider.slowdown.is_zero()
}
