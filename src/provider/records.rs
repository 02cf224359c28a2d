//! The provider's store of records, and the quota that they spend.

use super::Port;
use crate::protocol::{Batch, Body, Call, IdSet, RecordId, Response, RetryAfter, Verdict};
use crate::random::{Probability, Purpose, Seed, Stream};
use crate::scenario::{Duplicates, Provider, Quota};
use crate::time::Time;

struct Usage<'a> {
    quota: &'a Quota,
    left: u32,
    renews_at: Time,
}

pub(super) struct Records<'a> {
    settings: &'a Provider,
    seed: Seed,
    rejections: Stream,
    stored: IdSet,
    usage: Option<Usage<'a>>,
}

impl<'a> Records<'a> {
    pub fn new(settings: &'a Provider, seed: Seed) -> Self {
        let usage = |quota: &'a Quota| Usage {
            quota,
            left: quota.records.saturating_sub(quota.used),
            renews_at: quota.renewal_after(Time::ZERO),
        };
        let rejections = seed.stream(Purpose::RecordRejection, 0);
        Self {
            settings,
            seed,
            rejections,
            stored: IdSet::default(),
            usage: settings.quota.as_ref().map(usage),
        }
    }

    #[inline]
    pub fn oversized(&self, call: &Call) -> Option<Response> {
        let Call::Records { batch, .. } = call else {
            return None;
        };
        let too_many = self
            .settings
            .records
            .max_batch
            .is_some_and(|most| batch.records.len() > most as usize);
        let too_large = self
            .settings
            .records
            .max_bytes
            .is_some_and(|most| batch.payload_bytes > most.0);
        (too_many || too_large).then(|| Response::error(413))
    }

    /// `spell` is a fault's chance of turning a record away, on top of the usual one.
    pub fn store(
        &mut self,
        batch: &Batch,
        spell: Probability,
        port: &mut impl Port<'a>,
    ) -> Response {
        let now = port.now();
        if let Some(usage) = self.usage.as_mut().filter(|usage| now >= usage.renews_at) {
            (usage.left, usage.renews_at) = (usage.quota.records, usage.quota.renewal_after(now));
        }
        let turned_away = self.settings.records.reject_retryable.or(spell);
        let verdicts: Vec<_> = batch
            .records
            .iter()
            .map(|record| (*record, self.take(*record, turned_away, port)))
            .collect();
        let is_over_quota = |usage: &&Usage<'_>| {
            usage.renews_at < Time::NEVER
                && verdicts
                    .iter()
                    .any(|(_, verdict)| *verdict == Verdict::QuotaExhausted)
        };
        let retry_after = self
            .usage
            .as_ref()
            .filter(is_over_quota)
            .map(|usage| RetryAfter::seconds(usage.renews_at - now));
        Response {
            retry_after,
            ..Response::new(200, Body::Verdicts(verdicts))
        }
    }

    #[inline(always)]
    fn take(
        &mut self,
        record: RecordId,
        turned_away: Probability,
        port: &mut impl Port<'a>,
    ) -> Verdict {
        if self.usage.as_ref().is_some_and(|usage| usage.left == 0) {
            port.ledger().quota_spent(0, true);
            return Verdict::QuotaExhausted;
        }
        let is_stored = self.stored.contains(record.0);
        let verdict = if self.settings.records.is_invalid(self.seed, record) {
            Verdict::Invalid
        } else if self.rejections.happens(turned_away) {
            Verdict::Retryable
        } else if is_stored && self.settings.records.duplicates == Duplicates::Reject {
            Verdict::Duplicate
        } else {
            self.stored.insert(record.0);
            port.ledger().record_stored(record);
            Verdict::Accepted
        };
        if let Some(usage) = &mut self.usage {
            let spends = match verdict {
                Verdict::Invalid => usage.quota.count_invalid,
                Verdict::Retryable => usage.quota.count_retries,
                _ => !is_stored || usage.quota.count_duplicates,
            };
            usage.left -= u32::from(spends);
            port.ledger().quota_spent(spends.into(), usage.left == 0);
        }
        verdict
    }

    pub fn look_up(&self, batch: &Batch) -> Response {
        Response::new(
            200,
            Body::Stored(
                batch
                    .records
                    .iter()
                    .copied()
                    .filter(|record| self.stored.contains(record.0))
                    .collect(),
            ),
        )
    }

    pub fn forget(&mut self, record: RecordId) {
        self.stored.remove(record.0);
    }
}
