//! Which lane supplies the next record of a batch, when there is a backfill.

use super::lane::LaneQueue;
use crate::limiter::{Algorithm, Limiter, Policy};
use crate::scenario::{Backfill, Schedule};
use crate::time::{Duration, Time};

const LIVE: usize = 0;
const BACKFILL: usize = 1;

pub(super) struct LaneScheduler {
    config: Backfill,
    /// The records that the backfill is owed by its weight.
    credit: f64,
    /// What the backfill may send ahead of live records.
    reserve: Option<(Limiter, Policy)>,
    /// Since when each lane has had records and no turn.
    passed_over_since: [Time; 2],
    /// A lane that was passed over for too long, and so goes first in this batch.
    starved: Option<usize>,
}

impl LaneScheduler {
    pub(super) fn new(config: &Backfill, batch_size: u32) -> Self {
        let mut reserve = None;
        if let (Schedule::Reserve, Some(rate)) = (config.schedule, config.reserve) {
            // The burst is enough to save up between batches, however far apart they are.
            let burst = (rate.per_second() as u64).max(batch_size.into()) + 1;
            let policy = Policy {
                rate,
                algorithm: Algorithm::TokenBucket,
                burst,
                initial: None,
                phase: Duration::ZERO,
            };
            reserve = Some((Limiter::new(&policy), policy));
        }
        Self {
            config: config.clone(),
            credit: 0.0,
            reserve,
            passed_over_since: [Time::NEVER; 2],
            starved: None,
        }
    }

    pub(super) fn start_batch(&mut self, now: Time, lanes: &[LaneQueue; 2]) {
        for (since, lane) in self.passed_over_since.iter_mut().zip(lanes) {
            *since = if lane.ready() == 0 {
                Time::NEVER
            } else {
                now.min(*since)
            };
        }
        let is_starved = |lane: &usize| now - self.passed_over_since[*lane] >= self.config.ageing;
        self.starved = [LIVE, BACKFILL].into_iter().find(is_starved);
    }

    pub(super) fn choose(&mut self, now: Time, lanes: &[LaneQueue; 2]) -> usize {
        let (Some(live), Some(backfill)) = (lanes[LIVE].peek(), lanes[BACKFILL].peek()) else {
            let has_live = lanes[LIVE].ready() > 0;
            return if has_live { LIVE } else { BACKFILL };
        };
        let backfill_goes = if self.config.schedule == Schedule::OldestFirst {
            backfill.arrived < live.arrived
        } else if let Some(starved) = self.starved {
            starved == BACKFILL
        } else if let Some((limiter, policy)) = &mut self.reserve {
            limiter.ready_at(policy, now, 1) <= now
        } else {
            self.credit + self.config.weight.get() > 0.5
        };
        if backfill_goes { BACKFILL } else { LIVE }
    }

    /// A record of `lane` is in the batch. `was_contested` is whether the other lane had one too.
    pub(super) fn took(&mut self, now: Time, lane: usize, was_contested: bool) {
        self.passed_over_since[lane] = Time::NEVER;
        if was_contested && self.starved.is_none() {
            self.credit += self.config.weight.get() - f64::from(lane == BACKFILL);
        }
        if let (BACKFILL, Some((limiter, policy))) = (lane, &mut self.reserve) {
            limiter.take(policy, now, 1);
        }
    }
}
