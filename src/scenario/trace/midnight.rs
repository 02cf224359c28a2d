//! Follows times of day across midnight, by the order of their rows.

use super::error::{Place, TraceError};
use super::layout::TimeUnit;

const DAY: i64 = TimeUnit::Days.nanos();

#[derive(Default)]
pub struct Midnights {
    previous: Option<i64>,
    /// Midnights passed, negative in a file that runs backwards.
    pub days: i64,
    rises: bool,
    falls: bool,
    first_crossing: Option<Place>,
}

impl Midnights {
    /// The time since the first row's midnight. Rows are taken the short way round the clock.
    pub fn follow(&mut self, clock: i64, place: impl Fn() -> Place) -> Result<i64, TraceError> {
        let mut step = clock - self.previous.replace(clock).unwrap_or(clock);
        if step.abs() > DAY / 2 {
            self.days -= step.signum();
            step -= step.signum() * DAY;
            self.first_crossing.get_or_insert_with(&place);
            // After so long a silence, either way round is believable.
            if step.abs() > DAY / 4 {
                return Err(TraceError::WhichDay { at: place() });
            }
        }
        self.rises |= step > 0;
        self.falls |= step < 0;
        if let Some(at) = self.first_crossing.take_if(|_| self.rises && self.falls) {
            return Err(TraceError::WhichDay { at });
        }
        let instant = self
            .days
            .checked_mul(DAY)
            .and_then(|midnight| midnight.checked_add(clock));
        instant.ok_or_else(|| TraceError::TimeOutOfRange { at: place() })
    }
}
