//! What clients have been told about each record, and which records they sent again.

use rustc_hash::FxHashMap;

use super::Mistake;
use super::exchange::{Exchange, Visit};
use super::mistakes::{Grades, Suspicion};
use crate::metrics::{Measures, Metric, Value};
use crate::protocol::{Batch, Body, IdSet, IdempotencyKey, RecordId, Slots, Verdict};

/// What else is known of a record in a batch. A record is its id and its content together.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct RecordFacts {
    /// A hash of it without its id; `None` if it is only an id.
    pub content: Option<u64>,
    /// The record that last had its id, with other content.
    pub namesake: Option<RecordId>,
}

/// A record that was turned away at its first send, and has not come again.
struct TurnedAway {
    content: Option<u64>,
    mistake: Mistake,
}

#[derive(Default)]
pub(super) struct Records {
    sent: IdSet,
    resent: IdSet,
    stored: IdSet,
    confirmed: IdSet,
    refused: IdSet,
    /// For each record, the answer that settled it, or else the request that stored it.
    evidence: Vec<Exchange>,
    turned_away: FxHashMap<RecordId, TurnedAway>,
    turned_away_by_content: FxHashMap<u64, RecordId>,
    /// The serials of the clients that have resent a record that was turned away.
    resending_clients: IdSet,
    /// Whether ids have been seen to mean something only within their batch.
    has_local_ids: bool,
    last_content: Option<u64>,
    /// Content that several records share, and that so identifies none.
    common_content: Option<u64>,
    /// Whether a key's answer has been given before, so that another is a replay.
    answered_keys: Slots<bool>,
    distinct: u64,
    sends: u64,
    accepted: u64,
    rejected: u64,
}

impl Records {
    pub(super) fn forget(&mut self, record: RecordId, grades: &mut Grades) {
        for set in [
            &mut self.sent,
            &mut self.resent,
            &mut self.stored,
            &mut self.confirmed,
            &mut self.refused,
        ] {
            set.remove(record.0);
        }
        if let Some(forgotten) = self.take_turned_away(record) {
            grades.doubt(forgotten.client, Metric::RejectionsIgnored);
        }
    }

    fn take_turned_away(&mut self, record: RecordId) -> Option<Mistake> {
        let TurnedAway { content, mistake } = self.turned_away.remove(&record)?;
        if let Some(content) = content {
            self.turned_away_by_content.remove(&content);
        }
        Some(mistake)
    }

    fn evidence_of(&mut self, record: RecordId) -> &mut Exchange {
        let index = record.0 as usize;
        if self.evidence.len() <= index {
            self.evidence.resize(index + 1, Exchange::default());
        }
        &mut self.evidence[index]
    }

    fn blame(&mut self, visit: &mut Visit, metric: Metric, record: RecordId, grades: &mut Grades) {
        if visit.reuses_ids {
            grades.doubt(visit.client, metric);
        } else {
            grades.blame(visit, metric, *self.evidence_of(record));
        }
    }

    pub(super) fn handle_batch(
        &mut self,
        visit: &mut Visit,
        batch: &Batch,
        facts: &[RecordFacts],
        grades: &mut Grades,
    ) {
        let new = batch
            .records
            .iter()
            .zip(facts)
            .filter(|(record, _)| !self.sent.contains(record.0));
        let mut namesakes = new.filter_map(|(_, facts)| facts.namesake);
        visit.reuses_ids = namesakes.any(|namesake| self.confirmed.contains(namesake.0));
        self.has_local_ids |= visit.reuses_ids;
        for (record, facts) in batch.records.iter().zip(facts) {
            if self.refused.contains(record.0) {
                self.blame(visit, Metric::RecordsResentInvalid, *record, grades);
            }
            if self.confirmed.contains(record.0) {
                self.blame(visit, Metric::RecordsResentAccepted, *record, grades);
            }
            self.sends += 1;
            let earlier = if self.sent.insert(record.0) {
                self.earlier_form(visit, *facts, grades)
            } else {
                Some(*record)
            };
            match earlier {
                Some(earlier) => {
                    self.resent.insert(record.0);
                    if self.take_turned_away(earlier).is_some() {
                        self.resending_clients.insert(visit.client.0.serial);
                    }
                }
                None => self.distinct += 1,
            }
        }
    }

