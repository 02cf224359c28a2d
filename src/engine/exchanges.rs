//! The requests that await an outcome, and their timeouts.

use crate::ledger::Sender;
use crate::protocol::{Arena, Endpoint, Handle, RequestId};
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
        if let Origin::Client { sender, .. } = self.origin {
            Some(sender)
        } else {
            None
        }
    }

    #[inline]
    pub fn direction(&self) -> Direction {
        match self.origin {
            Origin::Client { .. } => Direction::ToProvider,
            Origin::Webhook(_) => Direction::ToReceiver,
        }
    }
}

/// Few requests live to half their timeout. A sweep that often finds those and gives them timers,
/// so the rest cost nothing.
struct Deadlines {
    timeout: Duration,
    /// Whether a sweep is due.
    is_swept: bool,
}

impl Deadlines {
    fn between_sweeps(&self) -> Duration {
        Duration::from_nanos(self.timeout.as_nanos() / 2)
    }
}

pub(super) struct Exchanges {
    open: Arena<Exchange>,
    deadlines: [Deadlines; 2],
}

impl Exchanges {
    pub fn new(to_provider: Duration, to_receiver: Duration) -> Self {
        let deadlines = [to_provider, to_receiver].map(|timeout| Deadlines {
            timeout,
            is_swept: false,
        });
        Self {
            open: Arena::default(),
            deadlines,
        }
    }

    /// Also returns when to call [`Self::sweep`], unless a call is already due.
    #[inline(always)]
    pub fn open(&mut self, exchange: Exchange) -> (RequestId, Option<Time>) {
        let deadlines = &mut self.deadlines[exchange.direction() as usize];
        let sweep = (!std::mem::replace(&mut deadlines.is_swept, true))
            .then(|| exchange.sent + deadlines.between_sweeps());
        (RequestId(self.open.insert(exchange)), sweep)
    }

    #[inline]
    pub fn get(&self, request_id: RequestId) -> Option<&Exchange> {
        self.open.get(request_id.0)
    }

    #[inline]
    pub fn close(&mut self, request_id: RequestId) -> Option<Exchange> {
        self.open.remove(request_id.0)
    }

    #[inline]
    pub fn deadline(&self, exchange: &Exchange) -> Time {
        exchange.sent + self.deadlines[exchange.direction() as usize].timeout
    }

    /// The requests that time out by the next sweep, in the order sent, and when that sweep is.
    pub fn sweep(
        &mut self,
        direction: Direction,
        now: Time,
    ) -> (Vec<(Time, RequestId)>, Option<Time>) {
        let next = now + self.deadlines[direction as usize].between_sweeps();
        let (mut expiring, mut has_others) = (Vec::new(), false);
        for (handle, exchange) in self
            .open
            .iter()
            .filter(|(_, exchange)| exchange.direction() == direction)
        {
            match self.deadline(exchange) {
                deadline if deadline <= next => expiring.push((deadline, RequestId(handle))),
                _ => has_others = true,
            }
        }
        expiring.sort_by_key(|(deadline, request_id)| (*deadline, request_id.0.serial));
        self.deadlines[direction as usize].is_swept = has_others;
        (expiring, has_others.then_some(next))
    }
}
