//! What a client decided after a failure, and why.

use borsh::{BorshDeserialize, BorshSerialize};
use serde::Serialize;

use crate::protocol::RecordId;
use crate::scenario::Class;
use crate::time::{Duration, Time};

/// A row of the decision log. It holds no payload and no credential.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Decision {
    pub time: Time,
    /// `None` for a request that carries no records.
    pub record: Option<RecordId>,
    /// Counts the run's requests from 1; `None` after a crash, or for a record that aged in the queue.
    pub request: Option<u64>,
    /// Sends so far.
    pub attempt: u32,
    /// `None` if no answer came.
    pub status: Option<u16>,
    pub class: Class,
    pub action: Action,
    pub wait: Duration,
    pub reason: Reason,
}

/// Takes each decision as it is made.
pub(crate) type DecisionLog<'a> = Box<dyn FnMut(&Decision) + Send + 'a>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Action {
    Retry,
    LookUp,
    Pause,
    Stop,
    Review,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, BorshSerialize, BorshDeserialize,
)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Reason {
    Throttled,
    ServerError,
    Timeout,
    ConnectionReset,
    ConnectionRefused,
    ClientError,
    Authentication,
    QuotaExhausted,
    KeyInUse,
    InvalidRecord,
    RecordTurnedAway,
    NotStored,
    NoLookup,
    UnexpectedAnswer,
    AttemptsSpent,
    TooOld,
    BudgetSpent,
    TooManyFailures,
    HintTooLong,
    HintMalformed,
    HintMissing,
    WriteNotRetried,
    WorkerCrash,
    BreakerOpen,
    NeverFits,
}

impl Reason {
    /// Completes "because …".
    pub(crate) const fn words(self) -> &'static str {
        match self {
            Self::Throttled => "the provider throttled the client",
            Self::ServerError => "the provider answered with an error",
            Self::Timeout => "a request timed out",
            Self::ConnectionReset => "a connection was reset",
            Self::ConnectionRefused => "a connection was refused",
            Self::ClientError => "the provider refused the request for good",
            Self::Authentication => "authentication failed",
            Self::QuotaExhausted => "the quota was spent",
            Self::KeyInUse => "the original request was still being served",
            Self::InvalidRecord => "the record was invalid",
            Self::RecordTurnedAway => "the record was turned away",
            Self::NotStored => "a lookup did not find it",
            Self::NoLookup => {
                "a write went unanswered, and the dialect has no path to look it up by"
            }
            Self::UnexpectedAnswer => "the answer fit no rule",
            Self::AttemptsSpent => "the attempts ran out",
            Self::TooOld => "the age limit was reached",
            Self::BudgetSpent => "the retry budget was spent",
            Self::TooManyFailures => "too many requests failed in a row",
            Self::HintTooLong => "Retry-After was longer than `retry.max_hint`",
            Self::HintMalformed => "Retry-After was malformed",
            Self::HintMissing => "Retry-After was missing",
            Self::WriteNotRetried => "`retry.writes` is off",
            Self::WorkerCrash => "the workers had crashed",
            Self::BreakerOpen => "the circuit breaker was open",
            Self::NeverFits => "a request cost more than a limit can ever admit",
        }
    }
}
