//! Says in words what the drain's figures cannot: that it will not drain, or why it is unknown.

use indexmap::IndexMap;

use super::outline::about;
use super::value;
use crate::capacity::{Backlog, Drain, Ending};
use crate::metrics::{Unit, Value};
use crate::results::{Results, StrategyResults};

pub const fn title(backlog: Backlog) -> &'static str {
    match backlog {
        Backlog::Records => "Ingest backlog",
        Backlog::Jobs => "Job backlog",
        Backlog::Events => "Consumer backlog",
    }
}

/// Why a measured drain is not a time. `None` if it is one.
pub const fn why_unmeasured(ending: Ending) -> Option<&'static str> {
    match ending {
        Ending::Drained => None,
        Ending::GivenUp => Some("over 1% of it was given up, which is not draining"),
        Ending::ArrivalsEnded => Some("it fell only because arrivals ended with `duration`"),
        Ending::StillWaiting => Some("it was still there when the run ended"),
    }
}

/// A sentence for each thing that needs saying, naming the strategies that it is true of.
pub fn remarks(results: &Results) -> Vec<String> {
    let mut remarks: IndexMap<String, Vec<String>> = IndexMap::new();
    for backlog in Backlog::ALL {
        for strategy in &results.strategies {
            for remark in of_strategy(strategy, backlog) {
                remarks.entry(remark).or_default().push(strategy.name.clone());
            }
        }
    }
    remarks.iter().map(|(remark, names)| about(results, names, remark)).collect()
}

fn of_strategy(strategy: &StrategyResults, backlog: Backlog) -> Vec<String> {
    let drains = strategy.runs.iter().filter_map(|run| run.drain(backlog));
    let mut runs: IndexMap<String, usize> = IndexMap::new();
    for remark in drains.flat_map(of_drain) {
        *runs.entry(remark).or_default() += 1;
    }
    let total = strategy.runs.len();
    let sentence = |(remark, count)| match count < total {
        true => format!("{remark} (in {count} of {total} runs)."),
        false => format!("{remark}."),
    };
    runs.into_iter().map(sentence).collect()
}

fn of_drain(drain: &Drain) -> impl Iterator<Item = String> {
    let name = title(drain.backlog).to_lowercase();
    let estimate = match drain.estimate_s {
        Value::NEVER => Some(format!(
            "The {name} will not drain while arrivals last: μ = {} is no more than λ",
            value(Unit::PerSecond, drain.capacity.per_second().into()),
        )),
        Value::UNKNOWN => Some(format!("The {name} has no estimate: the settings do not give λ")),
        _ => None,
    };
    let measured =
        why_unmeasured(drain.ending).map(|why| format!("The {name} has no measured drain: {why}"));
    estimate.into_iter().chain(measured)
}
