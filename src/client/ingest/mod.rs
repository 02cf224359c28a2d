//! The ingest pipeline: records arrive, wait, and go out in batches on a pool of workers.

mod lane;
mod queue;
mod record;
mod recovery;
mod replies;
mod turns;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::failure::{Failure, Rules};
use super::gate::Gate;
use super::{Port, Timer, fixed_client};
use crate::ledger::{Reason, Sender};
use crate::protocol::{Arena, Batch, Call, Endpoint, IdempotencyKey, RecordId, Request};
use crate::random::{self, Seed, Stream};
use crate::scenario::{ArrivalTimes, Class, Effect, Ingest, OnAmbiguous, Scenario};
use crate::time::Time;
use queue::Queue;
use record::{Parcel, Purpose};
use recovery::RetryBudget;

/// Four gigabytes' worth.
const MAX_QUEUE_ENTRIES: usize = 250_000_000;

struct Source<'a> {
    /// `None` once arrivals are over.
    arrivals: Option<ArrivalTimes<'a>>,
    next_id: RecordId,
}

pub(super) struct Pipeline<'a> {
    scenario: &'a Scenario,
    settings: &'a Ingest,
    rules: Rules<'a>,
    seed: Seed,
    backoffs: Stream,
    sources: Vec<Source<'a>>,
    queue: Queue<'a>,
    /// What each worker has in flight.
    workers: Vec<Option<Parcel>>,
    /// By when each may next send, so that they take turns.
    idle: BinaryHeap<Reverse<(Time, u32)>>,
    /// Until then the gate is shut for all, unless an answer comes.
    shut_until: Time,
    life: u32,
    keys: Arena<()>,
    budget: Option<RetryBudget>,
    /// Kept only until their replay.
    dead_letters: Option<Vec<Parcel>>,
}

impl<'a> Pipeline<'a> {
    pub fn new(
        scenario: &'a Scenario,
        settings: &'a Ingest,
        rules: Rules<'a>,
        seed: Seed,
        port: &mut impl Port<'a>,
    ) -> Self {
        let ingest_seed = seed.named("ingest");
        let mut pipeline = Self {
            scenario,
            settings,
            seed,
            backoffs: ingest_seed.stream(random::Purpose::Backoff, 0),
            sources: Vec::new(),
            queue: Queue::new(settings, seed),
            workers: (0..settings.workers).map(|_| None).collect(),
            idle: (0..settings.workers)
                .map(|worker| Reverse((Time::ZERO, worker)))
                .collect(),
            shut_until: Time::ZERO,
            life: 0,
            keys: Arena::default(),
            budget: rules.retry.budget.as_ref().map(RetryBudget::new),
            dead_letters: settings.replay_at.map(|_| Vec::new()),
            rules,
        };
        for (position, fault) in (0..)
            .zip(scenario.faults.values())
            .filter(|(_, fault)| fault.effect == Effect::WorkerCrash)
        {
            port.wake(fault.from, Timer::Crash { fault: position });
        }
        settings
            .replay_at
            .into_iter()
            .for_each(|at| port.wake(Time::at(at), Timer::Replay));
        for (lane, (backlog, arrivals)) in settings.lanes().into_iter().enumerate() {
            let arrivals = arrivals.map(|arrivals| {
                arrivals.times(ingest_seed.stream(random::Purpose::Arrivals, lane as u64))
            });
            pipeline.sources.push(Source {
                arrivals,
                next_id: RecordId::first_of(lane),
            });
            (0..backlog).for_each(|_| pipeline.accept(lane, port));
            pipeline
                .next_arrival(lane)
                .into_iter()
                .for_each(|at| port.wake(at, Timer::RecordArrives { lane: lane as u8 }));
        }
        pipeline.report_waiting(port);
        pipeline
    }

    #[inline]
    fn report_waiting(&self, port: &mut impl Port<'a>) {
        let is_saturated = self.idle.is_empty() || self.queue.has_full_request();
        port.ledger()
            .records_waiting(self.queue.levels(), is_saturated);
    }

    /// Adds records to the live lane, apart from its arrivals.
    pub fn offer(&mut self, records: u64, port: &mut impl Port<'a>) {
        for _ in 0..records {
            self.accept(0, port);
        }
        self.report_waiting(port);
    }

    #[inline(always)]
    fn next_arrival(&mut self, lane: usize) -> Option<Time> {
        let source = &mut self.sources[lane];
        let next = source.arrivals.as_mut()?.next();
        if next.is_none() {
            source.arrivals = None;
        }
        next
    }

    /// Takes the arrivals that follow as well, for as long as they would only lengthen the queue.
    #[inline]
    pub fn handle_arrival(&mut self, lane: usize, port: &mut impl Port<'a>) {
        const MAX_AT_A_TIME: u32 = 256;
        // The ledger hears of the first and the last, so they must share a bin of the series.
        let end_of_second = port.now().end_of_second();
        // The first record in the queue starts the wait for a flush, which `dispatch` times.
        let until = if self.queue.eligible() == 0 {
            Time::ZERO
        } else {
            end_of_second.min(port.quiet_until())
        };
        let could_send = port.now() >= self.shut_until && !self.idle.is_empty();
        self.accept(lane, port);
        self.report_waiting(port);
        let (mut next, mut taken) = (self.next_arrival(lane), 0);
        while let Some(at) = next.filter(|at| *at < until && taken < MAX_AT_A_TIME) {
            if could_send && self.queue.is_full() {
                break;
            }
            port.skip_to(at);
            self.accept(lane, port);
            (next, taken) = (self.next_arrival(lane), taken + 1);
        }
        if taken > 0 {
            self.report_waiting(port);
        }
        next.into_iter()
            .for_each(|at| port.wake(at, Timer::RecordArrives { lane: lane as u8 }));
    }