    /// The record that a new one really is, if it was turned away and has come back under another id.
    fn earlier_form(
        &mut self,
        visit: &Visit,
        facts: RecordFacts,
        grades: &mut Grades,
    ) -> Option<RecordId> {
        let mut same_content = None;
        if let Some(content) = facts.content
            && facts.content != self.common_content
        {
            same_content = self.turned_away_by_content.get(&content).copied();
        }
        if same_content.is_none() && facts.content.is_some() && facts.content == self.last_content {
            self.common_content = facts.content;
        }
        self.last_content = facts.content;
        if same_content.is_some() {
            return same_content;
        }
        // This may be the same record with a new timestamp in it, or another record.
        let namesake = facts.namesake?;
        if self.has_local_ids {
            return None;
        }
        if self.take_turned_away(namesake).is_some() {
            grades.doubt(visit.client, Metric::RejectionsIgnored);
        } else if self.stored.contains(namesake.0) {
            grades.doubt(visit.client, Metric::RecordsDuplicated);
        }
        None
    }

    /// Blames each record that the provider stored and had stored before.
    pub(super) fn handle_write(
        &mut self,
        visit: &mut Visit,
        key: Option<IdempotencyKey>,
        verdicts: &[(RecordId, Verdict)],
        grades: &mut Grades,
    ) {
        if let Some(is_replay) = key.and_then(|key| self.answered_keys.claim(key.0, drop)) {
            if *is_replay {
                return;
            }
            *is_replay = true;
        }
        for (record, verdict) in verdicts {
            if *verdict != Verdict::Accepted {
                continue;
            }
            if self.stored.insert(record.0) {
                *self.evidence_of(*record) = visit.request;
            } else {
                self.blame(visit, Metric::RecordsDuplicated, *record, grades);
            }
        }
    }

    pub(super) fn handle_answer(
        &mut self,
        visit: &mut Visit,
        answer: Exchange,
        body: &Body,
        facts: &[RecordFacts],
        grades: &mut Grades,
    ) {
        if let Body::Stored(stored) = body {
            for record in stored {
                self.handle_verdict(*record, Verdict::Accepted, answer);
            }
        }
        let Body::Verdicts(verdicts) = body else {
            return;
        };
        let mut ignoring = None;
        for ((record, verdict), RecordFacts { content, .. }) in
            verdicts.iter().zip(facts.iter().copied())
        {
            self.handle_verdict(*record, *verdict, answer);
            if *verdict == Verdict::Retryable && !self.resent.contains(record.0) {
                let mistake = *ignoring.get_or_insert_with(|| Mistake {
                    suspicion: Some(grades.new_suspicion()),
                    ..Mistake::of(visit, Metric::RejectionsIgnored, answer)
                });
                self.turned_away
                    .insert(*record, TurnedAway { content, mistake });
                self.turned_away_by_content
                    .extend(content.map(|content| (content, *record)));
            }
        }
        visit.mistakes.extend(ignoring);
    }

    fn handle_verdict(&mut self, record: RecordId, verdict: Verdict, answer: Exchange) {
        if !self.sent.contains(record.0) {
            return;
        }
        if matches!(verdict, Verdict::Accepted | Verdict::Duplicate)
            && self.confirmed.insert(record.0)
        {
            self.accepted += 1;
            *self.evidence_of(record) = answer;
        } else if verdict == Verdict::Invalid && self.refused.insert(record.0) {
            self.rejected += 1;
            *self.evidence_of(record) = answer;
        }
    }

    /// Until serving `is_over`, a client may only be waiting to resend. One that has resent some
    /// records may have run out of time or budget for the rest.
    pub(super) fn report(&self, is_over: bool, measures: &mut Measures, grades: &mut Grades) {
        for TurnedAway { mistake, .. } in self.turned_away.values() {
            if is_over && !self.resending_clients.contains(mistake.client.0.serial) {
                grades.uphold(Suspicion {
                    first: *mistake,
                    count: 1,
                });
            } else {
                grades.doubt(mistake.client, Metric::RejectionsIgnored);
            }
        }
        measures.set(Metric::RecordsArrived, self.distinct);
        measures.set(Metric::RecordsAccepted, self.accepted);
        measures.set(Metric::RecordsRejected, self.rejected);
        let pending = self.distinct.saturating_sub(self.accepted + self.rejected);
        measures.set(Metric::RecordsPending, pending);
        measures.set(Metric::RecordsSent, self.sends);
        let attempts = Value::ratio(self.sends, self.distinct);
        measures.set(Metric::AttemptsPerRecord, attempts);
    }
}
