//! Publishes shipment events, and keeps the recent ones for reconciliation to ask about.

use std::collections::VecDeque;

use super::sender::WebhookSender;
use super::{Port, Timer};
use crate::protocol::{Event, ShipmentStatus};
use crate::random::{Purpose, Seed};
use crate::scenario::{ArrivalTimes, Arrivals, Webhooks};

pub(super) struct Shipments<'a> {
    settings: &'a Webhooks,
    seed: Seed,
    arrivals: ArrivalTimes<'a>,
    is_over: bool,
    published: u32,
    /// Each shipment's latest events, oldest first.
    histories: Vec<VecDeque<Event>>,
}

impl<'a> Shipments<'a> {
    pub fn new(
        settings: &'a Webhooks,
        arrivals: &'a Arrivals,
        seed: Seed,
        port: &mut impl Port<'a>,
    ) -> Self {
        let histories = vec![VecDeque::new(); settings.shipments.unwrap_or(1) as usize];
        let arrivals = arrivals.times(seed.named("webhooks").stream(Purpose::Arrivals, 0));
        let mut shipments = Self {
            settings,
            seed,
            arrivals,
            is_over: false,
            published: 0,
            histories,
        };
        shipments.await_arrival(port);
        shipments
    }

    fn await_arrival(&mut self, port: &mut impl Port<'a>) {
        match self.arrivals.next() {
            Some(at) => port.wake(at, Timer::Publish),
            None => self.is_over = true,
        }
    }

    pub fn is_over(&self) -> bool {
        self.is_over
    }

    pub fn publish(&mut self, sender: &mut WebhookSender<'a>, port: &mut impl Port<'a>) {
        let kept = self
            .settings
            .reconcile
            .as_ref()
            .map_or(1, |reconcile| reconcile.history as usize);
        for _ in 0..self.settings.burst {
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
            if history.len() == kept {
                history.pop_front();
            }
            history.push_back(event);
            self.published += 1;
            port.ledger().event_published(&event);
            sender.publish(event, port);
        }
        self.await_arrival(port);
    }

    pub fn history(&self, shipments: &[u32]) -> Vec<Event> {
        shipments
            .iter()
            .filter_map(|shipment| self.histories.get(*shipment as usize))
            .flatten()
            .copied()
            .collect()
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
