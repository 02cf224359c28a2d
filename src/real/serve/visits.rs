//! The requests that are under way. One is over once the provider has served it and its client has
//! had the answer or has gone.

use rustc_hash::FxHashMap;
use slab::Slab;
use tokio::sync::oneshot;

use super::id_map::NamedRecords;
use super::journal::Entry;
use crate::engine::live::relay::{Relay, Rest};
use crate::protocol::Call;
use crate::protocol::wire::HttpResponse;
use crate::provider::Strike;
use crate::real::grading::Visit;
use crate::scenario::ListedRoute;

/// A request takes effect even if its client has gone, so under a stall these pile up. Past either
/// bound, new requests are turned away.
const MAX_ABANDONED: usize = 50_000;
const MAX_ABANDONED_BYTES: u64 = 64 << 20;

pub(super) struct OpenVisit<'a> {
    pub visit: Visit,
    pub entry: Entry,
    pub call: Call,
    pub records: NamedRecords,
    pub listed: Option<&'a ListedRoute>,
    pub is_head: bool,
    /// The Host header, if the answer needs it for an absolute URL.
    pub host: Option<http::uri::Authority>,
    /// The limit or fault that refused it.
    pub refusal: Option<Box<Strike>>,
    /// What is to go upstream, and what has come back.
    pub outbound: Option<Box<http::Request<Relay>>>,
    /// Dropping it tells the request at the upstream that its client has gone.
    pub presence: Option<oneshot::Sender<()>>,
    pub upstream_answer: Option<Box<HttpResponse>>,
    pub rest_of_answer: Rest,
    pub is_answer_lost: bool,
    /// About how much memory it holds.
    pub size: u64,
    pub is_served: bool,
    pub is_abandoned: bool,
}

#[derive(Default)]
pub(super) struct Visits<'a> {
    pub open: Slab<OpenVisit<'a>>,
    /// The one that each connection awaits the answer to.
    awaited: FxHashMap<u64, usize>,
    abandoned: usize,
    abandoned_bytes: u64,
}

impl<'a> Visits<'a> {
    pub(super) fn is_full(&self) -> bool {
        self.abandoned >= MAX_ABANDONED || self.abandoned_bytes >= MAX_ABANDONED_BYTES
    }

    pub(super) fn insert(&mut self, visit: OpenVisit<'a>) -> usize {
        let connection = visit.visit.arrival.connection;
        let key = self.open.insert(visit);
        self.awaited.insert(connection, key);
        key
    }

    /// Returns the visit that a closed connection was waiting for, if there was one.
    pub(super) fn abandon(&mut self, connection: u64) -> Option<usize> {
        let key = self.awaited.remove(&connection)?;
        self.open[key].is_abandoned = true;
        self.open[key].presence = None;
        self.abandoned += 1;
        self.abandoned_bytes += self.open[key].size;
        Some(key)
    }

    pub(super) fn remove(&mut self, key: usize) -> OpenVisit<'a> {
        let over = self.open.remove(key);
        if over.is_abandoned {
            self.abandoned -= 1;
            self.abandoned_bytes -= over.size;
        } else {
            self.awaited.remove(&over.visit.arrival.connection);
        }
        over
    }
}
