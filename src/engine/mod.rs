//! Drives the clients and the provider. An engine moves messages and time, and nothing else.

mod agenda;
mod control;
mod error;
mod exchanges;
mod hub;
pub mod live;
pub mod saturated;
pub mod simulated;
pub mod world;

pub use control::{Control, RunOptions};
pub use error::EngineError;
