//! Webhook events: what was published, beside what the consumers applied.

use super::backlog::BacklogWatch;
use super::traffic::BusiestSecond;
use super::{Ledger, Measurement, Sides};
use crate::capacity::Backlog;
use crate::metrics::{Column, Histogram, Metric, Part, Timing};
use crate::protocol::{Endpoint, Event, IdSet, ShipmentStatus};
use crate::scenario::Scenario;

#[derive(Clone, Copy, Debug, Default)]
struct Shipment {
    published: Option<ShipmentStatus>,
    stored: Option<ShipmentStatus>,
}

#[derive(Debug, Default)]
struct EventCounts {
    deliveries: u64,
    redeliveries: u64,
    abandoned: u64,
    false_acks: u64,
    published: u64,
    applied: u64,
    applied_twice: u64,
    merged: u64,
    reconciled: u64,
    writes: u64,
}

#[derive(Debug)]
pub(super) struct Events {
    pub backlog: BacklogWatch,
    counts: EventCounts,
    busiest: BusiestSecond,
    busiest_redelivery: BusiestSecond,
    shipments: Vec<Shipment>,
    applied: IdSet,
    applied_twice: IdSet,
    lag: Histogram,
}

impl Events {
    pub(super) fn new(scenario: &Scenario) -> Self {
        let shipments = scenario
            .shipment_events()
            .and_then(|(webhooks, _)| webhooks.shipments)
            .unwrap_or(0);
        Self {
            backlog: BacklogWatch::new(Backlog::Events, scenario),
            counts: EventCounts::default(),
            busiest: BusiestSecond::default(),
            busiest_redelivery: BusiestSecond::default(),
            shipments: vec![Shipment::default(); shipments as usize],
            applied: IdSet::default(),
            applied_twice: IdSet::default(),
            lag: Histogram::default(),
        }
    }
}

impl Ledger {
    pub(crate) fn event_published(&mut self, event: &Event) {
        self.events.counts.published += 1;
        self.events.shipments[event.shipment as usize].published = Some(event.status);
        self.note_outstanding();
    }

    pub(crate) fn delivery_sent(&mut self, is_redelivery: bool) {
        self.events.counts.deliveries += 1;
        self.events.busiest.count(self.now);
        self.series.count(Column::Deliveries, 1);
        if is_redelivery {
            self.events.counts.redeliveries += 1;
            self.events.busiest_redelivery.count(self.now);
            self.series.count(Column::Redeliveries, 1);
        }
    }

    pub(crate) fn delivery_abandoned(&mut self) {
        self.events.counts.abandoned += 1;
    }

    pub(crate) fn acknowledged_and_not_stored(&mut self) {
        self.events.counts.false_acks += 1;
        self.series.count(Column::FalseAcks, 1);
    }

    /// An event that the receiver had not had before was discarded as a copy.
    pub(crate) fn event_merged(&mut self) {
        self.events.counts.merged += 1;
    }

    pub(crate) fn event_reconciled(&mut self) {
        self.events.counts.reconciled += 1;
    }

    pub(crate) fn events_waiting(&mut self, waiting: u64) {
        self.events.backlog.observe(self.now, waiting, true);
        self.series.set_level(Column::ConsumerBacklog, waiting);
    }

    pub(crate) fn event_applied(&mut self, event: &Event, sets_state: bool, writes: u32) {
        let events = &mut self.events;
        events.counts.writes += u64::from(writes);
        if sets_state {
            events.shipments[event.shipment as usize].stored = Some(event.status);
        }
        if events.applied.insert(event.id) {
            events.counts.applied += 1;
            events.lag.record(self.now - event.occurred);
            self.series.count(Column::EventsApplied, 1);
            self.note_outstanding();
        } else {
            events.counts.applied_twice += u64::from(events.applied_twice.insert(event.id));
        }
    }

    fn note_outstanding(&mut self) {
        self.series.set_level(
            Column::EventsOutstanding,
            self.events.counts.published - self.events.counts.applied,
        );
    }

    pub(super) fn report_events(
        &self,
        measurement: &mut Measurement,
        under_way: impl Iterator<Item = u32>,
    ) {
        if self.scenario.webhooks.is_none() || !self.sides.has_provider() {
            return;
        }
        let events = &self.events;
        let counts = &events.counts;
        let measures = &mut measurement.measures;
        measures.set(Metric::Deliveries, counts.deliveries);
        measures.set(Metric::Redeliveries, counts.redeliveries);
        measures.set(Metric::PeakDeliveries, events.busiest.max);
        measures.set(Metric::PeakRedeliveries, events.busiest_redelivery.max);
        measures.set(Metric::DeliveriesAbandoned, counts.abandoned);
        measures.set(
            Metric::FalseAcks,
            self.sides.has_clients().then_some(counts.false_acks),
        );
        if self.scenario.shipment_events().is_none() {
            return;
        }
        measures.set(Metric::EventsPublished, counts.published);
        let lost = counts.published - counts.applied;
        // An event can be under way twice, as when it was duplicated.
        let mut counted = IdSet::default();
        let pending = under_way.filter(|id| !events.applied.contains(*id) && counted.insert(*id));
        let shipments = events.shipments.iter();
        let wrong = shipments.filter(|shipment| shipment.published != shipment.stored);
        let reconciliations = self.traffic.requests_to(Endpoint::Shipments);
        for (metric, count) in [
            (Metric::EventsApplied, counts.applied),
            (Metric::EventsLost, lost),
            (Metric::EventsPending, pending.count() as u64),
            (Metric::EventsWronglyMerged, counts.merged),
            (Metric::EventsAppliedTwice, counts.applied_twice),
            (Metric::EventsReconciled, counts.reconciled),
            (Metric::WrongFinalStates, wrong.count() as u64),
            (Metric::DownstreamWrites, counts.writes),
            (Metric::ReconciliationRequests, reconciliations),
        ] {
            measures.set(metric, self.sides.has_clients().then_some(count));
        }
        let mut lag = events.lag.clone();
        lag.record_never(if self.sides == Sides::Both { lost } else { 0 });
        lag.report(Part::Whole, Timing::ProcessingLag, measures);
        measurement.processing_lag = lag.quantiles();
    }
}
