//! Works off the stored events at its own rate, and derives each shipment's state.

use std::collections::VecDeque;

use crate::client::{Port, Timer};
use crate::protocol::Event;
use crate::scenario::{Order, Webhooks};
use crate::time::Duration;

pub(super) struct Consumers<'a> {
    settings: &'a Webhooks,
    /// `None` if they keep up with anything.
    time_per_event: Option<Duration>,
    /// The first is being worked on.
    queue: VecDeque<Event>,
    /// The sequence number of the event that set each shipment's state.
    current: Vec<u32>,
}

impl<'a> Consumers<'a> {
    pub fn new(settings: &'a Webhooks) -> Self {
        let time_per_event = settings
            .consumers
            .rate
            .map(|_| Duration::from_secs_f64(1.0 / settings.consumers.events_per_second()));
        Self {
            settings,
            time_per_event,
            queue: VecDeque::new(),
            current: vec![0; settings.shipments.unwrap_or(0) as usize],
        }
    }

    pub fn enqueue(&mut self, event: Event, port: &mut impl Port<'a>) {
        let Some(time) = self.time_per_event else {
            return self.apply(&event, port);
        };
        if self.queue.is_empty() {
            port.wake(port.now() + time, Timer::Consumed);
        }
        self.queue.push_back(event);
        port.ledger().events_waiting(self.queue.len() as u64);
    }

    pub fn handle_done(&mut self, port: &mut impl Port<'a>) {
        if let Some(event) = self.queue.pop_front() {
            self.apply(&event, port);
        }
        port.ledger().events_waiting(self.queue.len() as u64);
        if let Some(time) = self.time_per_event.filter(|_| !self.queue.is_empty()) {
            port.wake(port.now() + time, Timer::Consumed);
        }
    }

    fn apply(&mut self, event: &Event, port: &mut impl Port<'a>) {
        let current = &mut self.current[event.shipment as usize];
        let sets_state = self.settings.order == Order::Arrival || event.sequence > *current;
        if sets_state {
            *current = event.sequence;
        }
        port.ledger()
            .event_applied(event, sets_state, self.settings.consumers.writes_per_event);
    }

    pub fn len(&self) -> usize {
        self.queue.len()
    }

    pub fn waiting(&self) -> impl Iterator<Item = u32> {
        self.queue.iter().map(|event| event.id)
    }
}
