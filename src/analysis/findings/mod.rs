//! Says in words what the measurements show.

use crate::results::{Finding, StrategyResults};

pub fn of(_strategies: &[StrategyResults]) -> Vec<Finding> {
    Vec::new()
}
