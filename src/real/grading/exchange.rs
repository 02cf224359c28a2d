//! What the grader is told of one request and its answer.

use crate::metrics::Metric;
use crate::protocol::{ClientId, Handle};
use crate::time::Time;

/// A request or its answer, as a report or the journal refers to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Exchange {
    /// Requests are counted from 1.
    pub number: u64,
    /// When the request came, or for an answer, when that was sent or lost.
    pub at: Time,
    pub route: u16,
    /// Zero for a request, and for an answer that did not arrive.
    pub status: u16,
}

/// When a request arrived, and on which connection.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Arrival {
    pub connection: u64,
    /// When that connection was accepted.
    pub opened: Time,
    /// When the request's headers had been read.
    pub began: Time,
}

/// What tells a repeat of a request from other work. It holds only hashes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Identity {
    /// The same for each request of one client with one method, address and body.
    pub handle: Handle,
    /// The headers, without the credentials and those that differ at each attempt.
    pub headers: u64,
    pub credentials: u64,
    pub idempotency_key: Option<u64>,
    pub uniqueness: Uniqueness,
    pub repetition: Repetition,
    pub is_read: bool,
}

/// How likely two such requests are to be the same piece of work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Uniqueness {
    /// It names a job, a reference or records of simctl's own provider.
    Certain,
    /// It has a body or an id.
    #[default]
    Likely,
    /// It has neither, so any worker might send it.
    Bare,
    /// Its body was too long to compare.
    Unknown,
}

/// What a second copy of a request does, if the first took effect.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Repetition {
    #[default]
    Harmless,
    Harmful,
    /// Its body seems to hold a key of its own, which may make it harmless.
    Unclear,
}

/// What an answer means for sending the same request again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outlook {
    Succeeded,
    /// It may work later.
    Transient,
    Permanent,
    /// It looks permanent, but a real service may mean "not yet" by it.
    MaybePermanent,
    /// Neither a retry nor giving up is wrong.
    Open,
}

/// One request of a real client, from its arrival until it has been graded.
#[derive(Debug)]
pub(crate) struct Visit {
    pub request: Exchange,
    pub arrival: Arrival,
    pub client: ClientId,
    /// Whether its client has named itself as one worker.
    pub is_of_one_worker: bool,
    pub identity: Identity,
    pub mistakes: Vec<Mistake>,
    /// The lost answer of an identical creation. A job that this one makes is then a duplicate.
    pub(super) repeats: Option<Exchange>,
    /// Whether its batch gives old ids to new records. An old record among them may then be a new
    /// one with the same content.
    pub(super) reuses_ids: bool,
}

impl Visit {
    pub(crate) fn new(
        number: u64,
        route: u16,
        arrival: Arrival,
        client: ClientId,
        identity: Identity,
    ) -> Self {
        Self {
            request: Exchange {
                number,
                at: arrival.began,
                route,
                status: 0,
            },
            arrival,
            client,
            is_of_one_worker: false,
            identity,
            mistakes: Vec::new(),
            repeats: None,
            reuses_ids: false,
        }
    }

    pub(super) fn answer(&self, at: Time, status: u16) -> Exchange {
        Exchange {
            at,
            status,
            ..self.request
        }
    }

    pub(super) fn has_mistake(&self, metric: Metric) -> bool {
        self.mistakes.iter().any(|mistake| mistake.metric == metric)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Mistake {
    pub metric: Metric,
    pub client: ClientId,
    pub request: Exchange,
    /// The earlier answer that makes it a mistake.
    pub evidence: Option<Exchange>,
    /// Set if it counts only should this suspicion be upheld.
    pub suspicion: Option<u32>,
}

impl Mistake {
    pub(super) fn of(visit: &Visit, metric: Metric, evidence: Exchange) -> Self {
        Self {
            metric,
            client: visit.client,
            request: visit.request,
            evidence: Some(evidence),
            suspicion: None,
        }
    }
}
