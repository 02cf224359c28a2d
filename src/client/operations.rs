//! Single calls that the client sees through by itself, retries included.

use std::collections::VecDeque;
use std::iter::once;

use super::{Attempts, Client, Operation, Port, Reply, Timer, fixed_client_id};
use crate::ledger::{Action, Sender};
use crate::protocol::{Arena, Call, Handle, Request, Response};
use crate::random::{Purpose, Seed, Stream};
use crate::time::Time;

/// Where each worker has a limiter of its own, these calls use the first one's.
const WORKER: u32 = 0;

/// The workload that is told when a call is finished.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Owner {
    Background,
    Reconciliation,
}

/// A call that will not be sent again.
pub(crate) struct Finished<'r> {
    pub owner: Owner,
    /// `None` if it was given up.
    pub response: Option<&'r Response>,
}

struct PendingCall {
    owner: Owner,
    call: Call,
    passes_gate: bool,
    attempts: Attempts,
}

pub(super) struct Operations {
    pending: Arena<PendingCall>,
    at_gate: VecDeque<Handle>,
    backoff_draws: Stream,
}

impl Operations {
    pub(super) fn new(seed: Seed) -> Self {
        Self {
            pending: Arena::default(),
            at_gate: VecDeque::new(),
            backoff_draws: seed.background().stream(Purpose::Backoff, 0),
        }
    }
}

impl Client {
    /// Sends a call that changes nothing at the provider, and retries it by the policy. Its owner
    /// gets one [`Finished`] in the end.
    pub(crate) fn submit(
        &mut self,
        owner: Owner,
        call: Call,
        passes_gate: bool,
        port: &mut impl Port,
    ) {
        let pending = PendingCall {
            owner,
            call,
            passes_gate,
            attempts: Attempts::NONE,
        };
        let handle = self.operations.pending.insert(pending);
        self.queue_or_send(handle, port);
    }

    /// How many submitted calls are not finished.
    pub(crate) fn pending_calls(&self) -> usize {
        self.operations.pending.len()
    }

    pub(super) fn queue_or_send(&mut self, handle: Handle, port: &mut impl Port) {
        if self
            .operations
            .pending
            .get(handle)
            .is_some_and(|pending| pending.passes_gate)
        {
            self.operations.at_gate.push_back(handle);
        } else {
            self.send_pending(handle, port);
        }
    }

    /// Sends the calls that the gate lets through, and returns when to try again.
    #[inline]
    pub(crate) fn dispatch(&mut self, port: &mut impl Port) -> Time {
        let now = port.now();
        while let Some(&handle) = self.operations.at_gate.front() {
            let ready = self.gate.ready_at(now, WORKER, 0).both();
            if ready > now {
                return ready;
            }
            self.gate.pass(now, WORKER, 0);
            self.operations.at_gate.pop_front();
            self.send_pending(handle, port);
        }
        Time::NEVER
    }

    fn send_pending(&mut self, handle: Handle, port: &mut impl Port) {
        let Some(pending) = self.operations.pending.get_mut(handle) else {
            return;
        };
        pending.attempts.add_send(port.now());
        self.budget.sent(once(pending.attempts));
        let request = Request {
            client: fixed_client_id(0),
            call: pending.call.clone(),
        };
        self.send(Sender::Operation(handle), request, port);
    }

    /// Takes the reply to a submitted call. `None` if the call will be sent again.
    pub(crate) fn handle_reply<'r>(
        &mut self,
        handle: Handle,
        reply: &Reply<'r>,
        port: &mut impl Port,
    ) -> Option<Finished<'r>> {
        let response = reply.response().filter(|response| response.is_success());
        let pending = self.operations.pending.get(handle)?;
        if response.is_some() {
            self.budget.succeeded(once(pending.attempts));
            if pending.passes_gate {
                self.gate.ended(WORKER, response, None, port);
            }
        } else if self.retries(handle, reply, port) {
            return None;
        }
        let owner = self.operations.pending.remove(handle)?.owner;
        Some(Finished { owner, response })
    }

    fn retries(&mut self, handle: Handle, reply: &Reply<'_>, port: &mut impl Port) -> bool {
        let Some(pending) = self.operations.pending.get(handle) else {
            return false;
        };
        let now = port.now();
        let mut attempts = pending.attempts;
        let worker = pending.passes_gate.then_some(WORKER);
        let failure = self.classifier.classify(reply, false, now);
        port.ledger().request_failed(failure.class);
        if let Some(worker) = worker {
            self.gate
                .ended(worker, reply.response(), Some(failure.class), port);
        }
        let draw = self.operations.backoff_draws.uniform();
        let operation = Operation::on(reply.endpoint);
        let next = self.handle_failure(worker, operation, &failure, &mut attempts, || draw, port);
        if let Some(worker) = worker {
            self.slow_down(worker, next.scope_pause, port);
        }
        port.ledger()
            .decided(next.row(&failure, attempts.count, now));
        match next.action {
            Action::Stop | Action::Review => return false,
            Action::Pause => attempts.take_back_send(next.wait),
            Action::Retry | Action::LookUp => {}
        }
        if let Some(pending) = self.operations.pending.get_mut(handle) {
            pending.attempts = attempts;
        }
        port.wake_client(now + next.wait, Timer::Retry(handle));
        true
    }
}
