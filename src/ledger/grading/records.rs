//! What clients have been told about each record, and which records they sent again.

use super::Grades;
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
    pub(super) fn forget(&mut self, record: RecordId) {
        self.sent.remove(record.0);
        self.stored.remove(record.0);
        self.confirmed.remove(record.0);
        self.refused.remove(record.0);
    }

    pub(super) fn handle_batch(&mut self, client: ClientId, batch: &Batch, grades: &mut Grades) {
        for record in &batch.records {
            if self.refused.contains(record.0) {
                grades.add(client, Metric::RecordsResentInvalid, 1);
            }
            if self.confirmed.contains(record.0) {
                grades.add(client, Metric::RecordsResentAccepted, 1);
            }
            self.sends += 1;
            self.distinct += u64::from(self.sent.insert(record.0));
        }
    }

    /// Returns how many records the provider stored that it had stored before.
    pub(super) fn handle_write(
        &mut self,
        key: Option<IdempotencyKey>,
        verdicts: &[(RecordId, Verdict)],
    ) -> u64 {
        if let Some(is_replay) = key.and_then(|key| self.answered_keys.claim(key.0, drop)) {
            if *is_replay {
                return 0;
            }
            *is_replay = true;
        }
        let mut duplicates = 0;
        for (record, verdict) in verdicts {
            if *verdict == Verdict::Accepted && !self.stored.insert(record.0) {
                duplicates += 1;
            }
        }
        duplicates
    }

    pub(super) fn handle_answer(&mut self, body: &Body) {
        if let Body::Verdicts(verdicts) = body {
            for (record, verdict) in verdicts {
                self.handle_verdict(*record, *verdict);
            }
        } else if let Body::Stored(stored) = body {
            for record in stored {
                self.handle_verdict(*record, Verdict::Accepted);
            }
        }
    }

    fn handle_verdict(&mut self, record: RecordId, verdict: Verdict) {
        if !self.sent.contains(record.0) {
            return;
        }
        if matches!(verdict, Verdict::Accepted | Verdict::Duplicate) {
            self.accepted += u64::from(self.confirmed.insert(record.0));
        } else if verdict == Verdict::Invalid {
            self.rejected += u64::from(self.refused.insert(record.0));
        }
    }

    pub(super) fn report(&self, measures: &mut Measures) {
        measures.set(Metric::RecordsArrived, self.distinct);
        measures.set(Metric::RecordsAccepted, self.accepted);
        measures.set(Metric::RecordsRejected, self.rejected);
        let pending = self.distinct - self.accepted - self.rejected;
        measures.set(Metric::RecordsPending, pending);
        measures.set(Metric::RecordsSent, self.sends);
        let attempts = Value::ratio(self.sends, self.distinct);
        measures.set(Metric::AttemptsPerRecord, attempts);
    }
}