    #[inline(always)]
    fn accept(&mut self, lane: usize, port: &mut impl Port<'a>) {
        let (now, record) = (port.now(), self.sources[lane].next_id);
        self.sources[lane].next_id = record.later(1);
        port.ledger().record_arrived(record);
        let is_stopped =
            self.settings.validate && self.scenario.provider.records.is_invalid(self.seed, record);
        if is_stopped {
            port.ledger().record_filtered();
            port.ledger()
                .record_rejected(record, now, Reason::InvalidRecord);
        } else {
            self.queue.push_fresh(record, now, false);
        }
        let repeats = self.settings.repeats;
        if repeats.get() > 0.0
            && self
                .seed
                .stream(random::Purpose::RecordRepeat, record.0.into())
                .happens(repeats)
        {
            if is_stopped || self.settings.deduplicate {
                port.ledger().record_filtered()
            } else {
                self.queue.push_fresh(record, now, true)
            }
        }
    }

    /// Sends all that can go, and returns when to try again.
    #[inline]
    pub fn dispatch(&mut self, gate: &mut Gate<'a>, port: &mut impl Port<'a>) -> Time {
        let now = port.now();
        if now < self.shut_until {
            return self.shut_until;
        }
        self.queue.unpark(now);
        while let Some(Reverse((free_at, worker))) = self.idle.peek().copied() {
            let (due, records) = self.queue.next_request(now);
            if due.max(free_at) > now {
                return due.max(free_at).min(self.queue.next_unpark);
            }
            let ready = gate.ready_at(now, worker, records);
            if ready.shared > now || ready.own == Time::NEVER {
                self.shut_until = if ready.shared.max(ready.own) < Time::NEVER {
                    ready.shared
                } else {
                    now
                };
                return ready.shared.max(ready.own);
            }
            self.idle.pop();
            if ready.own > now {
                self.idle.push(Reverse((ready.own, worker)));
            } else {
                self.send(worker, gate, port);
                self.report_waiting(port);
            }
        }
        Time::NEVER
    }

    fn send(&mut self, worker: u32, gate: &mut Gate<'a>, port: &mut impl Port<'a>) {
        let now = port.now();
        let stale = Time::at(now.since_start() - self.rules.retry.max_age);
        let mut expired = Parcel {
            purpose: Purpose::Send,
            records: Vec::new(),
        };
        let mut parcel = self.queue.take(now, stale, &mut expired.records);
        if matches!(parcel.purpose, Purpose::SendFrozen(_))
            && parcel
                .records
                .iter()
                .any(|record| record.first_sent < stale)
        {
            std::mem::swap(&mut parcel, &mut expired);
        }
        if !expired.records.is_empty() {
            self.dead_letter(
                expired,
                &Failure::unprompted(Class::Review, Reason::TooOld),
                Reason::TooOld,
                port,
            );
        }
        if matches!(parcel.purpose, Purpose::LookUp { .. })
            && !self.rules.can_look_up(Endpoint::Records)
        {
            let doubtful = Parcel {
                records: std::mem::take(&mut parcel.records),
                ..parcel
            };
            self.dead_letter(
                doubtful,
                &Failure::unprompted(Class::Review, Reason::NoLookup),
                Reason::NoLookup,
                port,
            );
        }
        if parcel.records.is_empty() {
            return self.idle.push(Reverse((now, worker)));
        }
        if parcel.purpose == Purpose::Send
            && self.rules.retry.on_ambiguous == OnAmbiguous::IdempotencyKey
        {
            parcel.purpose = Purpose::SendFrozen(IdempotencyKey(self.keys.insert(())));
        }
        gate.pass(now, worker, parcel.records_written());
        let mut batch = Box::new(Batch {
            records: parcel.records.iter().map(|record| record.id).collect(),
            payload_bytes: 0,
        });
        let call = if let Purpose::LookUp { .. } = parcel.purpose {
            Call::Lookup(batch)
        } else {
            for record in &mut parcel.records {
                self.budget
                    .iter_mut()
                    .filter(|_| record.attempts == 0)
                    .for_each(RetryBudget::earn);
                (record.attempts, record.first_sent) =
                    (record.attempts + 1, record.first_sent.min(now));
                batch.payload_bytes += self.queue.size_of(record.id);
            }
            Call::Records {
                batch,
                key: if let Purpose::SendFrozen(key) = parcel.purpose {
                    Some(key)
                } else {
                    None
                },
            }
        };
        self.queue.hold(&parcel);
        self.workers[worker as usize] = Some(parcel);
        port.send(
            Sender::Worker {
                index: worker,
                life: self.life,
            },
            Request {
                client: fixed_client(worker % self.settings.api_keys),
                call,
            },
        );
    }

    #[inline]
    pub fn is_idle(&self) -> bool {
        self.sources.iter().all(|source| source.arrivals.is_none())
            && self.idle.len() == self.workers.len()
            && self.queue.is_empty()
            && self.dead_letters.as_ref().is_none_or(Vec::is_empty)
    }

    pub fn runaway(&self) -> Option<&'static str> {
        (self.queue.entries() > MAX_QUEUE_ENTRIES).then_some(
            "over 250 million records are waiting; shorten the run or raise its capacity",
        )
    }
}
