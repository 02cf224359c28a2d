//! What the machines act through: timers, outgoing messages, network delay and the ledger.

use std::collections::VecDeque;

use slab::Slab;

use super::agenda::Agenda;
use super::exchanges::{Direction, Exchange, Exchanges, Origin};
use super::world::Message;
use crate::ledger::{Ledger, Sender, Sides};
use crate::protocol::wire::Sizes;
use crate::protocol::{Handle, Outcome, Request, RequestId, Response};
use crate::random::{Purpose, Seed, Stream};
use crate::scenario::{Distribution, Scenario};
use crate::time::{Duration, Time};
use crate::{client, provider};

#[derive(Clone, Copy, Debug)]
pub(super) enum Event {
    Client(client::Timer),
    Provider(provider::Timer),
    Sweep(Direction),
    Timeout(RequestId),
    Arrived(u32),
    End,
}

/// Something on the network, next to the clients: the one place where delay is applied.
pub(super) enum Transit {
    Outgoing(Message),
    Request(RequestId, Request),
    Outcome(RequestId, Outcome),
}

pub(super) struct Hub<'a> {
    pub ledger: Ledger<'a>,
    pub agenda: Agenda<Event>,
    pub exchanges: Exchanges,
    pub outgoing: VecDeque<Message>,
    pub in_transit: Slab<Transit>,
    pub sizes: Sizes,
    pub sides: Sides,
    /// How far the engine lets time go for now.
    pub may_run_until: Time,
    delay: Option<(Distribution<Duration>, Stream)>,
    requests: u64,
}

impl<'a> Hub<'a> {
    pub fn new(scenario: &Scenario, seed: Seed, sides: Sides, ledger: Ledger<'a>) -> Self {
        let webhook_timeout = scenario
            .webhooks
            .as_ref()
            .map_or(Duration::MAX, |webhooks| webhooks.timeout);
        let delay =
            Some(scenario.network.delay).filter(|delay| sides == Sides::Both && !delay.is_zero());
        Self {
            ledger,
            agenda: Agenda::new(),
            exchanges: Exchanges::new(scenario.retry.timeout, webhook_timeout),
            outgoing: VecDeque::new(),
            in_transit: Slab::new(),
            sizes: Sizes::new(scenario.format()),
            sides,
            may_run_until: Time::ZERO,
            delay: delay.map(|delay| (delay, seed.stream(Purpose::Network, 0))),
            requests: 0,
        }
    }

    #[inline]
    pub fn has_delay(&self) -> bool {
        self.delay.is_some()
    }

    pub fn carry(&mut self, transit: Transit) {
        let delay = self
            .delay
            .as_mut()
            .map_or(Duration::ZERO, |(delay, stream)| delay.draw(stream));
        self.agenda.insert(
            self.ledger.now() + delay,
            Event::Arrived(self.in_transit.insert(transit) as u32),
        );
    }

    #[inline(always)]
    fn leave_clients(&mut self, message: Message) {
        if self.has_delay() {
            self.carry(Transit::Outgoing(message))
        } else {
            self.outgoing.push_back(message)
        }
    }

    #[inline(always)]
    fn open(&mut self, origin: Origin) -> RequestId {
        let exchange = Exchange {
            origin,
            sent: self.ledger.now(),
        };
        let (request_id, timer) = self.exchanges.open(exchange);
        if let Some(at) = timer {
            self.agenda.insert(at, Event::Sweep(exchange.direction()));
        }
        request_id
    }
}

impl<'a> client::Port<'a> for Hub<'a> {
    #[inline]
    fn now(&self) -> Time {
        self.ledger.now()
    }

    #[inline(always)]
    fn wake(&mut self, at: Time, timer: client::Timer) {
        self.agenda.insert(at, Event::Client(timer));
    }

    #[inline]
    fn quiet_until(&self) -> Time {
        if self.outgoing.is_empty() {
            self.may_run_until.min(self.agenda.earliest())
        } else {
            Time::ZERO
        }
    }

    #[inline]
    fn skip_to(&mut self, at: Time) {
        self.ledger.advance(at);
    }

    #[inline(always)]
    fn send(&mut self, sender: Sender, request: Request) {
        let Some(endpoint) = request.call.endpoint() else {
            return;
        };
        self.ledger.request_sent(
            Some(sender),
            endpoint,
            &request.call,
            self.sizes.format.request_bytes(&request),
        );
        self.requests += 1;
        let request_id = self.open(Origin::Client {
            sender,
            endpoint,
            number: self.requests,
        });
        let poller = if let Sender::Poller(poller) = sender {
            Some(poller)
        } else {
            None
        };
        self.leave_clients(Message::Request {
            request_id,
            poller,
            request,
        });
    }

    fn answer(&mut self, request_id: RequestId, response: Response) {
        self.leave_clients(Message::Answer(request_id, response));
    }

    #[inline]
    fn ledger(&mut self) -> &mut Ledger<'a> {
        &mut self.ledger
    }
}

impl<'a> provider::Port<'a> for Hub<'a> {
    #[inline]
    fn now(&self) -> Time {
        self.ledger.now()
    }

    #[inline(always)]
    fn wake(&mut self, at: Time, timer: provider::Timer) {
        self.agenda.insert(at, Event::Provider(timer));
    }

    #[inline(always)]
    fn answer(&mut self, call: provider::Received, response: Response) {
        if !self.sides.has_clients() {
            let bytes = self.sizes.of_response(&response);
            self.ledger.request_ended(
                None,
                call.endpoint,
                call.at,
                &Outcome::Answer(response.clone()),
                bytes,
            );
        }
        self.outgoing
            .push_back(Message::Answer(call.request_id, response));
    }

    fn withhold(&mut self, request_id: RequestId, response: Response) {
        self.outgoing
            .push_back(Message::Unsent(request_id, response));
    }

    fn reset(&mut self, request_id: RequestId) {
        self.outgoing.push_back(Message::Reset(request_id));
    }

    fn deliver(&mut self, delivery: Handle, request: Request) {
        let request_id = self.open(Origin::Webhook(delivery));
        self.outgoing.push_back(Message::Request {
            request_id,
            poller: None,
            request,
        });
    }

    #[inline]
    fn ledger(&mut self) -> &mut Ledger<'a> {
        &mut self.ledger
    }
}
