//! A real service's clock, which dates the end of each job.

use std::ops::Range;

use crate::protocol::{HttpDate, JobView};
use crate::time::{Calendar, Duration, Time};

/// Seconds. A Date is cut to the second, and many servers cache it for another.
const STALEST_DATE: f64 = 2.0;
/// Seconds. A Date that is further in the future than this is no accident of reading the clocks.
const FRESHEST_DATE: f64 = 0.1;
/// A job may end this long before the answer that names it arrives.
const SLOWEST_ANSWER: Duration = Duration::from_secs(60);

pub(super) struct RemoteClock {
    calendar: Calendar,
    /// The least, in seconds, that a Date has been behind the sending of its request.
    behind_sending: f64,
    /// The same for the answer's arrival, which is negative if the service is ahead.
    behind_arrival: f64,
    has_impossible_times: bool,
}

impl RemoteClock {
    pub fn new(calendar: Calendar) -> Self {
        let unknown = f64::INFINITY;
        Self {
            calendar,
            behind_sending: unknown,
            behind_arrival: unknown,
            has_impossible_times: false,
        }
    }

    /// `date` was written at some moment of `exchange`.
    pub fn compare(&mut self, date: HttpDate, exchange: Range<Time>) {
        let behind = |time| self.calendar.date(time).as_secs_f64() - f64::from(date.0);
        (self.behind_sending, self.behind_arrival) = (
            self.behind_sending.min(behind(exchange.start)),
            self.behind_arrival.min(behind(exchange.end)),
        );
    }

    /// How far it is behind, if it is plainly off.
    fn skew(&self) -> Option<f64> {
        let behind = Some(self.behind_sending).filter(|by| by.is_finite() && *by > STALEST_DATE);
        behind.or(Some(self.behind_arrival).filter(|by| *by < -FRESHEST_DATE))
    }

    /// When a job ended by our calendar, or zero for unknown.
    pub fn end_of(&mut self, job: &JobView, named_at: Time, now: Time) -> Duration {
        if job.updated_at.is_zero() || !job.state.is_terminal() {
            return Duration::ZERO;
        }
        let ended =
            Duration::from_secs_f64(job.updated_at.as_secs_f64() + self.skew().unwrap_or(0.0));
        let life = self.calendar.date(named_at) - SLOWEST_ANSWER
            ..=self.calendar.date(now) + Duration::SECOND;
        self.has_impossible_times |= !life.contains(&ended);
        if life.contains(&ended) {
            ended
        } else {
            Duration::ZERO
        }
    }

    pub fn cautions(&self) -> impl Iterator<Item = String> {
        let skew = self.skew().map(|behind| {
            format!(
                "The service's clock is about {:.1} s {} this machine's. Detection lag is corrected \
                 for that, to within a second or so.",
                behind.abs(),
                if behind > 0.0 { "behind" } else { "ahead of" }
            )
        });
        let times = self.has_impossible_times.then(|| {
            "Detection lag is unknown: `dialect.jobs.updated_field` gave a time outside its job's \
             life. Is it a local time with no zone?"
                .into()
        });
        skew.into_iter().chain(times)
    }
}
