//! Drives the clients and the provider. An engine moves messages and time, and nothing else.

mod control;
mod error;
pub mod live;
pub mod simulated;

pub use control::{Control, Run};
pub use error::EngineError;
