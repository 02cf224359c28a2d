//! The provider's queue and its slots of service.

use std::collections::VecDeque;

use slab::Slab;

use super::Received;
use super::faults::Fate;
use crate::protocol::{Call, Endpoint, Request};
use crate::random::{Purpose, Seed, Stream};
use crate::scenario::{Distribution, Provider};
use crate::time::Duration;

pub(super) struct Work {
    pub received: Received,
    pub request: Request,
    pub group: Option<u8>,
    pub fate: Fate,
}

struct Cost {
    latency: Distribution<Duration>,
    per_record: Duration,
    /// One for each endpoint, so that more polls do not change how long a batch takes.
    stream: Stream,
}

pub(super) struct Service<'a> {
    settings: &'a Provider,
    costs: [Cost; Endpoint::ALL.len()],
    work: Slab<Work>,
    queue: VecDeque<u32>,
    slots: usize,
}

impl<'a> Service<'a> {
    pub fn new(settings: &'a Provider, seed: Seed) -> Self {
        let cost = |endpoint| {
            let (latency, per_record) = settings.cost(endpoint);
            Cost {
                latency,
                per_record,
                stream: seed.stream(Purpose::Service, endpoint as u64),
            }
        };
        let slots = settings
            .concurrency
            .map_or(usize::MAX, |slots| slots as usize);
        Self {
            settings,
            costs: Endpoint::ALL.map(cost),
            work: Slab::new(),
            queue: VecDeque::new(),
            slots,
        }
    }

    /// Requests queued or in service.
    pub fn len(&self) -> usize {
        self.work.len()
    }

    #[inline]
    fn in_service(&self) -> usize {
        self.work.len() - self.queue.len()
    }

    #[inline]
    pub fn is_full(&self, is_stalled: bool) -> bool {
        self.settings.queue.is_some_and(|most| {
            self.queue.len() >= most as usize && (is_stalled || self.in_service() >= self.slots)
        })
    }

    #[inline(always)]
    pub fn admit(&mut self, work: Work) {
        self.queue.push_back(self.work.insert(work) as u32);
    }

    #[inline]
    pub fn can_start(&self) -> bool {
        !self.queue.is_empty() && self.in_service() < self.slots
    }

    /// Starts the request at the head of the queue, and returns its slot and service time.
    #[inline(always)]
    pub fn start(&mut self, is_unchanged: impl FnOnce(&Work) -> bool) -> (u32, Duration) {
        let slot = self.queue.pop_front().expect("`can_start` was asked first");
        let slowdown = self.settings.slowdown * self.in_service() as u64;
        let work = &self.work[slot as usize];
        let cost = &mut self.costs[work.received.endpoint as usize];
        let items = match &work.request.call {
            Call::Records { batch, .. } | Call::Lookup(batch) => batch.records.len(),
            Call::Shipments(shipments) => shipments.len(),
            _ => 0,
        };
        let latency = self
            .settings
            .not_modified_latency
            .as_ref()
            .filter(|_| is_unchanged(work))
            .unwrap_or(&cost.latency);
        (
            slot,
            latency.draw(&mut cost.stream) + cost.per_record * items as u64 + slowdown,
        )
    }

    #[inline]
    pub fn get(&self, slot: u32) -> &Work {
        &self.work[slot as usize]
    }

    #[inline(always)]
    pub fn finish(&mut self, slot: u32) -> Work {
        self.work.remove(slot as usize)
    }
}
