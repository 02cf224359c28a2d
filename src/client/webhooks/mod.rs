//! The webhook receiver: it verifies a delivery, stores it and acknowledges it.

mod consumers;
mod inbox;

use super::{Port, Timer};
use crate::protocol::{Arena, Body, Call, ClientId, Handle, Notice, RequestId, Response};
use crate::random::{Purpose, Seed, Stream};
use crate::scenario::{Ack, Effect, Scenario, Webhooks};
use crate::time::Time;
use inbox::Inbox;

struct Write {
    notice: Notice,
    /// `None` if it has been acknowledged already.
    request_id: Option<RequestId>,
}

/// The state of reconciliation.
struct Rounds {
    /// The shipments that this round has yet to ask about.
    remaining: Vec<u32>,
    is_asking: bool,
    /// When the latest round began; never, once any part of it has failed.
    began: Time,
    /// When the latest round that went well began.
    checked: Time,
}

pub(super) struct Receiver<'a> {
    scenario: &'a Scenario,
    settings: &'a Webhooks,
    write_times: Stream,
    writes: Arena<Write>,
    inbox: Inbox<'a>,
    rounds: Option<Rounds>,
    last_event_at: Time,
}

impl<'a> Receiver<'a> {
    pub fn new(
        scenario: &'a Scenario,
        settings: &'a Webhooks,
        seed: Seed,
        port: &mut impl Port<'a>,
    ) -> Self {
        let rounds = settings
            .reconcile
            .as_ref()
            .filter(|_| settings.arrivals.is_some())
            .map(|reconcile| {
                port.wake(Time::at(reconcile.interval), Timer::Reconcile);
                Rounds {
                    remaining: Vec::new(),
                    is_asking: false,
                    began: Time::NEVER,
                    checked: Time::ZERO,
                }
            });
        let write_times = seed.stream(Purpose::StoreWrite, 0);
        Self {
            scenario,
            settings,
            write_times,
            writes: Arena::default(),
            inbox: Inbox::new(settings),
            rounds,
            last_event_at: Time::ZERO,
        }
    }

    fn is_store_down(&self, now: Time) -> bool {
        self.scenario
            .faults
            .values()
            .any(|fault| fault.effect == Effect::StoreDown && fault.covers(now))
    }

    pub fn handle_delivery(
        &mut self,
        request_id: RequestId,
        notice: Notice,
        is_authentic: bool,
        port: &mut impl Port<'a>,
    ) {
        if !is_authentic {
            return port.answer(request_id, Response::error(401));
        }
        if self
            .settings
            .receiver
            .concurrency
            .is_some_and(|most| self.writes.len() >= most as usize)
        {
            return port.answer(request_id, Response::error(503));
        }
        if self.settings.ack == Ack::BeforeStore {
            port.answer(request_id, Response::new(200, Body::Empty));
        }
        let write = self.writes.insert(Write {
            notice,
            request_id: (self.settings.ack == Ack::AfterStore).then_some(request_id),
        });
        port.wake(
            port.now()
                + self
                    .settings
                    .receiver
                    .write_time
                    .draw(&mut self.write_times),
            Timer::Written(write),
        );
    }

    /// Returns the poller whose job was announced, if that is what was stored.
    pub fn handle_written(&mut self, write: Handle, port: &mut impl Port<'a>) -> Option<ClientId> {
        let Write { notice, request_id } = self.writes.remove(write)?;
        let has_failed = self.is_store_down(port.now());
        match request_id {
            Some(request_id) => port.answer(
                request_id,
                if has_failed {
                    Response::error(503)
                } else {
                    Response::new(200, Body::Empty)
                },
            ),
            None if has_failed => port.ledger().acknowledged_and_not_stored(),
            None => {}
        }
        match notice {
            _ if has_failed => None,
            Notice::JobFinished { reference } => Some(reference),
            Notice::Shipment(event) => {
                self.last_event_at = port.now();
                self.inbox.store_delivered(event, port);
                None
            }
        }
    }

    pub fn handle_consumed(&mut self, port: &mut impl Port<'a>) {
        self.inbox.consumers.handle_done(port);
    }

    /// The first request of a round of reconciliation. No round starts during the last one, or
    /// while the store is down.
    pub fn start_round(&mut self, port: &mut impl Port<'a>) -> Option<Call> {
        let (now, interval) = (port.now(), self.settings.reconcile.as_ref()?.interval);
        port.wake(now + interval, Timer::Reconcile);
        let is_store_down = self.is_store_down(now);
        let rounds = self
            .rounds
            .as_mut()
            .filter(|rounds| !rounds.is_asking && !is_store_down)?;
        rounds.remaining = self.inbox.doubtful(Time::at(now.since_start() - interval));
        rounds.began = now;
        self.next_question()
    }

    /// Takes the last answer to one request, and returns the round's next. One at a time keeps
    /// the poll slow where no limiter does.
    pub fn handle_history(
        &mut self,
        response: Option<&Response>,
        port: &mut impl Port<'a>,
    ) -> Option<Call> {
        match response.map(|response| &response.body) {
            Some(Body::History(events)) if !self.is_store_down(port.now()) => {
                events
                    .iter()
                    .for_each(|event| self.inbox.store_fetched(*event, port));
            }
            _ => self.rounds.as_mut()?.began = Time::NEVER,
        }
        self.next_question()
    }

    fn next_question(&mut self) -> Option<Call> {
        let (rounds, batch_size) = (
            self.rounds.as_mut()?,
            self.settings.reconcile.as_ref()?.batch_size,
        );
        let batch = rounds
            .remaining
            .split_off(rounds.remaining.len().saturating_sub(batch_size as usize));
        rounds.is_asking = !batch.is_empty();
        if !rounds.is_asking && rounds.began < Time::NEVER {
            rounds.checked = rounds.began;
        }
        rounds.is_asking.then(|| Call::Shipments(batch.into()))
    }

    /// Reconciliation is done after a round so late that it passed over no shipment.
    pub fn is_idle(&self) -> bool {
        let is_reconciled = self
            .rounds
            .as_ref()
            .zip(self.settings.reconcile.as_ref())
            .is_none_or(|(rounds, settings)| {
                rounds.checked
                    >= self
                        .scenario
                        .arrivals_end()
                        .max(self.last_event_at + settings.interval)
            });
        self.len() == 0 && is_reconciled
    }

    pub fn len(&self) -> usize {
        self.writes.len() + self.inbox.consumers.len()
    }

    pub fn events_under_way(&self) -> impl Iterator<Item = u32> {
        self.writes
            .iter()
            .filter_map(|(_, write)| write.notice.event_id())
            .chain(self.inbox.consumers.waiting())
    }
}
