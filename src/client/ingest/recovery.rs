//! What becomes of records that failed: a retry, a lookup, a pause, a stop or a dead letter.

use std::cmp::Reverse;

use super::Pipeline;
use super::record::{Parcel, Purpose, Record};
use crate::client::failure::Failure;
use crate::client::gate::Gate;
use crate::client::{Port, backoff};
use crate::ledger::{Action, Decision, Reason};
use crate::scenario::{Budget, Class, OnAmbiguous};
use crate::time::{Duration, Time};

/// In millionths of a retry, so that ten first attempts at 0.1 earn exactly one.
pub(super) struct RetryBudget {
    level: u64,
    capacity: u64,
    earned: u64,
}

impl RetryBudget {
    const ONE: u64 = 1_000_000;

    pub fn new(settings: &Budget) -> Self {
        let capacity = u64::from(settings.capacity) * Self::ONE;
        Self {
            level: capacity,
            capacity,
            earned: (settings.ratio * Self::ONE as f64).round() as u64,
        }
    }

    pub fn earn(&mut self) {
        self.level = self.capacity.min(self.level + self.earned);
    }

    fn spend(&mut self, retries: usize) -> bool {
        self.level
            .checked_sub(retries as u64 * Self::ONE)
            .map(|left| self.level = left)
            .is_some()
    }
}

impl<'a> Pipeline<'a> {
    pub(super) fn recover(
        &mut self,
        mut parcel: Parcel,
        failure: &Failure,
        worker: u32,
        gate: &mut Gate<'a>,
        port: &mut impl Port<'a>,
    ) {
        let now = port.now();
        let is_lookup = matches!(parcel.purpose, Purpose::LookUp { .. });
        match (failure.class, self.rules.retry.on_ambiguous) {
            (Class::Permanent, _) if !is_lookup => {
                log(
                    &parcel.records,
                    failure,
                    Action::Stop,
                    failure.reason,
                    Duration::ZERO,
                    port,
                );
                for record in self
                    .retire(parcel)
                    .iter()
                    .filter(|record| !record.is_repeat)
                {
                    port.ledger()
                        .record_rejected(record.id, record.arrived, failure.reason);
                }
            }
            (Class::Permanent | Class::Review, _) => {
                self.dead_letter(parcel, failure, failure.reason, port)
            }
            (Class::Authentication | Class::Quota, _) => {
                let pause = self.rules.pause(failure);
                log(
                    &parcel.records,
                    failure,
                    Action::Pause,
                    failure.reason,
                    pause,
                    port,
                );
                let cause = if failure.class == Class::Quota {
                    Reason::QuotaExhausted
                } else {
                    Reason::Authentication
                };
                gate.halt(now + pause, cause, port);
                // Nothing is wrong with the records, so the send is not held against them.
                for record in parcel.records.iter_mut().filter(|_| !is_lookup) {
                    record.attempts -= 1;
                    record.first_sent = if record.attempts == 0 {
                        Time::NEVER
                    } else {
                        record.first_sent + pause
                    };
                }
                self.queue.park(now, parcel);
            }
            (Class::Indeterminate, OnAmbiguous::Review) if !is_lookup => {
                self.dead_letter(
                    Parcel {
                        purpose: Purpose::LookUp { failures: 0 },
                        ..parcel
                    },
                    failure,
                    failure.reason,
                    port,
                );
            }
            // Records that an answer left out have lost their key, so only a lookup is safe for them.
            (Class::Indeterminate, OnAmbiguous::Reconcile | OnAmbiguous::IdempotencyKey)
                if parcel.purpose == Purpose::Send =>
            {
                log(
                    &parcel.records,
                    failure,
                    Action::LookUp,
                    failure.reason,
                    Duration::ZERO,
                    port,
                );
                gate.slow_down(worker, failure, Duration::ZERO, port);
                self.queue.park(
                    now,
                    Parcel {
                        purpose: Purpose::LookUp { failures: 0 },
                        ..parcel
                    },
                );
            }
            _ => {
                let shortest = self.back_off(parcel, failure, port);
                gate.slow_down(worker, failure, shortest, port);
            }
        }
    }

    /// Parks what may be retried and dead-letters the rest. Returns the shortest wait.
    fn back_off(
        &mut self,
        parcel: Parcel,
        failure: &Failure,
        port: &mut impl Port<'a>,
    ) -> Duration {
        // One draw for the batch: records that failed together can then go again together.
        let draw = self.backoffs.uniform();
        // A budget that covers part of a batch is spent record by record.
        let shares_fate = self.budget.is_none();
        let history = |record: &Record| (record.attempts, record.first_sent, record.last_backoff);
        let alike = parcel
            .records
            .chunk_by(|a, b| shares_fate && history(a) == history(b));
        if parcel.purpose != Purpose::Send || alike.clone().nth(1).is_none() {
            return self.retry_together(parcel, failure, draw, port);
        }
        let parts = alike.map(|records| Parcel {
            purpose: Purpose::Send,
            records: records.to_vec(),
        });
        parts
            .map(|part| self.retry_together(part, failure, draw, port))
            .min()
            .unwrap_or_default()
    }

