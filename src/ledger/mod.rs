//! Takes observations from both sides, and alone joins them.

mod decision;
mod measurement;

pub use decision::{Action, Decision, DecisionLog, Reason};
pub use measurement::Measurement;
