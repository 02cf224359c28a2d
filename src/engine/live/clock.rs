//! Wall time, as a run counts it.

use std::time::{Instant, SystemTime};

use crate::time::{Calendar, Time};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Clock {
    zero: Instant,
    /// Gives time zero its real date.
    pub calendar: Calendar,
}

impl Clock {
    pub(crate) fn start() -> Self {
        let start = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().into();
        Self {
            zero: Instant::now(),
            calendar: Calendar { start },
        }
    }

    pub(crate) fn now(self) -> Time {
        self.time(Instant::now())
    }

    /// What came before time zero is at time zero.
    pub(crate) fn time(self, instant: Instant) -> Time {
        Time::at(instant.saturating_duration_since(self.zero).into())
    }

    pub(crate) fn instant(self, time: Time) -> Instant {
        self.zero + std::time::Duration::from(time.since_start())
    }
}
