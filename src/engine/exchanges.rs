//! The requests that await an outcome, and their timeouts.

use std::collections::VecDeque;

use crate::ledger::Sender;
use crate::protocol::{Arena, Endpoint, Handle, Ticket};
use crate::time::{Duration, Time};

#[derive(Clone, Copy, Debug)]
pub(super) enum Origin {
    /// `number` counts the run's requests from 1.
    Client {
        sender: Sender,
        endpoint: Endpoint,
        number: u64,
    },
    Webhook(Handle),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Direction {
    ToProvider,
    ToReceiver,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Exchange {
    pub origin: Origin,
    pub sent: Time,
}

impl Exchange {
    #[inline]
    pub fn sender(&self) -> Option<Sender> {
        if let Origin::Client { sender, .. } = self.origin { Some(sender) } else { None }
    }

    #[inline]
    pub fn direction(&self) -> Direction {
        match self.origin {
            Origin::Client { .. } => Direction::ToProvider,
            Origin::Webhook(_) => Direction::ToReceiver,
        }
    }
}

/// Requests that share a timeout expire in the order sent, so one timer serves them all.
struct Deadlines {
    timeout: Duration,
    /// Settled requests are dropped from it lazily.
    sent: VecDeque<Ticket>,
    has_timer: bool,
}

pub(super) struct Exchanges {
    open: Arena<Exchange>,
    deadlines: [Deadlines; 2],
}

impl Exchanges {
    pub fn new(to_provider: Duration, to_receiver: Duration) -> Self {
        let deadlines = [to_provider, to_receiver].map(|timeout| Deadlines {
            timeout,
            sent: VecDeque::new(),
            has_timer: false,
        });
        Self { open: Arena::default(), deadlines }
    }

    /// Also returns when to call [`Self::poll_expired`], unless a call is already due.
    #[inline]
    pub fn open(&mut self, exchange: Exchange) -> (Ticket, Option<Time>) {
        let ticket = Ticket(self.open.insert(exchange));
        let deadlines = &mut self.deadlines[exchange.direction() as usize];
        if deadlines.sent.len() > 4 * self.open.len() + 256 {
            deadlines.sent.retain(|ticket| self.open.get(ticket.0).is_some());
        }
        deadlines.sent.push_back(ticket);
        (
            ticket,
            (!std::mem::replace(&mut deadlines.has_timer, true))
                .then(|| exchange.sent + deadlines.timeout),
        )
    }

    #[inline]
    pub fn get(&self, ticket: Ticket) -> Option<&Exchange> {
        self.open.get(ticket.0)
    }

    #[inline]
    pub fn close(&mut self, ticket: Ticket) -> Option<Exchange> {
        self.open.remove(ticket.0)
    }

    #[inline]
    pub fn deadline(&self, exchange: &Exchange) -> Time {
        exchange.sent + self.deadlines[exchange.direction() as usize].timeout
    }

    /// A request whose time is up or, if there is none, when to ask again.
    pub fn poll_expired(
        &mut self,
        direction: Direction,
        now: Time,
    ) -> Result<Ticket, Option<Time>> {
        let deadlines = &mut self.deadlines[direction as usize];
        while let Some(ticket) = deadlines.sent.front().copied() {
            let deadline =
                self.open.get(ticket.0).map(|exchange| exchange.sent + deadlines.timeout);
            if deadline.is_some_and(|deadline| deadline > now) {
                return Err(deadline);
            }
            deadlines.sent.pop_front();
            if deadline.is_some() {
                return Ok(ticket);
            }
        }
        deadlines.has_timer = false;
        Err(None)
    }
}
