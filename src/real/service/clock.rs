//! Estimates the skew of a real service's clock, so that the end times of its jobs can be used.

use std::ops::Range;

use crate::protocol::{HttpDate, JobView};
use crate::time::{Calendar, Duration, Time};

/// A Date is rounded down to the second, and many servers cache it for another second.
const MAX_SECONDS_BEHIND: f64 = 2.0;
/// A Date that is further ahead than this is not explained by when the clocks were read.
const MAX_SECONDS_AHEAD: f64 = 0.1;
/// A job may end this long before the answer to its creation arrives.
const MAX_LATENCY: Duration = Duration::from_secs(60);

pub(super) struct ServiceClock {
    pub calendar: Calendar,
    /// The smallest number of seconds by which a Date was behind the sending of its request.
    behind_sending: f64,
    /// The same for the arrival of the answer. It is negative if the service is ahead.
    behind_arrival: f64,
    has_impossible_times: bool,
}

impl ServiceClock {
    pub(super) fn new(calendar: Calendar) -> Self {
        Self {
            calendar,
            behind_sending: f64::INFINITY,
            behind_arrival: f64::INFINITY,
            has_impossible_times: false,
        }
    }

    /// Takes in a Date that the service wrote at some moment of `exchange`.
    pub(super) fn observe(&mut self, date: HttpDate, exchange: Range<Time>) {
        let behind = |time| self.calendar.date(time).as_secs_f64() - f64::from(date.0);
        self.behind_sending = self.behind_sending.min(behind(exchange.start));
        self.behind_arrival = self.behind_arrival.min(behind(exchange.end));
    }

    /// Returns how many seconds the service is behind, if its clock is clearly wrong.
    fn skew(&self) -> Option<f64> {
        if self.behind_sending.is_finite() && self.behind_sending > MAX_SECONDS_BEHIND {
            return Some(self.behind_sending);
        }
        (self.behind_arrival < -MAX_SECONDS_AHEAD).then_some(self.behind_arrival)
    }

    /// Returns when a job ended by our clock, or zero if that is unknown.
    pub(super) fn end_of(&mut self, job: &JobView, created_at: Time, now: Time) -> Duration {
        if job.updated_at.is_zero() || !job.state.is_terminal() {
            return Duration::ZERO;
        }
        let skew = self.skew().unwrap_or(0.0);
        let ended = Duration::from_secs_f64(job.updated_at.as_secs_f64() + skew);
        let earliest = self.calendar.date(created_at) - MAX_LATENCY;
        let latest = self.calendar.date(now) + Duration::SECOND;
        if ended < earliest || ended > latest {
            self.has_impossible_times = true;
            return Duration::ZERO;
        }
        ended
    }

    pub(super) fn add_cautions(&self, cautions: &mut Vec<String>) {
        if let Some(behind) = self.skew() {
            cautions.push(format!(
                "The service's clock is about {:.1} s {} this machine's. Detection lag is corrected \
                 for that, to within a second or so.",
                behind.abs(),
                if behind > 0.0 { "behind" } else { "ahead of" }
            ));
        }
        if self.has_impossible_times {
            let caution = "Detection lag is unknown: `dialect.jobs.updated_field` gave a time \
                           outside its job's life. Is it a local time with no zone?";
            cautions.push(caution.into());
        }
    }
}
