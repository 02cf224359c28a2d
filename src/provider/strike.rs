//! What `serve` is told of a fault or a limit that struck a real client's request.

use indexmap::IndexMap;

use crate::protocol::Endpoint;
use crate::time::Duration;

#[derive(Debug)]
pub(crate) struct Strike {
    /// Such as "faults.outage".
    pub key: String,
    /// Whether it answered in place of the backend. Only then does the rest apply.
    pub is_refusal: bool,
    /// The scenario's own wording of the answer.
    pub body: Option<String>,
    pub headers: IndexMap<String, String>,
    /// How long the client should wait, whether or not Retry-After says so.
    pub wait: Duration,
    /// The endpoints that a refusal speaks for.
    pub endpoints: Vec<Endpoint>,
}
