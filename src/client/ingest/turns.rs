//! Which lane supplies the next record of a batch.

use super::lane::Lane;
use crate::limiter::{Algorithm, Limiter, Policy};
use crate::scenario::{Backfill, Schedule};
use crate::time::{Duration, Time};

const LIVE: usize = 0;
const BACKFILL: usize = 1;

pub(super) struct Turns<'a> {
    settings: &'a Backfill,
    /// Records owed to the backfill by its weight.
    credit: f64,
    reserve: Option<(Limiter, Policy)>,
    /// Since when each lane has had records and no turn.
    passed_over_since: [Time; 2],
    /// A lane that has aged, and so goes first in this batch.
    aged: Option<usize>,
}

impl<'a> Turns<'a> {
    pub fn new(settings: &'a Backfill, batch_size: u32) -> Self {
        let reserve = settings
            .reserve
            .filter(|_| settings.schedule == Schedule::Reserve)
            .map(|rate| {
                // Enough to save up between batches, however far apart or close together they are.
                let burst = (rate.per_second() as u64).max(batch_size.into()) + 1;
                let policy = Policy {
                    rate,
                    algorithm: Algorithm::TokenBucket,
                    burst,
                    phase: Duration::ZERO,
                };
                (Limiter::new(&policy), policy)
            });
        Self {
            settings,
            credit: 0.0,
            reserve,
            passed_over_since: [Time::NEVER; 2],
            aged: None,
        }
    }

    pub fn start_batch(&mut self, now: Time, lanes: &[Lane; 2]) {
        for (since, lane) in self.passed_over_since.iter_mut().zip(lanes) {
            *since = if lane.eligible() == 0 {
                Time::NEVER
            } else {
                now.min(*since)
            };
        }
        self.aged = [LIVE, BACKFILL]
            .into_iter()
            .find(|lane| now - self.passed_over_since[*lane] >= self.settings.ageing);
    }

    pub fn choose(&mut self, now: Time, lanes: &[Lane; 2]) -> usize {
        let (Some(live), Some(backfill)) = (lanes[LIVE].peek(), lanes[BACKFILL].peek()) else {
            return if lanes[LIVE].eligible() > 0 {
                LIVE
            } else {
                BACKFILL
            };
        };
        let is_backfill = match (self.settings.schedule, self.aged, &mut self.reserve) {
            (Schedule::OldestFirst, ..) => backfill.arrived < live.arrived,
            (_, Some(aged), _) => aged == BACKFILL,
            (_, None, Some((limiter, policy))) => limiter.ready_at(policy, now, 1) <= now,
            (_, None, None) => self.credit + self.settings.weight.get() > 0.5,
        };
        usize::from(is_backfill)
    }

    /// A record of `lane` is in the batch. `was_contested` is whether the other lane had one too.
    pub fn took(&mut self, now: Time, lane: usize, was_contested: bool) {
        self.passed_over_since[lane] = Time::NEVER;
        if was_contested && self.aged.is_none() {
            self.credit += self.settings.weight.get() - f64::from(lane == BACKFILL);
        }
        if let (BACKFILL, Some((limiter, policy))) = (lane, &mut self.reserve) {
            limiter.take(policy, now, 1);
        }
    }
}
