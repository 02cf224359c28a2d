//! Load simulation and capacity planning.

pub mod analysis;
pub mod capacity;
pub mod cli;
mod client;
pub mod engine;
pub mod ledger;
pub mod limiter;
pub mod metrics;
pub mod protocol;
mod provider;
pub mod random;
pub mod report;
pub mod results;
pub mod scenario;
pub mod time;
