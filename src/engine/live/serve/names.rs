//! Turns the ids that real clients choose into the handles that the provider takes.

use std::hash::{BuildHasher, Hash, RandomState};
use std::net::IpAddr;

use super::ring::Ring;
use crate::protocol::wire::Asked;
use crate::protocol::{
    Batch, Body, Call, ClientId, Handle, IdempotencyKey, RecordId, Response, Slots,
};
use crate::scenario::Scenario;

const LONGEST_NAME: usize = 64;
const RECORDS_PER_PLACE: usize = 10;

/// What a key was first used with.
#[derive(Clone, Copy, Default)]
struct Payload {
    digest: u64,
    bytes: u64,
    /// Requests with the key that are under way or succeeded. With none, the key is free again.
    holders: u32,
}

struct Keys {
    ring: Ring,
    payloads: Slots<Payload>,
}

impl Keys {
    /// Gives the key, and its first payload if this one differs.
    fn take(&mut self, key: u64, digest: u64, bytes: u64) -> (IdempotencyKey, Option<Payload>) {
        let handle = self
            .ring
            .find(key)
            .unwrap_or_else(|| self.ring.insert(Some(key)));
        let first = self
            .payloads
            .claim(handle, drop)
            .expect("a ring's serials only rise");
        if first.holders == 0 {
            *first = Payload {
                digest,
                bytes,
                holders: 0,
            };
        }
        first.holders = first.holders.saturating_add(1);
        (
            IdempotencyKey(handle),
            Some(*first).filter(|first| first.digest != digest),
        )
    }

    fn release(&mut self, key: IdempotencyKey) {
        if let Some(payload) = self.payloads.get_mut(key.0) {
            payload.holders -= 1;
        }
    }
}

#[derive(Default)]
struct Reference {
    /// What an announcement calls the job: the client's own name for it, or else its id.
    name: Option<String>,
    /// Whether a later request can name it again.
    is_named: bool,
    has_job: bool,
}

pub(super) struct Names {
    hasher: RandomState,
    shows_client_names: bool,
    honours_keys: bool,
    shipments: u32,
    clients: Ring,
    client_names: Slots<String>,
    references: Ring,
    reference_notes: Slots<Reference>,
    /// Made for creations that were then refused, so that a flood of those evicts no job.
    spare_references: Vec<Handle>,
    create_keys: Keys,
    batch_keys: Keys,
    records: Ring,
    /// Beyond the ring, and so never stored.
    unknown_record: RecordId,
}

impl Names {
    pub fn new(scenario: &Scenario) -> Self {
        let places = scenario.serve.remember as usize;
        let keys = || Keys {
            ring: Ring::new(places),
            payloads: Slots::default(),
        };
        Self {
            hasher: RandomState::new(),
            shows_client_names: scenario.serve.shows_client_names(),
            honours_keys: scenario.provider.idempotency,
            shipments: scenario
                .shipment_events()
                .and_then(|(webhooks, _)| webhooks.shipments)
                .unwrap_or(0),
            clients: Ring::new(places),
            client_names: Slots::default(),
            references: Ring::new(places),
            reference_notes: Slots::default(),
            spare_references: Vec::new(),
            create_keys: keys(),
            batch_keys: keys(),
            records: Ring::new(places * RECORDS_PER_PLACE),
            unknown_record: RecordId((places * RECORDS_PER_PLACE) as u32),
        }
    }

    pub fn evictions(&self) -> u64 {
        let keys = [&self.create_keys.ring, &self.batch_keys.ring];
        [&self.clients, &self.references, &self.records]
            .iter()
            .chain(&keys)
            .map(|ring| ring.evictions)
            .sum()
    }

    fn digest(&self, id: impl Hash) -> u64 {
        self.hasher.hash_one(id)
    }

    pub fn client(&mut self, header: Option<&[u8]>, address: IpAddr) -> ClientId {
        let digest = self.digest(header.ok_or(address));
        ClientId(self.clients.touch(digest).unwrap_or_else(|| {
            let handle = self.clients.insert(Some(digest));
            let mut name = match header {
                None => address.to_canonical().to_string(),
                Some(name) if self.shows_client_names => String::from_utf8_lossy(name).into(),
                Some(_) => format!("client-{}", handle.serial),
            };
            // The number keeps two long names apart once they are cut.
            if name.len() > LONGEST_NAME {
                name = format!(
                    "{}…{}",
                    &name[..name.floor_char_boundary(LONGEST_NAME)],
                    handle.serial
                );
            }
            *self
                .client_names
                .claim(handle, drop)
                .expect("a ring's serials only rise") = name;
            handle
        }))
    }

    pub fn client_name(&self, client: ClientId) -> String {
        self.client_names.get(client.0).cloned().unwrap_or_default()
    }

    pub fn reference_name(&self, reference: ClientId) -> Option<&str> {
        self.reference_notes.get(reference.0)?.name.as_deref()
    }

