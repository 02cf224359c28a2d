//! A real service's URL and ETag for a job. The poller itself sees only handles.

use std::sync::Arc;

use http::{HeaderValue, Uri};
use iri_string::types::{UriAbsoluteStr, UriReferenceStr};

use crate::engine::live::origin::Origin;
use crate::protocol::{ETag, Handle};
use crate::time::Time;

pub(super) struct RemoteJob {
    pub origin: Arc<Origin>,
    /// The status URL's path and query.
    pub target: Uri,
    /// When the answer with its status URL arrived.
    pub created_at: Time,
    pub etag: Option<HeaderValue>,
    /// The service's id for it. It is kept only for list calls and polls by POST.
    pub id: String,
    /// Whether `target` is now that of its result, to which a 303 pointed.
    pub is_at_result: bool,
    version: u16,
}

impl RemoteJob {
    /// `url` may be relative to `base`, the URL that was requested (RFC 3986 §5).
    pub(super) fn new(url: &str, base: &str, home: &Arc<Origin>, created_at: Time) -> Option<Self> {
        let url = UriReferenceStr::new(url).ok()?;
        let base = UriAbsoluteStr::new(base).ok()?;
        let url: Uri = url.resolve_against(base).to_string().parse().ok()?;
        let mut origin = Arc::new(Origin::of(&url).ok()?);
        // Most jobs are at the target itself, and sharing its origin saves memory.
        if origin == *home {
            origin = home.clone();
        }
        Some(Self {
            origin,
            target: url.path_and_query()?.clone().into(),
            created_at,
            etag: None,
            id: String::new(),
            is_at_result: false,
            version: 0,
        })
    }

    pub(super) fn redirect(&mut self, location: &str, home: &Arc<Origin>) {
        let base = format!("{}{}", self.origin, self.target);
        if let Some(result) = Self::new(location, &base, home, self.created_at) {
            (self.origin, self.target) = (result.origin, result.target);
            self.is_at_result = true;
        }
    }

    /// Stores the service's ETag, and returns the typed one that the poller gets in its place.
    pub(super) fn store_etag(&mut self, poller: Handle, etag: &HeaderValue) -> ETag {
        if self.etag.as_ref() != Some(etag) {
            // It is copied, because the original would keep alive its connection's whole read buffer.
            self.etag = HeaderValue::from_bytes(etag.as_bytes()).ok();
            self.version = self.version.wrapping_add(1);
        }
        ETag {
            job_serial: poller.serial,
            version: self.version,
        }
    }
}

/// Whether so many ids of this length leave a URL under the 64 kB that `http` can hold.
pub(super) fn fits_in_a_list(escaped_id: &str, count: u32) -> bool {
    !escaped_id.is_empty() && (escaped_id.len() + 1) * count as usize <= 50_000
}
