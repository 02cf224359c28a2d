//! The client that the workloads on one account share. Its keys are written under `[ingest]`, and
//! only this file knows that.

use super::Scenario;
use super::cost::{Charge, Counts};
use super::ingest::Pacing;
use super::limits::LimiterScope;
use crate::limiter::Policy;

pub(crate) struct SharedClient {
    pub limiters: Vec<SharedLimiter>,
    /// The most workers that it can come to have.
    pub workers: u32,
    /// Whether each of them pauses and paces for itself.
    pub throttles_by_worker: bool,
    pub pauses_on_throttle: bool,
    pub pacing: Pacing,
}

pub(crate) struct SharedLimiter {
    /// The scenario key that sets it.
    pub key: String,
    pub policy: Policy,
    pub counts: Counts,
    pub charge: Charge,
    pub scope: LimiterScope,
}

impl Scenario {
    pub(crate) fn shared_client(&self) -> SharedClient {
        let defaults = Default::default();
        let ingest = self.ingest.as_ref().unwrap_or(&defaults);
        let limiters = ingest.all_limiters().map(|(key, limit)| SharedLimiter {
            key,
            policy: limit.policy(ingest.batch_size),
            counts: limit.counts.clone(),
            charge: limit.charge,
            scope: limit.scope,
        });
        SharedClient {
            limiters: limiters.collect(),
            workers: ingest.most_workers,
            throttles_by_worker: ingest.throttles_by_worker(),
            pauses_on_throttle: ingest.pause_on_throttle,
            pacing: ingest.pacing,
        }
    }
}
