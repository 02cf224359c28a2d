//! A record as the client holds it, alone or in a parcel that must stay together.

use crate::protocol::{IdempotencyKey, RecordId};
use crate::time::{Duration, Time};

/// Ordered oldest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Record {
    pub arrived: Time,
    pub id: RecordId,
    /// The source offered it twice, and this is the second. Only the first is accounted for.
    pub is_repeat: bool,
    pub attempts: u32,
    /// Never, until it is sent.
    pub first_sent: Time,
    pub last_backoff: Duration,
}

impl Record {
    #[inline]
    pub fn fresh(id: RecordId, arrived: Time, is_repeat: bool) -> Self {
        Self {
            arrived,
            id,
            is_repeat,
            attempts: 0,
            first_sent: Time::NEVER,
            last_backoff: Duration::ZERO,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    /// The records may be batched anew for each send.
    Send,
    /// They go again exactly as they are, under the same key.
    SendFrozen(IdempotencyKey),
    /// Ask which of them are stored. So many lookups have failed already.
    LookUp { failures: u32 },
}

#[derive(Debug)]
pub(super) struct Parcel {
    pub purpose: Purpose,
    pub records: Vec<Record>,
}

impl Parcel {
    pub fn of_lane(&self, lane: usize) -> impl Iterator<Item = &Record> {
        self.records
            .iter()
            .filter(move |record| record.id.lane() == lane)
    }

    /// What it costs a limiter that counts records.
    pub fn records_written(&self) -> u64 {
        if matches!(self.purpose, Purpose::LookUp { .. }) {
            0
        } else {
            self.records.len() as u64
        }
    }
}
