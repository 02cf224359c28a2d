//! How one limiter scope slows down when the provider asks: pauses and pacing.

use crate::protocol::Response;
use crate::scenario::Pacing;
use crate::time::{Duration, Time};

#[derive(Clone, Debug, Default)]
pub(super) struct Pacer {
    pacing: Pacing,
    paused_until: Time,
    in_flight: u32,
    headers: Headers,
    adaptive: Adaptive,
}

/// What the rate-limit headers last said. Until they say anything, requests go one at a time.
#[derive(Clone, Debug, Default)]
struct Headers {
    /// How many more requests may go before `resets`.
    allowed: u32,
    resets: Time,
    /// The last answer had no such headers, so there is nothing to pace by.
    are_absent: bool,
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

    /// `None` until the first cut.
    fn rate(&self, at: Time) -> Option<f64> {
        let (rate, cut_at) = self.cut?;
        Some(rate * (1.0 + Self::REGAINED_EACH_SECOND * (at - cut_at).as_secs_f64()))
    }

    fn slow_down(&mut self, now: Time) {
        // The refusals of requests that were sent together are one signal, not several.
        if self.cut.is_none_or(|(_, cut_at)| self.last_sent > cut_at) {
            let rate = self.rate(now).unwrap_or(f64::INFINITY).min(self.recent);
            self.cut = Some(((rate * Self::CUT).max(Self::SLOWEST), now));
        }
    }
}

impl Pacer {
    pub(super) fn new(pacing: Pacing) -> Self {
        Self {
            pacing,
            ..Self::default()
        }
    }

    /// It is never if an answer has to come first.
    pub(super) fn ready_at(&self) -> Time {
        let paced = match self.pacing {
            Pacing::None => Time::ZERO,
            Pacing::Headers if self.headers.allowed > 0 => Time::ZERO,
            Pacing::Headers if !self.headers.are_absent && self.in_flight > 0 => Time::NEVER,
            Pacing::Headers => self.headers.resets,
            Pacing::Adaptive => match self.adaptive.rate(self.adaptive.last_sent) {
                Some(rate) => self.adaptive.last_sent + Duration::from_secs_f64(1.0 / rate),
                None => Time::ZERO,
            },
        };
        paced.max(self.paused_until)
    }

    pub(super) fn sent(&mut self, now: Time) {
        self.in_flight += 1;
        self.headers.allowed = self.headers.allowed.saturating_sub(1);
        if self.pacing == Pacing::Adaptive {
            let faded = libm::exp(-(now - self.adaptive.last_sent).as_secs_f64());
            self.adaptive.recent = self.adaptive.recent * faded + 1.0;
            self.adaptive.last_sent = now;
        }
    }

    pub(super) fn ended(&mut self, now: Time, response: Option<&Response>, is_throttled: bool) {
        self.in_flight = self.in_flight.saturating_sub(1);
        if is_throttled && self.pacing == Pacing::Adaptive {
            self.adaptive.slow_down(now);
        }
        let Some(response) = response else { return };
        self.headers.are_absent = response.allowance.is_none();
        if let Some(allowance) = response.allowance {
            // Requests under way may not have been counted yet.
            self.headers.allowed = allowance.remaining.saturating_sub(self.in_flight);
            self.headers.resets = now;
            if allowance.remaining == 0 {
                self.headers.resets = now + Duration::from_secs(allowance.reset_seconds.into());
            }
        }
    }

    pub(super) fn pause(&mut self, until: Time) {
        self.paused_until = self.paused_until.max(until);
    }
}
