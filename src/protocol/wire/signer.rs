//! Signs and verifies deliveries, according to Standard Webhooks 1.0.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use http::HeaderName;
use sha2::Sha256;

use super::{HttpRequest, header_text};
use crate::time::Duration;

pub(super) static ID: HeaderName = HeaderName::from_static("webhook-id");
pub(super) static TIMESTAMP: HeaderName = HeaderName::from_static("webhook-timestamp");
pub(super) static SIGNATURE: HeaderName = HeaderName::from_static("webhook-signature");

const TOLERANCE_SECONDS: u64 = 300;

#[derive(Clone)]
pub(crate) struct Signer(Hmac<Sha256>);

impl Signer {
    /// Takes base64, with or without the `whsec_` prefix.
    pub(crate) fn new(secret: &str) -> Option<Self> {
        let encoded = secret.strip_prefix("whsec_").unwrap_or(secret);
        let key = STANDARD.decode(encoded).ok().filter(|key| !key.is_empty());
        Hmac::new_from_slice(&key?).ok().map(Self)
    }

    /// Encodes `key` as a secret that [`Self::new`] accepts.
    pub(crate) fn secret(key: &[u8]) -> String {
        format!("whsec_{}", STANDARD.encode(key))
    }

    pub(super) fn sign(&self, id: &[u8], timestamp: &[u8], body: &[u8]) -> Hmac<Sha256> {
        let parts = [id, b".", timestamp, b".", body];
        parts.iter().fold(self.0.clone(), Mac::chain_update)
    }

    /// Returns `None` if a header is missing or malformed.
    pub(super) fn verify(&self, request: &HttpRequest, now: Duration) -> Option<bool> {
        let header = |name| header_text(request.headers(), name);
        let (id, timestamp) = (header(&ID)?, header(&TIMESTAMP)?);
        let is_fresh = timestamp.parse::<u64>().ok()?.abs_diff(now.as_secs()) <= TOLERANCE_SECONDS;
        let expected = self.sign(id.as_bytes(), timestamp.as_bytes(), request.body());
        let mut offered = header(&SIGNATURE)?
            .split(' ')
            .filter_map(|entry| STANDARD.decode(entry.strip_prefix("v1,")?).ok());
        Some(is_fresh && offered.any(|tag| expected.clone().verify_slice(&tag).is_ok()))
    }
}
