//! From runs to answers.

pub mod compare;
pub mod findings;
mod runner;
mod spread;
mod thresholds;

pub use runner::{Mode, RunError, Runner, assemble, simulate};
