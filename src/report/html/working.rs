//! Each backlog's arithmetic, from its ceilings to its drain.

use crate::capacity::{Backlog, Drain};
use crate::report::text::{count, drains, percent, rate, seconds};
use crate::results::Results;

pub(super) struct Working {
    pub strategies: Vec<String>,
    pub steps: Steps,
}

#[derive(PartialEq)]
pub(super) struct Steps {
    pub title: &'static str,
    pub ceilings: Vec<CeilingRow>,
    /// Each a name and its sentence.
    pub lines: [(&'static str, String); 5],
}

#[derive(PartialEq)]
pub(super) struct CeilingRow {
    pub key: String,
    pub working: String,
    pub rate: String,
    pub binds: bool,
}

/// The working for each strategy's slowest backlog. Strategies with the same working share it.
pub(super) fn of(results: &Results) -> Vec<Working> {
    let mut workings: Vec<Working> = Vec::new();
    for backlog in Backlog::ALL {
        for strategy in &results.strategies {
            let slowest = drains::slowest_run(strategy, backlog).and_then(|run| run.drain(backlog));
            let steps = match slowest {
                Some(drain) if drain.matters || backlog != Backlog::Creations => steps(drain),
                _ => continue,
            };
            match workings.iter_mut().find(|working| working.steps == steps) {
                Some(working) => working.strategies.push(strategy.name.clone()),
                None => workings.push(Working {
                    strategies: vec![strategy.name.clone()],
                    steps,
                }),
            }
        }
    }
    workings
}

fn steps(drain: &Drain) -> Steps {
    let capacity = &drain.capacity;
    let lowest = capacity.binding().map(|ceiling| ceiling.per_second);
    let ceilings = capacity.ceilings.iter().map(|ceiling| CeilingRow {
        key: ceiling.key.clone(),
        working: ceiling.working.clone(),
        rate: rate(ceiling.per_second),
        binds: lowest == Some(ceiling.per_second),
    });
    let mut source = "the lowest ceiling".to_owned();
    if let Some(shortfall) = drains::shortfall(capacity) {
        source = shortfall;
    } else if capacity.success < 1.0 {
        source += &format!(" × the {} that need no retry", percent(capacity.success));
    }
    let service = rate(capacity.per_second());
    let peak = format!("{} {}", count(drain.peak), drain.backlog.noun());
    let arrivals = rate(drain.arrival_rate_per_s) + ": the stated rate after the peak";
    let level = count(drain.drained_level);
    let measured = drains::measured(drain) + &format!(". Drained means {level} or fewer waiting");
    Steps {
        title: drains::title(drain.backlog),
        ceilings: ceilings.collect(),
        lines: [
            ("Capacity μ", format!("{service}: {source}")),
            ("Peak B", format!("{peak}, at {}", seconds(drain.peak_at_s))),
            ("Arrivals λ", arrivals),
            ("Estimate", drains::estimate(drain)),
            ("Measured", measured),
        ],
    }
}
