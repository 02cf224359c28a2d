//! Works off the stored events at its own rate, and derives each shipment's state.

use std::collections::VecDeque;

use super::{Timer, set_timer};
use crate::protocol::{ByResource, Event};
use crate::scenario::{Order, Webhooks};
use crate::time::Duration;
use crate::workload::Port;

pub(super) struct Consumers {
    order: Order,
    writes_per_event: u32,
    /// `None` if they keep up with anything.
    time_per_event: Option<Duration>,
    /// The first is being worked on.
    queue: VecDeque<Event>,
    /// The sequence number of the event that set each shipment's state.
    current: ByResource<u32>,
}

impl Consumers {
    pub(super) fn new(config: &Webhooks, counts: &[u32]) -> Self {
        Self {
            order: config.order,
            writes_per_event: config.consumers.writes_per_event,
            time_per_event: time_per_event(config),
            queue: VecDeque::new(),
            current: ByResource::new(counts.iter().copied()),
        }
    }

    pub(super) fn set_rate(&mut self, config: &Webhooks) {
        self.time_per_event = time_per_event(config);
    }

    pub(super) fn enqueue(&mut self, event: Event, port: &mut impl Port) {
        let Some(time) = self.time_per_event else {
            self.apply(&event, port);
            return;
        };
        if self.queue.is_empty() {
            set_timer(port, port.now() + time, Timer::Consumed);
        }
        self.queue.push_back(event);
        port.ledger().events_waiting(self.queue.len() as u64);
    }

    pub(super) fn handle_done(&mut self, port: &mut impl Port) {
        if let Some(event) = self.queue.pop_front() {
            self.apply(&event, port);
        }
        port.ledger().events_waiting(self.queue.len() as u64);
        if let Some(time) = self.time_per_event
            && !self.queue.is_empty()
        {
            set_timer(port, port.now() + time, Timer::Consumed);
        }
    }

    fn apply(&mut self, event: &Event, port: &mut impl Port) {
        let current = self.current.entry(event.shipment);
        let sets_state = self.order == Order::Arrival || event.sequence > *current;
        if sets_state {
            *current = event.sequence;
        }
        port.ledger()
            .event_applied(event, sets_state, self.writes_per_event);
    }

    pub(super) fn len(&self) -> usize {
        self.queue.len()
    }

    pub(super) fn waiting(&self) -> impl Iterator<Item = u32> {
        self.queue.iter().map(|event| event.id)
    }
}

fn time_per_event(config: &Webhooks) -> Option<Duration> {
    let time = || Duration::from_secs_f64(1.0 / config.consumers.events_per_second());
    config.consumers.rate.is_some().then(time)
}
