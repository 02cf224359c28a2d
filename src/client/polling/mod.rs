//! The fleet of pollers.

mod poller;
mod roster;

use super::failure::Rules;
use super::{Port, Reply, Timer};
use crate::protocol::{Arena, ClientId};
use crate::random::{Purpose, Seed, Stream};
use crate::scenario::{Polling, Scenario};
use poller::{Context, Poller};
use roster::Roster;

pub(super) struct Pollers<'a> {
    shared: Shared<'a>,
    roster: Roster<'a>,
    /// The group of the poller whose start is awaited.
    arriving: Option<u8>,
    all: Arena<Poller>,
}

/// What every poller goes by.
struct Shared<'a> {
    fleets: Vec<&'a Polling>,
    rules: Rules<'a>,
    seed: Seed,
    backoffs: Stream,
    first_tenant_slot: u32,
    first_poller_slot: u32,
    is_spinning: bool,
}

impl<'a> Pollers<'a> {
    pub fn new(
        scenario: &'a Scenario,
        polling: &'a Polling,
        rules: Rules<'a>,
        seed: Seed,
        port: &mut impl Port<'a>,
    ) -> Self {
        let roster = Roster::new(scenario, polling, seed);
        let first_tenant_slot = scenario.ingest.as_ref().map_or(1, |ingest| ingest.api_keys);
        let shared = Shared {
            fleets: scenario.fleets(),
            rules,
            seed,
            backoffs: seed.named("polling").stream(Purpose::Backoff, 0),
            first_tenant_slot,
            first_poller_slot: first_tenant_slot + roster.tenants,
            is_spinning: false,
        };
        let mut pollers = Self {
            shared,
            roster,
            arriving: None,
            all: Arena::default(),
        };
        pollers.await_arrival(port);
        pollers
    }

    fn await_arrival(&mut self, port: &mut impl Port<'a>) {
        self.arriving = self.roster.next_start().map(|(at, group)| {
            port.wake(at, Timer::PollerArrives);
            group
        });
    }

    pub fn handle_arrival(&mut self, port: &mut impl Port<'a>) {
        let Some(group) = self.arriving else { return };
        let tenant = self.roster.next_tenant(group);
        let id = ClientId(self.all.insert(Poller::new(port.now(), group, tenant)));
        port.ledger().poller_started(id, group, tenant);
        self.handle_wake(id, port);
        self.await_arrival(port);
    }

    #[inline]
    pub fn handle_wake(&mut self, id: ClientId, port: &mut impl Port<'a>) {
        self.drive(id, port, |poller, context| poller.handle_wake(context));
    }

    #[inline]
    pub fn handle_reply(&mut self, id: ClientId, reply: &Reply<'_>, port: &mut impl Port<'a>) {
        self.drive(id, port, |poller, context| {
            poller.handle_reply(reply, context)
        });
    }

    pub fn handle_announcement(&mut self, id: ClientId, port: &mut impl Port<'a>) {
        self.drive(id, port, |poller, context| {
            poller.handle_announcement(context)
        });
    }

    #[inline(always)]
    fn drive<P: Port<'a>>(
        &mut self,
        id: ClientId,
        port: &mut P,
        act: impl FnOnce(&mut Poller, &mut Context<'_, 'a, P>) -> poller::Progress,
    ) {
        let Some(poller) = self.all.get_mut(id.0) else {
            return;
        };
        let habits = self.shared.fleets[usize::from(poller.group)];
        if let Err(end) = act(
            poller,
            &mut Context {
                id,
                now: port.now(),
                habits,
                shared: &mut self.shared,
                port,
            },
        ) {
            port.ledger().poller_ended(id, poller.started, end);
            self.all.remove(id.0);
        }
    }

    #[inline]
    pub fn prefetch(&self, id: ClientId) {
        self.all.prefetch(id.0);
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    #[inline]
    pub fn is_idle(&self) -> bool {
        self.all.is_empty() && self.arriving.is_none()
    }

    pub fn runaway(&self) -> Option<&'static str> {
        self.shared.is_spinning.then_some(
            "a poller is spinning at over 5,000 requests a second; raise `polling.interval`, `polling.min_wait`, `retry.base` or the provider's latency",
        )
    }
}
