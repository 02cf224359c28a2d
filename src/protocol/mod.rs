//! Requests and responses as small typed values, and their form on the wire.

mod dialect;
mod event;
pub mod headers;
mod id;
mod id_set;
mod query;
mod request;
mod response;
mod rewrite;
pub mod wire;

pub use dialect::Dialect;
pub use event::{Event, Notice, ShipmentStatus};
pub use headers::{Allowance, Condition, ETag, HttpDate, RetryAfter};
pub use id::{Arena, ClientId, Handle, IdempotencyKey, JobId, RecordId, RequestId, Slots};
pub use id_set::IdSet;
pub use query::hide_query;
pub use request::{BackendId, Batch, Call, Cost, Endpoint, Request, Route};
pub use response::{Body, JobState, JobView, Outcome, Problem, Response, Verdict};
pub use rewrite::{Rewrite, Rewrites};
