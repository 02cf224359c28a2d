//! A real service's names for a poller's job, which the poller itself never sees.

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
    /// When the request that named it was answered.
    pub named_at: Time,
    pub etag: Option<HeaderValue>,
    version: u16,
}

impl RemoteJob {
    /// `url` may be relative to `base`, the URL that was asked (RFC 3986 §5).
    pub fn at(url: &str, base: &str, home: &Arc<Origin>, named_at: Time) -> Option<Self> {
        let (url, base) = (
            UriReferenceStr::new(url).ok()?,
            UriAbsoluteStr::new(base).ok()?,
        );
        let url: Uri = url.resolve_against(base).to_string().parse().ok()?;
        let origin = Origin::of(&url).ok()?;
        Some(Self {
            origin: if origin == **home {
                home.clone()
            } else {
                Arc::new(origin)
            },
            target: url.path_and_query()?.clone().into(),
            named_at,
            etag: None,
            version: 0,
        })
    }

    /// Keeps the service's tag, and gives the one that stands for it.
    pub fn tag(&mut self, poller: Handle, etag: &HeaderValue) -> ETag {
        if self.etag.as_ref() != Some(etag) {
            // A copy, since the original holds on to its connection's whole read buffer.
            self.etag = HeaderValue::from_bytes(etag.as_bytes()).ok();
            self.version = self.version.wrapping_add(1);
        }
        ETag {
            job_serial: poller.serial,
            version: self.version,
        }
    }
}
