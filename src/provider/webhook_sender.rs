//! Delivers webhooks: late, twice or never, and again after a failure.

use super::{Port, Timer};
use crate::protocol::{Arena, Call, ClientId, Event, Handle, Notice, Outcome, Request};
use crate::random::{Purpose, Seed, Stream};
use crate::scenario::Webhooks;
use crate::time::Calendar;

struct Delivery {
    notice: Notice,
    failures: usize,
    stream: Stream,
}

pub(super) struct WebhookSender {
    config: Webhooks,
    seed: Seed,
    calendar: Calendar,
    /// Whether a 410 has stopped all deliveries.
    is_stopped: bool,
    deliveries: Arena<Delivery>,
    /// Announcements are left out: once their pollers have ended, nothing waits for them.
    shipment_deliveries: u64,
}

impl WebhookSender {
    pub(super) fn new(config: &Webhooks, seed: Seed, calendar: Calendar) -> Self {
        Self {
            config: config.clone(),
            seed,
            calendar,
            is_stopped: false,
            deliveries: Arena::default(),
            shipment_deliveries: 0,
        }
    }

    pub(super) fn publish(&mut self, event: Event, port: &mut impl Port) {
        let seed = self.seed.branch(event.id.into());
        self.shipment_deliveries += self.schedule(Notice::Shipment(event), seed, port);
    }

    /// Tells a poller that its job has ended.
    pub(super) fn announce(&mut self, reference: ClientId, port: &mut impl Port) {
        let seed = self.seed.named("jobs").branch(reference.0.serial.into());
        self.schedule(Notice::JobFinished { reference }, seed, port);
    }

    /// Returns how many copies will be delivered.
    fn schedule(&mut self, notice: Notice, seed: Seed, port: &mut impl Port) -> u64 {
        let happens = |what, probability| seed.stream(Purpose::Delivery, what).happens(probability);
        let copies = if happens(0, self.config.drop) {
            0
        } else {
            1 + u64::from(happens(1, self.config.duplicate))
        };
        for copy in 0..copies {
            let mut stream = seed.stream(Purpose::Delivery, 2 + copy);
            let due = port.now() + self.config.delay.draw(&mut stream);
            let id = self.deliveries.insert(Delivery {
                notice,
                failures: 0,
                stream,
            });
            port.set_timer(due, Timer::Deliver(id));
        }
        copies
    }

    pub(super) fn deliver(&mut self, id: Handle, port: &mut impl Port) {
        let Some(delivery) = self.deliveries.get(id) else {
            return;
        };
        if self.is_stopped {
            port.ledger().delivery_abandoned();
            return self.remove(id);
        }
        port.ledger().delivery_sent(delivery.failures > 0);
        let call = Call::Webhook {
            notice: Box::new(delivery.notice),
            authentic: true,
        };
        let client = ClientId::default();
        port.deliver(id, Request { client, call });
    }

    pub(super) fn handle_outcome(&mut self, id: Handle, outcome: &Outcome, port: &mut impl Port) {
        let Some(delivery) = self.deliveries.get_mut(id) else {
            return;
        };
        let status = outcome.response().map(|response| response.status);
        // Standard Webhooks 1.0: only 2xx is success, and 410 asks the sender to stop.
        self.is_stopped |= status == Some(410) && self.config.stop_on_gone;
        if matches!(status, Some(200..300)) {
            port.ledger().delivery_acknowledged();
        } else {
            if status != Some(410)
                && let Some(wait) = self.config.redelivery.get(delivery.failures)
            {
                delivery.failures += 1;
                let mut wait = wait.draw(&mut delivery.stream);
                if self.config.honor_retry_after
                    && let Some(response) = outcome.response()
                    && let Some(hint) = response.hint(self.calendar, port.now())
                {
                    wait = wait.max(hint);
                }
                port.set_timer(port.now() + wait, Timer::Deliver(id));
                return;
            }
            port.ledger().delivery_abandoned();
        }
        self.remove(id);
    }

    fn remove(&mut self, id: Handle) {
        if let Some(delivery) = self.deliveries.remove(id) {
            self.shipment_deliveries -= u64::from(matches!(delivery.notice, Notice::Shipment(_)));
        }
    }

    pub(super) fn len(&self) -> usize {
        self.deliveries.len()
    }

    pub(super) fn is_idle(&self) -> bool {
        self.shipment_deliveries == 0
    }

    pub(super) fn events(&self) -> impl Iterator<Item = u32> {
        let deliveries = self.deliveries.iter();
        deliveries.filter_map(|(_, delivery)| delivery.notice.event_id())
    }
}
