//! Idempotency keys (draft-ietf-httpapi-idempotency-key-header-06).

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use crate::protocol::{Call, Endpoint, Handle, Response, Slots};

/// The first request that carried a key.
struct Original {
    /// Tells a repeat from another request under the same key.
    fingerprint: u64,
    /// `None` while it is queued or in service.
    response: Option<Response>,
}

type Table = Slots<Option<Box<Original>>>;

/// Each endpoint has keys of its own.
#[derive(Default)]
pub(super) struct IdempotencyKeys([Table; Endpoint::ALL.len()]);

impl IdempotencyKeys {
    /// The call's key and the table for it, if it has a key.
    fn table(&mut self, call: &Call) -> Option<(&mut Table, Handle)> {
        let key = call.idempotency_key()?;
        Some((&mut self.0[call.endpoint()? as usize], key.0))
    }

    /// The answer to a request whose key has been used before.
    pub(super) fn stored_answer(&mut self, call: &Call) -> Option<Response> {
        let (table, key) = self.table(call)?;
        // A late request whose key has been retired must not take effect, and nobody awaits its answer.
        let Some(entry) = table.claim(key, drop) else {
            return Some(Response::error(409));
        };
        let original = entry.as_deref()?;
        if original.fingerprint != FxBuildHasher.hash_one(call) {
            return Some(Response::error(422));
        }
        Some(original.response.clone().unwrap_or(Response::error(409)))
    }

    pub(super) fn register(&mut self, call: &Call) {
        if let Some((table, key)) = self.table(call)
            && let Some(entry) = table.get_mut(key)
        {
            *entry = Some(Box::new(Original {
                fingerprint: FxBuildHasher.hash_one(call),
                response: None,
            }));
        }
    }

    pub(super) fn remember(&mut self, call: &Call, response: &Response) {
        let Some(entry) = self.table(call).and_then(|(table, key)| table.get_mut(key)) else {
            return;
        };
        match entry {
            // A refusal is never stored, so the key is free again.
            _ if response.is_refusal() => *entry = None,
            Some(original) => original.response = Some(response.clone()),
            None => {}
        }
    }
}
