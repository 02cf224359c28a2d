//! The rate-limiting algorithms that both sides use, in integer arithmetic.

use std::collections::VecDeque;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::time::{Duration, Rate, Time};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Algorithm {
    #[default]
    TokenBucket,
    FixedWindow,
    SlidingWindow,
}

/// A limit's settings. Its rate is above zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Policy {
    pub rate: Rate,
    pub algorithm: Algorithm,
    /// The size of a token bucket.
    pub burst: u64,
    /// What a bucket holds at time zero, if it is not full.
    pub initial: Option<u64>,
    /// When a fixed window turns over, measured from time zero.
    pub phase: Duration,
}

impl Policy {
    /// The most that can ever be taken at once.
    pub(crate) fn capacity(&self) -> u64 {
        match self.algorithm {
            Algorithm::TokenBucket => self.burst,
            Algorithm::FixedWindow | Algorithm::SlidingWindow => self.rate.millionths() / Rate::ONE,
        }
    }

    /// A bucket counts in units so small that each nanosecond adds a whole number of them.
    fn units(&self, tokens: u64) -> u128 {
        let token = u128::from(self.rate.period().as_nanos()) * u128::from(Rate::ONE);
        token.saturating_mul(tokens.into())
    }

    fn time_to_refill(&self, units: u128) -> Duration {
        let nanos = units.div_ceil(self.rate.millionths().into());
        Duration::from_nanos(nanos.try_into().unwrap_or(u64::MAX))
    }

    pub(crate) fn window_end(&self, now: Time) -> Time {
        let period = self.rate.period().as_nanos();
        let position = now.as_nanos() % period;
        let phase = self.phase.as_nanos() % period;
        if position < phase {
            now + Duration::from_nanos(phase - position)
        } else {
            now + Duration::from_nanos(period - (position - phase))
        }
    }
}

/// When each request in a sliding window was taken, and its cost, oldest first.
type Log = VecDeque<(Time, u64)>;

/// What has been spent under one [`Policy`].
#[derive(Clone, Debug)]
pub(crate) struct Limiter {
    state: State,
    /// Since time zero, whatever has been renewed.
    spent: u64,
}

#[derive(Clone, Debug)]
enum State {
    Bucket { missing: u128, as_of: Time },
    Fixed { used: u64, ends: Time },
    Sliding { used: u64, log: Log },
}

impl State {
    fn new(policy: &Policy) -> Self {
        match policy.algorithm {
            Algorithm::TokenBucket => Self::Bucket {
                missing: policy.units(
                    policy
                        .initial
                        .map_or(0, |initial| policy.burst.saturating_sub(initial)),
                ),
                as_of: Time::ZERO,
            },
            Algorithm::FixedWindow => Self::Fixed {
                used: 0,
                ends: Time::ZERO,
            },
            Algorithm::SlidingWindow => Self::Sliding {
                used: 0,
                log: VecDeque::new(),
            },
        }
    }
}

impl Limiter {
    pub(crate) fn new(policy: &Policy) -> Self {
        Self {
            state: State::new(policy),
            spent: 0,
        }
    }

    pub(crate) fn spent(&self) -> u64 {
        self.spent
    }

    fn advance(&mut self, policy: &Policy, now: Time) {
        match &mut self.state {
            State::Bucket { missing, as_of } => {
                let elapsed = u128::from((now - *as_of).as_nanos());
                *missing = missing.saturating_sub(elapsed * u128::from(policy.rate.millionths()));
                *as_of = now;
            }
            State::Fixed { used, ends } => {
                if now >= *ends {
                    *used = 0;
                    *ends = policy.window_end(now);
                }
            }
            State::Sliding { used, log } => {
                let period = policy.rate.period();
                while let Some((_, cost)) = log.pop_front_if(|(at, _)| *at + period <= now) {
                    *used -= cost;
                }
            }
        }
    }

    /// The first moment at which `cost` fits: `now` or later, or never.
    pub(crate) fn ready_at(&mut self, policy: &Policy, now: Time, cost: u64) -> Time {
        let Some(room) = policy.capacity().checked_sub(cost) else {
            return Time::NEVER;
        };
        self.advance(policy, now);
        match &mut self.state {
            State::Bucket { missing, .. } => match missing.saturating_sub(policy.units(room)) {
                0 => now,
                short => now + policy.time_to_refill(short),
            },
            State::Fixed { used, ends } if *used > room => *ends,
            State::Fixed { .. } => now,
            State::Sliding { used, log } => {
                let mut left = *used;
                let mut ready = now;
                for (at, cost) in log.iter() {
                    if left <= room {
                        break;
                    }
                    left -= cost;
                    ready = *at + policy.rate.period();
                }
                ready
            }
        }
    }

    /// Spends `cost` whether or not it fits, since some providers count what they refuse.
    pub(crate) fn take(&mut self, policy: &Policy, now: Time, cost: u64) {
        self.advance(policy, now);
        self.spent += cost;
        match &mut self.state {
            State::Bucket { missing, .. } => {
                let spent = missing.saturating_add(policy.units(cost));
                *missing = spent.min(policy.units(policy.burst).max(*missing));
            }
            State::Fixed { used, .. } => *used += cost,
            State::Sliding { used, log } => {
                log.push_back((now, cost));
                *used += cost;
                // Entries older than a full window's worth can no longer decide anything.
                let capacity = policy.capacity();
                while let Some((_, old)) = log.pop_front_if(|(_, old)| *used - *old >= capacity) {
                    *used -= old;
                }
            }
        }
    }

