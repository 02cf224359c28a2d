//! What ingest and errands must pass before sending: limiters, pauses, pacing and the circuit breaker.

use super::Port;
use super::failure::Failure;
use super::throttle::Throttle;
use crate::ledger::Reason;
use crate::limiter::{Limiter, Policy};
use crate::protocol::Response;
use crate::scenario::{Breaker, Class, Counts, Scenario};
use crate::time::{Duration, Time};

struct Limit {
    policy: Policy,
    counts: Counts,
    /// One for all, or one for each worker.
    limiters: Vec<Limiter>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Circuit {
    Closed { failures: u32 },
    Open { until: Time },
    Probing,
}

/// When a worker may send, as far as what it shares and what it has to itself allow.
pub(super) struct Readiness {
    pub shared: Time,
    pub own: Time,
}

pub(super) struct Gate<'a> {
    limits: Vec<Limit>,
    /// One for all, or one for each worker.
    throttles: Vec<Throttle>,
    pauses_on_throttle: bool,
    /// A stop for everyone, whatever the limiter's scope.
    halted_until: Time,
    breaker: Option<&'a Breaker>,
    circuit: Circuit,
}

/// The worker's own, or the one that all share.
#[inline]
fn of_worker<T>(items: &mut [T], worker: u32) -> &mut T {
    let index = if items.len() > 1 { worker as usize } else { 0 };
    &mut items[index]
}

impl<'a> Gate<'a> {
    pub fn new(scenario: &'a Scenario) -> Self {
        let ingest = scenario.ingest.clone().unwrap_or_default();
        let scopes = if ingest.throttles_by_worker() {
            ingest.workers as usize
        } else {
            1
        };
        let limits = ingest.all_limiters().map(|(_, limit)| {
            let policy = limit.policy(ingest.batch_size);
            Limit {
                policy,
                counts: limit.counts,
                limiters: vec![Limiter::new(&policy); limit.copies(&ingest) as usize],
            }
        });
        Self {
            limits: limits.collect(),
            throttles: vec![Throttle::new(ingest.pacing); scopes],
            pauses_on_throttle: ingest.pause_on_throttle,
            halted_until: Time::ZERO,
            breaker: scenario.retry.breaker.as_ref(),
            circuit: Circuit::Closed { failures: 0 },
        }
    }

    /// A time of never means that an answer is awaited.
    #[inline]
    pub fn ready_at(&mut self, now: Time, worker: u32, records: u64) -> Readiness {
        let circuit = match self.circuit {
            Circuit::Closed { .. } => now,
            Circuit::Open { until } => until,
            Circuit::Probing => Time::NEVER,
        };
        let mut ready = Readiness {
            shared: self.halted_until.max(circuit),
            own: now,
        };
        let mut wait_for = |is_own: bool, at: Time| {
            let part = if is_own {
                &mut ready.own
            } else {
                &mut ready.shared
            };
            *part = at.max(*part);
        };
        wait_for(
            self.throttles.len() > 1,
            of_worker(&mut self.throttles, worker).ready_at(),
        );
        for Limit {
            policy,
            counts,
            limiters,
        } in &mut self.limits
        {
            wait_for(
                limiters.len() > 1,
                of_worker(limiters, worker).ready_at(policy, now, counts.cost(records)),
            );
        }
        ready
    }

    #[inline]
    pub fn pass(&mut self, now: Time, worker: u32, records: u64) {
        for Limit {
            policy,
            counts,
            limiters,
        } in self
            .limits
            .iter_mut()
            .filter(|limit| limit.counts.cost(records) > 0)
        {
            of_worker(limiters, worker).take(policy, now, counts.cost(records));
        }
        of_worker(&mut self.throttles, worker).sent(now);
        if let Circuit::Open { .. } = self.circuit {
            self.circuit = Circuit::Probing;
        }
    }

    /// A request that passed has ended, in a failure of this class or in success.
    #[inline]
    pub fn ended(
        &mut self,
        worker: u32,
        response: Option<&Response>,
        class: Option<Class>,
        port: &mut impl Port<'a>,
    ) {
        let now = port.now();
        of_worker(&mut self.throttles, worker).ended(
            now,
            response,
            class == Some(Class::Throttled),
        );
        let Some(breaker) = self.breaker else { return };
        let has_failed = matches!(class, Some(Class::Transient | Class::Indeterminate));
        self.circuit = match self.circuit {
            // Stragglers from before it opened say nothing of the provider now.
            open @ Circuit::Open { .. } => open,
            _ if !has_failed => Circuit::Closed { failures: 0 },
            Circuit::Closed { failures } if failures + 1 < breaker.failures => Circuit::Closed {
                failures: failures + 1,
            },
            Circuit::Closed { .. } | Circuit::Probing => {
                port.ledger()
                    .dispatch_paused(Reason::BreakerOpen, now + breaker.open_for);
                Circuit::Open {
                    until: now + breaker.open_for,
                }
            }
        };
    }

    /// Slows the worker's whole scope for a Retry-After or, if throttled without one, for `backoff`.
    pub fn slow_down(
        &mut self,
        worker: u32,
        failure: &Failure,
        backoff: Duration,
        port: &mut impl Port<'a>,
    ) {
        let pause = failure
            .hint
            .or((failure.class == Class::Throttled).then_some(backoff));
        if let Some(pause) =
            pause.filter(|_| self.pauses_on_throttle && failure.veto != Some(Reason::HintTooLong))
        {
            let until = port.now() + pause;
            of_worker(&mut self.throttles, worker).pause(until);
            port.ledger().dispatch_paused(Reason::Throttled, until);
        }
    }

    pub fn halt(&mut self, until: Time, reason: Reason, port: &mut impl Port<'a>) {
        self.halted_until = self.halted_until.max(until);
        port.ledger().dispatch_paused(reason, until);
    }
}
