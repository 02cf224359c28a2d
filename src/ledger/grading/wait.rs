//! A Retry-After that a client has been sent, and whether a request comes too early for it.

use crate::protocol::{Call, ClientId, JobId, RecordId};
use crate::time::{Duration, Time};

/// A client's timer may fire this much too soon.
const TIMER_TOLERANCE: Duration = Duration::from_millis(50);
/// A request that comes this soon after an answer may have left before the answer arrived.
const MAX_TRANSIT: Duration = Duration::from_millis(100);

/// When a request arrived, and on which connection.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Arrival {
    pub connection: u64,
    /// When that connection was accepted.
    pub opened: Time,
    /// When the request's headers had been read.
    pub began: Time,
}

/// What a request is about, so that a retry can be told apart from other work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Subject {
    Job(JobId),
    Reference(ClientId),
    Record(RecordId),
}

impl Subject {
    pub(super) fn of(call: &Call) -> Option<Self> {
        match call {
            Call::Status { job, .. } | Call::Result { job } | Call::Cancel { job } => {
                Some(Self::Job(*job))
            }
            Call::Create { reference, .. } | Call::FindJob { reference } => {
                Some(Self::Reference(*reference))
            }
            Call::Records { batch, .. } | Call::Lookup(batch) => {
                batch.records.first().copied().map(Self::Record)
            }
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct SentAnswer {
    pub at: Time,
    pub connection: u64,
    pub subject: Option<Subject>,
}

impl SentAnswer {
    /// Whether the client had the answer when it sent this request.
    pub(super) fn precedes(&self, arrival: Arrival, subject: Option<Subject>) -> bool {
        let is_repeat = subject.is_some() && subject == self.subject && arrival.opened > self.at;
        arrival.connection == self.connection || is_repeat || arrival.began > self.at + MAX_TRANSIT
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
            Some([first, _]) if answer.at + TIMER_TOLERANCE < self.until => first,
            _ => answer,
        };
        self.answers = Some([first, answer]);
        self.until = until;
    }

    pub(super) fn is_violated_by(&self, arrival: Arrival, subject: Option<Subject>) -> bool {
        let Some([first, latest]) = &self.answers else {
            return false;
        };
        arrival.began + TIMER_TOLERANCE < self.until
            && (first.precedes(arrival, subject) || latest.precedes(arrival, subject))
    }
}
