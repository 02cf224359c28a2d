//! A backoff that a worker keeps from one call to the next, for `retry.shrink`.

use crate::scenario::{Class, Retry};
use crate::time::{Duration, Time};

/// A wait that has shrunk below this is over.
const SHORTEST: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct KeptWait {
    /// Before jitter.
    pub length: Duration,
    /// The worker sends nothing before then.
    pub until: Time,
}

impl KeptWait {
    /// A request has ended, in a failure of this class or else in success.
    pub(super) fn ended(&mut self, now: Time, class: Option<Class>, retry: &Retry) {
        match (class, retry.shrink) {
            (None, Some(shrink)) => self.length = self.length.mul_f64(shrink.get()),
            (Some(class @ (Class::Throttled | Class::Transient | Class::Indeterminate)), _) => {
                let backoff = retry.backoff(class);
                self.length = self
                    .length
                    .mul_f64(backoff.growth)
                    .max(backoff.base)
                    .min(backoff.cap);
            }
            _ => {}
        }
        if self.length < SHORTEST {
            self.length = Duration::ZERO;
        }
        self.until = now + self.length;
    }
}