    fn retry_together(
        &mut self,
        mut parcel: Parcel,
        failure: &Failure,
        draw: f64,
        port: &mut impl Port<'a>,
    ) -> Duration {
        let now = port.now();
        let attempts = parcel
            .records
            .iter()
            .map(|record| record.attempts)
            .max()
            .unwrap_or(0);
        let first_sent = parcel
            .records
            .iter()
            .map(|record| record.first_sent)
            .min()
            .unwrap_or(now);
        // A lookup is not an attempt, and costs no budget: only age bounds it.
        let (retry, attempts) = match &mut parcel.purpose {
            Purpose::LookUp { failures } => {
                *failures = failures.saturating_add(1);
                (*failures, 0)
            }
            _ => (attempts, attempts),
        };
        let mut last = parcel
            .records
            .first()
            .map_or(Duration::ZERO, |record| record.last_backoff);
        let wait = backoff::wait(
            &self.rules.retry.backoff(),
            retry,
            &mut last,
            failure.hint,
            draw,
        );
        let retries = parcel.records_written() as usize;
        let spent = (self
            .rules
            .spent(failure, attempts, first_sent.min(now), now + wait))
        .or_else(|| {
            self.budget
                .as_mut()
                .is_some_and(|budget| !budget.spend(retries))
                .then_some(Reason::BudgetSpent)
        });
        if let Some(reason) = spent {
            self.dead_letter(parcel, failure, reason, port);
        } else {
            log(
                &parcel.records,
                failure,
                Action::Retry,
                failure.reason,
                wait,
                port,
            );
            parcel
                .records
                .iter_mut()
                .for_each(|record| record.last_backoff = last);
            self.queue.park(now + wait, parcel);
        }
        wait
    }

    /// A parcel keeps its purpose, so that a replay of a write that may have landed is as careful as a retry.
    pub(super) fn dead_letter(
        &mut self,
        parcel: Parcel,
        failure: &Failure,
        reason: Reason,
        port: &mut impl Port<'a>,
    ) {
        log(
            &parcel.records,
            failure,
            Action::Review,
            reason,
            Duration::ZERO,
            port,
        );
        for record in parcel.records.iter().filter(|record| !record.is_repeat) {
            port.ledger()
                .record_dead_lettered(record.id, record.arrived, reason, failure.status);
        }
        match &mut self.dead_letters {
            Some(kept) => kept.push(parcel),
            None => drop(self.retire(parcel)),
        }
    }

    pub fn handle_replay(&mut self, port: &mut impl Port<'a>) {
        let now = port.now();
        for mut parcel in self.dead_letters.take().unwrap_or_default() {
            for record in &mut parcel.records {
                *record = Record::fresh(record.id, record.arrived, record.is_repeat);
                if let Purpose::LookUp { failures } = &mut parcel.purpose {
                    (*failures, record.first_sent) = (0, now);
                }
                if !record.is_repeat {
                    port.ledger().record_replayed(record.id);
                }
            }
            self.queue.park(now, parcel);
        }
        self.report_waiting(port);
    }

    /// `fault` is the crash's position among the scenario's faults.
    pub fn handle_crash(&mut self, fault: usize, gate: &mut Gate<'a>, port: &mut impl Port<'a>) {
        let now = port.now();
        self.life += 1;
        gate.halt(self.scenario.faults[fault].until, Reason::WorkerCrash, port);
        let mut forgotten = Vec::new();
        for worker in 0..self.settings.workers {
            let Some(parcel) = self.workers[worker as usize].take() else {
                continue;
            };
            self.queue.release(&parcel);
            self.idle.push(Reverse((now, worker)));
            gate.ended(worker, None, None, port);
            if self.settings.durable {
                self.recover(
                    parcel,
                    &Failure::unprompted(Class::Indeterminate, Reason::WorkerCrash),
                    worker,
                    gate,
                    port,
                );
            } else {
                forgotten.push(parcel);
            }
        }
        if !self.settings.durable {
            let mut forget = |record: Record| {
                if !record.is_repeat {
                    port.ledger().record_forgotten(record.id, record.arrived);
                }
            };
            forgotten.extend(self.queue.clear(&mut forget));
            forgotten
                .into_iter()
                .flat_map(|parcel| self.retire(parcel))
                .for_each(forget);
        }
        self.shut_until = Time::ZERO;
        self.report_waiting(port);
    }
}

fn log<'a>(
    records: &[Record],
    failure: &Failure,
    action: Action,
    reason: Reason,
    wait: Duration,
    port: &mut impl Port<'a>,
) {
    let now = port.now();
    for record in records {
        port.ledger().decided(&Decision {
            record: Some(record.id),
            wait,
            ..failure.decision(now, record.attempts, action, reason)
        });
    }
}
