//! Judges a run's backlogs: which of them matter, their μ, λ and drain, and whether the run is
//! overloaded.

mod causes;
mod drain;
mod open_jobs;
mod other_traffic;
mod overload;
mod periods;
mod probe;
mod selection;
mod service_rate;
mod shortfall;
mod steady_state;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

pub(super) use other_traffic::OtherTraffic;
pub(super) use periods::mean_over;
pub(super) use service_rate::ServiceRate;
pub(super) use shortfall::reaches;

use crate::capacity::{Backlog, Capacity, Drain, largest_usable_batch};
use crate::ledger::{BacklogHistory, Measurement};
use crate::metrics::Metric;
use crate::metrics::figures::number;
use crate::scenario::Scenario;
use crate::time::Time;

/// A run with more backlogs of one kind lists its slowest.
const MAX_LISTED: usize = 20;

/// Use one judge for all runs of a scenario, so that μ is simulated only once.
pub(crate) struct BacklogJudge {
    full_batches: Arc<ServiceRate>,
    /// Where a full batch would fail, the same with the largest batch that would not.
    usable_batches: Option<Arc<ServiceRate>>,
    /// The same under each set of changes that a run has had.
    changed: Mutex<HashMap<periods::SettingsKey, Arc<ServiceRate>>>,
}

impl BacklogJudge {
    pub(crate) fn new(scenario: &Scenario) -> Self {
        let shared = |scenario| Arc::new(ServiceRate::new(scenario));
        Self {
            full_batches: shared(scenario.clone()),
            usable_batches: with_usable_batches(scenario).map(shared),
            changed: Mutex::default(),
        }
    }

    /// Full batches say nothing of a run that sent only smaller ones, and kept up with them.
    fn usable_batches_in(&self, run: &Measurement) -> Option<&Arc<ServiceRate>> {
        let usable = self.usable_batches.as_ref()?;
        let ingest = usable.scenario.ingest.as_ref()?;
        // Each worker has one batch in flight, and one more is filling.
        let most_waiting = u64::from(ingest.most_workers + 1) * u64::from(ingest.batch_size);
        let mut histories = run.backlogs.iter();
        let records = histories.find(|each| each.backlog == Backlog::Records && !each.live_lane)?;
        let kept_up =
            records.peaks.is_empty() && records.given_up == 0 && records.highest <= most_waiting;
        (kept_up && run.sides.has_provider()).then_some(usable)
    }

    pub(super) fn service_rate(&self, run: &Measurement) -> &Arc<ServiceRate> {
        self.usable_batches_in(run)
            .unwrap_or(&self.full_batches)
            .for_run(run)
    }

    /// Judges a run of `drawn`. With uncertain inputs that is a scenario of its own, with its own μ.
    pub(crate) fn judge_drawn(&self, drawn: &Scenario, run: &mut Measurement) {
        if self.full_batches.scenario.inputs.is_empty() {
            self.judge(run);
        } else {
            Self::new(drawn).judge(run);
        }
    }

    /// Adds the drains and overloads to a run, with their metrics.
    pub(crate) fn judge(&self, run: &mut Measurement) {
        if !run.sides.has_clients() {
            return;
        }
        if let Some(usable) = self.usable_batches_in(run) {
            let size = Backlog::Records.batch(&usable.scenario);
            run.cautions.push(format!(
                "A full batch would fail, so a backlog that filled one would not drain. None \
                 built, and μ is that of batches of {size}. Lower `ingest.batch_size` to {size} \
                 or less."
            ));
        }
        if !Arc::ptr_eq(self.full_batches.for_run(run), &self.full_batches)
            && run.sides.has_provider()
            && let Some(shortfall) = self.full_batches.beside(&OtherTraffic::default()).shortfall
            && shortfall.has_penalty
        {
            run.cautions.push(format!(
                "No limit was breached, but a standing backlog would bring μ down to {}/s{}.",
                number(shortfall.per_second),
                shortfall.because()
            ));
        }
        run.overloads = overload::find(&self.long_run(run), run);
        let is_overloaded = !run.overloads.is_empty();
        // A real service has ceilings that the scenario does not state.
        let is_known = is_overloaded || run.sides.has_provider();
        let overloaded = is_known.then_some(u64::from(is_overloaded));
        run.measures.set(Metric::Overloaded, overloaded);
        for backlog in Backlog::ALL {
            judge_backlog(self, run, backlog);
        }
        run.measures.sort();
    }
}

fn judge_backlog(judge: &BacklogJudge, run: &mut Measurement, backlog: Backlog) {
    let service_rate = judge.service_rate(run);
    let scenario = &service_rate.scenario;
    let Some(ceilings) = backlog.ceilings(scenario) else {
        return;
    };
    let has_provider = run.sides.has_provider();
    let mut highest = 0;
    let mut drains: Vec<Drain> = Vec::new();
    for history in run.backlogs.iter().filter(|each| each.backlog == backlog) {
        highest = highest.max(history.highest);
        let observed = ObservedBacklog {
            judge,
            scenario,
            service_rate,
            run,
            history,
            backlog,
            ceilings: &ceilings,
            end: scenario.arrivals_end(),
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

/// `None` if full batches are usable, or if no batch is.
fn with_usable_batches(scenario: &Scenario) -> Option<Scenario> {
    let ingest = scenario.ingest.as_ref()?;
    let size = largest_usable_batch(scenario, ingest) as u32;
    if size == 0 || size == ingest.batch_size || f64::from(size) >= ingest.full_batch() {
        return None;
    }
    let mut smaller = scenario.clone();
    smaller.ingest.as_mut()?.batch_size = size;
    Some(smaller)
}

/// One kind of backlog in one run. `selection` picks its peaks, `causes` says what built each, and
/// `drain` works out the figures.
#[derive(Clone, Copy)]
struct ObservedBacklog<'a> {
    judge: &'a BacklogJudge,
    scenario: &'a Scenario,
    service_rate: &'a ServiceRate,
    run: &'a Measurement,
    history: &'a BacklogHistory,
    backlog: Backlog,
    ceilings: &'a Capacity,
    /// The end of `duration`.
    end: Time,
}
