//! Idempotency keys (draft-ietf-httpapi-idempotency-key-header-06).

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use crate::protocol::{Call, Handle, Response, Slots};

struct Use {
    fingerprint: u64,
    /// `None` while the original is queued or in service.
    response: Option<Response>,
}

#[derive(Default)]
pub(super) struct Keys {
    of_jobs: Slots<Option<Box<Use>>>,
    of_batches: Slots<Option<Box<Use>>>,
}

impl Keys {
    fn table(&mut self, call: &Call) -> Option<(&mut Slots<Option<Box<Use>>>, Handle)> {
        match call {
            Call::Create { key, .. } => Some((&mut self.of_jobs, key.as_ref()?.0)),
            Call::Records { key, .. } => Some((&mut self.of_batches, key.as_ref()?.0)),
            _ => None,
        }
    }

    /// The answer to a request whose key has been used before.
    pub fn repeat(&mut self, call: &Call) -> Option<Response> {
        let (table, key) = self.table(call)?;
        // A straggler whose key has been retired must not take effect, and nobody awaits its answer.
        let Some(earlier) = table.claim(key, drop) else {
            return Some(Response::error(409));
        };
        Some(match earlier.as_deref()? {
            earlier if earlier.fingerprint != fingerprint(call) => Response::error(422),
            earlier => earlier.response.clone().unwrap_or(Response::error(409)),
        })
    }

    pub fn register(&mut self, call: &Call) {
        if let Some(entry) = self.table(call).and_then(|(table, key)| table.get_mut(key)) {
            *entry = Some(Box::new(Use {
                fingerprint: fingerprint(call),
                response: None,
            }));
        }
    }

    pub fn finish(&mut self, call: &Call, response: &Response) {
        if let Some(Some(entry)) = self.table(call).and_then(|(table, key)| table.get_mut(key)) {
            entry.response = Some(response.clone());
        }
    }
}

fn fingerprint(call: &Call) -> u64 {
    match call {
        Call::Create {
            reference,
            announce,
            ..
        } => FxBuildHasher.hash_one((reference, announce)),
        Call::Records { batch, .. } => {
            FxBuildHasher.hash_one((&batch.records, batch.payload_bytes))
        }
        _ => 0,
    }
}
