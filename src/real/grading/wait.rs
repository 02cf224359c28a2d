//! A Retry-After that a client has been sent, and whether a request comes too early for it.

use super::exchange::{Arrival, Exchange};
use crate::time::{Duration, Time};

/// A client's timer may fire this much too soon.
const TIMER_TOLERANCE: Duration = Duration::from_millis(50);
/// A request that comes this soon after an answer may have left before the answer arrived.
const MAX_TRANSIT: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct SentAnswer {
    pub exchange: Exchange,
    pub connection: u64,
}

impl SentAnswer {
    /// Whether the client had the answer when it sent this request. `is_repeat` is for a request
    /// about the same work.
    pub(super) fn precedes(&self, arrival: Arrival, is_repeat: bool) -> bool {
        let at = self.exchange.at;
        arrival.connection == self.connection
            || (is_repeat && arrival.opened > at)
            || arrival.began > at + MAX_TRANSIT
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct RequiredWait {
    pub until: Time,
    /// The first and the latest answer that asked for the wait. The latest alone is not enough: if a
    /// client never pauses, each of its requests may have been sent before the latest arrived.
    answers: Option<[SentAnswer; 2]>,
}

impl RequiredWait {
    pub(super) fn set(&mut self, answer: SentAnswer, until: Time) {
        let first = match self.answers {
            Some([first, _]) if is_early(answer.exchange.at, self.until) => first,
            _ => answer,
        };
        self.answers = Some([first, answer]);
        self.until = until;
    }

    /// The answer whose wait the request cuts short, if there is one.
    pub(super) fn broken_by(&self, arrival: Arrival, is_repeat: bool) -> Option<SentAnswer> {
        if !is_early(arrival.began, self.until) {
            return None;
        }
        self.answers?
            .into_iter()
            .rfind(|answer| answer.precedes(arrival, is_repeat))
    }
}

pub(super) fn is_early(at: Time, until: Time) -> bool {
    at + TIMER_TOLERANCE < until
}
