//! What one side asks of the other.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ClientId, Condition, IdempotencyKey, JobId, Notice, RecordId};

#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    /// Whom a per-client limit counts it against.
    pub client: ClientId,
    pub call: Call,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Call {
    /// `reference` is the poller's own name for the job. `announce` asks for a webhook at its end.
    Create {
        reference: ClientId,
        announce: bool,
        key: Option<IdempotencyKey>,
    },
    Status {
        job: JobId,
        condition: Condition,
    },
    Result {
        job: JobId,
    },
    Cancel {
        job: JobId,
    },
    /// Asks whether an unanswered creation took effect.
    FindJob {
        reference: ClientId,
    },
    Records {
        batch: Box<Batch>,
        key: Option<IdempotencyKey>,
    },
    Lookup(Box<Batch>),
    /// Asks for the recent events of these shipments.
    Shipments(Box<[u32]>),
    /// Traffic that does nothing here but spend limits and service time.
    Background,
    /// The one call that the provider makes. `authentic` is whether its signature holds.
    Webhook {
        notice: Box<Notice>,
        authentic: bool,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Batch {
    pub records: Vec<RecordId>,
    /// The records' data, apart from their ids.
    pub payload_bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Endpoint {
    Create,
    Status,
    Result,
    Cancel,
    Records,
    Lookup,
    Shipments,
    Background,
}

impl Endpoint {
    pub const ALL: [Self; 8] = [
        Self::Create,
        Self::Status,
        Self::Result,
        Self::Cancel,
        Self::Records,
        Self::Lookup,
        Self::Shipments,
        Self::Background,
    ];

    /// Whether a request that went unanswered may have changed something.
    pub fn is_write(self) -> bool {
        matches!(self, Self::Create | Self::Records)
    }
}

impl Call {
    /// The provider's endpoint, or `None` for a webhook.
    #[inline]
    pub fn endpoint(&self) -> Option<Endpoint> {
        Some(match self {
            Self::Create { .. } => Endpoint::Create,
            Self::Status { .. } => Endpoint::Status,
            Self::Result { .. } => Endpoint::Result,
            Self::Cancel { .. } => Endpoint::Cancel,
            Self::Records { .. } => Endpoint::Records,
            Self::FindJob { .. } | Self::Lookup(_) => Endpoint::Lookup,
            Self::Shipments(_) => Endpoint::Shipments,
            Self::Background => Endpoint::Background,
            Self::Webhook { .. } => return None,
        })
    }

    /// How many records it writes.
    #[inline]
    pub fn records_written(&self) -> u64 {
        match self {
            Self::Records { batch, .. } => batch.records.len() as u64,
            _ => 0,
        }
    }
}
