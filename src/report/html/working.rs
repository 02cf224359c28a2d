//! Each backlog's arithmetic, from its ceilings to its drain.

use indexmap::IndexMap;

use crate::queues::Drain;
use crate::report::text::{count, drains, percent, rate};
use crate::results::Results;
use crate::scenario::{Start, moment};

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Working {
    pub title: &'static str,
    pub ceilings: Vec<CeilingRow>,
    /// Each a name and its sentence.
    pub lines: [(&'static str, String); 5],
}

#[derive(PartialEq, Eq, Hash)]
pub(super) struct CeilingRow {
    pub key: String,
    pub working: String,
    pub rate: String,
    pub mark: &'static str,
}

/// The working for each strategy's slowest backlog, with the strategies that share that working.
pub(super) fn of(results: &Results) -> IndexMap<Working, Vec<&str>> {
    let mut workings: IndexMap<Working, Vec<&str>> = IndexMap::new();
    for backlog in results.backlogs() {
        for strategy in &results.strategies {
            if let Some(run) = drains::slowest_run(strategy, backlog)
                && let Some(drain) = run.drain(backlog)
                && (drain.matters || !backlog.is_incidental())
            {
                let names = workings.entry(working(drain, results.start())).or_default();
                names.push(&strategy.name);
            }
        }
    }
    workings
}

fn working(drain: &Drain, start: Option<Start>) -> Working {
    let capacity = &drain.capacity;
    let ceilings = capacity.ceilings.iter().map(|ceiling| CeilingRow {
        key: ceiling.key.clone(),
        working: ceiling.working.clone(),
        rate: rate(ceiling.per_second),
        mark: drains::mark(capacity, ceiling),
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
    Working {
        title: drain.backlog.about().title,
        ceilings: ceilings.collect(),
        lines: [
            ("Capacity μ", format!("{service}: {source}")),
            (
                "Peak B",
                format!("{peak}, at {}", moment(start, drain.peak_at_s)),
            ),
            ("Arrivals λ", arrivals),
            ("Estimate", drains::estimate(drain)),
            ("Measured", measured),
        ],
    }
}
