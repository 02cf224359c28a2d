//! A Retry-After that a client has been sent, and whether a request breaks it.

use crate::protocol::{Call, ClientId, JobId, RecordId};
use crate::time::{Duration, Time};

/// A client's timer may fire this much too soon.
const FORGIVEN: Duration = Duration::from_millis(50);
/// A request that comes this soon after an answer may have left before the answer arrived.
const IN_TRANSIT: Duration = Duration::from_millis(100);

/// How a request came.
#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    pub connection: u64,
    /// When that connection was accepted.
    pub opened: Time,
    /// When the request's headers had been read.
    pub began: Time,
}

impl Arrival {
    pub fn opening(connection: u64, opened: Time) -> Self {
        Self {
            connection,
            opened,
            began: opened,
        }
    }
}

/// What a request is about, so that its repeat can be told from other work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Subject {
    Job(JobId),
    Reference(ClientId),
    Record(RecordId),
}

impl Subject {
    pub fn of(call: &Call) -> Option<Self> {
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

/// An answer that was sent.
#[derive(Clone, Copy, Debug)]
pub(super) struct Told {
    pub at: Time,
    pub connection: u64,
    pub subject: Option<Subject>,
}

impl Told {
    /// Whether the client had the answer when it sent this request.
    pub fn precedes(&self, arrival: Arrival, subject: Option<Subject>) -> bool {
        let is_repeat = subject.is_some() && subject == self.subject && arrival.opened > self.at;
        arrival.connection == self.connection || is_repeat || arrival.began > self.at + IN_TRANSIT
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Hold {
    pub until: Time,
    /// The first and the latest answer to ask for it. A client that never pauses is always just
    /// behind the latest.
    told: Option<[Told; 2]>,
}

impl Hold {
    pub fn set(&mut self, told: Told, until: Time) {
        let first = self
            .told
            .filter(|_| told.at + FORGIVEN < self.until)
            .map_or(told, |[first, _]| first);
        *self = Self {
            until,
            told: Some([first, told]),
        };
    }

    pub fn is_broken_by(&self, arrival: Arrival, subject: Option<Subject>) -> bool {
        arrival.began + FORGIVEN < self.until
            && self
                .told
                .iter()
                .flatten()
                .any(|told| told.precedes(arrival, subject))
    }
}
