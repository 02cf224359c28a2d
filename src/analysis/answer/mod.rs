//! What a report opens with: what to choose, when and why a target broke, and what is traded.

mod choice;
mod misses;
mod trades;

use crate::results::{Answer, StrategyResults};

pub(super) fn of(strategies: &[StrategyResults]) -> Answer {
    Answer {
        choice: choice::of(strategies),
        misses: misses::of(strategies),
        trades: trades::of(strategies),
    }
}

/// Such as "a, b and c".
fn list(items: &[String]) -> String {
    match items {
        [] => String::new(),
        [only] => only.clone(),
        [first @ .., last] => format!("{} and {last}", first.join(", ")),
    }
}
