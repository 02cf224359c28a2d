//! A real service's ids and ETags for the watched resources. The watcher itself sees only numbers.

use std::hash::BuildHasher;

use http::{HeaderValue, header};
use rustc_hash::FxBuildHasher;

use super::jobs::fits_in_a_list;
use crate::protocol::wire::{HttpResponse, escape_id};
use crate::protocol::{Body, ByResource, Call, ETag, MAX_LIST, ResourceView, Response};
use crate::scenario::Scenario;

#[derive(Clone, Default)]
struct Remote {
    version: u32,
    /// Of the last answer for the list that starts with this resource.
    etag: Option<HeaderValue>,
    digest: Option<u64>,
}

#[derive(Default)]
pub(super) struct RemoteResources {
    all: ByResource<Remote>,
    /// Escaped for a URL.
    ids: Vec<String>,
    path: String,
    list_path: String,
}

impl RemoteResources {
    pub(super) fn new(scenario: &Scenario) -> Result<Self, String> {
        let Some(watch) = &scenario.watch else {
            return Ok(Self::default());
        };
        let ids = Vec::from_iter(scenario.target.resource_ids.iter().map(|id| escape_id(id)));
        let mut longest_list = watch.kinds().iter().map(|kind| kind.batch_size).max();
        if scenario
            .changes
            .values()
            .any(|change| change.set.contains_key("watch"))
        {
            longest_list = Some(MAX_LIST);
        }
        if !ids
            .iter()
            .all(|id| fits_in_a_list(id, longest_list.unwrap_or(1)))
        {
            return Err("`target.resource_ids`: an id is empty, or too long for a list of `watch.batch_size`".into());
        }
        let dialect = &scenario.dialect.watch;
        Ok(Self {
            all: ByResource::new(watch.counts()),
            ids,
            path: dialect.path.clone(),
            list_path: dialect.list_path.clone(),
        })
    }

    /// The path and query of a poll.
    pub(super) fn target(&self, poll: &Call) -> String {
        let name = |id: &u32| match self.ids.len() {
            0 => id.to_string(),
            count => self.ids[*id as usize % count].clone(),
        };
        let ids = Vec::from_iter(poll.resources().iter().map(name)).join(",");
        match poll {
            Call::Resource { .. } => self.path.replacen("{id}", &ids, 1),
            _ => self.list_path.replacen("{ids}", &ids, 1),
        }
    }

    pub(super) fn etag(&self, poll: &Call) -> Option<HeaderValue> {
        self.all.get(*poll.resources().first()?)?.etag.clone()
    }

    /// Reads a 2xx answer. If it differs from the last, every resource in it counts as changed.
    pub(super) fn read(&mut self, poll: &Call, answer: &HttpResponse, response: &mut Response) {
        let etag = answer
            .headers()
            .get(header::ETAG)
            .map(HeaderValue::as_bytes);
        let digest = FxBuildHasher.hash_one(etag.unwrap_or(answer.body()));
        let first = self.all.entry(poll.resources()[0]);
        let has_changed = first
            .digest
            .replace(digest)
            .is_some_and(|last| last != digest);
        // It is copied, because the original would keep alive its connection's whole read buffer.
        first.etag = etag.and_then(|etag| HeaderValue::from_bytes(etag).ok());
        response.etag = etag.map(|_| ETag::FOREIGN);
        let view = |id: &u32| {
            let remote = self.all.entry(*id);
            remote.version += u32::from(has_changed);
            ResourceView {
                id: *id,
                version: remote.version,
                has_ended: false,
            }
        };
        response.body = Body::Resources(poll.resources().iter().map(view).collect());
    }
}
