//! Drives the clients and the provider. An engine moves messages and time, and nothing else.

mod context;
mod control;
mod in_flight;
pub(crate) mod live;
mod message;
mod need;
pub(crate) mod runbook;
mod sampler;
pub(crate) mod saturated;
pub(crate) mod simulated;
mod timer_wheel;
pub(crate) mod world;

pub(crate) use control::{Control, RunOptions};
pub(crate) use need::Need;

/// Why a run could not go on: it hit a cap, or could not use the network or the machine.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct EngineError(pub String);
