//! The three backlogs that a scenario can have, and how one drained.

use std::ops::Range;

use serde::Serialize;

use super::{Capacity, Ceiling, ceilings, figure, tidy};
use crate::metrics::{Column, Metric, Value};
use crate::random::{Purpose, Seed};
use crate::scenario::{Arrivals, Dedupe, Scenario};
use crate::time::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Backlog {
    /// Records waiting for the ingest workers.
    Records,
    /// Jobs waiting for the provider's workers.
    Jobs,
    /// Stored events waiting for the consumers.
    Events,
}

impl Backlog {
    pub const ALL: [Self; 3] = [Self::Records, Self::Jobs, Self::Events];

    pub const fn noun(self) -> &'static str {
        match self {
            Self::Records => "records",
            Self::Jobs => "jobs",
            Self::Events => "events",
        }
    }

    pub const fn column(self) -> Column {
        match self {
            Self::Records => Column::Backlog,
            Self::Jobs => Column::JobBacklog,
            Self::Events => Column::ConsumerBacklog,
        }
    }

    /// B, μ, λ, the estimate and the measured drain.
    pub fn metrics(self) -> &'static [Metric] {
        let peak = match self {
            Self::Records => Metric::BacklogPeak,
            Self::Jobs => Metric::JobBacklogPeak,
            Self::Events => Metric::ConsumerBacklogPeak,
        };
        &Metric::ALL[peak as usize..][..5]
    }

    /// What bounds it over a stretch of time, or `None` if the scenario has no such backlog.
    pub fn capacity(self, scenario: &Scenario, window: &Range<Time>) -> Option<Capacity> {
        let only = |key: &str, per_second, working| Capacity {
            ceilings: vec![Ceiling { key: key.into(), per_second, at_once: 0.0, working }],
            success: 1.0,
        };
        match self {
            Self::Records => Some(ceilings::of_ingest(scenario, scenario.ingest.as_ref()?, window)),
            Self::Jobs => {
                let jobs = &scenario.provider.jobs;
                let (workers, running) = (jobs.workers?, jobs.mean_running().as_secs_f64());
                let working = format!("{workers} workers ÷ {} s running", figure(running));
                Some(only("provider.jobs.workers", f64::from(workers) / running, working))
            }
            Self::Events => {
                let consumers = &scenario.shipment_events()?.0.consumers;
                let working = format!(
                    "{} writes/s ÷ {} an event",
                    figure(consumers.rate?.per_second()),
                    consumers.writes_per_event
                );
                Some(only("webhooks.consumers.rate", consumers.events_per_second(), working))
            }
        }
    }

    /// The arrivals that feed it, and how many entries each arrival makes. `None` where the
    /// settings do not say.
    pub fn inflow(self, scenario: &Scenario) -> Option<(Vec<&Arrivals>, f64)> {
        match self {
            Self::Records => {
                let lanes = scenario
                    .ingest
                    .as_ref()?
                    .lanes()
                    .into_iter()
                    .filter_map(|(_, arrivals)| arrivals);
                Some((lanes.collect(), ceilings::queued_share(scenario)))
            }
            Self::Jobs => Some((scenario.polling.as_ref()?.arrivals.iter().collect(), 1.0)),
            Self::Events => {
                let (webhooks, arrivals) = scenario.shipment_events()?;
                let delivered = 1.0 - webhooks.drop.get();
                let copies = match webhooks.dedupe {
                    Dedupe::EventId => 0.0,
                    Dedupe::None => delivered * webhooks.duplicate.get(),
                    Dedupe::Status => return None,
                };
                let originals = if webhooks.reconcile.is_some() { 1.0 } else { delivered };
                Some((vec![arrivals], f64::from(webhooks.burst) * (originals + copies)))
            }
        }
    }

    /// λ: the stated rate, averaged over as much of `window` as has arrivals.
    pub fn arrival_rate(self, scenario: &Scenario, window: &Range<Time>) -> Option<f64> {
        let (sources, entries) = self.inflow(scenario)?;
        let rate = sources.iter().fold(0.0, |rate, arrivals| {
            rate + arrivals.profile.mean_rate(window.start, window.end)
        });
        let starting = if self == Self::Jobs { starting_rate(scenario, window) } else { 0.0 };
        Some(tidy(rate * entries + starting))
    }
}

/// How many of `polling.clients` start each second, by a fixed sample of their start times.
fn starting_rate(scenario: &Scenario, window: &Range<Time>) -> f64 {
    const SAMPLE: u32 = 20_000;
    let clients = scenario.polling.as_ref().and_then(|polling| polling.clients).unwrap_or(0);
    let window = window.start..window.end.min(scenario.arrivals_end());
    let mut stream = Seed::new(0, 0).stream(Purpose::Estimate, 3);
    let mut rate = 0.0;
    for fleet in scenario
        .fleets()
        .into_iter()
        .filter(|fleet| fleet.start.constant().is_none() && !window.is_empty())
    {
        let within = (0..SAMPLE)
            .filter(|_| window.contains(&Time::at(fleet.start.draw(&mut stream))))
            .count();
        rate += f64::from(clients) * fleet.fraction() * within as f64
            / f64::from(SAMPLE)
            / (window.end - window.start).as_secs_f64();
    }
    rate
}

/// A backlog's peak, with the estimate beside what was measured.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Drain {
    pub backlog: Backlog,
    /// B.
    pub peak: u64,
    pub peak_at_s: f64,
    /// At or under this many, it counts as drained.
    pub drained_level: u64,
    /// μ and its ceilings.
    pub capacity: Capacity,
    /// λ.
    pub arrival_rate_per_s: Value,
    pub estimate_s: Value,
    pub measured_s: Value,
    pub ending: Ending,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    Drained,
    /// Over 1% of B was dead-lettered, lost or cancelled, which is not draining.
    GivenUp,
    /// It fell only after `duration` had cut the arrivals off.
    ArrivalsEnded,
    /// It was still there when the run ended.
    StillWaiting,
}
