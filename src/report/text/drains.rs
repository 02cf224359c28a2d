//! A drain in words: its working, that it will not drain, or why it is unknown.

use indexmap::IndexMap;

use super::outline::about;
use super::{seconds, value};
use crate::capacity::{Backlog, Drain, Ending};
use crate::metrics::figures::significant;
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
const fn why_unmeasured(ending: Ending) -> Option<&'static str> {
    match ending {
        Ending::Drained => None,
        Ending::GivenUp => Some("over 1% of it was given up, which is not draining"),
        Ending::ArrivalsEnded => Some("it fell only because arrivals ended"),
        Ending::StillWaiting => Some("it was still there when the run ended"),
    }
}

/// Such as "B/(μ−λ) = 12,000 ÷ (60/s − 20/s) = 300 s".
pub fn estimate(drain: &Drain) -> String {
    // More digits than elsewhere, since μ and λ can be close and the reader may check the sum.
    let rate = |rate: f64| match rate.is_finite() {
        true => format!("{}/s", significant(rate, 5)),
        false => value(Unit::PerSecond, rate.into()),
    };
    let (peak, capacity) =
        (value(Unit::Count, drain.peak.into()), rate(drain.capacity.per_second()));
    match (drain.arrival_rate_per_s.0.map(rate), drain.estimate_s.0) {
        (Some(arrivals), Some(f64::INFINITY)) => {
            format!("B = {peak} will not drain: μ = {capacity} is no more than λ = {arrivals}")
        }
        (Some(arrivals), Some(time)) => {
            format!("B/(μ−λ) = {peak} ÷ ({capacity} − {arrivals}) = {}", seconds(time))
        }
        _ => format!("B = {peak} and μ = {capacity}, but the settings do not give λ"),
    }
}

/// The time that it took, or why there is none.
pub fn measured(drain: &Drain) -> String {
    let time = value(Unit::Seconds, drain.measured_s);
    why_unmeasured(drain.ending).map_or(time.clone(), |why| format!("{time}, as {why}"))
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
        Value::NEVER => Some(format!("The {name} will not drain while arrivals last, as μ ≤ λ")),
        Value::UNKNOWN => Some(format!("The {name} has no estimate: the settings do not give λ")),
        _ => None,
    };
    let measured =
        why_unmeasured(drain.ending).map(|why| format!("The {name} has no measured drain: {why}"));
    estimate.into_iter().chain(measured)
}
