//! Judges a run's backlogs: which of them matter, their μ, λ and drain, and whether the run is
//! overloaded.

mod causes;
mod drain;
mod other_traffic;
mod overload;
mod probe;
mod selection;
mod service_rate;
mod shortfall;
mod steady_state;

pub(super) use other_traffic::OtherTraffic;
pub(super) use service_rate::ServiceRate;
pub(super) use shortfall::reaches;

use crate::capacity::{Backlog, Capacity, Drain};
use crate::ledger::{BacklogHistory, Measurement};
use crate::metrics::Metric;
use crate::scenario::Scenario;
use crate::time::Time;

/// A run with more backlogs of one kind lists its slowest.
const MAX_LISTED: usize = 20;

/// Use one judge for all runs of a scenario, so that μ is simulated only once.
pub struct BacklogJudge<'a> {
    scenario: &'a Scenario,
    service_rate: ServiceRate<'a>,
}

impl<'a> BacklogJudge<'a> {
    pub fn new(scenario: &'a Scenario) -> Self {
        Self {
            scenario,
            service_rate: ServiceRate::new(scenario),
        }
    }

    /// Adds the drains and overloads to a run, with their metrics.
    pub fn judge(&self, run: &mut Measurement) {
        if !run.sides.has_clients() {
            return;
        }
        run.overloads = overload::find(self.scenario, &self.service_rate, run);
        let is_overloaded = !run.overloads.is_empty();
        // A real service has ceilings that the scenario does not state.
        let is_known = is_overloaded || run.sides.has_provider();
        let overloaded = is_known.then_some(u64::from(is_overloaded));
        run.measures.set(Metric::Overloaded, overloaded);
        for backlog in Backlog::ALL {
            self.judge_backlog(run, backlog);
        }
        run.measures.sort();
    }

    fn judge_backlog(&self, run: &mut Measurement, backlog: Backlog) {
        let Some(ceilings) = backlog.ceilings(self.scenario) else {
            return;
        };
        let has_provider = run.sides.has_provider();
        let mut highest = 0;
        let mut drains: Vec<Drain> = Vec::new();
        for history in run.backlogs.iter().filter(|each| each.backlog == backlog) {
            highest = highest.max(history.highest);
            let observed = ObservedBacklog {
                scenario: self.scenario,
                service_rate: &self.service_rate,
                run,
                history,
                backlog,
                ceilings: &ceilings,
                end: self.scenario.arrivals_end(),
            };
            for drain in observed.drains() {
                // Once the backfill is done, the live lane is the whole backlog.
                let is_same =
                    |other: &Drain| other.peak == drain.peak && other.peak_at_s == drain.peak_at_s;
                if !history.live_lane || (drain.matters && !drains.iter().any(is_same)) {
                    drains.push(drain);
                }
            }
        }
        drains.sort_by(|a, b| b.compare_speed(a));
        drains.truncate(MAX_LISTED);
        let Some(slowest) = drains.first() else {
            return;
        };
        let [peak, capacity, arrival_rate, estimate, measured] = backlog.metrics();
        let known_capacity = has_provider.then(|| slowest.capacity.per_second());
        run.measures.set(peak, highest);
        run.measures.set(capacity, known_capacity);
        run.measures.set(arrival_rate, slowest.arrival_rate_per_s);
        run.measures.set(estimate, slowest.estimate_s);
        run.measures.set(measured, slowest.measured_s);
        if has_provider {
            run.drains.extend(drains);
        }
    }
}

/// One kind of backlog in one run. `selection` picks its peaks, `causes` says what built each, and
/// `drain` works out the figures.
struct ObservedBacklog<'a> {
    scenario: &'a Scenario,
    service_rate: &'a ServiceRate<'a>,
    run: &'a Measurement,
    history: &'a BacklogHistory,
    backlog: Backlog,
    ceilings: &'a Capacity,
    /// The end of `duration`.
    end: Time,
}
