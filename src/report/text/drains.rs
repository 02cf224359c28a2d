//! A drain in words: its working, that it will not drain, or why it is unknown.

use indexmap::IndexMap;

use super::outline::about;
use super::{seconds, value};
use crate::capacity::{Backlog, Capacity, Cause, Drain, Ending};
use crate::ledger::Measurement;
use crate::metrics::figures::significant;
use crate::metrics::{Unit, Value};
use crate::results::{Results, StrategyResults};

pub const fn title(backlog: Backlog) -> &'static str {
    match backlog {
        Backlog::Records => "Ingest backlog",
        Backlog::Jobs => "Job backlog",
        Backlog::Events => "Consumer backlog",
        Backlog::Creations => "Creation backlog",
    }
}

/// Why a measured drain is not a time. `None` if it is one.
pub const fn why_unmeasured(ending: Ending) -> Option<&'static str> {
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
    let (peak, capacity) = (
        value(Unit::Count, drain.peak.into()),
        rate(drain.capacity.per_second()),
    );
    match (drain.arrival_rate_per_s.0.map(rate), drain.estimate_s.0) {
        (Some(arrivals), Some(f64::INFINITY)) => {
            format!("B = {peak} will not drain: μ = {capacity} is no more than λ = {arrivals}")
        }
        (Some(arrivals), Some(time)) => {
            format!(
                "B/(μ−λ) = {peak} ÷ ({capacity} − {arrivals}) = {}",
                seconds(time)
            )
        }
        _ => format!("B = {peak} and μ = {capacity}, but the settings do not give λ"),
    }
}

/// The time that it took, or why there is none.
pub fn measured(drain: &Drain) -> String {
    let time = value(Unit::Seconds, drain.measured_s);
    why_unmeasured(drain.ending).map_or(time.clone(), |why| format!("{time}, as {why}"))
}

/// Both figures and the reason, where the clients do not reach the lowest ceiling.
pub fn shortfall(capacity: &Capacity) -> Option<String> {
    let shortfall = capacity.shortfall.as_ref()?;
    let achieved = value(Unit::PerSecond, shortfall.per_second.into());
    let allowed = match capacity.allowed_per_second() {
        f64::INFINITY => "There is no ceiling".into(),
        rate => format!("The ceilings allow {}", value(Unit::PerSecond, rate.into())),
    };
    Some(format!(
        "{allowed}, but while a backlog stands the clients achieve {achieved}{}.",
        shortfall.because()
    ))
}

pub const HEADER: [&str; 8] = [
    "Backlog",
    "Cause",
    "Peak at",
    "B",
    "μ",
    "λ",
    "B/(μ−λ)",
    "Drained in",
];

pub fn causes(drain: &Drain) -> String {
    let (mut words, mut faults) = (Vec::new(), Vec::new());
    for cause in &drain.causes {
        match cause {
            Cause::Fault(name) => faults.push(name.as_str()),
            other => words.push(other.to_string()),
        }
    }
    match faults[..] {
        [] => {}
        [name] => words.push(format!("fault {name}")),
        _ => words.push(format!("faults {}", faults.join(", "))),
    }
    words.join("; ")
}

/// One backlog, under [`HEADER`].
pub fn row(drain: &Drain) -> Vec<String> {
    let drained = match drain.ending {
        Ending::GivenUp => "given up".into(),
        _ if drain.estimate_s == Value::NEVER && drain.ending != Ending::Drained => "never".into(),
        _ => value(Unit::Seconds, drain.measured_s),
    };
    vec![
        if drain.live_lane {
            "live lane"
        } else {
            drain.backlog.noun()
        }
        .into(),
        if drain.causes.is_empty() {
            "not known".into()
        } else {
            causes(drain)
        },
        seconds(drain.peak_at_s),
        value(Unit::Count, drain.peak.into()),
        value(Unit::PerSecond, drain.capacity.per_second().into()),
        value(Unit::PerSecond, drain.arrival_rate_per_s),
        value(Unit::Seconds, drain.estimate_s),
        drained,
    ]
}

pub const LIST_KEY: &str = "Each kind's backlogs are from the run in which it drained slowest.";

/// The rows of every backlog that matters, with the strategies that have just those. The names are
/// left out if all strategies do.
pub fn list(results: &Results) -> Vec<(String, Vec<Vec<String>>)> {
    let mut groups: IndexMap<Vec<Vec<String>>, Vec<&str>> = IndexMap::new();
    for strategy in &results.strategies {
        let mut rows = Vec::new();
        for backlog in Backlog::ALL {
            if let Some(run) = slowest_run(strategy, backlog) {
                rows.extend(run.backlogs_that_matter(backlog).into_iter().map(row));
            }
        }
        if !rows.is_empty() {
            groups.entry(rows).or_default().push(&strategy.name);
        }
    }
    let named = |(rows, names): (_, Vec<&str>)| {
        (
            if names.len() == results.strategies.len() {
                String::new()
            } else {
                names.join(", ")
            },
            rows,
        )
    };
    groups.into_iter().map(named).collect()
}

/// The run in which a kind of backlog drained slowest, of those in which it mattered if any did.
pub fn slowest_run(strategy: &StrategyResults, backlog: Backlog) -> Option<&Measurement> {
    let runs = strategy
        .runs
        .iter()
        .filter_map(|run| Some((run, run.drain(backlog)?)));
    let slowest = runs.max_by(|(_, a), (_, b)| a.matters.cmp(&b.matters).then(a.compare_speed(b)));
    slowest.map(|(run, _)| run)
}

/// A sentence for each thing that needs saying, naming the strategies that it is true of.
pub fn remarks(results: &Results) -> Vec<String> {
    let mut remarks: IndexMap<String, Vec<String>> = IndexMap::new();
    for backlog in Backlog::ALL {
        for strategy in &results.strategies {
            for remark in of_strategy(strategy, backlog) {
                remarks
                    .entry(remark)
                    .or_default()
                    .push(strategy.name.clone());
            }
        }
    }
    remarks
        .iter()
        .map(|(remark, names)| about(results, names, remark))
        .collect()
}

fn of_strategy(strategy: &StrategyResults, backlog: Backlog) -> Vec<String> {
    let drains = strategy.runs.iter().filter_map(|run| run.drain(backlog));
    let mut runs: IndexMap<String, usize> = IndexMap::new();
    // Pollers that are interrupted before they have a job are reported as that.
    let drains = drains.filter(|drain| drain.matters || backlog != Backlog::Creations);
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
            "The {name} will not drain while arrivals last, as μ ≤ λ"
        )),
        Value::UNKNOWN => Some(format!(
            "The {name} has no estimate: the settings do not give λ"
        )),
        _ => None,
    };
    let measured =
        why_unmeasured(drain.ending).map(|why| format!("The {name} has no measured drain: {why}"));
    estimate.into_iter().chain(measured)
}
