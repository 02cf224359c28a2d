//! What clients have been told of each record, and what they sent all the same.

use super::Book;
use crate::metrics::{Measures, Metric, Value};
use crate::protocol::{Batch, Body, ClientId, IdSet, IdempotencyKey, RecordId, Slots, Verdict};

#[derive(Default)]
pub(super) struct Records {
    sent: IdSet,
    stored: IdSet,
    confirmed: IdSet,
    refused: IdSet,
    /// Whether a key's answer has been given before, so that another is a replay.
    answered_keys: Slots<bool>,
    distinct: u64,
    sends: u64,
    accepted: u64,
    rejected: u64,
}

impl Records {
    pub fn forget(&mut self, record: RecordId) {
        for set in [
            &mut self.sent,
            &mut self.stored,
            &mut self.confirmed,
            &mut self.refused,
        ] {
            set.remove(record.0);
        }
    }

    pub fn handle_batch(&mut self, client: ClientId, batch: &Batch, book: &mut Book) {
        let among = |set: &IdSet| {
            batch
                .records
                .iter()
                .filter(|record| set.contains(record.0))
                .count() as u64
        };
        book.add(client, Metric::RecordsResentInvalid, among(&self.refused));
        book.add(
            client,
            Metric::RecordsResentAccepted,
            among(&self.confirmed),
        );
        self.sends += batch.records.len() as u64;
        self.distinct += batch
            .records
            .iter()
            .filter(|record| self.sent.insert(record.0))
            .count() as u64;
    }

    pub fn handle_effect(
        &mut self,
        client: ClientId,
        key: Option<IdempotencyKey>,
        body: &Body,
        book: &mut Book,
    ) {
        let Body::Verdicts(verdicts) = body else {
            return;
        };
        let answered = key.and_then(|key| self.answered_keys.claim(key.0, drop));
        if !answered.is_some_and(|answered| std::mem::replace(answered, true)) {
            let accepted = verdicts
                .iter()
                .filter(|(_, verdict)| *verdict == Verdict::Accepted);
            let copies = accepted
                .filter(|(record, _)| !self.stored.insert(record.0))
                .count();
            book.add(client, Metric::RecordsDuplicated, copies as u64);
        }
    }

    pub fn handle_answer(&mut self, body: &Body) {
        let mut settle = |record: RecordId, verdict| match verdict {
            _ if !self.sent.contains(record.0) => {}
            Verdict::Accepted | Verdict::Duplicate => {
                self.accepted += u64::from(self.confirmed.insert(record.0))
            }
            Verdict::Invalid => self.rejected += u64::from(self.refused.insert(record.0)),
            _ => {}
        };
        match body {
            Body::Verdicts(verdicts) => verdicts
                .iter()
                .for_each(|(record, verdict)| settle(*record, *verdict)),
            Body::Stored(stored) => stored
                .iter()
                .for_each(|record| settle(*record, Verdict::Accepted)),
            _ => {}
        }
    }

    pub fn report(&self, measures: &mut Measures) {
        measures.set(Metric::RecordsArrived, self.distinct);
        measures.set(Metric::RecordsAccepted, self.accepted);
        measures.set(Metric::RecordsRejected, self.rejected);
        measures.set(
            Metric::RecordsPending,
            self.distinct - self.accepted - self.rejected,
        );
        measures.set(Metric::RecordsSent, self.sends);
        measures.set(
            Metric::AttemptsPerRecord,
            Value::ratio(self.sends, self.distinct),
        );
    }
}
