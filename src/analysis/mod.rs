//! From runs to answers.

mod backlogs;
pub mod compare;
mod confirm;
pub mod findings;
pub mod plan;
mod quantity;
mod runner;
pub mod solve;
mod spread;
pub mod sweep;
mod trial;
mod verdict;

pub use backlogs::BacklogJudge;
pub use confirm::Confirmation;
pub use runner::{Mode, RunError, Runner, assemble, simulate};
pub use trial::{Objection, QuestionError, Subject, require_workload};

use crate::metrics::{Metric, Part};
use crate::scenario::suggest;

/// Refuses a name that is no metric's, and offers the nearest that is.
pub fn known_metric(name: &str) -> Result<(), String> {
    let nearest = || suggest(name, Metric::ALL.iter().map(|metric| metric.name()));
    Part::parse(name)
        .map(drop)
        .ok_or_else(|| format!("unknown metric `{name}`; {}", nearest()))
}
