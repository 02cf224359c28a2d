//! Gives batches to workers, as far as the gate allows.

use std::cmp::Reverse;

use super::Pipeline;
use super::batch::{BatchKind, PendingBatch};
use crate::client::{Client, fixed_client_id};
use crate::ledger::{Reason, Sender};
use crate::protocol::{Batch, Call, Endpoint, IdempotencyKey};
use crate::scenario::{Cost, OnAmbiguous};
use crate::time::Time;
use crate::workload::Port;

impl Pipeline {
    /// Sends all that can go now, and returns when to try again.
    pub(crate) fn dispatch(&mut self, client: &mut Client, port: &mut impl Port) -> Time {
        if port.now() < self.gate_closed_until {
            return self.gate_closed_until;
        }
        let next_retry = self.dispatch_sleeping(client, port);
        // A batch that waits for room must not be overtaken by smaller ones for ever.
        if port.now() < self.gate_closed_until {
            return self.gate_closed_until;
        }
        let next_batch = self.dispatch_idle(client, port);
        next_retry.min(next_batch)
    }

    /// Sends the batches that their workers held through a backoff, or until a limiter had room.
    fn dispatch_sleeping(&mut self, client: &mut Client, port: &mut impl Port) -> Time {
        let now = port.now();
        let mut blocked = Vec::new();
        let next = loop {
            let Some(&(due, worker)) = self.sleeping.first() else {
                break Time::NEVER;
            };
            if due > now {
                break due;
            }
            let held = &mut self.workers[worker as usize];
            let cost = held
                .as_ref()
                .expect("a sleeping worker has a batch")
                .cost(&client.units, self.seed);
            if client.gate.never_fits(&cost)
                && let Some(batch) = held.take()
            {
                self.sleeping.pop_first();
                self.queue.release(&batch);
                self.give_up(batch, Reason::NeverFits, port);
                self.free_worker(worker, now);
                self.report_waiting(port);
                continue;
            }
            let ready = client.gate.ready_at(now, worker, &cost);
            if ready.shared > now {
                if ready.shared < Time::NEVER {
                    self.gate_closed_until = ready.shared;
                }
                break ready.shared;
            }
            self.sleeping.pop_first();
            if ready.own == Time::NEVER {
                blocked.push((due, worker));
            } else if ready.own > now {
                self.sleeping.insert((ready.own, worker));
            } else if let Some(batch) = held.take() {
                self.queue.release(&batch);
                self.send(worker, batch, client, port);
            }
        };
        self.sleeping.extend(blocked);
        next
    }

    fn dispatch_idle(&mut self, client: &mut Client, port: &mut impl Port) -> Time {
        let now = port.now();
        self.queue.end_delays(now);
        let mut next_held = Time::NEVER;
        // A worker whose own pacer waits for an answer must not hold up the others.
        let mut blocked = Vec::new();
        let next = loop {
            let Some(&Reverse((free_at, worker))) = self.idle.peek() else {
                break Time::NEVER;
            };
            let (due, endpoint, records) = self.queue.next_request(now);
            if due.max(free_at) > now {
                break due.max(free_at).min(self.queue.next_due);
            }
            // Its units are not known until the batch is made.
            let ready = client
                .gate
                .ready_at(now, worker, &Cost::new(endpoint, records));
            if ready.shared == Time::NEVER {
                break Time::NEVER;
            } else if ready.shared > now {
                // Until then, each arrival can skip this whole check.
                self.gate_closed_until = ready.shared;
                break if ready.own == Time::NEVER {
                    ready.shared
                } else {
                    ready.both()
                };
            }
            self.idle.pop();
            if ready.own == Time::NEVER {
                blocked.push(Reverse((free_at, worker)));
            } else if ready.own > now {
                self.idle.push(Reverse((ready.own, worker)));
            } else {
                match self.take_batch(client, port) {
                    Some(batch) if client.gate.counts_units() => {
                        self.hold_until(now, worker, batch);
                        next_held = self.dispatch_sleeping(client, port);
                    }
                    Some(batch) => self.send(worker, batch, client, port),
                    None => self.idle.push(Reverse((now, worker))),
                }
                self.report_waiting(port);
                if now < self.gate_closed_until {
                    break self.gate_closed_until;
                }
            }
        };
        for worker in blocked {
            self.idle.push(worker);
        }
        next.min(next_held)
    }

    /// The worker keeps the batch, and sends it once it is due and the gate has room.
    pub(super) fn hold_until(&mut self, due: Time, worker: u32, batch: PendingBatch) {
        self.queue.hold(&batch);
        self.workers[worker as usize] = Some(batch);
        self.sleeping.insert((due, worker));
    }

    /// Takes the next batch from the queue, less what has grown too old there. `None` if nothing of
    /// it is left to send.
    fn take_batch(&mut self, client: &Client, port: &mut impl Port) -> Option<PendingBatch> {
        let now = port.now();
        let too_old = Time::at(now.since_start() - client.policy.config.max_age);
        let mut expired = Vec::new();
        let mut batch = self.queue.take(now, too_old, &mut expired);
        if !expired.is_empty() {
            self.give_up(PendingBatch::loose(expired), Reason::TooOld, port);
        }
        if batch.key().is_some() && batch.attempts().any(|each| each.first_sent < too_old) {
            self.give_up(batch, Reason::TooOld, port);
            return None;
        }
        // A replayed dead letter can ask for a lookup that the service does not offer.
        if batch.is_lookup() && !client.policy.can_look_up(Endpoint::Records) {
            self.give_up(batch, Reason::NoLookup, port);
            return None;
        }
        if batch.records.is_empty() {
            return None;
        }
        let sends_keys = client.policy.config.on_ambiguous == OnAmbiguous::IdempotencyKey;
        if sends_keys && batch.kind == BatchKind::Loose {
            batch.kind = BatchKind::Frozen(IdempotencyKey(self.keys.insert(())));
        }
        Some(batch)
    }

    fn send(
        &mut self,
        worker: u32,
        mut batch: PendingBatch,
        client: &mut Client,
        port: &mut impl Port,
    ) {
        let now = port.now();
        client
            .gate
            .pass(now, worker, &batch.cost(&client.units, self.seed));
        self.passed_gate[worker as usize] = now;
        let records = batch.records.iter().map(|record| record.id).collect();
        let mut body = Box::new(Batch {
            records,
            payload_bytes: 0,
        });
        if !batch.is_lookup() {
            for record in &mut batch.records {
                record.attempts.add_send(now);
            }
            body.payload_bytes = self.queue.payload_of(&body.records);
            client.budget.sent(batch.attempts());
        }
        let key = batch.key();
        let call = match batch.kind {
            BatchKind::Lookup { .. } => Call::Lookup(body),
            _ => Call::Records { batch: body, key },
        };
        self.queue.hold(&batch);
        self.workers[worker as usize] = Some(batch);
        let sender = Sender::Worker {
            index: worker,
            generation: self.generation,
        };
        let api_key = fixed_client_id(worker % self.config.api_keys);
        client.send(sender, api_key, call, port);
    }
}