    /// Moves to another policy. A window keeps its count and a bucket its tokens, so that changing
    /// back and forth gains nothing.
    pub(crate) fn change_policy(&mut self, old: &Policy, new: &Policy, now: Time) {
        self.advance(old, now);
        match &mut self.state {
            _ if now == Time::ZERO || old.algorithm != new.algorithm => {
                self.state = State::new(new)
            }
            State::Bucket { missing, .. } if (old.rate, old.burst) != (new.rate, new.burst) => {
                let spent = *missing as f64 / old.units(1) as f64;
                let tokens = old.burst as f64 - spent;
                // A debt is kept too. Of the two casts, the one of a negative number gives zero.
                let scaled = tokens * new.units(1) as f64;
                *missing = new.units(new.burst).saturating_sub(scaled as u128) + (-scaled) as u128;
            }
            _ => {}
        }
    }

    /// Corrects what was `charged` at `taken` to what was really `spent`. More than there is room
    /// for becomes a debt, which later requests wait out.
    pub(crate) fn settle(
        &mut self,
        policy: &Policy,
        now: Time,
        taken: Time,
        charged: u64,
        spent: u64,
    ) {
        self.advance(policy, now);
        let (extra, mut refund) = (spent.saturating_sub(charged), charged.saturating_sub(spent));
        self.spent = (self.spent + extra).saturating_sub(refund);
        match &mut self.state {
            State::Bucket { missing, .. } => {
                *missing = missing
                    .saturating_add(policy.units(extra))
                    .saturating_sub(policy.units(refund));
            }
            State::Fixed { used, ends } => {
                *used += extra;
                if policy.window_end(taken) == *ends {
                    *used = used.saturating_sub(refund);
                }
            }
            State::Sliding { used, log } => {
                if extra > 0 {
                    log.push_back((now, extra));
                    *used += extra;
                }
                let first = log.partition_point(|(at, _)| *at < taken);
                while refund > 0
                    && let Some((at, cost)) = log.get_mut(first)
                    && *at == taken
                {
                    let part = refund.min(*cost);
                    *cost -= part;
                    *used -= part;
                    refund -= part;
                    if *cost == 0 {
                        log.remove(first);
                    }
                }
            }
        }
    }

    /// How many more fit now, and how long until more than that do.
    pub(crate) fn remaining(&mut self, policy: &Policy, now: Time) -> (u64, Duration) {
        self.advance(policy, now);
        let used = match &mut self.state {
            State::Bucket { missing, .. } => missing.div_ceil(policy.units(1)) as u64,
            State::Fixed { used, .. } | State::Sliding { used, .. } => *used,
        };
        let remaining = policy.capacity().saturating_sub(used);
        let one_more = (remaining + 1).min(policy.capacity());
        (remaining, self.ready_at(policy, now, one_more) - now)
    }
}

#[cfg(test)]
mod tests {
    use super::Algorithm::{FixedWindow, SlidingWindow, TokenBucket};
    use super::*;

    fn policy(rate: &str, algorithm: Algorithm, burst: u64) -> Policy {
        Policy {
            rate: rate.parse().unwrap(),
            algorithm,
            burst,
            initial: None,
            phase: Duration::ZERO,
        }
    }

    fn millis(millis: u64) -> Time {
        Time::at(Duration::from_millis(millis))
    }

    fn admitted(policy: &Policy, offers: &[u64]) -> Vec<u64> {
        let mut limiter = Limiter::new(policy);
        let mut admitted = Vec::new();
        for &at in offers {
            if limiter.ready_at(policy, millis(at), 1) == millis(at) {
                limiter.take(policy, millis(at), 1);
                admitted.push(at);
            }
        }
        admitted
    }

    #[test]
    fn a_request_exactly_on_the_boundary_is_admitted() {
        for algorithm in [TokenBucket, FixedWindow, SlidingWindow] {
            let times = admitted(&policy("1/100ms", algorithm, 1), &[0, 99, 100, 199, 200]);
            assert_eq!(times, [0, 100, 200], "{algorithm:?}");
        }
    }

    #[test]
    fn a_fixed_window_turns_over_at_its_phase() {
        let mut policy = policy("2/s", FixedWindow, 1);
        policy.phase = Duration::from_millis(300);
        let offers = [0, 1, 2, 300, 301, 1_000, 1_300];
        assert_eq!(admitted(&policy, &offers), [0, 1, 300, 301, 1_300]);
    }

    #[test]
    fn a_sliding_window_frees_each_request_a_period_later() {
        let policy = policy("2/s", SlidingWindow, 1);
        let offers = [0, 900, 999, 1_000, 1_001, 1_900];
        assert_eq!(admitted(&policy, &offers), [0, 900, 1_000, 1_900]);
    }

    #[test]
    fn more_than_the_burst_never_fits() {
        let policy = policy("10/s", TokenBucket, 5);
        let ready = Limiter::new(&policy).ready_at(&policy, millis(9_000), 6);
        assert_eq!(ready, Time::NEVER);
    }
}
