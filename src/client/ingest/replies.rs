//! What an answer, or its absence, means for the records that a worker sent.

use std::cmp::Reverse;

use super::Pipeline;
use super::record::{Parcel, Purpose, Record};
use crate::client::failure::Failure;
use crate::client::gate::Gate;
use crate::client::{Port, Reply};
use crate::ledger::Reason;
use crate::protocol::{Body, RecordId, Verdict};
use crate::scenario::Class;
use crate::time::Time;

impl<'a> Pipeline<'a> {
    pub fn handle_reply(
        &mut self,
        worker: u32,
        life: u32,
        reply: &Reply<'_>,
        gate: &mut Gate<'a>,
        port: &mut impl Port<'a>,
    ) {
        // The worker that sent a request before a crash is gone.
        let Some(parcel) = self.workers[worker as usize].take_if(|_| life == self.life) else {
            return;
        };
        let now = port.now();
        self.queue.release(&parcel);
        self.idle.push(Reverse((now, worker)));
        self.shut_until = Time::ZERO;
        let success = reply.response().filter(|response| response.is_success());
        let (failures, class) = match (parcel.purpose, success.map(|response| &response.body)) {
            (Purpose::LookUp { .. }, Some(Body::Stored(stored))) => {
                (looked_up(parcel, stored, reply, port), None)
            }
            (Purpose::Send | Purpose::SendFrozen(_), Some(_)) if !self.settings.check_results => {
                self.retire(parcel)
                    .iter()
                    .for_each(|record| confirm(record, port));
                (Vec::new(), None)
            }
            (Purpose::Send | Purpose::SendFrozen(_), Some(Body::Verdicts(verdicts))) => {
                (self.judged(parcel, verdicts, reply, port), None)
            }
            (purpose, _) => {
                let failure =
                    self.rules
                        .classify(reply, matches!(purpose, Purpose::SendFrozen(_)), now);
                port.ledger().request_failed(failure.class);
                (vec![(failure, parcel)], Some(failure.class))
            }
        };
        gate.ended(worker, reply.response(), class, port);
        for (failure, parcel) in failures {
            self.recover(parcel, &failure, worker, gate, port);
        }
        self.report_waiting(port);
    }

    /// Confirms what was taken, and returns the rest by the way in which it failed.
    fn judged(
        &mut self,
        parcel: Parcel,
        verdicts: &[(RecordId, Verdict)],
        reply: &Reply<'_>,
        port: &mut impl Port<'a>,
    ) -> Vec<(Failure, Parcel)> {
        let mut failures: Vec<(Failure, Parcel)> = Vec::new();
        for (position, record) in self.retire(parcel).into_iter().enumerate() {
            let verdict = verdicts
                .get(position)
                .filter(|(id, _)| *id == record.id)
                .map_or(Verdict::Unknown, |(_, verdict)| *verdict);
            let Some(failure) = self.rules.classify_record(reply, verdict, port.now()) else {
                confirm(&record, port);
                continue;
            };
            if let Some((_, alike)) = failures
                .iter_mut()
                .find(|(seen, _)| seen.reason == failure.reason)
            {
                alike.records.push(record);
            } else {
                port.ledger().request_failed(failure.class);
                failures.push((
                    failure,
                    Parcel {
                        purpose: Purpose::Send,
                        records: vec![record],
                    },
                ));
            }
        }
        failures
    }

    /// Opens a parcel that will not be sent again as it is, which frees its key.
    pub(super) fn retire(&mut self, parcel: Parcel) -> Vec<Record> {
        if let Purpose::SendFrozen(key) = parcel.purpose {
            self.keys.remove(key.0);
        }
        parcel.records
    }
}

fn looked_up<'a>(
    mut parcel: Parcel,
    stored: &[RecordId],
    reply: &Reply<'_>,
    port: &mut impl Port<'a>,
) -> Vec<(Failure, Parcel)> {
    let mut stored = stored.to_vec();
    stored.sort_unstable();
    for record in parcel
        .records
        .extract_if(.., |record| stored.binary_search(&record.id).is_ok())
    {
        confirm(&record, port);
    }
    let status = reply.response().map(|response| response.status);
    let missing = Failure {
        status,
        request: Some(reply.number),
        ..Failure::unprompted(Class::Transient, Reason::NotStored)
    };
    if parcel.records.is_empty() {
        Vec::new()
    } else {
        vec![(
            missing,
            Parcel {
                purpose: Purpose::Send,
                ..parcel
            },
        )]
    }
}

#[inline]
fn confirm<'a>(record: &Record, port: &mut impl Port<'a>) {
    if !record.is_repeat {
        port.ledger().record_confirmed(record.id, record.arrived);
    }
}
