//! Wall time, as a run counts it.

use std::time::{Instant, SystemTime};

use crate::time::{Calendar, Time};

#[derive(Clone, Copy, Debug)]
pub(super) struct Clock {
    start: Instant,
}

impl Clock {
    pub fn start() -> Self {
        Self {
            start: Instant::now(),
        }
    }

    pub fn now(self) -> Time {
        Time::at(self.start.elapsed().into())
    }

    pub fn instant(self, time: Time) -> Instant {
        self.start + std::time::Duration::from(time.since_start())
    }

    /// For an answer that the provider has no part in. RFC 9110 §6.6.1 asks for Date on those too.
    pub fn dated<B>(self, mut answer: http::Response<B>) -> http::Response<B> {
        let date = httpdate::fmt_http_date(SystemTime::now()).try_into();
        answer
            .headers_mut()
            .insert(http::header::DATE, date.expect("a date is plain text"));
        answer
    }

    /// Puts time zero at its real date.
    pub fn calendar(self) -> Calendar {
        let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Calendar {
            start: since_epoch.saturating_sub(self.start.elapsed()).into(),
        }
    }
}
