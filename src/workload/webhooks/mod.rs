//! The webhook receiver: it verifies a delivery, stores it and acknowledges it.

mod consumers;
mod inbox;

use std::ops::Range;

use super::{Port, Workload, polling, watch};
use crate::client::Client;
use crate::ledger::Held;
use crate::ledger::Setup;
use crate::protocol::{Arena, Body, Event, Handle, Notice, RequestId, Response, RetryAfter};
use crate::random::{Purpose, Stream};
use crate::scenario::{Ack, Scenario, Webhooks};
use crate::time::Time;
use inbox::Inbox;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Timer {
    /// A write to the store has ended.
    Written(Handle),
    /// The consumers have finished an event.
    Consumed,
}

fn set_timer(port: &mut impl Port, at: Time, timer: Timer) {
    port.set_timer(at, super::Timer::Webhooks(timer));
}

struct Write {
    notice: Notice,
    /// `None` if the delivery has been acknowledged already.
    request_id: Option<RequestId>,
}

pub(super) struct Receiver {
    config: Webhooks,
    store_outages: Vec<Range<Time>>,
    write_times: Stream,
    writes: Arena<Write>,
    inbox: Inbox,
    /// Whether a watcher fetches what webhooks miss.
    is_reconciled: bool,
}

impl Receiver {
    /// `None` if no webhooks come: the scenario has none, or its provider is a real service.
    pub(super) fn new(setup: Setup<'_>) -> Option<Self> {
        let Setup { scenario, seed, .. } = setup;
        if !setup.sides.has_provider() {
            return None;
        }
        let config = scenario.webhooks.as_ref()?;
        let counts = scenario
            .shipment_events()
            .map(|(_, resources)| resources.counts());
        Some(Self {
            config: config.clone(),
            store_outages: scenario.store_outages(),
            write_times: seed.stream(Purpose::StoreWrite, 0),
            writes: Arena::default(),
            inbox: Inbox::new(config, &counts.unwrap_or_default()),
            is_reconciled: scenario.polled_resources().is_some(),
        })
    }

    fn refusal(&self, status: u16) -> Response {
        let retry_after = self
            .config
            .receiver
            .retry_after
            .map(|wait| RetryAfter::of(wait).in_whole_seconds());
        Response {
            retry_after,
            ..Response::error(status)
        }
    }

    fn is_store_down(&self, now: Time) -> bool {
        self.store_outages.iter().any(|down| down.contains(&now))
    }

    pub(super) fn handle_delivery(
        &mut self,
        request_id: RequestId,
        notice: Notice,
        is_authentic: bool,
        port: &mut impl Port,
    ) {
        let receiver = &self.config.receiver;
        let max_writes = receiver.concurrency.map_or(usize::MAX, |max| max as usize);
        if !is_authentic || self.writes.len() >= max_writes {
            let answer = if is_authentic {
                self.refusal(503)
            } else {
                Response::error(401)
            };
            port.answer(request_id, answer);
            return;
        }
        let mut write = Write {
            notice,
            request_id: Some(request_id),
        };
        if self.config.ack == Ack::BeforeStore {
            port.answer(request_id, Response::new(200, Body::Empty));
            write.request_id = None;
        }
        let written_at = port.now() + receiver.write_time.draw(&mut self.write_times);
        let timer = Timer::Written(self.writes.insert(write));
        set_timer(port, written_at, timer);
    }

    fn handle_written(&mut self, write: Handle, port: &mut impl Port) {
        let Some(write) = self.writes.remove(write) else {
            return;
        };
        let now = port.now();
        if self.is_store_down(now) {
            match write.request_id {
                Some(request_id) => port.answer(
                    request_id,
                    self.refusal(self.config.receiver.down_status as u16),
                ),
                None => port.ledger().acknowledged_and_not_stored(),
            }
            return;
        }
        if let Some(request_id) = write.request_id {
            port.answer(request_id, Response::new(200, Body::Empty));
        }
        match write.notice {
            Notice::JobFinished { reference } => {
                let timer = polling::Timer::Announce(reference);
                port.set_timer(now, super::Timer::Polling(timer));
            }
            Notice::Shipment(event) => {
                let (has_gap, has_ended) = self.inbox.store_delivered(event, port);
                if self.is_reconciled {
                    let timer = watch::Timer::Pushed {
                        resource: event.shipment,
                        has_gap,
                        has_ended,
                    };
                    port.set_timer(now, super::Timer::Watch(timer));
                }
            }
        }
    }

    /// Takes the events that reconciliation fetched.
    pub(super) fn store_fetched(&mut self, events: &[Event], port: &mut impl Port) {
        if !self.is_store_down(port.now()) {
            for event in events {
                self.inbox.store_fetched(*event, port);
            }
        }
    }

    /// How many events wait for the store or the consumers.
    fn waiting(&self) -> usize {
        self.writes.len() + self.inbox.consumers.len()
    }

    pub(super) fn held(&self) -> Held {
        Held::new(
            self.waiting(),
            "events are waiting for the store or the consumers",
        )
    }

    pub(super) fn events_under_way(&self) -> impl Iterator<Item = u32> {
        let writes = self.writes.iter();
        let being_written = writes.filter_map(|(_, write)| write.notice.event_id());
        being_written.chain(self.inbox.consumers.waiting())
    }
}

impl Workload for Receiver {
    type Timer = Timer;

    fn handle_timer(&mut self, timer: Timer, _: &mut Client, port: &mut impl Port) {
        match timer {
            Timer::Written(write) => self.handle_written(write, port),
            Timer::Consumed => self.inbox.consumers.handle_done(port),
        }
    }

    fn reconfigure(&mut self, settings: &Scenario, _: &Client, _: &mut impl Port) {
        if let Some(config) = &settings.webhooks {
            self.config = config.clone();
            self.inbox.consumers.set_rate(config);
        }
    }

    fn is_idle(&self) -> bool {
        self.waiting() == 0
    }
}
