//! Takes observations from both sides, and alone joins them: lag, early retries, duplicates and
//! losses. What needs a side that is absent is unknown.
//!
//! Each file adds the observations of one subject to [`Ledger`].

mod aftermath;
mod backlog;
mod decision;
mod events;
mod failures;
pub mod grading;
mod jobs;
mod measurement;
mod peak;
mod records;
mod traffic;
mod usual_level;

pub use decision::{Action, Decision, DecisionLog, Reason};
pub use jobs::PollerEnd;
pub use measurement::{LimitUse, Measurement};
pub use peak::{BacklogHistory, Peak, Throughput};
pub use records::LaneLevel;
pub use traffic::Sender;

use crate::capacity::Backlog;
use crate::metrics::{Column, Measures, Metric, Series};
use crate::random::Seed;
use crate::scenario::Scenario;
use crate::time::{Calendar, Time};

/// Which ends of the protocol simctl plays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sides {
    Both,
    Clients,
    Provider,
}

impl Sides {
    pub fn has_clients(self) -> bool {
        self != Self::Provider
    }

    pub fn has_provider(self) -> bool {
        self != Self::Clients
    }
}

pub struct Ledger<'a> {
    scenario: &'a Scenario,
    seed: Seed,
    sides: Sides,
    calendar: Calendar,
    now: Time,
    series: Series,
    traffic: traffic::Traffic,
    failures: failures::Failures<'a>,
    jobs: jobs::Jobs<'a>,
    records: records::Records<'a>,
    events: events::Events<'a>,
}

impl<'a> Ledger<'a> {
    pub fn new(
        scenario: &'a Scenario,
        seed: Seed,
        sides: Sides,
        calendar: Calendar,
        decisions: Option<DecisionLog<'a>>,
    ) -> Self {
        Self {
            scenario,
            seed,
            sides,
            calendar,
            now: Time::ZERO,
            series: Series::new(|column| is_measured(column, scenario, sides)),
            traffic: traffic::Traffic::new(scenario),
            failures: failures::Failures::new(scenario, decisions),
            jobs: jobs::Jobs::new(scenario),
            records: records::Records::new(scenario),
            events: events::Events::new(scenario),
        }
    }

    /// Observations from here on happen at `now`.
    #[inline]
    pub fn advance(&mut self, now: Time) {
        self.now = now;
        self.series.advance(now);
    }

    #[inline]
    pub fn now(&self) -> Time {
        self.now
    }

    /// The figures so far. `events_under_way` are those that the sender or the consumers still hold.
    pub fn measure(&self, events_under_way: impl Iterator<Item = u32>) -> Measurement {
        let mut measurement = Measurement {
            measures: Measures::default(),
            series: self.series.clone(),
            detection_lag: Vec::new(),
            group_lags: Vec::new(),
            acceptance_latency: Vec::new(),
            processing_lag: Vec::new(),
            sides: self.sides,
            ended: self.now,
            backlogs: self.backlog_histories(),
            drains: Vec::new(),
            overloads: Vec::new(),
            limits: Vec::new(),
            dead_letter_statuses: self.records.dead_letter_statuses.clone(),
            dead_letters: self.records.dead_letter_reasons.clone(),
            interruptions: self.jobs.interruptions.clone(),
            pauses: self.pauses(),
            cautions: Vec::new(),
            interrupted: false,
        };
        measurement
            .measures
            .set(Metric::RunTime, self.now.as_secs_f64());
        self.report_traffic(&mut measurement.measures);
        self.report_failures(&mut measurement.measures);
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
            if is_measured(backlog.column(), self.scenario, self.sides) {
                histories.push(watch.history(false));
            }
        }
        if is_measured(Column::LiveBacklog, self.scenario, self.sides) {
            histories.extend(
                self.records
                    .live_backlog
                    .iter()
                    .map(|watch| watch.history(true)),
            );
        }
        histories
    }
}

fn is_measured(column: Column, scenario: &Scenario, sides: Sides) -> bool {
    use Column::*;
    let ingest = scenario.ingest.as_ref().filter(|_| sides.has_clients());
    let events = scenario
        .shipment_events()
        .filter(|_| sides == Sides::Both)
        .map(|(webhooks, _)| webhooks);
    match column {
        Requests | Polls | Status200 | Status202 | Status304 | Status429 | Status503
        | StatusOther => true,
        Concurrency => sides.has_provider(),
        Timeouts | ConnectionErrors | Indeterminate => sides.has_clients(),
        RecordsArrived | Batches | RecordsSent | RecordsAccepted | RecordsDeadLettered
        | Backlog | OldestAge => ingest.is_some(),
        LiveBacklog | BackfillBacklog => ingest.is_some_and(|ingest| ingest.backfill.is_some()),
        CreationBacklog => sides.has_clients() && scenario.polling.is_some(),
        JobBacklog => {
            sides == Sides::Both
                && scenario.polling.is_some()
                && scenario.provider.jobs.workers.is_some()
        }
        Deliveries | Redeliveries => sides.has_provider() && scenario.webhooks.is_some(),
        FalseAcks => sides == Sides::Both && scenario.webhooks.is_some(),
        EventsApplied | EventsOutstanding => events.is_some(),
        ConsumerBacklog => events.is_some_and(|webhooks| webhooks.consumers.rate.is_some()),
        ReconciliationRequests => events.is_some_and(|webhooks| webhooks.reconcile.is_some()),
    }
}
