//! Drives the clients and the provider. An engine moves messages and time, and nothing else.

mod context;
mod control;
mod error;
mod in_flight;
pub(crate) mod live;
pub(crate) mod saturated;
pub(crate) mod simulated;
mod timer_wheel;
pub(crate) mod world;

pub(crate) use control::{Control, RunOptions};
pub(crate) use error::EngineError;
