//! Takes observations from both sides, and alone joins them: lag, early retries, duplicates and
//! losses. What needs a side that is absent is unknown.
//!
//! Each file adds the observations of one subject to [`Ledger`].

mod aftermath;
mod backlog;
mod decision;
mod events;
mod failures;
pub(crate) mod grading;
mod jobs;
mod measurement;
mod peak;
mod records;
mod traffic;
mod usual_level;

pub(crate) use decision::{Action, Decision, DecisionLog, Reason};
pub(crate) use jobs::PollerEnd;
pub(crate) use measurement::{LimitUse, Measurement};
pub(crate) use peak::{BacklogHistory, Peak, Throughput};
pub(crate) use records::LaneLevel;
pub(crate) use traffic::Sender;

use crate::capacity::Backlog;
use crate::metrics::{Column, Metric, Series};
use crate::random::Seed;
use crate::scenario::Scenario;
use crate::time::{Calendar, Time};

/// Which ends of the protocol simctl plays.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Sides {
    #[default]
    Both,
    Clients,
    Provider,
}

impl Sides {
    pub(crate) fn has_clients(self) -> bool {
        self != Self::Provider
    }

    pub(crate) fn has_provider(self) -> bool {
        self != Self::Clients
    }
}

/// What every part of a run is made from.
#[derive(Clone, Copy)]
pub(crate) struct Setup<'a> {
    pub scenario: &'a Scenario,
    pub seed: Seed,
    pub sides: Sides,
    pub calendar: Calendar,
}

/// What every part of a run needs of the world: the time, and somewhere to say what happened.
pub(crate) trait Port {
    fn now(&self) -> Time;
    fn ledger(&mut self) -> &mut Ledger;
}

/// Call [`Self::advance`] as time passes, tell it what happens, and ask [`Self::measure`] for the figures.
pub(crate) struct Ledger {
    scenario: Scenario,
    seed: Seed,
    sides: Sides,
    calendar: Calendar,
    /// The time that it stamps observations with. It follows the world's clock.
    now: Time,
    series: Series,
    traffic: traffic::Traffic,
    failures: failures::Failures,
    jobs: jobs::Jobs,
    records: records::Records,
    events: events::Events,
}

impl Ledger {
    pub(crate) fn new(setup: Setup<'_>, keeps_decisions: bool) -> Self {
        let (scenario, sides) = (setup.scenario, setup.sides);
        Self {
            scenario: scenario.clone(),
            seed: setup.seed,
            sides,
            calendar: setup.calendar,
            now: Time::ZERO,
            series: Series::new(|column| is_measured(column, scenario, sides)),
            traffic: traffic::Traffic::new(scenario),
            failures: failures::Failures::new(scenario, keeps_decisions),
            jobs: jobs::Jobs::new(scenario),
            records: records::Records::new(scenario),
            events: events::Events::new(scenario),
        }
    }

    /// Observations from here on happen at `now`.
    pub(crate) fn advance(&mut self, now: Time) {
        self.now = now;
        self.series.advance(now);
    }

    /// The figures so far. `events_under_way` are those that the sender or the consumers still hold.
    pub(crate) fn measure(&self, events_under_way: impl Iterator<Item = u32>) -> Measurement {
        let mut measurement = Measurement {
            series: self.series.clone(),
            sides: self.sides,
            ended: self.now,
            backlogs: self.backlog_histories(),
            dead_letter_statuses: self.records.dead_letter_statuses.clone(),
            dead_letters: self.records.dead_letter_reasons.clone(),
            interruptions: self.jobs.interruptions.clone(),
            pauses: self.pauses(),
            ..Measurement::default()
        };
        let measures = &mut measurement.measures;
        measures.set(Metric::RunTime, self.now.as_secs_f64());
        self.report_traffic(measures);
        self.report_failures(measures);
        self.report_jobs(&mut measurement);
        self.report_records(&mut measurement);
        self.report_events(&mut measurement, events_under_way);
        measurement.measures.sort();
        measurement
    }

    fn backlog_histories(&self) -> Vec<BacklogHistory> {
        let mut histories = Vec::new();
        for backlog in Backlog::ALL {
            let watch = match backlog {
                Backlog::Records => &self.records.backlog,
                Backlog::Jobs => &self.jobs.backlog,
                Backlog::Events => &self.events.backlog,
                Backlog::Creations => &self.jobs.creations,
            };
            if is_measured(backlog.column(), &self.scenario, self.sides) {
                histories.push(watch.history(backlog, false));
            }
        }
        if self.sides.has_clients()
            && let Some(live) = &self.records.live_backlog
        {
            histories.push(live.history(Backlog::Records, true));
        }
        histories
    }
}

fn is_measured(column: Column, scenario: &Scenario, sides: Sides) -> bool {
    use Column::*;
    let ingest = match sides {
        Sides::Both | Sides::Clients => scenario.ingest.as_ref(),
        Sides::Provider => None,
    };
    let has_pollers = sides.has_clients() && scenario.polling.is_some();
    let events = match (scenario.shipment_events(), sides) {
        (Some((webhooks, _)), Sides::Both) => Some(webhooks),
        _ => None,
    };
    match column {
        Requests | Polls | Status200 | Status202 | Status304 | Status429 | Status503
        | StatusOther => true,
        Concurrency => sides.has_provider(),
        Timeouts | ConnectionErrors | Indeterminate => sides.has_clients(),
        RecordsArrived | Batches | RecordsSent | RecordsAccepted | RecordsDeadLettered
        | Backlog | OldestAge => ingest.is_some(),
        LiveBacklog | BackfillBacklog => ingest.is_some_and(|ingest| ingest.backfill.is_some()),
        CreationBacklog => has_pollers,
        JobBacklog => {
            has_pollers && sides.has_provider() && scenario.provider.jobs.workers.is_some()
        }
        Deliveries | Redeliveries => sides.has_provider() && scenario.webhooks.is_some(),
        FalseAcks => sides == Sides::Both && scenario.webhooks.is_some(),
        EventsApplied | EventsOutstanding => events.is_some(),
        ConsumerBacklog => events.is_some_and(|webhooks| webhooks.consumers.rate.is_some()),
        ReconciliationRequests => events.is_some_and(|webhooks| webhooks.reconcile.is_some()),
    }
}
