//! Turns the ids that real clients choose into the handles that the provider takes.

use std::hash::{BuildHasher, Hash, RandomState};
use std::net::IpAddr;

use super::id_cache::IdCache;
use crate::protocol::wire::{ParsedBatch, ParsedCall, ParsedCreate};
use crate::protocol::{Batch, Body, Call, ClientId, Handle, IdempotencyKey, RecordId, Response};
use crate::real::grading::RecordFacts;
use crate::scenario::{Duplicates, Scenario};

const MAX_NAME_BYTES: usize = 64;
const RECORDS_PER_ENTRY: usize = 10;

/// The records of a request, in its order.
#[derive(Default)]
pub(super) struct NamedRecords {
    /// Each with the client's own id for it.
    pub names: Vec<(RecordId, String)>,
    pub facts: Vec<RecordFacts>,
}

/// The body that an idempotency key was first used with.
#[derive(Clone, Copy, Default)]
struct Payload {
    digest: u64,
    bytes: u64,
    /// Counts requests with the key that are in flight or succeeded. At zero, it is free again.
    holders: u32,
}

impl IdCache<Payload> {
    /// Returns the key's handle, and the payload that it was first used with.
    fn acquire(&mut self, key: u64, digest: u64, bytes: u64) -> (IdempotencyKey, Payload) {
        let handle = self.find(key).unwrap_or_else(|| self.insert(Some(key)));
        let first = self.value_mut(handle);
        if first.holders == 0 {
            first.digest = digest;
            first.bytes = bytes;
        }
        first.holders = first.holders.saturating_add(1);
        (IdempotencyKey(handle), *first)
    }

    fn release(&mut self, key: IdempotencyKey) {
        if let Some(payload) = self.values.get_mut(key.0) {
            payload.holders -= 1;
        }
    }
}

#[derive(Default)]
struct Reference {
    /// What a webhook calls the job: the client's own name for it, or else its id.
    name: Option<String>,
    /// Whether a later request can refer to it.
    can_be_found: bool,
    has_job: bool,
}

pub(super) struct IdMap {
    hasher: RandomState,
    shows_client_names: bool,
    honours_keys: bool,
    /// Whether the provider takes an id to be unique, whatever the content beside it.
    has_unique_ids: bool,

    /// Holds each client's name.
    clients: IdCache<String>,
    references: IdCache<Reference>,
    /// References of refused creations. They are reused, so that many refusals evict no job.
    spare_references: Vec<Handle>,
    create_keys: IdCache<Payload>,
    batch_keys: IdCache<Payload>,
    /// By id and content, since an id may mean something only within its batch.
    records: IdCache,
    /// The latest record with each id.
    record_ids: IdCache<Option<Handle>>,
}

impl IdMap {
    pub(super) fn new(scenario: &Scenario) -> Self {
        let entries = scenario.serve.remember as usize;

        Self {
            hasher: RandomState::new(),
            shows_client_names: scenario.serve.shows_client_names(),
            honours_keys: scenario.provider.idempotency,
            has_unique_ids: scenario.provider.records.duplicates == Duplicates::Reject,

            clients: IdCache::new(entries),
            references: IdCache::new(entries),
            spare_references: Vec::new(),
            create_keys: IdCache::new(entries),
            batch_keys: IdCache::new(entries),
            records: IdCache::new(entries * RECORDS_PER_ENTRY),
            record_ids: IdCache::new(entries * RECORDS_PER_ENTRY),
        }
    }

    pub(super) fn evictions(&self) -> u64 {
        let keys = self.create_keys.evictions + self.batch_keys.evictions;
        keys + self.clients.evictions + self.references.evictions + self.records.evictions
    }

    fn digest(&self, id: impl Hash) -> u64 {
        self.hasher.hash_one(id)
    }

    /// Identifies a client by its header, or else by its address.
    pub(super) fn client(&mut self, header: Option<&[u8]>, address: IpAddr) -> ClientId {
        let digest = self.digest(header.ok_or(address));
        if let Some(handle) = self.clients.touch(digest) {
            return ClientId(handle);
        }
        let handle = self.clients.insert(Some(digest));
        let mut name = match header {
            None => address.to_canonical().to_string(),
            Some(name) if self.shows_client_names => String::from_utf8_lossy(name).into(),
            Some(_) => format!("client-{}", handle.serial),
        };
        if name.len() > MAX_NAME_BYTES {
            name.truncate(name.floor_char_boundary(MAX_NAME_BYTES));
            // The number keeps two long names apart after they are cut.
            name += &format!("…{}", handle.serial);
        }
        *self.clients.value_mut(handle) = name;
        ClientId(handle)
    }

    pub(super) fn client_name(&self, client: ClientId) -> &str {
        let name = self.clients.values.get(client.0);
        name.map_or("a forgotten client", String::as_str)
    }

    pub(super) fn reference_name(&self, reference: ClientId) -> Option<&str> {
        self.references.values.get(reference.0)?.name.as_deref()
    }

