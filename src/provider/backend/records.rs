//! The provider's store of records, and the quota that they spend.

use super::Backend;
use crate::protocol::{Batch, Body, Call, IdSet, RecordId, Response, RetryAfter, Verdict};
use crate::provider::Port;
use crate::provider::frontend::Frontend;
use crate::provider::service::Work;
use crate::random::{Probability, Purpose, Seed, Stream};
use crate::scenario::{self, Duplicates, Provider, Quota};
use crate::time::Time;

struct Usage {
    quota: Quota,
    left: u32,
    renews_at: Time,
}

pub(crate) struct Records {
    config: scenario::Records,
    seed: Seed,
    rejections: Stream,
    stored: IdSet,
    usage: Option<Usage>,
}

impl Backend for Records {
    fn serve(&mut self, work: Work, frontend: &mut Frontend, port: &mut impl Port) {
        let response = match &work.request.call {
            Call::Records { batch, .. } => {
                let by_fault = frontend.faults.rejection(port.now());
                self.store(batch, self.config.reject_retryable.or(by_fault), port)
            }
            Call::Lookup(batch) => {
                let mut found = batch.records.clone();
                found.retain(|record| self.stored.contains(record.0));
                Response::new(200, Body::Stored(found))
            }
            _ => Response::error(404),
        };
        frontend.complete(work, response, port);
    }
}

impl Records {
    pub(crate) fn new(provider: &Provider, seed: Seed) -> Self {
        let usage = provider.quota.as_ref().map(|quota| Usage {
            quota: quota.clone(),
            left: quota.records.saturating_sub(quota.used),
            renews_at: quota.renewal_after(Time::ZERO),
        });
        Self {
            config: provider.records.clone(),
            seed,
            rejections: seed.stream(Purpose::RecordRejection, 0),
            stored: IdSet::default(),
            usage,
        }
    }

    pub(crate) fn is_too_large(&self, call: &Call) -> bool {
        let Call::Records { batch, .. } = call else {
            return false;
        };
        let (max_batch, max_bytes) = (self.config.max_batch, self.config.max_bytes);
        max_batch.is_some_and(|max| batch.records.len() > max as usize)
            || max_bytes.is_some_and(|max| batch.payload_bytes > max.0)
    }

    /// `rejection` is the probability that a record is rejected this time.
    fn store(&mut self, batch: &Batch, rejection: Probability, port: &mut impl Port) -> Response {
        let now = port.now();
        if let Some(usage) = &mut self.usage
            && now >= usage.renews_at
        {
            usage.left = usage.quota.records;
            usage.renews_at = usage.quota.renewal_after(now);
        }
        let records = batch.records.iter();
        let verdicts =
            Vec::from_iter(records.map(|record| (*record, self.take(*record, rejection, port))));
        let mut retry_after = None;
        if let Some(usage) = &self.usage
            && usage.renews_at < Time::NEVER
            && verdicts
                .iter()
                .any(|(_, verdict)| *verdict == Verdict::QuotaExhausted)
        {
            retry_after = Some(RetryAfter::seconds(usage.renews_at - now));
        }
        Response {
            retry_after,
            ..Response::new(200, Body::Verdicts(verdicts))
        }
    }

    fn take(&mut self, record: RecordId, rejection: Probability, port: &mut impl Port) -> Verdict {
        if self.usage.as_ref().is_some_and(|usage| usage.left == 0) {
            port.ledger().quota_spent(0, true);
            return Verdict::QuotaExhausted;
        }
        let is_stored = self.stored.contains(record.0);
        let verdict = if self.config.is_invalid(self.seed, record) {
            Verdict::Invalid
        } else if self.rejections.happens(rejection) {
            Verdict::Retryable
        } else if is_stored && self.config.duplicates == Duplicates::Reject {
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

    pub(crate) fn forget(&mut self, record: RecordId) {
        self.stored.remove(record.0);
    }
}
