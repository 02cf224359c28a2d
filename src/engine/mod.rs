//! Drives the clients and the provider. An engine moves messages and time, and nothing else.

mod context;
mod control;
mod error;
mod in_flight;
pub mod live;
pub mod saturated;
pub mod simulated;
mod timer_wheel;
pub mod world;

pub use control::{Control, RunOptions};
pub use error::EngineError;
