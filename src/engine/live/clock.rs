//! Wall time, as a run counts it.

use std::time::{Instant, SystemTime};

use crate::time::{Calendar, Time};

/// Holds the instant that is time zero.
#[derive(Clone, Copy, Debug)]
pub(super) struct Clock(Instant);

impl Clock {
    pub(super) fn start() -> Self {
        Self(Instant::now())
    }

    pub(super) fn now(self) -> Time {
        Time::at(self.0.elapsed().into())
    }

    pub(super) fn instant(self, time: Time) -> Instant {
        self.0 + std::time::Duration::from(time.since_start())
    }

    /// Returns the calendar in which time zero has its real date.
    pub(super) fn calendar(self) -> Calendar {
        let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Calendar {
            start: since_epoch.saturating_sub(self.0.elapsed()).into(),
        }
    }
}
