//! How one limiter scope slows down when the provider asks: pauses and pacing.

use crate::protocol::Response;
use crate::scenario::Pacing;
use crate::time::{Duration, Time};

#[derive(Clone, Debug)]
pub(super) struct Throttle {
    paused_until: Time,
    in_flight: u32,
    pace: Pace,
}

#[derive(Clone, Debug)]
enum Pace {
    Free,
    /// So many more requests may go before `resets`. Until a header says, they go one at a time.
    Headers {
        allowed: u32,
        resets: Time,
        is_offered: bool,
    },
    Adaptive(Adaptive),
}

/// Multiplicative decrease and additive increase.
#[derive(Clone, Debug, Default)]
struct Adaptive {
    /// Requests a second at the last cut, and when that was.
    cut: Option<(f64, Time)>,
    last_sent: Time,
    /// Recent sends, each fading with a time constant of one second.
    recent: f64,
}

impl Adaptive {
    const CUT: f64 = 0.7;
    const REGAINED_EACH_SECOND: f64 = 0.02;
    const SLOWEST: f64 = 1.0 / 60.0;

    fn rate(&self, at: Time) -> Option<f64> {
        self.cut.map(|(rate, when)| {
            rate * (1.0 + Self::REGAINED_EACH_SECOND * (at - when).as_secs_f64())
        })
    }
}

impl Throttle {
    pub(super) fn new(pacing: Pacing) -> Self {
        let pace = match pacing {
            Pacing::None => Pace::Free,
            Pacing::Headers => Pace::Headers {
                allowed: 0,
                resets: Time::ZERO,
                is_offered: true,
            },
            Pacing::Adaptive => Pace::Adaptive(Adaptive::default()),
        };
        Self {
            paused_until: Time::ZERO,
            in_flight: 0,
            pace,
        }
    }

    /// It is never if an answer has to come first.
    #[inline]
    pub(super) fn ready_at(&self) -> Time {
        let paced = match &self.pace {
            Pace::Headers {
                allowed: 0,
                is_offered: true,
                ..
            } if self.in_flight > 0 => Time::NEVER,
            Pace::Headers {
                allowed: 0, resets, ..
            } => *resets,
            Pace::Adaptive(adaptive) => match adaptive.rate(adaptive.last_sent) {
                Some(rate) => adaptive.last_sent + Duration::from_secs_f64(1.0 / rate),
                None => Time::ZERO,
            },
            Pace::Free | Pace::Headers { .. } => Time::ZERO,
        };
        paced.max(self.paused_until)
    }

    #[inline]
    pub(super) fn sent(&mut self, now: Time) {
        self.in_flight += 1;
        match &mut self.pace {
            Pace::Free => {}
            Pace::Headers { allowed, .. } => *allowed = allowed.saturating_sub(1),
            Pace::Adaptive(adaptive) => {
                adaptive.recent =
                    adaptive.recent * libm::exp(-(now - adaptive.last_sent).as_secs_f64()) + 1.0;
                adaptive.last_sent = now;
            }
        }
    }

    #[inline]
    pub(super) fn ended(&mut self, now: Time, response: Option<&Response>, is_throttled: bool) {
        self.in_flight = self.in_flight.saturating_sub(1);
        match (&mut self.pace, response) {
            (
                Pace::Headers {
                    allowed,
                    resets,
                    is_offered,
                },
                Some(response),
            ) => {
                *is_offered = response.allowance.is_some();
                if let Some(allowance) = response.allowance {
                    // Requests under way may not have been counted yet.
                    *allowed = allowance.remaining.saturating_sub(self.in_flight);
                    *resets = if allowance.remaining == 0 {
                        now + Duration::from_secs(allowance.reset_seconds.into())
                    } else {
                        now
                    };
                }
            }
            // The refusals of requests that were sent together are one signal, not several.
            (Pace::Adaptive(adaptive), _)
                if is_throttled
                    && adaptive
                        .cut
                        .is_none_or(|(_, when)| adaptive.last_sent > when) =>
            {
                let rate = adaptive
                    .rate(now)
                    .unwrap_or(f64::INFINITY)
                    .min(adaptive.recent);
                adaptive.cut = Some(((rate * Adaptive::CUT).max(Adaptive::SLOWEST), now));
            }
            _ => {}
        }
    }

    pub(super) fn pause(&mut self, until: Time) {
        self.paused_until = self.paused_until.max(until);
    }
}
