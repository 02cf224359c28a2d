//! Single requests that share the account with ingest: background traffic and reconciliation.

use std::collections::VecDeque;

use super::failure::Rules;
use super::gate::Gate;
use super::{Port, Reply, Timer, backoff, fixed_client};
use crate::ledger::{Action, Decision, Sender};
use crate::protocol::{Arena, Call, Handle, Request, Response};
use crate::random::{Purpose, Seed, Stream};
use crate::scenario::{ArrivalTimes, Class, Scenario};
use crate::time::{Duration, Time};

/// Where limiters belong to workers, errands share the first one's.
const WORKER: u32 = 0;

struct Errand {
    call: Call,
    passes_gate: bool,
    attempts: u32,
    first_sent: Time,
    last_backoff: Duration,
}

pub(super) struct Errands<'a> {
    rules: Rules<'a>,
    stream: Stream,
    /// Each kind of background traffic, and whether it passes the gate.
    sources: Vec<(ArrivalTimes<'a>, bool)>,
    sources_open: usize,
    open: Arena<Errand>,
    at_gate: VecDeque<Handle>,
}

impl<'a> Errands<'a> {
    pub fn new(
        scenario: &'a Scenario,
        rules: Rules<'a>,
        seed: Seed,
        port: &mut impl Port<'a>,
    ) -> Self {
        let seed = seed.named("errands");
        let sources = scenario.background.iter().map(|(name, traffic)| {
            (
                traffic
                    .arrivals
                    .times(seed.named(name).stream(Purpose::Arrivals, 0)),
                !traffic.bypass_limiter,
            )
        });
        let mut errands = Self {
            rules,
            stream: seed.stream(Purpose::Backoff, 0),
            sources: sources.collect(),
            sources_open: scenario.background.len(),
            open: Arena::default(),
            at_gate: VecDeque::new(),
        };
        (0..errands.sources.len()).for_each(|source| errands.await_arrival(source, port));
        errands
    }

    fn await_arrival(&mut self, source: usize, port: &mut impl Port<'a>) {
        match self.sources[source].0.next() {
            Some(at) => port.wake(
                at,
                Timer::BackgroundArrives {
                    source: source as u32,
                },
            ),
            None => self.sources_open -= 1,
        }
    }

    pub fn handle_arrival(&mut self, source: usize, port: &mut impl Port<'a>) {
        port.ledger().background_arrived();
        self.add(Call::Background, self.sources[source].1, port);
        self.await_arrival(source, port);
    }

    pub fn add(&mut self, call: Call, passes_gate: bool, port: &mut impl Port<'a>) {
        let errand = self.open.insert(Errand {
            call,
            passes_gate,
            attempts: 0,
            first_sent: Time::NEVER,
            last_backoff: Duration::ZERO,
        });
        self.handle_wake(errand, port);
    }

    pub fn handle_wake(&mut self, errand: Handle, port: &mut impl Port<'a>) {
        if self
            .open
            .get(errand)
            .is_some_and(|errand| errand.passes_gate)
        {
            self.at_gate.push_back(errand)
        } else {
            self.send(errand, port)
        }
    }

    /// Returns when to try again.
    #[inline]
    pub fn dispatch(&mut self, gate: &mut Gate<'a>, port: &mut impl Port<'a>) -> Time {
        while let Some(errand) = self.at_gate.front().copied() {
            let ready = gate.ready_at(port.now(), WORKER, 0);
            if ready.shared.max(ready.own) > port.now() {
                return ready.shared.max(ready.own);
            }
            gate.pass(port.now(), WORKER, 0);
            self.at_gate.pop_front();
            self.send(errand, port);
        }
        Time::NEVER
    }

    fn send(&mut self, handle: Handle, port: &mut impl Port<'a>) {
        let Some(errand) = self.open.get_mut(handle) else {
            return;
        };
        errand.attempts += 1;
        errand.first_sent = errand.first_sent.min(port.now());
        port.send(
            Sender::Errand(handle),
            Request {
                client: fixed_client(0),
                call: errand.call.clone(),
            },
        );
    }

    /// Returns whether the errand is over, done or given up.
    pub fn handle_reply(
        &mut self,
        handle: Handle,
        reply: &Reply<'_>,
        gate: &mut Gate<'a>,
        port: &mut impl Port<'a>,
    ) -> bool {
        let Some(errand) = self.open.get_mut(handle) else {
            return false;
        };
        let now = port.now();
        let failure = (!reply.response().is_some_and(Response::is_success))
            .then(|| self.rules.classify(reply, false, now));
        if errand.passes_gate {
            gate.ended(
                WORKER,
                reply.response(),
                failure.map(|failure| failure.class),
                port,
            );
        }
        if let Some(failure) = failure {
            port.ledger().request_failed(failure.class);
            let wait = backoff::wait(
                &self.rules.retry.backoff(),
                errand.attempts,
                &mut errand.last_backoff,
                failure.hint,
                self.stream.uniform(),
            );
            if errand.passes_gate {
                gate.slow_down(WORKER, &failure, wait, port);
            }
            let (action, reason) = match (
                failure.class,
                self.rules
                    .spent(&failure, errand.attempts, errand.first_sent, now + wait),
            ) {
                (Class::Permanent | Class::Authentication, _) => (Action::Stop, failure.reason),
                (Class::Review, _) => (Action::Review, failure.reason),
                (_, Some(spent)) => (Action::Review, spent),
                (_, None) => (Action::Retry, failure.reason),
            };
            let decision = failure.decision(now, errand.attempts, action, reason);
            if action == Action::Retry {
                port.ledger().decided(&Decision { wait, ..decision });
                port.wake(now + wait, Timer::Errand(handle));
                return false;
            }
            port.ledger().decided(&decision);
        }
        self.open.remove(handle);
        true
    }

    pub fn len(&self) -> usize {
        self.open.len()
    }

    pub fn is_idle(&self) -> bool {
        self.sources_open == 0 && self.open.is_empty()
    }
}