    /// Gives the call, and the client's own id for each of its records. `forget` gets each record
    /// id that is about to be reused.
    ///
    /// The provider compares typed calls, which leave out most of a body. So where a key comes back
    /// with other bytes, the call is made to differ too.
    pub fn call(
        &mut self,
        asked: Asked,
        body: &[u8],
        mut forget: impl FnMut(RecordId),
    ) -> (Call, Vec<(RecordId, String)>) {
        let batch = |named: &[(RecordId, String)], payload_bytes| {
            Box::new(Batch {
                records: named.iter().map(|(record, _)| *record).collect(),
                payload_bytes,
            })
        };
        match asked {
            Asked::Create {
                reference,
                announce,
                key,
            } => (self.create(reference, announce, key, body), Vec::new()),
            Asked::FindJob { reference } => {
                let known = self.references.find(self.digest(reference));
                (
                    Call::FindJob {
                        reference: ClientId(known.unwrap_or_default()),
                    },
                    Vec::new(),
                )
            }
            Asked::Records {
                ids,
                mut payload_bytes,
                key,
            } => {
                let named: Vec<_> = ids
                    .into_iter()
                    .map(|id| (self.record(&id, &mut forget), id))
                    .collect();
                let key = key.filter(|_| self.honours_keys).map(|key| {
                    let (key, first) =
                        self.batch_keys
                            .take(self.digest(key), self.digest(body), payload_bytes);
                    payload_bytes +=
                        u64::from(first.is_some_and(|first| first.bytes == payload_bytes));
                    key
                });
                (
                    Call::Records {
                        batch: batch(&named, payload_bytes),
                        key,
                    },
                    named,
                )
            }
            Asked::Lookup { ids, payload_bytes } => {
                let known = |id: &String| {
                    self.records
                        .find(self.digest(id))
                        .map(|found| RecordId(found.slot))
                };
                let named: Vec<_> = ids
                    .into_iter()
                    .map(|id| (known(&id).unwrap_or(self.unknown_record), id))
                    .collect();
                (Call::Lookup(batch(&named, payload_bytes)), named)
            }
            Asked::Typed(Call::Shipments(asked)) => {
                let known = asked
                    .into_iter()
                    .filter(|shipment| *shipment < self.shipments);
                (Call::Shipments(known.collect()), Vec::new())
            }
            Asked::Typed(call) => (call, Vec::new()),
        }
    }

    fn record(&mut self, id: &String, forget: &mut impl FnMut(RecordId)) -> RecordId {
        let (digest, evictions) = (self.digest(id), self.records.evictions);
        let record = RecordId(
            self.records
                .touch(digest)
                .unwrap_or_else(|| self.records.insert(Some(digest)))
                .slot,
        );
        if self.records.evictions > evictions {
            forget(record);
        }
        record
    }

    fn create(
        &mut self,
        name: Option<String>,
        announce: bool,
        key: Option<String>,
        body: &[u8],
    ) -> Call {
        let sent_with = key.map(|key| (self.digest(key), self.digest(body)));
        let taken = sent_with
            .filter(|_| self.honours_keys)
            .map(|(key, body)| self.create_keys.take(key, body, 0));
        let differs = taken.is_some_and(|(_, first)| first.is_some());
        // With no reference, only a key can show that two creations are the same one.
        let digest = match &name {
            Some(name) if !differs => Some(self.digest(name)),
            _ => sent_with.map(|sent_with| self.digest(sent_with)),
        };
        let known = match digest {
            Some(digest) => self.references.find(digest),
            None => self
                .spare_references
                .pop()
                .filter(|spare| self.reference_notes.get(*spare).is_some()),
        };
        let reference = known.unwrap_or_else(|| self.references.insert(digest));
        if let Some(note) = self.reference_notes.claim(reference, drop) {
            note.is_named = digest.is_some();
            note.name = name.filter(|_| announce).or(note.name.take());
        }
        Call::Create {
            reference: ClientId(reference),
            announce,
            key: taken.map(|(key, _)| key),
        }
    }

    /// Takes in what the provider made of a call.
    pub fn settle(&mut self, call: &Call, response: &Response) {
        match call {
            Call::Records { key: Some(key), .. } if !response.is_success() => {
                self.batch_keys.release(*key)
            }
            Call::Create { key: Some(key), .. } if !response.is_success() => {
                self.create_keys.release(*key)
            }
            _ => {}
        }
        let Call::Create {
            reference,
            announce,
            ..
        } = call
        else {
            return;
        };
        let Some(note) = self.reference_notes.get_mut(reference.0) else {
            return;
        };
        match &response.body {
            Body::Job(job) => {
                if *announce && note.name.is_none() {
                    note.name = Some(format!("{:016x}", job.id.0.to_bits()));
                }
                // A reference's jobs are freed with it, so each further one must age the ring.
                if std::mem::replace(&mut note.has_job, true) {
                    self.references.vacate();
                }
            }
            _ if !note.is_named => self.spare_references.push(reference.0),
            _ => {}
        }
    }
}
