//! Each backlog's arithmetic, from its ceilings to its drain.

use crate::capacity::{Backlog, Drain};
use crate::metrics::Unit;
use crate::report::text::{drains, seconds, value};
use crate::results::Results;

pub struct Working {
    pub strategies: Vec<String>,
    pub steps: Steps,
}

#[derive(PartialEq)]
pub struct Steps {
    pub title: &'static str,
    pub ceilings: Vec<CeilingRow>,
    /// Each a name and its sentence.
    pub lines: [(&'static str, String); 5],
}

#[derive(PartialEq)]
pub struct CeilingRow {
    pub key: String,
    pub working: String,
    pub rate: String,
    pub binds: bool,
}

/// That of each strategy's slowest backlog. Strategies whose working reads the same share it.
pub fn of(results: &Results) -> Vec<Working> {
    let mut workings: Vec<Working> = Vec::new();
    for backlog in Backlog::ALL {
        for strategy in &results.strategies {
            let slowest = drains::slowest_run(strategy, backlog).and_then(|run| run.drain(backlog));
            let shown = slowest.filter(|drain| drain.matters || backlog != Backlog::Creations);
            let Some(steps) = shown.map(steps) else {
                continue;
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
    let (capacity, noun) = (&drain.capacity, drain.backlog.noun());
    let rate = |per_second: f64| value(Unit::PerSecond, per_second.into());
    let count = |count: u64| value(Unit::Count, count.into());
    let ceilings = capacity.ceilings.iter().map(|ceiling| CeilingRow {
        key: ceiling.key.clone(),
        working: ceiling.working.clone(),
        rate: rate(ceiling.per_second),
        binds: capacity
            .binding()
            .is_some_and(|lowest| lowest.per_second == ceiling.per_second),
    });
    let share = match capacity.success < 1.0 {
        true => {
            format!(
                " × the {} that need no retry",
                value(Unit::Ratio, capacity.success.into())
            )
        }
        false => String::new(),
    };
    let source = drains::shortfall(capacity).unwrap_or(format!("the lowest ceiling{share}"));
    let arrivals = value(Unit::PerSecond, drain.arrival_rate_per_s);
    let drained = format!(
        "Drained means {} or fewer waiting",
        count(drain.drained_level)
    );
    let lines = [
        (
            "Capacity μ",
            format!("{}: {source}", rate(capacity.per_second())),
        ),
        (
            "Peak B",
            format!(
                "{} {noun}, at {}",
                count(drain.peak),
                seconds(drain.peak_at_s)
            ),
        ),
        (
            "Arrivals λ",
            format!("{arrivals}: the stated rate after the peak"),
        ),
        ("Estimate", drains::estimate(drain)),
        (
            "Measured",
            format!("{}. {drained}", drains::measured(drain)),
        ),
    ];
    Steps {
        title: drains::title(drain.backlog),
        ceilings: ceilings.collect(),
        lines,
    }
}
