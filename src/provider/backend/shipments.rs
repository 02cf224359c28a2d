//! Publishes shipment events, and keeps the recent ones for reconciliation to ask about.

use std::collections::VecDeque;

use super::Backend;
use crate::protocol::{Body, Call, Event, Response, ShipmentStatus};
use crate::provider::frontend::Frontend;
use crate::provider::service::Work;
use crate::provider::webhook_sender::WebhookSender;
use crate::provider::{Port, Timer};
use crate::random::{Purpose, Seed};
use crate::scenario::{ArrivalTimes, Scenario};

#[derive(Default)]
pub(crate) struct Shipments {
    seed: Seed,
    /// `None` once there are no more.
    arrivals: Option<ArrivalTimes>,
    events_per_arrival: u32,
    events_kept: usize,
    published: u32,
    /// Each shipment's latest events, oldest first.
    histories: Vec<VecDeque<Event>>,
}

impl Backend for Shipments {
    fn serve(&mut self, work: Work, frontend: &mut Frontend, port: &mut impl Port) {
        let mut events = Vec::new();
        if let Call::Shipments(wanted) = &work.request.call {
            for shipment in wanted {
                if let Some(history) = self.histories.get(*shipment as usize) {
                    events.extend(history);
                }
            }
        }
        frontend.complete(work, Response::new(200, Body::History(events)), port);
    }
}

impl Shipments {
    pub(crate) fn new(scenario: &Scenario, seed: Seed, port: &mut impl Port) -> Self {
        let mut shipments = Self {
            seed,
            events_kept: 1,
            ..Self::default()
        };
        if let Some((config, arrivals)) = scenario.shipment_events() {
            let draws = seed.named("webhooks").stream(Purpose::Arrivals, 0);
            shipments.arrivals = Some(arrivals.times(draws));
            shipments.events_per_arrival = config.burst;
            shipments.histories = vec![VecDeque::new(); config.shipments.unwrap_or(1) as usize];
            if let Some(reconcile) = &config.reconcile {
                shipments.events_kept = reconcile.history as usize;
            }
            shipments.await_arrival(port);
        }
        shipments
    }

    fn await_arrival(&mut self, port: &mut impl Port) {
        match self.arrivals.as_mut().and_then(Iterator::next) {
            Some(at) => port.set_timer(at, Timer::Publish),
            None => self.arrivals = None,
        }
    }

    pub(crate) fn is_over(&self) -> bool {
        self.arrivals.is_none()
    }

    pub(crate) fn publish(&mut self, webhooks: &mut WebhookSender, port: &mut impl Port) {
        for _ in 0..self.events_per_arrival {
            let mut stream = self.seed.stream(Purpose::Event, self.published.into());
            let shipment = stream.below(self.histories.len() as u32);
            let history = &mut self.histories[shipment as usize];
            let event = Event {
                id: self.published,
                shipment,
                sequence: history.back().map_or(1, |last| last.sequence + 1),
                status: next_status(history.back().map(|last| last.status), stream.uniform()),
                occurred: port.now(),
            };
            if history.len() == self.events_kept {
                history.pop_front();
            }
            history.push_back(event);
            self.published += 1;
            port.ledger().event_published(&event);
            webhooks.publish(event, port);
        }
        self.await_arrival(port);
    }
}

/// Statuses repeat and go backwards, as a carrier's do.
fn next_status(last: Option<ShipmentStatus>, draw: f64) -> ShipmentStatus {
    match last {
        None => ShipmentStatus::Registered,
        Some(ShipmentStatus::InTransit) if draw < 0.2 => ShipmentStatus::Exception,
        Some(ShipmentStatus::InTransit) if draw < 0.5 => ShipmentStatus::OutForDelivery,
        Some(ShipmentStatus::OutForDelivery) if draw < 0.5 => ShipmentStatus::Exception,
        Some(_) => ShipmentStatus::InTransit,
    }
}
