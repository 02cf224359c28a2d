//! The kinds of backlog that a scenario can have, and the stated rates into them.

use std::ops::Range;

use borsh::{BorshDeserialize, BorshSerialize};
use serde::Serialize;

use super::ceilings::{self, of_concurrency};
use super::{Capacity, figure, round_trip, tidy};
use crate::metrics::{Column, Metric};
use crate::protocol::Endpoint;
use crate::random::{Purpose, Seed};
use crate::scenario::{Arrivals, Dedupe, Fault, Scenario};
use crate::time::{Duration, Time};

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, BorshSerialize, BorshDeserialize,
)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Backlog {
    /// Records that are neither confirmed nor given up.
    #[default]
    Records,
    /// Jobs waiting for the provider's workers.
    Jobs,
    /// Stored events waiting for the consumers.
    Events,
    /// Pollers that have yet to create their job.
    Creations,
}

impl Backlog {
    pub(crate) const ALL: [Self; 4] = [Self::Records, Self::Jobs, Self::Events, Self::Creations];

    pub(crate) const fn noun(self) -> &'static str {
        match self {
            Self::Records => "records",
            Self::Jobs => "jobs",
            Self::Events => "events",
            Self::Creations => "job creations",
        }
    }

    pub(crate) const fn column(self) -> Column {
        match self {
            Self::Records => Column::Backlog,
            Self::Jobs => Column::JobBacklog,
            Self::Events => Column::ConsumerBacklog,
            Self::Creations => Column::CreationBacklog,
        }
    }

    /// The endpoint whose requests take work out of it, if any do.
    pub(crate) const fn endpoint(self) -> Option<Endpoint> {
        match self {
            Self::Records => Some(Endpoint::Records),
            Self::Creations => Some(Endpoint::Create),
            Self::Jobs | Self::Events => None,
        }
    }

    /// Whether a fault slows or stops the requests that take work out of it.
    pub(crate) fn is_hindered_by(self, fault: &Fault) -> bool {
        self.endpoint().is_some_and(|to| fault.hinders(to))
    }

    /// Whether nothing leaves it while a fault lasts.
    pub(crate) fn is_stopped_by(self, fault: &Fault) -> bool {
        self.endpoint().is_some_and(|to| fault.is_outage_of(to))
    }

    /// B, μ, λ, the estimate and the measured drain.
    pub(crate) const fn metrics(self) -> [Metric; 5] {
        use Metric::*;
        match self {
            Self::Records => [
                BacklogPeak,
                Capacity,
                ArrivalRate,
                DrainEstimate,
                DrainMeasured,
            ],
            Self::Jobs => [
                JobBacklogPeak,
                JobCapacity,
                JobArrivalRate,
                JobDrainEstimate,
                JobDrainMeasured,
            ],
            Self::Events => [
                ConsumerBacklogPeak,
                ConsumerCapacity,
                ConsumerArrivalRate,
                ConsumerDrainEstimate,
                ConsumerDrainMeasured,
            ],
            Self::Creations => [
                CreationBacklogPeak,
                CreationCapacity,
                CreationArrivalRate,
                CreationDrainEstimate,
                CreationDrainMeasured,
            ],
        }
    }

    /// How the keys of its arrivals start. `None` if work cannot be put in it on demand.
    pub(crate) const fn source(self) -> Option<&'static str> {
        match self {
            Self::Records => Some("ingest."),
            Self::Jobs | Self::Creations => Some("polling."),
            // The consumers take a fixed time over each event, so their ceiling is their μ.
            Self::Events => None,
        }
    }

    /// Whether an entry costs little to simulate. A poller goes on to send many more requests.
    pub(crate) fn is_quick_to_saturate(self) -> bool {
        self.source() != Self::Creations.source()
    }

    /// How long work that is put in takes to reach it and, if nothing is in the way, to leave it.
    pub(crate) fn time_on_the_way(self, scenario: &Scenario) -> Duration {
        match self {
            Self::Jobs => {
                Self::Creations.usual_wait(scenario) + scenario.provider.jobs.queued.mean()
            }
            _ => self.usual_wait(scenario),
        }
    }

    /// The metrics that count its stated arrivals, and the extra entries that a run made of them.
    pub(crate) const fn copy_metrics(self) -> Option<[Metric; 2]> {
        match self {
            Self::Jobs => Some([Metric::JobsStarted, Metric::JobsDuplicated]),
            _ => None,
        }
    }

    /// How many leave it together.
    pub(crate) fn batch(self, scenario: &Scenario) -> f64 {
        match (self, &scenario.ingest) {
            (Self::Records, Some(ingest)) => ingest.full_batch(),
            _ => 1.0,
        }
    }

    /// How long an entry stays in it when nothing is in the way.
    pub(crate) fn usual_wait(self, scenario: &Scenario) -> Duration {
        match self {
            Self::Records => round_trip(scenario, Endpoint::Records, self.batch(scenario)),
            Self::Creations => round_trip(scenario, Endpoint::Create, 0.0),
            Self::Jobs | Self::Events => Duration::ZERO,
        }
    }

    /// What bounds it, or `None` if the scenario has no such backlog.
    pub(crate) fn ceilings(self, scenario: &Scenario) -> Option<Capacity> {
        let ceilings = match self {
            Self::Records => ceilings::of_ingest(scenario, scenario.ingest.as_ref()?),
            Self::Creations => ceilings::of_creations(scenario, scenario.polling.as_ref()?),
            Self::Jobs => {
                let workers = scenario.provider.jobs.workers?;
                let running = scenario.provider.jobs.mean_running().as_secs_f64();
                let working = format!("{workers} workers ÷ {} s running", figure(running));
                let rate = f64::from(workers) / running;
                vec![of_concurrency("provider.jobs.workers", rate, working)]
            }
            Self::Events => {
                let consumers = &scenario.shipment_events()?.0.consumers;
                let writes = figure(consumers.rate?.per_second());
                let each = consumers.writes_per_event;
                let working = format!("{writes} writes/s ÷ {each} an event");
                let rate = consumers.events_per_second();
                vec![of_concurrency("webhooks.consumers.rate", rate, working)]
            }
        };
        let checks_results = scenario.ingest.iter().any(|ingest| ingest.check_results);
        let success = match self {
            Self::Records if checks_results => {
                1.0 - scenario.provider.records.reject_retryable.get()
            }
            _ => 1.0,
        };
        Some(Capacity::new(ceilings, success))
    }

    /// The arrivals that feed it, and how many entries each arrival makes. `None` where the
    /// settings do not say.
    pub(crate) fn inflow(self, scenario: &Scenario) -> Option<(Vec<&Arrivals>, f64)> {
        match self {
            Self::Records => {
                let ingest = scenario.ingest.as_ref()?;
                let lanes = ingest.lanes().into_iter();
                let sources = lanes.filter_map(|(_, arrivals)| arrivals).collect();
                Some((sources, ceilings::queued_share(scenario, ingest)))
            }
            Self::Jobs | Self::Creations => {
                let sources = scenario.polling.as_ref()?.arrivals.iter().collect();
                Some((sources, 1.0))
            }
            Self::Events => {
                let (webhooks, resources) = scenario.shipment_events()?;
                let delivered = 1.0 - webhooks.drop.get();
                let copies = match webhooks.dedupe {
                    Dedupe::EventId => 0.0,
                    Dedupe::None => delivered * webhooks.duplicate.get(),
                    Dedupe::Status => return None,
                };
                // Reconciliation fetches the events that were never sent.
                let is_reconciled = resources.is_polled();
                let originals = if is_reconciled { 1.0 } else { delivered };
                let entries = f64::from(resources.burst) * (originals + copies);
                Some((resources.sources(), entries))
            }
        }
    }

    /// λ: the stated rate, averaged over as much of `window` as has arrivals.
    pub(crate) fn arrival_rate(self, scenario: &Scenario, window: &Range<Time>) -> Option<f64> {
        let (sources, entries) = self.inflow(scenario)?;
        let mut rate = 0.0;
        for arrivals in sources {
            rate += arrivals.mean_rate(window) * entries;
        }
        if matches!(self, Self::Jobs | Self::Creations) {
            rate += starting_rate(scenario, window) * entries;
        }
        Some(tidy(rate))
    }

    /// The rate of those arrivals that state no end. `duration` stops them only because a
    /// simulation has to stop somewhere.
    pub(crate) fn endless_rate(self, scenario: &Scenario) -> f64 {
        let (sources, entries) = self.inflow(scenario).unwrap_or_default();
        let mut rate = 0.0;
        for arrivals in sources {
            rate += arrivals.endless_rate() * entries;
        }
        tidy(rate)
    }
}

/// How many of `polling.clients` start each second, by a fixed sample of their start times.
fn starting_rate(scenario: &Scenario, window: &Range<Time>) -> f64 {
    const SAMPLE: u32 = 20_000;
    let polling = scenario.polling.as_ref();
    let clients = polling.and_then(|polling| polling.clients).unwrap_or(0);
    let window = window.start..window.end.min(scenario.arrivals_end());
    if clients == 0 || window.is_empty() {
        return 0.0;
    }
    let mut stream = Seed::new(0, 0).stream(Purpose::Estimate, 3);
    let mut starting = 0.0;
    for fleet in scenario.fleets() {
        if fleet.start.constant().is_some() {
            continue;
        }
        let starts = (0..SAMPLE).map(|_| Time::at(fleet.start.draw(&mut stream)));
        let within = starts.filter(|start| window.contains(start)).count() as f64;
        starting += f64::from(clients) * fleet.fraction() * (within / f64::from(SAMPLE));
    }
    starting / (window.end - window.start).as_secs_f64()
}
