//! Delivers webhooks: late, twice or never, and again after a failure.

use super::{Port, Timer};
use crate::protocol::{Arena, Call, ClientId, Event, Handle, Notice, Outcome, Request};
use crate::random::{Purpose, Seed, Stream};
use crate::scenario::Webhooks;

struct Delivery {
    notice: Notice,
    failures: usize,
    stream: Stream,
}

pub(super) struct WebhookSender<'a> {
    settings: &'a Webhooks,
    seed: Seed,
    deliveries: Arena<Delivery>,
    /// Announcements are left out: once their pollers have ended, nothing waits for them.
    shipment_deliveries: u64,
}

impl<'a> WebhookSender<'a> {
    pub fn new(settings: &'a Webhooks, seed: Seed) -> Self {
        Self {
            settings,
            seed,
            deliveries: Arena::default(),
            shipment_deliveries: 0,
        }
    }

    pub fn publish(&mut self, event: Event, port: &mut impl Port<'a>) {
        self.shipment_deliveries += self.schedule(
            Notice::Shipment(event),
            self.seed.branch(event.id.into()),
            port,
        );
    }

    pub fn announce(&mut self, reference: ClientId, port: &mut impl Port<'a>) {
        self.schedule(
            Notice::JobFinished { reference },
            self.seed.named("jobs").branch(reference.0.serial.into()),
            port,
        );
    }

    /// Returns how many copies will be delivered.
    fn schedule(&mut self, notice: Notice, seed: Seed, port: &mut impl Port<'a>) -> u64 {
        let happens = |what, chance| seed.stream(Purpose::Delivery, what).happens(chance);
        let copies = if happens(0, self.settings.drop) {
            0
        } else {
            1 + u64::from(happens(1, self.settings.duplicate))
        };
        for copy in 0..copies {
            let mut stream = seed.stream(Purpose::Delivery, 2 + copy);
            let due = port.now() + self.settings.delay.draw(&mut stream);
            port.wake(
                due,
                Timer::Deliver(self.deliveries.insert(Delivery {
                    notice,
                    failures: 0,
                    stream,
                })),
            );
        }
        copies
    }

    pub fn deliver(&mut self, handle: Handle, port: &mut impl Port<'a>) {
        let Some(delivery) = self.deliveries.get(handle) else {
            return;
        };
        port.ledger().delivery_sent(delivery.failures > 0);
        let call = Call::Webhook {
            notice: Box::new(delivery.notice),
            authentic: true,
        };
        port.deliver(
            handle,
            Request {
                client: ClientId::default(),
                call,
            },
        );
    }

    pub fn handle_outcome(&mut self, handle: Handle, outcome: &Outcome, port: &mut impl Port<'a>) {
        let Some(delivery) = self.deliveries.get_mut(handle) else {
            return;
        };
        let status = if let Outcome::Answer(response) = outcome {
            response.status
        } else {
            0
        };
        if !(200..300).contains(&status) {
            // Standard Webhooks 1.0: only 2xx is success, and 410 asks the sender to stop.
            if let Some(wait) = self
                .settings
                .redelivery
                .get(delivery.failures)
                .filter(|_| status != 410)
            {
                delivery.failures += 1;
                return port.wake(
                    port.now() + wait.draw(&mut delivery.stream),
                    Timer::Deliver(handle),
                );
            }
            port.ledger().delivery_abandoned();
        }
        self.shipment_deliveries -= u64::from(matches!(delivery.notice, Notice::Shipment(_)));
        self.deliveries.remove(handle);
    }

    pub fn len(&self) -> usize {
        self.deliveries.len()
    }

    pub fn is_idle(&self) -> bool {
        self.shipment_deliveries == 0
    }

    pub fn events(&self) -> impl Iterator<Item = u32> {
        self.deliveries
            .iter()
            .filter_map(|(_, delivery)| delivery.notice.event_id())
    }
}