    /// Returns the typed call and its records. `forget` gets each record id that is being reused.
    ///
    /// The provider detects a misused idempotency key by comparing typed calls, which leave out
    /// most of a body. So if a key is used again with another body, the call is made to differ too.
    pub(super) fn call(
        &mut self,
        parsed: ParsedCall,
        body: &[u8],
        forget: impl FnMut(RecordId),
    ) -> (Call, NamedRecords) {
        let call = match parsed {
            ParsedCall::Records(batch) => return self.write_batch(batch, body, forget),
            ParsedCall::Lookup(batch) => return self.lookup(batch),
            ParsedCall::Create(create) => self.create(create, body),
            ParsedCall::FindJob(name) => {
                let known = self.references.find(self.digest(name));
                let reference = ClientId(known.unwrap_or_default());
                Call::FindJob { reference }
            }

            ParsedCall::Typed(call) => call,
        };
        (call, NamedRecords::default())
    }

    fn write_batch(
        &mut self,
        parsed: ParsedBatch,
        body: &[u8],
        mut forget: impl FnMut(RecordId),
    ) -> (Call, NamedRecords) {
        let mut records = NamedRecords::default();
        for (id, content) in parsed.ids.into_iter().zip(parsed.contents) {
            let id_digest = self.digest(&id);
            let digest = self.digest((id_digest, if self.has_unique_ids { None } else { content }));
            let evictions = self.records.evictions;
            let known = self.records.touch(digest);
            let handle = known.unwrap_or_else(|| self.records.insert(Some(digest)));
            if self.records.evictions > evictions {
                forget(RecordId(handle.slot));
            }
            let of_id = self
                .record_ids
                .touch(id_digest)
                .unwrap_or_else(|| self.record_ids.insert(Some(id_digest)));
            let latest = self.record_ids.value_mut(of_id).replace(handle);
            let namesake = latest.filter(|latest| *latest != handle && self.records.has(*latest));
            records.facts.push(RecordFacts {
                content,
                namesake: namesake.map(|other| RecordId(other.slot)),
            });
            records.names.push((RecordId(handle.slot), id));
        }
        let mut batch = typed_batch(&records, parsed.payload_bytes);
        let mut key = None;
        if self.honours_keys
            && let Some(text) = parsed.key
        {
            let (text, body) = (self.digest(text), self.digest(body));
            let (handle, first) = self.batch_keys.acquire(text, body, batch.payload_bytes);
            if first.digest != body && first.bytes == batch.payload_bytes {
                batch.payload_bytes += 1;
            }
            key = Some(handle);
        }
        (Call::Records { batch, key }, records)
    }

    fn lookup(&self, parsed: ParsedBatch) -> (Call, NamedRecords) {
        let mut records = NamedRecords::default();
        for id in parsed.ids {
            let of_id = self.record_ids.find(self.digest(&id));
            let latest = of_id.and_then(|of_id| *self.record_ids.values.get(of_id)?);
            let known = latest.filter(|latest| self.records.has(*latest));
            // An unknown id gets a slot outside the cache, where nothing is ever stored.
            let slot = known.map_or(self.records.capacity as u32, |handle| handle.slot);
            records.names.push((RecordId(slot), id));
        }
        let batch = typed_batch(&records, parsed.payload_bytes);
        (Call::Lookup(batch), records)
    }

    fn create(&mut self, create: ParsedCreate, body: &[u8]) -> Call {
        let mut digest = create.reference.as_ref().map(|name| self.digest(name));
        let mut key = None;
        if let Some(text) = create.key {
            let (text, body) = (self.digest(text), self.digest(body));
            let mut body_differs = false;
            if self.honours_keys {
                let (handle, first) = self.create_keys.acquire(text, body, 0);
                key = Some(handle);
                body_differs = first.digest != body;
            }
            // With no reference, only a key can show that two creations are the same one.
            if digest.is_none() || body_differs {
                digest = Some(self.digest((text, body)));
            }
        }
        let known = match digest {
            Some(digest) => self.references.find(digest),
            None => self.take_spare_reference(),
        };
        let reference = known.unwrap_or_else(|| self.references.insert(digest));
        if let Some(state) = self.references.values.claim(reference, drop) {
            state.can_be_found = digest.is_some();
            if create.announce && create.reference.is_some() {
                state.name = create.reference;
            }
        }
        Call::Create {
            reference: ClientId(reference),
            announce: create.announce,
            key,
        }
    }

    fn take_spare_reference(&mut self) -> Option<Handle> {
        let spare = self.spare_references.pop()?;
        let is_current = self.references.values.get(spare).is_some();
        is_current.then_some(spare)
    }

    /// Updates keys and references from the provider's response to a call.
    pub(super) fn handle_response(&mut self, call: &Call, response: &Response) {
        let has_failed = !response.is_success();
        match call {
            Call::Records { key: Some(key), .. } if has_failed => self.batch_keys.release(*key),
            Call::Create { key: Some(key), .. } if has_failed => self.create_keys.release(*key),
            _ => {}
        }
        if let Call::Create {
            reference,
            announce,
            ..
        } = call
            && let Some(state) = self.references.values.get_mut(reference.0)
        {
            if let Body::Job(job) = &response.body {
                if *announce && state.name.is_none() {
                    state.name = Some(format!("{:016x}", job.id.0.to_bits()));
                }
                // Jobs are freed only with their reference. To bound memory, each further job
                // under one reference must therefore use up a slot too.
                if std::mem::replace(&mut state.has_job, true) {
                    self.references.evict_next();
                }
            } else if !state.can_be_found {
                self.spare_references.push(reference.0);
            }
        }
    }
}

fn typed_batch(records: &NamedRecords, payload_bytes: u64) -> Box<Batch> {
    Box::new(Batch {
        records: records.names.iter().map(|(record, _)| *record).collect(),
        payload_bytes,
    })
}
